//! Steers sandboxes from outside: widens one, and answers its questions. Nothing inside can do this.

use audit::{Event, Question};
use common::{Error, Result, record::Durability};
use policy::Config;

use crate::{
    client::{Connection, Paused},
    config::{check_layer, save_settings},
    protocol::PublishedPort,
    store::{Name, ProjectContext, ProjectState, SandboxRecord, UserDirs},
};

/// Widens a sandbox's policy: at once if it is running, and for its later runs. Returns the ports
/// that this published.
pub fn allow(context: &ProjectContext, name: &Name, layer: &Config) -> Result<Vec<PublishedPort>> {
    let first = context.state.first_of(name);
    check_layer(&context.linked(&first), layer)?;
    let (mut paused, mut sandbox) = Paused::acquire(&context.linked(&first), &first.name)?;
    let published = match &mut paused {
        Paused::Frozen(connection) => connection.allow(layer)?,
        Paused::Stopped(_) => {
            sandbox.open_log()?.append(&Event::Allowed { settings: layer.lines() })?;
            Vec::new()
        }
    };
    sandbox.data.settings.retain(|earlier| earlier != layer);
    sandbox.data.settings.push(layer.clone());
    sandbox.save(Durability::Synced)?;
    Ok(published)
}

/// Lists the running sandboxes of every project, each with its project.
pub fn running_sandboxes(dirs: &UserDirs) -> Vec<(ProjectContext, SandboxRecord)> {
    let mut running = Vec::new();
    for state in ProjectState::all(dirs).into_iter().flatten() {
        for (_, sandbox) in state.sandboxes() {
            if let Ok(sandbox) = sandbox
                && sandbox.is_running()
                && let Ok(context) = ProjectContext::find(&state.root, dirs.clone())
            {
                running.push((context, sandbox));
            }
        }
    }
    running
}

/// The user's answer to a request that waits for approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Refuse it.
    No,
    /// Let this one request through.
    Once,
    /// Allow it, and others like it, in this sandbox.
    ForSandbox,
    /// Allow it, and others like it, in every sandbox of the project.
    Always,
}

/// A sandbox's request that waits for the user's approval.
pub struct PendingQuestion {
    /// The sandbox's project.
    pub context: ProjectContext,
    /// The sandbox's name.
    pub sandbox: Name,
    /// What it asks for.
    pub question: Question,
}

impl PendingQuestion {
    /// Asks each of these sandboxes for its waiting requests.
    pub fn list(running: &[(ProjectContext, SandboxRecord)]) -> Vec<Self> {
        let mut pending = Vec::new();
        for (context, sandbox) in running {
            let Some(mut connection) = Connection::connect(context, &sandbox.name) else {
                continue;
            };
            for question in connection.questions() {
                pending.push(Self {
                    context: context.clone(),
                    sandbox: sandbox.name.clone(),
                    question,
                });
            }
        }
        pending
    }

    /// Finds the request with this id, in any project. It fails unless there is exactly one.
    pub fn find(dirs: &UserDirs, id: &str) -> Result<Self> {
        let mut pending = Self::list(&running_sandboxes(dirs));
        pending.retain(|pending| pending.question.id == id);
        if pending.len() != 1 {
            return Err(not_waiting(id));
        }
        Ok(pending.remove(0))
    }

    /// Gives the sandbox the answer, and stores a rule if the answer is to last.
    pub fn answer(&self, answer: Answer) -> Result<()> {
        let rule = match answer {
            Answer::No | Answer::Once => None,
            Answer::ForSandbox | Answer::Always => Some(self.rule()?),
        };
        if let Some(rule) = &rule {
            check_layer(&self.context, rule)?;
        }
        let id = &self.question.id;
        let connection = Connection::connect(&self.context, &self.sandbox);
        let was_waiting =
            connection.ok_or_else(|| not_waiting(id))?.answer(id, answer != Answer::No);
        if !was_waiting {
            return Err(not_waiting(id));
        }

        let Some(rule) = rule else { return Ok(()) };
        if answer == Answer::Always {
            save_settings(&self.context, &rule)?;
        }
        match allow(&self.context, &self.sandbox, &rule) {
            Err(error) if self.context.state.open(&self.sandbox).is_ok() => Err(error),
            // With its answer, the sandbox may have finished and gone.
            _ => Ok(()),
        }
    }

    /// Returns the layer of config that allows such requests.
    fn rule(&self) -> Result<Config> {
        let hint = "no rule can name it; approve it once";
        if !self.question.can_last() {
            return Err(Error::new("this approval cannot be made to last").hint(hint));
        }
        Config::parse(self.question.setting.as_bytes(), "the request".as_ref())
            .map_err(|error| error.hint(hint))
    }
}

fn not_waiting(id: &str) -> Error {
    Error::new(format!("no request is waiting under the id {id}"))
        .hint("it may have timed out; `cofferdam approve` lists those that wait")
}
