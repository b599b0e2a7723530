//! .NET's packages, as `dotnet` restores them from NuGet feeds of version 3.

mod archive;
mod config;
mod dependencies;
mod protocol;
mod registration;
mod service_index;
mod version;

use std::{cmp::Ordering, io};

use crate::{
    config::{ConfigReader, DefaultProbe},
    project::{DependencyReader, ManifestFormat},
    protocol::{ClientRequest, Protocol},
    tooling::{Names, Tooling},
};

/// The endings of MSBuild's files that can refer to packages.
const PROJECT_ENDINGS: [&str; 5] = [".csproj", ".fsproj", ".vbproj", ".props", ".targets"];

/// The NuGet ecosystem.
pub(crate) struct NuGet;

impl Tooling for NuGet {
    fn names(&self) -> Names {
        Names { id: "nuget", title: "NuGet", aliases: &["dotnet"], purl_type: "nuget" }
    }

    fn compare(&self, a: &str, b: &str) -> Option<Ordering> {
        version::compare(a, b)
    }

    fn yields_to_rules(&self) -> bool {
        true
    }

    fn new_protocol(&self) -> Box<dyn Protocol> {
        Box::new(protocol::Feed)
    }

    /// Only a feed with a catalog states them. NuGet itself checks signatures and its lock file.
    fn states_hashes(&self) -> bool {
        false
    }

    fn has_install_scripts(&self, _path: &str, archive: &mut dyn io::Read) -> io::Result<bool> {
        archive::runs_code_when_built(archive)
    }

    fn is_from_client(&self, request: &ClientRequest<'_>) -> bool {
        request.has_user_agent(&["NuGet"])
    }

    fn shows_only_status_line(&self) -> bool {
        true
    }

    fn looks_like_archive(&self, path: &str) -> bool {
        path.ends_with(".nupkg")
    }

    fn read_config(&self, reader: &mut ConfigReader<'_>) {
        config::read(reader);
    }

    fn default_probes(&self) -> &'static [DefaultProbe] {
        config::PROBES
    }

    fn dependency_reader(&self, file_name: &str) -> Option<DependencyReader> {
        let is_project = PROJECT_ENDINGS.iter().any(|ending| file_name.ends_with(ending));
        if is_project || file_name == "packages.config" {
            Some(dependencies::read_project)
        } else if file_name.starts_with("packages.") && file_name.ends_with(".lock.json") {
            Some(dependencies::read_lock_file)
        } else {
            None
        }
    }

    fn install_folders(&self) -> &'static [&'static str] {
        &["obj"]
    }

    /// A project file is a program, which a review flags by its name.
    fn manifests(&self) -> &'static [&'static dyn ManifestFormat] {
        &[]
    }
}

#[cfg(test)]
mod tests;
