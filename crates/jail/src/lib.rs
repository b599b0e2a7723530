//! The kernel's walls around one sandbox. Synchronous, and the only crate with `unsafe`.
//!
//! Three kinds of process use it. The supervisor holds a [`Jail`]. Init ([`init`]) is process 1
//! inside and builds the walls. A client attaches its own streams to a command ([`Console`]).

pub mod attempt;
mod channel;
mod console;
pub mod diagnosis;
mod freeze;
pub mod fuzzing;
mod handle;
mod identity;
pub mod idle;
pub mod init;
mod layout;
mod limits;
mod messages;
mod mount_table;
mod processes;
mod sockets;
mod spawn;
mod sys;

pub use channel::Channel;
pub use console::{Console, Exit, SavedTerminal, Unattended, private_pipe};
pub use freeze::Frozen;
pub use handle::{Jail, Listeners};
pub use identity::{Identity, as_sandbox_user};
pub use init::{
    network::{DNS_ADDRESS, OWN_ADDRESS},
    trials::Feature,
};
pub use layout::{Access, Layout, OwnFile, Owner, Place, Upper};
pub use limits::{Breach, Enforcement, Limits, Watchdog, remove_abandoned_cgroups};
pub use messages::Command;
pub use mount_table::MountTable;
pub use spawn::{fork_detached, raise_open_file_limit};
