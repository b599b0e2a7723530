//! Follows an image's documents to its layers, wherever its blobs come from.

use std::io::Read;

use common::{Error, Result};

use super::layers::LayerPlan;
use crate::{
    errors::{from_io, malformed},
    limits::{MAX_LAYERS, past_limit, read_document},
    local::{Files, SavedImage},
    oci::{
        Configuration, Descriptor, Digest, Document, ImageConfig, Manifest, Verified, parse_json,
    },
    registry::Repository,
};

/// A place that has blobs.
#[derive(Clone, Copy)]
pub(super) enum Blobs<'a> {
    Registry(&'a Repository<'a>),
    Layout(&'a Files),
}

/// An image whose layers have not been fetched yet.
pub(super) struct ImagePlan<'a> {
    pub digest: Digest,
    pub config: ImageConfig,
    pub layers: Vec<LayerPlan<'a>>,
}

impl<'a> Blobs<'a> {
    /// Reads an index or a manifest, and checks it.
    pub(super) fn document(self, descriptor: &Descriptor) -> Result<Vec<u8>> {
        let Self::Registry(repository) = self else { return self.read(descriptor) };
        let bytes = repository.manifest(&descriptor.digest.to_string())?;
        let checked = Verified::new(&bytes[..], Some(&descriptor.digest), Some(descriptor.size));
        read_document(checked).map_err(from_io)
    }

    /// Returns the manifest for this machine. `top` is that, or an index that leads to it.
    pub(super) fn manifest(self, top: &[u8]) -> Result<Manifest> {
        parse_json::<Document>(top, "manifest")?.into_manifest(|entry| self.document(entry))
    }

    /// Reads all of an image's documents. `top` is its index or manifest, which has `digest`.
    pub(super) fn plan_image(self, top: &[u8], digest: Digest) -> Result<ImagePlan<'a>> {
        let manifest = self.manifest(top)?;
        if manifest.layers.iter().any(|layer| layer.media_type.ends_with("+encrypted")) {
            return Err(
                Error::new("its layers are encrypted").hint("decrypt it with `skopeo copy` first")
            );
        }
        let Configuration { config, diff_ids } =
            Configuration::parse(&self.read(&manifest.config)?)?;
        check_layer_count(manifest.layers.len(), &diff_ids)?;
        let mut layers = Vec::new();
        for (descriptor, diff_id) in manifest.layers.into_iter().zip(diff_ids) {
            let size = descriptor.size;
            layers.push(LayerPlan {
                size,
                diff_id,
                open: Box::new(move || self.open(&descriptor)),
            });
        }
        Ok(ImagePlan { digest, config, layers })
    }

    /// Opens a blob. It is checked as it is read.
    pub(super) fn open(self, descriptor: &Descriptor) -> Result<Box<dyn Read + 'a>> {
        let Descriptor { digest, size, .. } = descriptor;
        let reader: Box<dyn Read + 'a> = match self {
            Self::Registry(repository) => Box::new(repository.blob(digest)?),
            Self::Layout(files) => Box::new(files.section(&digest.blob_path()).map_err(from_io)?),
        };
        Ok(Box::new(Verified::new(reader, Some(digest), Some(*size))))
    }

    fn read(self, descriptor: &Descriptor) -> Result<Vec<u8>> {
        read_document(self.open(descriptor)?).map_err(from_io)
    }
}

/// Reads the documents of an image that `docker save` wrote. Its layers have no digests but those
/// in its configuration.
pub(super) fn plan_saved_image<'a>(files: &'a Files, name: Option<&str>) -> Result<ImagePlan<'a>> {
    let saved = SavedImage::find(files, name)?;
    let configuration = saved.read_config(files)?;
    let Configuration { config, diff_ids } = Configuration::parse(&configuration)?;
    let paths = saved.layers.unwrap_or_default();
    check_layer_count(paths.len(), &diff_ids)?;
    let mut layers = Vec::new();
    for (path, diff_id) in paths.into_iter().zip(diff_ids) {
        let size = files.section(&path).map_err(from_io)?.size;
        let open = move || -> Result<Box<dyn Read + 'a>> {
            Ok(Box::new(files.section(&path).map_err(from_io)?))
        };
        layers.push(LayerPlan { size, diff_id, open: Box::new(open) });
    }
    Ok(ImagePlan { digest: Digest::of(&configuration), config, layers })
}

fn check_layer_count(count: usize, diff_ids: &[Digest]) -> Result<()> {
    if count > MAX_LAYERS {
        return Err(from_io(past_limit(format!("it has more than {MAX_LAYERS} layers"))));
    }
    if count != diff_ids.len() {
        return Err(malformed("its manifest and its configuration disagree about its layers"));
    }
    Ok(())
}
