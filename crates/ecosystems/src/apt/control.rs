//! Debian's control format: paragraphs of `Field: value` lines, in which an indented line goes on
//! with the field before it. Indexes and `.sources` files are written in it.

use std::io::{self, BufRead, Read};

/// A `Release` file is one paragraph, and the largest are about 1 MB.
const MAX_PARAGRAPH_BYTES: usize = 8 << 20;

/// The wanted fields of one paragraph.
pub(super) struct Paragraph {
    names: &'static [&'static str],
    /// The value for each of the names. The lines of a value are kept apart.
    values: Vec<String>,
}

impl Paragraph {
    /// Returns a field's value, which is empty if the paragraph has no such field.
    pub(super) fn get(&self, name: &str) -> &str {
        let position = self.names.iter().position(|known| *known == name);
        position.map_or("", |position| self.values[position].trim())
    }
}

/// Reads paragraphs one at a time, and keeps only some of their fields.
pub(super) struct Paragraphs<R> {
    input: R,
    names: &'static [&'static str],
    line: Vec<u8>,
}

impl<R: BufRead> Paragraphs<R> {
    pub(super) fn new(input: R, names: &'static [&'static str]) -> Self {
        Self { input, names, line: Vec::new() }
    }

    /// Returns the next paragraph, or `None` at the end. Fails at a line that is not in the format.
    pub(super) fn read(&mut self) -> io::Result<Option<Paragraph>> {
        let mut values = vec![String::new(); self.names.len()];
        let mut open_field = None;
        let mut size = 0;
        while self.read_line()? {
            let line = self.line.as_slice();
            if line.starts_with(b"#") || (line.trim_ascii().is_empty() && size == 0) {
                continue;
            }
            if line.trim_ascii().is_empty() {
                break;
            }
            size += line.len();
            if size > MAX_PARAGRAPH_BYTES {
                return Err(io::Error::other("a paragraph is over 8 MiB"));
            }
            let mut value = line;
            if !matches!(line[0], b' ' | b'\t') {
                let Some(colon) = line.iter().position(|byte| *byte == b':') else {
                    return Err(io::Error::other("a line is no field"));
                };
                let is_it = |name: &&str| name.as_bytes().eq_ignore_ascii_case(&line[..colon]);
                open_field = self.names.iter().position(is_it);
                value = &line[colon + 1..];
            }
            if let Some(position) = open_field {
                values[position].push_str(&String::from_utf8_lossy(value));
            }
        }
        Ok(if size == 0 { None } else { Some(Paragraph { names: self.names, values }) })
    }

    /// Reads the next line, and says whether there was one.
    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        let mut bounded = self.input.by_ref().take(MAX_PARAGRAPH_BYTES as u64 + 1);
        Ok(bounded.read_until(b'\n', &mut self.line)? > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_go_on_in_indented_lines_and_paragraphs_end_at_blank_ones() {
        let text = "\n# note\na: 1\r\nOther: x\n A: no\nB:\n 2\n# note\n\t3\n \n\nA: 4";
        let mut paragraphs = Paragraphs::new(text.as_bytes(), &["A", "B"]);
        let first = paragraphs.read().unwrap().unwrap();
        assert_eq!([first.get("A"), first.get("B"), first.get("Other")], ["1", "2\n\t3", ""]);
        assert_eq!(paragraphs.read().unwrap().unwrap().get("A"), "4");
        assert!(paragraphs.read().unwrap().is_none());
    }

    #[test]
    fn other_text_and_endless_lines_are_refused() {
        assert!(Paragraphs::new(&b"<html>"[..], &[]).read().is_err());
        assert!(Paragraphs::new(io::BufReader::new(io::repeat(b':')), &[]).read().is_err());
    }
}
