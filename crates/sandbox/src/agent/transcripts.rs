//! An agent's conversations: the one thing that outlasts a sandbox unreviewed. They are copied in at
//! the start and out at the end, by name, so that nothing else can come along.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use common::{Context, Result, record};
use serde::{Deserialize, Serialize};
use workspace::{Home, Patterns};

use crate::ProjectState;

/// Each way, newest first.
const MOST_BYTES: u64 = 512 << 20;
const MOST_FILES: usize = 2000;
const FOLDER: &str = "transcripts";
/// SQLite's log belongs with its database.
const JOURNAL: &str = "-wal";

/// What a sandbox's record keeps of its profile.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Traces {
    pub profile: String,
    /// Patterns within the home.
    pub transcripts: Vec<String>,
    /// What the agent leaves in the project, as in `.gitignore`.
    pub ignored: Vec<String>,
}

/// Files that go together, by the first one's path, with the time of the newest.
type Groups = BTreeMap<PathBuf, (SystemTime, Vec<(PathBuf, File)>)>;

impl Traces {
    pub(crate) fn restore(&self, state: &ProjectState, home: &Home) -> Result<()> {
        self.with_store(state, |_, store| {
            for (path, file) in newest(self.groups(store)?).into_iter().flat_map(|(_, files)| files)
            {
                copy(file, &home.create(&path, 0o600)?)?;
            }
            Ok(())
        })
    }

    pub(crate) fn keep(&self, state: &ProjectState, home: &Path) -> Result<()> {
        self.with_store(state, |folder, store| {
            let (kept, mut written) = (self.groups(store)?, self.groups(&Home::open(home)?)?);
            written
                .retain(|path, (time, _)| kept.get(path).is_none_or(|(stored, _)| *time > *stored));
            for (first, files) in newest(written) {
                let stage = |(path, file)| {
                    let draft = tempfile::NamedTempFile::new_in(folder)?;
                    copy(file, draft.as_file()).map(|()| (path, draft))
                };
                let drafts =
                    files.into_iter().map(stage).collect::<io::Result<Vec<(PathBuf, _)>>>()?;
                let mut journal = first.into_os_string();
                journal.push(JOURNAL);
                store.remove(journal.as_ref())?;
                drafts
                    .into_iter()
                    .try_for_each(|(path, draft)| draft.persist(folder.join(path)).map(drop))?;
            }
            Ok(())
        })
    }

    fn with_store(
        &self,
        state: &ProjectState,
        work: impl FnOnce(&Path, &Home) -> io::Result<()>,
    ) -> Result<()> {
        let folder = state.folder().join(FOLDER).join(&self.profile);
        record::private_folder(&folder)?;
        let locked = File::open(&folder).and_then(|lock| lock.lock().map(|()| lock));
        locked
            .and_then(|_lock| work(&folder, &Home::open(&folder)?))
            .cannot_with(|| format!("copy the transcripts of {}", self.profile))
    }

    fn groups(&self, home: &Home) -> io::Result<Groups> {
        let patterns: Vec<_> = self
            .transcripts
            .iter()
            .flat_map(|path| [format!("/{path}"), format!("/{path}{JOURNAL}")])
            .collect();
        let mut groups = Groups::new();
        home.each_file(&Patterns::new(&patterns), &mut |path, file| {
            let first = path
                .to_str()
                .and_then(|path| path.strip_suffix(JOURNAL))
                .map_or(path.clone(), PathBuf::from);
            let group = groups.entry(first).or_insert((SystemTime::UNIX_EPOCH, Vec::new()));
            group.0 = group.0.max(modified(&file));
            group.1.push((path, file));
            if groups.len() > MOST_FILES {
                let oldest =
                    groups.iter().min_by_key(|(_, (time, _))| *time).map(|(path, _)| path.clone());
                groups.remove(&oldest.unwrap_or_default());
            }
        })?;
        Ok(groups)
    }
}

impl ProjectState {
    /// Those of each agent that has not been used here for that long.
    pub(crate) fn forget_transcripts(&self, older_than: Duration) -> Result<()> {
        let is_old = |folder: &PathBuf| {
            folder
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| time.elapsed().unwrap_or_default() >= older_than)
        };
        let folders = self
            .folder()
            .join(FOLDER)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        folders.filter(is_old).try_for_each(|folder| workspace::remove_tree(&folder))
    }
}

/// A time in the future would keep every later version out.
fn modified(file: &File) -> SystemTime {
    file.metadata()
        .and_then(|found| found.modified())
        .unwrap_or(SystemTime::UNIX_EPOCH)
        .min(SystemTime::now())
}

fn newest(groups: Groups) -> Vec<(PathBuf, Vec<(PathBuf, File)>)> {
    let (mut groups, mut room) = (Vec::from_iter(groups), MOST_BYTES);
    groups.sort_by_key(|(_, (time, _))| std::cmp::Reverse(*time));
    let fits = |(_, files): &(PathBuf, Vec<(PathBuf, File)>)| {
        let bytes = files
            .iter()
            .flat_map(|(_, file)| file.metadata())
            .fold(0, |sum: u64, found| sum.saturating_add(found.len()));
        room.checked_sub(bytes).map(|left| room = left).is_some()
    };
    groups.into_iter().map(|(first, (_, files))| (first, files)).filter(fits).collect()
}

fn copy(from: File, mut to: &File) -> io::Result<()> {
    io::copy(&mut (&from).take(MOST_BYTES), &mut to)?;
    to.set_modified(modified(&from))
}
