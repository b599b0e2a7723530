//! Debian's and Ubuntu's packages, as apt installs them.

mod config;
mod control;
mod deb;
mod index;
mod paths;
mod protocol;
mod suite;
mod version;

use std::{cmp::Ordering, io};

use self::paths::ArchiveName;
use crate::{
    config::{ConfigReader, DefaultProbe},
    project::{DependencyReader, ManifestFormat},
    protocol::{ClientRequest, Protocol},
    tooling::{Names, Tooling},
};

/// The apt ecosystem.
pub(crate) struct Apt;

impl Tooling for Apt {
    fn names(&self) -> Names {
        Names { id: "apt", title: "apt", aliases: &["deb", "debian", "ubuntu"], purl_type: "deb" }
    }

    fn compare(&self, a: &str, b: &str) -> Option<Ordering> {
        version::compare(a, b)
    }

    fn name_punctuation(&self) -> &'static str {
        "+"
    }

    fn version_punctuation(&self) -> &'static str {
        "+:~"
    }

    /// A package URL must name a vendor, of which the log keeps no better sign than the archive's URL.
    fn purl_name(&self, name: &str, archive_url: &str) -> String {
        let repository = archive_url.split("/pool/").next().unwrap_or_default();
        let vendor = if repository.contains("ubuntu") { "ubuntu" } else { "debian" };
        format!("{vendor}/{name}")
    }

    fn purl_qualifiers(&self, archive_url: &str) -> Vec<(&'static str, String)> {
        let architecture = ArchiveName::parse(archive_url).and_then(|name| name.architecture);
        architecture.map(|architecture| ("arch", architecture.to_owned())).into_iter().collect()
    }

    fn yields_to_rules(&self) -> bool {
        true
    }

    fn new_protocol(&self) -> Box<dyn Protocol> {
        Box::new(protocol::Repositories::default())
    }

    /// The files of a source package are only unpacked.
    fn has_install_scripts(&self, path: &str, archive: &mut dyn io::Read) -> io::Result<bool> {
        if !paths::is_binary_package(path) {
            return Ok(false);
        }
        deb::has_install_scripts(archive)
    }

    fn is_from_client(&self, request: &ClientRequest<'_>) -> bool {
        request.has_user_agent(&["Debian APT-"])
    }

    fn shows_only_status_line(&self) -> bool {
        true
    }

    fn looks_like_archive(&self, path: &str) -> bool {
        path.contains("/pool/") && paths::is_binary_package(path)
    }

    fn read_config(&self, reader: &mut ConfigReader<'_>) {
        config::read(reader);
    }

    /// apt has no source but those in its config.
    fn default_probes(&self) -> &'static [DefaultProbe] {
        &[]
    }

    fn dependency_reader(&self, _file_name: &str) -> Option<DependencyReader> {
        None
    }

    fn install_folders(&self) -> &'static [&'static str] {
        &[]
    }

    fn manifests(&self) -> &'static [&'static dyn ManifestFormat] {
        &[]
    }
}

#[cfg(test)]
mod tests;
