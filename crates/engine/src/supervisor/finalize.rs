//! Decides what becomes of a sandbox that has stopped: it is kept for review, or it is removed.

use std::fs::File;

use common::{
    Context, Result,
    record::{self, Durability},
    time::now_millis,
};
use workspace::{ChangeSet, Ignored, examine_changes};

use super::agent::close_home;
use crate::{
    protocol::Summary,
    remote::abandon_far_run,
    store::{FarRun, Group, ProjectContext, RecordData, SandboxLock, SandboxRecord},
};

const MAX_WARNINGS: usize = 1000;

/// Counts a stopped sandbox's changes, saves its agent's conversations, and keeps or removes it.
/// The summary's tally is left empty.
pub(super) fn finalize(
    context: &ProjectContext,
    mut sandbox: SandboxRecord,
    lock: SandboxLock,
    user_ignores: &[u8],
) -> Result<Summary> {
    let transcripts = sandbox.keep_transcripts(&context.state);
    let mut summary = Summary::default();
    let in_projects = sum_up_changes(context, &sandbox, user_ignores, &mut summary);
    let in_home = match sandbox.far_run()? {
        // The home stays in use until it has been fetched.
        Some(FarRun { on, .. }) => {
            summary
                .warnings
                .push(format!("its latest work is still on {on}; `cofferdam diff` fetches it"));
            Ok(true)
        }
        None => sum_up_home(context, &mut sandbox, &mut summary),
    };
    let has_work = in_projects.and_then(|in_projects| Ok(in_home? || in_projects));
    match transcripts {
        Ok(warnings) => summary.warnings.extend(warnings),
        Err(error) => summary.warnings.push(error.cause),
    }

    summary.kept = should_keep(&sandbox.data, &has_work);
    if summary.kept {
        keep(sandbox, &lock)?;
        // The work is safe by now, so a failure to compare it can be reported.
        has_work?;
    } else {
        abandon_far_run(context, &lock);
        lock.move_to_trash()?;
    }
    Ok(summary)
}

/// Adds the changes to each project to the summary. Returns whether any are worth keeping.
fn sum_up_changes(
    context: &ProjectContext,
    sandbox: &SandboxRecord,
    user_ignores: &[u8],
    summary: &mut Summary,
) -> Result<bool> {
    let mut has_work = false;
    for member in Group::of(context, sandbox.clone())?.members {
        let mut changes = if member.is_current() {
            sandbox.changes(&context.project, user_ignores)?
        } else {
            member.changes()?
        };
        summary.changed += changes.count_listed().unwrap_or_else(|_| changes.listed().count());
        summary.ignored += changes.count_ignored();
        summary.has_commits |= !changes.changed_references.is_empty();
        // Finding risks means reading every changed file, which is worth it after an agent's run.
        if sandbox.data.agent.is_some() {
            let _ = examine_changes(&mut changes, &member.context.project, |change| {
                change.ignored == Ignored::No
            });
        }
        summary.warnings.extend(warnings(&changes));
        has_work |= changes.is_worth_keeping();
    }
    summary.warnings.truncate(MAX_WARNINGS);
    Ok(has_work)
}

/// Stores the changes to the agent's own files, and adds them to the summary. Returns whether there are any.
fn sum_up_home(
    context: &ProjectContext,
    sandbox: &mut SandboxRecord,
    summary: &mut Summary,
) -> Result<bool> {
    let mut left_out = Vec::new();
    if sandbox.is_home_in_use() {
        left_out = close_home(sandbox, &context.state.lock()?)?;
    }
    summary.warnings.extend(left_out.into_iter().take(MAX_WARNINGS));
    let Some(changes) = sandbox.home_changes(&context.dirs.home)? else { return Ok(false) };
    summary.changed += changes.listed().count();
    summary.warnings.extend(warnings(&changes));
    Ok(true)
}

/// Leaves a kept sandbox that could not be started again as it was.
pub(super) fn keep_after_failed_start(context: &ProjectContext, lock: &SandboxLock) -> Result<()> {
    let mut sandbox = context.state.open(&lock.name)?;
    sandbox.data.disposable = false;
    keep(sandbox, lock)
}

fn should_keep(data: &RecordData, has_work: &Result<bool>) -> bool {
    if data.disposable {
        return false;
    }
    if data.named || !data.checkpoints.is_empty() {
        return true;
    }
    match has_work {
        Ok(has_work) => *has_work,
        // What cannot be compared might be work.
        Err(_) => true,
    }
}

fn warnings(changes: &ChangeSet) -> Vec<String> {
    let hooks = changes.hooks.iter().map(|path| {
        let path = changes.shown(path.strip_prefix(workspace::TREE).unwrap_or(path));
        format!("it changed the git hook {}, which is never applied", path.display())
    });
    let secret_files = changes.edited_secret_files().map(|change| {
        let path = changes.shown(&change.path);
        format!("it edited {}, which git ignores; name that file to apply it", path.display())
    });
    let flags = changes.listed().filter_map(|change| {
        let flag = change.flags.first()?;
        Some(format!("flagged: {}: {flag}", changes.shown(&change.path).display()))
    });
    hooks.chain(secret_files).chain(flags).take(MAX_WARNINGS).collect()
}

/// Writes the sandbox's files to the disk, and records it as stopped.
fn keep(mut sandbox: SandboxRecord, lock: &SandboxLock) -> Result<()> {
    lock.clear_scratch()?;
    for other in lock.lock_other_records() {
        other.clear_scratch()?;
    }
    // The overlay is volatile: no `fsync` inside has reached the disk.
    let folder = File::open(&lock.folder).cannot_at("sync", &lock.folder)?;
    rustix::fs::syncfs(folder).cannot_at("sync", &lock.folder)?;

    let data = &mut sandbox.data;
    if let Some(boot) = data.started_in_boot.take()
        && boot != record::boot_id()
    {
        data.interrupted = true;
    }
    data.last_used = now_millis();
    // On a full disk the record stays as it was, which reads as a crash: the work is still there.
    let _ = sandbox.save(Durability::Synced);
    Ok(())
}
