//! Finds the folders and links of `/sys` that describe the GPUs. The rest of it stays hidden.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::fs::{major, minor};

/// What drivers read to learn that their module is loaded, and how memory is laid out.
const DRIVER_FOLDERS: [&str; 7] = [
    "/sys/module/nvidia",
    "/sys/module/nvidia_uvm",
    "/sys/module/nvidia_modeset",
    "/sys/module/amdgpu",
    "/sys/bus/pci/drivers/nvidia",
    "/sys/devices/system/memory",
    "/sys/class/drm",
];
/// NVIDIA's own devices have no entry in `/sys`. This folder has a link to each GPU that it drives.
const NVIDIA_DRIVER: &str = "/sys/bus/pci/drivers/nvidia";
const DEVICES: &str = "/sys/devices";

/// Returns the paths to show for these devices. Some are links, and some may not exist.
pub(super) fn paths_for(devices: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut paths = BTreeSet::from(DRIVER_FOLDERS.map(PathBuf::from));
    for device in devices {
        let Ok(number) = device.metadata().map(|file| file.rdev()) else { continue };
        let link = PathBuf::from(format!("/sys/dev/char/{}:{}", major(number), minor(number)));
        let Ok(own_folder) = link.canonicalize() else { continue };
        add_hardware(&own_folder.join("device"), &mut paths);
        if let Some(name) = device.file_name()
            && let Ok(class) = own_folder.join("subsystem").canonicalize()
        {
            paths.insert(class.join(name));
        }
        paths.insert(own_folder);
        paths.insert(link);
    }
    for entry in fs::read_dir(NVIDIA_DRIVER).into_iter().flatten().flatten() {
        add_hardware(&entry.path(), &mut paths);
    }
    paths.retain(|path| path.starts_with("/sys"));
    paths
}

/// Adds the piece of hardware that a link leads to, and its entry in the list of its bus.
fn add_hardware(link: &Path, paths: &mut BTreeSet<PathBuf>) {
    let Ok(folder) = link.canonicalize() else { return };
    if !folder.starts_with(DEVICES) {
        return;
    }
    if let Some(name) = folder.file_name()
        && let Ok(bus) = folder.join("subsystem").canonicalize()
    {
        paths.insert(bus.join("devices").join(name));
    }
    paths.insert(folder);
}
