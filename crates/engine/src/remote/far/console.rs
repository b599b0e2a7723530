//! Plays the console of one command, for the real one on the near machine.

use std::{
    fs::File,
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    thread,
};

use common::{Context, Error, Result};
use jail::{Channel, MonitorReport, MonitorRequest, Stream, private_pipe};
use runtime::Instance;
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::{ioctl_fionbio, retry_on_intr},
};

use crate::remote::{
    copy::{Flag, copy_output, copy_until},
    messages::{ConsoleInput, Launch, OWN_FAILURE_STATUS, TERMINAL_SLOT},
};

type Monitor = Channel<MonitorRequest, MonitorReport>;
type NearConsole = Channel<MonitorReport, ConsoleInput>;

/// The streams that the near side has opened for a command, by slot.
pub(super) type CommandStreams = [Option<UnixStream>; TERMINAL_SLOT + 1];

/// Our ends of a command's pipes and terminal, by slot. None of them blocks.
type Ends = [Option<OwnedFd>; TERMINAL_SLOT + 1];

/// Runs a command to its end, or until the near side hangs up on it.
pub(super) fn run(
    instance: &dyn Instance,
    launch: Launch,
    streams: CommandStreams,
    near: NearConsole,
) {
    let is_job = launch.preparations.iter().any(|request| matches!(request, MonitorRequest::Track));
    let last_report = start(instance, launch).and_then(|(monitor, ends)| {
        relay(monitor, ends, streams, &near, is_job).cannot("relay the command's streams")
    });
    let report = match last_report {
        Ok(Some(report)) => report,
        Ok(None) => return,
        Err(error) => MonitorReport::NotStarted { status: OWN_FAILURE_STATUS, error },
    };
    let _ = near.send(&report);
}

fn start(instance: &dyn Instance, launch: Launch) -> Result<(Monitor, Ends)> {
    let Launch { command, preparations, terminal, streams, has_one_output, foreground, .. } =
        launch;
    let (monitor, monitors_end) = Monitor::pair().cannot("create a socket")?;
    instance.exec(command, monitors_end.as_fd())?;
    drop(monitors_end);
    for request in &preparations {
        monitor.send(request).cannot("prepare the command")?;
    }

    let mut ends = Ends::default();
    if let Some((settings, size)) = terminal {
        let master = open_terminal(&monitor)?;
        settings
            .give_to(&master)
            .and_then(|()| size.give_to(&master))
            .cannot("set up the terminal")?;
        ends[TERMINAL_SLOT] = Some(master);
    }
    let commands_ends = make_pipes(streams, has_one_output, &mut ends).cannot("create a pipe")?;
    for end in ends.iter().flatten() {
        ioctl_fionbio(end, true).cannot("set up a pipe")?;
    }
    let descriptors: Vec<_> = commands_ends.iter().map(AsFd::as_fd).collect();
    let request = MonitorRequest::Launch { streams, foreground };
    monitor.send_with(&request, &descriptors).cannot("start the command")?;
    Ok((monitor, ends))
}

fn open_terminal(monitor: &Monitor) -> Result<OwnedFd> {
    let _ = monitor.send(&MonitorRequest::OpenTerminal);
    match monitor.receive() {
        Ok(Some((MonitorReport::Terminal, mut descriptors))) if descriptors.len() == 1 => {
            Ok(descriptors.remove(0))
        }
        Ok(Some((MonitorReport::NotStarted { error, .. }, _))) => Err(error),
        _ => Err(Error::new("the sandbox stopped before the command could start")),
    }
}

/// Puts our end of each pipe in its slot, and returns the command's ends.
fn make_pipes(
    streams: [Stream; 3],
    has_one_output: bool,
    ends: &mut Ends,
) -> io::Result<Vec<OwnedFd>> {
    let mut commands_ends = Vec::<OwnedFd>::new();
    for slot in (0..streams.len()).filter(|slot| streams[*slot] == Stream::Pipe) {
        if slot == 2
            && has_one_output
            && let Some(output) = commands_ends.last()
        {
            commands_ends.push(output.try_clone()?);
            continue;
        }
        let (read_end, write_end) = private_pipe()?;
        let (ours, theirs) = if slot == 0 { (write_end, read_end) } else { (read_end, write_end) };
        ends[slot] = Some(ours);
        commands_ends.push(theirs);
    }
    Ok(commands_ends)
}

/// Returns the monitor's last report, if it made one, once all of the command's output is on its way.
fn relay(
    monitor: Monitor,
    ends: Ends,
    streams: CommandStreams,
    near: &NearConsole,
    is_job: bool,
) -> io::Result<Option<MonitorReport>> {
    let ended = &Flag::new()?;
    let [input, output, errors, master] = ends;
    let [from_input, to_output, to_errors, terminal] = streams;
    Ok(thread::scope(|scope| {
        if let Some((stream, pipe)) = from_input.zip(input) {
            scope.spawn(move || copy_until(ended, stream, pipe));
        }
        for (pipe, stream) in [output.zip(to_output), errors.zip(to_errors)].into_iter().flatten() {
            scope.spawn(move || {
                copy_output(ended, &pipe, stream);
                if is_job {
                    discard_output(pipe);
                }
            });
        }
        if let Some((master, stream)) = master.as_ref().zip(terminal.as_ref()) {
            scope.spawn(move || copy_until(ended, stream, master));
            scope.spawn(move || copy_output(ended, master, stream));
        }
        let last_report = pass_messages(&monitor, near, master.as_ref());
        // If the near side has gone, this hangs up on the command.
        drop(monitor);
        ended.raise();
        last_report
    }))
}

/// Keeps reading a job's pipe, so that a child which it has left behind does not die of writing to it.
fn discard_output(pipe: OwnedFd) {
    if ioctl_fionbio(&pipe, false).is_ok() {
        let _ =
            thread::Builder::new().spawn(move || io::copy(&mut File::from(pipe), &mut io::sink()));
    }
}

fn pass_messages(
    monitor: &Monitor,
    near: &NearConsole,
    master: Option<&OwnedFd>,
) -> Option<MonitorReport> {
    loop {
        let mut polled = [PollFd::new(monitor, PollFlags::IN), PollFd::new(near, PollFlags::IN)];
        retry_on_intr(|| poll(&mut polled, None)).ok()?;
        if !polled[0].revents().is_empty() {
            match monitor.receive().ok()??.0 {
                last @ (MonitorReport::Exited { .. } | MonitorReport::NotStarted { .. }) => {
                    return Some(last);
                }
                report => near.send(&report).ok()?,
            }
            continue;
        }
        // If the command has just ended, its monitor's last report is still to be read.
        let _ = match (near.receive().ok()??.0, master) {
            (ConsoleInput::Request(request), _) => monitor.send(&request),
            (ConsoleInput::Resize(size), Some(master)) => size.give_to(master),
            (ConsoleInput::Resize(_), None) => Ok(()),
        };
    }
}
