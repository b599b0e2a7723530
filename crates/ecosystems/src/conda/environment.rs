//! A project's `environment.yml`, and the lock files that are made from it.

use std::{path::Path, sync::LazyLock};

use regex_lite::Regex;

use super::paths::ArchiveName;
use crate::{
    project::{
        Dependency, Detail, Facts, ManifestFormat,
        plain_version::{is_archive, is_plain_range},
    },
    yaml::visit_values,
};

/// A request for a package by its name, with at most a channel, versions and a build.
static SPEC: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r"^(?:(?<channel>[\w./-]+)::)?",
        r"(?<name>\w[\w.+-]*)",
        r"(?<versions>[ =<>!~][\w.*+!,|=<>~ ]*)?$",
    ];
    Regex::new(&parts.concat()).expect("it is valid")
});
/// The start of a YAML anchor.
static ANCHOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[\s\[{,:?])&\S").expect("it is valid"));

/// The format of conda's environment files.
pub(super) struct EnvironmentFile;

impl ManifestFormat for EnvironmentFile {
    fn matches(&self, _folder: &Path, name: &str) -> bool {
        is_environment_file(name)
    }

    fn facts(&self, text: &str) -> Option<Facts> {
        let mut facts = Facts::default();
        let mut channels = Vec::new();
        let mut has_dependencies = false;
        visit_values(text, |path, scalar| {
            has_dependencies |= path.first() == Some(&"dependencies");
            let Some(value) = scalar else { return };
            match path {
                ["name" | "category"] | ["platforms", _] => {}
                ["channels", _] => channels.push(value),
                ["dependencies", _] => add_spec(&mut facts, &value),
                ["dependencies", _, "pip", _] => add_pip_requirement(&mut facts, &value),
                _ => facts.add_setting(&path.join("."), value),
            }
        })
        .ok()?;

        // Aliases are not followed, so what they stand for is not known.
        if ANCHOR.is_match(text) && text.contains("dependencies") {
            facts.add_setting("a file with YAML anchors", text.to_owned());
        } else if !has_dependencies && channels.is_empty() {
            // Other programs have files of this name too.
            return Some(Facts::default());
        }
        // Their order decides which of them a package comes from.
        if !channels.is_empty() {
            facts.add_line("takes packages from", &channels.join(", "));
        }
        Some(facts)
    }
}

fn add_spec(facts: &mut Facts, spec: &str) {
    let parts =
        SPEC.captures(spec.trim()).filter(|_| !is_archive(spec) && !spec.ends_with(".conda"));
    let Some(parts) = parts else { return facts.add_unknown_source(spec) };
    let detail = match parts.name("channel") {
        Some(channel) => Detail::Source(format!("the channel {}", channel.as_str())),
        None => Detail::Nothing,
    };
    facts.add_dependency(&parts["name"].to_lowercase(), detail);
}

/// Anything but a name with plain versions is flagged word for word.
fn add_pip_requirement(facts: &mut Facts, requirement: &str) {
    let parts = SPEC.captures(requirement.trim()).filter(|parts| {
        let versions = parts.name("versions").map_or("", |versions| versions.as_str());
        parts.name("channel").is_none() && !is_archive(&parts["name"]) && is_plain_range(versions)
    });
    match parts {
        Some(parts) => {
            facts.add_dependency(
                &format!("{} (pip)", parts["name"].to_lowercase()),
                Detail::Nothing,
            );
        }
        None => facts.add_unknown_source(requirement),
    }
}

/// Says whether a file is `environment.yml`, or is named like it, as `environment-dev.yaml` is.
pub(super) fn is_environment_file(name: &str) -> bool {
    let Some(stem) = name.strip_suffix(".yml").or(name.strip_suffix(".yaml")) else { return false };
    let mut words = stem.split(['-', '_', '.']);
    !is_lock_file(name) && words.any(|word| word == "environment")
}

/// Says whether a file is a lock file of conda-lock's or of pixi's.
pub(super) fn is_lock_file(name: &str) -> bool {
    let is_for_one_platform = name.starts_with("conda-") && name.ends_with(".lock");
    name == "pixi.lock" || name.ends_with("conda-lock.yml") || is_for_one_platform
}

/// A request pins a version if it gives it after `==`, or with a build, as an exported environment does.
pub(super) fn read_dependencies(text: &str) -> Vec<Dependency> {
    let mut found = Vec::new();
    let parsed = visit_values(text, |path, scalar| {
        if let (["dependencies", _], Some(spec)) = (path, &scalar)
            && let Some(parts) = SPEC.captures(spec.trim())
        {
            let versions = parts.name("versions").map_or("", |versions| versions.as_str());
            let pinned = match versions.split('=').map(str::trim).collect::<Vec<_>>()[..] {
                ["", "", version, ..] | ["", version, _] => Some(version),
                _ => None,
            };
            found.push(Dependency::new(&parts["name"], pinned));
        }
    });
    if parsed.is_ok() { found } else { Vec::new() }
}

/// Every format of lock file gives each archive's URL, which ends with its name and version.
pub(super) fn read_lock_file(text: &str) -> Vec<Dependency> {
    if text.contains("\n<<<<<<<") {
        return Vec::new();
    }
    let urls = text.split([' ', '\n', '\r', '#', '"', '\'']).filter(|word| word.contains("://"));
    let names = urls.filter_map(|url| ArchiveName::parse(url.rsplit('/').next()?));
    names.map(|name| Dependency::new(name.package, Some(name.version))).collect()
}
