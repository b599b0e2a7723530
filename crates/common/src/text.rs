//! Untrusted text, made safe to show.

use std::{fmt::Write, os::unix::ffi::OsStrExt, path::Path};

/// How alike two words must be, from 0 to 1, for one to be suggested in place of the other.
const MIN_LIKENESS: f64 = 0.75;

/// Returns whether a character hides text, or reorders what a reader sees.
pub fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}'
        | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
        | '\u{3164}' | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}'
        | '\u{e0000}'..='\u{e01ef}')
}

/// Spells out control characters, invisible characters and bytes that are not UTF-8.
pub fn escape(bytes: impl AsRef<[u8]>) -> String {
    let mut safe = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for c in chunk.valid().chars() {
            let _ = match c {
                '\n' | '\r' | '\t' => write!(safe, "{}", c.escape_default()),
                c if c.is_ascii_control() => write!(safe, "\\x{:02x}", u32::from(c)),
                c if c.is_control() || is_invisible(c) => write!(safe, "{}", c.escape_unicode()),
                c => safe.write_char(c),
            };
        }
        for byte in chunk.invalid() {
            let _ = write!(safe, "\\x{byte:02x}");
        }
    }
    safe
}

/// Works like [`escape`], for a path.
pub fn escape_path(path: impl AsRef<Path>) -> String {
    escape(path.as_ref().as_os_str().as_bytes())
}

/// Quotes one word of a command, if it needs that, so that the user can paste it into a shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@+,=".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", escape(word).replace('\'', r"'\''"))
    }
}

/// Offers the known word that is most like a mistyped one, if any is.
pub fn did_you_mean<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let word = word.to_lowercase();
    let scored = known.map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate));
    let (likeness, nearest) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > MIN_LIKENESS).then(|| format!("did you mean `{nearest}`?"))
}

/// Cuts text off after so many characters, and marks the cut.
pub fn shortened(text: &str, max_characters: usize) -> String {
    match text.char_indices().nth(max_characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Writes a number with its noun, as in "1 file" and "2 files".
pub fn count(number: usize, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_steers_a_terminal_survives() {
        assert_eq!(escape(b"a\x1b]52;c;eA==\x07\n\xff"), r"a\x1b]52;c;eA==\x07\n\xff");
        assert_eq!(escape("\u{9b}2J \u{202e}fdp.exe"), r"\u{9b}2J \u{202e}fdp.exe");
        assert_eq!(escape("naïve 日本"), "naïve 日本");
    }

    #[test]
    fn pasted_words_stay_one_word() {
        assert_eq!(shell_word("db.test:5432"), "db.test:5432");
        assert_eq!(shell_word("[::1]:22"), "'[::1]:22'");
        assert_eq!(shell_word("a'; $(b)"), r"'a'\''; $(b)'");
    }
}
