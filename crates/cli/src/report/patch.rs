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
        if !self.escaped {
            return line.write(out);
        }
        let (mark, text, _) = line.parts();
        let shown = format!(
            "{mark}{}",
            text.split(|byte| *byte == b'\t').map(escape).collect::<Vec<_>>().join("\t")
        );
        let style = match line {
            Line::Header(_) => Some(Style::Bold),
            Line::Hunk(_) => Some(Style::Cyan),
            Line::Same(_) => None,
            Line::Removed(_) => Some(Style::Red),
            Line::Added(_) => Some(Style::Green),
        };
        line.write_as(
            style.map_or(shown.clone(), |style| paint(&shown, style, self.colour)).as_bytes(),
            out,
        )
    }
}
