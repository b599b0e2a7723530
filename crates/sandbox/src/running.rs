//! A client's hold on a sandbox that is up. `run` is [`Running::start`], `exec` and `stop`.

use std::{env, ffi::OsString, os::fd::AsFd};

use common::{Context, Error, Result};
use jail::{Channel, Console, Exit, SavedTerminal};
use policy::{Config, Policy};
use rustix::process::{Pid, WaitOptions, waitpid};

use crate::{
    Name, Site, Started, Summary, Update,
    environment::OF_THE_TERMINAL,
    protocol::{Invocation, News, Order},
    supervisor,
};

pub enum Which {
    New(Option<Name>),
    Existing(Name),
}

pub struct Request {
    pub which: Which,
    pub policy: Policy,
    /// The layers of `policy` that came from the command line, to be kept with the sandbox.
    pub settings: Vec<Config>,
    /// Remove the sandbox when it stops, whatever it holds.
    pub disposable: bool,
    pub purpose: String,
}

/// If this is dropped, or its process dies, the sandbox stops and its work is kept.
pub struct Running {
    pub started: Started,
    site: Site,
    channel: Channel<Order, News>,
    supervisor: Pid,
    open_files: Option<u64>,
    /// The sandbox stopped by itself.
    ended: Option<Summary>,
}

impl Running {
    /// Forks the supervisor, so the process must have one thread.
    pub fn start(site: &Site, request: Request, mut on_update: impl FnMut(Update)) -> Result<Self> {
        let open_files = jail::raise_open_file_limit();
        let (channel, theirs) = Channel::pair().cannot("create a socket")?;
        let terminal = SavedTerminal::capture();
        let supervisor = jail::fork_detached(theirs.into(), |client| {
            supervisor::main(site, request, client.into(), terminal)
        })
        .cannot("start the supervisor")?;
        loop {
            match channel.receive().ok().flatten().map(|(news, _)| news) {
                Some(News::Update(update)) => on_update(update),
                Some(News::Started(started)) => {
                    return Ok(Self {
                        started,
                        site: site.clone(),
                        channel,
                        supervisor,
                        open_files,
                        ended: None,
                    });
                }
                Some(News::Failed(error)) => {
                    return Err(wait_for(supervisor, site).unwrap_or(error));
                }
                _ => return Err(wait_for(supervisor, site).unwrap_or_else(supervisor_died)),
            }
        }
    }

    /// Runs a command on this process's own streams and terminal.
    pub fn exec(&mut self, arguments: Vec<OsString>) -> Result<Exit> {
        let (console, session) = Console::new()?;
        let invocation = Invocation {
            arguments,
            folder: self.site.folder.clone(),
            terminal_variables: OF_THE_TERMINAL
                .iter()
                .filter_map(|key| Some((key.into(), env::var_os(key)?)))
                .collect(),
            open_files: self.open_files,
        };
        let _ = self.channel.send_with(&Order::Exec(invocation), &[session.as_fd()]);
        drop(session);
        match self.channel.receive().ok().flatten().map(|(news, _)| news) {
            Some(News::Failed(error)) => return Err(error),
            Some(News::Ended(summary)) => self.ended = Some(*summary),
            _ => {}
        }
        let exit = console.attach()?;
        let _ = self.channel.send(&Order::Finished { status: exit.status });
        Ok(exit)
    }

    /// Ends every process, and returns when nothing of the sandbox is left but its files.
    pub fn stop(self) -> Result<Summary> {
        let _ = self.channel.send(&Order::Stop);
        let outcome = match (self.ended, self.channel.receive().ok().flatten()) {
            (Some(summary), _) => Ok(summary),
            (_, Some((News::Ended(summary), _))) => Ok(*summary),
            (_, Some((News::Failed(error), _))) => Err(error),
            _ => Err(supervisor_died()),
        };
        wait_for(self.supervisor, &self.site).map_or(outcome, Err)
    }
}

/// If the supervisor was killed, clears up after it and says so.
fn wait_for(supervisor: Pid, site: &Site) -> Option<Error> {
    let (_, status) =
        rustix::io::retry_on_intr(|| waitpid(Some(supervisor), WaitOptions::empty())).ok()??;
    (status.exit_status() != Some(0)).then(|| {
        site.clear_up_after_crashes();
        supervisor_died()
    })
}

fn supervisor_died() -> Error {
    Error::new("the supervisor was killed, and every process in the sandbox with it")
        .hint("any work so far is kept; see `cofferdam ls`")
}
