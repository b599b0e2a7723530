//! Tests sandboxes whose root is an image.

mod agents;
mod hostile;
mod life_cycle;
mod running;

use crate::world::{TestImage, World};

/// The option that names the image which [`install`] has written.
const IMAGE: &str = "--image oci:$SCRATCH/image";

/// Writes an image as a layout, in place of any earlier one.
fn install(w: &World, image: &TestImage) {
    let folder = w.scratch().join("image");
    let _ = std::fs::remove_dir_all(&folder);
    image.write_layout(&folder);
}
