//! The frames of a link. Each is its length, as four little-endian bytes, then its header in
//! postcard's format, and then its payload.

use common::{Error, Result};
use serde::{Deserialize, Serialize};

/// The most that one frame carries of a stream.
pub(super) const MAX_PAYLOAD_BYTES: usize = 64 << 10;
const MAX_HEADER_BYTES: usize = 32;
const LENGTH_BYTES: usize = 4;

/// Identifies a stream. Those that the near side opens are odd, and the others even.
pub(super) type StreamId = u64;

/// What becomes of a stream while there is no wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::remote) enum Patience {
    /// It waits for the next.
    Unlimited,
    /// It is closed if that takes long, since somebody is waiting for an answer.
    Limited,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Header {
    /// Says how many frames have arrived, not counting these. It is the first on every wire.
    Acknowledge(u64),
    /// Opens a stream. The payload says what it is for.
    Open(StreamId, Patience),
    /// The payload is the stream's next bytes.
    Data(StreamId),
    /// The sender will send no more on the stream, but still listens.
    End(StreamId),
    /// The sender has forgotten the stream.
    Close(StreamId),
    /// The sender has room for this many more bytes of the stream.
    Credit(StreamId, u32),
}

/// A frame that has been read from the start of some bytes.
pub(super) struct Frame<'a> {
    pub header: Header,
    pub payload: &'a [u8],
    /// The bytes that follow it.
    pub rest: &'a [u8],
}

pub(super) fn encode(header: &Header, payload: &[u8]) -> Vec<u8> {
    let mut buffer = [0; MAX_HEADER_BYTES];
    let header = postcard::to_slice(header, &mut buffer).expect("every header fits");
    let length = (header.len() + payload.len()) as u32;
    [&length.to_le_bytes()[..], header, payload].concat()
}

/// Reads the first frame. Returns `None` if it is not all there yet.
pub(super) fn decode(bytes: &[u8]) -> Result<Option<Frame<'_>>> {
    let Some((length, rest)) = bytes.split_first_chunk::<LENGTH_BYTES>() else { return Ok(None) };
    let length = u32::from_le_bytes(*length) as usize;
    if length > MAX_HEADER_BYTES + MAX_PAYLOAD_BYTES {
        return Err(violation("an oversized frame"));
    }
    let Some((frame, rest)) = rest.split_at_checked(length) else { return Ok(None) };
    let (header, payload) =
        postcard::take_from_bytes(frame).map_err(|_| violation("a frame that cannot be read"))?;
    Ok(Some(Frame { header, payload, rest }))
}

/// Describes something that no cofferdam sends.
pub(super) fn violation(what: &str) -> Error {
    Error::new(format!("the other side sent {what}"))
        .hint("check that nothing there, such as a shell's start-up file, writes to the connection")
}
