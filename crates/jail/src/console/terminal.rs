//! Relays between the user's terminal and the command's private one.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::PathBuf,
    sync::Arc,
    time::Instant,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{self, FileType, Mode, OFlags},
    io::Errno,
    process::getpgrp,
    stdio,
    termios::{self, OptionalActions, Termios, isatty},
};

use super::{
    descriptors::write_all,
    filter::Filter,
    overlay::{Outgoing, Overlay, TerminalSize},
    tail::OutputTail,
};

/// This is more than a pseudo-terminal can hold, so only a process that keeps writing exceeds it.
const MAX_DRAIN_BYTES: usize = 256 << 10;
/// With an overlay, this much may wait for a command that reads no keys, so that the user can still
/// reach the overlay.
const MAX_PENDING_KEYS: usize = 1 << 20;
const OPEN_TERMINAL: OFlags = OFlags::RDWR.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// Returns a descriptor of the user's terminal, if one of the standard streams is a terminal.
pub(super) fn open_users_terminal() -> io::Result<Option<OwnedFd>> {
    let streams = [stdio::stdout(), stdio::stderr(), stdio::stdin()];
    let Some(stream) = streams.into_iter().find(|stream| isatty(stream)) else {
        return Ok(None);
    };
    if !fs::fcntl_getfl(stream)?.contains(OFlags::RDWR)
        && let Some(reopened) = reopen(stream)
    {
        return Ok(Some(reopened));
    }
    // After `su`, the terminal is another user's, and can be used only as it was inherited.
    Ok(Some(stream.try_clone_to_owned()?))
}

fn reopen(terminal: BorrowedFd<'_>) -> Option<OwnedFd> {
    let path = termios::ttyname(terminal, Vec::new()).ok()?;
    fs::open(path, OPEN_TERMINAL, Mode::empty()).ok()
}

/// Returns `settings` in raw mode, in which every key is passed on as it is.
fn in_raw_mode(settings: &Termios) -> Termios {
    let mut raw = settings.clone();
    raw.make_raw();
    raw
}

/// The settings of the user's terminal, for another process to restore if the console is killed.
pub struct SavedTerminal {
    path: PathBuf,
    settings: Termios,
}

impl SavedTerminal {
    /// Saves the settings, if one of this process's standard streams is a terminal.
    pub fn capture() -> Option<Self> {
        let terminal = open_users_terminal().ok()??;
        let path = termios::ttyname(&terminal, Vec::new()).ok()?.into_string().ok()?;
        let settings = termios::tcgetattr(terminal).ok()?;
        Some(Self { path: path.into(), settings })
    }

    /// Restores the settings if the terminal is still in the console's raw mode. Otherwise a shell
    /// has already set it up for itself.
    pub fn restore(&self) -> io::Result<()> {
        let terminal = fs::open(&self.path, OPEN_TERMINAL | OFlags::NONBLOCK, Mode::empty())?;
        let current = termios::tcgetattr(&terminal)?;
        let raw = in_raw_mode(&self.settings);
        if current.local_modes == raw.local_modes && current.input_modes == raw.input_modes {
            termios::tcsetattr(&terminal, OptionalActions::Now, &self.settings)?;
        }
        Ok(())
    }
}

/// The user's terminal joined to the command's. Dropping it puts the user's back as it was.
pub(super) struct Terminal {
    /// The user's terminal.
    outer: OwnedFd,
    /// The master end of the command's terminal, or a socket that stands for it.
    master: OwnedFd,
    /// This becomes false once every descriptor of the command's end has closed.
    is_open: bool,
    /// Whether the command should get the keyboard. In a pipeline it gets it only when it tries to
    /// use it, so that `cofferdam run … | less` works.
    pub wants_keyboard: bool,
    /// The settings to go back to. They are present exactly while we hold the keyboard.
    saved_settings: Option<Termios>,
    /// What was typed, and has not yet fitted into the command's terminal.
    pending_keys: Vec<u8>,
    filter: Filter,
    tail: Arc<OutputTail>,
    overlay: Option<Box<dyn Overlay>>,
    /// The size that the command and the overlay were last given.
    size: TerminalSize,
}

impl Terminal {
    pub(super) fn new(
        outer: OwnedFd,
        master: OwnedFd,
        overlay: Option<Box<dyn Overlay>>,
        tail: Arc<OutputTail>,
    ) -> io::Result<Self> {
        fs::fcntl_setfl(&master, OFlags::NONBLOCK)?;
        let is_piped = FileType::from_raw_mode(fs::fstat(stdio::stdout())?.st_mode).is_fifo();
        let mut terminal = Self {
            outer,
            master,
            is_open: true,
            wants_keyboard: isatty(stdio::stdin()) && !is_piped,
            saved_settings: None,
            pending_keys: Vec::new(),
            filter: Filter::default(),
            tail,
            overlay,
            size: TerminalSize::default(),
        };
        // From the background we would copy the settings of the shell's line editor.
        if terminal.is_in_foreground() && isatty(&terminal.master) {
            let settings = termios::tcgetattr(&terminal.outer)?;
            termios::tcsetattr(&terminal.master, OptionalActions::Now, &settings)?;
        }
        terminal.copy_size();
        Ok(terminal)
    }

    /// Gives the command's terminal the size of the user's.
    pub(super) fn copy_size(&mut self) {
        let Ok(window) = termios::tcgetwinsize(&self.outer) else { return };
        let size = TerminalSize { rows: window.ws_row.into(), columns: window.ws_col.into() };
        if size != self.size
            && let Some(overlay) = &mut self.overlay
        {
            overlay.on_resize(size);
        }
        self.size = size;
        let _ = termios::tcsetwinsize(&self.master, window);
    }

    pub(super) fn size(&self) -> TerminalSize {
        self.size
    }

    /// Says whether the command can still write to its terminal.
    pub(super) fn is_open(&self) -> bool {
        self.is_open
    }

    fn is_in_foreground(&self) -> bool {
        match termios::tcgetpgrp(&self.outer) {
            Ok(foreground_group) => foreground_group == getpgrp(),
            // A terminal that is not our controlling one has no job control to obey.
            Err(_) => true,
        }
    }

    /// Puts the user's terminal in raw mode, if the command wants the keyboard and we are in the
    /// foreground. Returns whether we hold the keyboard.
    pub(super) fn take_keyboard(&mut self) -> bool {
        self.copy_size();
        if !self.wants_keyboard || !self.is_in_foreground() {
            // We may have been stopped by a signal, and then continued in the background.
            if self.saved_settings.take().is_some() {
                let _ = self.suspend_overlay();
            }
            return false;
        }
        if self.saved_settings.is_none() {
            self.saved_settings = termios::tcgetattr(&self.outer).ok();
            if let Some(overlay) = &mut self.overlay {
                overlay.resume();
            }
        }
        let Some(saved) = &self.saved_settings else { return false };
        let mut raw = in_raw_mode(saved);
        if !isatty(stdio::stdout()) {
            // Other commands of the pipeline write plain newlines to this terminal.
            raw.output_modes = saved.output_modes;
        }
        termios::tcsetattr(&self.outer, OptionalActions::Drain, &raw).is_ok()
    }

    /// Takes the user's terminal out of raw mode. Returns whether we held the keyboard.
    pub(super) fn release_keyboard(&mut self) -> bool {
        let Some(saved) = self.saved_settings.take() else { return false };
        let _ = termios::tcsetattr(&self.outer, OptionalActions::Drain, &saved);
        true
    }

    /// Returns the overlay, unless we are without the keyboard.
    fn active_overlay(&self) -> Option<&dyn Overlay> {
        self.overlay.as_deref().filter(|_| self.saved_settings.is_some())
    }

    fn holds_output(&self) -> bool {
        self.active_overlay().is_some_and(Overlay::holds_output)
    }

    /// Lists the keyboard and then the overlay's news, if they are to be waited for.
    pub(super) fn input_sources(&self) -> Vec<PollFd<'_>> {
        let max_pending = if self.overlay.is_some() { MAX_PENDING_KEYS } else { 0 };
        let has_room = self.pending_keys.len() <= max_pending;
        if !self.is_open || self.saved_settings.is_none() || !has_room {
            return Vec::new();
        }
        let mut sources = vec![PollFd::new(&self.outer, PollFlags::IN)];
        if let Some(overlay) = &self.overlay {
            sources.push(PollFd::from_borrowed_fd(overlay.news(), PollFlags::IN));
        }
        sources
    }

    /// Returns the command's terminal, if it is to be waited for.
    pub(super) fn command_source(&self) -> Option<PollFd<'_>> {
        if !self.is_open || self.holds_output() {
            return None;
        }
        let mut events = PollFlags::IN;
        events.set(PollFlags::OUT, !self.pending_keys.is_empty());
        Some(PollFd::new(&self.master, events))
    }

    /// Returns how long the overlay can wait for its next update.
    pub(super) fn time_left(&self) -> Option<Timespec> {
        let deadline = self.active_overlay()?.deadline()?;
        deadline.saturating_duration_since(Instant::now()).try_into().ok()
    }

    /// Moves what is waiting in each direction. Fails if the user's terminal has gone.
    pub(super) fn transfer(&mut self, has_keys: bool, has_news: bool) -> io::Result<()> {
        let mut outgoing = Outgoing::default();
        if !self.holds_output() {
            self.read_output(&mut outgoing);
        }
        if has_keys {
            self.read_keys(&mut outgoing)?;
        }
        if self.saved_settings.is_some()
            && let Some(overlay) = &mut self.overlay
        {
            if has_news {
                overlay.on_news();
            }
            overlay.update(&mut outgoing);
        }
        self.send(outgoing)
    }

    fn send(&mut self, outgoing: Outgoing) -> io::Result<()> {
        write_all(self.outer.as_fd(), outgoing.to_terminal.as_bytes())?;
        self.pending_keys.extend(outgoing.to_command);
        if !self.pending_keys.is_empty() {
            let written = rustix::io::write(&self.master, &self.pending_keys).unwrap_or(0);
            self.pending_keys.drain(..written);
        }
        Ok(())
    }

    fn read_keys(&mut self, outgoing: &mut Outgoing) -> io::Result<()> {
        let mut buffer = [0; 4096];
        let keys = match rustix::io::read(&self.outer, &mut buffer) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(length) => &buffer[..length],
            Err(Errno::AGAIN | Errno::INTR) => return Ok(()),
            Err(errno) => return Err(errno.into()),
        };
        match &mut self.overlay {
            Some(overlay) => overlay.on_input(keys, outgoing),
            None => outgoing.to_command.extend(keys),
        }
        Ok(())
    }

    /// Reads and filters one buffer of the command's output. Returns how much was read.
    fn read_output(&mut self, outgoing: &mut Outgoing) -> usize {
        let mut buffer = [0; 16 << 10];
        let length = match rustix::io::read(&self.master, &mut buffer) {
            Ok(length @ 1..) => length,
            Err(Errno::AGAIN | Errno::INTR) => return 0,
            _ => {
                self.is_open = false;
                return 0;
            }
        };
        self.tail.append(&buffer[..length]);
        let mut harmless = Vec::new();
        self.filter.feed(&buffer[..length], &mut harmless);
        // The filter passes only UTF-8.
        let harmless = str::from_utf8(&harmless).unwrap_or_default();
        match &mut self.overlay {
            Some(overlay) => overlay.on_output(harmless, outgoing),
            None => outgoing.to_terminal += harmless,
        }
        length
    }

    /// Takes the overlay off the screen, and shows the output that is still waiting in the command's
    /// terminal.
    pub(super) fn drain(&mut self) {
        let _ = self.suspend_overlay();
        let mut shown = 0;
        while shown < MAX_DRAIN_BYTES {
            let mut outgoing = Outgoing::default();
            let length = self.read_output(&mut outgoing);
            if length == 0 || self.send(outgoing).is_err() {
                break;
            }
            shown += length;
        }
    }

    /// The overlay may still expect a reply from the terminal, which must not reach the user's shell.
    fn suspend_overlay(&mut self) -> io::Result<()> {
        let Some(overlay) = &mut self.overlay else { return Ok(()) };
        let mut outgoing = Outgoing::default();
        overlay.suspend(&mut outgoing);
        self.send(outgoing)?;
        while let Some(time_left) = self.time_left() {
            let mut keyboard = [PollFd::new(&self.outer, PollFlags::IN)];
            let has_keys = poll(&mut keyboard, Some(&time_left)).is_ok_and(|ready| ready > 0);
            self.transfer(has_keys, false)?;
        }
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = write_all(self.outer.as_fd(), self.filter.modes.undo_sequences().as_bytes());
        self.release_keyboard();
    }
}
