//! The registries that an image's own config names. An image is not trusted, so it opens no host.

use url::Url;

use super::registry::Registry;
use crate::{
    config::{ConfigReader, ConfigSource, NamedRegistry, Scope},
    ecosystem::Ecosystem,
};

/// An image could name registries without end, and each costs time at every request.
const MAX_PER_ECOSYSTEM: usize = 64;

/// Adds the registries in the config of `image` to the user's own. One that is not within any of the
/// user's needs a network rule. The image's logins, proxies and certificate authorities are not used.
pub fn add_named_by_image(registries: &mut Vec<Registry>, image: &dyn ConfigSource) {
    // Any other ecosystem's registry would close the paths beneath it to the user's own rules.
    for ecosystem in Ecosystem::all().filter(|ecosystem| ecosystem.yields_to_rules()) {
        let mut reader = ConfigReader::new(image, Scope::User);
        ecosystem.tooling().read_config(&mut reader);
        for named in reader.found.registries.into_iter().take(MAX_PER_ECOSYSTEM) {
            if !image.is_loopback(named.url.host_str().unwrap_or_default()) {
                add(registries, ecosystem, named);
            }
        }
    }
}

fn add(registries: &mut Vec<Registry>, ecosystem: Ecosystem, named: NamedRegistry) {
    let NamedRegistry { url, indexes, .. } = named;
    let is_same = |other: &&mut Registry| other.ecosystem == ecosystem && other.url == url;
    if let Some(same) = registries.iter_mut().find(is_same) {
        same.add_indexes(indexes);
        return;
    }
    let holds_it = |own: &&Registry| own.ecosystem == ecosystem && is_within(&url, &own.url);
    let registry = match registries.iter().find(holds_it) {
        Some(own) => Registry { url, indexes, ..own.clone() },
        None => Registry { indexes, needs_rule: true, ..Registry::new(ecosystem, url) },
    };
    registries.push(registry);
}

/// Images often name by HTTP the mirror that the user names by HTTPS, so the scheme may differ.
fn is_within(url: &Url, own: &Url) -> bool {
    url.host() == own.host() && url.port() == own.port() && url.path().starts_with(own.path())
}
