//! Reads what the kernel shows of a process, from outside its sandbox.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// A process, by its id on the host.
#[derive(Clone, Copy)]
pub(crate) struct Process {
    pub pid: u32,
}

impl Process {
    /// Lists the processes that were started as `PROGRAM probe ARGUMENT`. Each stage has its own
    /// copy of the program, so with that path this finds only the stage's processes.
    pub(crate) fn find_all(program: &Path, argument: &str) -> Vec<Self> {
        let program = program.as_os_str().as_bytes();
        let prefix = [program, b"\0probe\0", argument.as_bytes(), b"\0"].concat();
        let has_prefix = |process: &Self| {
            fs::read(process.path("cmdline")).is_ok_and(|line| line.starts_with(&prefix))
        };
        Self::all().filter(has_prefix).collect()
    }

    fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Some(Self { pid: entry.file_name().to_str()?.parse().ok()? }))
    }

    /// Finds the QEMU that this process has started. To the host's kernel, all that a guest does is
    /// done by that.
    pub(crate) fn hypervisor(self) -> Option<Self> {
        let is_qemu = |process: &Self| process.read_file("comm").as_deref() == Some("qemu\n");
        Self::all().filter(is_qemu).find(|process| process.descends_from(self))
    }

    /// Returns what identifies its user namespace.
    pub(crate) fn user_namespace(self) -> Option<PathBuf> {
        self.path("ns/user").read_link().ok()
    }

    /// Lists it, and the processes that descend from it.
    pub(crate) fn family(self) -> Vec<Self> {
        Self::all().filter(|process| process.descends_from(self)).collect()
    }

    /// Returns the path of a file in its folder of `/proc`.
    pub(crate) fn path(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid).into()
    }

    pub(crate) fn read_file(self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    /// Returns the first word after `key:` in its `status`.
    pub(crate) fn status(self, key: &str) -> Option<String> {
        let status = self.read_file("status")?;
        let value = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        Some(value.split_whitespace().next()?.to_owned())
    }

    pub(crate) fn session(self) -> Option<i64> {
        self.stat_field(6)
    }

    pub(crate) fn niceness(self) -> Option<i64> {
        self.stat_field(19)
    }

    /// Returns a field of its `stat`, numbered as in proc(5).
    fn stat_field(self, number: usize) -> Option<i64> {
        let stat = self.read_file("stat")?;
        // The second field is the program's name in brackets, and may contain anything.
        let (_, from_third) = stat.rsplit_once(')')?;
        from_third.split_whitespace().nth(number - 3)?.parse().ok()
    }

    /// Says whether this is `ancestor`, or one of its descendants.
    pub(crate) fn descends_from(self, ancestor: Self) -> bool {
        let parent = |child: &Self| Some(Self { pid: child.status("PPid")?.parse().ok()? });
        std::iter::successors(Some(self), parent).any(|process| process.pid == ancestor.pid)
    }

    /// Lists the links to its open files. Returns `None` if we may not follow them.
    pub(crate) fn descriptors(self) -> Option<Vec<PathBuf>> {
        // The folder may be readable where its links are not.
        self.path("fd/0").read_link().ok()?;
        let entries = self.path("fd").read_dir().ok()?;
        entries.map(|entry| Some(entry.ok()?.path())).collect()
    }

    /// Says whether the link of one of its descriptors reads `target`. Returns `None` if we may not
    /// look.
    pub(crate) fn has_descriptor(self, target: &str) -> Option<bool> {
        let descriptors = self.descriptors()?;
        let mut targets = descriptors.iter().filter_map(|link| link.read_link().ok());
        Some(targets.any(|found| found == Path::new(target)))
    }
}
