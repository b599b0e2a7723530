//! The table of what a sandbox sees of the host without being asked. `table.toml` explains each key.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use common::env::absolute_variable;
use serde::Deserialize;

/// The variables that a path of the table may start with, and what each is by default.
const XDG_FOLDERS: [(&str, &str); 4] = [
    ("$XDG_CACHE_HOME", ".cache"),
    ("$XDG_CONFIG_HOME", ".config"),
    ("$XDG_DATA_HOME", ".local/share"),
    ("$XDG_STATE_HOME", ".local/state"),
];

/// The content of `table.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    pub system: Vec<PathBuf>,
    pub vendor: Vec<PathBuf>,
    pub private: Vec<String>,
    pub private_names: Vec<String>,
    pub folder_variables: Vec<String>,
    pub program_variables: Vec<String>,
    pub version_variables: Vec<String>,
    pub version_files: Vec<String>,
    pub tools: Vec<Tool>,
}

/// Where one toolchain or package manager keeps its programs and its caches.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Tool {
    pub variable: Option<String>,
    pub folder: String,
    pub programs: Vec<String>,
    pub caches: Vec<String>,
    pub settings: Vec<String>,
    pub only_parts: bool,
    pub is_conda: bool,
    pub set: BTreeMap<String, String>,
    pub write: BTreeMap<PathBuf, String>,
}

impl Table {
    pub(super) fn built_in() -> Self {
        toml::from_str(include_str!("table.toml")).expect("the built-in table is valid")
    }
}

/// Returns where a path of the table is when no XDG variable is set, as in a sandbox.
pub(super) fn default_path(path: &str, home: &Path) -> PathBuf {
    let (start, rest) = path.split_once('/').unwrap_or((path, ""));
    match XDG_FOLDERS.iter().find(|(variable, _)| *variable == start) {
        Some((_, default)) => home.join(default).join(rest),
        None => home.join(rest),
    }
}

/// Returns where a path of the table is on the host, under the user's XDG variables.
pub(super) fn host_path(path: &str, home: &Path) -> PathBuf {
    let (start, rest) = path.split_once('/').unwrap_or((path, ""));
    match start.strip_prefix('$').and_then(absolute_variable) {
        Some(folder) => folder.join(rest),
        None => default_path(path, home),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_tool_of_the_table_shows_a_private_path() {
        let table = Table::built_in();
        let home = Path::new("/home/u");
        for tool in &table.tools {
            let starts = ["~/", "$XDG_CACHE_HOME/", "$XDG_CONFIG_HOME/", "$XDG_DATA_HOME/"];
            assert!(starts.iter().any(|start| tool.folder.starts_with(start)), "{}", tool.folder);
            for part in tool.programs.iter().chain(&tool.caches).chain(&tool.settings) {
                let shown = default_path(&tool.folder, home).join(part);
                for private in &table.private {
                    assert!(!default_path(private, home).starts_with(&shown), "{shown:?}");
                }
            }
        }
    }
}
