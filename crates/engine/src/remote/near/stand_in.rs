//! The folder that stands in for the root of a sandbox on another machine.
//!
//! `sync` and live mode write into a sandbox's root, and watch it. This one is empty until one of them
//! needs it. From then on it has a copy of each project, which follows the mirrors.

use std::{
    io::BufWriter,
    path::{Path, PathBuf},
};

use common::{Context, Error, Result, record};
use workspace::{GIT, PathSet, TREE, View, transfer::StandIn};

use super::connection::Connection;
use crate::remote::{
    link::Patience,
    messages::{ProjectSpec, Reply, Request},
};

/// One project of the sandbox.
#[derive(Clone)]
pub(super) struct MirroredProject {
    pub spec: ProjectSpec,
    /// The folders of its layers on this machine, with the bottom one first and the mirror last.
    pub stack: Vec<PathBuf>,
}

/// That folder.
pub(super) struct StandInRoot {
    pub path: PathBuf,
    pub projects: Vec<MirroredProject>,
    /// For each project, the layer paths at which it may be out of date. It is empty until the first use.
    pub outdated: Vec<PathSet>,
}

impl MirroredProject {
    /// Lists the top folders of its layers, each with the path at which the sandbox sees it.
    fn tops(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let repository = self.spec.outer_repository.as_ref().map(|path| (GIT, &*path.0));
        [(TREE, &*self.spec.root.0)].into_iter().chain(repository)
    }
}

impl StandInRoot {
    /// Fills it, unless that has been done.
    pub(super) fn fill(&mut self) -> Result<()> {
        if !self.outdated.is_empty() {
            return Ok(());
        }
        for MirroredProject { spec, .. } in &self.projects {
            if spec.outer_repository.as_ref().is_some_and(|outer| spec.root.0.starts_with(&outer.0))
            {
                return Err(Error::new("files cannot be brought into a worktree that lies inside its repository's git folder")
                    .hint("move the worktree out of there, or run the sandbox on this machine"));
            }
        }
        self.outdated = vec![PathSet::everything(); self.projects.len()];
        self.refresh()
    }

    /// Makes it show what the layers do, wherever it is out of date.
    pub(super) fn refresh(&mut self) -> Result<()> {
        for (project, outdated) in self.projects.iter().zip(&mut self.outdated) {
            for (top, inside) in project.tops() {
                let paths = outdated.within(top.as_ref());
                if !paths.is_empty() {
                    open(&self.path, project, top, inside)?
                        .refresh(paths)
                        .cannot("update the copy of the sandbox's files")?;
                }
            }
            *outdated = PathSet::default();
        }
        Ok(())
    }

    /// Has the far side write into the sandbox what has been written here, at these layer paths of the
    /// project at `root`. They are out of date until the next fetch.
    pub(super) fn send_edits(
        &mut self,
        connection: &Connection,
        root: &Path,
        paths: &PathSet,
    ) -> Result<()> {
        let mut filled = self.projects.iter().zip(&mut self.outdated);
        let Some((project, outdated)) = filled.find(|(project, _)| project.spec.root.0 == root)
        else {
            return Err(Error::new("the sandbox's files have not been opened for writing"));
        };
        outdated.merge(paths);
        for (top, inside) in
            project.tops().filter(|(top, _)| !paths.within(top.as_ref()).is_empty())
        {
            let stand_in = open(&self.path, project, top, inside)?;
            let asking =
                connection.ask(&Request::Write { folder: (&inside).into() }, Patience::Limited)?;
            let sent = stand_in
                .send_edits(paths.within(top.as_ref()), &mut BufWriter::new(asking.stream()));
            let Reply::Done = connection.reply_to_tree(&asking, &sent)? else {
                return Err(connection.unexpected_reply());
            };
        }
        Ok(())
    }
}

/// No project lies within another, so the far side has made nothing on the way to this folder.
fn open(root: &Path, project: &MirroredProject, top: &str, inside: &Path) -> Result<StandIn> {
    let folder = root.join(inside.strip_prefix("/").unwrap_or(inside));
    record::private_folder(&folder)?;
    StandIn::open(&folder, &View::open(&project.stack)?, top).cannot_at("open", &folder)
}
