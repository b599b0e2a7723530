//! Shows a command whose terminal or pipes another process holds.

use std::{
    io,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::Arc,
};

use common::{Context, Result};
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::retry_on_intr,
    process::Signal,
    stdio,
    termios::isatty,
};
use signal_hook::iterator::{backend::SignalDelivery, exfiltrator::SignalOnly};

use super::{
    descriptors::write_all,
    filter::Filter,
    overlay::{Overlay, TerminalSize},
    tail::OutputTail,
    terminal::Terminal,
};

const CAUGHT_SIGNALS: [Signal; 6] =
    [Signal::WINCH, Signal::CONT, Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM];

/// Joins the terminal on standard output to `stream`, a socket that stands for a command's terminal.
/// `on_resize` is given the terminal's size, at once and whenever that changes.
///
/// It returns when the socket closes, the terminal goes, or a signal asks this process to end. The
/// terminal is then put back as it was.
pub fn join_terminal(
    stream: OwnedFd,
    overlay: Option<Box<dyn Overlay>>,
    on_resize: impl FnMut(TerminalSize),
) -> Result<()> {
    let join = || {
        let outer = stdio::stdout().try_clone_to_owned()?;
        let terminal = Terminal::new(outer, stream, overlay, Arc::new(OutputTail::new()?))?;
        relay(terminal, on_resize)
    };
    join().cannot("relay the terminal")
}

fn relay(mut terminal: Terminal, mut on_resize: impl FnMut(TerminalSize)) -> io::Result<()> {
    let (read_end, write_end) = UnixStream::pair()?;
    let caught = CAUGHT_SIGNALS.map(Signal::as_raw);
    let mut signals = SignalDelivery::with_pipe(read_end, write_end, SignalOnly, caught)?;
    terminal.take_keyboard();
    on_resize(terminal.size());

    'relay: while terminal.is_open() {
        let mut polled = vec![PollFd::new(signals.get_read(), PollFlags::IN)];
        // The keyboard takes index 1 if it is read, and the overlay's news then index 2.
        polled.extend(terminal.input_sources());
        let input_end = polled.len();
        polled.extend(terminal.command_source());
        retry_on_intr(|| poll(&mut polled, terminal.time_left().as_ref()))?;
        let is_ready = |index: usize| index < input_end && !polled[index].revents().is_empty();
        let (has_keys, has_news) = (is_ready(1), is_ready(2));

        if terminal.transfer(has_keys, has_news).is_err() {
            return Ok(());
        }
        for signal in signals.pending().filter_map(Signal::from_named_raw) {
            if signal != Signal::WINCH && signal != Signal::CONT {
                break 'relay;
            }
            terminal.take_keyboard();
            on_resize(terminal.size());
        }
    }
    terminal.drain();
    Ok(())
}

/// One of this process's output streams, for bytes from a sandbox. They are filtered if it is a terminal.
pub struct SafeOutput {
    destination: BorrowedFd<'static>,
    filter: Option<Filter>,
}

impl SafeOutput {
    /// Wraps standard output or standard error.
    pub fn new(destination: BorrowedFd<'static>) -> Self {
        Self { destination, filter: isatty(destination).then(Filter::default) }
    }

    /// Writes all of `bytes`, or for a terminal their harmless part.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(filter) = &mut self.filter else { return write_all(self.destination, bytes) };
        let mut harmless = Vec::new();
        filter.feed(bytes, &mut harmless);
        write_all(self.destination, &harmless)
    }
}

impl Drop for SafeOutput {
    fn drop(&mut self) {
        if let Some(filter) = &self.filter {
            let _ = write_all(self.destination, filter.modes.undo_sequences().as_bytes());
        }
    }
}
