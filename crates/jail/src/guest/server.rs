//! The process that sets a guest up, and then does what each new stream is for.

use std::{
    fs::File,
    io::Write,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use common::{Context, Error, Result};
use rustix::{
    event::{PollFd, PollFlags, poll},
    process::{self, Signal, WaitOptions},
};

use super::{
    docker,
    files::{self, ChangingShare},
    limits::{self, Counts},
    network, session,
};
use crate::{
    channel::Channel,
    freeze::Frozen,
    identity::Identity,
    init::{serve::kill_all, sudo::launcher},
    spawn::silence_standard_streams,
    sys::{self, SignalSet},
    vm::protocol::{DONE, GuestSettings, Purpose, SystemChanges},
};

type AgentChannel = Channel<(), Purpose>;

struct Server<'a> {
    identity: Identity,
    share: ChangingShare,
    /// The `/proc` of the commands' namespace.
    proc: &'a File,
    counts: Counts,
    /// Each freeze lasts until the host ends its stream.
    freezes: Vec<(UnixStream, Frozen<'a>)>,
}

/// Returns only if something has failed.
pub(super) fn run(agent: &AgentChannel) -> Result<()> {
    sys::reset_signal_actions();
    SignalSet::all().set_as_mask();
    let (_, mut sockets) = next_streams(agent)?;
    let boot = Channel::<Result<()>, GuestSettings>::from(OwnedFd::from(sockets.remove(0)));
    let settings = boot.receive_message().ok_or_else(|| Error::new("the guest got no settings"))?;
    let share = set_up(&settings);
    let _ = boot.send(&share.as_ref().map(drop).map_err(Error::clone));
    let Ok(share) = share else {
        // The host ends the machine, once it has had the answer.
        return next_streams(agent).map(drop);
    };
    drop(boot);

    let proc = File::open("/proc").cannot("open /proc")?;
    let (counts, freezes) = Default::default();
    Server { identity: settings.identity, share, proc: &proc, counts, freezes }.serve(agent)
}

fn set_up(settings: &GuestSettings) -> Result<ChangingShare> {
    rustix::system::sethostname(b"cofferdam").cannot("set the host name")?;
    network::set_up().cannot("set up the guest's network")?;
    let share = files::set_up(settings)?;
    limits::set_up(settings.max_tasks).cannot("limit the guest's processes")?;
    silence_standard_streams().cannot("open /dev/null")?;
    if settings.system != SystemChanges::Refused {
        let socket = launcher::listen_for_every_user()?;
        in_child(vec![OwnedFd::from(socket)], |mut sockets| {
            limits::join()?;
            launcher::serve_as_real_root(&sockets.remove(0).into())
        })?;
    }
    if let Some(variables) = &settings.docker {
        let socket = docker::listen(settings.identity)?;
        in_child(vec![OwnedFd::from(socket)], |mut sockets| {
            docker::serve(&sockets.remove(0).into(), variables)
        })?;
        docker::wait_until_ready()?;
    }
    Ok(share)
}

impl Server<'_> {
    fn serve(&mut self, agent: &AgentChannel) -> Result<()> {
        let child_signals =
            SignalSet::only(Signal::CHILD).open_signalfd().cannot("watch for exits")?;
        loop {
            let mut sources = vec![agent.as_fd(), child_signals.as_fd()];
            sources.extend(self.freezes.iter().map(|(stream, _)| stream.as_fd()));
            let mut polled: Vec<_> =
                sources.into_iter().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            let _ = poll(&mut polled, None);
            let is_ready: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();

            sys::discard_signal(&child_signals);
            while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
            if let Some(position) = is_ready[2..].iter().position(|has_ended| *has_ended) {
                self.thaw(position);
            } else if is_ready[0] {
                let (purpose, sockets) = next_streams(agent)?;
                // If this fails, the host finds the streams closed.
                let _ = self.handle(purpose, sockets);
            }
        }
    }

    fn handle(&mut self, purpose: Purpose, mut sockets: Vec<UnixStream>) -> Result<()> {
        let identity = self.identity;
        let answer = match purpose {
            Purpose::Session => {
                return in_child(sockets, |sockets| session::run(identity, sockets));
            }
            Purpose::Connect { port } => {
                return in_child(sockets, |sockets| {
                    network::connect(port, &sockets[0], &sockets[1])
                });
            }
            Purpose::Expose { port } => {
                return in_child(sockets, |mut sockets| network::expose(port, sockets.remove(0)));
            }
            Purpose::Freeze => {
                let stream = sockets[0].try_clone().cannot("copy a socket")?;
                self.freezes.push((stream, Frozen::new(self.proc)));
                // The host is about to read the files, and perhaps to copy the disk.
                rustix::fs::sync();
                DONE
            }
            Purpose::Limits => self.counts.update(),
            Purpose::Terminate => {
                sys::signal_all_others(Signal::TERM);
                sys::signal_all_others(Signal::CONT);
                DONE
            }
            Purpose::Stop => {
                kill_all();
                rustix::fs::sync();
                DONE
            }
            Purpose::Boot => return Err(Error::new("the guest has booted already")),
        };
        sockets[0].write_all(&[answer]).cannot("answer the host")
    }

    fn thaw(&mut self, position: usize) {
        let (stream, frozen) = self.freezes.remove(position);
        self.share.forget();
        drop(frozen);
        drop(stream);
    }
}

/// Waits for the next streams. There are as many as the purpose takes, and so at least one.
fn next_streams(agent: &AgentChannel) -> Result<(Purpose, Vec<UnixStream>)> {
    let received = agent.receive().cannot("read from the guest's agent")?;
    let (purpose, sockets) = received.ok_or_else(|| Error::new("the guest's agent has ended"))?;
    Ok((purpose, sockets.into_iter().map(UnixStream::from).collect()))
}

/// Runs `work` in a fork that has no descriptor but `sockets`.
fn in_child<Socket: AsRawFd>(
    sockets: Vec<Socket>,
    work: impl FnOnce(Vec<Socket>) -> std::io::Result<()>,
) -> Result<()> {
    if sys::fork().cannot("start a process in the guest")?.is_some() {
        return Ok(());
    }
    let mut kept: Vec<_> = sockets.iter().map(AsRawFd::as_raw_fd).collect();
    // SAFETY: this child never returns to the owners of the server's descriptors.
    unsafe { sys::close_all_except(&mut kept) };
    sys::exit(work(sockets).is_err().into())
}
