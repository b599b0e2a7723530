//! The parts of a sandbox that is up, and what the supervisor can do with them.

use std::{
    cell::RefCell,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixListener,
    },
    sync::Arc,
};

use agents::Agent;
use audit::Event;
use common::{Context, Error, Result, env::Environment};
use policy::{Config, Limits};
use runtime::{Command, Frozen, Instance};
use workspace::PathSet;

use super::{
    devcontainer::ShellVariables, examiner::Examiner, finalize::finalize, live::Live,
    network::Network, recorder::Recorder, startup::Client, user::User,
};
use crate::{
    protocol::{
        FarFiles, InboxContents, Invocation, PublishedPort, Response, Started, Summary,
        remove_socket,
    },
    remote::Remote,
    store::{ProjectContext, SandboxLock},
};

/// A running sandbox, as its supervisor holds it.
pub(super) struct Supervisor {
    /// What the client that started it is told.
    pub started: Started,
    /// The control socket, at which other clients arrive.
    pub listener: UnixListener,
    pub instance: Arc<dyn Instance>,
    /// Set if that instance is on another machine.
    pub remote: Option<Arc<Remote>>,
    pub network: RefCell<Network>,
    pub recorder: Recorder,
    pub examiner: Arc<Examiner>,
    pub user: User,
    /// The variables that every command starts with.
    pub environment: Environment,
    /// What the start-up files of a dev container's user add to those.
    pub shell_variables: ShellVariables,
    pub agent: Option<Agent>,
    pub limits: Limits,
    /// The user's global `.gitignore`, as it was at the start.
    pub user_ignores: Vec<u8>,
    /// Set if changes cross as they happen.
    pub live: Option<Live>,
}

impl Supervisor {
    /// Logs a command and prepares it. It starts when the client attaches to `console`.
    pub(super) fn exec(&self, invocation: Invocation, console: Option<OwnedFd>) -> Result<()> {
        let Invocation { mut arguments, folder, terminal_variables, variables, open_files } =
            invocation;
        let console = console.ok_or_else(|| Error::new("a command arrived without its console"))?;
        if let Some(agent) = &self.agent
            && let [program, given @ ..] = &arguments[..]
            && program == agent.program()
        {
            arguments = agent.command(given);
        }
        let words = arguments.iter().map(|word| word.to_string_lossy().into_owned());
        self.recorder.record(Event::Command { arguments: words.collect() })?;

        let mut environment = Environment::from_iter(terminal_variables);
        environment.extend(self.environment.clone());
        self.shell_variables.add_to(&mut environment);
        environment.extend(variables);
        environment.insert("PWD".into(), folder.clone().into());
        let environment = environment.into_iter().collect();
        self.instance.exec(Command { arguments, environment, folder, open_files }, console.as_fd())
    }

    /// Sends `client` a connection to a port inside. That may take a while, so a thread does it.
    pub(super) fn connect_for(&self, client: &Client, port: u16) -> Result<()> {
        let client = Client::from(client.as_fd().try_clone_to_owned().cannot("copy a socket")?);
        let instance = self.instance.clone();
        let connect = move || match instance.connect(port) {
            Ok(socket) => client.send_with(&Response::Accepted, &[socket.as_fd()]),
            Err(error) => client.send(&Response::Failed(error)),
        };
        std::thread::Builder::new().spawn(connect).cannot("start a thread")?;
        Ok(())
    }

    /// Pauses every process, and leaves the sandbox's record to a client, until the result is dropped.
    /// Fails if its files are on another machine, and cannot be fetched.
    pub(super) fn freeze(&self) -> Result<Frozen<'_>> {
        self.fetch_for_live_mode();
        let pause = self.live.as_ref().map(Live::pause);
        let frozen = Frozen::new((self.instance.freeze(), pause));
        self.remote.as_deref().map_or(Ok(()), Remote::fetch)?;
        Ok(frozen)
    }

    /// Does for a client what only a sandbox on another machine needs.
    pub(super) fn handle_far_files(&self, request: FarFiles) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        match request {
            FarFiles::Open => remote.open_files(),
            FarFiles::Store(project) => remote.store_files(&project, &PathSet::everything()),
            FarFiles::Follow => remote.follow_changes(),
        }
    }

    /// If this fails, the changes cross once they have been fetched.
    fn fetch_for_live_mode(&self) {
        if let (Some(remote), Some(_)) = (&self.remote, &self.live) {
            let _ = remote.fetch_finished_files();
        }
    }

    /// In live mode, waits until each side has the other's changes.
    pub(super) fn settle(&self) {
        self.fetch_for_live_mode();
        if let Some(live) = &self.live {
            live.settle();
        }
    }

    /// Widens the policy by a layer of config in JSON. Returns the ports that this published.
    pub(super) fn allow(&self, layer: &str) -> Result<Vec<PublishedPort>> {
        let layer: Config = serde_json::from_str(layer).cannot("read the settings")?;
        let event = Event::Allowed { settings: layer.lines() };
        let log = || self.recorder.record(event);
        let published = self.network.borrow_mut().widen(layer, &*self.instance, log)?;
        self.recorder.wake_subscribers();
        Ok(published)
    }

    /// Returns the sandbox's questions and notices.
    pub(super) fn inbox(&self) -> InboxContents {
        let gateway = &self.network.borrow().gateway;
        InboxContents {
            waiting: [self.user.questions(), gateway.questions()].concat(),
            refused: gateway.offers(),
            notices: self.recorder.notices(),
        }
    }

    /// Passes on the user's answer. Returns false if no question has that id.
    pub(super) fn answer(&self, id: &str, approved: bool) -> bool {
        self.user.answer(id, approved) || self.network.borrow().gateway.answer(id, approved)
    }

    /// Closes the network, kills every process, and then keeps or removes the sandbox.
    pub(super) fn shut_down(self, context: &ProjectContext, lock: SandboxLock) -> Result<Summary> {
        remove_socket(&lock.folder);
        self.fetch_for_live_mode();
        drop(self.listener);
        drop(self.network);
        let crossed = self.live.map(Live::stop).unwrap_or_default();
        // The runtime goes on to unmount while the changes are counted.
        self.instance.kill();
        let fetched = self.remote.as_deref().map_or(Ok(()), Remote::fetch_for_the_last_time);
        let _ = self.recorder.record(Event::Stopped);
        // The record is read again, since clients may have changed it while the sandbox ran.
        let sandbox = context.state.open(&lock.name)?;
        let mut summary = finalize(context, sandbox, lock, &self.user_ignores)?;
        summary.warnings.extend(fetched.err().map(|error| error.cause));
        Ok(Summary { tally: self.recorder.total(), crossed, ..summary })
    }
}
