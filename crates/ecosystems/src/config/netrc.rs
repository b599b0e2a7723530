//! The logins in `.netrc`, which the tools of several ecosystems use.

use super::{
    login::{Authorization, Fit},
    reader::ConfigReader,
};

/// What an ecosystem's tools do with the `default` entry, which names no machine.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DefaultEntry {
    Used,
    Ignored,
}

/// One `machine`, or the `default`.
#[derive(Debug, Default, PartialEq)]
struct Entry {
    machine: Option<String>,
    login: String,
    password: String,
}

/// Records the logins in the user's `.netrc`.
pub(crate) fn read(reader: &mut ConfigReader<'_>, default_entry: DefaultEntry) {
    let path = reader.path_from_variable("NETRC", reader.source.home().join(".netrc"));
    let text = reader.user_file(path);
    add_logins(reader, &text, default_entry);
}

/// Records the logins in the text of a file of that format.
pub(crate) fn add_logins(reader: &mut ConfigReader<'_>, text: &str, default_entry: DefaultEntry) {
    for entry in parse(text) {
        if entry.password.is_empty() {
            continue;
        }
        let login = Authorization::basic(&entry.login, &entry.password, "");
        match entry.machine {
            // Some tools take a scheme before the host, or a port or a path after it.
            Some(url) if url.contains("://") => reader.add_login(&url, Fit::Stated, login),
            Some(place) if place.contains([':', '/']) => {
                reader.add_login(&format!("//{place}"), Fit::Stated, login);
            }
            Some(host) => reader.add_login(&format!("//{}", host.to_lowercase()), Fit::Host, login),
            None if default_entry == DefaultEntry::Used => {
                reader.add_login("", Fit::Anywhere, login)
            }
            None => {}
        }
    }
}

fn parse(text: &str) -> Vec<Entry> {
    let mut words = Words { rest: text };
    let mut entries = Vec::<Entry>::new();
    while let Some(keyword) = words.next_word() {
        match keyword.as_str() {
            comment if comment.starts_with('#') => words.skip_past("\n"),
            "macdef" => words.skip_past("\n\n"),
            "default" => entries.push(Entry::default()),
            "machine" => {
                let machine = words.next_word().unwrap_or_default();
                entries.push(Entry { machine: Some(machine), ..Entry::default() });
            }
            field => {
                let Some(value) = words.next_word() else { continue };
                let Some(entry) = entries.last_mut() else { continue };
                match field {
                    "login" | "user" => entry.login = value,
                    "password" => entry.password = value,
                    _ => {}
                }
            }
        }
    }
    entries
}

/// The part of the file that has not been read yet.
struct Words<'a> {
    rest: &'a str,
}

impl Words<'_> {
    fn skip_past(&mut self, end: &str) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    /// In double quotes, a word may hold spaces, and a backslash escapes the next character.
    fn next_word(&mut self) -> Option<String> {
        let start = self.rest.trim_start();
        let Some(quoted) = start.strip_prefix('"') else {
            let end = start.find(char::is_whitespace).unwrap_or(start.len());
            self.rest = &start[end..];
            return if end == 0 { None } else { Some(start[..end].to_owned()) };
        };
        let mut word = String::new();
        let mut characters = quoted.chars();
        loop {
            match characters.next()? {
                '"' => break,
                '\\' => word.push(characters.next()?),
                other => word.push(other),
            }
        }
        self.rest = characters.as_str();
        Some(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_macros_quotes_and_keywords_as_values_are_told_apart() {
        let text = "# machine old.test login a password b\nmachine a.test login machine password default\n\
            macdef init\nmachine macro.test login a password b\n\ndefault account x user me password \"p \\\"q\"";
        let entry = |machine: Option<&str>, login: &str, password: &str| Entry {
            machine: machine.map(String::from),
            login: login.into(),
            password: password.into(),
        };
        let expected = [entry(Some("a.test"), "machine", "default"), entry(None, "me", "p \"q")];
        assert_eq!(parse(text), expected);
    }
}
