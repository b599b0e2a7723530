//! The rows for what a sandbox can read: files, secrets and environment variables.

use std::collections::BTreeSet;

use engine::ops::Survey;
use workspace::{LeftOutDotfile, Visibility};

use super::{
    image,
    rows::{RowBuilder, Topic, join_names},
    setup,
};
use crate::folders::Folders;

/// Adds the project, the host's folders that the sandbox sees, and what is hidden.
pub fn add_files(builder: &mut RowBuilder<'_>, folders: Folders<'_>, survey: &Survey) {
    let policy = builder.policy;
    let project = folders.abbreviate(folders.project);
    builder.add_default(Topic::Files, format!("a private copy of {project}, with its git history"));
    add_other_projects(builder, folders);
    if policy.live {
        let what =
            "applies its edits and commits as they happen, unless they are flagged or ignored"
                .to_owned();
        builder
            .add_setting(Topic::Files, what, "files.live", |layer| layer.files.live == Some(true));
    }
    image::add_system(builder);
    setup::add_setup(builder, survey);
    setup::add_sudo(builder);
    image::add_gpus(builder);
    image::add_virtual_machine(builder);
    add_home_defaults(builder, folders, survey);
    for path in &policy.read {
        builder.add_setting(Topic::Files, format!("reads {path}"), "files.read", |layer| {
            layer.files.read.contains(path)
        });
    }
    for path in &policy.dotfiles {
        builder.add_setting(
            Topic::Files,
            format!("has a copy of {path}"),
            "files.dotfiles",
            |layer| layer.files.dotfiles.contains(path),
        );
    }
    for LeftOutDotfile { path, reason } in &survey.left_out_dotfiles {
        builder.add_default(Topic::Files, format!("has no copy of ~/{}: {reason}", path.display()));
    }
    for entry in &policy.hide {
        builder.add_setting(Topic::Files, format!("does not see {entry}"), "files.hide", |layer| {
            layer.files.hide.contains(entry)
        });
    }
}

/// Adds each further project once, however often it is named.
fn add_other_projects(builder: &mut RowBuilder<'_>, folders: Folders<'_>) {
    let mut listed = BTreeSet::new();
    for entry in &builder.policy.with {
        let Some(root) = folders.resolve_setting(entry) else { continue };
        let what =
            format!("a private copy of {}, reviewed with the first", folders.abbreviate(&root));
        if listed.insert(root) {
            builder.add_setting(Topic::Files, what, "files.with", |layer| {
                layer.files.with.contains(entry)
            });
        }
    }
}

/// Adds the parts of the home that a sandbox sees although `files.read` does not name them.
fn add_home_defaults(builder: &mut RowBuilder<'_>, folders: Folders<'_>, survey: &Survey) {
    let named: Vec<_> =
        builder.policy.read.iter().filter_map(|path| folders.resolve_setting(path)).collect();
    let mut toolchains = Vec::new();
    let mut caches = Vec::new();
    for visible in &survey.visible {
        let is_named = named.iter().any(|path| visible.path.starts_with(path));
        if is_named || !visible.path.starts_with(folders.home) {
            continue;
        }
        let list = if visible.is_writable { &mut caches } else { &mut toolchains };
        list.push(folders.abbreviate(&visible.path));
    }
    if !toolchains.is_empty() {
        builder.add_default(Topic::Files, format!("reads toolchains: {}", join_names(toolchains)));
    }
    if !caches.is_empty() {
        let what = format!("uses caches, without changing yours: {}", join_names(caches));
        builder.add_default(Topic::Files, what);
    }
}

/// Adds the files that are masked, left out or revealed, and the user's corrections to that.
pub fn add_secrets(builder: &mut RowBuilder<'_>, folders: Folders<'_>, survey: &Survey) {
    let files_with =
        |visibility| survey.secret_files.iter().filter(move |file| file.shown == visibility);
    for file in files_with(Visibility::Masked) {
        let mut what = format!("masked: {}", folders.abbreviate(&file.path));
        let keys = join_names(&file.keys);
        if !keys.is_empty() {
            what += &format!(" ({keys})");
        }
        builder.add_default(Topic::Secrets, what);
    }
    for file in files_with(Visibility::LeftOut) {
        builder
            .add_default(Topic::Secrets, format!("left out: {}", folders.abbreviate(&file.path)));
    }
    let revealed: Vec<_> =
        files_with(Visibility::Revealed).map(|file| folders.abbreviate(&file.path)).collect();
    if !revealed.is_empty() {
        let what = format!("readable: {}", join_names(revealed));
        builder.add_setting(Topic::Secrets, what, "files.reveal", |layer| {
            !layer.files.reveal.is_empty()
        });
    }

    for link in &survey.unfollowed_links {
        let path = link.path.display();
        let target = folders.abbreviate(&link.target);
        let what = format!("not followed until `cofferdam trust`: {path}, a link to {target}");
        builder.add_default(Topic::Secrets, what);
    }
    for (entry, is_secret) in &builder.policy.secrets {
        let what = format!("{entry} is {}", if *is_secret { "secret" } else { "not secret" });
        builder.add_setting(Topic::Secrets, what, "files.secrets", |layer| {
            layer.files.secrets.contains_key(entry)
        });
    }
}

/// Adds the variables that are set, or passed in from the host. Their values are not shown.
pub fn add_variables(builder: &mut RowBuilder<'_>) {
    for (name, value) in &builder.policy.env {
        if value.is_some() {
            builder.add_setting(Topic::Variables, format!("{name} is set"), "env.set", |layer| {
                layer.env.set.contains_key(name)
            });
        } else {
            let what = format!("{name} is passed in");
            builder.add_setting(Topic::Variables, what, "env.pass", |layer| {
                layer.env.pass.contains(name)
            });
        }
    }
}
