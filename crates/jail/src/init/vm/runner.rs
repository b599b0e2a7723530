//! The process that runs a virtual machine, and the only one that reads the guest's frames.

use std::{
    fs::File,
    io::{self, Write},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use common::{Context, Error, Result};
use rustix::{
    process::{self, Pid, Signal, WaitOptions, WaitStatus},
    thread,
};

use super::{hypervisor, stand_in};
use crate::{
    channel::Channel,
    messages::{Command, Hardware},
    spawn::raise_open_file_limit,
    sys::{self, SignalSet},
    vm::{
        multiplexer::Multiplexer,
        protocol::{Purpose, RunnerRequest, SESSION_STREAMS},
        streams::{Side, Streams},
    },
};

/// The runner's id in its jail, where it is the first process that init starts.
pub(in crate::init) const PID: u32 = 2;

/// Forks the runner. `descriptors` are its channel to the supervisor, and the pipe for its log.
pub(in crate::init) fn start(hardware: Hardware, descriptors: [OwnedFd; 2]) -> Result<Pid> {
    if let Some(pid) = sys::fork().cannot("start the virtual machine")? {
        return Ok(pid);
    }
    // SAFETY: this child never returns to the owners of init's descriptors.
    unsafe { sys::close_all_except(&mut descriptors.each_ref().map(AsRawFd::as_raw_fd)) };
    let _ = thread::set_name(c"cofferdam-vm");
    let [requests, log] = descriptors;
    if let Err(error) = run(hardware, &requests.into(), &log) {
        let _ = writeln!(File::from(log), "{error}");
    }
    sys::exit(1)
}

/// Returns once the machine, or the supervisor, has ended.
fn run(hardware: Hardware, requests: &Channel<(), RunnerRequest>, log: &OwnedFd) -> Result<()> {
    // virtiofsd keeps a descriptor for each file that the guest remembers.
    raise_open_file_limit();
    let child_signals = SignalSet::only(Signal::CHILD).open_signalfd().cannot("watch for exits")?;
    let hypervisor = hypervisor::start(hardware, log)?;
    let mut multiplexer =
        Multiplexer::new(hypervisor.link, Side::Host).cannot("reach the guest")?;
    loop {
        let turn = match multiplexer.turn([requests.as_fd(), child_signals.as_fd()]) {
            Err(error) if error.kind() != io::ErrorKind::InvalidData => {
                // QEMU has closed the link, and so is about to end.
                let ended =
                    process::waitpid(hypervisor.processes.last().copied(), WaitOptions::empty());
                return ended.ok().flatten().map_or(Ok(()), |(_, status)| check_signal(status));
            }
            turn => turn.cannot("read from the guest")?,
        };
        let [has_request, has_exit] = turn.is_ready;
        if has_exit {
            sys::discard_signal(&child_signals);
            while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
                if hypervisor.processes.contains(&pid) {
                    return check_signal(status);
                }
            }
        }
        if has_request {
            let Ok(Some((request, descriptors))) = requests.receive() else { return Ok(()) };
            handle_request(request, descriptors, &mut multiplexer.streams);
        }
    }
}

/// Fails if a signal has ended one of the hypervisor's programs, which then has not said why.
fn check_signal(status: WaitStatus) -> Result<()> {
    match status.terminating_signal() {
        Some(signal) => Err(Error::new(format!("the hypervisor was ended by signal {signal}"))),
        None => Ok(()),
    }
}

fn handle_request(request: RunnerRequest, mut descriptors: Vec<OwnedFd>, streams: &mut Streams) {
    match request {
        RunnerRequest::Open(purpose) => streams.open(purpose, descriptors),
        RunnerRequest::Start(command) => {
            // If this fails, the console finds its channel closed.
            if let Some(console) = descriptors.pop() {
                let _ = start_stand_in(command, console, streams);
            }
        }
    }
}

fn start_stand_in(command: Command, console: OwnedFd, streams: &mut Streams) -> io::Result<()> {
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..SESSION_STREAMS {
        let (near_end, far_end) = UnixStream::pair()?;
        ours.push(near_end.into());
        theirs.push(far_end);
    }
    if sys::fork()?.is_some() {
        streams.open(Purpose::Session, ours);
        return Ok(());
    }
    let mut kept: Vec<_> = theirs.iter().map(AsRawFd::as_raw_fd).collect();
    kept.push(console.as_raw_fd());
    // SAFETY: this child never returns to the owners of the runner's descriptors.
    unsafe { sys::close_all_except(&mut kept) };
    if let Ok(sockets) = theirs.try_into() {
        let _ = stand_in::run(command, console.into(), sockets);
    }
    sys::exit(0)
}
