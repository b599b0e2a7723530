//! Carries any number of streams over one pair of pipes, and goes on over another if that pair breaks.
//!
//! To its user, a stream is one end of a Unix socket. One thread moves the bytes between those sockets
//! and the *wire*. Frames are numbered, and each is kept until the other side has acknowledged it, so
//! no byte is lost or repeated when the wire is replaced.

mod frame;
mod handle;
mod multiplexer;
mod pump;
mod stream;
#[cfg(test)]
mod tests;
mod wire;

pub(super) use self::{
    frame::Patience,
    handle::Link,
    multiplexer::{Multiplexer, OnOpen, Side},
    wire::Wire,
};
