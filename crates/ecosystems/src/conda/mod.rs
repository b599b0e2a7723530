//! conda's packages, as conda, mamba and micromamba install them.

mod archive;
mod config;
mod environment;
mod paths;
mod protocol;
mod repodata;
mod scanner;
mod version;

use std::{cmp::Ordering, io};

use self::paths::{ArchiveName, ChannelPath};
use crate::{
    config::{ConfigReader, DefaultProbe},
    project::{DependencyReader, LockFile, ManifestFormat},
    protocol::{ClientRequest, Protocol},
    tooling::{Names, Tooling},
};

const LOCK_FILES: &[LockFile] = &[LockFile::named("conda-lock.yml"), LockFile::named("pixi.lock")];

/// The conda ecosystem.
pub(crate) struct Conda;

impl Tooling for Conda {
    fn names(&self) -> Names {
        Names { id: "conda", title: "conda", aliases: &["mamba"], purl_type: "conda" }
    }

    fn compare(&self, a: &str, b: &str) -> Option<Ordering> {
        version::compare(a, b)
    }

    fn name_punctuation(&self) -> &'static str {
        "+"
    }

    fn purl_qualifiers(&self, archive_url: &str) -> Vec<(&'static str, String)> {
        let mut segments = archive_url.rsplit('/');
        let Some(name) = segments.next().and_then(ArchiveName::parse) else { return Vec::new() };
        let subdir = segments.next().unwrap_or_default();
        let channel = segments.next().unwrap_or_default();
        let qualifiers = [
            ("build", name.build),
            ("channel", channel),
            ("subdir", subdir),
            ("type", name.format),
        ];
        qualifiers.map(|(key, value)| (key, value.to_owned())).into()
    }

    fn yields_to_rules(&self) -> bool {
        true
    }

    fn new_protocol(&self) -> Box<dyn Protocol> {
        Box::new(protocol::Channels::default())
    }

    fn has_install_scripts(&self, path: &str, archive: &mut dyn io::Read) -> io::Result<bool> {
        archive::has_link_scripts(path, archive)
    }

    fn is_from_client(&self, request: &ClientRequest<'_>) -> bool {
        request.has_user_agent(&["conda/", "mamba/", "pixi/"])
    }

    fn shows_only_status_line(&self) -> bool {
        true
    }

    fn looks_like_archive(&self, path: &str) -> bool {
        let (folder, file) = path.rsplit_once('/').unwrap_or_default();
        let subdir = folder.rsplit('/').next().unwrap_or_default();
        ChannelPath::is_subdir(subdir) && ArchiveName::parse(file).is_some()
    }

    fn read_config(&self, reader: &mut ConfigReader<'_>) {
        config::read(reader);
    }

    fn default_probes(&self) -> &'static [DefaultProbe] {
        config::PROBES
    }

    fn timeout_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("CONDA_REMOTE_READ_TIMEOUT_SECS", "600"), ("MAMBA_NO_LOW_SPEED_LIMIT", "1")]
    }

    fn dependency_reader(&self, file_name: &str) -> Option<DependencyReader> {
        if environment::is_environment_file(file_name) {
            Some(environment::read_dependencies)
        } else if environment::is_lock_file(file_name) {
            Some(environment::read_lock_file)
        } else {
            None
        }
    }

    fn install_folders(&self) -> &'static [&'static str] {
        &[]
    }

    fn manifests(&self) -> &'static [&'static dyn ManifestFormat] {
        &[&environment::EnvironmentFile]
    }

    fn lock_files(&self) -> &'static [LockFile] {
        LOCK_FILES
    }
}

#[cfg(test)]
mod tests;
