//! The property that the fuzz target checks of a receiver. It panics if that fails.

use std::{
    fs,
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink},
    path::Path,
};

use super::receive::{Destination, Receiver};

const ROOM: u64 = 256 << 10;

/// Checks that whatever a mirror is sent, nothing outside it changes, and it gets no set-id file, no
/// device and no more than its room. `scratch` is an empty folder.
pub fn received_tree(bytes: &[u8], scratch: &Path) {
    let [mirror, drafts, outside] = ["mirror", "drafts", "outside"].map(|name| scratch.join(name));
    for folder in [&mirror, &drafts, &outside] {
        fs::create_dir(folder).expect("the scratch folder is empty");
    }
    let canary = outside.join("canary");
    fs::write(&canary, "canary").expect("it can be written");
    symlink(&outside, mirror.join("a")).expect("it can be written");
    symlink(&canary, mirror.join("b")).expect("it can be written");
    let outline = || {
        let describe = |path: &Path| {
            let metadata = fs::metadata(path).expect("it is still there");
            (metadata.mode(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
        };
        [scratch, &outside, &canary].map(describe)
    };
    let before = outline();

    let top = fs::File::open(&mirror).expect("it is there").into();
    let destination = Destination::Mirror { drafts: &drafts, is_afresh: false };
    let _ = Receiver::new(ROOM).receive(&mut &*bytes, top, destination);

    assert_eq!(outline(), before);
    assert!(checked_space(&mirror) + checked_space(&drafts) <= 2 * ROOM);
}

fn checked_space(path: &Path) -> u64 {
    let metadata = fs::symlink_metadata(path).expect("it was listed");
    let kind = metadata.file_type();
    let is_whiteout = kind.is_char_device() && metadata.rdev() == 0;
    assert!(kind.is_file() || kind.is_dir() || kind.is_symlink() || is_whiteout);
    assert_eq!(metadata.mode() & 0o6000, 0);
    let mut space = metadata.blocks() * 512;
    if kind.is_dir() {
        fs::set_permissions(path, fs::Permissions::from_mode(0o700)).expect("it is ours");
        let entries = fs::read_dir(path).expect("it is open").flatten();
        space += entries.map(|entry| checked_space(&entry.path())).sum::<u64>();
    }
    space
}
