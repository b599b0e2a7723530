//! Reads Gemfiles, gemspecs and lock files. The first two are programs, and only what they write out
//! is found.

use crate::project::Dependency;

/// Returns the URLs after `source` in a Gemfile, as a statement or as an option of a gem.
pub(super) fn sources(gemfile: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for line in code_lines(gemfile) {
        let Some((_, rest)) = line.split_once("source") else { continue };
        let is_argument =
            rest.trim_start_matches([' ', '(', ':', '=', '>']).starts_with(['"', '\'']);
        if is_argument && let Some(url) = first_text(rest).filter(|url| !url.contains('#')) {
            found.push(url);
        }
    }
    found
}

/// Returns the URLs of the registries in a lock file.
pub(super) fn locked_sources(lock_file: &str) -> Vec<&str> {
    registry_lines(lock_file).filter_map(|line| line.strip_prefix("  remote: ")).collect()
}

/// Reads the gems that a Gemfile or a gemspec names. It pins none.
pub(super) fn read_dependencies(text: &str) -> Vec<Dependency> {
    let names_gem = |line: &&str| {
        let call = line.split([' ', '(']).next().unwrap_or_default();
        call == "gem" || call.ends_with("_dependency")
    };
    let names = code_lines(text).filter(names_gem).filter_map(first_text);
    names.map(|name| Dependency::new(name, None)).collect()
}

/// A locked gem is indented by four spaces, as `name (VERSION)` or `name (VERSION-PLATFORM)`.
pub(super) fn read_lock_file(text: &str) -> Vec<Dependency> {
    let read = |line: &str| {
        let (name, release) = line.strip_prefix("    ")?.split_once(" (")?;
        let version = release.split(['-', ')']).next();
        if name.starts_with(' ') { None } else { Some(Dependency::new(name, version)) }
    };
    let mut found: Vec<_> = registry_lines(text).filter_map(read).collect();
    // Bundler installs the version of itself that wrote the file.
    if let Some((_, rest)) = text.split_once("\nBUNDLED WITH") {
        found.push(Dependency::new("bundler", rest.split_whitespace().next()));
    }
    found
}

/// Returns the lines of the `GEM` sections. The others are about git and folders.
fn registry_lines(lock_file: &str) -> impl Iterator<Item = &str> {
    let mut section = "";
    let mut lines = Vec::new();
    for line in lock_file.lines() {
        if !line.starts_with(' ') {
            section = line;
        } else if section == "GEM" {
            lines.push(line);
        }
    }
    lines.into_iter()
}

fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.starts_with('#'))
}

fn first_text(line: &str) -> Option<&str> {
    line.split(['"', '\'']).nth(1)
}
