//! Writes a patch: exact bytes for a program, escaped and coloured for a person.

use std::io::{self, Write};

use common::text::escape;
use workspace::Line;

use crate::output::{Style, paint};

#[derive(Clone, Copy)]
pub struct Rendering {
    /// For a terminal: what could steer it, or hide text, is spelled out.
    pub escaped: bool,
    pub colour: bool,
}

impl Rendering {
    pub fn write(self, line: &Line, out: &mut dyn Write) -> io::Result<()> {
        let (mark, text, style) = match line {
            Line::Header(text) => {
                return writeln!(out, "{}", paint(text, Style::Bold, self.colour));
            }
            Line::Hunk(text) => return writeln!(out, "{}", paint(text, Style::Cyan, self.colour)),
            Line::Same(text) => (' ', text, None),
            Line::Removed(text) => ('-', text, Some(Style::Red)),
            Line::Added(text) => ('+', text, Some(Style::Green)),
        };
        let content = text.strip_suffix(b"\n").unwrap_or(text);
        if self.escaped {
            let shown = format!(
                "{mark}{}",
                content.split(|byte| *byte == b'\t').map(escape).collect::<Vec<_>>().join("\t")
            );
            writeln!(
                out,
                "{}",
                style.map_or(shown.clone(), |style| paint(&shown, style, self.colour))
            )?;
        } else {
            out.write_all(&[&[mark as u8], content, b"\n"].concat())?;
        }
        if content.len() == text.len() {
            writeln!(out, "\\ No newline at end of file")?;
        }
        Ok(())
    }
}
