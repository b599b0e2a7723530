//! The frames that cross the link between a jail and its guest.
//!
//! A frame is a kind of one byte, a stream's id of eight, and a number of four, in little-endian
//! order. For `Open` and `Data` the number is the length of what follows.

use std::io;

use super::protocol::Purpose;

const HEADER_BYTES: usize = 13;
/// The most that one frame carries.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 32 << 10;

const OPEN: u8 = 1;
const DATA: u8 = 2;
const CREDIT: u8 = 3;
const END: u8 = 4;
const REFUSE: u8 = 5;

pub(crate) type StreamId = u64;

/// What one side says about a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Frame<'a> {
    /// It is new, and so are as many of the ids after it as the purpose takes.
    Open(Purpose),
    /// These are its next bytes.
    Data(&'a [u8]),
    /// This many bytes have been delivered, so as many more may be sent.
    Credit(u32),
    /// The sender has no more bytes for it.
    End,
    /// The sender can deliver no more of its bytes.
    Refuse,
}

/// A frame that has been read.
pub(crate) struct Parsed<'a> {
    pub stream: StreamId,
    pub frame: Frame<'a>,
    /// How many bytes it took.
    pub length: usize,
}

impl<'a> Frame<'a> {
    /// Appends this frame to `output`.
    pub(crate) fn write(self, stream: StreamId, output: &mut Vec<u8>) {
        let purpose_bytes;
        let (kind, number, payload): (u8, usize, &[u8]) = match self {
            Self::Open(purpose) => {
                purpose_bytes = postcard::to_stdvec(&purpose).unwrap_or_default();
                (OPEN, purpose_bytes.len(), &purpose_bytes)
            }
            Self::Data(bytes) => (DATA, bytes.len(), bytes),
            Self::Credit(bytes) => (CREDIT, bytes as usize, &[]),
            Self::End => (END, 0, &[]),
            Self::Refuse => (REFUSE, 0, &[]),
        };
        output.push(kind);
        output.extend(stream.to_le_bytes());
        output.extend((number as u32).to_le_bytes());
        output.extend_from_slice(payload);
    }

    /// Reads the frame at the start of `input`. Returns `None` if it has not arrived whole yet.
    pub(crate) fn parse(input: &'a [u8]) -> io::Result<Option<Parsed<'a>>> {
        let Some((header, rest)) = input.split_first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        let [kind, stream @ .., a, b, c, d] = *header;
        let number = u32::from_le_bytes([a, b, c, d]);
        let payload_length = if kind == OPEN || kind == DATA { number as usize } else { 0 };
        if payload_length > MAX_PAYLOAD_BYTES {
            return Err(violation("an oversized frame"));
        }
        let Some(payload) = rest.get(..payload_length) else { return Ok(None) };
        let frame = match kind {
            OPEN => Self::Open(
                postcard::from_bytes(payload).map_err(|_| violation("an unknown purpose"))?,
            ),
            DATA => Self::Data(payload),
            CREDIT => Self::Credit(number),
            END => Self::End,
            REFUSE => Self::Refuse,
            _ => return Err(violation("an unknown kind of frame")),
        };
        let length = HEADER_BYTES + payload_length;
        Ok(Some(Parsed { stream: u64::from_le_bytes(stream), frame, length }))
    }
}

/// Returns the error for something that the other side must not send.
pub(crate) fn violation(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the other side sent {what}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_read_as_it_was_written_once_it_is_whole() {
        let open = Frame::Open(Purpose::Connect { port: 8080 });
        for frame in [open, Frame::Data(b"abc"), Frame::Credit(7), Frame::End, Frame::Refuse] {
            let mut bytes = Vec::new();
            frame.write(u64::MAX, &mut bytes);
            let parsed = Frame::parse(&bytes).unwrap().unwrap();
            assert_eq!(
                (parsed.stream, parsed.frame, parsed.length),
                (u64::MAX, frame, bytes.len())
            );
            assert!(Frame::parse(&bytes[..bytes.len() - 1]).unwrap().is_none());
        }
    }

    #[test]
    fn an_absurd_length_is_refused_from_the_header_alone() {
        let mut header = [0xff; HEADER_BYTES];
        header[0] = DATA;
        assert!(Frame::parse(&header).is_err());
    }
}
