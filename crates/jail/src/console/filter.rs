//! Filters what a command writes to the user's terminal.
//!
//! Text, colours and cursor movement pass. What makes a terminal act for the sandbox does not:
//! the clipboard, file transfers, tmux pass-through, printing, window control, and queries whose
//! answers could type chosen text into the user's shell.

use super::modes::Modes;

const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;
/// ENQ asks for the terminal's answerback text. CAN begins a ZMODEM transfer.
const DROPPED_CONTROLS: [u8; 2] = [0x05, 0x18];
const LONGEST_SEQUENCE: usize = 4096;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Text,
    Escape,
    Control,
    /// An operating-system command, device control or the like, up to its terminator.
    String,
    StringEscape,
}

#[derive(Default)]
pub(crate) struct Filter {
    state: State,
    /// The sequence so far without its ESC, or an incomplete character. Nothing is passed on until
    /// it is whole, so the terminal never sees half a sequence.
    held: Vec<u8>,
    pub modes: Modes,
}

impl Filter {
    pub(crate) fn pass(&mut self, input: &[u8], output: &mut Vec<u8>) {
        input.iter().for_each(|byte| self.step(*byte, output));
    }

    fn step(&mut self, byte: u8, output: &mut Vec<u8>) {
        match (self.state, byte) {
            (State::String, BELL) => self.end_string(&[BELL], output),
            (State::String, ESC) => self.state = State::StringEscape,
            // So that a stray introducer in binary output does not swallow the session.
            (State::String, b'\n') => self.restart(State::Text, Some(byte), output),
            (State::String, _) => self.hold(byte),
            (State::StringEscape, b'\\') => self.end_string(b"\x1b\\", output),
            (State::StringEscape, _) => self.restart(State::Escape, Some(byte), output),
            (_, ESC) => self.restart(State::Escape, None, output),
            (State::Text, _) => self.text(byte, output),
            (State::Escape, b'[' | b']' | b'P' | b'X' | b'^' | b'_' | b'k')
                if self.held.is_empty() =>
            {
                self.state = if byte == b'[' { State::Control } else { State::String };
                self.hold(byte);
            }
            (State::Escape, 0x20..=0x2f) | (State::Control, 0x20..=0x3f) => self.hold(byte),
            (_, 0x30..=0x7e) => {
                self.hold(byte);
                if self.held.len() <= LONGEST_SEQUENCE && is_harmless_control(&self.held) {
                    self.modes.observe(&self.held);
                    output.push(ESC);
                    output.extend(&self.held);
                }
                self.restart(State::Text, None, output);
            }
            _ => self.restart(State::Text, Some(byte), output),
        }
    }

    fn hold(&mut self, byte: u8) {
        if self.held.len() <= LONGEST_SEQUENCE {
            self.held.push(byte);
        }
    }

    fn restart(&mut self, state: State, then: Option<u8>, output: &mut Vec<u8>) {
        self.state = state;
        self.held.clear();
        if let Some(byte) = then {
            self.step(byte, output);
        }
    }

    fn text(&mut self, byte: u8, output: &mut Vec<u8>) {
        if self.held.is_empty() && byte.is_ascii() {
            return output.extend(Some(byte).filter(|byte| !DROPPED_CONTROLS.contains(byte)));
        }
        self.held.push(byte);
        match str::from_utf8(&self.held) {
            // C1 controls are one-character spellings of ESC sequences.
            Ok(character) => {
                output.extend(character.bytes().filter(|_| !character.contains(char::is_control)))
            }
            Err(error) if error.error_len().is_none() => return,
            Err(_) => {
                output.extend("\u{fffd}".as_bytes());
                return self.restart(State::Text, (self.held.len() > 1).then_some(byte), output);
            }
        }
        self.held.clear();
    }

    fn end_string(&mut self, terminator: &[u8], output: &mut Vec<u8>) {
        if self.held.len() <= LONGEST_SEQUENCE && is_harmless_string(&self.held) {
            output.push(ESC);
            output.extend(&self.held);
            output.extend(terminator);
        }
        self.restart(State::Text, None, output);
    }
}

fn is_harmless_control(body: &[u8]) -> bool {
    match body {
        // Of the window operations, only size reports and saving the title.
        [b'[', operation @ .., b't'] => {
            matches!(
                operation,
                b"14" | b"16" | b"18" | [b'2', b'2' | b'3'] | [b'2', b'2' | b'3', b';', ..]
            )
        }
        // Printing, and checksums that read the screen back.
        [b'[', .., b'i'] | [b'[', .., b'*', b'y'] => false,
        // Leaving UTF-8, or turning on 8-bit controls, would make the terminal parse unlike us.
        [b'%' | b' ', ..] => false,
        _ => true,
    }
}

fn is_harmless_string(body: &[u8]) -> bool {
    let Some(command) = str::from_utf8(body).ok().and_then(|body| body.strip_prefix(']')) else {
        return false;
    };
    let (number, rest) = command.split_once(';').unwrap_or((command, ""));
    !command.contains(char::is_control)
        && match number {
            // Titles.
            "0" | "1" | "2" => true,
            // Links, to the web only: other schemes start programs.
            "8" => rest.split_once(';').is_some_and(|(_, address)| {
                address.is_empty()
                    || address.starts_with("https://")
                    || address.starts_with("http://")
            }),
            // Progress bars.
            "9" => rest.starts_with("4;"),
            // Asking for the colours, to pick a theme. Setting them could hide our summary.
            "10" | "11" | "12" => rest == "?",
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn filtered(chunks: &[&[u8]]) -> Vec<u8> {
        let (mut filter, mut output) = (Filter::default(), Vec::new());
        chunks.iter().for_each(|chunk| filter.pass(chunk, &mut output));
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
        filter.pass(b"\x1b[?1049;1000h\x1b[?25l\x1b[8m\x1b[?2004h\x1b[?2004l", &mut Vec::new());
        assert_eq!(filter.modes.undo(), "\x1b[m\x1b[?25h\x1b[?1000l\x1b[?1049l");
        filter.pass(b"\x1b[0m\x1b[?25h\x1b[?1000;1049l", &mut Vec::new());
        assert_eq!(filter.modes.undo(), "");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]

        #[test]
        fn no_input_or_split_of_it_reaches_the_clipboard(
            pieces in prop::collection::vec(prop::sample::select(vec![
                &b"\x1b"[..], b"]", b"52;", b"0;", b"[", b"P", b"\\", b"\x07", b"\n", b"\xc2", b"\x9d", b"\x18", b"t", b" ",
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
