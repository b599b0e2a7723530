//! The trait that each ecosystem's folder implements.

use std::{cmp::Ordering, io};

use crate::{
    config::{ConfigReader, DefaultProbe},
    project::{DependencyReader, LockFile, ManifestFormat},
    protocol::{ClientRequest, Protocol},
};

/// Everything that is particular to one ecosystem. A method with a default is optional.
pub(crate) trait Tooling: Sync {
    /// Returns the words by which the ecosystem is known.
    fn names(&self) -> Names;

    /// Returns the one spelling shared by all names that a registry takes for the same package.
    fn normalise(&self, package: &str) -> String {
        package.to_ascii_lowercase()
    }

    /// Orders two versions. Returns `None` if either is not a version of this ecosystem.
    fn compare(&self, a: &str, b: &str) -> Option<Ordering>;

    /// Returns the characters that a rule may use in a package's name, besides letters, digits
    /// and `._-`.
    fn name_punctuation(&self) -> &'static str {
        "@/~"
    }

    /// Returns the same for a version.
    fn version_punctuation(&self) -> &'static str {
        "+!"
    }

    /// Says whether every version begins with a digit, so that a rule with any other is a mistake.
    fn versions_begin_with_digit(&self) -> bool {
        true
    }

    /// Returns a package's namespace and name in a package URL, with a slash between them.
    fn purl_name(&self, name: &str, _archive_url: &str) -> String {
        name.to_owned()
    }

    /// Returns the qualifiers of a package URL, sorted by their keys.
    fn purl_qualifiers(&self, _archive_url: &str) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Says whether the network rules decide on a read beneath a registry's URL that is no part of
    /// its protocol. That suits a registry which is a folder on an ordinary web server. If not, such a
    /// read is refused.
    fn yields_to_rules(&self) -> bool {
        false
    }

    /// Creates the handler of requests to the ecosystem's registries, for one sandbox.
    fn new_protocol(&self) -> Box<dyn Protocol>;

    /// Says whether registries normally state a hash for each archive.
    fn states_hashes(&self) -> bool {
        true
    }

    /// Says whether installing an archive runs its code. `path` is the path of its URL.
    fn has_install_scripts(&self, path: &str, archive: &mut dyn io::Read) -> io::Result<bool>;

    /// Says whether a request seems to come from one of the ecosystem's package managers.
    fn is_from_client(&self, request: &ClientRequest<'_>) -> bool;

    /// Returns a header that marks the clients which show an error only if it is JSON.
    fn json_error_header(&self) -> Option<&'static str> {
        None
    }

    /// Says whether the package managers show the status line of an error, and not its body.
    fn shows_only_status_line(&self) -> bool {
        false
    }

    /// Says whether a URL with this path is a package on whichever host it is.
    fn is_always_archive(&self, _path: &str) -> bool {
        false
    }

    /// Says whether a path is laid out as the ecosystem's registries lay out their archives. It is
    /// decoded and in lower case.
    fn looks_like_archive(&self, path: &str) -> bool;

    /// Reads the registries, logins and certificate authorities in the package managers' config.
    fn read_config(&self, reader: &mut ConfigReader<'_>);

    /// Returns the ways to ask each package manager for its built-in registry.
    fn default_probes(&self) -> &'static [DefaultProbe];

    /// Returns the system-wide config files that can change what a probe answers.
    fn system_config_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// Returns the variables, with their values, that make the package managers wait ten minutes.
    /// The gateway checks a whole archive before it sends a byte, which is slow for a large one.
    fn timeout_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Returns the reader for a file of this name, if such a file lists a project's dependencies.
    fn dependency_reader(&self, file_name: &str) -> Option<DependencyReader>;

    /// Returns the names of the folders into which packages are installed or built.
    fn install_folders(&self) -> &'static [&'static str];

    /// Returns the formats of the manifests whose changes are flagged in a review.
    fn manifests(&self) -> &'static [&'static dyn ManifestFormat];

    /// Returns the lock files in which a new source of packages is flagged in a review.
    fn lock_files(&self) -> &'static [LockFile] {
        &[]
    }
}

/// The words by which an ecosystem is known.
pub(crate) struct Names {
    /// Its name in settings, logs and stored files, in lower case. It must never change.
    pub id: &'static str,
    /// Its name in a sentence.
    pub title: &'static str,
    /// Other names that users or OSV records have for it, in lower case and up to the first dot.
    pub aliases: &'static [&'static str],
    /// Its type in a package URL, as in `pkg:golang/…`.
    pub purl_type: &'static str,
}
