//! The far machine's folders for the sandboxes of other machines, under `served/` in its state folder.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use common::{
    Error, Result,
    record::{self, Durability, Record},
};
use serde::{Deserialize, Serialize};
use workspace::{LayerId, LayerStore, Project, remove_tree};

use crate::{
    remote::messages::{ProjectSpec, Run},
    store::{ProjectContext, ProjectState, UserDirs},
};

const RUN_FILE: &str = "run.json";
/// What no run has used for this long is removed. It is only a cache.
const UNUSED_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// Those folders.
pub(super) struct Store {
    /// The far user's own folders.
    pub own_dirs: UserDirs,
    /// The same, with `served/` as the state folder.
    dirs: UserDirs,
}

/// The layers of one run in one project. They stay for as long as this record does.
#[derive(Serialize, Deserialize)]
pub(super) struct RunLayers {
    pub lower: Vec<LayerId>,
    pub upper: LayerId,
    /// In the first project: the layer that takes the changes to the system.
    pub system_upper: Option<LayerId>,
}

impl Record for RunLayers {
    const VERSION: u32 = 1;
}

impl RunLayers {
    pub(super) fn load(run_folder: &Path) -> Result<Option<Self>> {
        record::load(&run_folder.join(RUN_FILE))
    }

    pub(super) fn save(&self, run_folder: &Path) -> Result<()> {
        record::private_folder(run_folder)?;
        record::save(&run_folder.join(RUN_FILE), self, Durability::Cached)
    }
}

impl Store {
    pub(super) fn open() -> Result<Self> {
        let own_dirs = UserDirs::from_environment()?;
        let dirs = UserDirs { state: own_dirs.state.join("served"), ..own_dirs.clone() };
        Ok(Self { own_dirs, dirs })
    }

    pub(super) fn keeper_folder(&self, id: &str) -> Result<PathBuf> {
        Ok(self.dirs.state.join("keepers").join(checked_id(id)?))
    }

    pub(super) fn system_layer_folder(&self, key: &str) -> Result<PathBuf> {
        Ok(self.dirs.state.join("system").join(checked_id(key)?))
    }

    /// Returns the state of the project that lies at `root` on the near machine.
    pub(super) fn project(&self, root: &Path) -> ProjectState {
        ProjectState::new(&self.dirs, root)
    }

    pub(super) fn projects(&self) -> impl Iterator<Item = ProjectState> {
        ProjectState::all(&self.dirs).into_iter().flatten()
    }

    pub(super) fn context(
        &self,
        ProjectSpec { root, outer_repository }: &ProjectSpec,
    ) -> ProjectContext {
        let outer_repository = outer_repository.as_ref().map(|path| &*path.0);
        ProjectContext {
            dirs: self.dirs.clone(),
            project: Project::elsewhere(&root.0, outer_repository),
            folder: root.0.clone(),
            state: self.project(&root.0),
        }
    }

    /// Lists the folders that a run writes to: one for each project, its home, and any for its system.
    /// Returns `None` if it has been discarded.
    pub(super) fn written_folders(&self, run: &Run) -> Result<Option<Vec<PathBuf>>> {
        let mut of_projects = Vec::new();
        let mut others = Vec::new();
        for root in &run.projects {
            let state = self.project(&root.0);
            let folder = run_folder(&state, &run.id)?;
            let Some(layers) = RunLayers::load(&folder)? else { return Ok(None) };
            let path_of = |layer| state.folder().join(LayerStore::layer_path(layer));
            if of_projects.is_empty() {
                others.push(folder.join("home"));
                others.extend(layers.system_upper.map(path_of));
            }
            of_projects.push(path_of(layers.upper));
        }
        Ok(Some([of_projects, others].concat()))
    }

    /// Removes the projects, system layers and programs that have long gone unused.
    pub(super) fn remove_unused(&self) {
        let folders = [self.dirs.state.join("projects"), self.dirs.state.join("system")];
        let all = folders.into_iter().chain([self.dirs.cache.join("programs")]);
        for path in all.filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten() {
            let path = path.path();
            let age = path.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
            let has_runs =
                fs::read_dir(runs_folder(&path)).is_ok_and(|mut runs| runs.next().is_some());
            if matches!(age, Ok(Ok(age)) if age > UNUSED_TIME)
                && !has_runs
                && let Ok(lock) = File::open(&path)
                && lock.try_lock().is_ok()
            {
                let _ = remove_tree(&path);
            }
        }
    }
}

/// Returns the folder that has a folder for each run, within a project's state folder.
pub(super) fn runs_folder(project_folder: &Path) -> PathBuf {
    project_folder.join("sandboxes")
}

pub(super) fn run_folder(state: &ProjectState, id: &str) -> Result<PathBuf> {
    Ok(runs_folder(state.folder()).join(checked_id(id)?))
}

fn checked_id(id: &str) -> Result<&str> {
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Error::new(format!("{id} is not an id")));
    }
    Ok(id)
}
