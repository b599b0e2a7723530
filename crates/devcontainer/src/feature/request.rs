//! How a file asks for a feature: its id, and the options for it.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use common::Result;

use crate::{
    document::{Node, Value},
    fields::{Reader, entries},
};

/// Where a feature comes from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FeatureId {
    /// An artifact in a registry, by its reference in lower case.
    Registry(String),
    /// An archive, by its `https` URL.
    Archive(String),
    /// A folder, relative to the project's root.
    Local(PathBuf),
}

impl FeatureId {
    /// Reads an id that stands at `node`. A local one starts from `folder`. Returns `None` for the
    /// short names of old, which left it to the tool to know a registry.
    pub(crate) fn read(
        id: &str,
        node: &Node,
        folder: &Path,
        reader: &Reader<'_>,
    ) -> Result<Option<Self>> {
        if ["./", "../", "/"].iter().any(|start| id.starts_with(start)) {
            return Ok(Some(Self::Local(reader.path(node, folder, id)?)));
        }
        if id.starts_with("https://") {
            return Ok(Some(Self::Archive(id.into())));
        }
        if id.contains("://") {
            return Err(node.error("must be fetched with https"));
        }
        let is_host = |name: &str| name.contains(['.', ':']) || name == "localhost";
        let has_registry = id.split_once('/').is_some_and(|(first, _)| is_host(first));
        Ok(has_registry.then(|| Self::Registry(id.to_lowercase())))
    }

    /// Returns the id without a tag or digest, as `installsAfter` gives it.
    pub(crate) fn unversioned(&self) -> Self {
        let Self::Registry(reference) = self else { return self.clone() };
        let name_start = reference.rfind('/').unwrap_or(0);
        let version_start = reference[name_start..].find([':', '@']);
        let end = version_start.map_or(reference.len(), |offset| name_start + offset);
        Self::Registry(reference[..end].into())
    }

    /// Returns whether both are in one collection of one registry.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.sibling("").is_some() && self.sibling("") == other.sibling("")
    }

    /// Returns the id that a feature of the same collection would have under another name.
    pub(crate) fn sibling(&self, name: &str) -> Option<Self> {
        let Self::Registry(reference) = self else { return None };
        let (collection, _) = reference.rsplit_once('/')?;
        Some(Self::Registry(format!("{collection}/{}", name.to_lowercase())))
    }
}

impl fmt::Display for FeatureId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(text) | Self::Archive(text) => f.write_str(text),
            Self::Local(path) => write!(f, "./{}", path.display()),
        }
    }
}

/// A feature that a file asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct FeatureRequest {
    /// Which feature.
    pub id: FeatureId,
    /// The options that the file gives it.
    pub options: BTreeMap<String, String>,
}

/// Reads `features` or `dependsOn`. Local features start from `folder`.
pub(crate) fn read_requests(
    node: Option<&Node>,
    folder: &Path,
    reader: &mut Reader<'_>,
) -> Result<Vec<FeatureRequest>> {
    let mut requests = Vec::new();
    for entry in entries(node)? {
        let options = match &entry.value {
            Value::Text(text) if text == "false" => continue,
            Value::Text(text) if text == "true" => Vec::new(),
            Value::Text(_) => vec![("version".into(), reader.text(entry)?)],
            _ => read_options(entry, reader)?,
        };
        if let Some(id) = FeatureId::read(&entry.key, entry, folder, reader)? {
            requests.push(FeatureRequest { id, options: options.into_iter().collect() });
        } else {
            let reason = "its name has no registry; write its full name";
            reader.ignore(entry, format!("the feature {}", entry.key), reason);
        }
    }
    Ok(requests)
}

fn read_options(feature: &Node, reader: &mut Reader<'_>) -> Result<Vec<(String, String)>> {
    let mut options = Vec::new();
    for option in entries(Some(feature))?.iter().filter(|option| !option.is_null()) {
        let mut values = Vec::new();
        for item in option.items() {
            values.extend(reader.text_if_set(item)?);
        }
        // A list is no option by the specification, but other tools pass it on with commas.
        if !values.is_empty() {
            options.push((option.key.to_string(), values.join(",")));
        }
    }
    Ok(options)
}
