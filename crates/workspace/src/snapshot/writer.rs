//! Decides how each file goes into the snapshot: as a hard link, as a copy, or not at all.

use std::{ffi::OsStr, io, path::PathBuf};

use rustix::fs::Stat;

use super::{
    copy::Source, delta::DeltaLayer, listing::Storage, progress::Reporter, stamp::Stamp,
    tracking::Tracking, zone::Zone,
};
use crate::{fs::folder::Folder, layers::store::LayerStore};

/// How many bytes one scan copies of the files that should be linked but cannot be.
const COPY_BUDGET_BYTES: u64 = 2 << 30;
/// How many bytes one scan copies of the watched files, although they could be linked.
const WATCH_BUDGET_BYTES: u64 = 512 << 20;
/// An untracked file of at least this size is linked, even outside an ignored folder.
pub(crate) const LARGE_FILE_BYTES: u64 = 64 << 20;
/// What a copy of even the smallest file takes on disk.
const BLOCK_BYTES: u64 = 4 << 10;

/// A path that could not be put into the snapshot.
#[derive(Debug)]
pub struct LeftOut {
    /// The path, relative to the project or to its outer repository.
    pub path: PathBuf,
    /// The reason, in words for the user.
    pub reason: &'static str,
}

/// Writes the host's files into a scan's new layer, and keeps count of what that costs.
pub(super) struct Writer<'a> {
    /// The layer that is being written.
    pub delta: DeltaLayer<'a>,
    /// What git knows of the project's files.
    pub tracking: Tracking<'a>,
    /// Counts the scan's steps.
    pub reporter: Reporter<'a>,
    /// The path that the scan is at, relative to the layer's top folder that it is in.
    pub path: PathBuf,
    /// When the scan started, in nanoseconds since 1970.
    pub started: i64,
    /// The paths that have been left out so far.
    pub left_out: Vec<LeftOut>,
    copy_budget: u64,
    watch_budget: u64,
}

impl<'a> Writer<'a> {
    /// Prepares to write, with full budgets.
    pub(super) fn new(
        store: &'a LayerStore,
        tracking: Tracking<'a>,
        reporter: Reporter<'a>,
        started: i64,
    ) -> Self {
        Self {
            delta: DeltaLayer::new(store),
            tracking,
            reporter,
            path: PathBuf::new(),
            started,
            left_out: Vec::new(),
            copy_budget: COPY_BUDGET_BYTES,
            watch_budget: WATCH_BUDGET_BYTES,
        }
    }

    /// Returns the layer path that the scan is at.
    pub(super) fn layer_path(&self) -> PathBuf {
        self.delta.root().join(&self.path)
    }

    /// Says whether the file at the scan's path is of a kind that is linked.
    pub(super) fn should_link(&mut self, zone: Zone, size: u64) -> bool {
        if zone.links_files() {
            return true;
        }
        zone == Zone::Source
            && size >= LARGE_FILE_BYTES
            && !self.tracking.ignores.is_tracked(&self.path)
    }

    /// Counts against the budget a copy that an earlier scan made, in a folder whose files are linked.
    pub(super) fn count_earlier_copy(&mut self, size: u64) {
        self.copy_budget = self.copy_budget.saturating_sub(size);
    }

    /// Links or copies the file at the scan's path. Returns its stamp and storage for the listing,
    /// or `None` if it is left out.
    pub(super) fn write(
        &mut self,
        host: &Folder,
        name: &OsStr,
        stat: &Stat,
        zone: Zone,
    ) -> io::Result<Option<(Stamp, Storage)>> {
        let size = stat.st_size as u64;
        if !self.should_link(zone, size) {
            return self.copy(host, name, stat);
        }
        if self.delta.try_link(host, name, stat)? {
            return Ok(Some((Stamp::new(stat), Storage::Linked)));
        }
        // git's objects are copied whatever their size.
        if zone != Zone::GitObjects {
            if size > self.copy_budget {
                self.leave_out("it cannot be linked, and 2GiB of such files were copied already");
                return Ok(None);
            }
            self.copy_budget -= size;
        }
        self.copy(host, name, stat)
    }

    /// Like [`Self::write`], for a *watched* file: one that may gain a secret later. That secret would
    /// show through a link, so the file is copied for as long as the budget lasts.
    pub(super) fn write_watched(
        &mut self,
        host: &Folder,
        name: &OsStr,
        stat: &Stat,
        zone: Zone,
    ) -> io::Result<Option<(Stamp, Storage)>> {
        let size = stat.st_size as u64;
        if self.watch_budget == 0 || !self.should_link(zone, size) {
            return self.write(host, name, stat, zone);
        }
        self.watch_budget = self.watch_budget.saturating_sub(size.max(BLOCK_BYTES));
        self.copy(host, name, stat)
    }

    /// Passes on the result of reading the scan's path on the host. It becomes `None` if the file
    /// has just gone, or if it may not be read, in which case it is noted as left out.
    pub(super) fn if_readable<T>(&mut self, result: io::Result<T>) -> io::Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                self.leave_out("you may not read it");
                Ok(None)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Notes that the scan's path is not in the snapshot, and why.
    pub(super) fn leave_out(&mut self, reason: &'static str) {
        self.left_out.push(LeftOut { path: self.path.clone(), reason });
    }

    fn copy(
        &mut self,
        host: &Folder,
        name: &OsStr,
        stat: &Stat,
    ) -> io::Result<Option<(Stamp, Storage)>> {
        let Some(source) = self.if_readable(Source::open(host, name, stat))? else {
            return Ok(None);
        };
        let stamp = Stamp::new(source.stat()).for_next_scan(self.started);
        self.delta.copy(source, name)?;
        self.reporter.progress.copied_bytes += stat.st_size as u64;
        Ok(Some((stamp, Storage::Copied)))
    }
}
