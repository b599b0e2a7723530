//! Turns a reference into the places to ask for it. cofferdam knows no registry of its own, so a
//! short name means what the host's configuration says.

use common::{Error, Result};

use super::config_files::{MirrorTable, RegistryConfig, RegistryTable, matches_wildcard};
use crate::reference::{Authority, Reference};

/// Docker's default registry keeps the images whose name has one part beneath this path.
const LIBRARY: &str = "library";

/// One meaning of a reference, with the places that serve it.
pub(crate) struct Route {
    /// The image's full name.
    pub name: Reference,
    /// Its mirrors, and then its registry.
    pub endpoints: Vec<Endpoint>,
}

/// A repository on one server.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub server: Authority,
    pub path: String,
}

impl Endpoint {
    fn of(reference: &Reference) -> Option<Self> {
        Some(Self { server: reference.registry.clone()?, path: reference.path.clone() })
    }
}

/// Returns what a reference may mean, in the order in which to try. There is at least one.
pub(crate) fn routes(reference: &Reference, config: &RegistryConfig) -> Result<Vec<Route>> {
    if reference.registry.is_some() {
        return Ok(vec![route(reference.clone(), config)?]);
    }
    let mut routes = Vec::from_iter(through_docker_mirrors(reference, config)?);
    if let Some(alias) = config.aliases.get(&reference.path) {
        let mut aliased = route(moved(reference, alias)?, config)?;
        // Docker's mirrors serve its library. Any other alias must not be looked for there.
        if aliased.name.path == library_path(reference) && aliased.name.path != reference.path {
            aliased.endpoints.splice(0..0, routes.into_iter().flat_map(|route| route.endpoints));
        }
        return Ok(vec![aliased]);
    }
    let mut paths = vec![reference.path.clone(), library_path(reference)];
    paths.dedup();
    for registry in &config.search {
        for path in &paths {
            routes.push(route(moved(reference, &format!("{registry}/{path}"))?, config)?);
        }
    }
    if routes.is_empty() {
        return Err(Error::new("it is a short name, and this machine has no default registry").hint(format!(
            "write the full name, as HOST/{}; or set `unqualified-search-registries = [\"HOST\"]` in \
             ~/.config/containers/registries.conf",
            library_path(reference)
        )));
    }
    Ok(routes)
}

fn library_path(reference: &Reference) -> String {
    let path = &reference.path;
    if path.contains('/') { path.clone() } else { format!("{LIBRARY}/{path}") }
}

fn through_docker_mirrors(reference: &Reference, config: &RegistryConfig) -> Result<Option<Route>> {
    let mut names = Vec::new();
    for url in &config.daemon.registry_mirrors {
        let place = url.split_once("://").map_or(url.as_str(), |(_, place)| place);
        let repository = format!("{}/{}", place.trim_end_matches('/'), library_path(reference));
        names.push(moved(reference, &repository)?);
    }
    let endpoints = names.iter().filter_map(Endpoint::of).collect();
    Ok(names.into_iter().next().map(|name| Route { name, endpoints }))
}

/// Applies the `[[registry]]` table that covers a full name best.
fn route(name: Reference, config: &RegistryConfig) -> Result<Route> {
    let covering = config.tables.iter().filter_map(|table| Some((table, rest_of(&name, table)?)));
    let Some((table, rest)) = covering.max_by_key(|(table, _)| table.prefix().len()) else {
        return Ok(Route { endpoints: Vec::from_iter(Endpoint::of(&name)), name });
    };
    if table.blocked {
        return Err(Error::new(format!("registries.conf blocks {}", table.prefix()))
            .hint("use an image from another registry, or change that file"));
    }
    let mut endpoints = Vec::new();
    let mirrors = table.mirror.iter().filter(|mirror| serves(mirror, table, &name));
    for location in mirrors.map(|mirror| &mirror.location).chain([&table.location]) {
        let place = if location.is_empty() {
            name.clone()
        } else {
            moved(&name, &format!("{}{rest}", location.trim_end_matches('/')))?
        };
        endpoints.extend(Endpoint::of(&place));
    }
    Ok(Route { name, endpoints })
}

/// Returns the part of a repository's name that follows a table's prefix, if the table covers it.
fn rest_of(name: &Reference, table: &RegistryTable) -> Option<String> {
    if matches_wildcard(table.prefix(), name.registry.as_ref()?) {
        return Some(format!("/{}", name.path));
    }
    if name.to_string() == table.prefix() {
        return Some(String::new());
    }
    let repository = name.repository();
    let rest = repository.strip_prefix(table.prefix())?;
    (rest.is_empty() || rest.starts_with('/')).then(|| rest.to_owned())
}

fn serves(mirror: &MirrorTable, table: &RegistryTable, name: &Reference) -> bool {
    match mirror.pull_from_mirror.as_str() {
        "digest-only" => name.digest.is_some(),
        "tag-only" => name.digest.is_none(),
        _ => name.digest.is_some() || !table.mirror_by_digest_only,
    }
}

fn moved(reference: &Reference, repository: &str) -> Result<Reference> {
    // A mirror's URL may have a login in it.
    let shown = repository.rsplit('@').next().unwrap_or_default();
    reference.moved_to(repository).ok_or_else(|| {
        Error::new(format!("the host's configuration turns it into {shown}, which is no name"))
            .hint("correct registries.conf, or `registry-mirrors` in Docker's daemon.json")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oci::Digest;

    /// Writes each route as its endpoints, with `|` between routes.
    fn describe(registries: &str, daemon: &str, reference: &str) -> Result<String> {
        let mut config = RegistryConfig::default();
        config.add_registries_file(registries).unwrap();
        config.add_daemon_file(daemon).unwrap();
        let mut described = Vec::new();
        for route in routes(&reference.parse().unwrap(), &config)? {
            let places = route.endpoints.iter().map(|at| format!("{}/{}", at.server, at.path));
            described.push(places.collect::<Vec<_>>().join(" "));
        }
        Ok(described.join(" | "))
    }

    #[test]
    fn a_short_name_means_its_alias_or_else_is_looked_for() {
        let registries = "unqualified-search-registries = ['s.test']
            aliases = { ours = 'a.test/team/ours', 'team/x' = 'a.test/team/x', os = 'h.test/library/os' }";
        let daemon = r#"{ "registry-mirrors": ["https://m.test/"] }"#;
        for (name, expected) in [
            ("ours", "a.test/team/ours"),
            ("team/x", "a.test/team/x"),
            ("os:1", "m.test/library/os h.test/library/os"),
            ("app", "m.test/library/app | s.test/app | s.test/library/app"),
            ("team/app", "m.test/team/app | s.test/team/app"),
            ("full.test/app", "full.test/app"),
        ] {
            assert_eq!(describe(registries, daemon, name).unwrap(), expected);
        }
        let error = describe("", "{}", "app").unwrap_err();
        assert!(error.hint.unwrap().contains("HOST/library/app"));
    }

    #[test]
    fn the_longest_prefix_gives_the_mirrors_and_the_location() {
        let registries = "[[registry]]\nlocation = 'a.test'
            mirror = [{ location = 'm.test/a' }, { location = 'd.test', pull-from-mirror = 'digest-only' }]
            [[registry]]\nprefix = 'a.test/team'\nlocation = 'b.test:5000/moved'
            [[registry]]\nprefix = '*.bad.test'\nblocked = true";
        let by_digest = format!("a.test/app@{}", Digest::of(b""));
        for (name, expected) in [
            ("a.test/app", "m.test/a/app a.test/app"),
            (&by_digest, "m.test/a/app d.test/app a.test/app"),
            ("a.test/team/app", "b.test:5000/moved/app"),
            ("a.test/teams/app", "m.test/a/teams/app a.test/teams/app"),
            ("a.test:1/app", "a.test:1/app"),
        ] {
            assert_eq!(describe(registries, "{}", name).unwrap(), expected);
        }
        assert!(describe(registries, "{}", "x.bad.test/app").unwrap_err().cause.contains("blocks"));
    }
}
