//! A value in a file, which knows where it stands.

use std::rc::Rc;

use common::{Error, Result};

/// A value, with what an error about it must say.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// The file, as the user knows it.
    pub file: Rc<str>,
    pub line: usize,
    /// The key that it stands under. An item of a list has the list's.
    pub key: Rc<str>,
    pub value: Value,
}

/// The content of a [`Node`].
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    /// A string, or a number or boolean as it was written.
    Text(String),
    List(Vec<Node>),
    /// The entries in their order. No two have the same key.
    Object(Vec<Node>),
}

impl Value {
    /// Makes an object. Of entries with the same key, the last one counts.
    pub(super) fn object(mut entries: Vec<Node>) -> Self {
        let mut seen = std::collections::BTreeSet::new();
        entries.reverse();
        entries.retain(|entry| seen.insert(entry.key.clone()));
        entries.reverse();
        Self::Object(entries)
    }
}

impl Node {
    /// Describes a mistake in this value. `problem` goes on from its key, as in "must be a string".
    pub(crate) fn error(&self, problem: &str) -> Error {
        let Self { file, line, key, .. } = self;
        let subject = if key.is_empty() { "the content".into() } else { format!("`{key}`") };
        Error::new(format!("{file}:{line}: {subject} {problem}"))
            .hint("correct that line and try again")
    }

    /// Returns the text of a single value.
    pub(crate) fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) if text.contains('\0') => Err(self.error("holds a NUL character")),
            Value::Text(text) => Ok(text),
            _ => Err(self.error("must be a string")),
        }
    }

    /// Returns the items of a list. A single value counts as a list of one.
    pub(crate) fn items(&self) -> &[Self] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Returns the entries of an object.
    pub(crate) fn entries(&self) -> Result<&[Self]> {
        match &self.value {
            Value::Null => Ok(&[]),
            Value::List(items) if items.is_empty() => Ok(&[]),
            Value::Object(entries) => Ok(entries),
            _ => Err(self.error("must be an object, in {braces}")),
        }
    }

    /// Returns an entry, if this is an object that has it.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().ok()?.iter().find(|entry| &*entry.key == key && !entry.is_null())
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// Returns whether it asks for nothing: it is null, false or empty.
    pub(crate) fn is_blank(&self) -> bool {
        match &self.value {
            Value::Null => true,
            Value::Text(text) => text.is_empty() || text == "false",
            Value::List(children) | Value::Object(children) => children.is_empty(),
        }
    }
}

/// Decodes the text of a file.
pub(super) fn decode(file: &str, bytes: &[u8]) -> Result<String> {
    policy::decode_text(bytes)
        .ok_or_else(|| Error::new(format!("{file} is not UTF-8 text")).hint("save it as UTF-8"))
}
