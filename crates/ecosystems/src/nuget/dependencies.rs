//! The packages in MSBuild's files, in `packages.config` and in `packages.lock.json`.

use super::version;
use crate::{
    project::{
        Dependency,
        json::{entries, parse_json},
    },
    xml::Element,
};

const REFERENCES: [&str; 5] = [
    "ItemGroup/PackageReference",
    "ItemGroup/PackageVersion",
    "ItemGroup/GlobalPackageReference",
    "ItemGroup/PackageDownload",
    "package",
];

/// A restore takes the lowest version that fits, so a plain version is a pin.
pub(super) fn read_project(text: &str) -> Vec<Dependency> {
    let project = Element::parse(text).unwrap_or_default();
    let read = |reference: &Element| {
        let id =
            ["Include", "Update", "id"].into_iter().find_map(|name| reference.attribute(name))?;
        let stated = ["VersionOverride", "Version"]
            .into_iter()
            .find_map(|name| reference.attribute(name).or(reference.text_at(name)));
        let exact = stated.map(|text| text.trim_matches(['[', ']']));
        Some(Dependency::new(id, exact.filter(|text| version::normalise(text).is_some())))
    };
    REFERENCES.iter().flat_map(|path| project.all(path)).filter_map(read).collect()
}

pub(super) fn read_lock_file(text: &str) -> Vec<Dependency> {
    let lock = parse_json(text);
    let packages =
        entries(&lock["dependencies"]).flat_map(|(_framework, packages)| entries(packages));
    packages.map(|(id, package)| Dependency::new(id, package["resolved"].as_str())).collect()
}
