//! Recognises how an archive is compressed by its first bytes, since media types are often wrong.

use std::io::{self, BufReader, Cursor, Read};

use common::Error;
use flate2::bufread::MultiGzDecoder;

const BUFFER_BYTES: usize = 128 << 10;
const MAGIC_BYTES: u64 = 10;
const TAR_HEADER_BYTES: u64 = 512;
const TAR_MAGIC_OFFSET: usize = 257;

#[derive(PartialEq)]
enum Compression {
    None,
    Gzip,
    Zstd,
    /// The name of a format that is not supported.
    Other(&'static str),
}

impl Compression {
    fn of(start: &[u8]) -> Self {
        match start {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            // A stream may begin with a frame that is to be skipped.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Other("xz"),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y'] => Self::Other("bzip2"),
            _ => Self::None,
        }
    }
}

/// Says whether what `reader` gives is compressed.
pub(crate) fn is_compressed(reader: impl Read) -> io::Result<bool> {
    Ok(Compression::of(&read_start(reader)?) != Compression::None)
}

/// Says whether what `reader` gives is a tar file, which may be compressed. It fails for a kind of
/// compression that is not supported.
pub fn is_archive(reader: impl Read) -> io::Result<bool> {
    let mut header = Vec::new();
    decompress(reader)?.take(TAR_HEADER_BYTES).read_to_end(&mut header)?;
    Ok(header.get(TAR_MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(b"ustar")))
}

/// Returns a reader of the uncompressed bytes.
pub(crate) fn decompress<'a>(mut reader: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let start = read_start(&mut reader)?;
    let compression = Compression::of(&start);
    let whole = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(reader));
    match compression {
        Compression::None => Ok(Box::new(whole)),
        Compression::Gzip => Ok(Box::new(MultiGzDecoder::new(whole))),
        Compression::Zstd => Ok(Box::new(zstd::Decoder::with_buffer(whole)?)),
        Compression::Other(name) => Err(io::Error::other(
            Error::new(format!("it is compressed with {name}, which is not supported"))
                .hint("compress it with gzip or zstd, or not at all"),
        )),
    }
}

fn read_start(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(MAGIC_BYTES).read_to_end(&mut start)?;
    Ok(start)
}
