//! Finds an image in what `docker save` wrote. Its old and its new layout both have a
//! `manifest.json` that gives the paths of each image's files.

use std::collections::BTreeSet;

use common::Result;
use serde::Deserialize;

use super::{
    files::Files,
    layout::{no_such_image, several_images},
};
use crate::{
    errors::{from_io, malformed},
    oci::{Digest, parse_json},
    reference::Reference,
};

const MANIFEST: &str = "manifest.json";

/// One image of an archive.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct SavedImage {
    /// The path of its configuration.
    config: String,
    repo_tags: Option<Vec<String>>,
    /// The paths of its layers, the bottom one first.
    pub layers: Option<Vec<String>>,
}

impl SavedImage {
    /// Says whether the files are in this format.
    pub(crate) fn is_format_of(files: &Files) -> bool {
        files.has(MANIFEST)
    }

    /// Returns the image that has this name, or with no name the only one.
    pub(crate) fn find(files: &Files, name: Option<&str>) -> Result<Self> {
        let mut images: Vec<Self> = parse_json(&files.document(MANIFEST)?, MANIFEST)?;
        let names: BTreeSet<_> = images.iter().flat_map(Self::names).cloned().collect();
        let Some(name) = name else {
            if images.len() > 1 {
                return Err(several_images(&names));
            }
            return images.pop().ok_or_else(|| malformed("it holds no image"));
        };
        let wanted = name.parse::<Reference>()?.to_string();
        let found = images.into_iter().find(|image| image.names().contains(&wanted));
        found.ok_or_else(|| no_such_image(name, &names))
    }

    /// Reads its configuration, and checks it against the digest that its file is named after.
    pub(crate) fn read_config(&self, files: &Files) -> Result<Vec<u8>> {
        let bytes = files.document(&self.config)?;
        let file_name = self.config.rsplit(['/', ':']).next().unwrap_or_default();
        if let Ok(digest) =
            format!("sha256:{}", file_name.trim_end_matches(".json")).parse::<Digest>()
        {
            digest.check(&bytes).map_err(from_io)?;
        }
        Ok(bytes)
    }

    fn names(&self) -> &[String] {
        self.repo_tags.as_deref().unwrap_or_default()
    }
}
