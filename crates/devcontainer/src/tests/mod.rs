//! Tests of whole files, on a project that is held in memory.

mod compose;
mod features;
mod file;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use common::Result;

use crate::{Definition, Location, Metadata, ProjectFiles};

const FILE: &str = ".devcontainer/devcontainer.json";

/// The project `/home/me/app`.
struct Project(BTreeMap<PathBuf, Vec<u8>>);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        Self(files.iter().map(|(path, text)| (path.into(), text.as_bytes().into())).collect())
    }

    fn definition(&self) -> Result<Definition> {
        Definition::read(self, Location::choose(self, Path::new(""), None)?, "id1")
    }
}

impl ProjectFiles for Project {
    fn root(&self) -> &Path {
        Path::new("/home/me/app")
    }

    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        Ok(self.0.get(path).cloned())
    }

    fn exists(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    fn names(&self, folder: &Path) -> Vec<String> {
        let within = self.0.keys().filter_map(|path| path.strip_prefix(folder).ok()?.iter().next());
        let names: BTreeSet<_> = within.map(|name| name.to_string_lossy().into_owned()).collect();
        names.into_iter().collect()
    }
}

fn read(text: &str) -> Definition {
    Project::new(&[(FILE, text)]).definition().unwrap()
}

fn error_in(text: &str) -> String {
    Project::new(&[(FILE, text)]).definition().unwrap_err().cause
}

fn ignored(metadata: &Metadata) -> Vec<&str> {
    metadata.ignored.iter().map(|ignored| ignored.what.as_str()).collect()
}

fn links(definition: &Definition) -> Vec<String> {
    let links = definition.workspace.links.iter();
    links.map(|(path, folder)| format!("{} -> ./{}", path.display(), folder.display())).collect()
}
