//! The parent of one command. As a shell would, it leads the session, hands over the terminal,
//! passes signals on, and reports when the command stops or ends.
//!
//! The command cannot lead the session itself: the kernel ignores Ctrl-Z in an orphaned group.

use std::{
    ffi::OsStr,
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Stdio,
};

use common::{Context, Error};
use rustix::{
    event::{PollFd, PollFlags},
    process::{self, Pid, Resource, Rlimit, Signal, WaitOptions},
    pty::{self, OpenptFlags},
    termios::{tcgetpgrp, tcsetpgrp},
};

use super::descendants;
use crate::{
    channel::Channel,
    heap::poll_and_trim_heap,
    messages::{Command, MonitorReport, MonitorRequest, OWN_FAILURE_STATUS, Stream},
    sys::{self, SignalSet},
};

// A shell gives these statuses for the same failures.
const NOT_EXECUTABLE_STATUS: u8 = 126;
const NOT_FOUND_STATUS: u8 = 127;

struct Monitor {
    /// The channel to the console.
    session: Channel<MonitorReport, MonitorRequest>,
    /// The command's end of its private terminal, if the console has asked for one.
    terminal: Option<OwnedFd>,
    /// Whether it adopts the command's orphans, so that it can kill them too.
    is_tracking: bool,
}

/// Makes this fork of init the monitor of `command`. Like init it blocks every signal, so from
/// inside the jail only SIGKILL ends it.
pub(crate) fn run(command: Command, session: Channel<MonitorReport, MonitorRequest>) -> ! {
    let mut monitor = Monitor { session, terminal: None, is_tracking: false };
    let last_report = monitor.serve(&command).unwrap_or_else(|error| MonitorReport::NotStarted {
        status: OWN_FAILURE_STATUS,
        error: Error::os("start the command", error),
    });
    // The terminal closes first, so that a console that has the report finds it closed.
    drop(monitor.terminal);
    let _ = monitor.session.send(&last_report);
    sys::exit(0)
}

impl Monitor {
    /// Runs the command once the console asks for it, and returns how it ended.
    fn serve(&mut self, command: &Command) -> io::Result<MonitorReport> {
        process::setsid()?;
        loop {
            match self.session.receive()? {
                Some((MonitorRequest::OpenTerminal, _)) => self.open_terminal()?,
                Some((MonitorRequest::Track, _)) => {
                    process::set_child_subreaper(Some(process::getpid()))?;
                    self.is_tracking = true;
                }
                Some((MonitorRequest::Launch { streams, foreground }, pipes)) => {
                    return self.run_command(command, streams, pipes, foreground);
                }
                _ => sys::exit(0),
            }
        }
    }

    /// Gives this session a new controlling terminal, and sends the console its master end.
    fn open_terminal(&mut self) -> io::Result<()> {
        let (master, terminal) = open_controlling_terminal()?;
        self.session.send_with(&MonitorReport::Terminal, &[master.as_fd()])?;
        self.terminal = Some(terminal);
        Ok(())
    }

    fn run_command(
        &self,
        command: &Command,
        streams: [Stream; 3],
        pipes: Vec<OwnedFd>,
        foreground: bool,
    ) -> io::Result<MonitorReport> {
        let Some((program, arguments)) = command.arguments.split_first() else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        if let Err(error) = process::chdir(&command.folder).cannot_at("enter", &command.folder) {
            let error = error.hint("it is hidden or was removed inside; start from another folder");
            return Ok(MonitorReport::NotStarted { status: OWN_FAILURE_STATUS, error });
        }
        let mut builder = std::process::Command::new(program);
        builder.args(arguments).process_group(0);
        builder.env_clear().envs(command.environment.iter().cloned());
        self.connect_streams(&mut builder, streams, pipes)?;

        let terminal_to_take = match &self.terminal {
            Some(terminal) if foreground => Some(terminal.try_clone()?),
            _ => None,
        };
        let open_files =
            Rlimit { current: command.open_files, ..process::getrlimit(Resource::Nofile) };
        // SAFETY: `before_exec` makes only system calls, in the fork of a process with one thread.
        unsafe { builder.pre_exec(move || before_exec(terminal_to_take.as_ref(), open_files)) };
        let spawned = builder.spawn();
        // The builder holds the command's pipes, which must close when the command closes them.
        drop(builder);
        match spawned {
            Ok(child) => self.supervise(Pid::from_child(&child)),
            Err(error) => Ok(not_started(program, error)),
        }
    }

    fn connect_streams(
        &self,
        builder: &mut std::process::Command,
        streams: [Stream; 3],
        pipes: Vec<OwnedFd>,
    ) -> io::Result<()> {
        let mut pipes = pipes.into_iter();
        let mut open = |stream| match (stream, &self.terminal) {
            (Stream::Terminal, Some(terminal)) => terminal.try_clone().map(Stdio::from),
            (Stream::Pipe, _) => Ok(pipes.next().map_or_else(Stdio::null, Stdio::from)),
            _ => Ok(Stdio::null()),
        };
        let [stdin, stdout, stderr] = streams;
        builder.stdin(open(stdin)?);
        builder.stdout(open(stdout)?);
        builder.stderr(open(stderr)?);
        Ok(())
    }

    /// Reports the command's stops and handles the console's requests, until the command ends.
    fn supervise(&self, child: Pid) -> io::Result<MonitorReport> {
        let child_signals = SignalSet::only(Signal::CHILD).open_signalfd()?;
        if self.is_tracking {
            let _ = self.session.send(&MonitorReport::Started { pid: child.as_raw_pid() as u32 });
        }
        loop {
            if let Some(status) = self.check_child(child)? {
                return Ok(MonitorReport::Exited { status });
            }
            let mut polled = [
                PollFd::new(&self.session, PollFlags::IN),
                PollFd::new(&child_signals, PollFlags::IN),
            ];
            let _ = poll_and_trim_heap(&mut polled, None);
            sys::discard_signal(&child_signals);
            let has_request = !polled[0].revents().is_empty();
            if has_request && let Some(status) = self.handle_request(child) {
                return Ok(MonitorReport::Exited { status });
            }
        }
    }

    /// Reports each stop since the last call. Returns the command's status if it has ended.
    fn check_child(&self, child: Pid) -> io::Result<Option<u8>> {
        let options = WaitOptions::NOHANG | WaitOptions::UNTRACED;
        while let Some((pid, change)) = process::wait(options)? {
            // Any other is an orphan that was adopted.
            if pid != child {
                continue;
            }
            if let Some(status) = change.exit_status() {
                return Ok(Some(status as u8));
            }
            if let Some(signal) = change.terminating_signal() {
                return Ok(Some((128 + signal) as u8));
            }
            if let Some(signal) = change.stopping_signal() {
                self.session.send(&MonitorReport::Stopped { signal })?;
            }
        }
        Ok(None)
    }

    /// Returns the command's status if the request has ended it.
    fn handle_request(&self, child: Pid) -> Option<u8> {
        // An interactive shell moves to a process group of its own making.
        let child_group = process::getpgid(Some(child)).unwrap_or(child);
        match self.session.receive_message() {
            Some(MonitorRequest::Signal { number, group }) => {
                let signal = Signal::from_named_raw(number)?;
                if group {
                    let _ = process::kill_process_group(child_group, signal);
                } else {
                    let _ = process::kill_process(child, signal);
                }
            }
            Some(MonitorRequest::Resume { foreground }) => {
                // If another group has the terminal, the command has given it to one of its jobs.
                if let Some(terminal) = &self.terminal
                    && foreground
                    && tcgetpgrp(terminal) == Ok(process::getpid())
                {
                    let _ = tcsetpgrp(terminal, child_group);
                }
                let _ = process::kill_process_group(child_group, Signal::CONT);
            }
            Some(MonitorRequest::KillDescendants) => {
                let _ = process::kill_process_group(child_group, Signal::KILL);
                descendants::kill_and_reap();
                return Some(128 + libc::SIGKILL as u8);
            }
            // The console has gone, so hang up as a terminal would.
            _ => {
                let _ = process::kill_process_group(child_group, Signal::HUP);
                let _ = process::kill_process_group(child_group, Signal::CONT);
                sys::exit(0)
            }
        }
        None
    }
}

/// Gives the session that this process leads a new terminal. Returns its master end, and then the other.
pub(super) fn open_controlling_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags)?;
    pty::unlockpt(&master)?;
    let terminal = pty::ioctl_tiocgptpeer(&master, flags)?;
    process::ioctl_tiocsctty(&terminal)?;
    Ok((master, terminal))
}

/// Runs in the command's process between fork and exec, so it must not allocate or lock.
pub(super) fn before_exec(
    terminal_to_take: Option<&OwnedFd>,
    open_files: Rlimit,
) -> io::Result<()> {
    if let Some(terminal) = terminal_to_take {
        // Taking the terminal from the background raises SIGTTOU, unless that is blocked.
        SignalSet::all().set_as_mask();
        tcsetpgrp(terminal, process::getpid())?;
    }
    let _ = process::setrlimit(Resource::Nofile, open_files);
    SignalSet::empty().set_as_mask();
    Ok(())
}

/// Explains why `program` could not be run.
fn not_started(program: &OsStr, error: io::Error) -> MonitorReport {
    let program = program.to_string_lossy();
    if error.kind() != io::ErrorKind::NotFound {
        let error =
            Error::os(format!("run {program}"), error).hint("check that it is an executable file");
        return MonitorReport::NotStarted { status: NOT_EXECUTABLE_STATUS, error };
    }
    let hint = if program.contains(' ') {
        "give the command as separate words, or run a shell: `-- sh -c 'COMMAND'`"
    } else {
        "check its name; a program outside the system and your toolchains needs `--read FOLDER`"
    };
    let error = Error::new(format!("{program}: command not found")).hint(hint);
    MonitorReport::NotStarted { status: NOT_FOUND_STATUS, error }
}
