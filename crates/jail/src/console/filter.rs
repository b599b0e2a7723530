//! Filters what a command writes to the user's terminal.
//!
//! Text, colours and cursor movement pass. Whatever would make the terminal act for the sandbox is
//! dropped: the clipboard, file transfers, tmux pass-through, printing, window control, and queries
//! whose answers could type chosen text into the user's shell. A notification is cut down to its text.

use super::{modes::Modes, notification::Notifications};

const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;
/// ENQ asks for the terminal's answerback text. CAN begins a ZMODEM transfer.
const DROPPED_CONTROLS: [u8; 2] = [0x05, 0x18];
/// A longer sequence is dropped.
const MAX_SEQUENCE_BYTES: usize = 4096;

/// Where in the output the filter is. The syntax is that of ECMA-48.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Text,
    /// After an ESC.
    Escape,
    /// In a control sequence, which starts with `ESC [`.
    ControlSequence,
    /// In a control string, such as an operating-system command, which runs up to a terminator.
    String,
    /// After an ESC in a control string, which may be the start of its terminator.
    StringEscape,
}

/// Parses a command's output, and passes on only what is harmless.
#[derive(Default)]
pub(crate) struct Filter {
    state: State,
    /// The sequence so far, without its ESC, or else an incomplete character. Nothing is passed on
    /// until it is whole, so the terminal never sees half a sequence.
    pending: Vec<u8>,
    /// The modes that the sequences which passed have changed.
    pub modes: Modes,
    notifications: Notifications,
}

impl Filter {
    /// Appends the harmless part of `input` to `output`. A sequence may span several calls.
    pub(crate) fn feed(&mut self, input: &[u8], output: &mut Vec<u8>) {
        for byte in input {
            self.feed_byte(*byte, output);
        }
    }

    fn feed_byte(&mut self, byte: u8, output: &mut Vec<u8>) {
        match (self.state, byte) {
            (State::String, BELL) => self.end_string(&[BELL], output),
            (State::String, ESC) => self.state = State::StringEscape,
            // A line ends a string, or binary output that starts one by chance would hide the rest.
            (State::String, b'\n') => self.reparse(State::Text, byte, output),
            (State::String, _) => self.buffer(byte),
            (State::StringEscape, b'\\') => self.end_string(b"\x1b\\", output),
            (State::StringEscape, _) => self.reparse(State::Escape, byte, output),
            (_, ESC) => self.reset(State::Escape),
            (State::Text, _) => self.feed_text(byte, output),
            (State::Escape, b'[') if self.pending.is_empty() => {
                self.state = State::ControlSequence;
                self.buffer(byte);
            }
            (State::Escape, b']' | b'P' | b'X' | b'^' | b'_' | b'k') if self.pending.is_empty() => {
                self.state = State::String;
                self.buffer(byte);
            }
            // These are parameter and intermediate bytes.
            (State::Escape, 0x20..=0x2f) | (State::ControlSequence, 0x20..=0x3f) => {
                self.buffer(byte)
            }
            (_, 0x30..=0x7e) => self.end_sequence(byte, output),
            // No sequence can contain this byte.
            _ => self.reparse(State::Text, byte, output),
        }
    }

    /// Keeps at most one byte more than the limit, which marks the sequence as too long.
    fn buffer(&mut self, byte: u8) {
        if self.pending.len() <= MAX_SEQUENCE_BYTES {
            self.pending.push(byte);
        }
    }

    /// Drops what is pending, and goes on in `state`.
    fn reset(&mut self, state: State) {
        self.state = state;
        self.pending.clear();
    }

    /// Drops what is pending, and parses `byte` again in `state`.
    fn reparse(&mut self, state: State, byte: u8, output: &mut Vec<u8>) {
        self.reset(state);
        self.feed_byte(byte, output);
    }

    fn feed_text(&mut self, byte: u8, output: &mut Vec<u8>) {
        if self.pending.is_empty() && byte.is_ascii() {
            if !DROPPED_CONTROLS.contains(&byte) {
                output.push(byte);
            }
            return;
        }
        self.pending.push(byte);
        match str::from_utf8(&self.pending) {
            Ok(character) => {
                // The controls outside ASCII (C1) are one-character spellings of ESC sequences.
                if !character.contains(char::is_control) {
                    output.extend(character.as_bytes());
                }
                self.pending.clear();
            }
            // The character is not complete yet.
            Err(error) if error.error_len().is_none() => {}
            Err(_) => {
                output.extend("\u{fffd}".as_bytes());
                if self.pending.len() > 1 {
                    // The byte cut a character short, and may be valid by itself.
                    self.reparse(State::Text, byte, output);
                } else {
                    self.reset(State::Text);
                }
            }
        }
    }

    fn end_sequence(&mut self, final_byte: u8, output: &mut Vec<u8>) {
        self.buffer(final_byte);
        if self.pending.len() <= MAX_SEQUENCE_BYTES && is_harmless_sequence(&self.pending) {
            self.modes.observe(&self.pending);
            output.push(ESC);
            output.extend(&self.pending);
        }
        self.reset(State::Text);
    }

    fn end_string(&mut self, terminator: &[u8], output: &mut Vec<u8>) {
        if let Some(body) = self.harmless_string() {
            output.push(ESC);
            output.extend(body.as_bytes());
            output.extend(terminator);
        }
        self.reset(State::Text);
    }

    /// Returns what may pass in place of the pending control string. Only a few operating-system
    /// commands, which start with `]`, are harmless.
    fn harmless_string(&mut self) -> Option<String> {
        if self.pending.len() > MAX_SEQUENCE_BYTES {
            return None;
        }
        let body = str::from_utf8(&self.pending).ok()?;
        let command = body.strip_prefix(']')?;
        let (number, arguments) = command.split_once(';').unwrap_or((command, ""));
        if !command.contains(char::is_control) && is_harmless_command(number, arguments) {
            return Some(body.to_owned());
        }
        let arguments = self.notifications.rewrite(number, arguments)?;
        Some(format!("]{number};{arguments}"))
    }
}

/// Judges an escape or control sequence, given without its ESC.
fn is_harmless_sequence(body: &[u8]) -> bool {
    match body {
        // Of the window operations, only size reports pass, and saving or restoring the title.
        [b'[', operation @ .., b't'] => {
            matches!(
                operation,
                b"14" | b"16" | b"18" | [b'2', b'2' | b'3'] | [b'2', b'2' | b'3', b';', ..]
            )
        }
        // These print, or read the screen back through checksums.
        [b'[', .., b'i'] | [b'[', .., b'*', b'y'] => false,
        // Leaving UTF-8, or turning on 8-bit controls, would make the terminal parse unlike us.
        [b'%' | b' ', ..] => false,
        _ => true,
    }
}

/// Judges an operating-system command that has no control character in it.
fn is_harmless_command(number: &str, arguments: &str) -> bool {
    match number {
        // These set the title.
        "0" | "1" | "2" => true,
        // A link may lead only to the web, because other schemes start programs.
        "8" => arguments.split_once(';').is_some_and(|(_, address)| {
            address.is_empty() || address.starts_with("https://") || address.starts_with("http://")
        }),
        // This shows a progress bar.
        "9" => arguments.starts_with("4;"),
        // Programs ask for the colours to pick a theme. Setting them could hide our summary.
        "10" | "11" | "12" => arguments == "?",
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn filtered(chunks: &[&[u8]]) -> Vec<u8> {
        let mut filter = Filter::default();
        let mut output = Vec::new();
        for chunk in chunks {
            filter.feed(chunk, &mut output);
        }
        output
    }

    #[test]
    fn ordinary_output_is_untouched() {
        let text = "naïve 日本 ✝\r\n\x1b[1;38;2;1;2;3mred\x1b[0m\x1b[2J\x1b[?1049h\x1b7\x1b(B\x07\x1b[6n\
            \x1b]0;title\x07\x1b]8;;https://a.test\x1b\\link\x1b]8;;\x1b\\\x1b]11;?\x07";
        assert_eq!(filtered(&[text.as_bytes()]), text.as_bytes());
    }

    #[test]
    fn what_acts_on_the_host_is_dropped() {
        for sequence in [
            "\x1b]52;c;ZXZpbA==\x07",
            "\x1b]052;c;?\x1b\\",
            "\x1b]1337;File=:eA==\x07",
            "\x1b]8;;x-run://evil\x07",
            "\x1b]7;file://h/evil\x07",
            "\x1b_Gt=f;L2V0Yw==\x1b\\",
            "\x1bPtmux;\x1b\x1b]52;c;eA==\x07\x1b\\",
            "\x1bP$qevil\x1b\\",
            "\x1b[21t",
            "\x1b[5i",
            "\x1b%@",
            "\u{9d}\x05",
        ] {
            let output = filtered(&[b"a", sequence.as_bytes(), b"b"]);
            assert!(output == b"ab" || output == b"a\x1b\\b", "{sequence:?} gave {output:?}");
        }
    }

    #[test]
    fn modes_left_behind_are_undone() {
        let mut filter = Filter::default();
        filter.feed(b"\x1b[?1049;1000h\x1b[?25l\x1b[8m\x1b[?2004h\x1b[?2004l", &mut Vec::new());
        assert_eq!(filter.modes.undo_sequences(), "\x1b[m\x1b[?25h\x1b[?1000l\x1b[?1049l");
        filter.feed(b"\x1b[0m\x1b[?25h\x1b[?1000;1049l", &mut Vec::new());
        assert_eq!(filter.modes.undo_sequences(), "");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]

        #[test]
        fn no_input_or_split_of_it_reaches_the_clipboard(
            pieces in prop::collection::vec(prop::sample::select(vec![
                &b"\x1b"[..], b"]", b"52;", b"0;", b"9;", b"[", b"P", b"\\", b"\x07", b"\n", b"\xc2", b"\x9d", b"\x18", b"t", b" ",
            ]), 0..14),
        ) {
            let output = filtered(&pieces);
            prop_assert_eq!(&output, &filtered(&[&pieces.concat()]));
            prop_assert_eq!(&output, &filtered(&[&output]));
            let text = String::from_utf8(output).unwrap();
            prop_assert!(!text.contains("\x1b]52") && !text.contains("\x1bP") && !text.contains(char::from(0x9d)));
        }
    }
}
