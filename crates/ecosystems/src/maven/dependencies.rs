//! The dependencies in Gradle's scripts, version catalogs, lock files and verification metadata.

use serde_json::Value;

use super::{
    paths::is_segment,
    pom::exact_version,
    script::{self, Token},
};
use crate::{
    project::{
        Dependency,
        json::{entries, parse_toml},
    },
    xml::Element,
};

/// Reads each text such as `group:artifact:1.0`, and each plugin's `id` with its `version`.
pub(super) fn read_script(text: &str) -> Vec<Dependency> {
    let tokens = script::tokenize(text);
    let mut found = Vec::new();
    for start in 0..tokens.len() {
        match tokens[start..] {
            [
                Token::Word("id"),
                Token::Text(id),
                Token::Word("version"),
                Token::Text(version),
                ..,
            ] => {
                found.push(plugin(id, Some(version)));
            }
            [Token::Text(text), ..] => found.extend(read_coordinates(text)),
            _ => {}
        }
    }
    found
}

/// Each line is like `group:artifact:1.0=runtimeClasspath`.
pub(super) fn read_lock_file(text: &str) -> Vec<Dependency> {
    text.lines().filter_map(|line| read_coordinates(line.split_once('=')?.0)).collect()
}

pub(super) fn read_verification_metadata(text: &str) -> Vec<Dependency> {
    let top = Element::parse(text).unwrap_or_default();
    let read = |component: &Element| {
        let name = format!("{}:{}", component.attribute("group")?, component.attribute("name")?);
        Some(Dependency::new(&name, component.attribute("version")))
    };
    top.all("components/component").into_iter().filter_map(read).collect()
}

pub(super) fn read_catalog(text: &str) -> Vec<Dependency> {
    let catalog = parse_toml(text);
    let mut found = Vec::new();
    for (_, library) in entries(&catalog["libraries"]) {
        if let Some(coordinates) = library.as_str() {
            found.extend(read_coordinates(coordinates));
        } else if let Some(name) = library_name(library) {
            let pinned = catalog_version(&catalog, library).and_then(exact_version);
            found.push(Dependency::new(&name, pinned));
        }
    }
    for (_, entry) in entries(&catalog["plugins"]) {
        if let Some((id, version)) = entry.as_str().and_then(|text| text.split_once(':')) {
            found.push(plugin(id, Some(version)));
        } else if let Some(id) = entry["id"].as_str() {
            found.push(plugin(id, catalog_version(&catalog, entry)));
        }
    }
    found
}

fn library_name(library: &Value) -> Option<String> {
    match library["module"].as_str() {
        Some(module) => Some(module.to_owned()),
        None => Some(format!("{}:{}", library["group"].as_str()?, library["name"].as_str()?)),
    }
}

fn catalog_version<'a>(catalog: &'a Value, entry: &'a Value) -> Option<&'a str> {
    let version = match entry["version"]["ref"].as_str() {
        Some(name) => &catalog["versions"][name],
        None => &entry["version"],
    };
    version.as_str().or(version["strictly"].as_str()).or(version["require"].as_str())
}

/// Gradle finds a plugin through an artifact that is named after its id.
fn plugin(id: &str, version: Option<&str>) -> Dependency {
    Dependency::new(&format!("{id}:{id}.gradle.plugin"), version.and_then(exact_version))
}

/// Reads `group:artifact`, which a version, a classifier and `@extension` may follow.
fn read_coordinates(text: &str) -> Option<Dependency> {
    let mut parts = text.split('@').next()?.split(':');
    let group = parts.next().filter(|group| is_segment(group))?;
    let artifact = parts.next().filter(|artifact| is_segment(artifact))?;
    Some(Dependency::new(&format!("{group}:{artifact}"), parts.next().and_then(exact_version)))
}
