//! Finds the user-space files of NVIDIA's driver, and of the one that Windows gives to WSL.
//!
//! Mesa and ROCm work with any kernel, so an image brings its own.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use elf::{Elf, system_library_folders};

use crate::rootfs::shares::Shares;

/// How the names of the driver's libraries begin. Those of the CUDA toolkit, such as `libcudart`,
/// are the image's own business.
const LIBRARY_PREFIXES: [&str; 8] = [
    "libcuda.so",
    "libcudadebugger.so",
    "libnvidia-",
    "libnvcuvid.so",
    "libnvoptix.so",
    "libdxcore.so",
    "libd3d12",
    "libnvdxgdmal.so",
];
/// What the names of its libraries for OpenGL and EGL have in them.
const VENDOR_MARK: &str = "_nvidia.so";
/// More folders of libraries, in WSL and NixOS.
const LIBRARY_FOLDERS: [&str; 2] = ["/usr/lib/wsl/lib", "/run/opengl-driver/lib"];
const TOOLS: [&str; 2] = ["nvidia-smi", "nvidia-debugdump"];
const TOOL_FOLDERS: [&str; 3] = ["/usr/bin", "/usr/local/bin", "/usr/lib/wsl/lib"];
/// The files that tell Vulkan, EGL, OpenCL and OptiX of the driver.
const SETTINGS: [&str; 6] = [
    "/usr/share/vulkan/icd.d/nvidia_icd.json",
    "/etc/vulkan/icd.d/nvidia_icd.json",
    "/usr/share/vulkan/implicit_layer.d/nvidia_layers.json",
    "/usr/share/glvnd/egl_vendor.d/10_nvidia.json",
    "/etc/OpenCL/vendors/nvidia.icd",
    "/usr/share/nvidia/nvoptix.bin",
];
/// In WSL, the libraries above load the real driver from here.
const WSL_DRIVERS: &str = "/usr/lib/wsl/drivers";

/// The files of the host's driver.
#[derive(Default)]
pub(in crate::rootfs) struct DriverFiles {
    /// The real path of each library, with the names that programs know it by.
    pub libraries: BTreeMap<PathBuf, Vec<OsString>>,
    /// The real path of each other file or folder, with the path that it must have inside.
    pub others: Vec<(PathBuf, PathBuf)>,
}

impl DriverFiles {
    /// Finds the files that the host has, and that the policy does not hide.
    pub(super) fn find(shares: &Shares) -> Self {
        let resolve = |path: &Path| path.canonicalize().ok().filter(|real| !shares.is_hidden(real));
        let mut files = Self::default();
        let mut seen_names = BTreeSet::new();
        for folder in LIBRARY_FOLDERS.map(PathBuf::from).into_iter().chain(system_library_folders())
        {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name();
                if name.to_str().is_some_and(is_driver_library)
                    && let Some(real) = resolve(&entry.path())
                    && Elf::read(&real).is_some()
                    && seen_names.insert(name.clone())
                {
                    files.libraries.entry(real).or_default().push(name);
                }
            }
        }
        for tool in TOOLS {
            let found =
                TOOL_FOLDERS.iter().find_map(|folder| resolve(&Path::new(folder).join(tool)));
            files.others.extend(found.map(|real| (real, Path::new("/usr/bin").join(tool))));
        }
        for path in SETTINGS.into_iter().chain([WSL_DRIVERS]).map(Path::new) {
            files.others.extend(resolve(path).map(|real| (real, path.to_owned())));
        }
        files
    }
}

fn is_driver_library(name: &str) -> bool {
    let is_named = LIBRARY_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    is_named || name.starts_with("lib") && name.contains(VENDOR_MARK)
}
