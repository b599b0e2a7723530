//! Runs each life-cycle command at its time, and tells the client when the sandbox is ready.

use std::{
    ffi::{OsStr, OsString},
    os::fd::AsFd,
    thread,
    time::{Duration, Instant},
};

use audit::{Event, Tally};
use common::{Context, Result, record::Durability};
use devcontainer::{Hook, HookCommand, Stage};
use jail::{Exit, UnattendedCommand};
use policy::Policy;

use super::{
    output::Output,
    probe::ShellVariables,
    runner::{Runner, wait_for_activity},
};
use crate::{
    protocol::{Response, Started, StepEvent, Update},
    store::{DevContainer, ProjectState},
    supervisor::{recorder::Recorder, startup::Client},
};

/// How long a start waits for a command that runs at each start. Such a command may be a server.
const START_COMMAND_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_LISTED_REFUSALS: usize = 4;

/// A dev container's life-cycle commands, and all that is needed to run them.
pub(in crate::supervisor) struct LifeCycle {
    pub container: DevContainer,
    pub policy: Policy,
    pub state: ProjectState,
    pub runner: Runner,
    pub recorder: Recorder,
    pub shell_variables: ShellVariables,
}

impl LifeCycle {
    /// Runs the commands from a new thread, which sends `started` to the client that waits for the
    /// sandbox as soon as it may use it.
    pub(in crate::supervisor) fn spawn(self, starter: &Client, started: Started) -> Result<()> {
        let starter = starter.as_fd().try_clone_to_owned().cannot("copy a socket")?;
        let output = Output::new()?;
        thread::Builder::new()
            .name("life-cycle".into())
            .spawn(move || self.run(starter.into(), started, output))
            .cannot("start a thread")?;
        Ok(())
    }

    /// Runs the commands. This returns only when nothing inside can write output any more.
    fn run(self, starter: Client, started: Started, output: Output) {
        let mut run = Run { life_cycle: &self, starter: Some(starter), started, output };
        run.probe();
        let mut left_running = Vec::new();
        for hook in self.container.pending_hooks() {
            let is_entrypoint = hook.stage == Stage::Entrypoint;
            match run.run_hook(hook) {
                Ok(running) => left_running.extend(running),
                Err(problem) if is_entrypoint => run.warn(problem),
                Err(problem) => {
                    run.warn(problem);
                    break;
                }
            }
        }
        run.announce_start();
        run.output.drain();
    }

    /// Returns the program and arguments for a command, with what makes it root if it expects that.
    fn arguments(&self, stage: Stage, command: &HookCommand) -> Vec<OsString> {
        let arguments = command.arguments().into_iter().map(OsString::from);
        let expects_root = if stage == Stage::Entrypoint {
            self.container.is_container_user_root
        } else {
            self.container.is_remote_user_root
        };
        if !expects_root || !self.policy.has_sudo() {
            return arguments.collect();
        }
        // What it installs in the home is for the commands that follow, so it must get theirs.
        let mut home = OsString::from("HOME=");
        home.extend(self.runner.environment.get(OsStr::new("HOME")).map(OsString::as_os_str));
        runtime::as_user("root", ["env".into(), home].into_iter().chain(arguments).collect())
    }
}

/// One start's way through the life-cycle commands.
struct Run<'a> {
    life_cycle: &'a LifeCycle,
    /// The client that started the sandbox, for as long as it waits.
    starter: Option<Client>,
    started: Started,
    output: Output,
}

impl Run<'_> {
    /// Runs one hook. Returns those of its commands that go on running, or else what went wrong.
    fn run_hook(&mut self, hook: &Hook) -> Result<Vec<UnattendedCommand>, String> {
        let LifeCycle { container, recorder, .. } = self.life_cycle;
        let must_end = hook.stage.runs_once() || container.wait_for >= Some(hook.stage);
        let is_awaited = must_end || hook.stage != Stage::PostAttach;
        if !is_awaited {
            self.announce_start();
        }
        let is_entrypoint = hook.stage == Stage::Entrypoint;
        let has_timeout = is_entrypoint || is_awaited && !must_end;
        let deadline = has_timeout.then(|| Instant::now() + START_COMMAND_TIMEOUT);

        let tally = recorder.open_tally();
        let outcome =
            self.launch(hook).map(|mut running| (self.wait(&mut running, deadline), running));
        let tally = recorder.close_tally(tally);
        let last_lines = self.output.take_last_lines();
        let (failure, running) = outcome.map_err(|error| describe_failure(hook, &error.cause))?;
        if let Some(exit) = failure {
            return Err(describe_failure(hook, &describe_exit(exit, &last_lines, &tally)));
        }

        if !running.is_empty() {
            let field = hook.stage.field();
            self.show(StepEvent::Began(format!("{field} goes on in the background")));
        }
        if hook.stage.runs_once() {
            if let Err(error) = self.count_as_done() {
                self.warn(error.cause);
            }
            // It may have installed a tool that adds itself to the start-up files.
            self.probe();
        }
        Ok(running)
    }

    fn launch(&self, hook: &Hook) -> Result<Vec<UnattendedCommand>> {
        let LifeCycle { runner, recorder, shell_variables, .. } = self.life_cycle;
        let mut running = Vec::new();
        for command in &hook.commands {
            self.show(StepEvent::Began(format!("{}: {}", hook.stage.field(), command.describe())));
            recorder.record(Event::Command { arguments: command.arguments() })?;
            let arguments = self.life_cycle.arguments(hook.stage, command);
            let mut environment = runner.environment.clone();
            shell_variables.add_to(&mut environment);
            running.push(runner.launch(arguments, environment, [Some(self.output.writer()); 2])?);
        }
        Ok(running)
    }

    /// Shows the commands' output until all have ended, or the deadline passes. Returns how the first
    /// that failed has ended.
    fn wait(
        &mut self,
        running: &mut Vec<UnattendedCommand>,
        deadline: Option<Instant>,
    ) -> Option<Exit> {
        let mut exits = Vec::new();
        while !running.is_empty() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            for exit in wait_for_activity(running, self.output.reader(), deadline) {
                let _ = self.life_cycle.recorder.record(Event::Exited { status: exit.status });
                exits.push(exit);
            }
            for line in self.output.read_lines() {
                self.show(StepEvent::Output(line));
            }
        }
        if let Some(line) = self.output.end_line() {
            self.show(StepEvent::Output(line));
        }
        exits.into_iter().find(|exit| exit.status != 0)
    }

    /// Notes in the sandbox's record that one more command need not run again.
    fn count_as_done(&self) -> Result<()> {
        let state = &self.life_cycle.state;
        // Clients change the record under this lock.
        let _lock = state.lock()?;
        let mut sandbox = state.open(&self.started.name)?;
        if let Some(container) = &mut sandbox.data.system.devcontainer {
            container.hooks_done += 1;
        }
        sandbox.save(Durability::Synced)
    }

    fn probe(&self) {
        let LifeCycle { container, policy, runner, shell_variables, .. } = self.life_cycle;
        if let Err(error) = shell_variables.probe(runner, container.probe, policy) {
            self.warn(error.cause);
        }
    }

    fn announce_start(&mut self) {
        if let Some(starter) = self.starter.take() {
            let _ = starter.send(&Response::Started(self.started.clone()));
        }
    }

    fn show(&self, event: StepEvent) {
        if let Some(starter) = &self.starter {
            let _ = starter.send(&Response::Update(Update::Step(event)));
        }
    }

    /// Logs a warning, which puts it in the summary too, and tells the client if it still waits.
    fn warn(&self, text: String) {
        let recorder = &self.life_cycle.recorder;
        if let Some(starter) = &self.starter {
            let _ = starter.send(&Response::Update(Update::Notice(recorder.redact(&text))));
        }
        let _ = recorder.record(Event::Notice { text });
    }
}

fn describe_failure(hook: &Hook, how: &str) -> String {
    let consequence = if hook.stage == Stage::Entrypoint {
        ""
    } else {
        "; later life-cycle commands are skipped, and the sandbox's next start tries again"
    };
    format!("the {} of {} failed: {how}{consequence}", hook.stage.field(), hook.origin)
}

/// Says how a command ended, what it last wrote, and what it was refused.
fn describe_exit(exit: Exit, last_lines: &[String], tally: &Tally) -> String {
    let mut text =
        exit.error.map_or_else(|| format!("status {}", exit.status), |error| error.cause);
    if !last_lines.is_empty() {
        text += &format!(" ({})", last_lines.join(" | "));
    }
    for (refused, _) in tally.refused.values().take(MAX_LISTED_REFUSALS) {
        text += &format!("; refused: {}", refused.describe(0));
    }
    text
}
