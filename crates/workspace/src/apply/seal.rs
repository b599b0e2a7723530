//! The journal must hold a file's old and new content, and the state folder no secret. So a file that
//! has any is stored encrypted, with the key elsewhere.

use std::{
    ffi::OsStr,
    fs,
    io::{self, Write},
    path::Path,
};

use common::record;

use super::step::State;
use crate::{
    Kind,
    content::{Content, LARGEST_TEXT},
    folder::Folder,
};

pub(super) fn make_key(path: &Path) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|key| key.len() == 32) {
        return Ok(());
    }
    let key = common::random::bytes::<32>()?;
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = record::private_file().create(true).truncate(true).open(path)?;
    file.write_all(&key).and_then(|()| file.sync_all())
}

pub(super) fn save(
    key: &Path,
    content: Content,
    state: State,
    store: &Folder,
    name: &OsStr,
) -> io::Result<()> {
    let plain = content
        .load(LARGEST_TEXT)?
        .filter(|bytes| Content::digest_of(bytes) == state.digest)
        .ok_or_else(Content::changed)?;
    store.create_file(name)?.write_all(&cipher(key, plain, state)?)
}

/// Whoever writes it out checks it against `state`.
pub(super) fn open(key: &Path, state: State, store: &Folder, name: &OsStr) -> io::Result<Content> {
    let sealed =
        Content::open(store, name, Kind::File)?.load(LARGEST_TEXT)?.ok_or_else(Content::changed)?;
    cipher(key, sealed, state).map(Content::Bytes)
}

/// BLAKE3's keyed output as a stream cipher. The digest is the nonce, so no two texts share a stream.
fn cipher(key: &Path, mut bytes: Vec<u8>, state: State) -> io::Result<Vec<u8>> {
    let missing = || io::Error::other(format!("its key, {}, is missing or damaged", key.display()));
    let key = fs::read(key).ok().and_then(|key| key.try_into().ok()).ok_or_else(missing)?;
    let mut stream = vec![0; bytes.len()];
    blake3::Hasher::new_keyed(&key).update(&state.digest).finalize_xof().fill(&mut stream);
    bytes.iter_mut().zip(stream).for_each(|(byte, mask)| *byte ^= mask);
    Ok(bytes)
}
