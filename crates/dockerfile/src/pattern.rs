//! Matches text against patterns with `*`, `?` and `[…]`.

use gix_glob::wildmatch::Mode;

/// Says whether a name has a wildcard in it.
pub fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}

/// Says whether a pattern matches the whole of a name, or of any other text.
pub fn matches_name(pattern: &str, name: &[u8]) -> bool {
    gix_glob::wildmatch(pattern.into(), name.into(), Mode::empty())
}

/// Says whether a pattern matches the whole of a path. Only `**` matches a `/`.
pub(crate) fn matches_path(pattern: &str, path: &[u8]) -> bool {
    gix_glob::wildmatch(pattern.into(), path.into(), Mode::NO_MATCH_SLASH_LITERAL)
}

/// Which end of a text is cut, and how much of it.
#[derive(Clone, Copy)]
pub(crate) enum Cut {
    ShortestStart,
    LongestStart,
    ShortestEnd,
    LongestEnd,
}

/// Removes the start or the end of `text`, if the pattern matches one.
pub(crate) fn cut<'a>(text: &'a str, pattern: &str, how: Cut) -> &'a str {
    let matches = |part: &str| matches_name(pattern, part.as_bytes());
    let mut splits = boundaries(text).map(|position| text.split_at(position));
    let rest = match how {
        Cut::ShortestStart => splits.find(|(start, _)| matches(start)).map(|(_, end)| end),
        Cut::LongestStart => splits.rfind(|(start, _)| matches(start)).map(|(_, end)| end),
        Cut::ShortestEnd => splits.rfind(|(_, end)| matches(end)).map(|(start, _)| start),
        Cut::LongestEnd => splits.find(|(_, end)| matches(end)).map(|(start, _)| start),
    };
    rest.unwrap_or(text)
}

/// Replaces the first `count` of the longest pieces of `text` that the pattern matches.
pub(crate) fn replace(text: &str, pattern: &str, replacement: &str, mut count: usize) -> String {
    let mut replaced = String::new();
    let mut rest = text;
    while count > 0
        && let Some(first) = rest.chars().next()
    {
        let after = cut(rest, pattern, Cut::LongestStart);
        if after.len() < rest.len() {
            replaced += replacement;
            rest = after;
            count -= 1;
        } else {
            replaced.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    replaced + rest
}

/// Lists the positions at which a text can be split, with both its ends.
fn boundaries(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    text.char_indices().map(|(position, _)| position).chain([text.len()])
}
