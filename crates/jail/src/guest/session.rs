//! Runs one command in the guest. This process is the console of the command's monitor, and copies
//! the command's pipes and terminal to and from the host.

use std::{
    fs::File,
    io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

use super::limits;
use crate::{
    channel::Channel,
    console::private_pipe,
    identity::{Identity, become_user},
    init::monitor,
    messages::{Command, MonitorReport, MonitorRequest, Stream},
    sys,
    vm::{
        copying::{copy_bytes, send_output},
        protocol::{Launch, SESSION_STREAMS, SessionRequest},
        terminal_state::TerminalState,
    },
};

/// A request takes time to arrive, so the guest's clock is put back only if it is further ahead than this.
const MAX_CLOCK_LEAD: Duration = Duration::from_secs(60);

struct Session {
    host: Channel<MonitorReport, SessionRequest>,
    monitor: Channel<MonitorRequest, MonitorReport>,
    /// The streams of the terminal and of the three pipes, until the command is launched.
    streams: Option<[UnixStream; 4]>,
    /// The master end of the command's terminal. Only its threads keep it open.
    terminal: std::sync::Weak<File>,
    /// An eventfd that tells the threads when the command has ended.
    command_ended: Arc<OwnedFd>,
    output_threads: Vec<JoinHandle<()>>,
}

/// Returns once the command has ended, and nothing holds its output open.
pub(super) fn run(identity: Identity, sockets: Vec<UnixStream>) -> io::Result<()> {
    let [control, streams @ ..]: [UnixStream; SESSION_STREAMS] =
        sockets.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
    let host = Channel::from(OwnedFd::from(control));
    let Some(SessionRequest::Begin { command, now }) = host.receive_message() else {
        return Ok(());
    };
    correct_clock(now);
    let mut session = Session {
        host,
        monitor: start_monitor(identity, command)?,
        streams: Some(streams),
        terminal: Default::default(),
        command_ended: Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?),
        output_threads: Vec::new(),
    };
    let _ = session.serve();

    let Session { host, monitor, command_ended, output_threads, .. } = session;
    drop((host, monitor));
    rustix::io::write(&command_ended, &1_u64.to_ne_bytes())?;
    for thread in output_threads {
        let _ = thread.join();
    }
    Ok(())
}

fn correct_clock(hosts_time: SystemTime) {
    let is_close =
        SystemTime::now().duration_since(hosts_time).is_ok_and(|lead| lead < MAX_CLOCK_LEAD);
    if !is_close && let Ok(time) = hosts_time.duration_since(UNIX_EPOCH) {
        sys::set_clock(time);
    }
}

fn start_monitor(
    identity: Identity,
    command: Command,
) -> io::Result<Channel<MonitorRequest, MonitorReport>> {
    let (channel, monitors_end) = Channel::pair()?;
    if sys::fork()?.is_some() {
        return Ok(channel);
    }
    // SAFETY: this child never returns to the owners of the session's descriptors.
    unsafe { sys::close_all_but(monitors_end.as_fd().as_raw_fd()) };
    if limits::join().is_err() || become_user(identity.uid, identity.gid, &[]).is_err() {
        sys::exit(1);
    }
    monitor::run(command, monitors_end)
}

impl Session {
    /// Passes messages both ways, until the monitor or the host has gone.
    fn serve(&mut self) -> io::Result<()> {
        loop {
            let mut polled =
                [PollFd::new(&self.monitor, PollFlags::IN), PollFd::new(&self.host, PollFlags::IN)];
            let _ = poll(&mut polled, None);
            let [has_report, has_request] = polled.map(|source| !source.revents().is_empty());
            if has_report {
                let Some(report) = self.monitor.receive_message() else { return Ok(()) };
                self.host.send(&report)?;
            } else if has_request {
                let Some(request) = self.host.receive_message() else { return Ok(()) };
                self.handle(request)?;
            }
        }
    }

    fn handle(&mut self, request: SessionRequest) -> io::Result<()> {
        match request {
            SessionRequest::Launch(launch) => return self.launch(&launch),
            // If this fails, the monitor has ended, and its last report is still to be read.
            SessionRequest::Forward(request) => drop(self.monitor.send(&request)),
            SessionRequest::Resize(size) => {
                if let Some(master) = self.terminal.upgrade() {
                    let _ = size.apply(master.as_fd());
                }
            }
            SessionRequest::Begin { .. } => {}
        }
        Ok(())
    }

    fn launch(&mut self, launch: &Launch) -> io::Result<()> {
        let [terminal, input, output, errors] =
            self.streams.take().ok_or(io::ErrorKind::InvalidInput)?;
        if let Some(state) = &launch.terminal {
            self.connect_terminal(state, terminal)?;
        }
        let [has_input, has_output, has_errors] =
            launch.streams.map(|stream| stream == Stream::Pipe);
        let mut commands_ends = Vec::new();
        if has_input {
            let (read_end, write_end) = private_pipe()?;
            thread::Builder::new().spawn(move || copy_bytes(input, File::from(write_end)))?;
            commands_ends.push(read_end);
        }
        if has_output {
            commands_ends.push(self.connect_output(output)?);
        }
        if has_errors {
            let end = match commands_ends.last() {
                Some(output) if launch.joins_errors => output.try_clone()?,
                _ => self.connect_output(errors)?,
            };
            commands_ends.push(end);
        }
        let request =
            MonitorRequest::Launch { streams: launch.streams, foreground: launch.foreground };
        let descriptors: Vec<_> = commands_ends.iter().map(AsFd::as_fd).collect();
        self.monitor.send_with(&request, &descriptors)
    }

    fn connect_terminal(&mut self, state: &TerminalState, stream: UnixStream) -> io::Result<()> {
        self.monitor.send(&MonitorRequest::OpenTerminal)?;
        let master = self.monitor.receive()?.and_then(|(_, mut descriptors)| descriptors.pop());
        let master = Arc::new(File::from(master.ok_or(io::ErrorKind::UnexpectedEof)?));
        state.apply(master.as_fd())?;
        self.terminal = Arc::downgrade(&master);
        let (keys, for_keys) = (stream.try_clone()?, master.clone());
        thread::Builder::new().spawn(move || copy_bytes(keys, &*for_keys))?;
        self.start_output(master, stream)
    }

    /// Returns the command's end of a new pipe.
    fn connect_output(&mut self, stream: UnixStream) -> io::Result<OwnedFd> {
        let (read_end, write_end) = private_pipe()?;
        self.start_output(Arc::new(read_end.into()), stream)?;
        Ok(write_end)
    }

    fn start_output(&mut self, source: Arc<File>, stream: UnixStream) -> io::Result<()> {
        let command_ended = self.command_ended.clone();
        let thread = thread::Builder::new().spawn(move || {
            let _ = send_output(&source, &stream, command_ended.as_fd());
            let _ = stream.shutdown(std::net::Shutdown::Write);
        })?;
        self.output_threads.push(thread);
        Ok(())
    }
}
