//! Gives the follower its first texts: git's hooks, manifests, and files that are risky by name.

use std::path::Path;

use ecosystems::{project::ManifestFormat, review::manifest_format};
use policy::Config;

use super::{follower::Follower, marker::MANIFEST_REASON, trigger::Trigger};
use crate::{
    fs::entry::Kind,
    risk::paths::{NameTable, Reach},
};

const INSTALL_REASON: &str = "it runs when the package is installed or imported";
const HOOK_REASON: &str = "a hook manager or an editor runs it";
const SETUP_REASON: &str = "cofferdam's set-up uses it, and later sandboxes start from the result";

/// How deep a folder of hooks, or one that a risky name links to, is searched.
const MAX_DEPTH: usize = 4;

/// How the names of git's hooks begin. git runs no other file from its hooks folder.
const HOOK_PREFIXES: [&str; 12] = [
    "pre-",
    "post-",
    "prepare-",
    "commit-",
    "applypatch-",
    "reference-",
    "push-",
    "sendemail-",
    "fsmonitor-",
    "proc-",
    "p4-",
    "update",
];

/// Starts at a file of the project, if it is a manifest or is risky by its name. Its `path`, and
/// the top folder of its repository, are relative to the project.
pub(in crate::risk) fn start_at_file(
    follower: &mut Follower<'_>,
    path: &Path,
    repository_top: &Path,
    table: &NameTable,
) {
    let tree = follower.marker.tree;
    let absolute = tree.root.join(path);
    let Some(kind @ (Kind::File | Kind::Link)) = tree.kind(&absolute) else { return };
    if let Some(format) = manifest_format(path) {
        start_at_manifest(follower, &absolute, format);
        return;
    }
    if path == Path::new("cofferdam.toml") {
        start_at_setup(follower, &absolute);
    }
    let in_repository = path.strip_prefix(repository_top).unwrap_or(path);
    let Some(group) = table.group_of(in_repository, kind) else { return };
    let Some(reach) = group.reach else {
        follower.marker.mark_link_target(&absolute, &group.reason);
        return;
    };
    // A tool that keeps its files in a dot folder works in the folder above that.
    let folder_names = in_repository.parent().unwrap_or(in_repository).iter();
    let mut working_folder = tree.root.join(repository_top);
    working_folder
        .extend(folder_names.take_while(|name| !name.as_encoded_bytes().starts_with(b".")));
    queue_path(follower, &absolute, &Trigger::new(&group.reason, &working_folder, reach), 0);
}

/// Starts at a folder from which git runs hooks. The folder itself is marked for `folder_reason`,
/// and whatever its hooks link to or name is marked for the `hook`'s reason.
pub(in crate::risk) fn start_at_hooks(
    follower: &mut Follower<'_>,
    folder: &Path,
    folder_reason: &str,
    hook: &Trigger,
) {
    let tree = follower.marker.tree;
    let route = tree.resolve(tree.root, folder);
    let holds_worktree = hook.folder.starts_with(&route.end);
    if !holds_worktree {
        follower.marker.mark_route(&route, folder_reason);
        if follower.marker.may_read(&route) {
            queue_folder(follower, &route.end, hook, 0);
        }
        return;
    }
    // Most of a worktree is no hook, so only the names that git runs are marked.
    follower.marker.mark_links(&route, folder_reason);
    for name in tree.names(&route.end) {
        if HOOK_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            let path = route.end.join(name);
            follower.marker.mark(&path, folder_reason);
            queue_path(follower, &path, hook, 0);
        }
    }
}

fn start_at_manifest(follower: &mut Follower<'_>, path: &Path, format: &dyn ManifestFormat) {
    let tree = follower.marker.tree;
    let Some(folder) = path.parent() else { return };
    let Some(end) = follower.marker.mark_link_target(path, MANIFEST_REASON) else { return };
    let Some(text) = tree.text(&end) else { return };
    let references = format.references(&text);
    follower.marker.mark_included_files(folder, &references.included_files);

    let origin = tree.display(path);
    let install = Trigger::new(INSTALL_REASON, folder, Reach::Programs);
    for command in references.install_commands {
        follower.queue_command(&command, &origin, &install);
    }
    let hook = Trigger::new(HOOK_REASON, folder, Reach::Programs);
    for command in references.hook_commands {
        follower.queue_command(&command, &origin, &hook);
    }
}

/// Starts at the set-up commands of the project's config. The user's trust covers only their text.
fn start_at_setup(follower: &mut Follower<'_>, path: &Path) {
    let tree = follower.marker.tree;
    let Some(text) = tree.text(path) else { return };
    let Ok(config) = Config::parse(text.as_bytes(), path) else { return };
    let trigger = Trigger::new(SETUP_REASON, tree.root, Reach::Scripts);
    for command in &config.system.setup {
        follower.queue_command(command, &tree.display(path), &trigger);
    }
}

/// Queues a file or folder that is risky by its own path. If it is a link, its end is marked.
fn queue_path(follower: &mut Follower<'_>, path: &Path, trigger: &Trigger, depth: usize) {
    let Some(end) = follower.marker.mark_link_target(path, &trigger.reason) else { return };
    if follower.marker.tree.kind(&end) != Some(Kind::Folder) {
        follower.queue_file(end, trigger.clone());
        return;
    }
    // A link within a folder could lead back to that folder, again and again.
    let is_inner_link = end != path && depth > 0;
    if !is_inner_link {
        queue_folder(follower, &end, trigger, depth);
    }
}

fn queue_folder(follower: &mut Follower<'_>, folder: &Path, trigger: &Trigger, depth: usize) {
    if depth >= MAX_DEPTH {
        return;
    }
    for name in follower.marker.tree.names(folder) {
        if !name.as_encoded_bytes().ends_with(b".sample") {
            queue_path(follower, &folder.join(name), trigger, depth + 1);
        }
    }
}
