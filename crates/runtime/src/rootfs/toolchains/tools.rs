//! Shows the tools that the table names.

use std::path::{Path, PathBuf};

use common::env::absolute_variable;
use jail::Access;

use super::{conda, finder::Finder};
use crate::rootfs::{
    shares::Contents,
    table::{Tool, default_path, host_path},
};

/// Shows one tool, and returns its folder if the host has it.
pub(super) fn share_tool(finder: &mut Finder<'_>, tool: &Tool) -> Option<PathBuf> {
    let stated = tool.variable.as_deref().and_then(absolute_variable);
    let folder = stated.clone().unwrap_or_else(|| host_path(&tool.folder, &finder.host.home));
    if !share_parts(finder, tool, &folder) {
        return None;
    }

    let default = default_path(&tool.folder, &finder.host.home);
    if stated.is_some() || folder != default {
        match &tool.variable {
            Some(variable) => {
                finder.settings.variables.insert(variable.into(), folder.clone().into());
            }
            None => finder.shares.add_link(&default, &folder),
        }
    }
    let with_folder = |text: &str| text.replace("{}", &folder.to_string_lossy());
    for (name, value) in &tool.set {
        finder.settings.variables.insert(name.into(), with_folder(value).into());
    }
    for (path, content) in &tool.write {
        finder.settings.files.push((path.clone(), with_folder(content).into_bytes()));
    }
    Some(folder)
}

/// Returns whether any part is shown.
fn share_parts(finder: &mut Finder<'_>, tool: &Tool, folder: &Path) -> bool {
    let part_count = tool.programs.len() + tool.caches.len() + tool.settings.len();
    if part_count > 1 && finder.shares.resolve_automatic(folder).is_none() {
        return false;
    }
    let mut is_present = false;
    for (parts, access, contents) in [
        (&tool.programs, Access::Read, Contents::Installed),
        (&tool.caches, Access::Write, Contents::Installed),
        (&tool.settings, Access::Read, Contents::Own),
    ] {
        for part in parts {
            is_present |= finder.share_known(&folder.join(part), access, contents).is_some();
        }
    }
    if is_present && tool.is_conda {
        conda::search_environments(finder, folder);
    }
    is_present
}

/// Shows the files that choose a tool's version, in the folders from the home down to the project.
pub(super) fn share_version_files(finder: &mut Finder<'_>) {
    let host = finder.host;
    let above = host.project.root.ancestors().skip(1);
    for folder in above.take_while(|folder| folder.starts_with(&host.home)) {
        for name in &finder.table.version_files {
            let path = folder.join(name);
            if path.symlink_metadata().is_ok_and(|file| !file.is_dir()) && path.is_file() {
                finder.share_known(&path, Access::Read, Contents::Own);
            }
        }
    }
}
