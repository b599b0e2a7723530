//! Decodes the text of a config file, and explains a mistake in it.

use std::path::Path;

use common::{Error, text::did_you_mean};

/// The text of a file in UTF-8, or in the UTF-16 that Windows tools write, without its byte order mark.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    }
}

fn decode_utf16(bytes: &[u8], read_unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    let units: Vec<_> = pairs.iter().copied().map(read_unit).collect();
    String::from_utf16(&units).ok()
}

/// A mistake in a TOML file.
pub(crate) struct Mistake {
    /// `FILE:LINE:COLUMN`.
    position: String,
    message: String,
}

impl Mistake {
    pub(crate) fn new(error: &toml::de::Error, text: &str, path: &Path) -> Self {
        let offset = error.span().map_or(0, |span| span.start);
        let before = text.get(..offset).unwrap_or(text);
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        Self {
            position: format!("{}:{line}:{column}", path.display()),
            message: error.message().replace("a sequence", "a list in [brackets]"),
        }
    }

    /// The error to show. For an unknown key, `table_of` may name the table that it belongs in.
    pub(crate) fn explain(&self, table_of: impl Fn(&str) -> Option<String>) -> Error {
        let Self { position, message } = self;
        // serde gives an unknown key, and the known ones, only in the words of its message.
        let unknown = message
            .strip_prefix("unknown field `")
            .and_then(|rest| rest.rsplit_once("`, expected"));
        let Some((key, expected)) = unknown else {
            return Error::new(format!("{position}: {message}"))
                .hint("correct that line and try again");
        };
        let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
        let hint = match table_of(key) {
            Some(table) => format!("`{key}` belongs under [{table}]"),
            None => did_you_mean(key, known.iter().copied())
                .unwrap_or_else(|| format!("the keys here are {}", known.join(", "))),
        };
        Error::new(format!("{position}: unknown key `{key}`")).hint(hint)
    }
}
