//! The order of gems' versions.

use std::cmp::Ordering;

/// One part of a version. Any word makes a prerelease, and so comes before every number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Word(&'a [u8]),
    Number(u128),
}

const ZERO: Part<'_> = Part::Number(0);

/// Says whether a text is a version as a registry writes it, which is never with a hyphen.
pub(super) fn is_valid(text: &str) -> bool {
    let is_part = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric());
    text.starts_with(|c: char| c.is_ascii_digit()) && text.split('.').all(is_part)
}

/// Orders two versions. Returns `None` if either is not one.
pub(super) fn compare(a: &str, b: &str) -> Option<Ordering> {
    let [a, b] = [a, b].map(|version| version.replace('-', ".pre."));
    let mut a = parse(&a)?;
    let mut b = parse(&b)?;
    let length = a.len().max(b.len());
    a.resize(length, ZERO);
    b.resize(length, ZERO);
    Some(a.cmp(&b))
}

fn parse(version: &str) -> Option<Vec<Part<'_>>> {
    if !is_valid(version) {
        return None;
    }
    let mut parts = Vec::new();
    for dotted in version.split('.') {
        for run in dotted.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            if run[0].is_ascii_digit() {
                parts.push(Part::Number(str::from_utf8(run).ok()?.parse().ok()?));
                continue;
            }
            // Zeros before the first word do not count, so `1.0.rc` is `1.rc`.
            if parts.iter().all(|part| matches!(part, Part::Number(_))) {
                while parts.last() == Some(&ZERO) {
                    parts.pop();
                }
            }
            parts.push(Part::Word(run));
        }
    }
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_as_rubygems_orders_them() {
        let ascending =
            ["0.9", "1.0.a", "1.0.0.b2", "1.b10", "1.0-x", "1.rc1", "1", "1.0.0.1", "1.10"];
        for pair in ascending.windows(2) {
            assert_eq!(compare(pair[0], pair[1]), Some(Ordering::Less), "{pair:?}");
        }
        assert_eq!(compare("1.0.0.rc.1", "1.rc1.0"), Some(Ordering::Equal));
        assert_eq!(compare("1", "latest"), None);
    }
}
