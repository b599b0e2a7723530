//! Pretends that some commands run as root, or as any other user, in a jail whose root is writable.
//!
//! It is a convenience, and no wall depends on it. Such a command has the walls of every other, no
//! capability, and the same user on the host.
//!
//! - The `launcher` is a fork of init in a further user namespace, where that user is called 0. The
//!   shim `sudo` sends it a `request`, for which it forks a `session`. That reads the `options`, works
//!   out the `invocation`, and runs the command, on a `terminal` of its own if need be.
//! - The launcher's filter traps the `calls` that concern users and owners, and init answers them as the
//!   `pretence`: with a process's `credentials`, a file's `owners`, and by the `adoption` of host files.
//!
//! The guest of a virtual machine has a launcher too. That one is really root, and nothing is pretended.

mod accounts;
mod adoption;
pub(super) mod calls;
mod credentials;
mod file_calls;
mod id_calls;
mod invocation;
mod kernel;
pub(crate) mod launcher;
mod options;
mod owners;
pub(super) mod pretence;
#[path = "../../../shims/sudo_protocol.rs"]
mod protocol;
mod request;
mod session;
mod target;
mod terminal;

pub use owners::OWNER_ATTRIBUTE;
