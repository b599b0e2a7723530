//! Process 1 of a jail. It builds the walls and gives up its rights (`set_up`), and then starts and
//! reaps commands (`serve`).

mod bpf;
mod calls;
mod confine;
mod descendants;
pub(crate) mod devices;
pub(crate) mod features;
mod memory_report;
pub(crate) mod monitor;
mod mounts;
pub(crate) mod netlink;
pub(crate) mod network;
mod nftables;
mod refusals;
mod rename;
mod root;
mod seccomp;
pub(crate) mod serve;
mod set_up;
mod socketcall;
pub(crate) mod sudo;
mod supervisor;
mod trapped_call;
mod traps;
mod vm;
mod volumes;

use std::os::fd::{FromRawFd, OwnedFd};

use common::{Result, walls::is_disabled};
use rustix::process::getpid;

use self::supervisor::SupervisorChannel;
use crate::{
    messages::InitResponse,
    spawn::{INIT_CHANNEL_FD, INIT_NAME},
    sys,
};

/// Becomes a jail's init if this process was started as one, and then never returns. Otherwise it
/// does nothing. Call it first in `main`.
pub fn run_if_requested() {
    if !was_started_as_init() {
        return;
    }
    // SAFETY: this runs first in `main`, so nothing owns the descriptors that were inherited.
    unsafe { sys::close_all_but(INIT_CHANNEL_FD) };
    // SAFETY: `spawn::start_init` left the channel at this number, and nothing else owns it.
    let supervisor = SupervisorChannel::from(unsafe { OwnedFd::from_raw_fd(INIT_CHANNEL_FD) });
    if let Err(error) = run(&supervisor) {
        let _ = supervisor.send(&InitResponse::Failed(error));
        sys::exit(1);
    }
    sys::exit(0);
}

fn was_started_as_init() -> bool {
    let name = std::env::args_os().next().unwrap_or_default();
    name.as_encoded_bytes() == INIT_NAME.to_bytes() && (getpid().is_init() || is_disabled("pid"))
}

fn run(supervisor: &SupervisorChannel) -> Result<()> {
    let mut traps = set_up::build_jail(supervisor)?;
    serve::serve(supervisor, &mut traps)
}
