//! Stops every process of a jail for a moment, in a way that their parents do not notice.
//!
//! This gives a consistent look at ordinary programs' files. It is no wall: a process can arrange
//! its own SIGCONT.

use std::{
    os::fd::{AsFd, BorrowedFd},
    time::{Duration, Instant},
};

use rustix::process::Signal;

use crate::processes::{self, Process};

/// A process that waits in the kernel stops only when it comes out.
const PATIENCE: Duration = Duration::from_millis(500);

/// They go on when this is dropped.
pub struct Frozen<'a> {
    proc: BorrowedFd<'a>,
    /// Parents first.
    stopped: Vec<u32>,
}

impl<'a> Frozen<'a> {
    pub(crate) fn new(proc: &'a impl AsFd) -> Self {
        let mut frozen = Self { proc: proc.as_fd(), stopped: Vec::new() };
        let deadline = Instant::now() + PATIENCE;
        loop {
            let all = processes::list(frozen.proc);
            // A job that the user has suspended is left so.
            let running: Vec<_> =
                all.iter().filter(|process| process.pid != 1 && !process.is_stopped()).collect();
            let late = Instant::now() >= deadline;
            // A shell that is still running would see its child stop, and take the terminal back.
            let parent_runs = |process: &Process<'_>| {
                running.iter().any(|other| {
                    other.pid == process.parent()
                        && !(other.is_in_kernel() && frozen.stopped.contains(&other.pid))
                })
            };
            let due: Vec<_> = running
                .iter()
                .filter(|process| {
                    !frozen.stopped.contains(&process.pid) && (late || !parent_runs(process))
                })
                .map(|process| process.pid)
                .collect();
            frozen.stopped.extend(
                due.into_iter()
                    .filter(|pid| processes::signal(frozen.proc, *pid, Signal::STOP).is_ok()),
            );
            if running.is_empty() || late {
                return frozen;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        for pid in self.stopped.iter().rev() {
            let _ = processes::signal(self.proc, *pid, Signal::CONT);
        }
    }
}
