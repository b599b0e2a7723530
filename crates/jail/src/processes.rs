//! The jail's processes, read from outside through its own `/proc`.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read},
    os::fd::{BorrowedFd, OwnedFd},
};

use rustix::{
    fs::{self, AtFlags, Dir, FileType, Mode, OFlags},
    io::Errno,
    process::{Signal, pidfd_send_signal},
};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

pub(crate) struct Process<'a> {
    proc: BorrowedFd<'a>,
    pub pid: u32,
    /// A live thread's folder: the main thread may have ended before the others.
    folder: String,
    status: String,
}

/// Files that have no name and are kept alive by descriptors: bytes by device and inode.
pub(crate) type Nameless = HashMap<(u64, u64), u64>;

pub(crate) fn list(proc: BorrowedFd<'_>) -> Vec<Process<'_>> {
    numbered_entries(proc, ".")
        .unwrap_or_default()
        .into_iter()
        .filter_map(|pid| Process::read(proc, pid))
        .collect()
}

fn numbered_entries(proc: BorrowedFd<'_>, folder: &str) -> rustix::io::Result<Vec<u32>> {
    let entries = Dir::new(fs::openat(proc, folder, FOLDER, Mode::empty())?)?;
    Ok(entries
        .map_while(Result::ok)
        .filter_map(|entry| entry.file_name().to_str().ok()?.parse().ok())
        .collect())
}

/// The number after `key:` in a `/proc` report.
pub(crate) fn field(report: &str, key: &str) -> u64 {
    let value = report.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

impl<'a> Process<'a> {
    fn read(proc: BorrowedFd<'a>, pid: u32) -> Option<Self> {
        let at = |folder: String| {
            let mut process = Self { proc, pid, folder, status: String::new() };
            process.status = process.report("status").ok()?;
            Some(process)
        };
        let process = at(pid.to_string())?;
        if process.has_memory() || process.threads() == 1 {
            return Some(process);
        }
        let threads = numbered_entries(proc, &format!("{pid}/task")).ok()?.into_iter();
        threads
            .filter_map(|thread| at(format!("{pid}/task/{thread}")))
            .find(Self::has_memory)
            .or(Some(process))
    }

    pub(crate) fn has_memory(&self) -> bool {
        self.status.contains("\nVmSize:")
    }

    pub(crate) fn threads(&self) -> u64 {
        field(&self.status, "Threads")
    }

    pub(crate) fn status_bytes(&self, key: &str) -> u64 {
        field(&self.status, key) * 1024
    }

    pub(crate) fn report(&self, name: &str) -> io::Result<String> {
        let file = fs::openat(
            self.proc,
            format!("{}/{name}", self.folder),
            OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let mut bytes = Vec::with_capacity(4096);
        File::from(file).take(64 << 20).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Adds the nameless files that it holds open. False if it keeps its descriptors private.
    pub(crate) fn add_nameless_files(&self, files: &mut Nameless) -> bool {
        let folder = format!("{}/fd", self.folder);
        let descriptors = match numbered_entries(self.proc, &folder) {
            Ok(descriptors) => descriptors,
            Err(errno) => return errno != Errno::ACCESS,
        };
        for descriptor in descriptors {
            if let Ok(file) =
                fs::statat(self.proc, format!("{folder}/{descriptor}"), AtFlags::empty())
                && file.st_nlink == 0
                && FileType::from_raw_mode(file.st_mode).is_file()
            {
                files.insert((file.st_dev, file.st_ino), file.st_blocks as u64 * 512);
            }
        }
        true
    }

    pub(crate) fn link(&self, name: &str) -> Option<String> {
        Some(
            fs::readlinkat(self.proc, format!("{}/{name}", self.folder), [])
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    }

    /// `target` is what the descriptor's link says.
    pub(crate) fn holds(&self, target: &str) -> bool {
        let descriptors =
            numbered_entries(self.proc, &format!("{}/fd", self.folder)).unwrap_or_default();
        descriptors
            .iter()
            .rev()
            .any(|number| self.link(&format!("fd/{number}")).is_some_and(|link| link == target))
    }

    pub(crate) fn parent(&self) -> u32 {
        field(&self.status, "PPid") as u32
    }

    /// Or traced, or dead.
    pub(crate) fn is_stopped(&self) -> bool {
        ["T", "t", "Z", "X"].iter().any(|state| self.is_in_state(state))
    }

    /// As a parent is during `vfork`.
    pub(crate) fn is_in_kernel(&self) -> bool {
        self.is_in_state("D")
    }

    fn is_in_state(&self, state: &str) -> bool {
        self.status.contains(&format!("\nState:\t{state}"))
    }

    pub(crate) fn signal(&self, signal: Signal) -> rustix::io::Result<()> {
        self::signal(self.proc, self.pid, signal)
    }
}

/// A process's folder in /proc serves as a pidfd.
pub(crate) fn signal(proc: BorrowedFd<'_>, pid: u32, signal: Signal) -> rustix::io::Result<()> {
    let handle: OwnedFd = fs::openat(proc, pid.to_string(), FOLDER, Mode::empty())?;
    pidfd_send_signal(handle, signal)
}

/// The device of memfd files, which hold memory and not disk.
pub(crate) fn memfd_device() -> Option<u64> {
    Some(fs::fstat(fs::memfd_create("probe", fs::MemfdFlags::CLOEXEC).ok()?).ok()?.st_dev)
}
