//! Starts a job's command, and holds our ends of its pipes or its terminal. None of them ever blocks.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use common::{Context, Error, Result};
use jail::{Exit, PreparedCommand, TrackedCommand, private_pipe};
use rustix::{
    fs::{OFlags, fcntl_setfl},
    io::{Errno, ioctl_fionread},
    termios::{self, Winsize},
};

use super::history::PIECE_BYTES;
use crate::protocol::{JobOptions, OutputStream, WindowSize};

/// This is more than a terminal can hold.
const MAX_TERMINAL_BYTES: usize = 256 << 10;
/// The key Ctrl-D, which ends a terminal's input.
const END_OF_INPUT: u8 = 4;
/// The status for a failure of cofferdam itself.
const FAILED_STATUS: u8 = 125;

/// A job's input and output.
#[derive(Default)]
pub(super) struct Streams {
    /// `None` if it has no input, or that has been closed.
    input: Option<OwnedFd>,
    /// The outputs that some process inside still has open.
    outputs: Vec<(OutputStream, OwnedFd)>,
    is_terminal: bool,
}

impl Streams {
    /// Starts the command. If that fails, it returns the end to report.
    pub(super) fn launch(
        prepared: PreparedCommand,
        options: &JobOptions,
    ) -> Result<(Self, TrackedCommand), Exit> {
        let launched = match options.terminal {
            Some(size) => Self::on_terminal(prepared.request_terminal()?, prepared, size),
            None => Self::on_pipes(prepared, options.has_input),
        };
        launched.map_err(|error| Exit {
            status: FAILED_STATUS,
            error: Some(Error::os("create the command's streams", error)),
        })
    }

    fn on_pipes(prepared: PreparedCommand, has_input: bool) -> io::Result<(Self, TrackedCommand)> {
        let (commands_stdin, input) = has_input.then(private_pipe).transpose()?.unzip();
        let (stdout, commands_stdout) = private_pipe()?;
        let (stderr, commands_stderr) = private_pipe()?;
        for pipe in input.iter().chain([&stdout, &stderr]) {
            fcntl_setfl(pipe, OFlags::NONBLOCK)?;
        }
        let command = prepared.launch_on_pipes(
            commands_stdin.as_ref().map(OwnedFd::as_fd),
            [commands_stdout.as_fd(), commands_stderr.as_fd()],
        );
        let outputs = vec![(OutputStream::Stdout, stdout), (OutputStream::Stderr, stderr)];
        Ok((Self { input, outputs, is_terminal: false }, command))
    }

    fn on_terminal(
        master: OwnedFd,
        prepared: PreparedCommand,
        size: WindowSize,
    ) -> io::Result<(Self, TrackedCommand)> {
        fcntl_setfl(&master, OFlags::NONBLOCK)?;
        set_size(master.as_fd(), size)?;
        let input = Some(master.try_clone()?);
        let outputs = vec![(OutputStream::Stdout, master)];
        Ok((Self { input, outputs, is_terminal: true }, prepared.launch_on_terminal()))
    }

    pub(super) fn outputs(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.outputs.iter().map(|(_, output)| output.as_fd())
    }

    /// Reads at most one piece of each output, and closes those that have ended.
    pub(super) fn read(&mut self, mut on_piece: impl FnMut(OutputStream, Vec<u8>)) {
        self.outputs.retain(|(stream, output)| match read_piece(output) {
            Ok(bytes) if bytes.is_empty() => false,
            Ok(bytes) => {
                on_piece(*stream, bytes);
                true
            }
            Err(errno) => errno == Errno::AGAIN || errno == Errno::INTR,
        });
    }

    /// Reads what a command that has ended left in its outputs, and closes its input. A process that
    /// it started may write for ever, so this stops at what they can hold now.
    pub(super) fn finish(&mut self, mut on_piece: impl FnMut(OutputStream, Vec<u8>)) {
        self.input = None;
        for (stream, output) in &self.outputs {
            let mut remaining = MAX_TERMINAL_BYTES;
            if !self.is_terminal {
                remaining = ioctl_fionread(output).unwrap_or(0) as usize;
            }
            while remaining > 0
                && let Ok(bytes) = read_piece(output)
                && !bytes.is_empty()
            {
                remaining = remaining.saturating_sub(bytes.len());
                on_piece(*stream, bytes);
            }
        }
    }

    pub(super) fn input(&self) -> Result<BorrowedFd<'_>> {
        self.input.as_ref().map(OwnedFd::as_fd).ok_or_else(|| {
            Error::new("the process's input is not open")
                .hint("start it with an open input or a terminal, and close that last")
        })
    }

    /// A terminal has no end to close, so it is sent Ctrl-D.
    pub(super) fn close_input(&mut self) -> Result<()> {
        if self.is_terminal {
            rustix::io::write(self.input()?, &[END_OF_INPUT]).cannot("end the input")?;
        } else {
            self.input = None;
        }
        Ok(())
    }

    pub(super) fn resize(&self, size: WindowSize) -> Result<()> {
        if !self.is_terminal {
            return Err(Error::new("the process has no terminal").hint("start it with one"));
        }
        set_size(self.input()?, size).cannot("resize the terminal")
    }
}

fn read_piece(output: &OwnedFd) -> rustix::io::Result<Vec<u8>> {
    let mut buffer = [0; PIECE_BYTES];
    let length = rustix::io::read(output, &mut buffer)?;
    Ok(buffer[..length].to_vec())
}

fn set_size(master: BorrowedFd<'_>, size: WindowSize) -> rustix::io::Result<()> {
    let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
    termios::tcsetwinsize(master, size)
}
