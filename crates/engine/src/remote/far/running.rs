//! Serves the near side's requests for a jail that is up. Each has a thread of its own.

use std::{
    fs::File,
    io::{BufReader, BufWriter},
    os::{fd::AsFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    sync::{Mutex, Once},
    time::{Duration, Instant},
};

use common::{Context, Error, Result, locked};
use jail::Channel;
use runtime::Instance;
use workspace::transfer::{Care, Destination, Inventory, Receiver, Tree, has_changed, send_tree};

use super::network;
use crate::{
    host::mounted::{bind_inside, open_inside},
    remote::{
        copy::{Flag, is_readable_within},
        exchange::Exchange,
        link::Link,
        messages::{Event, FetchKind, Order, Reply, Request, Socket},
    },
};

/// In live mode, the written files are looked at this often, or less so where that takes long.
const MIN_SCAN_INTERVAL: Duration = Duration::from_millis(50);
/// Such scans take at most one part in this many of the time.
const SCAN_COST_FACTOR: u32 = 20;
const WHILE_RUNNING: Care = Care::Changing { is_being_written: jail::is_being_written };

/// One request and its reply, as the far side sees them.
pub(super) type Asked = Exchange<Reply, Request>;

/// A jail that is up.
pub(super) struct Running<'a> {
    pub instance: Box<dyn Instance>,
    pub link: &'a Link,
    /// Is raised when every thread is to end.
    pub stop: &'a Flag,
    /// The folders that the sandbox writes to, each with what the near side has of it.
    pub written: Mutex<Vec<(PathBuf, Inventory)>>,
    /// How many of those, at the start, are projects.
    pub project_count: usize,
    pub killed: Once,
}

impl Running<'_> {
    /// Carries out a request, with all its replies but that of a failure.
    pub(super) fn serve(&self, request: Request, asked: &Asked) -> Result<()> {
        match request {
            Request::Freeze => {
                let _frozen = self.instance.freeze();
                asked.send(&Reply::Done)?;
                let _ = asked.receive();
                Ok(())
            }
            Request::Fetch { kind, afresh } => self.send_changes(kind, &afresh, asked),
            Request::AwaitChange => self.await_change(asked),
            Request::Write { folder } => self.write(&folder.0, asked),
            Request::Listen { address, shares_port } => {
                let listener = bind_inside(&*self.instance, address, shares_port)?;
                asked.send(&Reply::Done)?;
                network::carry_connections(&listener, Socket::Bound(address), self.link, self.stop);
                Ok(())
            }
            Request::Expose { port } => {
                self.instance.expose(port)?;
                asked.send(&Reply::Done)
            }
            Request::Connect { port } => {
                let inside = self.instance.connect(port)?;
                asked.send(&Reply::Done)?;
                network::join(asked.stream(), &inside, self.stop);
                Ok(())
            }
            Request::ProcessAt { protocol, port } => {
                asked.send(&Reply::Process(self.instance.process_at(&protocol, port)))
            }
            _ => Err(Error::new("that request is not for a sandbox that is running")),
        }
    }

    /// Carries out orders until the stream ends. `events` is where their answers go.
    pub(super) fn obey(&self, orders: &Channel<Event, Order>, events: &dyn Fn(Event)) {
        while let Ok(Some((order, _))) = orders.receive() {
            match order {
                Order::CommandCount(count) => self.instance.set_command_count(count),
                Order::ExplainFailure => {
                    self.instance.explain_failure();
                    events(Event::Explained);
                }
                Order::Terminate => self.instance.terminate(),
                Order::Kill => self.kill(),
            }
        }
    }

    /// Returns once no process can write another byte, whichever thread is killing them.
    pub(super) fn kill(&self) {
        self.killed.call_once(|| self.instance.kill());
    }

    /// Writes what the sandbox has written to the disk. Its overlays are volatile, so nothing has yet.
    pub(super) fn sync(&self) {
        if let Some(Ok(folder)) = locked(&self.written).first().map(|(path, _)| File::open(path)) {
            let _ = rustix::fs::syncfs(folder);
        }
    }

    fn send_changes(&self, kind: FetchKind, afresh: &[bool], asked: &Asked) -> Result<()> {
        let care = match kind {
            FetchKind::Live => WHILE_RUNNING,
            FetchKind::Frozen => Care::Still,
            FetchKind::Last => {
                self.kill();
                Care::Thorough
            }
        };
        let mut written = locked(&self.written);
        asked.send(&Reply::Done)?;
        for ((folder, inventory), is_afresh) in written.iter_mut().zip(afresh) {
            if *is_afresh {
                *inventory = Inventory::default();
            }
            // What is left out of a tree that is sent afresh is taken for deleted.
            send_folder(
                folder,
                inventory,
                if *is_afresh { Care::Still } else { care },
                asked.stream(),
            )?;
        }
        Ok(())
    }

    fn await_change(&self, asked: &Asked) -> Result<()> {
        let mut pause = MIN_SCAN_INTERVAL;
        while !is_readable_within(asked.stream(), pause) {
            let mut written = locked(&self.written);
            let started = Instant::now();
            let mut projects = written.iter_mut().take(self.project_count);
            if projects.any(|(folder, inventory)| {
                has_changed(Tree::Folder(folder), inventory, WHILE_RUNNING)
            }) {
                return asked.send(&Reply::Done);
            }
            pause = MIN_SCAN_INTERVAL.max(started.elapsed() * SCAN_COST_FACTOR);
        }
        Ok(())
    }

    /// Writes a tree through the sandbox's own mount, so that its programs see that happen.
    fn write(&self, folder: &Path, asked: &Asked) -> Result<()> {
        let root = self
            .instance
            .root()
            .ok_or_else(|| Error::new("the sandbox's files cannot be reached"))?;
        let top = open_inside(root.as_fd(), folder).cannot_at("open the sandbox's", folder)?;
        let tree = &mut BufReader::new(asked.stream());
        jail::as_sandbox_user(|| {
            Receiver::new(u64::MAX)
                .receive(tree, top, Destination::Folder)
                .cannot("write into the sandbox")
        })?;
        asked.send(&Reply::Done)
    }
}

/// Sends what differs between a folder and its inventory.
pub(super) fn send_folder(
    folder: &Path,
    inventory: &mut Inventory,
    care: Care,
    stream: &UnixStream,
) -> Result<()> {
    let sent = send_tree(Tree::Folder(folder), inventory, care, &mut BufWriter::new(stream));
    if sent.is_err() {
        // A reply that followed half a tree could be taken for more of it.
        let _ = stream.shutdown(std::net::Shutdown::Both);
    }
    sent.map(drop).cannot("send the sandbox's files")
}
