//! What the two sides of a virtual machine share: the jail that runs QEMU, and the guest in it.
//!
//! They have one *link*, a virtio serial port. The `multiplexer` carries many *streams* over it, in
//! `frames`. Only the host's side opens streams, each for a purpose that `protocol` lists. The guest
//! and all that it sends are untrusted, and its frames are read inside the jail, never outside.

pub(crate) mod copying;
pub(crate) mod frames;
pub(crate) mod multiplexer;
pub(crate) mod places;
pub(crate) mod protocol;
pub(crate) mod streams;
pub(crate) mod terminal_state;
