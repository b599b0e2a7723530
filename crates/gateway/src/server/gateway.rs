//! Starts and stops the gateway's thread, and lets the supervisor steer it.

use std::{
    io,
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use audit::Question;
use common::{Context as _, Result};
use tokio::{
    runtime::{self, Handle},
    sync::oneshot,
};

use super::{certificate_authority::CertificateAuthority, listener::Listener, state::Server};
use crate::{
    context::{
        approval,
        host_services::{GitRemote, HostServices},
        registries::RegistryHosts,
        settings::Settings,
        shared::Context,
        vault::Vault,
    },
    handlers::{chain::HandlerChain, images::ImageSetup, packages::PackageSetup},
    http::limits::Limits,
    upstream::{proxy::Proxies, sender::Upstream, trust::TrustSource},
};

const MAX_BLOCKING_THREADS: usize = 16;

/// Everything that a gateway needs in order to start.
pub struct GatewayConfig {
    /// The sandbox's name, for the advice in a refusal.
    pub sandbox_name: String,
    /// The rules to begin with.
    pub settings: Settings,
    /// The log, and the other services of the supervisor.
    pub host_services: Arc<dyn HostServices>,
    /// The CA that clients in the sandbox trust.
    pub authority: CertificateAuthority,
    /// The CAs by which real servers are verified.
    pub trust: TrustSource,
    /// The real secrets.
    pub vault: Arc<Vault>,
    /// The project's git remotes.
    pub remotes: Vec<GitRemote>,
    /// The registries and the cache, if the sandbox may install packages.
    pub packages: Option<PackageSetup>,
    /// The cache of layers, if the gateway is to pull images for a Docker engine in the sandbox.
    pub images: Option<ImageSetup>,
}

/// A running gateway for one sandbox. One thread serves all its connections, and dropping it closes
/// them.
pub struct Gateway {
    server: Arc<Server>,
    thread: RuntimeThread,
}

impl Gateway {
    /// Starts the gateway's thread. Nothing is served until a socket is given to [`Self::serve`].
    pub fn start(config: GatewayConfig) -> Result<Self> {
        Self::start_with_proxies(config, Proxies::from_environment())
    }

    /// Does the same as [`Self::start`], with `proxies` in place of the host's.
    pub(crate) fn start_with_proxies(config: GatewayConfig, proxies: Proxies) -> Result<Self> {
        let thread = RuntimeThread::spawn().cannot("start the gateway")?;
        Ok(Self { server: Arc::new(build_server(config, proxies)), thread })
    }

    /// Serves a socket for as long as the gateway runs.
    pub fn serve(&self, listener: Listener) -> Result<()> {
        let _runtime = self.thread.runtime.enter();
        listener.start(self.server.clone()).cannot("serve a socket in the gateway")
    }

    /// Replaces the settings. Requests that are waiting for an answer are judged again.
    pub fn update_settings(&self, settings: Settings) {
        self.server.context.update_settings(settings);
    }

    /// Lists the requests that are waiting for the user's approval.
    pub fn questions(&self) -> Vec<Question> {
        self.server.context.questions.list()
    }

    /// Lists the requests that were refused for lack of a rule, and that the user could allow.
    pub fn offers(&self) -> Vec<Question> {
        self.server.context.offers.list()
    }

    /// Answers a question or an offer. Returns false if there is none with that id.
    pub fn answer(&self, id: &str, approved: bool) -> bool {
        approval::answer(&self.server.context, id, approved)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.thread.stop();
    }
}

fn build_server(config: GatewayConfig, proxies: Proxies) -> Server {
    let registries = config.packages.as_ref().map_or(&[][..], |packages| &packages.registries);
    let registry_hosts = RegistryHosts::new(registries);
    let proxies = proxies.with_registries(registries);
    let context = Arc::new(Context::new(
        config.sandbox_name,
        config.settings,
        config.host_services,
        config.vault,
        config.remotes,
        registry_hosts,
    ));
    Server {
        upstream: Upstream::new(context.clone(), config.trust, proxies),
        context,
        handlers: HandlerChain::new(config.packages, config.images),
        limits: Limits::default(),
        authority: config.authority,
        names: Mutex::default(),
    }
}

/// The thread that runs the gateway's tasks.
struct RuntimeThread {
    runtime: Handle,
    /// The thread runs until this sender is dropped.
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl RuntimeThread {
    fn spawn() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(MAX_BLOCKING_THREADS)
            .build()?;
        let handle = runtime.handle().clone();
        let (keep_running, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("gateway".into()).spawn(move || {
            let _ = runtime.block_on(stopped);
            // A look-up that hangs must not hold up the end.
            runtime.shutdown_background();
        })?;
        Ok(Self { runtime: handle, running: Some((keep_running, thread)) })
    }

    /// Drops every task, and waits for the thread to end.
    fn stop(&mut self) {
        if let Some((keep_running, thread)) = self.running.take() {
            drop(keep_running);
            let _ = thread.join();
        }
    }
}
