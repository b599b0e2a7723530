//! Digests, and a reader that checks one.

use std::{
    fmt,
    io::{self, Read},
    str::FromStr,
};

use aws_lc_rs::digest::{self, Algorithm, SHA256, SHA512};
use common::Error;
use serde::Deserialize;

use crate::errors::malformed_io;

/// A hash with its algorithm, such as `sha256:HEX`. Both parts are safe in a path and in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Digest {
    algorithm: &'static Algorithm,
    hex: String,
}

impl Digest {
    /// Returns the SHA-256 digest of some bytes.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self::from_hash(digest::digest(&SHA256, bytes))
    }

    fn from_hash(hash: digest::Digest) -> Self {
        Self { algorithm: hash.algorithm(), hex: hex::encode(hash) }
    }

    /// Returns where a layout keeps the blob.
    pub(crate) fn blob_path(&self) -> String {
        format!("blobs/{}/{}", self.algorithm_name(), self.hex)
    }

    /// Fails unless this is the digest of `bytes`.
    pub(crate) fn check(&self, bytes: &[u8]) -> io::Result<()> {
        self.check_found(&Self::from_hash(digest::digest(self.algorithm, bytes)))
    }

    fn check_found(&self, found: &Self) -> io::Result<()> {
        if found != self {
            return Err(malformed_io(format!("the content of {self} does not match that digest")));
        }
        Ok(())
    }

    fn algorithm_name(&self) -> &'static str {
        if *self.algorithm == SHA512 { "sha512" } else { "sha256" }
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid =
            || Error::new("a digest is sha256: or sha512:, and then lower-case hex digits");
        let (algorithm, hex) = match text.split_once(':') {
            Some(("sha256", hex)) => (&SHA256, hex),
            Some(("sha512", hex)) => (&SHA512, hex),
            _ => return Err(invalid()),
        };
        let is_hex = hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        if !is_hex || hex.len() != 2 * algorithm.output_len() {
            return Err(invalid());
        }
        Ok(Self { algorithm, hex: hex.to_owned() })
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.algorithm_name(), self.hex)
    }
}

/// A reader that hashes what passes through it. It fails in place of ending, unless that has the
/// expected digest and size, so its user must read it to the end.
pub(crate) struct Verified<R> {
    reader: R,
    hasher: digest::Context,
    expected: Option<Digest>,
    bytes_left: Option<u64>,
}

impl<R: Read> Verified<R> {
    /// Checks as much as is known.
    pub(crate) fn new(reader: R, expected: Option<&Digest>, size: Option<u64>) -> Self {
        let algorithm = expected.map_or(&SHA256, |expected| expected.algorithm);
        let hasher = digest::Context::new(algorithm);
        Self { reader, hasher, expected: expected.cloned(), bytes_left: size }
    }

    /// Returns the digest of what has been read so far.
    pub(crate) fn digest(&self) -> Digest {
        Digest::from_hash(self.hasher.clone().finish())
    }
}

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let length = self.reader.read(buffer)?;
        self.hasher.update(&buffer[..length]);
        if let Some(left) = &mut self.bytes_left {
            let is_short = length == 0 && *left > 0;
            if is_short || length as u64 > *left {
                return Err(malformed_io("a blob does not have the size that its manifest states"));
            }
            *left -= length as u64;
        }
        if length == 0
            && let Some(expected) = &self.expected
        {
            expected.check_found(&self.digest())?;
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OF_ABC: &str = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn only_a_whole_digest_of_a_known_algorithm_parses() {
        assert_eq!(Digest::of(b"abc"), OF_ABC.parse().unwrap());
        let long = format!("sha512:{}", "0".repeat(128));
        assert_eq!(long.parse::<Digest>().unwrap().to_string(), long);
        let climbing = format!("sha256:{}a", "../".repeat(21));
        for text in ["", "sha256:", &OF_ABC[..70], &OF_ABC.replace('b', "B"), "md5:00", &climbing] {
            assert!(text.parse::<Digest>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_reader_ends_only_if_its_digest_and_size_are_right() {
        let digest = OF_ABC.parse().unwrap();
        for (content, size, is_good) in
            [("abc", 3, true), ("abd", 3, false), ("abc", 2, false), ("abc", 4, false)]
        {
            let mut reader = Verified::new(content.as_bytes(), Some(&digest), Some(size));
            assert_eq!(reader.read_to_end(&mut Vec::new()).is_ok(), is_good, "{content} {size}");
        }
    }
}
