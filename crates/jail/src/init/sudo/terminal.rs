//! Gives an interactive command a terminal of its own, and connects that to the caller's.
//!
//! A terminal belongs to one session, and the command is not in its caller's. With no terminal of its
//! own it would have no `/dev/tty`, and a shell would have no job control.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::{AsFd, OwnedFd},
};

use rustix::{
    event::{PollFd, PollFlags},
    process::{self, Pid},
    termios::{self, OptionalActions, Termios},
};

use crate::init::monitor::open_controlling_terminal;

const BUFFER_BYTES: usize = 4096;
/// No more than this is passed on once the command has ended, since its daemons may write for ever.
const MAX_FINAL_READS: usize = 256;

/// The caller's terminal, and the command's.
pub(super) struct TerminalRelay {
    callers_input: File,
    callers_output: File,
    master: File,
    /// The command's end.
    pub inner: OwnedFd,
    /// The modes of the caller's terminal, for as long as it is raw and its input is passed on.
    saved_modes: Option<Termios>,
    /// What was typed, and the command's terminal has had no room for.
    pending_input: Vec<u8>,
}

impl TerminalRelay {
    /// Makes a terminal like the caller's the controlling one of this session, and starts to relay.
    pub(super) fn open(callers_input: OwnedFd, callers_output: OwnedFd) -> io::Result<Self> {
        let (master, inner) = open_controlling_terminal()?;
        rustix::io::ioctl_fionbio(&master, true)?;
        termios::tcsetattr(&inner, OptionalActions::Now, &termios::tcgetattr(&callers_input)?)?;
        let mut relay = Self {
            callers_input: callers_input.into(),
            callers_output: callers_output.into(),
            master: master.into(),
            inner,
            saved_modes: None,
            pending_input: Vec::new(),
        };
        relay.take_input();
        Ok(relay)
    }

    /// Makes the caller's terminal raw, so that every key reaches the command's.
    pub(super) fn take_input(&mut self) {
        self.copy_size();
        if self.saved_modes.is_none()
            && let Ok(modes) = termios::tcgetattr(&self.callers_input)
        {
            let mut raw = modes.clone();
            raw.make_raw();
            let _ = termios::tcsetattr(&self.callers_input, OptionalActions::Now, &raw);
            self.saved_modes = Some(modes);
        }
    }

    /// Passes on what the command has written, and leaves the caller's terminal as it was found.
    pub(super) fn release_input(&mut self) {
        for _ in 0..MAX_FINAL_READS {
            if !self.copy_output() {
                break;
            }
        }
        if let Some(modes) = self.saved_modes.take() {
            let _ = termios::tcsetattr(&self.callers_input, OptionalActions::Now, &modes);
        }
    }

    /// Gives the command's terminal the size of the caller's. If that differs, the kernel tells it.
    pub(super) fn copy_size(&self) {
        if let Ok(size) = termios::tcgetwinsize(&self.callers_input) {
            let _ = termios::tcsetwinsize(&self.master, size);
        }
    }

    /// Makes a process group the one that may read from the command's terminal.
    pub(super) fn set_foreground(&self, group: Pid) {
        let _ = termios::tcsetpgrp(&self.inner, group);
    }

    /// Returns what to wait for. The caller's terminal is the second, if its input is wanted now.
    pub(super) fn sources(&self) -> Vec<PollFd<'_>> {
        if !self.pending_input.is_empty() {
            return vec![PollFd::new(&self.master, PollFlags::IN | PollFlags::OUT)];
        }
        let mut sources = vec![PollFd::new(&self.master, PollFlags::IN)];
        if self.saved_modes.is_some() {
            sources.push(PollFd::new(&self.callers_input, PollFlags::IN));
        }
        sources
    }

    /// Copies what can be copied without waiting. `ready` says which of the [`sources`](Self::sources) are.
    pub(super) fn copy(&mut self, ready: &[bool]) {
        if ready.get(1) == Some(&true) {
            self.read_input();
        }
        if !self.pending_input.is_empty()
            && let Ok(length) = self.master.write(&self.pending_input)
        {
            self.pending_input.drain(..length);
        }
        self.copy_output();
    }

    fn read_input(&mut self) {
        let mut buffer = [0; BUFFER_BYTES];
        match self.callers_input.read(&mut buffer) {
            Ok(length @ 1..) => self.pending_input.extend(&buffer[..length]),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            // The terminal has hung up. The shim gets the signal for that.
            _ => self.saved_modes = None,
        }
    }

    /// Says whether there was anything to copy.
    fn copy_output(&mut self) -> bool {
        let mut buffer = [0; BUFFER_BYTES];
        let Ok(length @ 1..) = self.master.read(&mut buffer) else { return false };
        let mut unwritten = &buffer[..length];
        while !unwritten.is_empty() {
            match self.callers_output.write(unwritten) {
                Ok(written) => unwritten = &unwritten[written..],
                // Another program may have made the terminal non-blocking.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let output = self.callers_output.as_fd();
                    let _ = rustix::event::poll(&mut [PollFd::new(&output, PollFlags::OUT)], None);
                }
                Err(_) => break,
            }
        }
        true
    }
}

impl Drop for TerminalRelay {
    fn drop(&mut self) {
        self.release_input();
        // When a session's leader ends, the kernel hangs up on the foreground group. That may still
        // hold what the command has started in the background.
        self.set_foreground(process::getpid());
    }
}
