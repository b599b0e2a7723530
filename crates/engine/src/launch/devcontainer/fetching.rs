//! Pulls the images and features that a dev container names.

use common::{Error, Result};
use devcontainer::{FeatureId, Lock};
use image::{Image, LayerKey, PullProgress, Puller, Reference, Store};
use policy::Policy;

use crate::{
    host::{
        devcontainer::{Grant, Grants},
        images::{allowed_source, puller},
    },
    store::ProjectContext,
};

/// Who has chosen a name, which decides what the host does to fetch it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Chooser {
    /// The user gave or trusts it. It gets their logins, and may be private.
    User,
    /// Only the repository stands behind it.
    Project,
}

/// Fetches for one dev container.
#[derive(Clone, Copy)]
pub(super) struct Fetcher<'a> {
    pub context: &'a ProjectContext,
    pub store: &'a Store,
    pub policy: &'a Policy,
    pub grants: &'a Grants,
    pub on_progress: &'a dyn Fn(PullProgress),
}

impl Fetcher<'_> {
    /// Says who stands behind a name in the project's files.
    pub(super) fn chooser(&self, name: &str) -> Chooser {
        if self.grants.include(Grant::Fetch(name)) { Chooser::User } else { Chooser::Project }
    }

    pub(super) fn image(&self, name: &str, chooser: Chooser) -> Result<Image> {
        let source = allowed_source(self.policy.bounds(), name, &self.context.project.root)?;
        self.puller(chooser).image(&source, &mut |progress| (self.on_progress)(progress))
    }

    /// Returns the layer that holds a feature from a registry or an archive.
    pub(super) fn feature(
        &self,
        id: &FeatureId,
        lock: &Lock,
        chooser: Chooser,
    ) -> Result<LayerKey> {
        self.policy.bounds().check_image(&id.to_string())?;
        let on_progress = &mut |progress| (self.on_progress)(progress);
        let puller = self.puller(chooser);
        let artifact = match id {
            FeatureId::Archive(url) => puller.archive_at(url, on_progress)?,
            _ => puller.artifact(&lock.pinned(id).parse::<Reference>()?, on_progress)?,
        };
        if lock.digest(id).is_some_and(|digest| digest != artifact.digest) {
            return Err(Error::new(format!(
                "the feature {id} has the digest {}, and its lock file has another",
                artifact.digest
            ))
            .hint("if the feature was meant to change, update devcontainer-lock.json"));
        }
        Ok(artifact.layer)
    }

    fn puller(&self, chooser: Chooser) -> Puller<'_> {
        let puller = puller(self.context, self.store);
        match chooser {
            Chooser::User => puller,
            Chooser::Project => puller.for_untrusted_names(self.policy.network.deny.clone()),
        }
    }
}
