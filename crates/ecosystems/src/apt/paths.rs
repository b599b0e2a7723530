//! The paths within a repository, and the forms in which its indexes are named in the config.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// An index that begins with this names a file which lists mirrors. The repository is then served
/// as if that file were its folder. Any other index is the folder of a `Release` file.
pub(super) const MIRROR_LIST: &str = "mirrors ";
/// The compressions that an index may have, in apt's order of preference.
pub(super) const COMPRESSIONS: [&str; 5] = [".xz", ".bz2", ".gz", ".zst", ""];
/// The architecture that stands for the files of a source package.
pub(super) const SOURCE: &str = "source";

const MAX_SUITE_BYTES: usize = 64;
/// apt encodes a plus sign too, since some servers would take it for a space.
const PATH_ESCAPES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub(super) fn decode(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

pub(super) fn encode(path: &str) -> String {
    utf8_percent_encode(path, PATH_ESCAPES).to_string()
}

/// Returns a path without its empty and `.` segments.
pub(super) fn simplify(path: &str) -> String {
    let segments: Vec<_> = path.split('/').filter(|segment| !["", "."].contains(segment)).collect();
    segments.join("/")
}

/// Says whether a folder is `dists/SUITE/`, with a short and well-formed name. A suite may have
/// slashes, as `stable/updates` does.
pub(super) fn is_suite_folder(folder: &str) -> bool {
    let suite = folder.strip_prefix("dists/").and_then(|rest| rest.strip_suffix('/'));
    suite.is_some_and(is_short_path)
}

/// Says whether a path is short, and each segment of it is a plain word.
pub(super) fn is_short_path(path: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c))
    };
    path.len() <= MAX_SUITE_BYTES && path.split('/').all(is_word)
}

/// Splits a path into its folder, with the slash, and its file's name.
pub(super) fn split_file(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

/// Returns the path of a list of packages without its compression, or `None` for any other file.
pub(super) fn list_stem(path: &str) -> Option<&str> {
    let stem = COMPRESSIONS.iter().find_map(|ending| path.strip_suffix(ending))?;
    if ["Packages", "Sources"].contains(&split_file(stem).1) { Some(stem) } else { None }
}

pub(super) fn is_binary_package(path: &str) -> bool {
    [".deb", ".udeb", ".ddeb"].iter().any(|ending| path.ends_with(ending))
}

/// What an archive's own name says, which is `NAME_VERSION_ARCHITECTURE.deb` by custom alone.
pub(super) struct ArchiveName<'a> {
    pub package: &'a str,
    /// The version, which lacks its epoch. It is empty if the name does not give one.
    pub version: &'a str,
    pub architecture: Option<&'a str>,
}

impl<'a> ArchiveName<'a> {
    /// Returns `None` if the path is neither a binary package's nor a file of a source package's.
    pub(super) fn parse(path: &'a str) -> Option<Self> {
        let (_, file) = split_file(path);
        if is_binary_package(file) {
            let mut parts = file.rsplit_once('.')?.0.split('_');
            let package = parts.next()?;
            let version = parts.next().unwrap_or_default();
            return Some(Self { package, version, architecture: parts.next() });
        }
        let (package, rest) = file.split_once('_')?;
        let endings = [".orig", ".debian.tar.", ".diff.gz", ".tar.", ".dsc"];
        let version_end = endings.iter().find_map(|ending| rest.find(ending))?;
        Some(Self { package, version: &rest[..version_end], architecture: Some(SOURCE) })
    }
}

/// Returns Debian's name for this machine's architecture.
pub(super) fn native_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64el",
        "loongarch64" => "loong64",
        other => other,
    }
}
