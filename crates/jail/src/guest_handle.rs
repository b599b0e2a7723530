//! The supervisor's handle to the guest of a virtual machine.
//!
//! The guest is untrusted, and may answer anything or nothing. So every wait here has a time limit, and
//! after the boot an answer is a single byte.

use std::{
    fs::File,
    io::{self, Read},
    net::Shutdown,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use common::{Context, Error, Result};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    net::sockopt::{self, Timeout},
};

use crate::{
    channel::Channel,
    console::private_pipe,
    handle::Jail,
    limits::ExceededLimit,
    messages::{Command, Hardware},
    vm::protocol::{GuestSettings, HIT_MEMORY, HIT_PROCESSES, Purpose, RunnerRequest},
};

/// How much of the end of the machine's log is kept while it boots.
const MAX_LOG_BYTES: usize = 4096;

/// How long a guest may take.
#[derive(Clone, Copy)]
pub struct GuestTimeouts {
    /// From QEMU's start until commands can run.
    pub boot: Duration,
    /// To answer a request.
    pub request: Duration,
}

/// Why a guest has not come up.
pub enum BootFailure {
    /// The time has run out. This is the end of the machine's log, and is untrusted.
    TimedOut(String),
    /// The machine has ended. This too is the end of its log.
    Ended(String),
    /// Something else has failed.
    Other(Error),
}

impl From<Error> for BootFailure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// A guest that is ready to run commands. It ends with its jail.
pub struct Guest {
    runner: Mutex<Channel<RunnerRequest, ()>>,
    timeout: Duration,
    /// Set from a request that timed out until one is answered. Meanwhile none waits long.
    is_unresponsive: AtomicBool,
}

/// A guest whose processes are stopped. They continue when this is dropped.
pub struct FrozenGuest(UnixStream);

impl Guest {
    /// Starts a virtual machine in a sealed jail that [`Jail::begin_for_vm`] began, and waits for it.
    pub fn boot(
        jail: &Jail,
        hardware: Hardware,
        settings: &GuestSettings,
        timeouts: GuestTimeouts,
    ) -> Result<Self, BootFailure> {
        let (runner, runners_end) = Channel::pair().cannot("create a socket")?;
        let (log, logs_end) = private_pipe().cannot("create a pipe")?;
        jail.start_vm(hardware, [runners_end.into(), logs_end])?;
        let guest = Self {
            runner: Mutex::new(runner),
            timeout: timeouts.request,
            is_unresponsive: false.into(),
        };

        // If either step fails, the runner has ended, and the log says why.
        let mut log = BootLog { pipe: log.into(), tail: Vec::new() };
        let Ok(stream) = guest.open(Purpose::Boot, None) else { return Err(log.ended()) };
        let channel = Channel::<GuestSettings, Result<()>>::from(OwnedFd::from(stream));
        let _ = channel.send(settings);

        if !log.follow_until_readable(Some(channel.as_fd()), Instant::now() + timeouts.boot) {
            return Err(BootFailure::TimedOut(log.text()));
        }
        match channel.receive_message() {
            Some(Ok(())) => Ok(guest),
            Some(Err(error)) => Err(error.into()),
            None => Err(log.ended()),
        }
    }

    /// Works like [`Jail::start_command`], for a command that is to run in the guest.
    pub fn start_command(&self, command: Command, session: BorrowedFd<'_>) -> Result<()> {
        self.send(&RunnerRequest::Start(command), &[session]).map_err(|_| has_ended())
    }

    /// Connects the stream socket `socket` to a port of the guest's loopback.
    pub fn connect(&self, port: u16, socket: BorrowedFd<'_>) -> io::Result<()> {
        let stream = self.open(Purpose::Connect { port }, Some(socket))?;
        read_answer(&stream).map_err(|_| io::ErrorKind::ConnectionRefused)?;
        Ok(())
    }

    /// Leads a port of the guest's loopback to the same port of the jail's.
    pub fn expose(&self, port: u16) -> Result<()> {
        self.ask(Purpose::Expose { port }).map_err(|_| {
            Error::new(format!("cannot listen on port {port} in the virtual machine"))
                .hint("stop the server that has that port inside")
        })?;
        Ok(())
    }

    /// Asks the guest to stop its processes. Returns `None` if it does not confirm that.
    pub fn freeze(&self) -> Option<FrozenGuest> {
        let stream = self.open(Purpose::Freeze, None).ok()?;
        self.await_answer(&stream).ok()?;
        Some(FrozenGuest(stream))
    }

    /// Lists the limits that the guest says it has hit since the last call. Returns `None` if it does
    /// not answer.
    pub fn exceeded_limits(&self) -> Option<Vec<ExceededLimit>> {
        let bits = self.ask(Purpose::Limits).ok()?;
        let all = [(HIT_MEMORY, ExceededLimit::Memory), (HIT_PROCESSES, ExceededLimit::Processes)];
        Some(all.into_iter().filter(|(bit, _)| bits & bit != 0).map(|(_, limit)| limit).collect())
    }

    /// Asks the guest to send SIGTERM to every process. It does not wait for that.
    pub fn terminate(&self) {
        let _ = self.open(Purpose::Terminate, None);
    }

    /// Asks the guest to kill every process and to write out what it has cached, and waits for that.
    pub fn stop(&self) {
        let _ = self.ask(Purpose::Stop);
    }

    fn ask(&self, purpose: Purpose) -> io::Result<u8> {
        self.await_answer(&self.open(purpose, None)?)
    }

    fn await_answer(&self, stream: &UnixStream) -> io::Result<u8> {
        if self.is_unresponsive.load(Ordering::Relaxed) {
            stream.set_read_timeout(Some(self.timeout / 10))?;
        }
        let answer = read_answer(stream);
        let has_timed_out =
            matches!(&answer, Err(error) if error.kind() == io::ErrorKind::WouldBlock);
        self.is_unresponsive.store(has_timed_out, Ordering::Relaxed);
        answer
    }

    /// Returns the first stream of a purpose. `second` is the socket that its second continues.
    fn open(&self, purpose: Purpose, second: Option<BorrowedFd<'_>>) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(self.timeout))?;
        ours.set_write_timeout(Some(self.timeout))?;
        let sockets: Vec<_> = std::iter::once(theirs.as_fd()).chain(second).collect();
        self.send(&RunnerRequest::Open(purpose), &sockets)?;
        Ok(ours)
    }

    fn send(&self, request: &RunnerRequest, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let runner = self.runner.lock().map_err(|_| io::ErrorKind::BrokenPipe)?;
        sockopt::set_socket_timeout(&*runner, Timeout::Send, Some(self.timeout))?;
        runner.send_with(request, descriptors)
    }
}

impl Drop for FrozenGuest {
    fn drop(&mut self) {
        // The guest ends the stream once it has forgotten the files that the host may have changed.
        let _ = self.0.shutdown(Shutdown::Write);
        let _ = read_answer(&self.0);
    }
}

fn read_answer(mut stream: &UnixStream) -> io::Result<u8> {
    let mut answer = [0];
    stream.read_exact(&mut answer)?;
    Ok(answer[0])
}

fn has_ended() -> Error {
    Error::new("the sandbox's virtual machine has ended").hint("start the sandbox again")
}

/// What QEMU, virtiofsd and the guest's console write. Nothing reads it after the boot, so a guest
/// cannot keep the supervisor busy with it.
struct BootLog {
    pipe: File,
    tail: Vec<u8>,
}

impl BootLog {
    /// Reads the log until `awaited` is readable or the log ends. Returns false if `deadline` came first.
    fn follow_until_readable(
        &mut self,
        awaited: Option<BorrowedFd<'_>>,
        deadline: Instant,
    ) -> bool {
        let mut buffer = [0; MAX_LOG_BYTES];
        while let Some(time_left) = deadline.checked_duration_since(Instant::now()) {
            let mut polled = vec![PollFd::new(&self.pipe, PollFlags::IN)];
            polled.extend(awaited.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
            let _ = poll(&mut polled, Timespec::try_from(time_left).ok().as_ref());
            if polled.get(1).is_some_and(|awaited| !awaited.revents().is_empty()) {
                return true;
            }
            if polled[0].revents().is_empty() {
                continue;
            }
            let Ok(length @ 1..) = self.pipe.read(&mut buffer) else { return true };
            self.tail.extend(&buffer[..length]);
            self.tail.drain(..self.tail.len().saturating_sub(MAX_LOG_BYTES));
        }
        false
    }

    /// Reads what is left in the log of a machine that has ended.
    fn ended(mut self) -> BootFailure {
        self.follow_until_readable(None, Instant::now() + Duration::from_secs(1));
        BootFailure::Ended(self.text())
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.tail).into_owned()
    }
}
