//! NuGet's versions: semantic ones with one to four numbers, in which case does not count.

use std::cmp::Ordering;

use semver::Prerelease;

const MAX_BYTES: usize = 64;

/// Orders two versions. Returns `None` if either is not one.
pub(super) fn compare(a: &str, b: &str) -> Option<Ordering> {
    Some(parse(a)?.cmp(&parse(b)?))
}

/// Says whether a text is a version as a URL has it, with no build metadata.
pub(super) fn is_valid_in_path(text: &str) -> bool {
    text.len() <= MAX_BYTES && !text.contains('+') && parse(text).is_some()
}

/// Returns the one spelling that a feed's paths have for a version.
pub(super) fn normalise(version: &str) -> Option<String> {
    let ([major, minor, patch, revision], prerelease) = parse(version)?;
    let mut text = format!("{major}.{minor}.{patch}");
    if revision > 0 {
        text.push_str(&format!(".{revision}"));
    }
    if !prerelease.is_empty() {
        text.push_str(&format!("-{prerelease}"));
    }
    Some(text)
}

fn parse(version: &str) -> Option<([u64; 4], Prerelease)> {
    let version = version.split('+').next()?.to_ascii_lowercase();
    let (dotted, prerelease) = version.split_once('-').unwrap_or((&version, ""));
    let mut numbers = [0; 4];
    for (position, number) in dotted.split('.').enumerate() {
        *numbers.get_mut(position)? = number.parse().ok()?;
    }
    Some((numbers, Prerelease::new(prerelease).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_as_nuget_orders_them() {
        let ascending = ["1.0-alpha", "1.0.0-RC.2", "1.0.0-rc.10", "1", "1.0.0.1", "1.2", "1.10"];
        for pair in ascending.windows(2) {
            assert_eq!(compare(pair[0], pair[1]), Some(Ordering::Less), "{pair:?}");
        }
        assert_eq!(normalise("1.01.0.0-RC+build").as_deref(), Some("1.1.0-rc"));
        assert_eq!(compare("1", "1.2.3.4.5"), None);
    }
}
