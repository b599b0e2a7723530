//! One path's move from one state to another. Steps are a stored format.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    Entry, Kind,
    content::{Content, Digest},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct State {
    pub kind: Kind,
    pub mode: u32,
    #[serde(with = "hexadecimal")]
    pub digest: Digest,
}

impl State {
    pub(super) fn of(entry: Entry, content: &Content) -> std::io::Result<Self> {
        Ok(Self { kind: entry.kind, mode: entry.mode, digest: content.digest()? })
    }

    /// The base and the wanted state, as they were pinned.
    pub(super) fn of_choice(
        choice: &crate::Choice<'_>,
    ) -> std::io::Result<(Option<Self>, Option<Self>)> {
        let [old, new] =
            choice.change.pinned.ok_or_else(|| std::io::Error::other("it was not examined"))?;
        let state = |entry: Option<Entry>, digest| {
            entry.map(|entry| Self { kind: entry.kind, mode: entry.mode, digest })
        };
        Ok((
            state(choice.change.old, old),
            state(choice.change.new, choice.partial.as_deref().map_or(new, Content::digest_of)),
        ))
    }

    pub(super) fn folder(mode: u32) -> std::io::Result<Self> {
        Self::of(Entry { kind: Kind::Folder, mode, size: 0 }, &Content::Bytes(Vec::new()))
    }
}

pub(super) fn is_folder(state: Option<State>) -> bool {
    state.is_some_and(|state| state.kind == Kind::Folder)
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Step {
    #[serde(with = "common::raw_path")]
    pub path: PathBuf,
    pub before: Option<State>,
    pub after: Option<State>,
    /// The file of the key that its saved contents are encrypted with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<KeyFile>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct KeyFile(#[serde(with = "common::raw_path")] pub PathBuf);

impl Step {
    pub(super) fn key_for(&self, state: State) -> Option<&std::path::Path> {
        self.sealed.as_ref().filter(|_| state.kind == Kind::File).map(|key| &*key.0)
    }
}

mod hexadecimal {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use crate::content::Digest;

    pub(super) fn serialize<S: Serializer>(
        digest: &Digest,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&blake3::Hash::from(*digest))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Digest, D::Error> {
        blake3::Hash::from_hex(String::deserialize(deserializer)?)
            .map(Into::into)
            .map_err(D::Error::custom)
    }
}
