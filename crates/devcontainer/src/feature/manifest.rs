//! Reads a feature's own `devcontainer-feature.json`.

use std::{collections::BTreeMap, path::Path};

use common::Result;

use super::request::{FeatureId, FeatureRequest, read_requests};
use crate::{
    document::parse_json,
    fields::{Fields, Reader, entries, items},
    metadata::Metadata,
};

/// The file in which a feature describes itself.
pub const FEATURE_FILE: &str = "devcontainer-feature.json";
/// The script that installs a feature.
pub const INSTALL_SCRIPT: &str = "install.sh";

const DESCRIPTIVE_FIELDS: [&str; 5] =
    ["version", "documentationURL", "licenseURL", "keywords", "deprecated"];

/// A feature's files, as the caller has found them.
pub struct FetchedFeature<T> {
    /// The content of its [`FEATURE_FILE`].
    pub manifest: Vec<u8>,
    /// The caller's handle on the files. Features with equal files and options are installed once.
    pub files: T,
}

/// A feature that is to be installed.
pub struct Feature<T> {
    /// How it was asked for.
    pub request: FeatureRequest,
    /// The caller's handle on its files.
    pub files: T,
    /// Each option's value, under the name of the variable in which its script expects it.
    pub option_variables: BTreeMap<String, String>,
    /// The variables that it adds to the image, before its script runs.
    pub variables: Vec<(String, String)>,
    /// Its life-cycle commands, and what it asks for in vain.
    pub metadata: Metadata,
    pub(super) depends_on: Vec<FeatureRequest>,
    pub(super) installs_after: Vec<FeatureId>,
    /// Its id with no version, and those that it had before it was renamed.
    pub(super) names: Vec<FeatureId>,
}

impl<T> Feature<T> {
    /// Reads a feature. The local features that it names start from `folder`.
    pub(super) fn read(
        request: FeatureRequest,
        fetched: FetchedFeature<T>,
        folder: &Path,
        reader: &mut Reader<'_>,
    ) -> Result<Self> {
        let manifest = parse_json(&format!("the feature {}", request.id), &fetched.manifest)?;
        let mut fields = Fields::of(&manifest)?;
        fields.skip(&DESCRIPTIVE_FIELDS);

        let mut option_variables = BTreeMap::new();
        for option in entries(fields.take("options"))? {
            if let Some(default) = option.get("default") {
                option_variables.insert(variable_name(&option.key), default.text()?.to_owned());
            }
        }
        for (name, value) in &request.options {
            option_variables.insert(variable_name(name), value.clone());
        }

        let mut installs_after = Vec::new();
        for item in items(fields.take("installsAfter"))? {
            let id = FeatureId::read(item.text()?, item, folder, reader)?;
            installs_after.extend(id.as_ref().map(FeatureId::unversioned));
        }
        let mut names = vec![request.id.unversioned()];
        for item in items(fields.take("legacyIds"))? {
            names.extend(request.id.sibling(item.text()?));
        }
        Ok(Self {
            request,
            files: fetched.files,
            option_variables,
            depends_on: read_requests(fields.take("dependsOn"), folder, reader)?,
            installs_after,
            names,
            variables: reader.pairs(fields.take("containerEnv"))?,
            metadata: Metadata::read_for_feature(&manifest, fields, reader)?,
        })
    }
}

/// Returns the name of the variable for an option, as the specification derives it.
fn variable_name(option: &str) -> String {
    let safe = option.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_uppercase();
    let rest = safe.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_');
    if rest.len() == safe.len() && !safe.is_empty() { safe } else { format!("_{rest}") }
}
