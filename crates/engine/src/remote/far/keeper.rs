//! The keeper's process. It receives a run's files, builds its jail, and serves that until the near
//! side discards the run. If it ends for any other reason, the run's files stay.

use std::{
    collections::HashMap,
    io::BufReader,
    os::{fd::OwnedFd, unix::net::UnixStream},
    sync::{
        Mutex, Once,
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, Scope},
    time::{Duration, Instant},
};

use common::{Context, Error, Result};
use jail::Channel;
use runtime::Denial;
use rustix::event::PollFlags;
use workspace::{
    remove_tree,
    transfer::{Care, Inventory},
};

use super::{
    cache::{SystemLayer, discard_run, receive_project},
    console::{self, CommandStreams},
    door::{Door, Visit, stop_keeper},
    network,
    running::{Asked, Running, send_folder},
    start::{Jail, start_jail},
    store::Store,
};
use crate::remote::{
    copy::Flag,
    link::{Link, Side, Wire},
    messages::{Event, JailSpec, Order, Purpose, Reply, Request, Run, Socket},
};

/// A keeper that has had no wire for this long ends its sandbox, as an idle supervisor does.
const ORPHAN_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// The same, for one that has no jail.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The near side keeps the time limit. This much later, the keeper does too.
const TIME_LIMIT_SLACK: Duration = Duration::from_secs(5);
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

struct Keeper<'a> {
    store: &'a Store,
    link: &'a Link,
    stop: &'a Flag,
    /// The streams that the near side opens. They end when the link is closed.
    opened: Receiver<(Purpose, UnixStream)>,
    /// Its own run, with the projects that have arrived so far.
    run: Run,
    system_layers: Vec<SystemLayer>,
    /// Whether the run's files must stay when the keeper ends.
    holds_work: bool,
}

/// Is the keeper with this id. `starter` is told once it can be found, or why it cannot.
pub(super) fn run(store: &Store, id: &str, starter: Channel<Result<()>, ()>) {
    let _ = rustix::thread::set_name(c"cofferdam-keep");
    jail::raise_open_file_limit();
    if let Err(error) = listen_and_serve(store, id, &starter) {
        let _ = starter.send(&Err(error));
    }
    store.remove_unused();
}

fn listen_and_serve(store: &Store, id: &str, starter: &Channel<Result<()>, ()>) -> Result<()> {
    let folder = store.keeper_folder(id)?;
    let door = Door::open(&folder)?;
    let (sender, opened) = mpsc::channel();
    let on_open = move |purpose: &[u8], stream| {
        if let Ok(purpose) = postcard::from_bytes(purpose) {
            let _ = sender.send((purpose, stream));
        }
    };
    let link = &Link::start(Side::Far, Box::new(on_open)).cannot("start the link")?;
    let stop = &Flag::new().cannot("start the link")?;
    let _ = starter.send(&Ok(()));

    let run = Run { id: id.to_owned(), projects: Vec::new() };
    let mut keeper =
        Keeper { store, link, stop, opened, run, system_layers: Vec::new(), holds_work: false };
    thread::scope(|scope| {
        scope.spawn(|| answer_door(&door, link, stop));
        keeper.serve();
        link.close(Error::new("the keeper has ended"));
        stop.raise();
    });
    if !keeper.holds_work {
        discard_run(store, id)?;
    }
    remove_tree(&folder)
}

fn answer_door(door: &Door, link: &Link, stop: &Flag) {
    while stop.wait_for(&door.listener, PollFlags::IN) {
        let Ok((socket, _)) = door.listener.accept() else { continue };
        let visitor = Channel::<(), Visit>::from(OwnedFd::from(socket));
        match visitor.receive() {
            Ok(Some((Visit::Wire, descriptors))) => {
                if let Ok([input, output]) = <[OwnedFd; 2]>::try_from(descriptors)
                    && let Ok(wire) = Wire::new(input, output, Some(visitor.into()))
                {
                    link.plug_in(wire);
                }
            }
            Ok(Some((Visit::Stop, _))) => link.close(Error::new("the keeper was told to stop")),
            _ => {}
        }
    }
}

impl Keeper<'_> {
    /// Serves requests one by one, until one discards a run, or the link is closed.
    fn serve(&mut self) {
        loop {
            let stream = match self.opened.recv_timeout(CHECK_INTERVAL) {
                Ok((_, stream)) => stream,
                Err(_) if self.link.failure().is_none() && self.link.down_time() < IDLE_TIMEOUT => {
                    continue;
                }
                Err(_) => return,
            };
            let Some((request, asked)) = read_request(stream) else { continue };
            let is_last = matches!(request, Request::Discard(_));
            if let Err(error) = self.handle(request, &asked) {
                let _ = asked.send(&Reply::Failed(error));
            }
            if is_last {
                drop(asked);
                // The near side hangs up once it has the last reply.
                return self.link.wait_while_up();
            }
        }
    }

    fn handle(&mut self, request: Request, asked: &Asked) -> Result<()> {
        let tree = &mut BufReader::new(asked.stream());
        match request {
            Request::Files { project, base, version } => {
                let state = self.store.project(&project.0);
                if !receive_project(&state, &self.run.id, (base, version), tree)? {
                    return asked.send(&Reply::Missing);
                }
                self.run.projects.push(project);
            }
            Request::Layer { key } => {
                let layer = SystemLayer::open(self.store.system_layer_folder(&key)?)?;
                if !layer.path().exists() {
                    asked.send(&Reply::Missing)?;
                    layer.receive(&self.run.id, tree)?;
                }
                self.system_layers.push(layer);
            }
            Request::Start(spec) => return self.run_jail(&spec, asked),
            Request::Salvage(run) => return self.salvage(&run, asked),
            Request::Discard(id) if id == self.run.id => {}
            Request::Discard(id) => {
                let folder = self.store.keeper_folder(&id)?;
                stop_keeper(&folder)?;
                discard_run(self.store, &id)?;
                remove_tree(&folder)?;
            }
            _ => return Err(Error::new("the sandbox is not running")),
        }
        asked.send(&Reply::Done)
    }

    fn salvage(&self, run: &Run, asked: &Asked) -> Result<()> {
        stop_keeper(&self.store.keeper_folder(&run.id)?)?;
        let Some(folders) = self.store.written_folders(run)? else {
            return asked.send(&Reply::Missing);
        };
        asked.send(&Reply::Done)?;
        for folder in &folders {
            send_folder(folder, &mut Inventory::default(), Care::Still, asked.stream())?;
        }
        Ok(())
    }

    /// Builds the jail, and serves it to its end. The jail lasts only as long as this thread.
    fn run_jail(&mut self, spec: &JailSpec, asked: &Asked) -> Result<()> {
        let (events, pending_events) = mpsc::channel();
        let denials = events.clone();
        let on_denial = Box::new(move |denial| {
            let _ = denials.send(Some(match denial {
                Denial::Limit(limit) => Event::LimitHit(limit),
                Denial::Other(obstacle) => Event::Denied(obstacle),
            }));
        });
        let home = &mut BufReader::new(asked.stream());
        let Jail { instance, listeners, policy, home_inventory, started } =
            start_jail(self.store, &self.run.id, spec, home, on_denial)?;
        let folders = self.store.written_folders(&self.run)?.unwrap_or_default().into_iter();
        let mut written: Vec<_> = folders.map(|folder| (folder, Inventory::default())).collect();
        let project_count = self.run.projects.len();
        if let Some((_, inventory)) = written.get_mut(project_count) {
            *inventory = home_inventory;
        }
        asked.send(&Reply::Started(started))?;

        let Self { link, stop, .. } = *self;
        let running = &Running {
            instance,
            link,
            stop,
            written: Mutex::new(written),
            project_count,
            killed: Once::new(),
        };
        let deadline =
            policy.limits.time.get().map(|time| Instant::now() + time + TIME_LIMIT_SLACK);
        let is_discarded = thread::scope(|scope| {
            for listener in &listeners.redirected {
                scope
                    .spawn(|| network::carry_connections(listener, Socket::Redirected, link, stop));
            }
            if let Some(socket) = &listeners.dns {
                scope.spawn(|| network::carry_queries(socket, link, stop));
            }
            scope.spawn(|| watch_clock(running, deadline));
            scope.spawn(|| {
                stop.wait_for(running.instance.ended(), PollFlags::IN);
                let _ = events.send(Some(Event::Ended));
            });
            let is_discarded = self.dispatch(scope, running, &events, pending_events);
            running.kill();
            link.close(Error::new("the keeper has ended"));
            stop.raise();
            let _ = events.send(None);
            is_discarded
        });
        self.holds_work = !is_discarded && !spec.is_disposable;
        if self.holds_work {
            running.sync();
        }
        Ok(())
    }

    /// Gives each stream a thread. Returns whether the run was discarded, or else the link closed.
    fn dispatch<'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        running: &'scope Running<'_>,
        events: &'scope Sender<Option<Event>>,
        pending_events: Receiver<Option<Event>>,
    ) -> bool {
        let mut pending_events = Some(pending_events);
        let mut command_streams = HashMap::<u64, CommandStreams>::new();
        for (purpose, stream) in &self.opened {
            match purpose {
                Purpose::CommandStream { command, slot } => {
                    if let Some(place) = command_streams.entry(command).or_default().get_mut(slot) {
                        *place = Some(stream);
                    }
                }
                Purpose::Control => {
                    let (Some(pending), Ok(copy)) = (pending_events.take(), stream.try_clone())
                    else {
                        continue;
                    };
                    let [orders, reports] =
                        [stream, copy].map(|end| Channel::<Event, Order>::from(OwnedFd::from(end)));
                    scope.spawn(move || {
                        running.obey(&orders, &|event| drop(events.send(Some(event))))
                    });
                    scope.spawn(move || {
                        pending
                            .iter()
                            .map_while(|event| event)
                            .try_for_each(|event| reports.send(&event))
                    });
                }
                Purpose::Request => match read_request(stream) {
                    Some((Request::Discard(_), asked)) => {
                        running.kill();
                        let _ = asked.send(&Reply::Done);
                        drop(asked);
                        self.link.wait_while_up();
                        return true;
                    }
                    Some((Request::Exec(launch), asked)) => {
                        let streams = command_streams.remove(&launch.number).unwrap_or_default();
                        let near = OwnedFd::from(asked.into_stream()).into();
                        scope.spawn(move || {
                            console::run(&*running.instance, *launch, streams, near)
                        });
                    }
                    Some((request, asked)) => {
                        scope.spawn(move || {
                            if let Err(error) = running.serve(request, &asked) {
                                let _ = asked.send(&Reply::Failed(error));
                            }
                        });
                    }
                    None => {}
                },
            }
        }
        false
    }
}

fn read_request(stream: UnixStream) -> Option<(Request, Asked)> {
    let asked = Asked::new(stream).ok()?;
    Some((asked.receive().ok()?, asked))
}

/// Keeps the time limit, and ends the keeper if the near side stays away.
fn watch_clock(running: &Running<'_>, deadline: Option<Instant>) {
    while !running.link.wait_until_closed(CHECK_INTERVAL) {
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            running.kill();
        }
        if running.link.down_time() >= ORPHAN_TIMEOUT {
            running.link.close(Error::new("the near side has stayed away"));
        }
    }
}
