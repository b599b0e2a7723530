//! The kernel's walls around one sandbox. The crate is synchronous, and the only one with `unsafe`.
//!
//! Five kinds of process run this code:
//!
//! - The *supervisor* stays outside. It holds a [`Jail`], describes its files with a [`Layout`],
//!   and enforces its limits with a [`Watchdog`].
//! - *Init* ([`init`]) is process 1 inside. It builds the walls, then starts and reaps processes.
//! - A *monitor* is a fork of init, and the parent of one command.
//! - The *launcher* is a fork of init too, in a jail with `sudo`. It starts the commands of that.
//! - A *client* stays outside, and connects its own streams to a command with a [`Console`].
//!
//! A jail can also hold a virtual machine. Its commands then run in the [`guest`], which the supervisor
//! reaches through a [`Guest`].

mod channel;
mod console;
mod denial;
mod device_copy;
pub mod diagnosis;
mod freeze;
pub mod fuzzing;
pub mod guest;
mod guest_handle;
mod handle;
mod heap;
mod identity;
mod idmapped_mount;
pub mod init;
mod layout;
mod layout_edits;
mod limits;
mod messages;
mod mount_table;
pub mod probe_calls;
mod processes;
mod shims;
mod socket_owner;
mod spawn;
mod sys;
mod vm;
mod writers;

pub use channel::Channel;
pub use console::{
    Console, Exit, Outgoing, OutputTail, Overlay, PreparedCommand, Progress, SafeOutput,
    SavedTerminal, TerminalSize, TrackedCommand, UnattendedCommand, join_terminal, private_pipe,
};
pub use denial::{CallRefusal, RefusedCall};
pub use freeze::Frozen;
pub use guest_handle::{BootFailure, FrozenGuest, Guest, GuestTimeouts};
pub use handle::{Jail, Listeners};
pub use heap::poll_and_trim_heap;
pub use identity::{Identity, as_sandbox_user};
pub use init::{
    features::Feature,
    network::{DNS_ADDRESS, SANDBOX_ADDRESS},
    sudo::OWNER_ATTRIBUTE,
};
pub use layout::{Access, GeneratedFile, GeneratedKind, Layout, Owner, Upper, VolumePath};
pub use limits::{Denial, Enforcement, ExceededLimit, Limits, Watchdog, remove_abandoned_cgroups};
pub use messages::{Command, Hardware, MonitorReport, MonitorRequest, Stream};
pub use mount_table::MountTable;
pub use shims::{BOOT_SHIM, SHIM_FOLDER, SUDO_SHIM, as_user};
pub use spawn::{fork_detached, raise_open_file_limit};
pub use vm::{
    places::{DISK_FILE, GUEST_PROGRAMS_FOLDER, SANDBOX_FOLDER, SHARED_FOLDER},
    protocol::{GuestSettings, SystemChanges},
};
pub use writers::is_being_written;
