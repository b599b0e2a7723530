//! Plays the monitor of one command, for the real one on the far machine.
//!
//! The client's console gets a terminal and gives its pipes here, as it would to a local monitor.

use std::{
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    thread,
};

use common::{Context, Result};
use jail::{Channel, Command, MonitorReport, MonitorRequest, Stream};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::fstat,
    io::{ioctl_fionbio, retry_on_intr},
    pty::{self, OpenptFlags},
};

use super::connection::Connection;
use crate::remote::{
    copy::{Flag, copy_until},
    link::Patience,
    messages::{ConsoleInput, Launch, OWN_FAILURE_STATUS, Purpose, Request, TERMINAL_SLOT},
    terminal::{TerminalSettings, WindowSize},
};

/// No signal tells this process of a new size, so it looks this often.
const RESIZE_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

type Console = Channel<MonitorReport, MonitorRequest>;
type FarMonitor = Channel<ConsoleInput, MonitorReport>;

/// A command that has been sent to the far side.
struct Sent {
    monitor: FarMonitor,
    /// What the command would have had here in each slot, and the stream that stands for it.
    streams: [Option<(OwnedFd, UnixStream)>; TERMINAL_SLOT + 1],
    size: Option<WindowSize>,
}

/// Runs the command with this number once the console asks for it, and reports how it ended.
pub(super) fn run(connection: &Connection, number: u64, command: Command, console: Console) {
    let last_report = launch(connection, number, command, &console).and_then(|sent| match sent {
        Some(sent) => relay(sent, &console).cannot("relay the command's streams"),
        None => Ok(None),
    });
    let report = match last_report {
        Ok(Some(MonitorReport::NotStarted { status, error })) => {
            MonitorReport::NotStarted { status, error: connection.far_error(&error) }
        }
        Ok(Some(report)) => report,
        Ok(None) => return,
        Err(error) => MonitorReport::NotStarted { status: OWN_FAILURE_STATUS, error },
    };
    let _ = console.send(&report);
}

/// Serves the console up to its request to start the command. Returns `None` if it leaves first.
fn launch(
    connection: &Connection,
    number: u64,
    command: Command,
    console: &Console,
) -> Result<Option<Sent>> {
    let mut preparations = Vec::new();
    let mut ends: [Option<OwnedFd>; TERMINAL_SLOT + 1] = Default::default();
    let (streams, foreground, pipes) = loop {
        match console.receive().ok().flatten() {
            Some((MonitorRequest::OpenTerminal, _)) => {
                ends[TERMINAL_SLOT] = Some(open_terminal(console).cannot("open a terminal")?);
            }
            Some((MonitorRequest::Launch { streams, foreground }, pipes)) => {
                break (streams, foreground, pipes);
            }
            Some((request, _)) => preparations.push(request),
            None => return Ok(None),
        }
    };
    let read_terminal =
        |end: &OwnedFd| io::Result::Ok((TerminalSettings::take_from(end)?, WindowSize::of(end)?));
    let terminal =
        ends[TERMINAL_SLOT].as_ref().map(read_terminal).transpose().cannot("read the terminal")?;

    for (slot, pipe) in (0..streams.len()).filter(|slot| streams[*slot] == Stream::Pipe).zip(pipes)
    {
        ends[slot] = Some(pipe);
    }
    let identify = |slot: usize| {
        ends[slot].as_ref().and_then(|end| fstat(end).ok()).map(|stat| (stat.st_dev, stat.st_ino))
    };
    let has_one_output = identify(1).is_some() && identify(1) == identify(2);
    if has_one_output {
        ends[2] = None;
    }

    connection.wait_until_up()?;
    let mut joined: [_; TERMINAL_SLOT + 1] = Default::default();
    for (slot, end) in ends.into_iter().enumerate() {
        if let Some(end) = end {
            let purpose = Purpose::CommandStream { command: number, slot };
            joined[slot] = Some((end, connection.open(&purpose, Patience::Unlimited)?));
        }
    }
    let size = terminal.as_ref().map(|(_, size)| *size);
    let launch =
        Launch { number, command, preparations, terminal, streams, has_one_output, foreground };
    let asking = connection.ask(&Request::Exec(Box::new(launch)), Patience::Unlimited)?;
    Ok(Some(Sent { monitor: OwnedFd::from(asking.into_stream()).into(), streams: joined, size }))
}

/// Sends the console the master end of a new terminal, and returns the other.
fn open_terminal(console: &Console) -> io::Result<OwnedFd> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags)?;
    pty::unlockpt(&master)?;
    let terminal = pty::ioctl_tiocgptpeer(&master, flags)?;
    ioctl_fionbio(&terminal, true)?;
    console.send_with(&MonitorReport::Terminal, &[master.as_fd()])?;
    Ok(terminal)
}

/// Returns the far monitor's last report, if it made one, once all the output before it has been
/// passed on. The terminal is closed by then, as a console expects.
fn relay(
    Sent { monitor, streams, size }: Sent,
    console: &Console,
) -> io::Result<Option<MonitorReport>> {
    let (ended, abandoned) = (&Flag::new()?, &Flag::new()?);
    let [input, output, errors, terminal] = streams;
    Ok(thread::scope(|scope| {
        if let Some((pipe, stream)) = input {
            scope.spawn(move || copy_until(ended, pipe, stream));
        }
        for (pipe, stream) in [output, errors].into_iter().flatten() {
            scope.spawn(move || copy_until(abandoned, stream, pipe));
        }
        if let Some((terminal, stream)) = &terminal {
            scope.spawn(move || copy_until(ended, terminal, stream));
            scope.spawn(move || copy_until(abandoned, stream, terminal));
        }
        let last_report =
            pass_messages(&monitor, console, terminal.as_ref().map(|(end, _)| end).zip(size));
        // If the console has gone, this hangs up on the command.
        drop(monitor);
        ended.raise();
        if last_report.is_none() {
            abandoned.raise();
        }
        last_report
    }))
}

fn pass_messages(
    monitor: &FarMonitor,
    console: &Console,
    mut terminal: Option<(&OwnedFd, WindowSize)>,
) -> Option<MonitorReport> {
    loop {
        let mut polled = [PollFd::new(console, PollFlags::IN), PollFd::new(monitor, PollFlags::IN)];
        let timeout = terminal.is_some().then_some(&RESIZE_INTERVAL);
        retry_on_intr(|| poll(&mut polled, timeout)).ok()?;
        let [has_request, has_report] = polled.map(|fd| !fd.revents().is_empty());

        // If the far side has hung up, its last report may still be there to read.
        if let Some((terminal, size)) = &mut terminal
            && let Ok(new_size) = WindowSize::of(*terminal)
            && new_size != *size
        {
            *size = new_size;
            let _ = monitor.send(&ConsoleInput::Resize(new_size));
        }
        if has_request {
            let _ = monitor.send(&ConsoleInput::Request(console.receive().ok()??.0));
        }
        if has_report {
            match monitor.receive().ok()??.0 {
                last @ (MonitorReport::Exited { .. } | MonitorReport::NotStarted { .. }) => {
                    return Some(last);
                }
                report => console.send(&report).ok()?,
            }
        }
    }
}
