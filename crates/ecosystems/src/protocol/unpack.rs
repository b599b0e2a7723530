//! Undoes the compression of an index, or of a part of an archive.

use std::io::{self, BufRead, BufReader, Read};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use liblzma::{
    bufread::XzDecoder,
    stream::{CONCATENATED, Stream},
};

const MAX_UNPACKED_BYTES: u64 = 2 << 30;
/// This is twice what xz's strongest preset needs. zstd has the same limit built in.
const MAX_XZ_MEMORY_BYTES: u64 = 128 << 20;
const BUFFER_BYTES: usize = 128 << 10;

/// Returns what `packed` unpacks to, by its first bytes. What is not gzip, xz, zstd or bzip2 is
/// returned as it is. Reading fails beyond 2 GiB.
pub(crate) fn unpack<'a>(mut packed: impl BufRead + 'a) -> io::Result<impl BufRead + 'a> {
    let mut magic = Vec::new();
    packed.by_ref().take(4).read_to_end(&mut magic)?;
    let whole = io::Cursor::new(magic.clone()).chain(packed);
    let unpacked: Box<dyn Read + 'a> = match magic.as_slice() {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
        b"\xfd7zX" => {
            let stream = Stream::new_stream_decoder(MAX_XZ_MEMORY_BYTES, CONCATENATED)?;
            Box::new(XzDecoder::new_stream(whole, stream))
        }
        b"\x28\xb5\x2f\xfd" => Box::new(zstd::Decoder::with_buffer(whole)?),
        [b'B', b'Z', b'h', b'1'..=b'9'] => Box::new(MultiBzDecoder::new(whole)),
        _ => Box::new(whole),
    };
    let bounded = Bounded { inner: unpacked, bytes_left: MAX_UNPACKED_BYTES };
    Ok(BufReader::with_capacity(BUFFER_BYTES, bounded))
}

/// A reader that fails at its limit, where `Take` would seem to have reached the end.
struct Bounded<R> {
    inner: R,
    bytes_left: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let Some(left) = self.bytes_left.checked_sub(length as u64) else {
            return Err(io::Error::other("it unpacks to over 2 GiB"));
        };
        self.bytes_left = left;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::pack;

    #[test]
    fn each_format_is_known_by_its_first_bytes_and_must_be_whole() {
        let read = |packed: &[u8]| io::read_to_string(unpack(packed).unwrap());
        for ending in ["gz", "xz", "zst", "bz2"] {
            let packed = pack(ending, b"some text");
            assert_eq!(read(&packed).unwrap(), "some text", "{ending}");
            assert!(read(&packed[..packed.len() / 2]).is_err(), "{ending}");
        }
        assert_eq!(read(b"{}").unwrap(), "{}");
    }

    #[test]
    fn reading_past_the_limit_is_an_error() {
        assert!(io::read_to_string(Bounded { inner: &b"four"[..], bytes_left: 3 }).is_err());
    }
}
