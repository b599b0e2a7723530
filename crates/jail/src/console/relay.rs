//! Starts a command, and passes the terminal, signals and job control between it and the caller.

use std::{
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::Arc,
};

use common::{Context, Error, Result};
use rustix::{
    event::{PollFd, PollFlags},
    io::Errno,
    process::{self, Signal},
};
use signal_hook::iterator::{backend::SignalDelivery, exfiltrator::SignalOnly};

use super::{
    exit::Exit,
    overlay::Overlay,
    pipes::Pipes,
    tail::OutputTail,
    terminal::{self, Terminal},
    tracked::request_terminal,
    unattended::UnattendedCommand,
};
use crate::{
    channel::Channel,
    heap::poll_and_trim_heap,
    messages::{MonitorReport, MonitorRequest, OWN_FAILURE_STATUS},
    sys,
};

/// These are passed to the command's whole process group, as a terminal would send them.
const GROUP_SIGNALS: [Signal; 4] = [Signal::INT, Signal::QUIT, Signal::HUP, Signal::TSTP];
/// These are passed to the command alone.
const COMMAND_SIGNALS: [Signal; 4] = [Signal::TERM, Signal::USR1, Signal::USR2, Signal::ALARM];
/// These are handled by the console itself.
const CONSOLE_SIGNALS: [Signal; 2] = [Signal::WINCH, Signal::CONT];

type Signals = SignalDelivery<UnixStream, SignalOnly>;

/// The client's connection to one command in a jail.
pub struct Console {
    /// The channel to the command's monitor.
    session: Channel<MonitorRequest, MonitorReport>,
    terminal: Option<Terminal>,
    tail: Arc<OutputTail>,
    /// Whether we were sent SIGTSTP, so that the command's next stop must suspend us too.
    stop_requested: bool,
}

/// What woke the console up.
struct Events {
    has_report: bool,
    has_signal: bool,
    has_keys: bool,
    has_news: bool,
}

impl Console {
    /// Creates a console, and the descriptor to give to
    /// [`Jail::start_command`](crate::Jail::start_command).
    pub fn new() -> Result<(Self, OwnedFd)> {
        let (session, monitors_end) = Channel::pair().cannot("create a socket")?;
        let tail = Arc::new(OutputTail::new().cannot("create a file in memory")?);
        Ok((Self { session, terminal: None, tail, stop_requested: false }, monitors_end.into()))
    }

    /// Returns the end of the command's output. A caller that supplies the streams appends to it.
    pub fn output_tail(&self) -> Arc<OutputTail> {
        self.tail.clone()
    }

    /// Starts the command with no terminal. Each of its streams must be a private pipe or a scratch
    /// file, and is `/dev/null` if it is `None`.
    pub fn launch(self, streams: [Option<BorrowedFd<'_>>; 3]) -> Result<UnattendedCommand> {
        UnattendedCommand::launch(self.session, streams)
    }

    /// Runs the command to its end, with no terminal. `input` must be a scratch file that is open
    /// for reading.
    pub fn run_unattended(
        self,
        input: BorrowedFd<'_>,
        output: Option<BorrowedFd<'_>>,
    ) -> Result<Exit> {
        let command = self.launch([Some(input), output, None])?;
        Ok(command.receive_exit().unwrap_or_else(Exit::killed))
    }

    /// Starts the command, and relays this process's streams, terminal and signals until it ends.
    /// The terminal is then put back as it was.
    pub fn attach(self) -> Result<Exit> {
        self.attach_with(None)
    }

    /// Works like [`attach`](Self::attach), with an overlay on the terminal if there is one.
    pub fn attach_with(mut self, overlay: Option<Box<dyn Overlay>>) -> Result<Exit> {
        let mut signals = catch_signals().cannot("catch signals")?;
        let (mut pipes, commands_ends) = Pipes::new().cannot("create a pipe")?;
        if let Some(outer) = terminal::open_users_terminal().cannot("open the terminal")? {
            let master = match request_terminal(&self.session) {
                Ok(master) => master,
                Err(exit) => return Ok(exit),
            };
            let terminal = Terminal::new(outer, master, overlay, self.output_tail())
                .cannot("set up the terminal")?;
            self.terminal = Some(terminal);
        }

        let foreground = self.take_keyboard();
        let launch = MonitorRequest::Launch { streams: pipes.streams, foreground };
        let descriptors: Vec<_> = commands_ends.iter().map(AsFd::as_fd).collect();
        // If this fails, the monitor has gone, and `relay` finds that out.
        let _ = self.session.send_with(&launch, &descriptors);
        drop(commands_ends);
        pipes.start(&self.tail).cannot("relay the standard streams")?;

        let last_report = self.relay(&mut signals).cannot("relay the terminal")?;
        if let Some(terminal) = &mut self.terminal {
            terminal.drain();
        }
        // This restores the terminal.
        drop(self);
        if let Err(error) = pipes.finish() {
            let error = Error::os("write the command's output", error);
            return Ok(Exit { status: OWN_FAILURE_STATUS, error: Some(error) });
        }
        Ok(Exit::from_last_report(last_report))
    }

    /// Handles events until the command ends. Returns the monitor's last report, if it made one.
    fn relay(&mut self, signals: &mut Signals) -> io::Result<Option<MonitorReport>> {
        loop {
            let events = match self.wait_for_events(signals) {
                Ok(events) => events,
                Err(Errno::INTR) => continue,
                Err(errno) => return Err(errno.into()),
            };
            if let Some(terminal) = &mut self.terminal
                && terminal.transfer(events.has_keys, events.has_news).is_err()
            {
                // The user's terminal has gone. Closing the private one hangs up on the command.
                self.terminal = None;
                self.on_signal(Signal::HUP);
            }
            if events.has_signal {
                for signal in signals.pending().filter_map(Signal::from_named_raw) {
                    self.on_signal(signal);
                }
            }
            if events.has_report {
                match self.session.receive_message() {
                    Some(MonitorReport::Stopped { signal }) => self.on_stop(signal),
                    last_report => return Ok(last_report),
                }
            }
        }
    }

    fn wait_for_events(&self, signals: &Signals) -> rustix::io::Result<Events> {
        let mut polled = vec![
            PollFd::new(&self.session, PollFlags::IN),
            PollFd::new(signals.get_read(), PollFlags::IN),
        ];
        let mut timeout = None;
        if let Some(terminal) = &self.terminal {
            // The keyboard takes index 2 if it is read, and the overlay's news then index 3.
            polled.extend(terminal.input_sources());
            timeout = terminal.time_left();
        }
        let input_end = polled.len();
        polled.extend(self.terminal.as_ref().and_then(Terminal::command_source));
        poll_and_trim_heap(&mut polled, timeout.as_ref())?;
        let is_ready = |index: usize| index < input_end && !polled[index].revents().is_empty();
        Ok(Events {
            has_report: is_ready(0),
            has_signal: is_ready(1),
            has_keys: is_ready(2),
            has_news: is_ready(3),
        })
    }

    fn on_signal(&mut self, signal: Signal) {
        match signal {
            Signal::WINCH => {
                if let Some(terminal) = &mut self.terminal {
                    terminal.copy_size();
                }
            }
            Signal::CONT => self.resume(),
            _ => {
                if signal == Signal::TSTP {
                    self.stop_requested = true;
                }
                let group = GROUP_SIGNALS.contains(&signal);
                let _ =
                    self.session.send(&MonitorRequest::Signal { number: signal.as_raw(), group });
            }
        }
    }

    /// The command has stopped. Suspends this process too, so that the user's shell sees a stopped job.
    fn on_stop(&mut self, signal: i32) {
        let wants_terminal = [libc::SIGTTIN, libc::SIGTTOU].contains(&signal);
        let mut had_keyboard = false;
        if let Some(terminal) = &mut self.terminal {
            if wants_terminal {
                terminal.wants_keyboard = true;
                if terminal.take_keyboard() {
                    self.resume();
                    return;
                }
            }
            terminal.drain();
            had_keyboard = terminal.release_keyboard();
        } else if !self.stop_requested {
            return;
        }
        self.stop_requested = false;

        let stop = if wants_terminal { Signal::TTIN } else { Signal::TSTP };
        let _ = sys::with_default_action(stop, || {
            if had_keyboard {
                // In raw mode Ctrl-Z reached only us, but it was meant for the whole pipeline.
                process::kill_current_process_group(stop)
            } else {
                process::kill_process(process::getpid(), stop)
            }
        });
        // The kernel does not stop an orphaned job, so no SIGCONT would come to resume the command.
        // But such a job can never have the terminal, so a command that wants it stays stopped.
        if !wants_terminal {
            self.resume();
        }
    }

    fn resume(&mut self) {
        let foreground = self.take_keyboard();
        let _ = self.session.send(&MonitorRequest::Resume { foreground });
    }

    /// Takes the keyboard if the command should have it, and says whether we hold it.
    fn take_keyboard(&mut self) -> bool {
        match &mut self.terminal {
            Some(terminal) => terminal.take_keyboard(),
            None => false,
        }
    }
}

/// Catches the signals that a console handles. One that the caller ignores, as under `nohup`,
/// stays ignored.
fn catch_signals() -> io::Result<Signals> {
    let handled = GROUP_SIGNALS.into_iter().chain(COMMAND_SIGNALS).chain(CONSOLE_SIGNALS);
    let (read_end, write_end) = UnixStream::pair()?;
    let caught = handled.filter(|signal| !sys::is_ignored(*signal)).map(Signal::as_raw);
    SignalDelivery::with_pipe(read_end, write_end, SignalOnly, caught)
}
