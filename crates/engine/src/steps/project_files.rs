//! The project's files as steps take them: hidden and masked as for a sandbox, and hashed at little cost.

use std::{path::Path, time::SystemTime};

use common::{Context, Error, Result};

use super::{files::Listing, session::Steps};
use crate::host::{masked_project::MaskedProject, source_tree::SourceTree};

impl Steps<'_> {
    /// Opens a masked copy of a folder of the project.
    pub(super) fn masked_folder(&self, folder: &Path) -> Result<MaskedProject> {
        let mut masked = MaskedProject::open(self.context, &self.policy.policy)?;
        masked.tree = folder_within(&masked.tree, folder)?;
        Ok(masked)
    }

    /// Opens a folder of the project as the host has it. Nothing may be copied from there.
    pub(super) fn host_folder(&self, folder: &Path) -> Result<SourceTree> {
        folder_within(&SourceTree::of_host(&self.context.project.root)?, folder)
    }

    /// Returns the digest that `compute` gives, which must follow from the `request` and from the
    /// host's files that `list` finds. While those stay untouched, it is not called again.
    pub(super) fn remembered_digest(
        &self,
        request: &[u8],
        list: &dyn Fn() -> Result<Listing>,
        compute: impl FnOnce() -> Result<blake3::Hash>,
    ) -> Result<blake3::Hash> {
        let started = SystemTime::now();
        let stamp = || {
            let files = list().ok()?.stamp(started)?;
            Some(self.cache.key("stamp", &[], &[request, files.as_bytes()]))
        };
        let before = stamp();
        if let Some(digest) = before.and_then(|stamp| self.cache.digest(stamp)) {
            return Ok(digest);
        }
        let digest = compute()?;
        if let Some(before) = before
            && stamp() == Some(before)
        {
            self.cache.save_digest(before, digest);
        }
        Ok(digest)
    }
}

fn folder_within(project: &SourceTree, folder: &Path) -> Result<SourceTree> {
    // A path that climbs out would otherwise stop at the top, and mean another folder.
    let is_inside =
        workspace::normalize(&Path::new("/project").join(folder)).starts_with("/project");
    let found = project.within(folder).cannot_at("read", folder)?;
    found.filter(|_| is_inside).ok_or_else(|| {
        Error::new(format!("{} is not a folder of the project", folder.display()))
            .hint("a build can take files only from the project, and none that are hidden")
    })
}
