//! The list of ecosystems, and the key by which other crates refer to one.

use std::{cmp::Ordering, fmt, io, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{
    apt, cargo, conda, go, maven, npm, nuget, protocol::Protocol, pypi, rubygems, tooling::Tooling,
};

/// Every ecosystem whose registries cofferdam serves, in the order in which they are shown.
const ECOSYSTEMS: &[&dyn Tooling] = &[
    &npm::Npm,
    &pypi::Pypi,
    &cargo::Cargo,
    &go::Go,
    &apt::Apt,
    &conda::Conda,
    &maven::Maven,
    &rubygems::RubyGems,
    &nuget::NuGet,
];

/// One package ecosystem. It is written and stored as its name, such as `npm`.
///
/// It is not an enum, so that code elsewhere cannot treat one ecosystem specially.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ecosystem {
    /// Its position in the list.
    index: usize,
}

impl Ecosystem {
    /// Returns every ecosystem.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ECOSYSTEMS.len()).map(|index| Self { index })
    }

    pub(crate) fn tooling(self) -> &'static dyn Tooling {
        ECOSYSTEMS[self.index]
    }

    /// Names all ecosystems for use in a sentence: "npm, PyPI, cargo or Go".
    pub fn all_titles() -> String {
        join_with_or(Self::all().map(|ecosystem| ecosystem.tooling().names().title.to_owned()))
    }

    /// Returns the ecosystem's type in a package URL, as in `pkg:golang/…`.
    pub fn purl_type(self) -> &'static str {
        self.tooling().names().purl_type
    }

    /// Returns a package's namespace and name in a package URL, with a slash between them.
    pub fn purl_name(self, name: &str, archive_url: &str) -> String {
        self.tooling().purl_name(name, archive_url)
    }

    /// Returns the qualifiers of a package URL, sorted by their keys.
    pub fn purl_qualifiers(self, archive_url: &str) -> Vec<(&'static str, String)> {
        self.tooling().purl_qualifiers(archive_url)
    }

    /// Returns the one spelling shared by all names that a registry takes for the same package.
    pub fn normalise(self, package: &str) -> String {
        self.tooling().normalise(package)
    }

    /// Orders two versions. Returns `None` if either is not a version of this ecosystem.
    pub fn compare(self, a: &str, b: &str) -> Option<Ordering> {
        self.tooling().compare(a, b)
    }

    /// Says whether two texts name the same version, as `1.0` and `1.0.0` may.
    pub fn is_same_version(self, a: &str, b: &str) -> bool {
        a == b || self.compare(a, b) == Some(Ordering::Equal)
    }

    /// Returns the characters that a rule may use in a package's name, besides letters, digits
    /// and `._-`.
    pub fn name_punctuation(self) -> &'static str {
        self.tooling().name_punctuation()
    }

    /// Returns the characters that a rule may use in a version, besides letters, digits and `._-`.
    pub fn version_punctuation(self) -> &'static str {
        self.tooling().version_punctuation()
    }

    /// Says whether every version begins with a digit, so that a rule with any other is a mistake.
    pub fn versions_begin_with_digit(self) -> bool {
        self.tooling().versions_begin_with_digit()
    }

    /// Says whether the network rules decide on a read beneath a registry's URL that is no part of
    /// its protocol. If not, such a read is refused.
    pub fn yields_to_rules(self) -> bool {
        self.tooling().yields_to_rules()
    }

    /// Creates the handler of requests to this ecosystem's registries, for one sandbox.
    pub fn new_protocol(self) -> Box<dyn Protocol> {
        self.tooling().new_protocol()
    }

    /// Says whether registries normally state a hash for each archive, so that a missing one is
    /// worth a remark.
    pub fn states_hashes(self) -> bool {
        self.tooling().states_hashes()
    }

    /// Says whether installing an archive runs its code. `path` is the path of its URL.
    /// An archive that cannot be read is taken to do so.
    pub fn has_install_scripts(self, path: &str, archive: &mut dyn io::Read) -> bool {
        self.tooling().has_install_scripts(path, archive).unwrap_or(true)
    }
}

impl FromStr for Ecosystem {
    type Err = String;

    /// Also takes the names that OSV records use. Some are host names, of which the first label counts,
    /// and some have more after a colon.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let label = text.split(['.', ':']).next().unwrap_or_default();
        for ecosystem in Self::all() {
            let names = ecosystem.tooling().names();
            if names.id == label || names.aliases.contains(&label) {
                return Ok(ecosystem);
            }
        }
        let prefixes = Self::all().map(|ecosystem| format!("{ecosystem}:"));
        Err(format!("begin with {}", join_with_or(prefixes)))
    }
}

impl fmt::Display for Ecosystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.tooling().names().id)
    }
}

impl fmt::Debug for Ecosystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Ecosystem {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Ecosystem {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

fn join_with_or(words: impl Iterator<Item = String>) -> String {
    let mut words: Vec<_> = words.collect();
    let last = words.pop().unwrap_or_default();
    format!("{} or {last}", words.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ecosystem_is_stored_as_its_name_and_no_name_is_shared() {
        for ecosystem in Ecosystem::all() {
            let stored = serde_json::to_string(&ecosystem).unwrap();
            assert_eq!(stored, format!("\"{ecosystem}\""));
            assert_eq!(serde_json::from_str::<Ecosystem>(&stored).unwrap(), ecosystem);
            for alias in ecosystem.tooling().names().aliases {
                assert_eq!(alias.parse(), Ok(ecosystem));
            }
        }
    }

    #[test]
    fn the_names_in_osv_records_are_understood() {
        for (written, id) in [("PyPI", "pypi"), ("crates.test", "cargo"), ("Go", "go")] {
            assert_eq!(written.parse::<Ecosystem>().unwrap().to_string(), id);
        }
        assert!(
            "unheard-of".parse::<Ecosystem>().unwrap_err().starts_with("begin with npm:, pypi:")
        );
    }
}
