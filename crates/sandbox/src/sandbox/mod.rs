//! A running sandbox, and the options from which one is started. Each type makes the other, so they
//! share a file. The sandbox's methods for `files` and `processes` have files of their own.

mod files;
mod processes;

use std::{
    path::{Path, PathBuf},
    sync::Mutex,
};

use common::locked;
use engine::{
    client::Connection,
    launch::{self, Settings, Target},
    ops::{self, ApplyOptions, Expected, Review},
    store::{Name, ProjectContext, SandboxRecord},
};
use policy::Config;

use crate::{
    error::{Error, Result},
    events::Event,
    owner::Owner,
    question::Question,
    request::{StartRequest, parse_name},
    review::{Accept, Applied, Diff},
};

/// Lets the program supervise sandboxes with copies of itself, so that it needs no `cofferdam`
/// command installed. Call it first in `main`: in those copies it never returns.
pub fn init() {
    launch::init();
}

/// What a sandbox may do, set before it starts.
///
/// These settings lie over the user's config and the project's, as flags do. A mistake in one is
/// reported by [`start`](Self::start).
#[derive(Clone, Debug)]
#[must_use]
pub struct Options(StartRequest);

impl Options {
    /// Lets it reach `HOST`, `*.DOMAIN`, `HOST:PORT` or `METHOD HOST/PATH`.
    pub fn allow(mut self, rule: &str) -> Self {
        self.0.add_setting(|layer| {
            layer.network.allow.push(rule.parse()?);
            Ok(())
        });
        self
    }

    /// Lets it install vetted packages from the user's registries.
    pub fn packages(self) -> Self {
        self.config("packages.enabled = true")
    }

    /// Lets it read any public site, with no body, cookie or credential.
    pub fn web(self) -> Self {
        self.config("network.web = true")
    }

    /// Lets `gh` read the project's repositories on GitHub with the user's login, and ask to open a
    /// pull request.
    pub fn github(self) -> Self {
        self.config("github.enabled = true")
    }

    /// Carries edits both ways as they happen. Flagged and ignored files still wait for review.
    pub fn live(self) -> Self {
        self.config("files.live = true")
    }

    /// Lets it change another project, which is reviewed like the first. The path is written as for
    /// [`read`](Self::read).
    pub fn with_project(mut self, path: &str) -> Self {
        self.0.add_setting(|layer| {
            layer.files.with.push(path.parse()?);
            Ok(())
        });
        self
    }

    /// Gives it a private, writable copy of the system folders, in which `sudo` works.
    pub fn sudo(self) -> Self {
        self.config("system.sudo = true")
    }

    /// Runs it on an image: its name in a registry, `oci:PATH` or `docker-archive:PATH`.
    pub fn image(mut self, name: &str) -> Self {
        self.0.add_setting(|layer| {
            layer.system.image = Some(name.parse()?);
            Ok(())
        });
        self
    }

    /// Runs it on the system that the project's `devcontainer.json` describes.
    pub fn devcontainer(self) -> Self {
        self.config("system.devcontainer = true")
    }

    /// Adds a shell command that runs once, as root in a sandbox of its own. This sandbox and later
    /// ones of the project start from what it has installed.
    pub fn setup(mut self, command: &str) -> Self {
        self.0.add_setting(|layer| {
            layer.system.setup.push(command.to_owned());
            Ok(())
        });
        self
    }

    /// Runs it on another machine, such as `ssh://HOST`. It is still reviewed and applied here.
    pub fn on(mut self, place: &str) -> Self {
        self.0.add_setting(|layer| {
            layer.on = Some(place.parse()?);
            Ok(())
        });
        self
    }

    /// Lets it use the host's GPUs.
    pub fn gpu(self) -> Self {
        self.config("system.gpu = true")
    }

    /// Runs it in a virtual machine, with a kernel of its own.
    pub fn vm(self) -> Self {
        self.config("vm.enabled = true")
    }

    /// Gives it a Docker engine, in a virtual machine.
    pub fn docker(self) -> Self {
        self.config("vm.docker = true")
    }

    /// Lets it read a path of the host: absolute, under `~/`, or relative to the project.
    pub fn read(mut self, path: &str) -> Self {
        self.0.add_setting(|layer| {
            layer.files.read.push(path.parse()?);
            Ok(())
        });
        self
    }

    /// Sets a variable inside. For a secret, use a `[credentials]` entry in [`config`](Self::config).
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.0.add_setting(|layer| {
            layer.env.set.insert(name.parse()?, value.to_owned());
            Ok(())
        });
        self
    }

    /// Adds any other settings, written in the TOML of `cofferdam.toml`.
    pub fn config(mut self, text: &str) -> Self {
        let layer = Config::parse(text.as_bytes(), "the config".as_ref());
        self.0.add_layer(layer.map_err(Error::from));
        self
    }

    /// Adds settings that are parsed already. It is for cofferdam's own servers, and not stable.
    #[doc(hidden)]
    pub fn layer(mut self, layer: Config) -> Self {
        self.0.add_layer(Ok(layer));
        self
    }

    /// Has a resumed sandbox drop the settings that it has stored. It is for cofferdam's own servers,
    /// and not stable.
    #[doc(hidden)]
    pub fn replace_settings(mut self) -> Self {
        self.0.replaces_settings = true;
        self
    }

    /// Names the new sandbox, which is then kept even if nothing changed.
    pub fn name(mut self, name: &str) -> Self {
        self.0.name = Some(name.into());
        self.0.resumes = false;
        self
    }

    /// Starts a kept sandbox again, in place of a new one.
    pub fn resume(mut self, name: &str) -> Self {
        self.0.name = Some(name.into());
        self.0.resumes = true;
        self
    }

    /// Sets whether its work is kept for review. With `false`, it and its forks are discarded when
    /// they are closed.
    pub fn keep(mut self, keeps: bool) -> Self {
        self.0.keeps = keeps;
        self
    }

    /// Lets it go on when the [`Sandbox`] is dropped or the program ends, as `cofferdam start` does. It
    /// runs until it is closed, or has had no client and no command for a day.
    pub fn detached(mut self) -> Self {
        self.0.is_detached = true;
        self
    }

    /// Starts the sandbox, and returns when every wall is up.
    pub fn start(self) -> Result<Sandbox> {
        let context = self.0.find_project()?;
        let target = self.0.target()?;
        let layers = self.0.layers()?;
        let settings = if self.0.replaces_settings {
            Settings::Replaced(layers.clone())
        } else {
            Settings::Added(layers.clone())
        };
        let owner = Owner::start(&context, target, settings, self.0.is_detached)?;
        Sandbox::new(context, owner, layers, self.0.keeps)
    }
}

/// A running sandbox on a project. It can be shared between threads.
///
/// When it is dropped, or its program dies, every process in it ends, unless it
/// [is detached](Self::is_detached). Its changes wait for review.
pub struct Sandbox {
    context: ProjectContext,
    name: Name,
    keeps: bool,
    is_detached: bool,
    /// The program's layers of config, with the secret values that the stored ones lack.
    given_layers: Vec<Config>,
    notices: Vec<String>,
    /// Its log's path, which also tells it from a later sandbox of the same name.
    log: PathBuf,
    /// `None` once it is closed.
    owner: Mutex<Option<Owner>>,
}

impl Sandbox {
    /// Describes a sandbox on the project that `folder` lies in. Commands start in `folder`.
    pub fn options(folder: impl AsRef<Path>) -> Options {
        Options(StartRequest::new(folder.as_ref()))
    }

    /// Connects to a sandbox that is running on the project that `folder` lies in. Commands start in
    /// `folder`. To start one that has stopped, use [`Options::resume`].
    pub fn connect(folder: impl AsRef<Path>, name: &str) -> Result<Self> {
        let context = StartRequest::new(folder.as_ref()).find_project()?;
        let name = context.state.pick_name(Some(&parse_name(name)?))?;
        let connection = Connection::connect(&context, &name).ok_or_else(|| {
            Error::new(format!("the sandbox {name} has stopped")).hint("resume it by name")
        })?;
        let mut owner = Owner::join(connection)?;
        // In a further project, a sandbox may have another name than in its first.
        owner.started.name = name;
        Self::new(context, owner, Vec::new(), true)
    }

    /// Returns whether it goes on when this is dropped. It does if it was started with
    /// [`Options::detached`], or reached with [`connect`](Self::connect).
    pub fn is_detached(&self) -> bool {
        self.is_detached
    }

    /// Returns whether it is still running. A limit or another program may have stopped it.
    pub fn is_running(&self) -> bool {
        self.new_connection().is_ok()
    }

    /// Returns the name by which `cofferdam ls` lists it.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// Returns what the user should know of its start, such as a file that was left out.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Returns the port of the host's loopback that leads to a published port.
    pub fn published(&self, inside: u16) -> Option<u16> {
        let owner = locked(&self.owner);
        let ports = &owner.as_ref()?.started.published;
        ports.iter().find(|port| port.inside == inside).map(|port| port.host)
    }

    /// Reads its changes to the project. Its processes are paused meanwhile.
    pub fn diff(&self) -> Result<Diff> {
        let review = Review::open(&self.context, &self.record()?.name, Default::default())?;
        Ok(Diff::new(review.id(), ops::patch(&review)?))
    }

    /// Makes its changes in the real project, merging with the user's own edits.
    pub fn apply(&self, accept: Accept) -> Result<Applied> {
        launch::recover_apply(&self.context.state)?;
        let name = self.record()?.name;
        let review = Review::open_paths(&self.context, &name, &accept.paths, accept.flagged)?;
        let expected = Expected::Id(accept.id.unwrap_or_else(|| review.id()));
        let outcome = ops::apply(review, &ApplyOptions { expected, ..ApplyOptions::default() })?;
        Ok(Applied::new(&outcome))
    }

    /// Reads the log so far, without its first `skip` records. It can still be read after
    /// [`close`](Self::close).
    pub fn events(&self, skip: usize) -> Result<Vec<Event>> {
        Ok(ops::read_log(&self.log, skip)?)
    }

    /// Lists the requests and actions that wait for approval.
    pub fn questions(&self) -> Result<Vec<Question>> {
        let mut connection = self.new_connection()?;
        let mut questions = Vec::new();
        for waiting in connection.questions() {
            let id = waiting.id;
            questions.push(Question { id, request: waiting.request, process: waiting.process });
        }
        Ok(questions)
    }

    /// Lets the request or action with this id go ahead, once. Fails if it no longer waits.
    pub fn approve(&self, id: &str) -> Result<()> {
        self.answer(id, ops::Answer::Once)
    }

    /// Refuses the request or action with this id. Fails if it no longer waits.
    pub fn deny(&self, id: &str) -> Result<()> {
        self.answer(id, ops::Answer::No)
    }

    /// Saves the project's files as they are now. Replaces any checkpoint of that name.
    pub fn checkpoint(&self, name: &str) -> Result<()> {
        Ok(ops::checkpoint(&self.context, &self.record()?.name, &parse_name(name)?)?)
    }

    /// Ends every process, and takes the project's files back to a checkpoint. Work that no
    /// checkpoint holds is first saved as one, named `before-rewind-1` or the next free number.
    pub fn rewind(&self, name: &str) -> Result<()> {
        let mut owner = locked(&self.owner);
        if owner.is_none() {
            return Err(self.stopped_error());
        }
        ops::rewind(&self.context, &self.record()?.name, &parse_name(name)?)?;
        *owner = Some(self.start_kept(&self.name, self.is_detached)?);
        Ok(())
    }

    /// Starts a new sandbox with the same files, home and policy, and none of the processes. It is
    /// never detached.
    pub fn fork(&self) -> Result<Self> {
        let name = ops::fork(&self.context, &self.record()?.name, None)?;
        let start = || {
            let owner = self.start_kept(&name, false)?;
            Self::new(self.context.clone(), owner, self.given_layers.clone(), self.keeps)
        };
        let fork = start();
        if fork.is_err() {
            let _ = ops::discard(&self.context, &name);
        }
        fork
    }

    /// Ends every process. Returns whether the sandbox is kept: it is if it has a name that you
    /// gave, or changes that were not applied.
    pub fn close(&self) -> Result<bool> {
        let Some(owner) = locked(&self.owner).take() else {
            return Ok(self.record().is_ok());
        };
        let summary = owner.connection.stop();
        let Ok(record) = self.record() else {
            summary?;
            return Ok(false);
        };
        let is_wanted = match &summary {
            // Checkpoints alone are no reason to keep it.
            Ok(summary) => record.is_named() || summary.changed > 0 || summary.has_commits,
            Err(_) => true,
        };
        if self.keeps && is_wanted {
            summary?;
            return Ok(true);
        }
        ops::discard(&self.context, &self.name)?;
        Ok(false)
    }

    /// Ends every process, and removes all that the sandbox changed.
    pub fn discard(&self) -> Result<()> {
        let is_kept = self.close()?;
        if is_kept {
            ops::discard(&self.context, &self.name)?;
        }
        Ok(())
    }

    fn new(
        context: ProjectContext,
        owner: Owner,
        given_layers: Vec<Config>,
        keeps: bool,
    ) -> Result<Self> {
        let name = owner.started.name.clone();
        let log = context.state.open(&name)?.log_path();
        let notices = owner.notices.clone();
        let is_detached = owner.is_detached;
        let owner = Mutex::new(Some(owner));
        Ok(Self { context, name, keeps, is_detached, given_layers, notices, log, owner })
    }

    /// Starts this sandbox or a fork of it, under its stored settings: the user may have widened
    /// them since the program gave its own.
    fn start_kept(&self, name: &Name, is_detached: bool) -> Result<Owner> {
        let record = self.context.state.open(name)?;
        let layers = launch::restore_secrets(record.settings(), &self.given_layers);
        let target = Target::Existing(name.clone());
        Owner::start(&self.context, target, Settings::Replaced(layers), is_detached)
    }

    /// Reads its record. Fails if it has gone, even if another sandbox has its name by now.
    fn record(&self) -> Result<SandboxRecord> {
        let record = self.context.state.open(&self.name)?;
        if record.log_path() != self.log {
            return Err(self.stopped_error());
        }
        Ok(record)
    }

    /// Opens another connection. Fails if the sandbox has stopped.
    fn new_connection(&self) -> Result<Connection> {
        // Taking the lock waits for a rewind that is under way.
        let owner = locked(&self.owner);
        let record = owner.as_ref().and_then(|_| self.record().ok());
        let connection = record.and_then(|record| Connection::connect(&self.context, &record.name));
        connection.ok_or_else(|| self.stopped_error())
    }

    fn answer(&self, id: &str, answer: ops::Answer) -> Result<()> {
        let mut connection = self.new_connection()?;
        if !connection.answer(id, answer != ops::Answer::No) {
            return Err(Error::new(format!("no request is waiting under the id {id}"))
                .hint("it may have timed out; `questions` lists those that wait"));
        }
        Ok(())
    }

    fn stopped_error(&self) -> Error {
        Error::new(format!("the sandbox {} has stopped", self.name))
            .hint(format!("`cofferdam log -s {}` says why", self.name))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if !self.is_detached {
            let _ = self.close();
        }
    }
}
