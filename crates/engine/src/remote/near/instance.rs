//! A jail on another machine, as the supervisor holds it.

use std::{
    net::TcpStream,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
    time::Duration,
};

use common::{Context, Error, Result, locked, text::shortened};
use jail::{Channel, Command};
use runtime::{Denial, Frozen, Instance, OnDenial};

use super::{console, remote::Remote};
use crate::remote::{
    copy::Flag,
    link::Patience,
    messages::{Event, Order, Purpose, Reply, Request},
};

/// What only adds detail to the log is waited for no longer than this.
const DETAIL_TIMEOUT: Duration = Duration::from_secs(1);
/// The far side can put no more denials than this in the log, and no longer text.
const MAX_DENIALS: usize = 10_000;
const MAX_DETAIL_CHARS: usize = 500;

type Control = Channel<Order, Event>;

/// That jail. Dropping it closes the connection.
pub(super) struct FarInstance {
    remote: Arc<Remote>,
    control: Mutex<Control>,
    /// Gets a message when the far side has reported the denials that it was asked for.
    explained: Mutex<Receiver<()>>,
    ended: Arc<Flag>,
    /// The folder that stands in for its root.
    root: OwnedFd,
    command_count: AtomicU64,
}

impl FarInstance {
    /// Begins to follow the events of a jail that has come up.
    pub(super) fn new(remote: Arc<Remote>, root: OwnedFd, on_denial: OnDenial) -> Result<Self> {
        let stream = remote.connection.open(&Purpose::Control, Patience::Unlimited)?;
        stream.set_write_timeout(Some(DETAIL_TIMEOUT)).cannot("set up a socket")?;
        let events = OwnedFd::from(stream.try_clone().cannot("create a socket")?).into();
        let ended = Arc::new(Flag::new().cannot("watch the sandbox")?);
        let (on_explained, explained) = mpsc::sync_channel(1);
        let flag = ended.clone();
        let main = move || {
            follow_events(&events, &on_denial, &on_explained, &flag);
            flag.raise();
        };
        thread::Builder::new()
            .name("cofferdam-far".into())
            .spawn(main)
            .cannot("watch the sandbox")?;
        Ok(Self {
            remote,
            control: Mutex::new(OwnedFd::from(stream).into()),
            explained: Mutex::new(explained),
            ended,
            root,
            command_count: AtomicU64::new(0),
        })
    }

    fn order(&self, order: &Order) {
        let _ = locked(&self.control).send(order);
    }
}

fn follow_events(
    events: &Control,
    on_denial: &OnDenial,
    on_explained: &SyncSender<()>,
    ended: &Flag,
) {
    let mut denial_count = 0;
    while let Ok(Some((event, _))) = events.receive() {
        let denial = match event {
            Event::LimitHit(limit) => Denial::Limit(limit),
            Event::Denied(obstacle) if is_short(&obstacle) => Denial::Other(obstacle),
            Event::Denied(_) => continue,
            Event::Explained => {
                let _ = on_explained.try_send(());
                continue;
            }
            Event::Ended => {
                ended.raise();
                continue;
            }
        };
        denial_count += 1;
        if denial_count <= MAX_DENIALS {
            on_denial(denial);
        }
    }
}

fn is_short(obstacle: &audit::Obstacle) -> bool {
    postcard::to_stdvec(obstacle).is_ok_and(|bytes| bytes.len() <= 2 * MAX_DETAIL_CHARS)
}

impl Instance for FarInstance {
    fn limitation(&self) -> Option<Error> {
        let limitation = self.remote.started.get()?.limitation.as_ref()?;
        Some(self.remote.connection.far_error(limitation))
    }

    fn exec(&self, command: Command, console: BorrowedFd<'_>) -> Result<()> {
        let console = console.try_clone_to_owned().cannot("create a socket")?.into();
        let connection = self.remote.connection.clone();
        let number = self.command_count.fetch_add(1, Ordering::Relaxed);
        self.remote.has_work_there.store(true, Ordering::SeqCst);
        let main = move || console::run(&connection, number, command, console);
        thread::Builder::new().spawn(main).cannot("start the command")?;
        Ok(())
    }

    fn set_command_count(&self, count: usize) {
        self.order(&Order::CommandCount(count));
    }

    fn explain_failure(&self) {
        let explained = locked(&self.explained);
        let _ = explained.try_recv();
        self.order(&Order::ExplainFailure);
        let _ = explained.recv_timeout(DETAIL_TIMEOUT);
    }

    /// If the far side cannot be reached, the fetch that follows a freeze says so.
    fn freeze(&self) -> Frozen<'_> {
        Frozen::new(self.remote.connection.call(&Request::Freeze))
    }

    fn root(&self) -> Option<BorrowedFd<'_>> {
        Some(self.root.as_fd())
    }

    fn socket(&self, _ipv6: bool) -> Result<OwnedFd> {
        Err(Error::new(format!("the sandbox's network is on {}", self.remote.connection.place())))
    }

    fn expose(&self, port: u16) -> Result<()> {
        self.remote.connection.call(&Request::Expose { port }).map(drop)
    }

    /// The result is a Unix socket. It carries bytes like any connection, but has no addresses or options.
    fn connect(&self, port: u16) -> Result<TcpStream> {
        let connection = &self.remote.connection;
        connection.wait_until_up()?;
        let asking = connection.ask(&Request::Connect { port }, Patience::Unlimited)?;
        connection.done(&asking)?;
        Ok(OwnedFd::from(asking.into_stream()).into())
    }

    fn process_at(&self, protocol: &str, port: u16) -> Option<String> {
        let connection =
            Some(&self.remote.connection).filter(|connection| connection.link.is_up())?;
        let request = Request::ProcessAt { protocol: protocol.into(), port };
        let asking = connection.ask(&request, Patience::Limited).ok()?;
        asking.stream().set_read_timeout(Some(DETAIL_TIMEOUT)).ok()?;
        let Ok(Reply::Process(process)) = asking.receive() else { return None };
        process.map(|text| shortened(&text, MAX_DETAIL_CHARS))
    }

    fn ended(&self) -> BorrowedFd<'_> {
        self.ended.as_fd()
    }

    fn terminate(&self) {
        self.order(&Order::Terminate);
    }

    /// No process there writes to this machine, so this need not wait. The last fetch does.
    fn kill(&self) {
        self.order(&Order::Kill);
    }
}

impl Drop for FarInstance {
    fn drop(&mut self) {
        self.remote.close();
    }
}
