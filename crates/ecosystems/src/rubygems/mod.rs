//! Ruby's gems, as `gem` and Bundler install them.

mod config;
mod full_index;
mod gemfile;
mod info;
mod marshal;
mod names;
mod protocol;
mod version;

use std::{
    cmp::Ordering,
    io::{self, BufRead, BufReader, Read},
};

use flate2::read::GzDecoder;

use crate::{
    config::{ConfigReader, DefaultProbe},
    project::{DependencyReader, LockFile, ManifestFormat},
    protocol::{ClientRequest, Protocol},
    tooling::{Names, Tooling},
};

const LOCK_FILES: &[LockFile] = &[LockFile::named("Gemfile.lock"), LockFile::named("gems.locked")];
const MAX_SPECIFICATION_BYTES: u64 = 16 << 20;

/// The RubyGems ecosystem.
pub(crate) struct RubyGems;

impl Tooling for RubyGems {
    fn names(&self) -> Names {
        Names { id: "rubygems", title: "RubyGems", aliases: &["gem"], purl_type: "gem" }
    }

    fn purl_qualifiers(&self, archive_url: &str) -> Vec<(&'static str, String)> {
        let stem = archive_url.rsplit('/').next().unwrap_or_default().trim_end_matches(".gem");
        let platform = names::GemFile::readings(stem).first().and_then(|file| file.platform);
        platform.map(|platform| ("platform", platform.to_owned())).into_iter().collect()
    }

    fn compare(&self, a: &str, b: &str) -> Option<Ordering> {
        version::compare(a, b)
    }

    fn yields_to_rules(&self) -> bool {
        true
    }

    fn new_protocol(&self) -> Box<dyn Protocol> {
        Box::new(protocol::GemServer)
    }

    /// A gem is a plain tar archive, in which `metadata.gz` is its specification.
    fn has_install_scripts(&self, _path: &str, archive: &mut dyn Read) -> io::Result<bool> {
        for entry in tar::Archive::new(archive).entries()? {
            let entry = entry?;
            if *entry.path_bytes() == *b"metadata.gz" {
                return names_code_to_run(GzDecoder::new(entry).take(MAX_SPECIFICATION_BYTES));
            }
        }
        Ok(true)
    }

    fn is_from_client(&self, request: &ClientRequest<'_>) -> bool {
        request.has_user_agent(&["bundler/", "Ruby, RubyGems/"])
    }

    fn shows_only_status_line(&self) -> bool {
        true
    }

    fn looks_like_archive(&self, path: &str) -> bool {
        path.ends_with(".gem")
    }

    fn read_config(&self, reader: &mut ConfigReader<'_>) {
        config::read(reader);
    }

    fn default_probes(&self) -> &'static [DefaultProbe] {
        config::PROBES
    }

    fn timeout_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("BUNDLE_TIMEOUT", "600")]
    }

    fn dependency_reader(&self, file_name: &str) -> Option<DependencyReader> {
        match file_name {
            "Gemfile.lock" | "gems.locked" => Some(gemfile::read_lock_file),
            "Gemfile" | "gems.rb" => Some(gemfile::read_dependencies),
            _ if file_name.ends_with(".gemspec") => Some(gemfile::read_dependencies),
            _ => None,
        }
    }

    fn install_folders(&self) -> &'static [&'static str] {
        &["vendor"]
    }

    /// A Gemfile is a program, which a review flags by its name.
    fn manifests(&self) -> &'static [&'static dyn ManifestFormat] {
        &[]
    }

    fn lock_files(&self) -> &'static [LockFile] {
        LOCK_FILES
    }
}

/// Says whether a specification has an extension to build, or a plugin that `gem` itself loads.
/// Anything but the usual way to say "no extensions" counts as one.
fn names_code_to_run(specification: impl Read) -> io::Result<bool> {
    let mut has_extensions = true;
    for line in BufReader::new(specification).lines() {
        let line = line?;
        if line.starts_with("- ") && line.contains("rubygems_plugin") {
            return Ok(true);
        }
        if let Some(list) = line.strip_prefix("extensions:") {
            has_extensions = list.trim() != "[]";
        }
    }
    Ok(has_extensions)
}

#[cfg(test)]
mod tests;
