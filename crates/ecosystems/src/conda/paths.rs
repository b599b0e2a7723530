//! The paths beneath a registry: `[CHANNEL/]SUBDIR/FILE`, where the subdir names a platform.

/// A channel may have a label, as in `name/label/dev`.
const MAX_CHANNEL_BYTES: usize = 96;
const MAX_SUBDIR_BYTES: usize = 24;
const SYSTEMS: [&str; 7] = ["linux", "osx", "win", "freebsd", "zos", "emscripten", "wasi"];

/// A short and well-formed path to a file of a channel.
pub(super) struct ChannelPath<'a> {
    /// The channel and the subdir, with no slash at the end.
    pub folder: &'a str,
    pub file: &'a str,
}

impl<'a> ChannelPath<'a> {
    pub(super) fn parse(path: &'a str) -> Option<Self> {
        let (folder, file) = path.rsplit_once('/')?;
        let (channel, subdir) = folder.rsplit_once('/').unwrap_or(("", folder));
        // What follows `t/` is a token of the sandbox's own, which the gateway does not send.
        let is_channel = channel.len() <= MAX_CHANNEL_BYTES
            && channel.split('/').all(|word| is_word(word) && word != "t");
        let is_valid = Self::is_subdir(subdir) && (folder == subdir || is_channel);
        if is_valid { Some(Self { folder, file }) } else { None }
    }

    /// Says whether a folder's name is a platform's.
    pub(super) fn is_subdir(name: &str) -> bool {
        let has_system = name.split_once('-').is_some_and(|(system, _)| SYSTEMS.contains(&system));
        name == "noarch" || (has_system && is_word(name) && name.len() <= MAX_SUBDIR_BYTES)
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// The parts of `NAME-VERSION-BUILD.conda` or `NAME-VERSION-BUILD.tar.bz2`.
pub(super) struct ArchiveName<'a> {
    pub package: &'a str,
    pub version: &'a str,
    pub build: &'a str,
    /// `conda` or `tar.bz2`.
    pub format: &'a str,
}

impl<'a> ArchiveName<'a> {
    pub(super) fn parse(file: &'a str) -> Option<Self> {
        let format = ["conda", "tar.bz2"].into_iter().find(|format| file.ends_with(format))?;
        let stem = file.strip_suffix(format)?.strip_suffix('.')?;
        let mut parts = stem.rsplitn(3, '-');
        let build = parts.next()?;
        let version = parts.next()?;
        let package = parts.next()?;
        let is_plain = stem.chars().all(|c| c.is_ascii_alphanumeric() || "._-+!".contains(c));
        if is_plain && !package.is_empty() {
            Some(Self { package, version, build, format })
        } else {
            None
        }
    }
}
