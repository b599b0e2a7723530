//! The command that adds the host's commits to a sandbox's repository. It runs inside, since the
//! host's git must never open a repository that a sandbox could write.

use std::ffi::OsString;

use runtime::OWN_SHELL;
use workspace::HostCommits;

const SCRIPT: &str = include_str!("commits.sh");
/// The command's exit status when a branch could not be merged.
pub(crate) const BRANCH_NOT_MERGED: u8 = 3;
/// What the user is told then.
pub(crate) const NOT_MERGED_NOTICE: &str =
    "a branch could not be merged; inside, the host's is host/BRANCH";

/// Returns the program and its arguments. It must run in the worktree, with the pack as its input.
pub(crate) fn script_arguments(commits: &HostCommits) -> Vec<OsString> {
    let mut arguments: Vec<_> = [OWN_SHELL, "-c", SCRIPT, "sync"].map(OsString::from).into();
    arguments.extend([&commits.old_branch, &commits.new_branch].map(OsString::from));
    for moved in &commits.moves {
        // The script takes an empty word for an id that is missing.
        arguments.push(moved.name.clone().into());
        arguments.push(moved.old.clone().unwrap_or_default().into());
        arguments.push(moved.new.clone().unwrap_or_default().into());
    }
    arguments
}
