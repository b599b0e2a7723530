//! Carries out a step that copies files. It needs no sandbox: the files are packed into an archive,
//! which the store unpacks as it does an image's layer. The layer's key follows from their content.

use std::{io::Seek, path::Path};

use common::{Context, Error, ErrorKind, Result};
use dockerfile::{IgnoreRules, Origin, Selection};
use image::LayerKey;
use workspace::overlay::file_type;

use super::{
    files::{Item, Listing, Owner, Packer, select},
    session::Steps,
};
use crate::{host::source_tree::SourceTree, protocol::StepEvent};

/// The folder of the project that a build takes files from.
pub(super) struct BuildContext<'a> {
    /// Its path relative to the project.
    pub folder: &'a Path,
    /// The text of its `.dockerignore`.
    pub ignore_file: String,
}

/// One step that copies.
#[derive(Clone, Copy)]
pub(super) struct Copying<'a> {
    /// What the user is told if it has to be done.
    pub title: Option<&'a str>,
    pub below: &'a [LayerKey],
    pub selection: &'a Selection,
}

impl Copying<'_> {
    fn key(&self, content: &[&[u8]]) -> Result<LayerKey> {
        Ok(LayerKey::derive("copy", self.below, &[&[&self.describe()?[..]], content].concat()))
    }

    fn describe(&self) -> Result<Vec<u8>> {
        // A path that is not UTF-8 cannot come from a Dockerfile.
        serde_json::to_vec(self.selection).cannot("describe the step")
    }
}

impl Steps<'_> {
    /// Returns the stack that the step leaves.
    pub(super) fn copy_from(
        &mut self,
        origin: &Origin<Vec<LayerKey>>,
        context: &BuildContext<'_>,
        step: Copying<'_>,
    ) -> Result<Vec<LayerKey>> {
        let key = match origin {
            Origin::Context => self.copy_from_project(context, step)?,
            Origin::Files(stack) => {
                let key =
                    step.key(&[LayerKey::derive("stack", stack, &[]).to_string().as_bytes()])?;
                self.make_layer(key, step, |steps, packer| {
                    let tree = SourceTree::of_layers(&steps.store.paths(stack), "")?;
                    let listing = select(&tree, step.selection, &IgnoreRules::default())?;
                    steps.pack(packer, &tree, &listing, step.selection, Owners::Kept)
                })?
            }
            Origin::Text { name, content, mode } => {
                let key = step.key(&[name.as_bytes(), content.as_bytes(), &mode.to_le_bytes()])?;
                self.make_layer(key, step, |_, packer| {
                    packer.add_file(&packer.path_of_only(name.as_ref())?, content.as_bytes(), *mode)
                })?
            }
            Origin::Empty => {
                let step = Copying { title: None, ..step };
                self.make_layer(step.key(&[])?, step, |_, packer| {
                    packer.add_folder(&step.selection.target)
                })?
            }
        };
        self.stacked(step.below, &[key])
    }

    fn copy_from_project(
        &mut self,
        context: &BuildContext<'_>,
        step: Copying<'_>,
    ) -> Result<LayerKey> {
        let ignored = IgnoreRules::parse(&context.ignore_file);
        let list =
            |tree: &SourceTree| select(tree, step.selection, &ignored).map_err(explain_absence);
        let folder = context.folder.as_os_str().as_encoded_bytes();
        let inputs =
            [folder, context.ignore_file.as_bytes(), &step.describe()?, &self.policy.visibility()?];
        let request = LayerKey::derive("context", &[], &inputs).to_string();
        let digest = self.remembered_digest(
            request.as_bytes(),
            &|| list(&self.host_folder(context.folder)?),
            || {
                let masked = self.masked_folder(context.folder)?;
                list(&masked.tree)?.digest(&masked.tree)
            },
        )?;
        self.make_layer(step.key(&[digest.as_bytes()])?, step, |steps, packer| {
            let masked = steps.masked_folder(context.folder)?;
            let listing = list(&masked.tree)?;
            steps.pack(packer, &masked.tree, &listing, step.selection, Owners::Root)?;
            // The key must never name other content, or another build would get that.
            if listing.digest(&masked.tree)? != digest {
                steps.cache.forget_digests()?;
                return Err(
                    Error::new("a file changed while it was being copied").hint("start again")
                );
            }
            Ok(())
        })
    }

    /// Makes the layer `key` from what `fill` packs, unless the store has it. Returns the key.
    fn make_layer(
        &mut self,
        key: LayerKey,
        step: Copying<'_>,
        fill: impl FnOnce(&Self, &mut Packer<'_>) -> Result<()>,
    ) -> Result<LayerKey> {
        if self.store.find(key)? {
            return Ok(key);
        }
        if let Some(title) = step.title {
            (self.on_event)(StepEvent::Began(title.to_owned()));
        }
        let folder = &self.cache.folder;
        let file = tempfile::tempfile_in(folder).cannot_at("create a file in", folder)?;
        let below = self.store.view(step.below)?;
        let mut packer = Packer::new(file, &below, step.selection)?;
        fill(self, &mut packer)?;
        let archive = packer.finish().cannot_at("write a file in", folder)?;
        self.store.add_archive_with_owners(key, step.below, archive)?;
        Ok(key)
    }

    /// Packs each item at its place beneath the selection's target.
    fn pack(
        &self,
        packer: &mut Packer<'_>,
        tree: &SourceTree,
        listing: &Listing,
        selection: &Selection,
        owners: Owners,
    ) -> Result<()> {
        let is_single_file = matches!(&listing.items[..], [only] if is_named_file(only));
        if !listing.items.is_empty() && (selection.is_target_folder || !is_single_file) {
            packer.add_folder(&selection.target)?;
        }
        for item in &listing.items {
            if is_named_file(item)
                && selection.unpacks
                && self.pack_archive(packer, tree, &item.source, selection)?
            {
                continue;
            }
            let path = if is_single_file {
                packer.path_of_only(&item.name)?
            } else {
                workspace::normalize(&selection.target.join(&item.name))
            };
            let owner = match owners {
                Owners::Root => Owner::default(),
                Owners::Kept => Owner::of(tree, item),
            };
            packer.add_item(tree, item, &path, owner)?;
        }
        Ok(())
    }

    /// Packs what the archive at `source` holds. Returns false if that file is no archive.
    fn pack_archive(
        &self,
        packer: &mut Packer<'_>,
        tree: &SourceTree,
        source: &Path,
        selection: &Selection,
    ) -> Result<bool> {
        let mut file = tree.open(source).cannot_at("read", source)?;
        let is_archive = image::is_archive(&file).cannot_at("unpack", source);
        if !is_archive.map_err(|error| error.hint("COPY it, and unpack it with RUN"))? {
            return Ok(false);
        }
        let mut hasher = blake3::Hasher::new();
        file.rewind().and_then(|()| hasher.update_reader(&file)).cannot_at("read", source)?;
        file.rewind().cannot_at("read", source)?;
        let key = self.cache.key("archive", &[], &[hasher.finalize().as_bytes()]);
        if !self.store.find(key)? {
            self.store.add_archive_with_owners(key, &[], file)?;
        }
        let unpacked = SourceTree::of_layers(&[self.store.path(key)], "")?;
        let mut listing = Listing::default();
        listing.add(&unpacked, "".as_ref(), "".as_ref(), &|_| None).cannot_at("unpack", source)?;
        self.pack(packer, &unpacked, &listing, selection, Owners::Kept)?;
        Ok(true)
    }
}

/// Whose copied files are, unless the step names an owner.
#[derive(Clone, Copy)]
enum Owners {
    Root,
    /// Whoever they belong to in their layer.
    Kept,
}

fn is_named_file(item: &Item) -> bool {
    item.is_named && file_type(&item.stat).is_file()
}

fn explain_absence(error: Error) -> Error {
    if error.kind != ErrorKind::NotFound {
        return error;
    }
    error.hint(
        "the context lacks what lies outside it, what .dockerignore or files.hide names, and files \
         that are all secret",
    )
}
