//! Starts a server, and runs it.

use std::{
    convert::Infallible,
    fs::File,
    net::{SocketAddr, TcpListener},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use common::{Context, Error, Result, record};
use engine::store::ProjectContext;
use gateway::ReservedPort;
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;

use crate::{
    http::{listener, tls},
    keys::Keys,
    metrics::Metrics,
    options::ServerOptions,
    rate::RateLimit,
    routes,
    sandboxes::{launcher::Launcher, record::RecordFolder, served::Host, table::Table},
    service::{MAX_CALLS, Service},
    templates::store::Store,
};

const EXPIRY_INTERVAL: Duration = Duration::from_millis(250);
/// How many signed URLs that name no sandbox are tried each second.
const MAX_SEARCH_RATE: u32 = 50;
const BACKLOG: i32 = 4096;

/// A server that listens, and has not begun to answer.
pub struct Server {
    service: Arc<Service>,
    listener: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    _reserved: ReservedPort,
    _lock: File,
}

impl Server {
    /// Checks the options, listens, and takes up the sandboxes of an earlier run.
    pub fn bind(options: ServerOptions) -> Result<Self> {
        let ServerOptions { context, layers, limits, warn, .. } = options;
        let keys = Keys::new(options.key, &context.dirs.derive_key("cofferdam serve 1")?)?;
        let tls = options.tls.as_ref().map(tls::acceptor).transpose()?;
        let (folder, lock) = lock_state(&context)?;
        let (listener, address) = listen(options.address)?;
        let reserved = ReservedPort::new(address.port()).map_err(|error| {
            Error::os(format!("keep sandboxes from port {}", address.port()), error)
                .hint("another server may use that port on another address; choose another")
        })?;

        let launcher = Launcher {
            context,
            has_project: options.has_project,
            layers,
            templates: options.templates,
            warn,
            shown_notices: Mutex::default(),
        };
        for name in launcher.template_names() {
            launcher.policy_of(name).map_err(|error| Error::new(error.message))?;
        }
        let records = RecordFolder::open(folder.join("sandboxes"))?;
        let host = Arc::new(Host { launcher, records, keys, metrics: Metrics::default() });
        let service = Service {
            sandboxes: Arc::new(Table::load(host.clone(), limits)?),
            templates: Store::load(host.clone(), RecordFolder::open(folder.join("templates"))?)?,
            host,
            builds: Mutex::default(),
            template_images: options.template_images,
            limits,
            key_rate: RateLimit::new(limits.rate),
            search_rate: RateLimit::new(limits.rate.min(MAX_SEARCH_RATE)),
            calls: Arc::new(Semaphore::new(MAX_CALLS)),
            domain: options.domain.unwrap_or_else(|| format!("localhost:{}", address.port())),
            scheme: if tls.is_some() { "https" } else { "http" },
        };
        Ok(Self {
            service: service.into(),
            listener,
            address,
            tls,
            _reserved: reserved,
            _lock: lock,
        })
    }

    /// Returns the URL at which it listens.
    pub fn url(&self) -> String {
        format!("{}://{}", self.service.scheme, self.address)
    }

    /// Answers requests until the process is killed. Its sandboxes then stop, and keep their files.
    pub fn run(self) -> Result<Infallible> {
        let sandboxes = self.service.sandboxes.clone();
        let expire = move || {
            loop {
                thread::sleep(EXPIRY_INTERVAL);
                sandboxes.expire();
            }
        };
        thread::Builder::new().name("time-outs".into()).spawn(expire).cannot("start a thread")?;

        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().max_blocking_threads(MAX_CALLS).build();
        runtime.cannot("start the server")?.block_on(async {
            let socket = tokio::net::TcpListener::from_std(self.listener).cannot("listen")?;
            listener::serve(socket, self.tls, routes::handler(self.service)).await
        })
    }
}

/// Makes the folder for the records of a project's server, and keeps a second server out of it.
fn lock_state(context: &ProjectContext) -> Result<(PathBuf, File)> {
    let key = blake3::hash(context.project.root.as_os_str().as_bytes()).to_hex();
    let folder = context.dirs.state().join("serve").join(&key[..24]);
    record::private_folder(&folder)?;
    let lock = File::open(&folder).cannot_at("open", &folder)?;
    if lock.try_lock().is_err() {
        let project = context.project.root.display();
        return Err(Error::new(format!("another `cofferdam serve` is running on {project}"))
            .hint("stop it, or give this one another folder or another XDG_STATE_HOME"));
    }
    Ok((folder, lock))
}

fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bind = || {
        let listener = TcpListener::bind(address)?;
        rustix::net::listen(&listener, BACKLOG)?;
        listener.set_nonblocking(true)?;
        let bound = listener.local_addr()?;
        std::io::Result::Ok((listener, bound))
    };
    bind().map_err(|error| {
        Error::os(format!("listen on {address}"), error).hint("choose another with --listen")
    })
}
