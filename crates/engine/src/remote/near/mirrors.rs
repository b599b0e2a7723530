//! The copies, on this machine, of the folders that a sandbox writes to on the other.

use std::{
    fs::File,
    io::{self, BufReader},
    path::{Path, PathBuf},
};

use common::{Error, Result, record};
use workspace::{
    GIT, PathSet, TREE,
    transfer::{Destination, Receiver},
};

use super::connection::{Asking, Connection};
use crate::remote::messages::{FetchKind, Request};

/// A hard link there is a whole copy here, and the limit is only watched. So the mirrors together may
/// take this many times the disk limit, and a little more.
const ROOM_FACTOR: u64 = 2;
const EXTRA_ROOM_BYTES: u64 = 64 << 20;

/// The mirrors of one run.
pub(super) struct Mirrors {
    /// The writable layer of each project, the home, and the system's writable layer if there is one.
    folders: Vec<Mirror>,
    project_count: usize,
    drafts: PathBuf,
    receiver: Receiver,
}

/// The writable layer of one project.
pub(super) struct ProjectUpper {
    pub path: PathBuf,
    pub has_outer_repository: bool,
}

struct Mirror {
    path: PathBuf,
    /// If it is a project's layer, the only things that it may have at its top.
    top_folders: Option<&'static [&'static str]>,
    /// Whether it is what the far side takes it to be. If not, the next fetch brings all of it.
    is_in_step: bool,
}

impl Mirrors {
    /// Takes mirrors that are what the far side has now.
    pub(super) fn new(
        sandbox_folder: &Path,
        project_uppers: Vec<ProjectUpper>,
        system_upper: Option<PathBuf>,
        disk_limit: u64,
    ) -> Result<Self> {
        let drafts = sandbox_folder.join("work/arriving");
        record::private_folder(&drafts)?;
        let project_count = project_uppers.len();
        let of_projects =
            project_uppers.into_iter().map(|ProjectUpper { path, has_outer_repository }| {
                let top_folders: &[&str] =
                    if has_outer_repository { &[TREE, GIT] } else { &[TREE] };
                Mirror { path, top_folders: Some(top_folders), is_in_step: true }
            });
        let others = [sandbox_folder.join("home")].into_iter().chain(system_upper);
        let others = others.map(|path| Mirror { path, top_folders: None, is_in_step: true });
        Ok(Self {
            folders: of_projects.chain(others).collect(),
            project_count,
            drafts,
            receiver: Receiver::new(
                disk_limit.saturating_mul(ROOM_FACTOR).saturating_add(EXTRA_ROOM_BYTES),
            ),
        })
    }

    /// Has the next fetch bring the whole home.
    pub(super) fn distrust_home(&mut self) {
        self.folders[self.project_count].is_in_step = false;
    }

    /// Brings the mirrors up to date. The paths that change in each project's layer are added to its
    /// entry of `changed`, if it has one, even if this fails.
    pub(super) fn fetch(
        &mut self,
        connection: &Connection,
        kind: FetchKind,
        changed: &mut [PathSet],
    ) -> Result<()> {
        let count = if kind == FetchKind::Live { self.project_count } else { self.folders.len() };
        let afresh: Vec<_> =
            self.folders[..count].iter().map(|mirror| !mirror.is_in_step).collect();
        connection.wait_until_up()?;

        // From here on, the far side may count as sent what does not arrive.
        for mirror in &mut self.folders[..count] {
            mirror.is_in_step = false;
        }
        let asking = connection.call(&Request::Fetch { kind, afresh: afresh.clone() })?;
        self.receive(connection, &asking, &afresh, changed)
    }

    /// Reads a whole tree into each mirror.
    pub(super) fn receive_all(&mut self, connection: &Connection, asking: &Asking) -> Result<()> {
        self.receive(connection, asking, &vec![true; self.folders.len()], &mut [])
    }

    fn receive(
        &mut self,
        connection: &Connection,
        asking: &Asking,
        afresh: &[bool],
        changed: &mut [PathSet],
    ) -> Result<()> {
        let trees = &mut BufReader::new(asking.stream());
        for (position, (mirror, &is_afresh)) in self.folders.iter_mut().zip(afresh).enumerate() {
            self.receiver.changed = changed.get_mut(position).map(std::mem::take);
            self.receiver.top_folders = mirror.top_folders;
            let destination = Destination::Mirror { drafts: &self.drafts, is_afresh };
            let received = File::open(&mirror.path)
                .and_then(|top| self.receiver.receive(trees, top.into(), destination));
            if let Some(paths) = self.receiver.changed.take() {
                changed[position] = paths;
            }
            received.map_err(|error| connection.explain(not_fetched(connection, error)))?;
            mirror.is_in_step = true;
        }
        Ok(())
    }
}

fn not_fetched(connection: &Connection, error: io::Error) -> Error {
    Error::os(format!("fetch the sandbox's files from {}", connection.place()), error)
}
