//! Finds the devices through which programs compute or render on a GPU.

use std::{
    env, fmt, fs,
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
};

use common::{Error, Result, env::Environment};
use jail::Layout;
use rustix::fs::{Access, access};

use super::{driver::DriverFiles, sysfs};
use crate::rootfs::shares::Shares;

/// The starts of the paths of GPUs, which end in a number. A `/dev/dri/card` is not among them,
/// because it controls the screen, and can read it.
const NUMBERED_GPUS: [&str; 2] = ["/dev/nvidia", "/dev/dri/renderD"];
/// The one device for all the GPUs of a Windows host.
const WSL_DEVICE: &str = "/dev/dxg";
const NVIDIA_CONTROL: &str = "/dev/nvidiactl";
const NVIDIA_MEMORY: &str = "/dev/nvidia-uvm";
/// The devices that drivers need besides. `/dev/kfd` is AMD's, for computing.
const COMPANIONS: [&str; 5] =
    [NVIDIA_CONTROL, NVIDIA_MEMORY, "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset", "/dev/kfd"];
/// The host's variables that choose among its GPUs.
const VARIABLES: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"];

/// The host's GPUs, as far as the user may use them.
pub struct Gpus {
    /// Their devices.
    devices: Vec<PathBuf>,
    /// What the user should be told about those that will not work.
    pub notices: Vec<String>,
}

impl fmt::Display for Gpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths: Vec<_> = self.devices.iter().map(|path| path.to_string_lossy()).collect();
        f.write_str(&paths.join(", "))
    }
}

impl Gpus {
    /// Says whether the host has a GPU, even one that the user may not use.
    pub fn are_present() -> bool {
        list_devices().iter().any(|path| is_gpu(path))
    }

    /// Finds the devices, without opening any. Fails unless the user may use at least one GPU.
    pub fn find() -> Result<Self> {
        let mut present = list_devices();
        if !present.iter().any(|path| is_gpu(path)) {
            return Err(Error::new("the sandbox is to have a GPU, but this machine has none")
                .hint("check that its driver has made /dev/nvidia0 or /dev/dri/renderD128, or leave out --gpu"));
        }
        let is_denied =
            |path: &mut PathBuf| access(&*path, Access::READ_OK | Access::WRITE_OK).is_err();
        let denied: Vec<_> = present.extract_if(.., is_denied).collect();
        let mut notices = Vec::new();
        if let Some(device) = denied.iter().find(|path| is_gpu(path)).or(denied.first()) {
            let cause = format!("you may not open {}", device.display());
            let hint = "join the group that owns it, usually `render` or `video`, and log in again";
            if !present.iter().any(|path| is_gpu(path)) {
                return Err(Error::new(cause).hint(hint));
            }
            notices.push(format!("{cause}, so the sandbox does not have it; {hint}"));
        }
        if Path::new(NVIDIA_CONTROL).exists() && !Path::new(NVIDIA_MEMORY).exists() {
            notices.push(format!(
                "CUDA needs {NVIDIA_MEMORY}, which a sandbox cannot create; run `nvidia-modprobe -u -c 0` first"
            ));
        }
        Ok(Self { devices: present, notices })
    }

    /// Returns the variables to pass in.
    pub(in crate::rootfs) fn variables() -> Environment {
        VARIABLES.iter().filter_map(|name| Some((name.into(), env::var_os(name)?))).collect()
    }

    /// Shares the parts of `/sys` by which drivers find these devices.
    pub(in crate::rootfs) fn share(&self, shares: &mut Shares, layout: &mut Layout) {
        for path in sysfs::paths_for(&self.devices) {
            if !shares.shows(&path) {
                shares.add_system(&path, layout);
            }
        }
    }

    /// Lets commands use the devices.
    pub(in crate::rootfs) fn add_devices(&self, layout: &mut Layout) {
        for device in &self.devices {
            layout.device(device);
        }
    }

    /// Finds the files of the host's driver that an image needs.
    pub(in crate::rootfs) fn driver_files(&self, shares: &Shares) -> DriverFiles {
        let needs_hosts =
            |path: &PathBuf| path == Path::new(NVIDIA_CONTROL) || path == Path::new(WSL_DEVICE);
        if self.devices.iter().any(needs_hosts) {
            DriverFiles::find(shares)
        } else {
            DriverFiles::default()
        }
    }
}

/// Lists the character devices of GPUs and their drivers, in order.
fn list_devices() -> Vec<PathBuf> {
    let entries = ["/dev", "/dev/dri"].into_iter().flat_map(fs::read_dir).flatten().flatten();
    let is_wanted =
        |path: &PathBuf| is_gpu(path) || COMPANIONS.iter().any(|other| path == Path::new(other));
    let is_device = |path: &PathBuf| {
        path.symlink_metadata().is_ok_and(|file| file.file_type().is_char_device())
    };
    let mut devices: Vec<_> =
        entries.map(|entry| entry.path()).filter(is_wanted).filter(is_device).collect();
    devices.sort();
    devices
}

fn is_gpu(path: &Path) -> bool {
    let Some(path) = path.to_str() else { return false };
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    path == WSL_DEVICE
        || NUMBERED_GPUS.iter().any(|start| path.strip_prefix(start).is_some_and(is_number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_screen_nor_a_drivers_other_devices_count_as_a_gpu() {
        for path in ["/dev/nvidia0", "/dev/nvidia12", "/dev/dri/renderD128", "/dev/dxg"] {
            assert!(is_gpu(path.as_ref()), "{path}");
        }
        for path in ["/dev/dri/card0", "/dev/nvidiactl", "/dev/nvidia", "/dev/nvidia-nvswitch0"] {
            assert!(!is_gpu(path.as_ref()), "{path}");
        }
    }
}
