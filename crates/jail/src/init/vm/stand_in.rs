//! Stands in for the monitor of a command that runs in the guest.
//!
//! A console passes descriptors, and those cannot reach another kernel. So this process keeps the
//! command's ends of the pipes and of the terminal, and copies their bytes to and from the guest.

use std::{
    fs::File,
    io,
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    time::SystemTime,
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    process::{self, Signal},
    termios::{self, OptionalActions},
};

use crate::{
    channel::Channel,
    console::is_same_file,
    init::monitor::open_controlling_terminal,
    messages::{Command, MonitorReport, MonitorRequest, Stream},
    sys::{self, SignalSet},
    vm::{
        copying::{copy_bytes, receive_output},
        protocol::{Launch, SESSION_STREAMS, SessionRequest},
        terminal_state::{TerminalState, WindowSize},
    },
};

/// The channels to both sides.
struct Session {
    console: Channel<MonitorReport, MonitorRequest>,
    guest: Channel<SessionRequest, MonitorReport>,
}

/// A console's request to start its command.
struct Requested {
    launch: Launch,
    /// The command's ends of its pipes and of its terminal.
    pipes: Vec<OwnedFd>,
    terminal: Option<File>,
}

/// The threads that write out a command's output.
struct Outputs {
    threads: Vec<JoinHandle<()>>,
    /// Each thread holds a clone until it has written all that the command itself wrote.
    in_flight: mpsc::Sender<()>,
}

/// Returns once the command has ended, and nothing in the guest holds its output open.
pub(super) fn run(
    command: Command,
    console: Channel<MonitorReport, MonitorRequest>,
    [control, terminal_stream, pipe_streams @ ..]: [UnixStream; SESSION_STREAMS],
) -> io::Result<()> {
    process::setsid()?;
    let session = Arc::new(Session { console, guest: OwnedFd::from(control).into() });
    session.guest.send(&SessionRequest::Begin { command, now: SystemTime::now() })?;
    let Some(Requested { mut launch, pipes, terminal }) = session.wait_for_launch()? else {
        return Ok(());
    };

    let (in_flight, all_written) = mpsc::channel();
    let mut outputs = Outputs { threads: Vec::new(), in_flight };
    if let Some(terminal) = &terminal {
        launch.terminal = Some(connect_terminal(terminal, terminal_stream, &mut outputs)?);
    }
    launch.joins_errors = connect_pipes(launch.streams, pipes, pipe_streams, &mut outputs)?;
    session.guest.send(&SessionRequest::Launch(launch))?;
    let for_requests = session.clone();
    spawn(move || {
        let _ = for_requests.forward_requests(terminal.as_ref());
        // The real monitor then hangs up on the command.
        let _ = rustix::net::shutdown(&for_requests.guest, rustix::net::Shutdown::Write);
    })?;

    let Outputs { threads, in_flight } = outputs;
    drop(in_flight);
    session.forward_reports(&all_written);
    for thread in threads {
        let _ = thread.join();
    }
    Ok(())
}

impl Session {
    /// Serves the console until it asks for the command.
    fn wait_for_launch(&self) -> io::Result<Option<Requested>> {
        let mut terminal = None;
        while let Some((request, pipes)) = self.console.receive()? {
            match request {
                MonitorRequest::OpenTerminal => {
                    let (master, inner) = open_controlling_terminal()?;
                    self.console.send_with(&MonitorReport::Terminal, &[master.as_fd()])?;
                    terminal = Some(File::from(inner));
                }
                MonitorRequest::Launch { streams, foreground } => {
                    let launch =
                        Launch { streams, foreground, terminal: None, joins_errors: false };
                    return Ok(Some(Requested { launch, pipes, terminal }));
                }
                other => self.guest.send(&SessionRequest::Forward(other))?,
            }
        }
        Ok(None)
    }

    /// Passes on the console's requests and each change of the terminal's size, until the console goes.
    fn forward_requests(&self, terminal: Option<&File>) -> io::Result<()> {
        let resizes = SignalSet::only(Signal::WINCH).open_signalfd()?;
        loop {
            let mut polled =
                [PollFd::new(&self.console, PollFlags::IN), PollFd::new(&resizes, PollFlags::IN)];
            let _ = poll(&mut polled, None);
            let [has_request, has_resize] = polled.map(|source| !source.revents().is_empty());
            if has_resize {
                sys::discard_signal(&resizes);
                if let Some(Ok(size)) = terminal.map(|terminal| WindowSize::of(terminal.as_fd())) {
                    self.guest.send(&SessionRequest::Resize(size))?;
                }
            }
            if has_request {
                let Some(request) = self.console.receive_message() else { return Ok(()) };
                self.guest.send(&SessionRequest::Forward(request))?;
            }
        }
    }

    /// Passes on the monitor's reports. The last one waits until the command's output is written.
    fn forward_reports(&self, all_written: &mpsc::Receiver<()>) {
        while let Some(report) = self.guest.receive_message() {
            if matches!(report, MonitorReport::Exited { .. } | MonitorReport::NotStarted { .. }) {
                let _ = all_written.recv();
            }
            let _ = self.console.send(&report);
        }
        let _ = rustix::net::shutdown(&self.console, rustix::net::Shutdown::Both);
    }
}

/// Returns the state that the console has given the terminal. The guest's terminal gets that, and
/// does all the echoing and editing, so this one is made raw.
fn connect_terminal(
    terminal: &File,
    stream: UnixStream,
    outputs: &mut Outputs,
) -> io::Result<TerminalState> {
    let state = TerminalState::of(terminal.as_fd())?;
    let mut modes = termios::tcgetattr(terminal)?;
    modes.make_raw();
    termios::tcsetattr(terminal, OptionalActions::Now, &modes)?;

    outputs.start(stream.try_clone()?, terminal.try_clone()?)?;
    let keys = terminal.try_clone()?;
    spawn(move || {
        let _ = copy_bytes(keys, &stream);
        // The console has closed the terminal, so the guest closes its own.
        let _ = stream.shutdown(Shutdown::Both);
    })?;
    Ok(state)
}

/// Returns whether the output and the errors are one pipe.
fn connect_pipes(
    streams: [Stream; 3],
    pipes: Vec<OwnedFd>,
    [input_stream, output_stream, error_stream]: [UnixStream; 3],
    outputs: &mut Outputs,
) -> io::Result<bool> {
    let mut pipes = pipes.into_iter().map(File::from);
    let [input, output, errors] =
        streams.map(|stream| if stream == Stream::Pipe { pipes.next() } else { None });
    let joins_errors = match (&output, &errors) {
        (Some(output), Some(errors)) => is_same_file(output.as_fd(), errors.as_fd()),
        _ => false,
    };
    if let Some(input) = input {
        spawn(move || drop(copy_bytes(input, input_stream)))?;
    }
    if let Some(output) = output {
        outputs.start(output_stream, output)?;
    }
    if let Some(errors) = errors.filter(|_| !joins_errors) {
        outputs.start(error_stream, errors)?;
    }
    Ok(joins_errors)
}

impl Outputs {
    fn start(&mut self, stream: UnixStream, destination: File) -> io::Result<()> {
        let in_flight = self.in_flight.clone();
        self.threads.push(spawn(move || drop(receive_output(stream, destination, in_flight)))?);
        Ok(())
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().spawn(work)
}
