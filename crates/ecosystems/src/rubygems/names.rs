//! The names of gems, and of their files.

use super::version;

const MAX_NAME_BYTES: usize = 128;
const MAX_FILE_NAME_BYTES: usize = 200;
/// Each reading of a file's name may cost a request.
const MAX_READINGS: usize = 4;

/// One way to read `NAME-VERSION` or `NAME-VERSION-PLATFORM`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct GemFile<'a> {
    pub name: &'a str,
    pub version: &'a str,
    /// It is `None` for a gem that runs anywhere.
    pub platform: Option<&'a str>,
}

impl<'a> GemFile<'a> {
    /// Returns each reading of a file's name without its ending, the likeliest first. A name and a
    /// platform may both hold what looks like a version, as in `http-2-1.0-universal-darwin-23`.
    pub(super) fn readings(stem: &'a str) -> Vec<Self> {
        let mut readings = Vec::new();
        if stem.len() > MAX_FILE_NAME_BYTES || !is_word(stem) {
            return readings;
        }
        for (hyphen, _) in stem.match_indices('-') {
            let file = Self::new(&stem[..hyphen], &stem[hyphen + 1..]);
            let has_likely_platform =
                file.platform.is_none_or(|platform| platform.starts_with(char::is_alphabetic));
            if is_name(file.name) && version::is_valid(file.version) && has_likely_platform {
                readings.push(file);
            }
        }
        readings.sort_by_key(|file| !file.version.contains('.'));
        // To drop some would leave them unvetted.
        if readings.len() > MAX_READINGS { Vec::new() } else { readings }
    }

    /// `release` is `VERSION` or `VERSION-PLATFORM`.
    pub(super) fn new(name: &'a str, release: &'a str) -> Self {
        match release.split_once('-') {
            Some((version, platform)) => Self { name, version, platform: Some(platform) },
            None => Self { name, version: release, platform: None },
        }
    }

    /// Returns the path of the archive in its registry.
    pub(super) fn path(self) -> String {
        match self.platform {
            None | Some("ruby" | "") => format!("gems/{}-{}.gem", self.name, self.version),
            Some(platform) => format!("gems/{}-{}-{platform}.gem", self.name, self.version),
        }
    }
}

pub(super) fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES && !text.trim_matches('.').is_empty() && is_word(text)
}

fn is_word(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
