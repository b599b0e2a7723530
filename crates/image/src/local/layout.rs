//! Finds an image in an OCI layout.

use std::collections::BTreeSet;

use common::{Error, Result};

use super::files::Files;
use crate::oci::{Descriptor, Document, parse_json};

const INDEX: &str = "index.json";
/// The annotations in which tools name a layout's images.
const NAME_ANNOTATIONS: [&str; 2] =
    ["org.opencontainers.image.ref.name", "io.containerd.image.name"];
/// The most names that an error lists.
const MAX_LISTED: usize = 20;

/// Returns the index or manifest that has this tag or digest, or with neither the only one.
pub(crate) fn find_in_layout(files: &Files, tag: Option<&str>) -> Result<Descriptor> {
    if !files.has(INDEX) {
        return Err(Error::new(format!("it has no {INDEX}")).hint(
            "give an OCI layout as oci:PATH, and what `docker save` wrote as docker-archive:PATH",
        ));
    }
    let index: Document = parse_json(&files.document(INDEX)?, INDEX)?;
    let mut entries = index.manifests;
    let all_names: BTreeSet<_> = entries.iter().flat_map(names).map(str::to_owned).collect();
    if let Some(tag) = tag {
        entries.retain(|entry| {
            names(entry).any(|name| name == tag) || entry.digest.to_string() == tag
        });
        if entries.is_empty() {
            return Err(no_such_image(tag, &all_names));
        }
    }
    // One image may be listed once for each of its tags, or once for each of its platforms.
    let is_one_image = entries.windows(2).all(|pair| {
        let have_one_name = names(&pair[0]).eq(names(&pair[1]));
        pair[0].digest == pair[1].digest || (have_one_name && pair[0].has_platform())
    });
    if tag.is_none() && !is_one_image {
        return Err(several_images(&all_names));
    }
    Descriptor::for_host(&entries).cloned()
}

fn names(entry: &Descriptor) -> impl Iterator<Item = &str> {
    NAME_ANNOTATIONS.iter().filter_map(|key| entry.annotations.get(*key)).map(String::as_str)
}

/// Makes the error for a name that is not among `names`.
pub(super) fn no_such_image(name: &str, names: &BTreeSet<String>) -> Error {
    Error::new(format!("it has no image named {name}")).hint(choose_from(names))
}

/// Makes the error for a layout or an archive whose image has to be named.
pub(super) fn several_images(names: &BTreeSet<String>) -> Error {
    Error::new("it holds several images").hint(choose_from(names))
}

fn choose_from(names: &BTreeSet<String>) -> String {
    if names.is_empty() {
        return "its images have no names; save just one, and give only its path".into();
    }
    let listed: Vec<_> = names.iter().take(MAX_LISTED).map(|name| format!("{name:.200}")).collect();
    format!("after the path, write a colon and one of: {}", listed.join(", "))
}
