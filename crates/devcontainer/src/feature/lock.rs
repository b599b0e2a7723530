//! Reads `devcontainer-lock.json`, which pins each feature to a digest.

use std::collections::BTreeMap;

use common::Result;

use super::request::FeatureId;
use crate::{
    document::parse_json,
    fields::entries,
    location::{Location, ProjectFiles},
};

/// The digests that a project's features are pinned to.
#[derive(Clone, Debug, Default)]
pub struct Lock(BTreeMap<String, String>);

impl Lock {
    /// Reads the lock file beside a `devcontainer.json`. With none, nothing is pinned.
    pub(crate) fn read(files: &dyn ProjectFiles, location: &Location) -> Result<Self> {
        let is_hidden = location.file.ends_with(".devcontainer.json");
        let name = if is_hidden { ".devcontainer-lock.json" } else { "devcontainer-lock.json" };
        let path = location.folder().join(name);
        let content = files.read(&path)?.unwrap_or_default();
        let mut digests = BTreeMap::new();
        // An empty file is how other tools are asked to write one.
        if !content.trim_ascii().is_empty() {
            let document = parse_json(&path.to_string_lossy(), &content)?;
            for feature in entries(document.get("features"))? {
                let digest = feature.get("integrity");
                let digest = digest.ok_or_else(|| feature.error("has no `integrity`"))?;
                digests.insert(feature.key.to_lowercase(), digest.text()?.to_owned());
            }
        }
        Ok(Self(digests))
    }

    /// Returns the digest that a feature must have: its manifest's, or its archive's.
    pub fn digest(&self, id: &FeatureId) -> Option<&str> {
        self.0.get(&id.to_string().to_lowercase()).map(String::as_str)
    }

    /// Returns what to fetch a feature by. Only the digest is taken from the lock file, so that file
    /// cannot lead to another registry.
    pub fn pinned(&self, id: &FeatureId) -> String {
        match (id, self.digest(id)) {
            (FeatureId::Registry(_), Some(digest)) => format!("{}@{digest}", id.unversioned()),
            _ => id.to_string(),
        }
    }
}
