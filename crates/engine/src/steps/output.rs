//! Turns a step's output into lines of text, in bounded memory.

use std::mem;

/// A longer line is broken.
const MAX_LINE_BYTES: usize = 2000;
const ESCAPE: u8 = 0x1b;

/// Gathers the lines of one stream.
#[derive(Default)]
pub(super) struct LineBuffer {
    line: Vec<u8>,
    /// Whether the last byte was a carriage return.
    is_returned: bool,
    /// The last line that was completed.
    pub last_line: Option<String>,
}

impl LineBuffer {
    /// Adds output, and returns the lines that it completes. They are not yet escaped.
    pub(super) fn push(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        for &byte in bytes {
            let was_returned = mem::replace(&mut self.is_returned, byte == b'\r');
            match byte {
                b'\r' => {}
                b'\n' => lines.extend(self.take()),
                _ => {
                    // A progress bar draws over itself, and only its last state is of interest.
                    if was_returned {
                        self.line.clear();
                    }
                    self.line.push(byte);
                }
            }
            if self.line.len() >= MAX_LINE_BYTES {
                lines.extend(self.take());
            }
        }
        lines
    }

    /// Ends the line, and returns it unless it is blank.
    pub(super) fn take(&mut self) -> Option<String> {
        let line = without_colours(&mem::take(&mut self.line));
        let text = String::from_utf8_lossy(line.trim_ascii_end()).replace('\t', "    ");
        if text.is_empty() {
            return None;
        }
        self.last_line = Some(text.clone());
        Some(text)
    }
}

/// Drops the sequences that set a colour or clear the line, which would be noise once they are escaped.
fn without_colours(mut line: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    while let [first, rest @ ..] = line {
        line = rest;
        if let (ESCAPE, [b'[', parameters @ ..]) = (*first, rest)
            && let Some(end) =
                parameters.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b';'))
            && matches!(parameters[end], b'm' | b'K')
        {
            line = &parameters[end + 1..];
        } else {
            plain.push(*first);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_becomes_plain_lines_of_bounded_length() {
        let mut buffer = LineBuffer::default();
        assert_eq!(buffer.push(b"one\r\n\n10%\r20%\r"), ["one"]);
        assert_eq!(
            buffer.push(b"done\n\x1b[1;31mred\x1b[m\t\x1b[2J\nrest"),
            ["done", "red    \x1b[2J"]
        );
        assert_eq!(buffer.take().unwrap(), "rest");
        assert_eq!(buffer.push(&[b'a'; 2 * MAX_LINE_BYTES + 1]).len(), 2);
    }
}
