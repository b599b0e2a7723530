//! Lays what set-up commands wrote to the home beneath a sandbox's own home, and over the user's
//! toolchains and caches within it. What an image has at the home's path lies beneath both.

use std::path::Path;

use common::{Result, record};
use jail::{Layout, Owner, Upper, VolumePath};

use super::spec::{Role, RootSource};

/// Within the sandbox's folder: overlayfs's work folder for the home.
const WORK_FOLDER: &str = "work/home";

/// The layers of a home. Their content is untrusted.
#[derive(Clone)]
pub(super) struct HomeLayers {
    top_first: Vec<VolumePath>,
    /// The image's folder at the home's path, as root's `/root` often has tools in it.
    pub of_image: Option<VolumePath>,
    /// Whether the user's toolchains in the home take writes too, into the layer of its caches.
    pub has_writable_tools: bool,
}

impl HomeLayers {
    pub(super) fn new(source: &RootSource, layout: &mut Layout) -> Self {
        let layers = source.home_layers.iter().rev();
        Self {
            top_first: layers.map(|layer| layout.host_volume(layer, Owner::State)).collect(),
            of_image: None,
            has_writable_tools: source.role == Role::SetUp,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.top_first.is_empty() && self.of_image.is_none()
    }

    /// Returns what to show as the home, whose writes go to the folder `own`. The sandbox's state
    /// folder is `folder` on the host, and `volume` in the jail.
    pub(super) fn beneath(
        &self,
        own: &VolumePath,
        folder: &Path,
        volume: &VolumePath,
        layout: &mut Layout,
    ) -> Result<VolumePath> {
        if self.is_empty() {
            return Ok(own.clone());
        }
        record::private_folder(&folder.join(WORK_FOLDER))?;
        let upper = Upper { files: own.clone(), work: volume.join(WORK_FOLDER) };
        let lower = self.top_first.iter().chain(&self.of_image).cloned().collect();
        Ok(layout.overlay_volume("the home".as_ref(), lower, Some(upper)))
    }

    /// Returns the layers as one, to lie on the host's home. They are stored within that home, and
    /// overlayfs refuses a layer that lies within another.
    pub(super) fn merged(&self, layout: &mut Layout) -> Option<VolumePath> {
        if self.top_first.is_empty() {
            return None;
        }
        Some(layout.overlay_volume("the home's layers".as_ref(), self.top_first.clone(), None))
    }
}
