//! The steps of a start and a stop that only an agent's sandbox has.

use std::collections::BTreeMap;

use agents::{HomeSpec, Populated, plant_decoy_keys};
use common::{Result, env::Environment, record::Durability};
use secrets::{KnownSecret, Secret};
use workspace::LayerStore;

use super::startup::Startup;
use crate::store::{HomeRecord, SandboxLock, SandboxRecord, store_home};

/// Removes the agent's files from a kept sandbox's home. This must come before the runtime makes
/// its mount points there.
pub(super) fn clear_files(
    startup: &Startup<'_>,
    lock: &SandboxLock,
    store: &LayerStore,
) -> Result<()> {
    let Some(agent) = &startup.plan.agent else { return Ok(()) };
    if !lock.folder.join("home").exists() {
        return Ok(());
    }
    let state = &startup.context.state;
    let mut sandbox = state.open(&lock.name)?;
    // A supervisor that was killed has kept neither.
    sandbox.keep_transcripts(state)?;
    if sandbox.is_home_in_use() {
        close_home(&mut sandbox, store)?;
        sandbox.save(Durability::Synced)?;
    }
    agent.clear_home(&sandbox.open_home()?)
}

/// Stores the agent's files out of a stopped sandbox's home, which then no longer counts. Returns a
/// warning for each thing that is left out. The caller must save the record.
pub(super) fn close_home(sandbox: &mut SandboxRecord, store: &LayerStore) -> Result<Vec<String>> {
    let warnings = sandbox.collect_home(store)?;
    sandbox.data.release_home();
    Ok(warnings)
}

/// Writes decoys in place of the user's ssh keys. Returns them, for the leak guard.
pub(super) fn plant_decoys(
    startup: &Startup<'_>,
    sandbox: &SandboxRecord,
) -> Result<Vec<KnownSecret>> {
    let Startup { context, plan, .. } = *startup;
    if plan.agent.is_none() {
        return Ok(Vec::new());
    }
    let home = &context.dirs.home;
    let readable: Vec<_> =
        plan.policy.read.iter().map(|path| path.resolve(home, &context.project.root)).collect();
    plant_decoy_keys(home, &readable, &sandbox.open_home()?, &sandbox.data.placeholders)
}

/// The secrets for which a sandbox has placeholders.
pub(super) struct HomeSecrets<'a> {
    /// The real value of each credential, by its name.
    pub credential_values: &'a BTreeMap<String, Secret>,
    /// The variables that hold the credentials' placeholders.
    pub placeholder_variables: &'a Environment,
    /// The secrets of the sandbox's other files.
    pub in_files: &'a [KnownSecret],
}

/// Writes the agent's settings, logins and earlier conversations into the sandbox's home, and notes
/// in the record what it was given. The caller must save that.
pub(super) fn populate_home(
    startup: &Startup<'_>,
    sandbox: &mut SandboxRecord,
    store: &LayerStore,
    secrets: &HomeSecrets<'_>,
) -> Result<()> {
    let Some(agent) = &startup.plan.agent else { return Ok(()) };
    let home = sandbox.open_home()?;
    let earlier_rules = sandbox.data.home.as_ref().map(|home| home.rules.clone());
    let Populated { mut notices, rules, files } = agent.populate_home(&HomeSpec {
        home: &home,
        sandbox: &sandbox.name,
        has_sudo: startup.plan.policy.has_sudo(),
        placeholders: sandbox.data.placeholders,
        credential_values: secrets.credential_values,
        placeholder_variables: secrets.placeholder_variables,
        git_ignores: &startup.git.excludes,
        other_secrets: secrets.in_files,
        earlier_rules: &earlier_rules.unwrap_or_default(),
        earlier_files: &sandbox.stored_home()?,
    })?;
    if !rules.is_empty() {
        let layers = store_home(store, &files)?;
        sandbox.data.home = Some(HomeRecord { rules, layers, is_in_use: true });
    }
    notices.extend(agent.restore_transcripts(&startup.context.state, &sandbox.id(), &home)?);
    for notice in notices {
        startup.notify(notice);
    }
    Ok(())
}
