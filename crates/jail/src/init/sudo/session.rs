//! Serves one call of `sudo`. This fork of the launcher is the command's parent, and keeps the shim
//! and the command in step.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Command, Stdio},
};

use common::{Context, Error, Result};
use rustix::{
    event::{PollFd, PollFlags},
    process::{self, Pid, Resource, Rlimit, Signal, WaitOptions},
    termios::isatty,
};

use super::{
    accounts::Accounts,
    invocation::Invocation,
    kernel::ChangeUser,
    options::{Options, Task, USAGE},
    protocol::{EXITED, KILLED, STOPPED},
    request::Request,
    terminal::TerminalRelay,
};
use crate::{
    heap::poll_and_trim_heap,
    init::descendants,
    init::monitor::before_exec,
    sys::{self, SignalSet},
};

/// `sudo` gives this status for each failure of its own.
const FAILURE_STATUS: u8 = 1;
/// A shell and a container engine give this one for a program that they cannot find.
const NOT_FOUND_STATUS: u8 = 127;

/// A message to the shim.
type Report = [u8; 2];

/// Makes this fork of the launcher the session of the shim at the other end.
pub(super) fn run(mut shim: UnixStream, change_user: ChangeUser) -> ! {
    let Ok(request) = Request::receive(&shim) else { sys::exit(1) };
    let Ok(errors) = request.streams[2].try_clone() else { sys::exit(1) };
    let report = match start(request, change_user) {
        Ok(Some(running)) => {
            // Whoever reads the command's output waits until every copy of it is closed.
            drop(errors);
            running.supervise(&shim)
        }
        Ok(None) => [EXITED, 0],
        Err(Failure { error, status }) => {
            let hint = error.hint.as_ref().map(|hint| format!("{hint}\n")).unwrap_or_default();
            let _ = File::from(errors).write_all(format!("sudo: {error}\n{hint}").as_bytes());
            [EXITED, status]
        }
    };
    let _ = shim.write_all(&report);
    sys::exit(0)
}

/// Why no command was started, and the status to end with.
struct Failure {
    error: Error,
    status: u8,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, status: FAILURE_STATUS }
    }
}

/// Does what the request asks. Returns the command, if there is one to wait for.
fn start(mut request: Request, change_user: ChangeUser) -> Result<Option<Running>, Failure> {
    let options = Options::parse(std::mem::take(&mut request.arguments))?;
    let reply = match options.task {
        Task::Run => return run_command(request, &options, change_user),
        Task::Nothing => return Ok(None),
        Task::List => "You may run the following commands:\n    (ALL : ALL) NOPASSWD: ALL",
        Task::Help => USAGE,
        Task::Version => concat!("Sudo of cofferdam ", env!("CARGO_PKG_VERSION")),
    };
    let [_, output, _] = request.streams;
    let _ = writeln!(File::from(output), "{reply}");
    Ok(None)
}

fn run_command(
    request: Request,
    options: &Options,
    change_user: ChangeUser,
) -> Result<Option<Running>, Failure> {
    let invocation = Invocation::new(options, request.variables, &Accounts::read())?;
    process::setsid().cannot("start a session")?;
    process::umask(request.umask);
    process::fchdir(request.folder).cannot("enter the working folder")?;
    if let Some(folder) = &invocation.folder {
        process::chdir(folder).cannot_at("enter", folder)?;
    }
    change_user(invocation.uid, invocation.gid, &invocation.groups).cannot("change the user")?;

    let mut command = Command::new(&invocation.program);
    command.arg0(&invocation.arguments[0]).args(&invocation.arguments[1..]);
    command.env_clear().envs(&invocation.variables).process_group(0);
    let [input, output, _] = &request.streams;
    let is_interactive =
        request.is_in_foreground && !options.is_in_background && isatty(input) && isatty(output);
    let terminal =
        connect_streams(&mut command, request.streams, is_interactive).cannot("open a terminal")?;

    let terminal_to_take = terminal.as_ref().and_then(|relay| relay.inner.try_clone().ok());
    let open_files =
        Rlimit { current: Some(request.open_files), ..process::getrlimit(Resource::Nofile) };
    // SAFETY: `before_exec` makes only system calls, in the fork of a process with one thread.
    unsafe { command.pre_exec(move || before_exec(terminal_to_take.as_ref(), open_files)) };
    let child = command.spawn().map_err(|error| not_started(&invocation, options, error))?;
    // This process's own folder would otherwise keep a deleted one in use.
    let _ = process::chdir("/");
    if options.is_in_background {
        return Ok(None);
    }
    Ok(Some(Running { pid: Pid::from_child(&child), terminal }))
}

/// Gives the command the caller's streams, or for an interactive one a terminal in place of the caller's.
fn connect_streams(
    command: &mut Command,
    [input, output, errors]: [OwnedFd; 3],
    is_interactive: bool,
) -> io::Result<Option<TerminalRelay>> {
    if !is_interactive {
        command.stdin(input).stdout(output).stderr(errors);
        return Ok(None);
    }
    let relay = TerminalRelay::open(input, output)?;
    let errors = if isatty(&errors) { relay.inner.try_clone()? } else { errors };
    command.stdin(relay.inner.try_clone()?).stdout(relay.inner.try_clone()?);
    command.stderr(Stdio::from(errors));
    Ok(Some(relay))
}

fn not_started(invocation: &Invocation, options: &Options, error: io::Error) -> Failure {
    let program = invocation.program.display();
    if error.kind() != io::ErrorKind::NotFound {
        return Error::os(format!("run {program}"), error).into();
    }
    let status = if options.is_direct { NOT_FOUND_STATUS } else { FAILURE_STATUS };
    Failure { error: Error::new(format!("{program}: command not found")), status }
}

/// A command that has been started. It leads a process group.
struct Running {
    pid: Pid,
    terminal: Option<TerminalRelay>,
}

impl Running {
    /// Passes on signals, stops and the terminal's bytes, and returns how the command has ended.
    fn supervise(mut self, shim: &UnixStream) -> Report {
        let Ok(child_signals) = SignalSet::only(Signal::CHILD).open_signalfd() else {
            return self.kill();
        };
        loop {
            if let Some(report) = self.check_command(shim) {
                return report;
            }
            let mut polled =
                vec![PollFd::new(shim, PollFlags::IN), PollFd::new(&child_signals, PollFlags::IN)];
            polled.extend(self.terminal.iter().flat_map(TerminalRelay::sources));
            let _ = poll_and_trim_heap(&mut polled, None);
            let ready: Vec<_> = polled.iter().map(|source| !source.revents().is_empty()).collect();
            sys::discard_signal(&child_signals);
            if let Some(terminal) = &mut self.terminal {
                terminal.copy(&ready[2..]);
            }
            // The shim passes on every signal that it can catch, so it has gone only if it was killed.
            if ready[0] && self.forward_signal(shim).is_err() {
                return self.kill();
            }
        }
    }

    /// Tells the shim of each stop since the last call. Returns the last report if the command has ended.
    fn check_command(&mut self, mut shim: &UnixStream) -> Option<Report> {
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED;
        while let Ok(Some((_, change))) = process::waitpid(Some(self.pid), options) {
            if let Some(status) = change.exit_status() {
                return Some([EXITED, status as u8]);
            }
            if let Some(signal) = change.terminating_signal() {
                return Some([KILLED, signal as u8]);
            }
            if let Some(terminal) = &mut self.terminal {
                terminal.release_input();
            }
            // Whoever sends SIGSTOP to a server will continue it in the same way, past the shim.
            let has_terminal = self.terminal.is_some();
            if has_terminal || change.stopping_signal() != Some(libc::SIGSTOP) {
                let _ = shim.write_all(&[STOPPED, has_terminal.into()]);
            }
        }
        None
    }

    fn forward_signal(&mut self, mut shim: &UnixStream) -> io::Result<()> {
        let mut message = [0; 2];
        shim.read_exact(&mut message)?;
        let [number, is_in_foreground] = message;
        let Some(signal) = Signal::from_named_raw(number.into()) else { return Ok(()) };
        match (&mut self.terminal, signal) {
            (Some(terminal), Signal::WINCH) => {
                terminal.copy_size();
                return Ok(());
            }
            (Some(terminal), Signal::CONT) if is_in_foreground == 1 => terminal.take_input(),
            _ => {}
        }
        // These are requests to one program, and would kill its children.
        let _ = if [Signal::USR1, Signal::USR2, Signal::ALARM].contains(&signal) {
            process::kill_process(self.pid, signal)
        } else {
            process::kill_process_group(self.pid, signal)
        };
        Ok(())
    }

    fn kill(self) -> Report {
        // This comes first, since it finds a process by its parent.
        descendants::kill_and_reap();
        let _ = process::kill_process_group(self.pid, Signal::KILL);
        [KILLED, libc::SIGKILL as u8]
    }
}
