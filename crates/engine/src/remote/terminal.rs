//! The settings and size of a terminal, in a form that can be sent.

use std::{io, os::fd::AsFd};

use rustix::termios::{
    self, ControlModes, InputModes, LocalModes, OptionalActions, OutputModes,
    SpecialCodeIndex as Code, Winsize,
};
use serde::{Deserialize, Serialize};

const SPECIAL_CODES: [Code; 16] = [
    Code::VINTR,
    Code::VQUIT,
    Code::VERASE,
    Code::VKILL,
    Code::VEOF,
    Code::VTIME,
    Code::VMIN,
    Code::VSTART,
    Code::VSTOP,
    Code::VSUSP,
    Code::VEOL,
    Code::VREPRINT,
    Code::VDISCARD,
    Code::VWERASE,
    Code::VLNEXT,
    Code::VEOL2,
];

/// How a terminal treats what is typed and written.
#[derive(Serialize, Deserialize)]
pub(super) struct TerminalSettings {
    input: u32,
    output: u32,
    control: u32,
    local: u32,
    special_codes: [u8; SPECIAL_CODES.len()],
}

/// The rows and columns of a terminal, and its width and height in pixels.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct WindowSize([u16; 4]);

impl TerminalSettings {
    /// Reads a terminal's settings, and then makes it pass every byte as it is.
    pub(super) fn take_from(terminal: impl AsFd) -> io::Result<Self> {
        let mut termios = termios::tcgetattr(&terminal)?;
        let settings = Self {
            input: termios.input_modes.bits(),
            output: termios.output_modes.bits(),
            control: termios.control_modes.bits(),
            local: termios.local_modes.bits(),
            special_codes: SPECIAL_CODES.map(|code| termios.special_codes[code]),
        };
        termios.make_raw();
        termios::tcsetattr(&terminal, OptionalActions::Now, &termios)?;
        Ok(settings)
    }

    pub(super) fn give_to(&self, terminal: impl AsFd) -> io::Result<()> {
        let mut termios = termios::tcgetattr(&terminal)?;
        termios.input_modes = InputModes::from_bits_retain(self.input);
        termios.output_modes = OutputModes::from_bits_retain(self.output);
        termios.control_modes = ControlModes::from_bits_retain(self.control);
        termios.local_modes = LocalModes::from_bits_retain(self.local);
        for (code, value) in SPECIAL_CODES.into_iter().zip(self.special_codes) {
            termios.special_codes[code] = value;
        }
        Ok(termios::tcsetattr(&terminal, OptionalActions::Now, &termios)?)
    }
}

impl WindowSize {
    pub(super) fn of(terminal: impl AsFd) -> io::Result<Self> {
        let Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel } = termios::tcgetwinsize(terminal)?;
        Ok(Self([ws_row, ws_col, ws_xpixel, ws_ypixel]))
    }

    pub(super) fn give_to(self, terminal: impl AsFd) -> io::Result<()> {
        let [ws_row, ws_col, ws_xpixel, ws_ypixel] = self.0;
        Ok(termios::tcsetwinsize(terminal, Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel })?)
    }
}
