//! Deals with a run that is still on the far machine, although its supervisor has gone: that was
//! killed, or could not reach the far side as it stopped.

use audit::Event;
use common::{Context, Error, Result};

use super::{connection::Connection, mirrors::Mirrors};
use crate::{
    remote::{
        link::Patience,
        messages::{Reply, Request, Run},
        transport::Transport,
    },
    store::{FarRun, Group, ProjectContext, SandboxLock},
};

/// If a stopped sandbox has such a run, ends it and brings its files here. `context` is that of the
/// sandbox's first project.
pub(crate) fn fetch_stranded_work(context: &ProjectContext, lock: &SandboxLock) -> Result<()> {
    let Some(far_run) = FarRun::load(&lock.folder)? else { return Ok(()) };
    let group = Group::find(context, &lock.name)?;
    let fetched =
        with_connection(context, &far_run, |connection| fetch(connection, &group, lock, &far_run));
    fetched.map_err(|error| {
        let name = &lock.name;
        Error::new(format!(
            "the sandbox {name} has work on {} that is not here yet: {}",
            far_run.on, error.cause
        ))
        .hint(format!(
            "try again when that is put right; `cofferdam discard -s {name}` gives the work up"
        ))
    })
}

/// If a sandbox that is about to be removed has such a run, ends it and removes its files, as far as
/// the far side can be reached.
pub(crate) fn abandon_far_run(context: &ProjectContext, lock: &SandboxLock) {
    if let Ok(Some(far_run)) = FarRun::load(&lock.folder)
        && let Ok(group) = Group::find(context, &lock.name)
    {
        let request = Request::Discard(run_of(&group, &far_run));
        let _ =
            with_connection(context, &far_run, |connection| connection.call(&request).map(drop));
    }
}

/// Leaves no thread behind, since the caller may go on to fork.
fn with_connection(
    context: &ProjectContext,
    far_run: &FarRun,
    work: impl FnOnce(&Connection) -> Result<()>,
) -> Result<()> {
    let connection = Connection::new(Transport::new(context, &far_run.on), Box::new(|_, _| {}))?;
    let session = connection.dial()?;
    let outcome = work(&connection);
    drop(connection);
    drop(session);
    outcome
}

fn fetch(
    connection: &Connection,
    group: &Group,
    lock: &SandboxLock,
    far_run: &FarRun,
) -> Result<()> {
    let first = &group.first().sandbox;
    let run = run_of(group, far_run);
    let asking = connection.ask(&Request::Salvage(run.clone()), Patience::Limited)?;
    match connection.reply(&asking)? {
        Reply::Done => {
            let records = group.members.iter().map(|member| &member.sandbox);
            let uppers = records.map(|sandbox| sandbox.layer_path(sandbox.data.upper)).collect();
            let mut mirrors =
                Mirrors::new(&lock.folder, uppers, first.system_upper(), far_run.disk_limit)?;
            mirrors.receive_all(connection, &asking)?;
            first.keep_transcripts(&group.first().context.state)?;
        }
        Reply::Missing => {
            let text = format!(
                "its files on {} have gone, so it has only what had been fetched",
                far_run.on
            );
            first.try_log(&Event::Notice { text });
            let mut damaged = first.clone();
            damaged.data.interrupted = true;
            damaged.save(common::record::Durability::Synced)?;
        }
        _ => return Err(connection.unexpected_reply()),
    }

    let folder = std::fs::File::open(&lock.folder).cannot_at("sync", &lock.folder)?;
    rustix::fs::syncfs(folder).cannot_at("sync", &lock.folder)?;
    FarRun::remove(&lock.folder)?;
    // The work is safe by now.
    let _ = connection.call(&Request::Discard(run));
    lock.clear_scratch()
}

fn run_of(group: &Group, far_run: &FarRun) -> Run {
    let roots = group.members.iter().map(|member| (&member.context.project.root).into());
    Run { id: far_run.id.clone(), projects: roots.collect() }
}
