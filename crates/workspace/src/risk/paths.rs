//! Files that are risky by their name alone.

use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::Path,
};

use serde::Deserialize;

use crate::{Patterns, Project, View, git};

#[derive(Deserialize)]
struct Table {
    group: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    reason: String,
    patterns: Vec<String>,
}

pub(crate) struct Paths(Vec<(String, Patterns)>);

impl Paths {
    pub(super) fn built_in() -> Self {
        let table: Table =
            toml::from_str(include_str!("paths.toml")).expect("the built-in table is valid");
        Self(
            table
                .group
                .into_iter()
                .map(|group| (group.reason, Patterns::new(&group.patterns)))
                .collect(),
        )
    }

    /// Adds the files of the project that its own git config points at.
    pub(crate) fn new(project: &Project, base: &View) -> Self {
        let config = project
            .repository
            .as_ref()
            .and_then(|repository| project.layer_path(&repository.common.join("config")));
        let config = config
            .and_then(|path| base.content(&path).ok()?.load(1 << 20).ok()?)
            .unwrap_or_default();
        let within = |(key, start): (&str, &Path)| {
            let path =
                crate::normalize(&start.join(OsString::from_vec(git::setting(&config, key)?)));
            Some(format!("/{}", path.strip_prefix(&project.root).ok()?.to_str()?.to_lowercase()))
        };
        let named: Vec<_> =
            [("core.hooksPath", &*project.root), ("include.path", &project.root.join(".git"))]
                .into_iter()
                .filter_map(within)
                .collect();
        let mut paths = Self::built_in();
        paths.0.push((
            "this repository's git config runs or includes it".into(),
            Patterns::new(&named),
        ));
        paths
    }

    pub(super) fn reason_for(&self, path: &Path) -> Option<String> {
        // The project may be checked out where case does not matter.
        let path = OsString::from_vec(path.as_os_str().as_bytes().to_ascii_lowercase());
        self.0
            .iter()
            .find(|(_, patterns)| patterns.cover(path.as_ref(), false))
            .map(|(reason, _)| reason.clone())
    }
}
