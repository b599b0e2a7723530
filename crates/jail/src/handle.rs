//! The supervisor's handle to a jail.
//!
//! A jail starts in four steps: [`Jail::begin`], [`Jail::mount`] any number of times,
//! [`Jail::seal`] and [`Jail::watch`]. Only the last waits for init, so init builds the jail while
//! the supervisor prepares the files.

use std::{
    fs::{self, File},
    io,
    net::{TcpListener, UdpSocket},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::PathBuf,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use common::{Context, Error, Result};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
    process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal},
    thread::{sched_getaffinity, sched_getcpu, sched_setaffinity},
};

use crate::{
    channel::Channel,
    device_copy, diagnosis,
    identity::Identity,
    idmapped_mount::RootAsNobody,
    layout::{Action, Layout, Owner},
    limits::{Cgroups, Denial, Enforcement, Limits, Watchdog, WatchdogInputs},
    messages::{Command, Hardware, InitRequest, InitResponse, Settings, WatchdogRequest},
    mount_table::MountTable,
    socket_owner, spawn,
};

/// One message can carry at most 253 descriptors.
const MAX_MOUNTS_PER_MESSAGE: usize = 200;
/// How long init is given to kill the other processes, before it is killed itself.
const KILL_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };
/// How long a start waits for the kernel to free the namespace of an earlier jail.
const NAMESPACE_TIMEOUT: Duration = Duration::from_secs(2);

type InitChannel = Channel<InitRequest, InitResponse>;

/// The sockets that are a jail's only ways out. They belong to its network namespace, and the
/// gateway serves them from outside.
pub struct Listeners {
    /// Every name look-up arrives here. A jail on another machine has no socket here.
    pub dns: Option<UdpSocket>,
    /// Every TCP connection to another machine arrives at one of these. Without nftables there are
    /// none.
    pub redirected: Vec<TcpListener>,
}

/// A jail, as its supervisor sees it.
///
/// Dropping it ends every process inside. So does the end of the thread that started it.
pub struct Jail {
    // This is dropped before the cgroups, which can be removed only once init has gone.
    init: InitProcess,
    channel: Mutex<InitChannel>,
    cgroups: Cgroups,
    limits: Limits,
    /// The jail's `/`, once it is sealed.
    root: Option<OwnedFd>,
    /// The jail's `/proc`, once it is sealed.
    proc: Option<OwnedFd>,
    /// Present only if root started the jail.
    root_as_nobody: Option<RootAsNobody>,
    /// Init's requests to the watchdog arrive here. The watchdog takes the channel over.
    watchdog_requests: Option<Channel<bool, WatchdogRequest>>,
    has_seccomp_listener: bool,
    allows_perf: bool,
}

struct InitProcess {
    pid: Pid,
    pidfd: OwnedFd,
}

impl Drop for InitProcess {
    fn drop(&mut self) {
        // When process 1 dies, the kernel kills the rest of its namespace, and it is reaped last.
        let _ = pidfd_send_signal(&self.pidfd, Signal::KILL);
        spawn::reap(self.pid);
    }
}

impl Jail {
    /// Starts init, which builds what it can while the caller prepares the files. Also returns the
    /// host's mounts, which are read meanwhile.
    pub fn begin(limits: Limits) -> Result<(Self, MountTable)> {
        Self::begin_with(limits, false)
    }

    /// Works like [`begin`](Self::begin), for a jail that is to hold a virtual machine. Its layout must
    /// [`nest`](Layout::nest) the sandbox's root.
    pub fn begin_for_vm(limits: Limits) -> Result<(Self, MountTable)> {
        Self::begin_with(limits, true)
    }

    fn begin_with(limits: Limits, holds_vm: bool) -> Result<(Self, MountTable)> {
        let identity = Identity::current();
        let (channel, inits_channel) = Channel::pair().cannot("create a socket")?;
        let pid = start_init(inits_channel.as_fd()).map_err(diagnosis::namespace_refused)?;
        let pidfd = pidfd_open(pid, PidfdFlags::empty()).cannot("watch the sandbox's init")?;
        let init = InitProcess { pid, pidfd };
        drop(inits_channel);
        move_to_another_cpu(pid)?;
        identity.map_in_namespace(pid).map_err(diagnosis::namespace_refused)?;
        // If the whole machine runs out of memory, the kernel should kill the sandbox first.
        let _ = fs::write(format!("/proc/{pid}/oom_score_adj"), "500");

        let mounts = MountTable::read()?;
        let (cgroups, join_files) = Cgroups::create(&limits, &mounts, pid);
        let (watchdog_requests, inits_requests) = Channel::pair().cannot("create a socket")?;
        let mut jail = Self {
            init,
            channel: Mutex::new(channel),
            cgroups,
            limits,
            root: None,
            proc: None,
            root_as_nobody: None,
            watchdog_requests: Some(watchdog_requests),
            has_seccomp_listener: false,
            allows_perf: false,
        };
        let settings = Settings {
            identity,
            memory: limits.memory,
            max_tasks: limits.max_tasks(),
            cpus: limits.choose_cpus()?,
            holds_vm,
        };
        let mut descriptors = vec![inits_requests.as_fd()];
        descriptors.extend(join_files.iter().map(AsFd::as_fd));
        jail.send(&InitRequest::Begin(settings), &descriptors)?;
        if identity.started_by_root {
            jail.root_as_nobody = Some(RootAsNobody::new().map_err(diagnosis::namespace_refused)?);
        }
        Ok((jail, mounts))
    }

    /// Says which limits the kernel enforces exactly for this jail.
    pub fn enforcement(&self) -> Enforcement {
        self.cgroups.enforcement(&self.limits)
    }

    /// Sends init the steps that were added to `layout` since the last call. It does not wait for
    /// init to carry them out.
    pub fn mount(&self, layout: &mut Layout) -> Result<()> {
        let mut steps = Vec::new();
        let mut mapped_mounts = Vec::new();
        let mut pending = std::mem::take(&mut layout.steps).into_iter().peekable();
        while let Some(mut step) = pending.next() {
            if let Some(root_as_nobody) = &self.root_as_nobody
                && let Action::Host { owner, is_mapped, .. } = &mut step.action
                && *owner != Owner::System
            {
                mapped_mounts.push(root_as_nobody.mount(&step.path, *owner)?);
                *is_mapped = true;
            }
            if self.root_as_nobody.is_some()
                && let Action::Device { is_copied, .. } = &mut step.action
            {
                mapped_mounts.push(device_copy::for_nobody(&step.path)?);
                *is_copied = true;
            }
            steps.push(step);
            if mapped_mounts.len() == MAX_MOUNTS_PER_MESSAGE || pending.peek().is_none() {
                let descriptors: Vec<_> = mapped_mounts.iter().map(AsFd::as_fd).collect();
                self.send(&InitRequest::Mount(std::mem::take(&mut steps)), &descriptors)?;
                mapped_mounts.clear();
            }
        }
        Ok(())
    }

    /// Lets commands measure their own processes with performance counters. Call it before `seal`.
    pub fn allow_perf(&mut self) {
        self.allows_perf = true;
    }

    /// Tells init to enter the new root and give up its rights. It does not wait for that.
    pub fn seal(&self) -> Result<()> {
        // `begin` kept init off one CPU, and commands would inherit that.
        if let Ok(all_cpus) = sched_getaffinity(None) {
            let _ = sched_setaffinity(Some(self.init.pid), &all_cpus);
        }
        self.send(&InitRequest::Seal { allows_perf: self.allows_perf }, &[])
    }

    /// Waits until the jail is sealed, and starts watching its limits.
    ///
    /// The size of the host's folders `writable_folders` counts against the disk limit.
    pub fn watch(
        &mut self,
        writable_folders: Vec<PathBuf>,
        on_denial: impl Fn(Denial) + Send + Sync + 'static,
    ) -> Result<(Listeners, Watchdog)> {
        let (response, descriptors) = receive_response(&*self.lock_channel()?)?;
        let InitResponse::Sealed { has_seccomp_listener, helper } = response else {
            return Err(init_has_ended());
        };
        self.has_seccomp_listener = has_seccomp_listener;

        // `InitResponse::Sealed` gives the order of the descriptors.
        let mut descriptors = descriptors.into_iter();
        let mut next_descriptor = || descriptors.next().ok_or_else(init_has_ended);
        self.root = Some(next_descriptor()?);
        let proc = self.proc.insert(next_descriptor()?);
        let inputs = WatchdogInputs {
            proc: proc.try_clone().cannot("watch the sandbox's processes")?,
            system_v_segments: File::from(next_descriptor()?),
            tmpfs: next_descriptor()?,
            counters: self.cgroups.counters(),
            init: self.init.pidfd.try_clone().cannot("watch the sandbox's init")?,
            requests: self.watchdog_requests.take().ok_or_else(init_has_ended)?,
            writable_folders,
            helper,
        };
        let dns = Some(UdpSocket::from(next_descriptor()?));
        let redirected = descriptors.map(TcpListener::from).collect();

        let watchdog = Watchdog::start(self.limits, self.enforcement(), inputs, on_denial)?;
        Ok((Listeners { dns, redirected }, watchdog))
    }

    /// Says what does not work in this jail, if anything, and how to fix it. Call it after `watch`.
    pub fn limitation(&self) -> Option<Error> {
        if self.has_seccomp_listener { None } else { Some(diagnosis::no_seccomp_listener()) }
    }

    /// Creates the monitor of a command. The command itself starts when the
    /// [`Console`](crate::Console) at the other end of `session` attaches.
    pub fn start_command(&self, command: Command, session: BorrowedFd<'_>) -> Result<()> {
        self.request(&InitRequest::Start(command), &[session])?;
        Ok(())
    }

    /// Starts the runner of a virtual machine. The jail ends when that does.
    pub(crate) fn start_vm(&self, hardware: Hardware, descriptors: [OwnedFd; 2]) -> Result<()> {
        self.request(&InitRequest::StartVm(hardware), &descriptors.each_ref().map(AsFd::as_fd))?;
        Ok(())
    }

    /// Returns a new TCP socket of the jail's network namespace, to bind or connect from outside.
    pub fn tcp_socket(&self, ipv6: bool) -> Result<OwnedFd> {
        let mut descriptors = self.request(&InitRequest::Socket { ipv6 }, &[])?;
        descriptors.pop().ok_or_else(init_has_ended)
    }

    /// Describes the process that has a `tcp` or `udp` socket on this port. The text is untrusted.
    pub fn describe_socket_owner(&self, protocol: &str, port: u16) -> Option<String> {
        socket_owner::describe(self.proc.as_ref()?.as_fd(), protocol, port)
    }

    /// Returns the root as commands see it, once the jail is sealed. All beneath it is untrusted.
    pub fn root(&self) -> Option<BorrowedFd<'_>> {
        self.root.as_ref().map(AsFd::as_fd)
    }

    /// Returns a descriptor that becomes readable once init, and so everything inside, has ended.
    pub fn exit_descriptor(&self) -> BorrowedFd<'_> {
        self.init.pidfd.as_fd()
    }

    /// Sends SIGTERM to every process inside.
    pub fn terminate(&self) {
        let _ = self.send(&InitRequest::Terminate, &[]);
    }

    /// Kills every process inside, and returns once none of them can write another byte.
    pub fn kill(&self) {
        // Killing init would also do, but means waiting while the kernel unmounts, which is slow.
        if self.ask_init_to_kill_all() {
            return;
        }
        let _ = pidfd_send_signal(&self.init.pidfd, Signal::KILL);
        wait_until_readable(self.init.pidfd.as_fd(), None);
    }

    /// Returns false if init is busy or does not confirm in time.
    fn ask_init_to_kill_all(&self) -> bool {
        let Ok(channel) = self.channel.try_lock() else { return false };
        if channel.send(&InitRequest::KillAll).is_err() {
            return false;
        }
        if !wait_until_readable(channel.as_fd(), Some(&KILL_TIMEOUT)) {
            return false;
        }
        matches!(channel.receive_message(), Some(InitResponse::Done))
    }

    /// Sends a request without waiting for a response.
    fn send(&self, request: &InitRequest, descriptors: &[BorrowedFd<'_>]) -> Result<()> {
        let channel = self.lock_channel()?;
        if channel.send_with(request, descriptors).is_err() {
            // Init has ended, and its last response may say why.
            receive_response(&channel)?;
            return Err(init_has_ended());
        }
        Ok(())
    }

    /// Sends a request, and returns the descriptors of its response.
    fn request(
        &self,
        request: &InitRequest,
        descriptors: &[BorrowedFd<'_>],
    ) -> Result<Vec<OwnedFd>> {
        let channel = self.lock_channel()?;
        // If this fails, init has ended, and its last response may say why.
        let _ = channel.send_with(request, descriptors);
        let (_, descriptors) = receive_response(&channel)?;
        Ok(descriptors)
    }

    fn lock_channel(&self) -> Result<MutexGuard<'_, InitChannel>> {
        self.channel.lock().map_err(|_| init_has_ended())
    }
}

/// The kernel counts a user namespace for a moment after its last process has gone. So a start at the
/// limit on those waits briefly, in case a jail has just ended.
fn start_init(channel: BorrowedFd<'_>) -> io::Result<Pid> {
    let deadline = Instant::now() + NAMESPACE_TIMEOUT;
    loop {
        match spawn::start_init(channel) {
            Err(error)
                if error.raw_os_error() == Some(libc::ENOSPC) && Instant::now() < deadline =>
            {
                std::thread::sleep(NAMESPACE_TIMEOUT / 100);
            }
            result => return result,
        }
    }
}

/// The scheduler tends to queue init behind its busy parent, even while another CPU is idle.
fn move_to_another_cpu(init: Pid) -> Result<()> {
    let mut other_cpus = sched_getaffinity(None).cannot("list the CPUs")?;
    other_cpus.unset(sched_getcpu());
    // This fails if there is only one CPU.
    let _ = sched_setaffinity(Some(init), &other_cpus);
    Ok(())
}

/// Returns false if the time ran out first.
fn wait_until_readable(descriptor: BorrowedFd<'_>, timeout: Option<&Timespec>) -> bool {
    retry_on_intr(|| poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], timeout)) == Ok(1)
}

fn receive_response(channel: &InitChannel) -> Result<(InitResponse, Vec<OwnedFd>)> {
    match channel.receive().cannot("read from the sandbox's init")? {
        Some((InitResponse::Failed(error), _)) => Err(error),
        Some(response) => Ok(response),
        None => Err(init_has_ended()),
    }
}

fn init_has_ended() -> Error {
    Error::new("the sandbox's init has ended")
        .hint("try again, with more memory if the limit is very small")
}
