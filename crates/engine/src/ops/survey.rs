//! Finds what a sandbox would see and what would hold it, by the code that builds one.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use audit::Limit;
use common::Result;
use policy::{GitHubServer, Policy};
use runtime::{Enforcement, rootfs::VisiblePath};
use secrets::Placeholders;
use workspace::{Dotfile, LeftOutDotfile, OutsideLink, SecretFiles, SecretReport};

use crate::{
    host::{
        dotfiles::read_dotfiles,
        files_policy::policy_in_other_project,
        github::GitHubLogin,
        packages::Registries,
        projects::other_projects,
        secrets::{project_masking, search_project, shared_masking, shared_rules},
        visibility::{hidden_patterns, host_paths},
    },
    launch::find_registries,
    steps::files_named_by,
    store::ProjectContext,
};

/// No placeholder is shown, so any seed will do.
const ANY_SEED: Placeholders = Placeholders([0; 32]);

/// What a sandbox under some policy would get.
pub struct Survey {
    /// The host paths that it would see.
    pub visible: Vec<VisiblePath>,
    /// The files that hold secrets: the project's by their relative paths, then those of further
    /// projects and of shared folders, by their absolute ones.
    pub secret_files: Vec<SecretReport>,
    /// The links to such files that lead out of the project, and are not followed.
    pub unfollowed_links: Vec<OutsideLink>,
    /// The dotfiles that it would get a copy of, unless they are secret as a whole.
    pub dotfiles: Vec<Dotfile>,
    /// Those that cannot be read, or may not be.
    pub left_out_dotfiles: Vec<LeftOutDotfile>,
    /// The project's git remotes.
    pub remotes: Vec<SurveyedRemote>,
    /// The project's GitHub if the policy uses the `gh` login, or why it cannot.
    pub github: Result<Option<GitHubServer>>,
    /// The package registries, if packages are on.
    pub registries: Option<Registries>,
    /// For each set-up command, the project's files and folders that it names.
    pub setup_files: Vec<Vec<PathBuf>>,
    /// How each limit would be kept, in words.
    pub enforcement: BTreeMap<Limit, String>,
}

/// One of the project's git remotes.
pub struct SurveyedRemote {
    /// Its URL.
    pub url: String,
    /// Whether pushes go to it.
    pub takes_pushes: bool,
}

/// Surveys a policy without fetching any credential. This process must have one thread.
pub fn survey(context: &ProjectContext, policy: &Policy) -> Result<Survey> {
    let others = other_projects(context, policy, Vec::new())?;
    let mut registries = None;
    if policy.packages.is_enabled() {
        registries = Some(find_registries(context)?);
    }
    // A sandbox on another machine sees nothing of this one, which may not even have namespaces.
    let mut preview = None;
    if !policy.on.is_remote() {
        preview = Some(runtime::native::preview(host_paths(context, &others, policy), policy)?);
    }
    let root = preview.as_ref().map(|preview| &preview.root);
    let shows = |path: &Path| root.is_some_and(|root| root.shows(path));

    let mut secret_files_of_others = Vec::new();
    let mut found_in_others = Vec::new();
    for other in &others {
        let own = policy_in_other_project(context, policy, other)?;
        let found = search_project(other, &other.state.lock()?, &own)?;
        for mut file in report_secrets(other, &own, &found) {
            file.path = other.project.root.join(&file.path);
            secret_files_of_others.push(file);
        }
        found_in_others.push(found);
    }

    let store = context.state.lock()?;
    let mut secrets = search_project(context, &store, policy)?;
    let mut secret_files = report_secrets(context, policy, &secrets);
    secret_files.extend(secret_files_of_others);
    for (other, found) in others.iter().zip(found_in_others) {
        secrets.absorb(&other.project.root, found);
    }
    let shared = match root {
        Some(root) => root.search_shared(&store, &shared_rules(context, policy), &secrets)?,
        None => SecretFiles::none(),
    };
    drop(store);

    secret_files.extend(shared_masking(context, policy, ANY_SEED).report(&shared));
    let is_shown = |path: &Path| shows(&context.dirs.home.join(path));
    let dotfiles = read_dotfiles(context, &others, policy, &secrets, &is_shown)?;
    secret_files.extend(shared_masking(context, policy, ANY_SEED).report(&dotfiles.secrets));
    let mut unfollowed_links = secrets.outside_links.clone();
    unfollowed_links.retain(|link| !secrets.follows(link) && !shows(&link.target));

    let remotes = workspace::project_remotes(&context.git_config())
        .into_iter()
        .map(|remote| SurveyedRemote { url: remote.url, takes_pushes: remote.takes_pushes })
        .collect();
    let setup_files = policy.system.setup.iter().map(|command| files_named_by(context, command));
    let (visible, enforcement) = match preview {
        Some(preview) => (preview.visible, preview.enforcement.describe()),
        None => {
            let limits = Enforcement { memory: false, cpus: false }.describe().into_keys();
            (Vec::new(), limits.map(|limit| (limit, "kept".to_owned())).collect())
        }
    };
    Ok(Survey {
        visible,
        secret_files,
        unfollowed_links,
        dotfiles: dotfiles.list(),
        left_out_dotfiles: dotfiles.left_out,
        remotes,
        github: GitHubLogin::find(context, policy).map(|login| login.map(|login| login.server)),
        registries,
        setup_files: setup_files.collect::<Result<_>>()?,
        enforcement,
    })
}

/// Says what a sandbox would get of each of a project's files of secrets.
fn report_secrets(
    context: &ProjectContext,
    policy: &Policy,
    found: &SecretFiles,
) -> Vec<SecretReport> {
    let hidden = hidden_patterns(context, policy);
    project_masking(context, policy, &hidden, ANY_SEED).report(found)
}
