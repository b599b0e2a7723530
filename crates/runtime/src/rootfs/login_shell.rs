//! Keeps the user's `PATH` in a login shell, in which agents run their commands.
//!
//! Most systems' `/etc/profile` sets `PATH` afresh. On the host the user's own profile then adds the
//! toolchains again, but a sandbox's home has none.

use std::{env, fs, path::Path};

use jail::{GeneratedFile, Layout};

const PROFILE: &str = "/etc/profile";
/// Every profile puts these on `PATH` by itself.
const STANDARD_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
const SAVE_PATH: &str = "cofferdam_path=$PATH\n";
/// Puts the folders that the shell started with first, and after them those that it has gained.
const RESTORE_PATH: &str = include_str!("restore_path.sh");

/// Returns the file that gives `PATH` back in a root with a layer of our own, where the profile may be
/// edited. It runs before those that installers add, so they can still put their folders first.
pub(super) fn profile_script() -> GeneratedFile {
    GeneratedFile::new("/etc/profile.d/00-cofferdam-path.sh", RESTORE_PATH)
}

/// Puts a copy of the host's profile in its place, which gives `PATH` back at its end.
pub(super) fn keep_path(layout: &mut Layout) {
    let is_standard =
        |folder: &Path| STANDARD_FOLDERS.iter().any(|known| folder == Path::new(known));
    if env::split_paths(&env::var_os("PATH").unwrap_or_default()).all(|folder| is_standard(&folder))
    {
        return;
    }
    let Ok(profile) = fs::read(PROFILE) else { return };
    let content = [SAVE_PATH.as_bytes(), &profile, b"\n", RESTORE_PATH.as_bytes()].concat();
    let volume = layout.file_volume(vec![GeneratedFile::new("profile", content)]);
    layout.replace(PROFILE.as_ref(), volume.join("profile"));
}
