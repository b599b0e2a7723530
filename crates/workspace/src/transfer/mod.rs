//! Copies a tree to or from another machine, and sends only what has changed since the last time.
//!
//! The sender keeps an [`Inventory`] of what the other side has, and writes the difference as steps.
//! A [`Receiver`] carries them out. It trusts nothing that it reads.

pub mod fuzzing;
mod inventory;
mod output;
mod receive;
mod send;
mod source;
mod stand_in;
mod step;
#[cfg(test)]
mod tests;

pub use self::{
    inventory::Inventory,
    receive::{Destination, Receiver},
    send::{Care, has_changed, send_tree},
    source::Tree,
    stand_in::StandIn,
};
