//! Watches a jail's limits from outside, with one thread for memory and processes and one for disk.
//!
//! Each thread sleeps for as long as the jail would need, at full speed, to use up its room.

use std::{
    collections::BTreeSet,
    fs::File,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use common::{Context, Result};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Signal, pidfd_send_signal},
};

use super::{
    cgroup::Counter,
    disk::DiskWatch,
    memory::{MemoryCheck, MemoryWatch},
    model::{Enforcement, ExceededLimit, Limits, OWN_TASKS},
};
use crate::{
    channel::Channel,
    denial::RefusedCall,
    freeze::Frozen,
    messages::WatchdogRequest,
    processes::{self, Process},
};

/// How fast one CPU is assumed to fill memory or the page cache.
const BYTES_PER_SECOND: f64 = 4e9;
const MIN_PAUSE: Duration = Duration::from_millis(3);
const MAX_PAUSE: Duration = Duration::from_millis(200);

/// Something that a jail has denied to a command.
#[derive(Debug)]
pub enum Denial {
    /// More of a resource than its limit.
    Limit(ExceededLimit),
    /// A system call.
    Call(RefusedCall),
}

/// What the watchdog needs to measure and to end a jail.
pub(crate) struct WatchdogInputs {
    /// The jail's `/proc`.
    pub proc: OwnedFd,
    /// The jail's `/proc/sysvipc/shm`.
    pub system_v_segments: File,
    /// The file system of the jail's `/dev/shm` and `/run`.
    pub tmpfs: OwnedFd,
    pub counters: Vec<Counter>,
    /// A pidfd of init.
    pub init: OwnedFd,
    /// Init's requests arrive here.
    pub requests: Channel<bool, WatchdogRequest>,
    /// The host's folders that receive what the jail writes.
    pub writable_folders: Vec<PathBuf>,
    /// The id inside of the launcher or the runner, if the jail has either.
    pub helper: Option<u32>,
}

/// Enforces the limits that the kernel does not, and reports each limit that a jail runs into. Its
/// threads end with the jail.
pub struct Watchdog(Arc<Shared>);

/// What the two threads and the supervisor share.
struct Shared {
    limits: Limits,
    proc: OwnedFd,
    init: OwnedFd,
    counters: Vec<Counter>,
    command_count: AtomicUsize,
    /// The limits that have been reported since the last command started.
    reported: Mutex<BTreeSet<ExceededLimit>>,
    on_denial: Box<dyn Fn(Denial) + Send + Sync>,
}

impl Watchdog {
    pub(crate) fn start(
        limits: Limits,
        enforcement: Enforcement,
        inputs: WatchdogInputs,
        on_denial: impl Fn(Denial) + Send + Sync + 'static,
    ) -> Result<Self> {
        let tmpfs_device = rustix::fs::fstat(&inputs.tmpfs).cannot("look at /dev/shm")?.st_dev;
        let proc = inputs.proc.try_clone().cannot("open /proc")?;
        let disk =
            DiskWatch::new(limits.disk, inputs.writable_folders, proc, tmpfs_device, inputs.helper);
        let memory = if enforcement.memory {
            None
        } else {
            Some(MemoryWatch::new(limits.memory, inputs.system_v_segments, inputs.tmpfs))
        };
        let shared = Arc::new(Shared {
            limits,
            proc: inputs.proc,
            init: inputs.init,
            counters: inputs.counters,
            command_count: AtomicUsize::new(0),
            reported: Mutex::default(),
            on_denial: Box::new(on_denial),
        });
        let for_memory = shared.clone();
        start_thread("watch-memory", move || for_memory.watch_processes(memory))?;
        let for_disk = shared.clone();
        start_thread("watch-disk", move || for_disk.watch_disk(disk, &inputs.requests))?;
        Ok(Self(shared))
    }

    /// Tells the watchdog how many commands are running, each with its monitor.
    pub fn set_command_count(&self, count: usize) {
        let previous = self.0.command_count.swap(count, Ordering::Relaxed);
        // A new command must be told of a limit even if an earlier one has hit it.
        if count > previous
            && let Ok(mut reported) = self.0.reported.lock()
        {
            reported.clear();
        }
    }

    /// Stops every process in the jail until the result is dropped.
    pub fn freeze(&self) -> Frozen<'_> {
        Frozen::new(&self.0.proc)
    }

    /// Looks at once for a limit that explains why a command has just failed, and reports it.
    pub fn explain_failure(&self) {
        // The command and its monitor have ended since the fork that may have failed.
        let ended_tasks = 2;
        self.0.check_counts(&processes::list(self.0.proc.as_fd()), ended_tasks);
    }
}

impl Shared {
    fn watch_processes(&self, mut memory: Option<MemoryWatch>) {
        let mut pause = self.pause_for(self.limits.memory);
        // Init's descriptor becomes readable when the jail has ended.
        while !wait_until_readable(self.init.as_fd(), pause) {
            let started = Instant::now();
            let all = processes::list(self.proc.as_fd());
            self.check_counts(&all, 0);
            // The lock is held across the kill, so the command's end is never seen before its cause.
            let Ok(mut reported) = self.reported.lock() else { return };
            let Some(memory) = &mut memory else {
                pause = MAX_PAUSE;
                continue;
            };
            match memory.check(&all) {
                MemoryCheck::Headroom(headroom) => {
                    // However many processes there are, checking takes at most a third of a CPU.
                    pause = self.pause_for(headroom).max(started.elapsed() * 2);
                }
                MemoryCheck::Killed => {
                    self.report_once(&mut reported, ExceededLimit::Memory);
                    pause = Duration::ZERO;
                }
            }
        }
    }

    /// Reports the limits that the kernel has enforced. `ended_tasks` are counted as still running.
    fn check_counts(&self, all: &[Process<'_>], ended_tasks: u64) {
        // RLIMIT_NPROC keeps no count of the forks that it refused, so being at the limit stands
        // for a refusal.
        let tasks: u64 = all.iter().map(Process::threads).sum();
        if tasks > OWN_TASKS && tasks + ended_tasks >= self.limits.max_tasks() {
            self.report(ExceededLimit::Processes);
        }
        let Ok(mut reported) = self.reported.lock() else { return };
        for counter in &self.counters {
            if counter.has_risen() {
                self.report_once(&mut reported, counter.limit);
            }
        }
    }

    fn watch_disk(&self, mut disk: DiskWatch, requests: &Channel<bool, WatchdogRequest>) {
        let mut pause = self.pause_for(self.limits.disk);
        loop {
            let mut reservation = None;
            if wait_until_readable(requests.as_fd(), pause) {
                match requests.receive_message() {
                    Some(WatchdogRequest::Reserve(bytes)) => reservation = Some(bytes),
                    Some(WatchdogRequest::Report(call)) => {
                        (self.on_denial)(Denial::Call(call));
                        let _ = requests.send(&true);
                    }
                    // The channel closes when init ends.
                    None => break,
                }
            }
            let init_and_monitors = 1 + self.command_count.load(Ordering::Relaxed);
            let headroom = disk.reserve(reservation.unwrap_or(0), init_and_monitors);
            let fits = headroom.is_some();
            if !fits {
                self.report(ExceededLimit::Disk);
            }
            if reservation.is_some() {
                let _ = requests.send(&fits);
            } else if !fits {
                // Killing one process would free no disk, so the whole jail is killed.
                break;
            }
            pause = self.pause_for(headroom.unwrap_or(0));
        }
        let _ = pidfd_send_signal(&self.init, Signal::KILL);
    }

    /// Returns how long the jail would need, at full speed, to use up `headroom` bytes.
    fn pause_for(&self, headroom: u64) -> Duration {
        let speed = BYTES_PER_SECOND * f64::from(self.limits.whole_cpus());
        Duration::from_secs_f64(headroom as f64 / speed).clamp(MIN_PAUSE, MAX_PAUSE)
    }

    fn report(&self, limit: ExceededLimit) {
        if let Ok(mut reported) = self.reported.lock() {
            self.report_once(&mut reported, limit);
        }
    }

    fn report_once(&self, reported: &mut BTreeSet<ExceededLimit>, limit: ExceededLimit) {
        let is_new = reported.insert(limit);
        if is_new {
            (self.on_denial)(Denial::Limit(limit));
        }
    }
}

fn start_thread(name: &str, main: impl FnOnce() + Send + 'static) -> Result<()> {
    thread::Builder::new().name(name.to_owned()).spawn(main).cannot("start the watchdog")?;
    Ok(())
}

/// Returns false if the time ran out first.
fn wait_until_readable(descriptor: BorrowedFd<'_>, timeout: Duration) -> bool {
    let timeout = Timespec::try_from(timeout).ok();
    let mut polled = [PollFd::new(&descriptor, PollFlags::IN)];
    poll(&mut polled, timeout.as_ref()).is_ok_and(|ready| ready > 0)
}
