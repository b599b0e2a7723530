//! Reads Java's `.properties` files.

use std::collections::BTreeMap;

/// The values in a file, by their keys.
pub(super) type Properties = BTreeMap<String, String>;

pub(super) fn parse(text: &str) -> Properties {
    let mut properties = Properties::new();
    let mut lines = text.lines().map(str::trim_start);
    while let Some(first) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let mut line = first.to_owned();
        while is_continued(&line) {
            line.pop();
            line.push_str(lines.next().unwrap_or_default());
        }
        let (key, rest) = line.split_at(line.find(['=', ':', ' ', '\t']).unwrap_or(line.len()));
        let rest = rest.trim_start();
        let value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start();
        properties.insert(key.to_owned(), unescape(value));
    }
    properties
}

fn is_continued(line: &str) -> bool {
    line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1
}

fn unescape(value: &str) -> String {
    let mut result = String::new();
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            result.push(character);
            continue;
        }
        result.extend(match characters.next() {
            Some('t') => Some('\t'),
            Some('n') => Some('\n'),
            Some('u') => {
                let digits: String = characters.by_ref().take(4).collect();
                u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
            }
            other => other,
        });
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_escapes_and_continued_lines_are_read() {
        let found = parse("# a=0\na = https\\://x\nb:1\\\n   2\\\\\nc \\u0041=\n");
        let pairs: Vec<_> = found.iter().map(|(key, value)| format!("{key} {value}")).collect();
        assert_eq!(pairs, ["a https://x", "b 12\\", "c A="]);
    }
}
