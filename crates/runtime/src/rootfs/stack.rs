//! Mounts a stack of system layers as a sandbox's root.

use std::path::PathBuf;

use jail::{Access, GeneratedFile, Layout, Owner, Upper, VolumePath};

/// Makes the root an overlay of `layers`, whose bottom one comes first, with the files `own` on top.
/// Those must include every mount point. Only with an `upper` is the root writable.
pub(super) fn mount_as_root(
    own: Vec<GeneratedFile>,
    layers: &[PathBuf],
    upper: Option<Upper>,
    layout: &mut Layout,
) -> VolumePath {
    let mut top_first = vec![layout.file_volume(own)];
    for layer in layers.iter().rev() {
        top_first.push(layout.host_volume(layer, Owner::State));
    }
    let access = if upper.is_some() { Access::Write } else { Access::Read };
    let overlay = layout.overlay_volume("the system's layers".as_ref(), top_first, upper);
    layout.set_root(overlay.clone(), access);
    overlay
}
