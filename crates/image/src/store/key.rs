//! The names of layers.

use std::{fmt, str::FromStr};

use common::Error;
use serde::{Deserialize, Serialize};

const KEY_BYTES: usize = 20;

/// The name of a system layer: a hash of all that it was made from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct LayerKey([u8; KEY_BYTES]);

impl LayerKey {
    /// Makes the key of what is made from `inputs` on the stack `below`. `purpose` tells one way of
    /// making a layer from another.
    pub fn derive(purpose: &str, below: &[Self], inputs: &[&[u8]]) -> Self {
        let below: Vec<u8> = below.iter().flat_map(|key| key.0).collect();
        let mut hasher = blake3::Hasher::new();
        for part in [purpose.as_bytes(), &below].iter().chain(inputs) {
            hasher.update(&(part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        let mut key = [0; KEY_BYTES];
        hasher.finalize_xof().fill(&mut key);
        Self(key)
    }
}

impl fmt::Display for LayerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for LayerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for LayerKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut key = [0; KEY_BYTES];
        match hex::decode_to_slice(text, &mut key) {
            Ok(()) => Ok(Self(key)),
            Err(_) => Err(Error::new(format!("{text} is not the key of a system layer"))),
        }
    }
}

impl From<LayerKey> for String {
    fn from(key: LayerKey) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for LayerKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
