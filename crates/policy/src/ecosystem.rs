//! Package ecosystems: how each compares names and versions.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    Npm,
    Pypi,
    Cargo,
    Go,
}

impl Ecosystem {
    /// Two names that a registry could take for one package become equal.
    pub fn normalise(self, name: &str) -> String {
        let name = name.to_ascii_lowercase();
        match self {
            Self::Pypi => name
                .split(['-', '_', '.'])
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("-"),
            Self::Cargo => name.replace('_', "-"),
            Self::Npm | Self::Go => name,
        }
    }

    /// `None` if either is not a version of this ecosystem.
    pub fn compare(self, a: &str, b: &str) -> Option<Ordering> {
        let semantic = |text: &str| semver::Version::parse(text.trim_start_matches('v')).ok();
        match self {
            Self::Pypi => Some(pep440_rs::Version::from_str(a).ok()?.cmp(&b.parse().ok()?)),
            _ => Some(semantic(a)?.cmp_precedence(&semantic(b)?)),
        }
    }

    pub fn is_same_version(self, a: &str, b: &str) -> bool {
        a == b || self.compare(a, b) == Some(Ordering::Equal)
    }
}

impl FromStr for Ecosystem {
    type Err = String;

    /// Also takes the names that OSV records use. For cargo that is a host name, of which the first label counts.
    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().split('.').next().unwrap_or_default() {
            "npm" => Ok(Self::Npm),
            "pypi" | "pip" => Ok(Self::Pypi),
            "cargo" | "crates" => Ok(Self::Cargo),
            "go" | "golang" => Ok(Self::Go),
            _ => Err("begin with npm:, pypi:, cargo: or go:".into()),
        }
    }
}

impl fmt::Display for Ecosystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Npm => "npm",
            Self::Pypi => "pypi",
            Self::Cargo => "cargo",
            Self::Go => "go",
        })
    }
}
