//! The order of conda's versions: `[EPOCH!]MAIN[+LOCAL]`.

use std::cmp::Ordering;

use crate::digits;

/// A run of letters or of digits. The variants are in rising order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Run<'a> {
    Dev,
    Text(&'a str),
    /// A number with no leading zeros, whose length therefore decides first.
    Number {
        length: usize,
        digits: &'a str,
    },
    Post,
}

/// What stands for a run that is missing.
const ZERO: Run<'static> = Run::Number { length: 0, digits: "" };

/// The runs of one part between dots.
type Component<'a> = Vec<Run<'a>>;

struct Version<'a> {
    epoch: &'a str,
    main: Vec<Component<'a>>,
    local: Vec<Component<'a>>,
}

/// Orders two versions as conda does. Returns `None` if either is not a version.
pub(super) fn compare(a: &str, b: &str) -> Option<Ordering> {
    let a_text = a.to_ascii_lowercase();
    let b_text = b.to_ascii_lowercase();
    let a = parse(&a_text)?;
    let b = parse(&b_text)?;
    let order = digits::compare(a.epoch, b.epoch)
        .then_with(|| compare_components(&a.main, &b.main))
        .then_with(|| compare_components(&a.local, &b.local));
    Some(order)
}

fn parse(text: &str) -> Option<Version<'_>> {
    let (epoch, rest) = text.split_once('!').unwrap_or(("0", text));
    let (main, local) = rest.split_once('+').unwrap_or((rest, "0"));
    epoch.parse::<u32>().ok()?;
    Some(Version { epoch, main: parse_components(main)?, local: parse_components(local)? })
}

/// An underscore at the very end is text, as in `1.1_`, which comes before `1.1a`.
fn parse_components(text: &str) -> Option<Vec<Component<'_>>> {
    let bare = text.strip_suffix('_').unwrap_or(text);
    let mut components: Vec<_> =
        bare.split(['.', '_', '-']).map(parse_component).collect::<Option<_>>()?;
    if bare != text {
        components.last_mut()?.push(Run::Text("_"));
    }
    Some(components)
}

/// A component that begins with a letter has a zero before it.
fn parse_component(mut text: &str) -> Option<Component<'_>> {
    if text.is_empty() || !text.chars().all(|c| c.is_ascii_alphanumeric()) {
        return None;
    }
    let mut runs = Vec::new();
    while !text.is_empty() {
        let digits = digits::take(&mut text).trim_start_matches('0');
        runs.push(Run::Number { length: digits.len(), digits });
        match digits::take_text(&mut text) {
            "" => {}
            "dev" => runs.push(Run::Dev),
            "post" => runs.push(Run::Post),
            letters => runs.push(Run::Text(letters)),
        }
    }
    Some(runs)
}

fn compare_components(a: &[Component<'_>], b: &[Component<'_>]) -> Ordering {
    for position in 0..a.len().max(b.len()) {
        let [a, b] = [a, b].map(|version| version.get(position).map_or(&[][..], Vec::as_slice));
        for position in 0..a.len().max(b.len()) {
            let order = a.get(position).unwrap_or(&ZERO).cmp(b.get(position).unwrap_or(&ZERO));
            if order.is_ne() {
                return order;
            }
        }
    }
    Ordering::Equal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_in_condas_order() {
        let rising = "0.9 2.3dev1 2.3_ 2.3a1 2.3RC1 2.3.0.dev2 2.3.0.rc2 2.3+a 2.3 2.3+1 2.3.0.post1 2.3.1 \
            2.3post1 2.10 2024.1 1!0.1";
        let rising: Vec<_> = rising.split(' ').collect();
        for (position, low) in rising.iter().enumerate() {
            for high in &rising[position + 1..] {
                assert_eq!(compare(low, high), Some(Ordering::Less), "{low} {high}");
                assert_eq!(compare(high, low), Some(Ordering::Greater), "{high} {low}");
            }
        }
        assert_eq!(compare("0!1.02_0", "1.2"), Some(Ordering::Equal));
        for invalid in ["", "1..2", "a!1", "1.*", "1+"] {
            assert_eq!(compare(invalid, "1"), None, "{invalid}");
        }
    }
}
