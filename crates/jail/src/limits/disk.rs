//! Measures what a jail has written. Nothing lets an ordinary user have the kernel bound it.
//!
//! A walk is slow, so the file system's free space says when one is needed: the jail cannot have
//! grown by much more than that has shrunk.

use std::{
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::PathBuf,
    time::{Duration, Instant},
};

use rustix::{
    fs::{self, AtFlags, Dir, FileType, Mode, OFlags},
    io::Errno,
};

use crate::processes::{self, Nameless};

/// The least that a name costs, so that empty files cannot use up the inodes.
const ENTRY_BYTES: u64 = 4096;
const DEEPEST: usize = 200;
/// Room for a sandbox that starts over its limit to delete things.
const GRACE_BYTES: u64 = 16 << 20;
const NEARLY_FULL_BYTES: u64 = 256 << 20;

pub(super) struct DiskWatch {
    ceiling: u64,
    folders: Vec<PathBuf>,
    proc: OwnedFd,
    /// Devices whose files are memory.
    memory_devices: Vec<u64>,
    used: u64,
    /// An upper bound on what was added since `used` was measured.
    growth: u64,
    free: Free,
    free_at_start: Free,
    /// The last measurement from which nothing was hidden.
    last_complete: (u64, Free),
    next_walk: Instant,
}

#[derive(Clone, Copy, Default)]
struct Free {
    bytes: u64,
    inodes: u64,
}

impl Free {
    fn lost_since(self, before: Self) -> u64 {
        let inodes = before.inodes.saturating_sub(self.inodes);
        before.bytes.saturating_sub(self.bytes).max(inodes.saturating_mul(ENTRY_BYTES))
    }
}

impl DiskWatch {
    pub(super) fn new(limit: u64, folders: Vec<PathBuf>, proc: OwnedFd, tmpfs_device: u64) -> Self {
        let mut used = 0;
        add_folders(&folders, &mut used);
        let free = free_space(&folders).unwrap_or_default();
        Self {
            ceiling: if used > limit { used + GRACE_BYTES } else { limit },
            folders,
            proc,
            memory_devices: processes::memfd_device().into_iter().chain([tmpfs_device]).collect(),
            used,
            growth: 0,
            free,
            free_at_start: free,
            last_complete: (used, free),
            next_walk: Instant::now() + Duration::from_secs(1),
        }
    }

    /// The room left after `wanted` more bytes, or `None` if there is not that much.
    /// `own_processes` of the jail's processes are cofferdam's, and rightly unreadable.
    pub(super) fn headroom(&mut self, wanted: u64, own_processes: usize) -> Option<u64> {
        let free = free_space(&self.folders).unwrap_or(self.free);
        self.growth += free.lost_since(self.free);
        self.free = free;
        let left = |watch: &Self| {
            watch.ceiling.checked_sub(watch.used + watch.growth)?.checked_sub(wanted)
        };
        if left(self).is_none() || Instant::now() >= self.next_walk {
            self.measure(own_processes);
        }
        let headroom = left(self)?;
        self.growth += wanted;
        Some(headroom)
    }

    fn measure(&mut self, own_processes: usize) {
        let started = Instant::now();
        let mut used = 0;
        let complete = add_folders(&self.folders, &mut used)
            & self.add_nameless_files(&mut used, own_processes);
        // What cannot be seen is charged with all that the file system has lost meanwhile.
        if complete {
            self.last_complete = (used, self.free);
        } else {
            used = used.max(self.last_complete.0 + self.free.lost_since(self.last_complete.1));
        }
        // Some hiding places leave no sign, such as a descriptor in flight on a socket.
        if self.free.bytes < NEARLY_FULL_BYTES {
            used = used.max(self.free.lost_since(self.free_at_start));
        }
        (self.used, self.growth) = (used, 0);
        self.next_walk = Instant::now() + (started.elapsed() * 50).max(Duration::from_secs(1));
    }

    /// False if a process may be holding more than could be counted.
    fn add_nameless_files(&self, used: &mut u64, own_processes: usize) -> bool {
        let mut files = Nameless::new();
        let (mut private, mut mapped) = (0, false);
        for process in
            processes::list(self.proc.as_fd()).iter().filter(|process| process.has_memory())
        {
            private += usize::from(!process.add_nameless_files(&mut files));
            mapped |= process.report("maps").is_ok_and(|maps| maps.lines().any(maps_deleted_file));
        }
        let on_disk = files.iter().filter(|(file, _)| !self.memory_devices.contains(&file.0));
        *used += on_disk.map(|(_, bytes)| bytes).sum::<u64>();
        private <= own_processes && !mapped
    }
}

fn maps_deleted_file(line: &str) -> bool {
    let mut fields = line.split_whitespace();
    let in_memory = |path: &str| {
        ["/memfd:", "/dev/", "/run/", "/SYSV", "/["].iter().any(|start| path.starts_with(start))
    };
    line.ends_with(" (deleted)") && fields.nth(5).is_some_and(|path| !in_memory(path))
}

fn free_space(folders: &[PathBuf]) -> Option<Free> {
    let found = fs::statvfs(folders.first()?).ok()?;
    Some(Free { bytes: found.f_bavail * found.f_frsize, inodes: found.f_ffree })
}

/// False if part of them could not be read.
fn add_folders(folders: &[PathBuf], used: &mut u64) -> bool {
    folders.iter().fold(true, |complete, folder| complete & add_folder(fs::CWD, folder, 0, used))
}

fn add_folder(
    parent: BorrowedFd<'_>,
    name: impl rustix::path::Arg,
    depth: usize,
    used: &mut u64,
) -> bool {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = match fs::openat(parent, name, flags, Mode::empty()).and_then(Dir::new) {
        Ok(folder) if depth < DEEPEST => folder,
        result => return matches!(result, Err(Errno::NOENT)),
    };
    let mut complete = true;
    while let (Some(Ok(entry)), Ok(handle)) = (folder.read(), folder.fd()) {
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        match fs::statat(handle, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(found) => {
                let is_folder = FileType::from_raw_mode(found.st_mode).is_dir();
                let names = if is_folder { 1 } else { found.st_nlink.max(1) as u32 };
                *used += (found.st_blocks as u64 * 512).max(ENTRY_BYTES) / u64::from(names);
                complete &= !is_folder || add_folder(handle, name, depth + 1, used);
            }
            Err(errno) => complete &= errno == Errno::NOENT,
        }
    }
    complete
}
