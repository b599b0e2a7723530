//! Deals with a run that is still on the far machine, although its supervisor has gone: that was
//! killed, or could not reach the far side as it stopped.

use std::fs::File;

use audit::Event;
use common::{Context, Error, Result, record::Durability};

use super::{
    connection::{Connection, with_connection},
    ledger::discard_run,
    mirrors::{Mirrors, ProjectUpper},
};
use crate::{
    remote::{
        link::Patience,
        messages::{Reply, Request, Run},
        transport::Transport,
    },
    store::{FarRun, Group, Member, ProjectContext, SandboxLock},
};

/// If a stopped sandbox has such a run, ends it and brings its files here. `context` is that of the
/// sandbox's first project.
pub(crate) fn fetch_stranded_work(context: &ProjectContext, lock: &SandboxLock) -> Result<()> {
    let Some(run) = FarRun::load(&lock.folder)? else { return Ok(()) };
    salvage(context, lock, &run).map_err(|error| {
        let name = &lock.name;
        Error::new(format!(
            "the sandbox {name} has work on {} that is not here yet: {}",
            run.on, error.cause
        ))
        .hint(format!(
            "try again when that is put right; `cofferdam discard -s {name}` gives the work up"
        ))
    })?;
    // The work is safe by now. If this fails, `gc` tries again.
    let _ = discard_run(&context.dirs, transport_to(context, &run), &run.id);
    Ok(())
}

/// If a sandbox that is about to be removed has such a run, ends it and removes its files. If the far
/// side cannot be reached, `gc` tries again.
pub(crate) fn abandon_far_run(context: &ProjectContext, lock: &SandboxLock) {
    if let Ok(Some(run)) = FarRun::load(&lock.folder) {
        let _ = discard_run(&context.dirs, transport_to(context, &run), &run.id);
    }
}

fn transport_to(context: &ProjectContext, run: &FarRun) -> Transport {
    Transport::new(&context.dirs, &context.project.root, &run.on, &run.id)
}

fn salvage(context: &ProjectContext, lock: &SandboxLock, run: &FarRun) -> Result<()> {
    let group = Group::find(context, &lock.name)?;
    let transport = transport_to(context, run);
    let is_fetched = transport.revive_machine(&run.kubernetes)?
        && with_connection(transport, |connection| fetch(connection, &group, run))?;

    let mut sandbox = group.first().sandbox.clone();
    if is_fetched {
        sandbox.keep_transcripts(&context.state)?;
    } else {
        let text =
            format!("its files on {} have gone, so it has only what had been fetched", run.on);
        sandbox.try_log(&Event::Notice { text });
        sandbox.data.interrupted = true;
        sandbox.save(Durability::Synced)?;
    }
    lock.clear_scratch()?;
    let folder = File::open(&lock.folder).cannot_at("sync", &lock.folder)?;
    rustix::fs::syncfs(folder).cannot_at("sync", &lock.folder)?;
    FarRun::remove(&lock.folder)
}

/// Returns false if the far side no longer has the run's files.
fn fetch(connection: &Connection, group: &Group, run: &FarRun) -> Result<bool> {
    let projects = group.members.iter().map(|member| (&member.context.project.root).into());
    let request = Request::Salvage(Run { id: run.id.clone(), projects: projects.collect() });
    let asking = connection.ask(&request, Patience::Limited)?;
    match connection.reply(&asking)? {
        Reply::Done => {}
        Reply::Missing => return Ok(false),
        _ => return Err(connection.unexpected_reply()),
    }
    let first = &group.first().sandbox;
    let upper_of = |Member { context, sandbox, .. }: &Member| ProjectUpper {
        path: sandbox.layer_path(sandbox.data.upper),
        has_outer_repository: context.project.outer_repository().is_some(),
    };
    let uppers = group.members.iter().map(upper_of).collect();
    Mirrors::new(&first.folder(), uppers, first.system_upper(), run.disk_limit)?
        .receive_all(connection, &asking)?;
    Ok(true)
}
