//! Compares the host's tree with the listing, and finds what a new layer must hold.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use common::{Context, Error, Result};
use rustix::fs::{self, Stat};

use super::{
    LeftOut, Progress, Store,
    copy::Source,
    delta::Delta,
    listing::{Held, Listing, Node, Stamp},
    quiet, withheld,
    zone::Zone,
};
use crate::{
    Entry, GIT, LayerId, Project, TREE,
    folder::Folder,
    git::{Files, Ignores},
    secrets::{Suspect, is_fixture},
};

/// An untracked file of this size is linked, not copied.
const LARGE_BYTES: u64 = 64 << 20;
/// How much of the ignored folders is copied where it cannot be linked.
const COPY_BUDGET_BYTES: u64 = 2 << 30;
const DEEPEST: usize = 400;
const PROGRESS_EVERY: u64 = 256;

pub(super) struct Outcome {
    pub delta: Option<LayerId>,
    pub listing_changed: bool,
    pub left_out: Vec<LeftOut>,
    pub withheld: Vec<PathBuf>,
}

pub(super) struct Scan<'a> {
    project: &'a Project,
    ignores: Ignores<'a>,
    started: i64,
    tracking_changed: bool,
    budget: u64,
    /// Where the scan is, relative to the root that it is in.
    path: PathBuf,
    delta: Delta<'a>,
    outcome: Outcome,
    progress: Progress,
    report: &'a mut dyn FnMut(Progress) -> bool,
}

impl<'a> Scan<'a> {
    pub(super) fn new(
        store: &'a Store,
        project: &'a Project,
        user_ignores: &'a [u8],
        listing: &Listing,
        report: &'a mut dyn FnMut(Progress) -> bool,
    ) -> Self {
        Self {
            project,
            ignores: Ignores::new(project, Files::Host, user_ignores),
            started: SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .map_or(0, |now| now.as_nanos() as i64),
            tracking_changed: true,
            budget: COPY_BUDGET_BYTES,
            path: PathBuf::new(),
            delta: Delta::new(store),
            outcome: Outcome {
                delta: None,
                listing_changed: !listing.is_from_this_boot(),
                left_out: Vec::new(),
                withheld: Vec::new(),
            },
            progress: Progress { entries: 0, expected: listing.entries, copied_bytes: 0 },
            report,
        }
    }

    pub(super) fn run(mut self, listing: &mut Listing) -> Result<Outcome> {
        let index = self
            .project
            .repository
            .as_ref()
            .and_then(|repository| fs::stat(repository.own.join("index")).ok());
        let index = index.as_ref().map(Stamp::of).unwrap_or_default();
        self.tracking_changed = index != listing.git_index;
        self.outcome.listing_changed |= self.tracking_changed;
        listing.git_index = index.to_keep(self.started);

        let mut old = std::mem::take(&mut listing.roots);
        let outer = self.project.outer_repository().map(|path| (GIT, path, Zone::Git));
        for (name, path, zone) in
            outer.into_iter().chain([(TREE, &*self.project.root, Zone::Source)])
        {
            let known =
                old.iter().position(|node| node.name() == name).map(|found| old.remove(found));
            match self.root(name, path, known, zone) {
                Ok(node) => listing.roots.push(node),
                Err(error) => return Err(self.abandon(path, error)),
            }
        }
        for gone in old {
            self.delta.remove(gone.name()).cannot("update the snapshot")?;
        }
        listing.entries = self.progress.entries;
        Ok(Outcome { delta: self.delta.id(), ..self.outcome })
    }

    fn root(
        &mut self,
        name: &str,
        path: &Path,
        known: Option<Node>,
        zone: Zone,
    ) -> io::Result<Node> {
        let host = Folder::open(path)?;
        if let Some(known) = known
            .as_ref()
            .filter(|_| zone == Zone::Source && self.progress.expected >= quiet::FEWEST_ENTRIES)
        {
            quiet::mark(&host, known);
        }
        let scanned = self.folder(&host, name.as_ref(), &fs::fstat(&host)?, known, zone);
        self.delta.finish().and(scanned)
    }

    fn abandon(&self, root: &Path, error: io::Error) -> Error {
        self.delta.abandon();
        Error::os(format!("copy {} into the snapshot", root.join(&self.path).display()), error)
    }

    fn folder(
        &mut self,
        host: &Folder,
        name: &OsStr,
        stat: &Stat,
        mut known: Option<Node>,
        zone: Zone,
    ) -> io::Result<Node> {
        let mut stamp = Stamp::of(stat);
        let is_quiet = |node: &mut Node| {
            *node.quiet.get_mut()
                && matches!(node.held, Held::Folder { bulk, .. } if bulk == zone.is_bulk())
        };
        if let Some(node) = known.take_if(is_quiet) {
            self.progress.entries += quiet::entries_in(&node);
            return Ok(node);
        }
        let (old_stamp, was_bulk, old) = match known {
            Some(Node { stamp, held: Held::Folder { bulk, children }, .. }) => {
                (Some(stamp), bulk, children)
            }
            _ => (None, false, Vec::new()),
        };
        self.delta.enter(name);
        if old_stamp.is_none_or(|old| old.mode != stamp.mode) {
            self.delta.make_folder()?;
        }
        // While a folder's stamp stands, so does its list of names.
        let same_names = old_stamp == Some(stamp) && was_bulk == zone.is_bulk();
        let mut work: Vec<(Option<OsString>, Option<Node>)> = match same_names {
            true => old.into_iter().map(|node| (None, Some(node))).collect(),
            false => self.pair_up(host, old, zone)?,
        };
        // A commit made during the scan must not give us its branch without its objects.
        if zone == Zone::Git {
            work.sort_by_key(|(name, known)| {
                name.as_deref().or(known.as_ref().map(Node::name)) == Some("objects".as_ref())
            });
        }

        let omissions = self.outcome.left_out.len();
        let mut children = Vec::with_capacity(work.len());
        for (name, known) in work {
            self.count_one()?;
            match known {
                Some(node @ Node { held: Held::Linked, .. }) if same_names && zone.is_bulk() => {
                    children.push(node)
                }
                _ => children.extend(self.entry(host, name, known, zone)?),
            }
        }
        if zone == Zone::Git {
            children.sort_by(|a, b| a.name.cmp(&b.name));
        }
        self.delta.leave(stat);
        // What was left out is not listed, so this folder must be read again next time.
        let incomplete = self.outcome.left_out[omissions..]
            .iter()
            .any(|left| left.path.parent() == Some(&self.path));
        stamp = if incomplete { stamp.distrusted() } else { stamp.to_keep(self.started) };
        self.outcome.listing_changed |= old_stamp != Some(stamp) || was_bulk != zone.is_bulk();
        Ok(Node::new(name, stamp, Held::Folder { bulk: zone.is_bulk(), children }))
    }

    /// The host's names, each with what the listing knows of it. Those that have gone are removed.
    fn pair_up(
        &mut self,
        host: &Folder,
        old: Vec<Node>,
        zone: Zone,
    ) -> io::Result<Vec<(Option<OsString>, Option<Node>)>> {
        let is_top = self.delta.depth() == 1;
        let mut old = old.into_iter().peekable();
        let mut pairs = Vec::new();
        for name in host.names()?.into_iter().filter(|name| zone.takes(name, is_top)) {
            while let Some(gone) = old.next_if(|node| node.name() < &*name) {
                self.delta.remove(gone.name())?;
            }
            let known = old.next_if(|node| node.name() == name);
            pairs.push((Some(name), known));
        }
        old.try_for_each(|gone| self.delta.remove(gone.name()))?;
        Ok(pairs)
    }

    fn entry(
        &mut self,
        host: &Folder,
        name: Option<OsString>,
        known: Option<Node>,
        zone: Zone,
    ) -> io::Result<Option<Node>> {
        let stat =
            host.stat(name.as_deref().or(known.as_ref().map(Node::name)).unwrap_or_default());
        if let (Ok(Some(stat)), Some(node @ Node { held: Held::Copied, .. })) = (&stat, &known)
            && node.stamp == Stamp::of(stat)
        {
            if zone == Zone::Ignored {
                self.budget = self.budget.saturating_sub(node.stamp.size);
            }
            return Ok(known);
        }
        let name =
            name.or_else(|| known.as_ref().map(|node| node.name().to_owned())).unwrap_or_default();
        let was_listed = known.is_some();
        self.path.push(&name);
        let node =
            match self.readable(stat)?.flatten().and_then(|stat| Some((stat, Entry::of(&stat)?))) {
                Some((stat, entry)) if entry.is_folder() => {
                    self.subfolder(host, &name, &stat, known, zone)?
                }
                Some((stat, _)) => self.file(host, &name, &stat, known, zone)?,
                None => None,
            };
        if node.is_none() && was_listed {
            self.delta.remove(&name)?;
        }
        self.path.pop();
        Ok(node)
    }

    fn subfolder(
        &mut self,
        host: &Folder,
        name: &OsStr,
        stat: &Stat,
        known: Option<Node>,
        zone: Zone,
    ) -> io::Result<Option<Node>> {
        if self.delta.depth() > DEEPEST {
            return Ok(self.leave_out("it is nested too deeply"));
        }
        let Some(child) = self.readable(host.child(name))? else { return Ok(None) };
        let listed = known.as_ref().and_then(|node| match node.held {
            Held::Folder { bulk, .. } => Some((bulk, node.stamp == Stamp::of(stat))),
            _ => None,
        });
        let zone = match (zone, listed) {
            (Zone::Source, _) if name == ".git" => Zone::Git,
            (Zone::Git, _) if name == "objects" => Zone::GitObjects,
            // Copying is always right, so a quiet folder that is copied is not asked about again.
            (Zone::Source, Some((false, true))) => Zone::Source,
            (Zone::Source, _) if self.ignores.matches(&self.path, true) => {
                let known_untracked = !self.tracking_changed && matches!(listed, Some((true, _)));
                if known_untracked || !self.ignores.is_tracked(&self.path) {
                    Zone::Ignored
                } else {
                    Zone::Source
                }
            }
            _ => zone,
        };
        self.folder(&child, name, stat, known, zone).map(Some)
    }

    fn file(
        &mut self,
        host: &Folder,
        name: &OsStr,
        stat: &Stat,
        known: Option<Node>,
        zone: Zone,
    ) -> io::Result<Option<Node>> {
        let size = stat.st_size as u64;
        let large_and_untracked =
            zone == Zone::Source && size >= LARGE_BYTES && !self.ignores.is_tracked(&self.path);
        let node = |stamp, held| Some(Node::new(name, stamp, held));
        let may_link = zone.is_bulk() || large_and_untracked;
        if may_link
            && known.as_ref().is_some_and(|old| {
                matches!(old.held, Held::Linked) && old.stamp.inode == stat.st_ino
            })
        {
            return Ok(known);
        }
        let in_layer = self.delta.root().join(&self.path);
        let suspect = withheld::suspect_at(&in_layer)
            .filter(|_| fs::FileType::from_raw_mode(stat.st_mode).is_file());
        if let Some(suspect) = suspect
            && self.holds_secret(host, name, suspect)
        {
            if known.is_some_and(|old| !matches!(old.held, Held::Withheld)) {
                self.delta.remove(name)?;
            }
            self.outcome.withheld.push(in_layer);
            return Ok(node(Stamp::default(), Held::Withheld));
        }
        // Through a link, a secret that is written there later would show.
        if may_link && !matches!(suspect, Some(Suspect::Mixed(_))) {
            if self.delta.try_link(host, name, stat)? {
                return Ok(node(Stamp::of(stat), Held::Linked));
            }
            match self.budget.checked_sub(size) {
                _ if zone == Zone::GitObjects => {}
                Some(left) => self.budget = left,
                None => {
                    return Ok(self.leave_out(
                        "it cannot be linked, and 2GiB of such files were copied already",
                    ));
                }
            }
        }
        let Some(source) = self.readable(Source::open(host, name, stat))? else { return Ok(None) };
        let copied = *source.stat();
        self.delta.copy(source, name)?;
        self.progress.copied_bytes += size;
        Ok(node(Stamp::of(&copied).to_keep(self.started), Held::Copied))
    }

    fn holds_secret(&mut self, host: &Folder, name: &OsStr, suspect: Suspect) -> bool {
        let found = withheld::examine(host, name, suspect, || self.ignores.is_tracked(&self.path));
        // In a plain folder nothing is committed, and the name alone must do.
        let mut is_committed =
            || self.project.repository.is_none() || self.ignores.is_tracked(&self.path);
        found.is_ok_and(|file| file.holding.is_some())
            && !(suspect != Suspect::GIT_CONFIG && is_fixture(&self.path) && is_committed())
    }

    /// `None` if the host's file cannot be read, or has just gone.
    fn readable<T>(&mut self, result: io::Result<T>) -> io::Result<Option<T>> {
        match result {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Ok(self.leave_out("you may not read it"))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            result => result.map(Some),
        }
    }

    fn leave_out<T>(&mut self, reason: &'static str) -> Option<T> {
        self.outcome.left_out.push(LeftOut { path: self.path.clone(), reason });
        None
    }

    fn count_one(&mut self) -> io::Result<()> {
        self.progress.entries += 1;
        match !self.progress.entries.is_multiple_of(PROGRESS_EVERY) || (self.report)(self.progress)
        {
            true => Ok(()),
            false => Err(io::ErrorKind::Interrupted.into()),
        }
    }
}
