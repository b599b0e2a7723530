//! Works out which paths a policy hides from a sandbox.

use std::path::{Path, PathBuf};

use policy::{PathPattern, Policy};
use runtime::rootfs::HostPaths;
use workspace::Patterns;

use crate::store::ProjectContext;

/// Returns the entry of the policy that hides an absolute path, if one does.
pub fn hiding_entry(context: &ProjectContext, policy: &Policy, path: &Path) -> Option<PathPattern> {
    hidden_entries(context, policy).into_iter().find(|entry| hides(context, entry, path))
}

/// Returns the patterns of all that is hidden within the project.
pub(crate) fn hidden_patterns(context: &ProjectContext, policy: &Policy) -> Vec<String> {
    project_patterns(context, &hidden_entries(context, policy))
}

/// Turns entries into patterns within the project, and drops those that lie outside it.
pub(crate) fn project_patterns(context: &ProjectContext, entries: &[PathPattern]) -> Vec<String> {
    let pattern = |entry: &PathPattern| entry.pattern(&context.dirs.home, &context.project.root);
    entries.iter().filter_map(pattern).collect()
}

/// Describes the host to the runtime, with every path that the sandbox must not see. `others` are the
/// sandbox's further projects.
pub(crate) fn host_paths(
    context: &ProjectContext,
    others: &[ProjectContext],
    policy: &Policy,
) -> HostPaths {
    let dirs = &context.dirs;
    let mut hidden: Vec<_> = hidden_entries(context, policy)
        .iter()
        .filter_map(|entry| real_host_path(context, entry))
        .collect();
    // Other sandboxes' work is in the state folder.
    hidden.push(dirs.state.clone());
    hidden.push(dirs.key_file.clone());
    if let Ok(cache) = dirs.cache.canonicalize()
        && !context.project.root.starts_with(&cache)
    {
        hidden.push(cache);
    }
    HostPaths {
        home: dirs.home.clone(),
        stated_home: dirs.stated_home.clone(),
        project: context.project.clone(),
        project_state: context.state.folder().to_owned(),
        other_projects: others.iter().map(|other| other.project.clone()).collect(),
        hidden,
    }
}

/// Returns the policy's `files.hide`, and the files that its credentials and its collector's login
/// come from.
pub(crate) fn hidden_entries(context: &ProjectContext, policy: &Policy) -> Vec<PathPattern> {
    let credential_files = policy
        .credentials
        .values()
        .filter_map(|credential| credential.file.as_ref())
        .chain(&policy.audit.otlp_headers)
        .map(|file| workspace::normalize(&file.resolve(&context.dirs.home, &context.project.root)))
        .filter_map(|path| path.to_str()?.parse().ok());
    policy.hide.iter().cloned().chain(credential_files).collect()
}

fn hides(context: &ProjectContext, entry: &PathPattern, path: &Path) -> bool {
    match path.strip_prefix(&context.project.root) {
        Ok(relative) => {
            let patterns = project_patterns(context, std::slice::from_ref(entry));
            Patterns::new(&patterns).covers(relative, path.is_dir())
        }
        Err(_) => real_host_path(context, entry).is_some_and(|hidden| path.starts_with(hidden)),
    }
}

fn real_host_path(context: &ProjectContext, entry: &PathPattern) -> Option<PathBuf> {
    entry.host_path(&context.dirs.home)?.canonicalize().ok()
}
