//! The supervisor's process, from its fork to its exit.

use std::{os::fd::OwnedFd, sync::Arc};

use common::{Context, Result};
use jail::SavedTerminal;
use runtime::Runtime;
use rustix::process::Pid;

use super::{
    boot::boot,
    crashes::clean_up_after_crashes,
    devcontainer::{LifeCycle, Runner},
    running::Supervisor,
    serve::serve,
    startup::Client,
};
use crate::{
    host::runtimes::local_runtime,
    protocol::{DevContainerStart, LaunchPlan, Response},
    store::{ProjectContext, empty_trash, prune_logs},
};

/// Forks a supervisor that starts the sandbox and reports to `client`. This process must have one
/// thread. The supervisor restores `terminal` if that client is killed.
pub(crate) fn fork(
    context: &ProjectContext,
    plan: LaunchPlan,
    client: OwnedFd,
    terminal: Option<SavedTerminal>,
) -> Result<Pid> {
    let main = |client: OwnedFd| {
        let _ = rustix::thread::set_name(c"cofferdam-super");
        let client = Client::from(client);
        match local_runtime(context, &plan.policy) {
            Ok(runtime) => supervise(context, &*runtime, plan, client, terminal),
            Err(error) => drop(client.send(&Response::Failed(error))),
        }
    };
    jail::fork_detached(client, main).cannot("start the supervisor")
}

/// Starts the sandbox, serves it until it stops, and cleans up.
pub(crate) fn supervise(
    context: &ProjectContext,
    runtime: &dyn Runtime,
    mut plan: LaunchPlan,
    starter: Client,
    terminal: Option<SavedTerminal>,
) {
    let detached = plan.detached;
    let (supervisor, lock) = match boot(context, runtime, &mut plan, &starter) {
        Ok(booted) => booted,
        Err(error) => {
            let _ = starter.send(&Response::Failed(error));
            return;
        }
    };
    announce_when_ready(context, plan, &supervisor, &starter);

    let served = serve(&supervisor, starter, detached);
    if served.owner_vanished
        && let Some(terminal) = terminal
    {
        let _ = terminal.restore();
    }

    let instance = supervisor.instance.clone();
    let outcome = supervisor.shut_down(context, lock);
    agents::stop_renewing();
    let is_kept = outcome.as_ref().is_ok_and(|summary| summary.kept);
    let last_response = match outcome {
        Ok(summary) => Response::Ended(Box::new(summary)),
        Err(error) => Response::Failed(error),
    };
    for client in &served.clients {
        let _ = client.send(&last_response);
    }

    // Every command is dead, so nobody need wait while the kernel takes the namespaces apart.
    drop(instance);
    clean_up_after_crashes(context);
    prune_logs(&context.state);
    drop(served.clients);
    if !is_kept {
        let _ = empty_trash(&context.state);
    }
}

/// Tells `starter` that the sandbox is up: at once, or after a dev container's life-cycle commands.
fn announce_when_ready(
    context: &ProjectContext,
    plan: LaunchPlan,
    supervisor: &Supervisor,
    starter: &Client,
) {
    let started = supervisor.started.clone();
    let Some(DevContainerStart { container, .. }) = plan.devcontainer else {
        let _ = starter.send(&Response::Started(started));
        return;
    };
    let runner = Runner {
        instance: Arc::downgrade(&supervisor.instance),
        environment: supervisor.environment.clone(),
        folder: context.project.root.join(&container.folder).components().collect(),
        open_files: plan.open_file_limit,
    };
    let life_cycle = LifeCycle {
        container,
        policy: plan.policy,
        state: context.state.clone(),
        runner,
        recorder: supervisor.recorder.clone(),
        shell_variables: supervisor.shell_variables.clone(),
    };
    if let Err(error) = life_cycle.spawn(starter, started) {
        let _ = starter.send(&Response::Failed(error));
        supervisor.instance.kill();
    }
}
