//! Parses `WWW-Authenticate`, in which a registry says how to log in.

use std::collections::BTreeMap;

/// A way to log in.
#[derive(Debug, PartialEq)]
pub enum Challenge {
    /// Send the login itself.
    Basic,
    /// Get a token from a token service, and send that. It has parameters such as `realm`.
    Bearer(BTreeMap<String, String>),
}

impl Challenge {
    /// Picks the best of the ways that the headers offer.
    pub fn best<'a>(headers: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut has_basic = false;
        let mut bearer = None;
        for header in headers {
            let mut is_in_bearer = false;
            for mut item in split_items(header) {
                // A challenge begins with its scheme, and that has no `=` after it.
                let (first_word, rest) = item.split_once(' ').unwrap_or((item, ""));
                if !first_word.contains('=') && !rest.trim_start().starts_with('=') {
                    has_basic |= first_word.eq_ignore_ascii_case("basic");
                    is_in_bearer = first_word.eq_ignore_ascii_case("bearer") && bearer.is_none();
                    item = rest;
                }
                if is_in_bearer && let Some((name, value)) = item.split_once('=') {
                    let parameters: &mut BTreeMap<_, _> = bearer.get_or_insert_default();
                    parameters.insert(name.trim().to_lowercase(), unquote(value.trim()));
                }
            }
        }
        bearer.map(Self::Bearer).or(has_basic.then_some(Self::Basic))
    }
}

/// Splits a header at each comma that is not within quotes.
fn split_items(header: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    let mut items = Vec::new();
    let mut start = 0;
    for (position, character) in header.char_indices() {
        if character == '"' && !is_escaped {
            is_quoted = !is_quoted;
        } else if character == ',' && !is_quoted {
            items.push(header[start..position].trim());
            start = position + 1;
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    items.push(header[start..].trim());
    items
}

fn unquote(value: &str) -> String {
    let Some(inner) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return value.to_owned();
    };
    let mut characters = inner.chars();
    let mut plain = String::new();
    while let Some(character) = characters.next() {
        plain.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_preferred_and_its_parameters_may_hold_commas_and_quotes() {
        let parse = |headers: &[&str]| Challenge::best(headers.iter().copied());
        let parameters =
            [("realm", "https://a.test/?b=c"), ("scope", "d:pull,push"), ("service", "e \"f")];
        let bearer =
            Challenge::Bearer(parameters.map(|(name, value)| (name.into(), value.into())).into());
        let header = r#"BEARER Realm="https://a.test/?b=c", scope="d:pull,push",service = "e \"f""#;
        for headers in [
            &[header][..],
            &["Basic realm=x", header],
            &[&format!("Basic realm=x, {header}, Other realm=y")],
        ] {
            assert_eq!(parse(headers).as_ref(), Some(&bearer), "{headers:?}");
        }
        assert_eq!(parse(&["Basic realm=\"Bearer x=y\""]), Some(Challenge::Basic));
        assert_eq!(parse(&["Negotiate", "", "\"", "é="]), None);
    }
}
