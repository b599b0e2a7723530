//! Asks the places that a reference may mean, until one has it.

use common::{Error, ErrorKind, Result};

use crate::{
    errors::from_io,
    oci::Digest,
    reference::Reference,
    registry::{Endpoint, Logins, Repository, Transport, routes},
};

/// The index or manifest that a registry has given for a reference.
pub(super) struct Found<'a> {
    pub repository: Repository<'a>,
    /// The image's full name.
    pub name: String,
    pub document: Vec<u8>,
    pub digest: Digest,
}

/// A mirror that fails in any way is passed over. The search for a short name goes on only if a
/// registry says that it lacks the image, so that an outage does not lead to a stranger's.
pub(super) fn find<'a>(
    reference: &Reference,
    transport: &'a Transport,
    logins: &'a Logins<'a>,
) -> Result<Found<'a>> {
    let mut failures = Vec::new();
    for route in routes(reference, &transport.config)? {
        for endpoint in route.endpoints {
            match ask(&route.name, endpoint, transport, logins) {
                Ok(found) => return Ok(found),
                Err(error) => failures.push(error),
            }
        }
        if failures.last().is_some_and(|error| error.kind != ErrorKind::NotFound) {
            break;
        }
    }
    let causes: Vec<_> = failures.iter().map(|error| error.cause.as_str()).collect();
    let hint = failures.last().and_then(|error| error.hint.clone());
    Err(Error { hint, ..Error::new(causes.join("; ")) })
}

fn ask<'a>(
    name: &Reference,
    endpoint: Endpoint,
    transport: &'a Transport,
    logins: &'a Logins<'a>,
) -> Result<Found<'a>> {
    let repository = Repository::open(transport, logins, endpoint)?;
    let document = repository.manifest(&name.version())?;
    if let Some(digest) = &name.digest {
        digest.check(&document).map_err(from_io)?;
    }
    let digest = name.digest.clone().unwrap_or_else(|| Digest::of(&document));
    Ok(Found { repository, name: name.to_string(), document, digest })
}
