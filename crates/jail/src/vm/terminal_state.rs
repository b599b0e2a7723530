//! A terminal's modes and size, as they travel from the jail's terminal to the guest's.

use std::{
    io, mem,
    os::fd::{AsRawFd, BorrowedFd},
};

use rustix::termios::{self, Winsize};
use serde::{Deserialize, Serialize};

use crate::sys;

/// The size of a terminal, in characters and in pixels.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct WindowSize([u16; 4]);

impl WindowSize {
    pub(crate) fn of(terminal: BorrowedFd<'_>) -> io::Result<Self> {
        let size = termios::tcgetwinsize(terminal)?;
        Ok(Self([size.ws_row, size.ws_col, size.ws_xpixel, size.ws_ypixel]))
    }

    pub(crate) fn apply(self, terminal: BorrowedFd<'_>) -> io::Result<()> {
        let [ws_row, ws_col, ws_xpixel, ws_ypixel] = self.0;
        Ok(termios::tcsetwinsize(terminal, Winsize { ws_row, ws_col, ws_xpixel, ws_ypixel })?)
    }
}

/// The modes and the size of a terminal. Both sides run the same program, so the numbers agree.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TerminalState {
    /// The input, output, control and local modes.
    modes: [libc::tcflag_t; 4],
    special_keys: [libc::cc_t; libc::NCCS],
    size: WindowSize,
}

impl TerminalState {
    pub(crate) fn of(terminal: BorrowedFd<'_>) -> io::Result<Self> {
        let settings = read_settings(terminal)?;
        Ok(Self {
            modes: [settings.c_iflag, settings.c_oflag, settings.c_cflag, settings.c_lflag],
            special_keys: settings.c_cc,
            size: WindowSize::of(terminal)?,
        })
    }

    pub(crate) fn apply(&self, terminal: BorrowedFd<'_>) -> io::Result<()> {
        let mut settings = read_settings(terminal)?;
        [settings.c_iflag, settings.c_oflag, settings.c_cflag, settings.c_lflag] = self.modes;
        settings.c_cc = self.special_keys;
        // SAFETY: the call only reads `settings`.
        sys::check(unsafe { libc::tcsetattr(terminal.as_raw_fd(), libc::TCSANOW, &settings) })?;
        self.size.apply(terminal)
    }
}

fn read_settings(terminal: BorrowedFd<'_>) -> io::Result<libc::termios> {
    // SAFETY: a `termios` holds only numbers, so it may be all zeroes.
    let mut settings = unsafe { mem::zeroed() };
    // SAFETY: the call writes one `termios`.
    sys::check(unsafe { libc::tcgetattr(terminal.as_raw_fd(), &mut settings) })?;
    Ok(settings)
}
