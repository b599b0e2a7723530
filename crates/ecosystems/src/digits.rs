//! Runs of digits in a version, which may be too long for any type of number.

use std::cmp::Ordering;

/// Orders two runs of digits by their values. An empty one is zero.
pub(crate) fn compare(a: &str, b: &str) -> Ordering {
    let a = a.trim_start_matches('0');
    let b = b.trim_start_matches('0');
    a.len().cmp(&b.len()).then(a.cmp(b))
}

/// Takes the digits off the start of `text`, and returns them.
pub(crate) fn take<'a>(text: &mut &'a str) -> &'a str {
    take_until(text, |c| !c.is_ascii_digit())
}

/// Takes what comes before the first digit off the start of `text`, and returns it.
pub(crate) fn take_text<'a>(text: &mut &'a str) -> &'a str {
    take_until(text, |c| c.is_ascii_digit())
}

fn take_until<'a>(text: &mut &'a str, is_end: fn(char) -> bool) -> &'a str {
    let (taken, rest) = text.split_at(text.find(is_end).unwrap_or(text.len()));
    *text = rest;
    taken
}
