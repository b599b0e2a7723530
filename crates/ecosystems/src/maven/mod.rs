//! The JVM's artifacts in Maven repositories, as Maven and Gradle install them. A package's name is
//! `group:artifact`.

mod dependencies;
mod gradle;
mod installation;
mod listing;
mod password;
mod paths;
mod pom;
mod properties;
mod protocol;
mod proxy;
mod script;
mod settings;
mod version;
mod wrappers;

use std::{cmp::Ordering, io};

use crate::{
    config::{ConfigReader, DefaultProbe},
    project::{DependencyReader, ManifestFormat},
    protocol::{ClientRequest, Protocol},
    tooling::{Names, Tooling},
};

/// The Maven ecosystem.
pub(crate) struct Maven;

impl Tooling for Maven {
    fn names(&self) -> Names {
        Names { id: "maven", title: "Maven", aliases: &["gradle"], purl_type: "maven" }
    }

    fn purl_name(&self, name: &str, _archive_url: &str) -> String {
        name.replace(':', "/")
    }

    fn purl_qualifiers(&self, archive_url: &str) -> Vec<(&'static str, String)> {
        paths::classifier_and_type(archive_url).unwrap_or_default()
    }

    fn compare(&self, a: &str, b: &str) -> Option<Ordering> {
        version::compare(a, b)
    }

    fn name_punctuation(&self) -> &'static str {
        ":+~"
    }

    fn version_punctuation(&self) -> &'static str {
        "+~"
    }

    fn versions_begin_with_digit(&self) -> bool {
        false
    }

    fn yields_to_rules(&self) -> bool {
        true
    }

    fn new_protocol(&self) -> Box<dyn Protocol> {
        Box::new(protocol::Repository)
    }

    /// An artifact is only copied. A plugin runs, but only because the build asks for it.
    fn has_install_scripts(&self, _path: &str, _archive: &mut dyn io::Read) -> io::Result<bool> {
        Ok(false)
    }

    fn is_from_client(&self, request: &ClientRequest<'_>) -> bool {
        request.has_user_agent(&["Apache-Maven/", "Gradle/"])
    }

    fn shows_only_status_line(&self) -> bool {
        true
    }

    fn looks_like_archive(&self, path: &str) -> bool {
        paths::looks_like_artifact(path)
    }

    fn read_config(&self, reader: &mut ConfigReader<'_>) {
        let maven_proxy = settings::read(reader);
        let gradle_proxy = gradle::read(reader);
        wrappers::read(reader);
        if let Some(proxy) = maven_proxy.or(gradle_proxy) {
            proxy.apply(reader);
        }
    }

    /// Asking would start a JVM, so the defaults are read from the tools' own files.
    fn default_probes(&self) -> &'static [DefaultProbe] {
        &[]
    }

    fn dependency_reader(&self, file_name: &str) -> Option<DependencyReader> {
        match file_name {
            "pom.xml" => Some(pom::read_dependencies),
            "gradle-wrapper.properties" => Some(wrappers::read_gradle_version),
            "gradle.lockfile" | "buildscript-gradle.lockfile" | "settings-gradle.lockfile" => {
                Some(dependencies::read_lock_file)
            }
            "verification-metadata.xml" => Some(dependencies::read_verification_metadata),
            _ if file_name.ends_with(".versions.toml") => Some(dependencies::read_catalog),
            _ if script::is_script(file_name) => Some(dependencies::read_script),
            _ => None,
        }
    }

    fn install_folders(&self) -> &'static [&'static str] {
        &["target"]
    }

    /// A POM or a Gradle script is a program, which a review flags by its name.
    fn manifests(&self) -> &'static [&'static dyn ManifestFormat] {
        &[]
    }
}

#[cfg(test)]
mod config_tests;
#[cfg(test)]
mod tests;
