//! Remembers what the name of an image stood for when it was last pulled.

use std::path::PathBuf;

use common::{
    ErrorKind, Result,
    record::{self, Durability, Record},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    key::LayerKey,
    layers::{NAMES, Store},
};

/// The content of `names/KEY.json`. It does not keep its layers from being freed.
#[derive(Serialize, Deserialize)]
pub(super) struct NameRecord<T> {
    pub layers: Vec<LayerKey>,
    content: T,
}

impl<T: Serialize + DeserializeOwned> Record for NameRecord<T> {
    const VERSION: u32 = 1;
}

impl Store {
    /// Returns what was remembered under a name, if its layers are all there, and pins those.
    pub(crate) fn recall<T: Serialize + DeserializeOwned>(
        &self,
        name: LayerKey,
    ) -> Result<Option<T>> {
        let found = match record::load::<NameRecord<T>>(&self.name_path(name)) {
            // A power cut may have emptied it. Another pull writes it again.
            Err(error) if error.kind == ErrorKind::Damaged => None,
            loaded => loaded?,
        };
        match found {
            Some(found) if self.find_all(&found.layers)? => Ok(Some(found.content)),
            _ => Ok(None),
        }
    }

    /// Remembers `content`, which is of use only with `layers`.
    pub(crate) fn remember<T: Serialize + DeserializeOwned>(
        &self,
        name: LayerKey,
        layers: Vec<LayerKey>,
        content: T,
    ) -> Result<()> {
        let path = self.name_path(name);
        record::private_folder(&self.folder.join(NAMES))?;
        record::check_replaceable::<NameRecord<T>>(&path)?;
        record::save(&path, &NameRecord { layers, content }, Durability::Cached)
    }

    /// Forgets a name, so that it is pulled again when it is next used.
    pub(crate) fn forget(&self, name: LayerKey) {
        let _ = std::fs::remove_file(self.name_path(name));
    }

    fn name_path(&self, name: LayerKey) -> PathBuf {
        self.folder.join(NAMES).join(format!("{name}.json"))
    }
}
