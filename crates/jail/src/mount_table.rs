//! The host's mounts. They are read from the kernel's list, so that none of them is touched.

use std::{
    ffi::OsString,
    fs::File,
    io::Read,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use common::{Context, Result};

/// How the names start of the file systems that may wait on a server.
const REMOTE_FILE_SYSTEMS: [&str; 9] =
    ["nfs", "cifs", "smb", "fuse", "9p", "autofs", "ceph", "afs", "lustre"];

/// One line of `/proc/self/mountinfo`.
pub(crate) struct Mount {
    /// The folder of its file system that is mounted.
    pub root: PathBuf,
    pub mount_point: PathBuf,
    pub file_system_type: String,
    /// The file system's own options, separated by commas.
    pub options: String,
}

/// The mounts that this process sees.
pub struct MountTable {
    pub(crate) mounts: Vec<Mount>,
}

impl MountTable {
    /// Reads the kernel's list.
    pub fn read() -> Result<Self> {
        let mut text = Vec::with_capacity(16 << 10);
        let mut file = File::open("/proc/self/mountinfo").cannot("list the mounts")?;
        file.read_to_end(&mut text).cannot("list the mounts")?;
        Ok(Self::parse(&text))
    }

    fn parse(text: &[u8]) -> Self {
        let lines = text.split(|byte| *byte == b'\n');
        Self { mounts: lines.filter_map(parse_line).collect() }
    }

    /// Says whether anything is mounted beneath `folder`. Without privilege, the kernel refuses
    /// such a folder as a layer of an overlay.
    pub fn has_mounts_beneath(&self, folder: &Path) -> bool {
        let mut points = self.mounts.iter().map(|mount| &mount.mount_point);
        points.any(|point| point != folder && point.starts_with(folder))
    }

    /// Returns the type of the file system that holds `path`, such as `ext4`.
    pub fn file_system_type(&self, path: &Path) -> &str {
        let above = self.mounts.iter().filter(|mount| path.starts_with(&mount.mount_point));
        let nearest = above.max_by_key(|mount| mount.mount_point.as_os_str().len());
        nearest.map_or("", |mount| &mount.file_system_type)
    }

    /// Lists the mounts beneath `folder` that could wait on a server.
    pub fn remote_mounts_beneath(&self, folder: &Path) -> Vec<PathBuf> {
        let points = self.mounts.iter().map(|mount| &mount.mount_point);
        points.filter(|point| point.starts_with(folder) && self.may_hang(point)).cloned().collect()
    }

    /// Says whether touching `path` could wait on a server.
    pub fn may_hang(&self, path: &Path) -> bool {
        let file_system = self.file_system_type(path);
        REMOTE_FILE_SYSTEMS.iter().any(|remote| file_system.starts_with(remote))
    }
}

/// A line is `ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS`.
fn parse_line(line: &[u8]) -> Option<Mount> {
    let mut fields = line.split(|byte| *byte == b' ');
    let root = unescape(fields.nth(3)?);
    let mount_point = unescape(fields.next()?);
    let mut fields = fields.skip_while(|field| *field != b"-").skip(1);
    let file_system_type = String::from_utf8_lossy(fields.next()?).into_owned();
    let _source = fields.next()?;
    let options = String::from_utf8_lossy(fields.next()?).into_owned();
    Some(Mount { root, mount_point, file_system_type, options })
}

/// The kernel writes white space and backslashes as a backslash and three octal digits.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut path = Vec::new();
    loop {
        match field {
            [b'\\', high, middle, low, rest @ ..] => {
                path.push((high & 3) << 6 | (middle & 7) << 3 | low & 7);
                field = rest;
            }
            [byte, rest @ ..] => {
                path.push(*byte);
                field = rest;
            }
            [] => return OsString::from_vec(path).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mounts_are_found_by_path() {
        let lines = [
            r"1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw",
            r"2 1 0:9 / /home/u/my\040share rw - fuse.sshfs u@h: rw,user_id=1",
        ];
        let table = MountTable::parse(lines.join("\n").as_bytes());
        assert_eq!(table.mounts[1].options, "rw,user_id=1");
        assert!(table.has_mounts_beneath("/home/u".as_ref()));
        assert!(!table.has_mounts_beneath("/home/u/my share".as_ref()));
        assert!(table.may_hang("/home/u/my share/bin".as_ref()));
        assert!(!table.may_hang("/home/u/my".as_ref()));
    }
}
