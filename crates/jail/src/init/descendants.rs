//! Kills every process that a command has started, whatever its group or session.

use std::{collections::BTreeSet, fs::File, os::fd::AsFd};

use rustix::process::{self, Signal, WaitOptions};

use crate::processes;

/// Returns when this process has no descendant left. Unless it is a subreaper, that leaves out any
/// process whose parent has ended first.
pub(super) fn kill_and_reap() {
    let Ok(proc) = File::open("/proc") else { return };
    // `__WALL` also waits for children that were cloned with another exit signal.
    let any_child = WaitOptions::from_bits_retain(libc::__WALL as u32);
    loop {
        let mut others = processes::list(proc.as_fd());
        let mut family = BTreeSet::from([process::getpid().as_raw_pid() as u32]);
        let mut has_killed = false;
        while let Some(child) = others.iter().position(|other| family.contains(&other.parent())) {
            let child = others.remove(child);
            has_killed |= child.signal(Signal::KILL).is_ok();
            family.insert(child.pid);
        }
        if !has_killed || process::wait(any_child).is_err() {
            return;
        }
        while let Ok(Some(_)) = process::wait(any_child | WaitOptions::NOHANG) {}
    }
}
