//! Finds the user's toolchains and caches: from the table, from `PATH`, and from the pointers in both
//! those folders and the project.

mod conda;
mod finder;
mod path;
mod pre_commit;
mod tools;
mod variables;

use self::finder::Finder;
pub(super) use self::finder::ToolSettings;
use super::{shares::Shares, spec::HostPaths, table::Table};

/// Adds each toolchain and cache that the host has to `shares`.
pub(super) fn share_toolchains(
    table: &Table,
    host: &HostPaths,
    shares: &mut Shares,
) -> ToolSettings {
    let mut finder = Finder::new(table, host, shares);
    let mut partly_shown = Vec::new();
    for tool in &table.tools {
        if let Some(folder) = tools::share_tool(&mut finder, tool)
            && tool.only_parts
        {
            partly_shown.push(folder);
        }
    }
    tools::share_version_files(&mut finder);
    pre_commit::share_hooks(&mut finder);
    variables::share_named_folders(&mut finder);
    path::share_path(&mut finder, &partly_shown);
    variables::pass_variables(&mut finder);
    finder.settings
}
