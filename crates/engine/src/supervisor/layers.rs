//! Prepares the layers that a starting sandbox gets, and its record of them.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use common::{
    Context, Result,
    record::{self, Durability},
    time::now_millis,
};
use gateway::Vault;
use secrets::{MaskingVersion, Placeholders};
use workspace::{
    LayerStore, ScanProgress, SecretFiles, Snapshot, read_withheld_secrets, refresh_snapshot,
    write_mask_layer,
};

use super::startup::{HOLDS_A_SECRET, Startup};
use crate::{
    host::{
        secrets::{project_masking, project_rules, without_secrets},
        visibility::hidden_patterns,
    },
    protocol::{LaunchPlan, Response, Target, Update},
    store::{Name, OwnSystem, RecordData, SandboxRecord},
};

/// A scan that is over sooner than this shows no progress.
const PROGRESS_DELAY: Duration = Duration::from_millis(300);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(80);
const MAX_PURPOSE_CHARS: usize = 200;

/// Makes or loads the sandbox's record, with layers that hide and mask what the policy says.
/// Returns it, not yet saved, with the secrets that the project holds now. A new record gets
/// these `placeholders`, or else a fresh seed.
pub(super) fn prepare(
    startup: &Startup<'_>,
    name: &Name,
    store: &LayerStore,
    placeholders: Option<Placeholders>,
) -> Result<(SandboxRecord, SecretFiles)> {
    let Startup { context, plan, .. } = *startup;
    match &plan.target {
        Target::New(chosen_name) => {
            let mut snapshot = take_snapshot(startup, store)?;
            let seed = common::random::bytes().cannot("make placeholders")?;
            let placeholders = placeholders.unwrap_or(Placeholders(seed));
            let upper = store.empty_layer()?;
            let mut data = RecordData::new(snapshot.layers.clone(), upper, placeholders);
            data.purpose = plan.purpose.clone();
            data.system = plan.system.clone();
            data.named = chosen_name.is_some();
            data.withheld = snapshot.secrets.paths();
            data.fold_lower(store)?;
            snapshot.layers = data.lower.clone();
            add_mask(startup, &mut data, &snapshot, store)?;
            Ok((SandboxRecord::new(context.state.folder(), name, data), snapshot.secrets))
        }
        Target::Existing(_) => {
            let mut sandbox = context.state.open(name)?;
            let data = &mut sandbox.data;
            if startup.remote.is_some() {
                // The writable layer is to mirror the far one, which starts empty.
                data.freeze_upper(store)?;
            }
            data.fold_lower(store)?;
            // Its secrets were masked when it was made, but the policy may hide more by now.
            let snapshot = Snapshot {
                layers: data.lower.clone(),
                left_out: Vec::new(),
                secrets: SecretFiles::none(),
            };
            add_mask(startup, data, &snapshot, store)?;
            let rules = project_rules(context, &plan.policy, data.masking_version);
            let secrets = read_withheld_secrets(&context.project, &data.withheld, &rules)?;
            Ok((sandbox, secrets))
        }
    }
}

/// Returns the layers of the sandbox's own system for this run. Its record must name them before the
/// project's lock is released.
pub(super) fn prepare_own_system(startup: &Startup<'_>, store: &LayerStore) -> Result<OwnSystem> {
    let Startup { context, plan, .. } = *startup;
    let mut own_system = match &plan.target {
        Target::New(_) => OwnSystem::default(),
        Target::Existing(name) => context.state.open(name)?.data.own_system,
    };
    own_system.begin_run(store, plan.policy.has_sudo())?;
    Ok(own_system)
}

/// Saves the record of a sandbox that is about to run. The caller must still hold the project's
/// lock, which is what keeps the record's layers from being folded.
pub(super) fn save_as_started(
    plan: &LaunchPlan,
    sandbox: &mut SandboxRecord,
    vault: &Vault,
) -> Result<()> {
    let data = &mut sandbox.data;
    data.purpose = vault.redact(&data.purpose).chars().take(MAX_PURPOSE_CHARS).collect();
    data.settings = plan.settings.iter().cloned().map(without_secrets).collect();
    if let Some(agent) = &plan.agent {
        data.agent = Some(agent.record());
    }
    data.disposable = plan.disposable;
    data.last_used = now_millis();
    data.started_in_boot = Some(record::boot_id());
    sandbox.save(durability_at_start(plan))
}

/// A kept sandbox's record must not be lost to a power cut; a new one has nothing to lose yet.
pub(super) fn durability_at_start(plan: &LaunchPlan) -> Durability {
    if plan.target.is_new() { Durability::Cached } else { Durability::Synced }
}

/// Brings the project's snapshot up to date, and tells the client how that goes.
fn take_snapshot(startup: &Startup<'_>, store: &LayerStore) -> Result<Snapshot> {
    let Startup { context, plan, client, .. } = *startup;
    let mut next_report = Instant::now() + PROGRESS_DELAY;
    // It returns whether to go on. If the client has gone, the scan is given up.
    let mut report = |progress: ScanProgress| {
        if Instant::now() < next_report {
            return true;
        }
        next_report = Instant::now() + PROGRESS_INTERVAL;
        client.send(&Response::Update(Update::Progress(progress))).is_ok()
    };
    let snapshot = refresh_snapshot(
        store,
        &context.project,
        &startup.git.excludes,
        &project_rules(context, &plan.policy, MaskingVersion::CURRENT),
        || context.state.layers_in_use(),
        &mut report,
    )?;

    let mut paths_by_reason = BTreeMap::<_, Vec<_>>::new();
    for left_out in &snapshot.left_out {
        paths_by_reason.entry(left_out.reason).or_default().push(&*left_out.path);
    }
    for (reason, paths) in paths_by_reason {
        startup.notify_left_out(&paths, reason);
    }
    Ok(snapshot)
}

/// Adds a layer that masks the snapshot's secrets, and removes what is not hidden yet and should be.
/// It goes on the base too, so that it does not count as a change.
fn add_mask(
    startup: &Startup<'_>,
    data: &mut RecordData,
    snapshot: &Snapshot,
    store: &LayerStore,
) -> Result<()> {
    let Startup { context, plan, .. } = *startup;
    let mut newly_hidden = hidden_patterns(context, &plan.policy);
    newly_hidden.retain(|pattern| !data.hidden.contains(pattern));
    let masking = project_masking(context, &plan.policy, &newly_hidden, data.placeholders);
    let mask = write_mask_layer(store, &context.project, snapshot, &masking)?;
    data.lower.extend(mask.layer);
    data.base.extend(mask.layer);
    data.hidden.extend(newly_hidden);
    let left_out: Vec<_> = mask.left_out.iter().map(AsRef::as_ref).collect();
    startup.notify_left_out(&left_out, HOLDS_A_SECRET);
    Ok(())
}
