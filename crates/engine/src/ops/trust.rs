//! Lets a project's own config widen its sandboxes, or stops it from doing so.

use common::{Error, Result};
use policy::Config;
use workspace::OutsideLink;

use crate::{
    config::{PROJECT_FILE, Trust, read_project_file, user_policy},
    host::{
        devcontainer::asked_by_devcontainers, packages::asked_by_project, secrets::search_project,
    },
    store::ProjectContext,
};

/// Trusts the project's config as it is now, if `confirm` agrees to the list of what that widens.
/// Returns whether it did.
pub fn grant_trust(
    context: &ProjectContext,
    confirm: impl FnOnce(&[String]) -> bool,
) -> Result<bool> {
    let root = &context.project.root;
    let trust = Trust::new(context);
    trust.check_replaceable()?;
    let registries = asked_by_project(context);
    let mut policy = user_policy(context)?;
    let links = search_project(context, &context.state.lock()?, &policy)?.outside_links;
    let file = read_project_file(root)?;
    let content = file.as_deref().unwrap_or_default();
    let config = Config::parse(content, &root.join(PROJECT_FILE))?;
    let choice =
        config.system.devcontainer_config.clone().or(policy.system.devcontainer_config.clone());
    let mut widenings = policy.add_untrusted(PROJECT_FILE, config);
    let wishes = asked_by_devcontainers(context, &policy, choice.as_deref())?;
    if file.is_none() && registries.is_empty() && links.is_empty() && wishes.is_empty() {
        return Err(Error::new(format!("{} has no {PROJECT_FILE}", root.display()))
            .hint("create one with `cofferdam init`"));
    }

    widenings.extend(registries.clone());
    for OutsideLink { path, target } in &links {
        widenings.push(format!("a masked copy of {} as {}", target.display(), path.display()));
    }
    widenings.extend(wishes.clone());
    if !confirm(&widenings) {
        return Ok(false);
    }
    trust.grant(content, registries, links, wishes)?;
    Ok(true)
}

/// Forgets all that the user has trusted of the project.
pub fn revoke_trust(context: &ProjectContext) -> Result<()> {
    Trust::new(context).revoke()
}
