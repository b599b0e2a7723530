//! Splits an instruction's arguments into words. Quotes and variables are left for `expand`.

use common::{Error, Result};

/// Splits text at the white space that is neither quoted nor escaped.
pub(crate) fn split_words(text: &str, escape: char) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (word, after) = first_word(rest, escape);
        words.push(word);
        rest = after;
    }
    words
}

/// Returns the word that `text` begins with, and what follows the white space after it.
fn first_word(text: &str, escape: char) -> (&str, &str) {
    let mut quote = None;
    let mut characters = text.char_indices();
    while let Some((position, character)) = characters.next() {
        if character == escape && quote != Some('\'') {
            characters.next();
        } else if quote == Some(character) {
            quote = None;
        } else if quote.is_none() && matches!(character, '"' | '\'') {
            quote = Some(character);
        } else if quote.is_none() && character.is_whitespace() {
            return (&text[..position], text[position..].trim_start());
        }
    }
    (text, "")
}

/// An option of an instruction, such as `--from=build`.
pub(crate) struct Flag<'a> {
    /// Its name, without the dashes.
    pub name: &'a str,
    /// What follows its `=`. With none, it is empty.
    pub value: &'a str,
}

impl Flag<'_> {
    /// Reads the value of an option that is on or off. With no value, it is on.
    pub(crate) fn switch(&self) -> Result<bool> {
        match &*self.value.to_lowercase() {
            "" | "true" => Ok(true),
            "false" => Ok(false),
            _ => Err(Error::new(format!("{} must be true or false", self.name))),
        }
    }
}

/// Returns the options that the arguments begin with, and the text after them.
pub(crate) fn split_flags(arguments: &str, escape: char) -> (Vec<Flag<'_>>, &str) {
    let mut flags = Vec::new();
    let mut rest = arguments;
    while let Some(text) = rest.strip_prefix("--") {
        let (word, after) = first_word(text, escape);
        rest = after;
        if word.is_empty() {
            break;
        }
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        flags.push(Flag { name, value });
    }
    (flags, rest)
}

/// Parses arguments that are written as a JSON list of strings. Returns `None` for any other text.
pub(crate) fn json_list(text: &str) -> Option<Vec<String>> {
    serde_json::from_str(text).ok()
}

/// Removes the quotes from a value in which variables mean nothing.
pub(crate) fn unquoted(value: &str) -> String {
    value.replace(['"', '\''], "")
}
