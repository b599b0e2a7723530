//! Protects the journal's record of a file that contains secrets.
//!
//! The journal must hold a file's old and new content, but the state folder may hold no secret. So
//! that content is encrypted, with a key that lies elsewhere. The file's digests are keyed too, or
//! whoever reads the journal could test guesses at a secret against them.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use common::record;
use serde::{Deserialize, Serialize};

use super::encryption::{self, Key, damaged_error};
use crate::fs::content::{Content, Digest, MAX_TEXT_BYTES};

/// Sets the key for digests apart from every other key that is derived from the same file.
const DIGEST_KEY_CONTEXT: &str = "cofferdam undo record version 3: digest";

/// How one step's contents and digests are protected. It is stored with the step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Seal {
    /// The file with the key, outside the state folder.
    #[serde(with = "common::raw_path")]
    key_file: PathBuf,
    scheme: Scheme,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Scheme {
    /// The scheme of format versions 1 and 2, which is only read. BLAKE3's keyed output is a stream
    /// cipher with the digest as its nonce, and digests are not keyed.
    #[serde(rename = "blake3_stream")]
    Blake3Stream,
    /// Contents are encrypted as in [`encryption`], and digests are keyed.
    #[serde(rename = "chacha20_poly1305")]
    ChaCha20Poly1305,
}

impl Seal {
    /// Prepares to seal with the key in `key_file`, which is made if it is missing.
    pub(super) fn new(key_file: &Path) -> io::Result<Self> {
        if !fs::metadata(key_file).is_ok_and(|found| found.len() == size_of::<Key>() as u64) {
            let key: Key = common::random::bytes()?;
            fs::create_dir_all(key_file.parent().unwrap_or(key_file))?;
            let mut file = record::private_file().create(true).truncate(true).open(key_file)?;
            file.write_all(&key)?;
            file.sync_all()?;
        }
        Ok(Self { key_file: key_file.to_owned(), scheme: Scheme::ChaCha20Poly1305 })
    }

    /// Turns a stored seal of format version 2, which is only the key's path, into one of version 3.
    pub(super) fn upgrade(seal: &mut serde_json::Value) {
        *seal = serde_json::json!({ "key_file": seal.take(), "scheme": Scheme::Blake3Stream });
    }

    /// Returns the digest that the journal stores for content with this plain `digest`.
    pub(super) fn stored_digest(&self, digest: Digest) -> io::Result<Digest> {
        match self.scheme {
            Scheme::Blake3Stream => Ok(digest),
            Scheme::ChaCha20Poly1305 => {
                let key = blake3::derive_key(DIGEST_KEY_CONTEXT, &self.read_key()?);
                Ok(blake3::keyed_hash(&key, &digest).into())
            }
        }
    }

    /// Encrypts content into an empty file. Fails unless the content has this `stored_digest`.
    pub(super) fn encrypt(
        &self,
        content: &Content,
        stored_digest: Digest,
        into: &File,
    ) -> io::Result<()> {
        let digest = encryption::encrypt(&self.read_key()?, &stored_digest, content, into)?;
        if self.stored_digest(digest)? != stored_digest {
            return Err(Content::changed_error());
        }
        Ok(())
    }

    /// Decrypts what was saved for `stored_digest`, and fails if it has been altered. `write` gets
    /// the offset and bytes of each part that is not a hole. Returns the content's size.
    pub(super) fn decrypt(
        &self,
        sealed: File,
        stored_digest: Digest,
        mut write: impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> io::Result<u64> {
        let key = self.read_key()?;
        match self.scheme {
            Scheme::ChaCha20Poly1305 => encryption::decrypt(&key, &stored_digest, sealed, write),
            Scheme::Blake3Stream => {
                let bytes = decrypt_blake3_stream(&key, stored_digest, sealed)?;
                write(0, &bytes)?;
                Ok(bytes.len() as u64)
            }
        }
    }

    fn read_key(&self) -> io::Result<Key> {
        let bytes = fs::read(&self.key_file).unwrap_or_default();
        Key::try_from(bytes).map_err(|_| {
            io::Error::other(format!("its key, {}, is missing or damaged", self.key_file.display()))
        })
    }
}

/// Derives a key for another `purpose` from the one in `key_file`, which is made if it is missing.
pub fn derive_key(key_file: &Path, purpose: &str) -> io::Result<[u8; 32]> {
    Ok(blake3::derive_key(purpose, &Seal::new(key_file)?.read_key()?))
}

/// Decrypts content of the older scheme, in which only the digest shows that it is intact.
fn decrypt_blake3_stream(key: &Key, digest: Digest, sealed: File) -> io::Result<Vec<u8>> {
    let mut bytes = Content::File(sealed).load(MAX_TEXT_BYTES)?.ok_or_else(damaged_error)?;
    let mut stream = vec![0; bytes.len()];
    blake3::Hasher::new_keyed(key).update(&digest).finalize_xof().fill(&mut stream);
    for (byte, mask) in bytes.iter_mut().zip(stream) {
        *byte ^= mask;
    }
    if Content::digest_of(&bytes) == digest { Ok(bytes) } else { Err(damaged_error()) }
}
