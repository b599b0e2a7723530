//! Says which platforms this machine can run.

use std::{env::consts::ARCH, fmt};

use serde::Deserialize;

/// The system and processor that an image is for.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Platform {
    os: String,
    architecture: String,
    variant: String,
}

impl Platform {
    /// Returns this machine's platform, in the names that images use.
    pub(crate) fn host() -> Self {
        let architecture = match ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        Self { os: "linux".into(), architecture: architecture.into(), variant: String::new() }
    }

    /// Says whether this machine can run it. What an image leaves unsaid counts as fitting.
    pub(crate) fn fits_host(&self) -> bool {
        let host = Self::host();
        ["", &host.os].contains(&self.os.as_str())
            && ["", &host.architecture, ARCH].contains(&self.architecture.as_str())
    }

    /// Returns a value that is lowest for the variant that asks least of the processor.
    pub(crate) fn demand(&self) -> &str {
        &self.variant
    }

    /// Says whether it marks an entry that is no image, such as an attestation.
    pub(crate) fn is_unknown(&self) -> bool {
        self.os == "unknown"
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.20}/{:.20}", self.os, self.architecture)
    }
}
