//! What the user has accepted of a project's own config. It is kept outside the project.

use std::path::PathBuf;

use common::{
    Result,
    record::{self, Durability, Record},
};
use serde::{Deserialize, Serialize};
use workspace::OutsideLink;

use crate::store::ProjectContext;

/// The content of a trust record.
#[derive(Serialize, Deserialize)]
struct Accepted {
    #[serde(with = "common::raw_path")]
    project: PathBuf,
    /// The hash of its `cofferdam.toml`.
    blake3: String,
    /// The registries and logins that its package-manager config asked for.
    registries: Vec<String>,
    /// Its links to files of secrets outside it, which sandboxes get masked copies of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    links: Vec<OutsideLink>,
    /// What its dev containers asked for beyond their sandbox.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    devcontainer: Vec<String>,
}

impl Record for Accepted {
    const VERSION: u32 = 1;
}

/// A project's trust record, which need not exist.
pub(crate) struct Trust {
    project: PathBuf,
    folder: PathBuf,
    path: PathBuf,
}

impl Trust {
    pub(crate) fn new(context: &ProjectContext) -> Self {
        let folder = context.dirs.state.join("trust");
        let path = folder.join(context.state.key()).with_extension("json");
        Self { project: context.project.root.clone(), folder, path }
    }

    /// Returns whether the user has accepted exactly this content of the project's file.
    pub(crate) fn covers(&self, content: &[u8]) -> Result<bool> {
        let accepted = self.load()?;
        Ok(accepted.is_some_and(|accepted| accepted.blake3 == blake3::hash(content).to_string()))
    }

    /// Returns the descriptions of the project's registries and logins that the user has accepted.
    pub(crate) fn registries(&self) -> Result<Vec<String>> {
        Ok(self.load()?.map(|accepted| accepted.registries).unwrap_or_default())
    }

    /// Returns the links out of the project that the user has accepted.
    pub(crate) fn links(&self) -> Result<Vec<OutsideLink>> {
        Ok(self.load()?.map(|accepted| accepted.links).unwrap_or_default())
    }

    /// Returns the descriptions of the dev containers' wishes that the user has accepted.
    pub(crate) fn devcontainer(&self) -> Result<Vec<String>> {
        Ok(self.load()?.map(|accepted| accepted.devcontainer).unwrap_or_default())
    }

    /// Fails if the record is one that this build must not overwrite.
    pub(crate) fn check_replaceable(&self) -> Result<()> {
        record::check_replaceable::<Accepted>(&self.path)
    }

    /// Records that the user accepts this content of the project's file, these registries, these
    /// links and these wishes of its dev containers, in place of whatever was accepted before.
    pub(crate) fn grant(
        &self,
        content: &[u8],
        registries: Vec<String>,
        links: Vec<OutsideLink>,
        devcontainer: Vec<String>,
    ) -> Result<()> {
        record::private_folder(&self.folder)?;
        let blake3 = blake3::hash(content).to_string();
        let accepted =
            Accepted { project: self.project.clone(), blake3, registries, links, devcontainer };
        record::save(&self.path, &accepted, Durability::Synced)
    }

    pub(crate) fn revoke(&self) -> Result<()> {
        workspace::remove_tree(&self.path)
    }

    fn load(&self) -> Result<Option<Accepted>> {
        let accepted = record::load::<Accepted>(&self.path)?;
        Ok(accepted.filter(|accepted| accepted.project == self.project))
    }
}
