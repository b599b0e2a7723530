//! Makes layers from archives, from folders and from other layers.

use std::{
    io::{self, Read},
    path::Path,
};

use common::Result;
use workspace::overlay::{Folder, fold_into};

use super::{draft::Draft, key::LayerKey, layers::Store};
use crate::{
    errors::{during, from_io},
    layer::{Tree, copy_folder_owners, copy_layer, decompress, fit, unpack},
    limits::Budget,
};

/// The most layers in a stack that [`Store::shorten`] returns. The kernel takes the names of all
/// layers in one page, and each one slows every look-up.
pub const MAX_STACKED: usize = 48;
/// Layers are folded in multiples of this number, so that a stack that grows reuses its last fold.
const FOLD_STEP: usize = 32;

impl Store {
    /// Makes the layer `key` from an untrusted tar file, which may be compressed with gzip or zstd.
    /// The archive's paths follow the links in the stack `below`.
    pub fn add_archive(&self, key: LayerKey, below: &[LayerKey], archive: impl Read) -> Result<()> {
        self.commit(self.unpack_draft(below, archive)?, key)
    }

    /// Works like [`add_archive`](Self::add_archive), for a caller that does not know the key yet.
    pub(crate) fn unpack_draft(&self, below: &[LayerKey], archive: impl Read) -> Result<Draft> {
        self.unpack_with(below, archive, false)
    }

    /// Works like [`add_archive`](Self::add_archive), and makes the owners that the archive states
    /// the files' pretended ones.
    pub fn add_archive_with_owners(
        &self,
        key: LayerKey,
        below: &[LayerKey],
        archive: impl Read,
    ) -> Result<()> {
        self.commit(self.unpack_with(below, archive, true)?, key)
    }

    fn unpack_with(
        &self,
        below: &[LayerKey],
        archive: impl Read,
        keeps_owners: bool,
    ) -> Result<Draft> {
        self.build("unpack an archive", |draft| {
            let budget = Budget::default();
            let mut tree = Tree::new(draft, &budget)?;
            tree.keeps_owners = keeps_owners;
            unpack(decompress(archive)?, &mut tree)?;
            fit(tree, &self.paths(below))
        })
    }

    /// Makes the layer `key` from the writable layer of a sandbox that has stopped. The two may
    /// share their files, so `upper` must never be mounted again.
    pub fn import(&self, key: LayerKey, upper: &Path) -> Result<()> {
        let draft = self.build("keep what was written to the system", |draft| {
            copy_layer(upper, draft, &Budget::default())
        })?;
        self.commit(draft, key)
    }

    /// Returns a stack of at most [`MAX_STACKED`] layers that shows what `stack` shows. If need be,
    /// the bottom layers are folded into one that is made of hard links.
    pub fn shorten(&self, stack: &[LayerKey]) -> Result<Vec<LayerKey>> {
        if stack.len() <= MAX_STACKED {
            return Ok(stack.to_vec());
        }
        let count = (stack.len() - MAX_STACKED + 1).next_multiple_of(FOLD_STEP);
        let (bottom, top) = stack.split_at(count);
        let key = LayerKey::derive("fold", bottom, &[]);
        if !self.find(key)? {
            let draft = self.build("fold the system's layers", |draft| self.fold(bottom, draft))?;
            self.commit(draft, key)?;
        }
        Ok([&[key], top].concat())
    }

    fn fold(&self, stack: &[LayerKey], folded: &Path) -> io::Result<()> {
        for key in stack {
            let copy = self.draft().map_err(io::Error::other)?;
            copy_layer(&self.path(*key), copy.path(), &Budget::default())?;
            // The whiteouts stay, since the host's system may lie below.
            fold_into(&Folder::open(copy.path())?, &Folder::open(folded)?, false)?;
            copy_folder_owners(&Folder::open(&self.path(*key))?, &Folder::open(folded)?)?;
        }
        Ok(())
    }

    /// Has `fill` write a draft. An error says that it cannot do `action`.
    fn build(&self, action: &str, fill: impl FnOnce(&Path) -> io::Result<()>) -> Result<Draft> {
        let draft = self.draft()?;
        fill(draft.path()).map_err(|error| during(action, from_io(error)))?;
        Ok(draft)
    }
}
