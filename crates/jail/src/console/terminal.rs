//! Relays between the user's terminal and the command's private one.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    path::PathBuf,
};

use rustix::{
    event::{PollFd, PollFlags},
    fs::{self, FileType, Mode, OFlags},
    io::Errno,
    process::getpgrp,
    stdio,
    termios::{self, OptionalActions, Termios, isatty},
};

use super::{filter::Filter, write_all};

/// More than a pseudo-terminal can hold.
const DRAIN_BYTES: usize = 256 << 10;
const OPEN: OFlags = OFlags::RDWR.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// The user's terminal, if a standard stream is one.
pub(super) fn find() -> io::Result<Option<OwnedFd>> {
    let Some(stream) =
        [stdio::stdout(), stdio::stderr(), stdio::stdin()].into_iter().find(|fd| isatty(fd))
    else {
        return Ok(None);
    };
    // After `su`, the terminal is another user's, and can be used only as it was handed down.
    let reopen = || fs::open(termios::ttyname(stream, Vec::new()).ok()?, OPEN, Mode::empty()).ok();
    let reopened = (!fs::fcntl_getfl(stream)?.contains(OFlags::RDWR)).then(reopen).flatten();
    reopened.map_or_else(|| stream.try_clone_to_owned(), Ok).map(Some)
}

fn raw(mut settings: Termios, keep_newlines: bool) -> Termios {
    let output = settings.output_modes;
    settings.make_raw();
    if keep_newlines {
        settings.output_modes = output;
    }
    settings
}

/// The terminal's settings, for another process to restore if the console is killed.
pub struct SavedTerminal {
    path: PathBuf,
    settings: Termios,
}

impl SavedTerminal {
    pub fn capture() -> Option<Self> {
        let terminal = find().ok()??;
        let path = termios::ttyname(&terminal, Vec::new()).ok()?.into_string().ok()?.into();
        Some(Self { path, settings: termios::tcgetattr(terminal).ok()? })
    }

    /// Does nothing if a shell has already set the terminal up for itself.
    pub fn restore(&self) -> io::Result<()> {
        let terminal = fs::open(&self.path, OPEN | OFlags::NONBLOCK, Mode::empty())?;
        let (now, ours) = (termios::tcgetattr(&terminal)?, raw(self.settings.clone(), false));
        if now.local_modes == ours.local_modes && now.input_modes == ours.input_modes {
            termios::tcsetattr(&terminal, OptionalActions::Now, &self.settings)?;
        }
        Ok(())
    }
}

pub(super) struct Terminal {
    outer: OwnedFd,
    master: OwnedFd,
    /// False once every descriptor of the command's end has closed.
    open: bool,
    /// Whether the command should get the keyboard. In a pipeline it gets it only when it tries to
    /// use it, so that `cofferdam run … | less` works.
    pub wanted: bool,
    /// The settings to go back to, while the keyboard is ours.
    cooked: Option<Termios>,
    typed: Vec<u8>,
    filter: Filter,
}

impl Terminal {
    pub(super) fn new(outer: OwnedFd, master: OwnedFd) -> io::Result<Self> {
        fs::fcntl_setfl(&master, OFlags::NONBLOCK)?;
        let piped = FileType::from_raw_mode(fs::fstat(stdio::stdout())?.st_mode).is_fifo();
        let wanted = isatty(stdio::stdin()) && !piped;
        let terminal = Self {
            outer,
            master,
            open: true,
            wanted,
            cooked: None,
            typed: Vec::new(),
            filter: Filter::default(),
        };
        // From the background we would copy the shell's line-editing settings.
        if terminal.is_in_foreground() {
            termios::tcsetattr(
                &terminal.master,
                OptionalActions::Now,
                &termios::tcgetattr(&terminal.outer)?,
            )?;
        }
        terminal.copy_size();
        Ok(terminal)
    }

    pub(super) fn copy_size(&self) {
        let _ = termios::tcgetwinsize(&self.outer)
            .and_then(|size| termios::tcsetwinsize(&self.master, size));
    }

    /// A terminal that is not our controlling one has no job control to obey.
    fn is_in_foreground(&self) -> bool {
        termios::tcgetpgrp(&self.outer).ok().is_none_or(|group| group == getpgrp())
    }

    /// Takes the keyboard if the command wants it and we are in the foreground. Says if we have it.
    pub(super) fn take_input(&mut self) -> bool {
        self.copy_size();
        if !self.wanted || !self.is_in_foreground() {
            self.cooked = None;
            return false;
        }
        self.cooked = self.cooked.take().or_else(|| termios::tcgetattr(&self.outer).ok());
        // Others in a pipeline write plain newlines to this terminal.
        let settings = self.cooked.clone().map(|cooked| raw(cooked, !isatty(stdio::stdout())));
        settings.is_some_and(|raw| {
            termios::tcsetattr(&self.outer, OptionalActions::Drain, &raw).is_ok()
        })
    }

    /// Gives the keyboard back. Says if we had it.
    pub(super) fn release_input(&mut self) -> bool {
        let cooked = self.cooked.take();
        cooked
            .map(|cooked| termios::tcsetattr(&self.outer, OptionalActions::Drain, &cooked))
            .is_some()
    }

    /// The command's terminal, then the user's while we read from it.
    pub(super) fn interests(&self) -> Vec<PollFd<'_>> {
        let room = if self.typed.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        let master = self.open.then(|| PollFd::new(&self.master, PollFlags::IN | room));
        let listening = self.open && self.cooked.is_some() && self.typed.is_empty();
        master
            .into_iter()
            .chain(listening.then(|| PollFd::new(&self.outer, PollFlags::IN)))
            .collect()
    }

    /// Moves what is waiting in each direction. Fails if the user's terminal has gone.
    pub(super) fn transfer(&mut self, key_pressed: bool) -> io::Result<()> {
        self.show_output()?;
        if key_pressed {
            let mut keys = [0; 4096];
            match rustix::io::read(&self.outer, &mut keys) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Err(Errno::AGAIN | Errno::INTR) => {}
                read => self.typed.extend(&keys[..read?]),
            }
        }
        if !self.typed.is_empty() {
            self.typed.drain(..rustix::io::write(&self.master, &self.typed).unwrap_or(0));
        }
        Ok(())
    }

    fn show_output(&mut self) -> io::Result<usize> {
        let (mut buffer, mut safe) = ([0; 16 << 10], Vec::new());
        let read = match rustix::io::read(&self.master, &mut buffer) {
            Ok(read @ 1..) => read,
            Err(Errno::AGAIN | Errno::INTR) => 0,
            _ => {
                self.open = false;
                0
            }
        };
        self.filter.pass(&buffer[..read], &mut safe);
        write_all(self.outer.as_fd(), &safe).map(|()| read)
    }

    pub(super) fn drain(&mut self) {
        let mut shown = 0;
        while let Ok(read @ 1..) = self.show_output()
            && shown < DRAIN_BYTES
        {
            shown += read;
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = write_all(self.outer.as_fd(), self.filter.modes.undo().as_bytes());
        self.release_input();
    }
}
