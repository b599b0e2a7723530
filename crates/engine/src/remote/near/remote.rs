//! What the supervisor needs of a sandbox on another machine, beyond what any runtime gives.

use std::{
    collections::HashMap,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use common::{Context, Error, Result, locked};
use gateway::{Arrivals, Carrier, Listener, Purpose};
use policy::Policy;
use workspace::PathSet;

use super::{
    connection::{Connection, new_id},
    ledger::Listed,
    mirrors::Mirrors,
    stand_in::StandInRoot,
};
use crate::{
    remote::{
        link::Patience,
        messages::{Arrival, FetchKind, JailStarted, Request, Socket},
        transport::{Resources, Transport},
    },
    store::{FarRun, ProjectContext},
};

const MAX_NOTICES: usize = 20;
/// In live mode, a fetch that has failed is tried again after this long.
const FETCH_RETRY_DELAY: Duration = Duration::from_secs(2);

type Carriers = Arc<Mutex<HashMap<Socket, Carrier>>>;

/// One run of a sandbox on another machine.
pub(crate) struct Remote {
    pub(super) connection: Arc<Connection>,
    listed: Listed,
    /// Where the connections to each of the sandbox's sockets go.
    carriers: Carriers,
    /// Set once the jail is up.
    pub(super) started: OnceLock<JailStarted>,
    pub(super) files: Mutex<Option<Files>>,
    /// Whether the far machine may have work that the mirrors lack.
    pub(super) has_work_there: AtomicBool,
    /// Whether changes are fetched as they happen.
    is_following: AtomicBool,
}

/// What this machine keeps of the run's files.
pub(super) struct Files {
    pub sandbox_folder: PathBuf,
    pub mirrors: Mirrors,
    pub stand_in: StandInRoot,
}

impl Remote {
    /// Begins to connect, in the background.
    pub(crate) fn connect(context: &ProjectContext, policy: &Policy) -> Result<Arc<Self>> {
        let carriers = Carriers::default();
        let known = carriers.clone();
        let on_open = move |purpose: &[u8], stream| {
            // The far side can reach only what the policy has opened.
            if let Ok(Arrival { socket, client_port, destination }) = postcard::from_bytes(purpose)
                && let Some(carrier) = locked(&known).get(&socket)
            {
                carrier.deliver(gateway::Arrival { stream, client_port, destination });
            }
        };
        let id = new_id()?;
        let listed = Listed::add(context, &policy.on, &id)?;
        let transport = Transport::new(&context.dirs, &context.project.root, &policy.on, &id);
        let connection = Arc::new(Connection::new(transport, id, Box::new(on_open))?);
        connection.keep_up(policy.kubernetes.clone(), Resources::for_policy(policy))?;
        Ok(Arc::new(Self {
            connection,
            listed,
            carriers,
            started: OnceLock::new(),
            files: Mutex::default(),
            has_work_there: AtomicBool::new(false),
            is_following: AtomicBool::new(false),
        }))
    }

    /// Says whether cofferdam has ever answered there.
    pub(crate) fn was_reached(&self) -> bool {
        self.connection.was_reached.load(Ordering::SeqCst)
    }

    /// Returns what the far side had to say about the start.
    pub(crate) fn notices(&self) -> Vec<String> {
        let notices = self.started.get().into_iter().flat_map(|started| &started.notices);
        notices.take(MAX_NOTICES).map(|text| self.connection.far_text(text)).collect()
    }

    /// Sets who is told when the connection is lost, and when it is back.
    pub(crate) fn report_to(&self, notify: impl Fn(String) + Send + Sync + 'static) {
        let _ = self.connection.notify.set(Box::new(notify));
    }

    /// Says whether every connection to another machine arrives at one listener.
    pub(crate) fn is_redirected(&self) -> bool {
        self.started.get().is_some_and(|started| started.is_redirected)
    }

    /// Returns the listeners for look-ups, and for connections to other machines.
    pub(crate) fn listeners(&self) -> [Listener; 2] {
        [(Socket::Dns, Purpose::Dns), (Socket::Redirected, Purpose::Outgoing)]
            .map(|(socket, purpose)| Listener::Carried(self.arrivals_at(socket), purpose))
    }

    /// Listens at an address in the sandbox's network.
    pub(crate) fn listen(&self, address: SocketAddr, shares_port: bool) -> Result<Arrivals> {
        let socket = Socket::Bound(address);
        // An `allow` that has failed leaves its sockets there.
        if !locked(&self.carriers).contains_key(&socket) {
            self.connection.call(&Request::Listen { address, shares_port })?;
        }
        Ok(self.arrivals_at(socket))
    }

    fn arrivals_at(&self, socket: Socket) -> Arrivals {
        let (carrier, arrivals) = Carrier::pair();
        locked(&self.carriers).insert(socket, carrier);
        arrivals
    }

    /// Brings the mirrors up to date. The sandbox must be frozen.
    pub(crate) fn fetch(&self) -> Result<()> {
        self.with_files(|files| files.fetch(&self.connection, FetchKind::Frozen))
    }

    /// Brings the projects' mirrors up to date, but for the files that are still being written.
    pub(crate) fn fetch_finished_files(&self) -> Result<()> {
        self.with_files(|files| files.fetch(&self.connection, FetchKind::Live))
    }

    /// Kills every process, and brings the mirrors up to date for good. The far side then has nothing
    /// that is not here.
    pub(crate) fn fetch_for_the_last_time(&self) -> Result<()> {
        // They are taken, so that no other thread writes to a mirror after this.
        let mut files = locked(&self.files).take().ok_or_else(stopped)?;
        self.has_work_there.store(true, Ordering::SeqCst);
        files.mirrors.fetch(&self.connection, FetchKind::Last, &mut [])?;
        FarRun::remove(&files.sandbox_folder)?;
        self.has_work_there.store(false, Ordering::SeqCst);
        Ok(())
    }

    /// Fills the folder that stands in for the sandbox's root, so that it can be written and watched.
    pub(crate) fn open_files(&self) -> Result<()> {
        self.with_files(|files| files.stand_in.fill())
    }

    /// Carries into the sandbox what has been written to that folder, at these layer paths of the
    /// project at `root`. The mirrors have it when this returns.
    pub(crate) fn store_files(&self, root: &Path, paths: &PathSet) -> Result<()> {
        self.has_work_there.store(true, Ordering::SeqCst);
        self.with_files(|files| {
            files.stand_in.send_edits(&self.connection, root, paths)?;
            files.fetch(&self.connection, FetchKind::Live)
        })
    }

    /// From now on, fetches the projects' files as soon as they change.
    pub(crate) fn follow_changes(self: &Arc<Self>) -> Result<()> {
        if self.is_following.swap(true, Ordering::SeqCst) {
            return Ok(());
        }
        let remote = self.clone();
        let main = move || {
            let connection = &remote.connection;
            let await_change =
                || connection.done(&connection.ask(&Request::AwaitChange, Patience::Unlimited)?);
            while await_change().is_ok() {
                while remote.fetch_finished_files().is_err() {
                    if connection.link.wait_until_closed(FETCH_RETRY_DELAY) {
                        return;
                    }
                }
            }
        };
        thread::Builder::new()
            .name("cofferdam-fetch".into())
            .spawn(main)
            .cannot("start live mode")?;
        Ok(())
    }

    /// Ends the connection. The run is removed from the far machine, unless it may still hold work.
    pub(crate) fn close(&self) {
        let files = locked(&self.files).take();
        if !self.has_work_there.load(Ordering::SeqCst) {
            if let Some(files) = files {
                let _ = FarRun::remove(&files.sandbox_folder);
            }
            // If this fails, `gc` tries again.
            if self.discard().is_ok() {
                self.listed.remove();
            }
        }
        self.connection.link.close(stopped());
    }

    fn discard(&self) -> Result<()> {
        let Connection { link, id, transport, .. } = &*self.connection;
        if transport.has_own_machine() {
            link.close(stopped());
            transport.delete_machine()
        } else if link.is_up() || self.started.get().is_some() {
            self.connection.call(&Request::Discard(id.clone())).map(drop)
        } else {
            // A keeper that has no jail removes its own files.
            Ok(())
        }
    }

    fn with_files(&self, work: impl FnOnce(&mut Files) -> Result<()>) -> Result<()> {
        work(locked(&self.files).as_mut().ok_or_else(stopped)?)
    }
}

fn stopped() -> Error {
    Error::new("the sandbox has stopped")
}

impl Files {
    fn fetch(&mut self, connection: &Connection, kind: FetchKind) -> Result<()> {
        self.mirrors.fetch(connection, kind, &mut self.stand_in.outdated)?;
        self.stand_in.refresh()
    }
}
