//! The order of versions in Debian: `[EPOCH:]UPSTREAM[-REVISION]`.

use std::cmp::Ordering;

use crate::digits;

struct Version<'a> {
    epoch: &'a str,
    upstream: &'a str,
    revision: &'a str,
}

/// Orders two versions as dpkg does. Returns `None` if either is not a version.
pub(super) fn compare(a: &str, b: &str) -> Option<Ordering> {
    let a = parse(a)?;
    let b = parse(b)?;
    let order = digits::compare(a.epoch, b.epoch)
        .then_with(|| compare_part(a.upstream, b.upstream))
        .then_with(|| compare_part(a.revision, b.revision));
    Some(order)
}

fn parse(text: &str) -> Option<Version<'_>> {
    let (epoch, rest) = text.split_once(':').unwrap_or(("0", text));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    let is_valid = epoch.parse::<u32>().is_ok()
        && upstream.starts_with(|c: char| c.is_ascii_digit())
        && rest.chars().all(|c| c.is_ascii_alphanumeric() || ".+-~:".contains(c));
    if is_valid { Some(Version { epoch, upstream, revision }) } else { None }
}

/// Compares runs of text and runs of digits in turn.
fn compare_part(mut a: &str, mut b: &str) -> Ordering {
    while !a.is_empty() || !b.is_empty() {
        let text_order = compare_text(digits::take_text(&mut a), digits::take_text(&mut b));
        let number_order = digits::compare(digits::take(&mut a), digits::take(&mut b));
        let order = text_order.then(number_order);
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// A tilde comes before the end of the text, which comes before letters, and they before the rest.
fn compare_text(a: &str, b: &str) -> Ordering {
    let weight = |byte: u8| match byte {
        b'~' => -1,
        _ if byte.is_ascii_alphabetic() => i32::from(byte),
        _ => i32::from(byte) + 256,
    };
    let end = [0];
    a.bytes().map(weight).chain(end).cmp(b.bytes().map(weight).chain(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_in_dpkgs_order() {
        let rising = "1.0~~ 1.0~~a 1.0~ 1.0 1.0-1~bpo1 1.0-1 1.0-1+deb12u2 1.0-1+deb12u10 1.0-1.1 1.0a \
            1.0+dfsg-1 1.0-2-1 1.0.1 1.9 1.10 99999999999999999999999 1:0.1";
        let rising: Vec<_> = rising.split(' ').collect();
        for (position, low) in rising.iter().enumerate() {
            for high in &rising[position + 1..] {
                assert_eq!(compare(low, high), Some(Ordering::Less), "{low} {high}");
                assert_eq!(compare(high, low), Some(Ordering::Greater), "{high} {low}");
            }
        }
        assert_eq!(compare("0:1.01-0", "1.1"), Some(Ordering::Equal));
        for invalid in ["", "latest", "a:1", "1.*", "1 2"] {
            assert_eq!(compare(invalid, "1"), None, "{invalid}");
        }
    }
}
