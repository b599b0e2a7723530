//! Connects this process's standard streams, terminal and signals to a command in a jail.
//!
//! No descriptor of the caller's ever goes inside. Through `/proc/self/fd` the command could reopen
//! a file or pipe the other way, and write into the script that the caller's shell is reading. So
//! the command gets private pipes and a private terminal, and the console copies the bytes.

mod descriptors;
mod exit;
pub(crate) mod filter;
mod input;
mod joined;
mod modes;
mod notification;
mod overlay;
mod pipes;
mod relay;
mod tail;
mod terminal;
mod tracked;
mod unattended;

pub(crate) use self::pipes::is_same_file;
pub use self::{
    descriptors::private_pipe,
    exit::Exit,
    joined::{SafeOutput, join_terminal},
    overlay::{Outgoing, Overlay, TerminalSize},
    relay::Console,
    tail::OutputTail,
    terminal::SavedTerminal,
    tracked::{PreparedCommand, Progress, TrackedCommand},
    unattended::UnattendedCommand,
};
