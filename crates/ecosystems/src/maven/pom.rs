//! What a project's `pom.xml` files say: their repositories and their dependencies.

use std::collections::VecDeque;

use crate::{
    config::{ConfigReader, placeholders},
    project::Dependency,
    xml::Element,
};

/// Every start reads them, so the modules of a very large project are not all read.
const MAX_POMS: usize = 64;
const DEPENDENCY_PATHS: [&str; 7] = [
    "parent",
    "dependencies/dependency",
    "dependencyManagement/dependencies/dependency",
    "build/plugins/plugin",
    "build/plugins/plugin/dependencies/dependency",
    "build/pluginManagement/plugins/plugin",
    "build/extensions/extension",
];
/// The group of a plugin that names none.
const PLUGIN_GROUP: &str = "org.apache.maven.plugins";

/// Returns the project's top POM and those of its modules.
pub(super) fn read_all(reader: &ConfigReader<'_>) -> Vec<Element> {
    let mut poms = Vec::new();
    let mut folders = VecDeque::from([String::new()]);
    for _ in 0..MAX_POMS {
        let Some(folder) = folders.pop_front() else { break };
        let Some(pom) = Element::parse(&reader.project_file(&format!("{folder}pom.xml"))) else {
            continue;
        };
        for module in pom.all("modules/module").into_iter().take(MAX_POMS) {
            folders.push_back(format!("{folder}{}/", module.text.trim_end_matches('/')));
        }
        poms.push(pom);
    }
    poms
}

/// Returns a POM or a file of settings, and each of its profiles. Any of those can be turned on.
pub(super) fn with_profiles(top: &Element) -> Vec<&Element> {
    [vec![top], top.all("profiles/profile")].concat()
}

/// Returns the repositories that a POM, a file of settings or a profile lists. Those to which it
/// publishes are elsewhere.
pub(super) fn repositories(owner: &Element) -> Vec<&Element> {
    [owner.all("repositories/repository"), owner.all("pluginRepositories/pluginRepository")]
        .concat()
}

/// Returns the value of a property in the first of `owners` that has it.
pub(super) fn property(owners: &[&Element], name: &str) -> Option<String> {
    let path = format!("properties/{name}");
    owners.iter().find_map(|owner| owner.text_at(&path)).map(str::to_owned)
}

/// Maven has no lock file. A POM pins each version that it states exactly.
pub(super) fn read_dependencies(text: &str) -> Vec<Dependency> {
    let Some(pom) = Element::parse(text) else { return Vec::new() };
    let mut found = Vec::new();
    for owner in with_profiles(&pom) {
        let fill_in = |stated| {
            placeholders::fill_in(stated, ["${", "}"], |name| property(&[owner, &pom], name))
        };
        for entry in DEPENDENCY_PATHS.iter().flat_map(|path| owner.all(path)) {
            let Some(artifact) = entry.text_at("artifactId") else { continue };
            let group = entry.text_at("groupId").unwrap_or(PLUGIN_GROUP);
            let version = entry.text_at("version").and_then(fill_in);
            let pinned = version.as_deref().and_then(exact_version);
            found.push(Dependency::new(&format!("{group}:{artifact}"), pinned));
        }
    }
    found
}

/// Returns the one version that a requirement of Maven's or Gradle's stands for, unless it is a range.
pub(super) fn exact_version(requirement: &str) -> Option<&str> {
    let bracketed = requirement.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let version = bracketed.unwrap_or(requirement).trim_end_matches("!!");
    let is_open = version.ends_with('+')
        || version.starts_with("latest.")
        || ["", "LATEST", "RELEASE"].contains(&version)
        || version.contains([',', '$', '(', '[']);
    if is_open { None } else { Some(version) }
}
