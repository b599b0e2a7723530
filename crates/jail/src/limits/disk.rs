//! Measures what a jail has written. An ordinary user has no way to make the kernel limit it.
//!
//! Walking the folders is slow, so the file system's free space says when a walk is needed: the
//! jail cannot have grown by much more than the free space has shrunk.

use std::{
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::PathBuf,
    time::{Duration, Instant},
};

use rustix::{
    fs::{self, AtFlags, Dir, FileType, Mode, OFlags},
    io::Errno,
};

use crate::processes::{self, BLOCK_BYTES, UnlinkedFiles};

/// The least that a file is charged, so that empty files cannot use up the inodes.
const MIN_FILE_BYTES: u64 = 4096;
const MAX_DEPTH: usize = 200;
/// The room that a sandbox gets to delete things, if it starts over its limit.
const GRACE_BYTES: u64 = 16 << 20;
/// With less free space than this, the jail is charged with all that has gone since it started.
const NEARLY_FULL_BYTES: u64 = 256 << 20;
const MIN_WALK_INTERVAL: Duration = Duration::from_secs(1);
/// After a walk, the next routine one waits this many times as long as it took.
const WALK_INTERVAL_FACTOR: u32 = 50;

/// Keeps track of one jail's use of the disk.
pub(super) struct DiskWatch {
    limit: u64,
    folders: Vec<PathBuf>,
    proc: OwnedFd,
    /// The devices whose files take up memory and not disk.
    memory_devices: Vec<u64>,
    /// The process that serves `sudo` or runs a virtual machine. Like its forks it is unreadable, and
    /// holds no file.
    helper: Option<u32>,
    /// What the last walk found.
    used: u64,
    /// An upper bound on what was added since that walk.
    growth: u64,
    free: FreeSpace,
    free_at_start: FreeSpace,
    /// What was found by the last walk from which nothing was hidden.
    used_at_complete_walk: u64,
    free_at_complete_walk: FreeSpace,
    next_walk: Instant,
}

impl DiskWatch {
    pub(super) fn new(
        limit: u64,
        folders: Vec<PathBuf>,
        proc: OwnedFd,
        tmpfs_device: u64,
        helper: Option<u32>,
    ) -> Self {
        let used = Walk::through(&folders).bytes;
        let free = FreeSpace::measure(&folders).unwrap_or_default();
        let mut memory_devices = vec![tmpfs_device];
        memory_devices.extend(processes::memfd_device());
        Self {
            limit: if used > limit { used + GRACE_BYTES } else { limit },
            folders,
            proc,
            memory_devices,
            helper,
            used,
            growth: 0,
            free,
            free_at_start: free,
            used_at_complete_walk: used,
            free_at_complete_walk: free,
            next_walk: Instant::now() + MIN_WALK_INTERVAL,
        }
    }

    /// Counts `wanted` more bytes as used, and returns the room that is then left. Returns `None`,
    /// and counts nothing, if they do not fit.
    ///
    /// `own_processes` is how many of the jail's processes are cofferdam's, and rightly unreadable.
    pub(super) fn reserve(&mut self, wanted: u64, own_processes: usize) -> Option<u64> {
        let free = FreeSpace::measure(&self.folders).unwrap_or(self.free);
        self.growth += free.lost_since(self.free);
        self.free = free;
        if self.headroom_after(wanted).is_none() || Instant::now() >= self.next_walk {
            self.measure(own_processes);
        }
        let headroom = self.headroom_after(wanted)?;
        self.growth += wanted;
        Some(headroom)
    }

    fn headroom_after(&self, wanted: u64) -> Option<u64> {
        self.limit.checked_sub(self.used + self.growth)?.checked_sub(wanted)
    }

    fn measure(&mut self, own_processes: usize) {
        let started = Instant::now();
        let mut walk = Walk::through(&self.folders);
        self.add_unlinked_files(&mut walk, own_processes);
        let mut used = walk.bytes;
        if walk.is_complete {
            self.used_at_complete_walk = used;
            self.free_at_complete_walk = self.free;
        } else {
            // What cannot be seen is charged with all that the file system has lost meanwhile.
            let lost = self.free.lost_since(self.free_at_complete_walk);
            used = used.max(self.used_at_complete_walk + lost);
        }
        // Some hiding places leave no sign, such as a descriptor in flight on a socket.
        if self.free.bytes < NEARLY_FULL_BYTES {
            used = used.max(self.free.lost_since(self.free_at_start));
        }
        self.used = used;
        self.growth = 0;
        let interval = (started.elapsed() * WALK_INTERVAL_FACTOR).max(MIN_WALK_INTERVAL);
        self.next_walk = Instant::now() + interval;
    }

    /// Adds the deleted files that processes keep open. The walk becomes incomplete if a process
    /// may be holding more than can be counted.
    fn add_unlinked_files(&self, walk: &mut Walk, own_processes: usize) {
        let mut files = UnlinkedFiles::new();
        let mut unreadable_processes = 0;
        for process in processes::list(self.proc.as_fd()) {
            if !process.has_memory() {
                continue;
            }
            let is_readable = process.add_unlinked_files(&mut files);
            let is_helping =
                self.helper.is_some_and(|pid| [process.pid, process.parent()].contains(&pid));
            if !is_readable && !is_helping {
                unreadable_processes += 1;
            }
            // A mapping also keeps a file alive, and does not show its size.
            if process.read_file("maps").is_ok_and(|maps| maps.lines().any(maps_deleted_disk_file))
            {
                walk.is_complete = false;
            }
        }
        for (file, bytes) in files {
            if !self.memory_devices.contains(&file.device) {
                walk.bytes += bytes;
            }
        }
        if unreadable_processes > own_processes {
            walk.is_complete = false;
        }
    }
}

/// Says whether a line of `/proc/PID/maps` is for a deleted file that takes up disk.
fn maps_deleted_disk_file(line: &str) -> bool {
    const IN_MEMORY: [&str; 5] = ["/memfd:", "/dev/", "/run/", "/SYSV", "/["];
    if !line.ends_with(" (deleted)") {
        return false;
    }
    let path = line.split_whitespace().nth(5);
    path.is_some_and(|path| !IN_MEMORY.iter().any(|prefix| path.starts_with(prefix)))
}

/// What is free on the file system that holds the jail's folders.
#[derive(Clone, Copy, Default)]
struct FreeSpace {
    bytes: u64,
    inodes: u64,
}

impl FreeSpace {
    fn measure(folders: &[PathBuf]) -> Option<Self> {
        let stat = fs::statvfs(folders.first()?).ok()?;
        Some(Self { bytes: stat.f_bavail * stat.f_frsize, inodes: stat.f_ffree })
    }

    /// Returns the most that a jail could be charged for what has been used up since `before`.
    fn lost_since(self, before: Self) -> u64 {
        let bytes = before.bytes.saturating_sub(self.bytes);
        let inodes = before.inodes.saturating_sub(self.inodes);
        bytes.max(inodes.saturating_mul(MIN_FILE_BYTES))
    }
}

/// The sum of the files that have been seen.
struct Walk {
    bytes: u64,
    /// This is false if something could not be read, so that `bytes` may be too small.
    is_complete: bool,
}

impl Walk {
    fn through(folders: &[PathBuf]) -> Self {
        let mut walk = Self { bytes: 0, is_complete: true };
        for folder in folders {
            walk.add_folder(fs::CWD, folder, 0);
        }
        walk
    }

    fn add_folder(&mut self, parent: BorrowedFd<'_>, name: impl rustix::path::Arg, depth: usize) {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = match fs::openat(parent, name, flags, Mode::empty()).and_then(Dir::new) {
            Ok(folder) if depth < MAX_DEPTH => folder,
            // It has been removed meanwhile.
            Err(Errno::NOENT) => return,
            _ => {
                self.is_complete = false;
                return;
            }
        };
        while let Some(Ok(entry)) = folder.read()
            && let Ok(descriptor) = folder.fd()
        {
            let name = entry.file_name();
            if name == c"." || name == c".." {
                continue;
            }
            match fs::statat(descriptor, name, AtFlags::SYMLINK_NOFOLLOW) {
                Ok(stat) => {
                    let bytes = (stat.st_blocks as u64 * BLOCK_BYTES).max(MIN_FILE_BYTES);
                    if FileType::from_raw_mode(stat.st_mode).is_dir() {
                        self.bytes += bytes;
                        self.add_folder(descriptor, name, depth + 1);
                    } else {
                        // Each of a file's hard links is charged its share.
                        let links = stat.st_nlink.max(1) as u32;
                        self.bytes += bytes / u64::from(links);
                    }
                }
                Err(Errno::NOENT) => {}
                Err(_) => self.is_complete = false,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mappings_of_deleted_files_on_disk_hide_space() {
        let line = |path: &str| format!("7f00-7f10 rw-s 00000000 08:01 42 {path}");
        assert!(maps_deleted_disk_file(&line("/tmp/large (deleted)")));
        assert!(!maps_deleted_disk_file(&line("/tmp/large")));
        assert!(!maps_deleted_disk_file(&line("/memfd:buffer (deleted)")));
        assert!(!maps_deleted_disk_file(&line("/dev/shm/buffer (deleted)")));
    }

    #[test]
    fn lost_inodes_count_even_where_no_bytes_were_lost() {
        let before = FreeSpace { bytes: 1 << 30, inodes: 100 };
        assert_eq!(FreeSpace { inodes: 90, ..before }.lost_since(before), 10 * MIN_FILE_BYTES);
        assert_eq!(FreeSpace { bytes: 0, inodes: 99 }.lost_since(before), 1 << 30);
        assert_eq!(FreeSpace { bytes: 2 << 30, inodes: 200 }.lost_since(before), 0);
    }
}
