//! What `--sudo` adds to any root: a writable layer, and the files that package managers need.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use common::{Context, Result, record};
use jail::{GeneratedFile, Layout, SUDO_SHIM, Upper, VolumePath};
use rustix::fs::{XattrFlags, lgetxattr, setxattr};

use super::{certificates, mounts::SandboxFolder, spec::Certificates};

/// Where hosts keep their own `sudo`, which cannot work in a sandbox.
const HOSTS_SUDO: &str = "/usr/bin/sudo";
/// This comes first on the `PATH`, so it stays in use if a package brings another.
const FIRST_SUDO: &str = "/usr/local/bin/sudo";
/// Debian's packages ask this program whether to start the servers that they install.
const SERVICE_POLICY: &str = "/usr/sbin/policy-rc.d";

/// The gateway may vet a whole archive before it sends the first byte, and it resolves no SRV record.
const APT_SETTINGS: &str = r#"APT::Sandbox::User "root";
Acquire::http::Timeout "600";
Acquire::https::Timeout "600";
Acquire::EnableSrvRecords "false";
Acquire::PDiffs "false";
"#;

/// Marks the folders of a writable layer that are there only for an overlay to be mounted. overlayfs
/// keeps attributes with this prefix to itself, so a sandbox can neither see nor set it.
const MOUNT_MARK: &str = "user.overlay.cofferdam";

/// Returns `sudo` itself and the gateway's CA, each named by its path inside.
pub(super) fn programs_and_authorities(authorities: &Certificates) -> Vec<GeneratedFile> {
    vec![
        GeneratedFile::program(FIRST_SUDO, SUDO_SHIM),
        GeneratedFile::program(HOSTS_SUDO, SUDO_SHIM),
        // With this, a bundle that `update-ca-certificates` writes still has it.
        GeneratedFile::new(
            "/usr/local/share/ca-certificates/cofferdam.crt",
            certificates::extra_pem(authorities),
        ),
    ]
}

/// Returns the files that a system with apt gets. Nothing in a sandbox could stop a server that an
/// install had started, so none is.
pub(super) fn apt_files() -> [GeneratedFile; 2] {
    [
        GeneratedFile::new("/etc/apt/apt.conf.d/99cofferdam", APT_SETTINGS),
        GeneratedFile::program(SERVICE_POLICY, "#!/bin/sh\nexit 101\n"),
    ]
}

/// Puts the shim, which names `--sudo`, over the host's own `sudo` in a sandbox that has none.
pub(super) fn replace_hosts_program(layout: &mut Layout) {
    if Path::new(HOSTS_SUDO).exists() {
        let volume = layout.file_volume(vec![GeneratedFile::program("sudo", SUDO_SHIM)]);
        layout.replace(HOSTS_SUDO.as_ref(), volume.join("sudo"));
    }
}

/// An empty layer that is to take a sandbox's writes to its whole system.
pub(super) struct WritableLayer {
    /// The layer on the host.
    pub path: PathBuf,
    /// The layer as the jail reaches it.
    pub volume: VolumePath,
    pub sandbox: SandboxFolder,
}

impl WritableLayer {
    /// Makes a layer in the sandbox's own folder.
    pub(super) fn in_sandbox(sandbox: &SandboxFolder, name: &str) -> Result<Self> {
        let path = sandbox.path.join(name);
        record::private_folder(&path)?;
        Ok(Self { path, volume: sandbox.volume.join(name), sandbox: sandbox.clone() })
    }

    /// Returns the part of the layer for an overlay that is mounted at `folder`. The overlays of one
    /// root must differ in their `number`.
    pub(super) fn upper_for(&self, folder: &Path, number: usize) -> Result<Upper> {
        let mut path = self.path.clone();
        for name in folder.iter().skip(1) {
            path.push(name);
            if fs::create_dir(&path).is_ok() {
                setxattr(&path, MOUNT_MARK, b"", XattrFlags::empty()).cannot_at("mark", &path)?;
            }
        }
        // The overlay shows this mode, whatever the user's umask is.
        fs::set_permissions(&path, Permissions::from_mode(0o755)).cannot_at("create", &path)?;
        let work = format!("work/system-{number}");
        record::private_folder(&self.sandbox.path.join(&work))?;
        let files = self.volume.join(folder.strip_prefix("/").unwrap_or(folder));
        Ok(Upper { files, work: self.sandbox.volume.join(work) })
    }
}

/// Says whether a sandbox has written anything to this writable layer of its system.
pub fn holds_changes(layer: &Path) -> bool {
    let Ok(entries) = fs::read_dir(layer) else { return true };
    entries.flatten().any(|entry| {
        let is_marked = lgetxattr(entry.path(), MOUNT_MARK, &mut [0_u8; 0]).is_ok();
        !is_marked || holds_changes(&entry.path())
    })
}
