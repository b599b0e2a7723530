//! The files that stay out of the snapshot because they hold secrets. They are read from the host
//! each time that a sandbox needs them.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use policy::Secret;
use rustix::fs::Stat;

use crate::{
    Project, TREE,
    content::Content,
    folder::{Folder, names_in},
    secrets::{Holding, LARGEST_BYTES, Suspect},
};

/// git's config grows with every branch.
const LARGEST_GIT_CONFIG: u64 = 16 << 20;

pub(crate) struct Withheld {
    pub content: Content,
    pub stat: Stat,
    /// `None` if it holds no secret after all.
    pub holding: Option<Holding>,
}

/// `path` is one in a layer.
pub(super) fn suspect_at(path: &Path) -> Option<Suspect> {
    match !path.starts_with(TREE) || path.iter().any(|part| part == ".git") {
        true => (path.ends_with("config") || path.ends_with("config.worktree"))
            .then_some(Suspect::GIT_CONFIG),
        false => Suspect::of(path),
    }
}

pub(crate) fn examine(
    folder: &Folder,
    name: &OsStr,
    suspect: Suspect,
    is_committed: impl FnOnce() -> bool,
) -> io::Result<Withheld> {
    let (file, stat) = folder.file(name)?;
    let most = if suspect == Suspect::GIT_CONFIG { LARGEST_GIT_CONFIG } else { LARGEST_BYTES };
    let bytes = match stat.st_size as u64 <= most {
        true => Content::File(file.try_clone()?).load(most)?,
        false => None,
    };
    let holding = suspect.examine(bytes.as_deref(), is_committed);
    Ok(Withheld { content: bytes.map_or(Content::File(file), Content::Bytes), stat, holding })
}

impl Project {
    /// `None` if it has gone since the scan.
    pub(crate) fn read_withheld(&self, path: &Path) -> Option<Withheld> {
        let mut names = names_in(path.parent()?);
        let mut folder = Folder::open(&self.host_path(names.next()?.as_ref())?).ok()?;
        for name in names {
            folder = folder.child(name).ok()?;
        }
        examine(&folder, path.file_name()?, suspect_at(path)?, || false).ok()
    }

    /// The secrets that those files hold now.
    pub fn secrets_in(&self, withheld: &[PathBuf]) -> Vec<ProjectSecret> {
        let mut found = Vec::new();
        for (path, file) in
            withheld.iter().filter_map(|path| Some((path, self.read_withheld(path)?)))
        {
            let path = path.strip_prefix(TREE).unwrap_or(path);
            let mut add = |key: Option<&str>, secret| {
                found.push(ProjectSecret {
                    path: path.to_owned(),
                    key: key.map(str::to_owned),
                    secret,
                })
            };
            match (file.holding, file.content) {
                (Some(Holding::Mixed(file)), _) => {
                    file.secrets().for_each(|(key, secret)| add(Some(key), secret))
                }
                (Some(Holding::Whole), Content::Bytes(bytes)) if bytes.starts_with(b"-----") => {
                    add(None, Secret::new(String::from_utf8_lossy(&bytes)))
                }
                _ => {}
            }
        }
        found
    }
}

pub struct ProjectSecret {
    /// Relative to the project.
    pub path: PathBuf,
    /// `None` if it is the whole file.
    pub key: Option<String>,
    pub secret: Secret,
}
