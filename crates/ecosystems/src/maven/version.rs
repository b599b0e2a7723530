//! The order of Maven's versions, in which any text is a version.

use std::cmp::Ordering;

/// The qualifiers that Maven knows, from the lowest. The empty one is a plain release.
const QUALIFIERS: [&str; 7] = ["alpha", "beta", "milestone", "rc", "snapshot", "", "sp"];

/// One part of a version. Parts of different kinds are ordered as the variants are.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// A word, after its position among the known ones. All others come last, by their text.
    Qualifier(usize, String),
    /// A hyphen, or a change between digits and letters.
    Separator,
    Number(u128),
}

impl Part {
    fn qualifier(word: &str, is_before_digit: bool) -> Self {
        let word = match word {
            "a" if is_before_digit => "alpha",
            "b" if is_before_digit => "beta",
            "m" if is_before_digit => "milestone",
            "cr" => "rc",
            "ga" | "final" | "release" => "",
            other => other,
        };
        let position = QUALIFIERS.iter().position(|known| *known == word);
        Self::Qualifier(position.unwrap_or(QUALIFIERS.len()), word.to_owned())
    }

    /// Orders the part against the end of a shorter version.
    fn compare_with_end(&self) -> Ordering {
        match self {
            Self::Qualifier(..) => self.cmp(&Self::qualifier("", false)),
            Self::Separator => Ordering::Equal,
            Self::Number(number) => number.cmp(&0),
        }
    }
}

/// Orders two versions. Returns `None` only if one has a number of about 40 digits.
pub(super) fn compare(a: &str, b: &str) -> Option<Ordering> {
    let a = parse(a)?;
    let b = parse(b)?;
    let compare_at = |position| match (a.get(position), b.get(position)) {
        (Some(a), Some(b)) => Part::cmp(a, b),
        (Some(a), None) => a.compare_with_end(),
        (None, Some(b)) => b.compare_with_end().reverse(),
        (None, None) => Ordering::Equal,
    };
    let mut orders = (0..a.len().max(b.len())).map(compare_at);
    Some(orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
}

fn parse(version: &str) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    for (position, section) in version.to_ascii_lowercase().split('-').enumerate() {
        if position > 0 {
            add_separator(&mut parts);
        }
        let mut words = section.split('.').peekable();
        while let Some(word) = words.next() {
            add_word(&mut parts, word, words.peek().is_some())?;
        }
    }
    while parts.last().is_some_and(|part| part.compare_with_end().is_eq()) {
        parts.pop();
    }
    Some(parts)
}

/// Adds the runs of digits and of letters in a word that has no dot or hyphen.
fn add_word(parts: &mut Vec<Part>, word: &str, is_before_dot: bool) -> Option<()> {
    if word.is_empty() {
        parts.push(Part::Number(0));
    }
    let runs = word.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let mut runs = runs.map(String::from_utf8_lossy).enumerate().peekable();
    while let Some((position, run)) = runs.next() {
        let is_number = run.starts_with(|c: char| c.is_ascii_digit());
        let is_last = runs.peek().is_none();
        // `1.rc1` and `1.rc` mean `1-rc1` and `1-rc`.
        let follows_dot = parts.last().is_some_and(|part| *part != Part::Separator);
        if position > 0 || (!is_number && follows_dot && !(is_last && is_before_dot)) {
            add_separator(parts);
        }
        if is_number {
            parts.push(Part::Number(run.parse().ok()?));
        } else {
            parts.push(Part::qualifier(&run, !is_last));
        }
    }
    Some(())
}

/// Zeros before a separator do not count, so `1.0-rc` is `1-rc`.
fn add_separator(parts: &mut Vec<Part>) {
    while parts
        .last()
        .is_some_and(|part| *part != Part::Separator && part.compare_with_end().is_eq())
    {
        parts.pop();
    }
    parts.push(Part::Separator);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_as_maven_orders_them() {
        let ascending = "r09 0.9 1-alpha 1-a2 1-alpha-10 1.0.b1 1-M1 1.0-rc1 1-SNAPSHOT 1 1-sp \
            1-android 1-jre 1-1 1.0.1 1.2 1.10 20240101";
        let ascending: Vec<_> = ascending.split(' ').collect();
        for (position, lower) in ascending.iter().enumerate() {
            for higher in &ascending[position + 1..] {
                assert_eq!(compare(lower, higher), Some(Ordering::Less), "{lower} {higher}");
                assert_eq!(compare(higher, lower), Some(Ordering::Greater), "{lower} {higher}");
            }
        }
    }

    #[test]
    fn one_version_has_many_spellings() {
        for (a, b) in
            [("1", "1.0.0"), ("5.3.RELEASE", "5.3"), ("1.0.Final", "1-ga"), ("1-CR1", "1.0-rc-1")]
        {
            assert_eq!(compare(a, b), Some(Ordering::Equal), "{a} {b}");
        }
    }
}
