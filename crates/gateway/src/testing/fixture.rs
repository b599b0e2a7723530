//! Starts a gateway from the text of a config, with a fake server behind it.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
    sync::{Arc, Mutex},
};

use audit::Event;
use common::{Error, locked};
use ecosystems::{dependencies::Dependencies, registries::Registry};
use policy::{Config, Host, MachineResources, Policy};
use secrets::{CredentialSource, CredentialValue, KnownSecret, Secret};
use tokio::net::TcpListener;

use super::{
    client::{Answer, TestRequest},
    server::FakeServer,
};
use crate::{
    CertificateAuthority, Credential, Gateway, GatewayConfig, HostServices, ImageSetup, Listener,
    PackageSetup, Settings, Vault,
    upstream::{proxy::Proxies, registry_auth::Login, trust::to_pem},
};

/// The first value of each credential in a config.
pub(crate) const KEY: &str = "sk-dummyZq8x7Lm2Pw9Rt4Yv6Bn1Kc3";
/// What the sandbox has in place of [`KEY`].
pub(crate) const PLACEHOLDER: &str = "sk-a1B2c3D4e5F6g7H8i9J0k1L2m3N4";
/// The gateway listens here, on the port that the server has on 127.0.0.1.
const GATEWAY_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// The secrets that a test gives the gateway.
pub(crate) struct Secrets {
    /// The value that each credential in the config starts with.
    pub first_value: Option<CredentialValue>,
    /// Where their later values come from.
    pub source: CredentialSource,
    /// The secrets that are never to be sent.
    pub others: Vec<KnownSecret>,
}

impl Default for Secrets {
    fn default() -> Self {
        Self {
            first_value: Some(credential_value(KEY)),
            source: Arc::new(|_| Err(Error::new("the test has no other value"))),
            others: Vec::new(),
        }
    }
}

/// Makes a credential's value that does not expire.
pub(crate) fn credential_value(secret: &str) -> CredentialValue {
    CredentialValue { parts: vec![Secret::new(secret)], expires: None }
}

/// A running gateway, the server behind it, and its log.
pub(crate) struct Fixture {
    pub server: Arc<FakeServer>,
    /// The server's URL, with no slash at the end.
    pub url: String,
    address: SocketAddr,
    authority: Vec<u8>,
    log: Arc<MemoryLog>,
    _gateway: Gateway,
}

impl Fixture {
    /// Starts a gateway under a config in which `SERVER` stands for the fake server's URL.
    pub(crate) async fn start(config: &str) -> Self {
        Self::with_secrets(config, Secrets::default()).await
    }

    /// Does the same as [`Self::start`], with other secrets than the usual [`KEY`].
    pub(crate) async fn with_secrets(config: &str, secrets: Secrets) -> Self {
        Self::new(config, secrets, |_| None, None).await
    }

    /// Does the same as [`Self::start`], with a registry of this ecosystem at `SERVER/ECOSYSTEM/`.
    pub(crate) async fn with_registry(config: &str, ecosystem: &str, cache: &Path) -> Self {
        let packages = |server_url: &str| {
            let url = format!("{server_url}/{ecosystem}/").parse().unwrap();
            let registry = Registry::new(ecosystem.parse().unwrap(), url);
            Some(PackageSetup {
                registries: vec![registry],
                cache: cache.into(),
                advisories: Vec::new(),
            })
        };
        Self::new(config, Secrets::default(), packages, None).await
    }

    /// Does the same as [`Self::start`], and serves pulls of images with [`KEY`] as dev's password.
    pub(crate) async fn with_images(config: &str, cache: &Path) -> Self {
        Self::new(config, Secrets::default(), |_| None, Some(ImageSetup { cache: cache.into() }))
            .await
    }

    /// `packages` is given the server's URL.
    async fn new(
        config: &str,
        secrets: Secrets,
        packages: impl FnOnce(&str) -> Option<PackageSetup>,
        images: Option<ImageSetup>,
    ) -> Self {
        let (server_listeners, listener) = bind_one_port().await;
        let address = listener.local_addr().unwrap();
        let server = FakeServer::start(server_listeners);
        let server_authority = to_pem(server.authority.certificate());
        let url = format!("https://127.0.0.1:{}", address.port());
        let policy = parse_policy(&config.replace("SERVER", &url));

        let log = Arc::new(MemoryLog::default());
        let authority = CertificateAuthority::new().unwrap();
        let certificate = authority.certificate().to_vec();
        let config = GatewayConfig {
            sandbox_name: "test".into(),
            settings: Settings {
                rules: policy.rules(),
                packages: policy.packages.clone(),
                ..Settings::default()
            },
            host_services: log.clone(),
            authority,
            trust: Box::new(move || server_authority.clone()),
            vault: Arc::new(new_vault(&policy, secrets)),
            remotes: Vec::new(),
            packages: packages(&url),
            images,
        };
        let gateway = Gateway::start_with_proxies(config, Proxies::none()).unwrap();
        gateway.serve(Listener::Local(listener.into_std().unwrap())).unwrap();
        Self { server, url, address, authority: certificate, log, _gateway: gateway }
    }

    /// Sends a request through the gateway, and reads the whole reply.
    pub(crate) async fn send(&self, request: TestRequest) -> Answer {
        self.try_send(request).await.unwrap()
    }

    /// Does the same as [`Self::send`], for a reply that may break off.
    pub(crate) async fn try_send(&self, request: TestRequest) -> hyper::Result<Answer> {
        request.send(self.address, &self.authority).await
    }

    /// Returns the events that have been logged since the last call.
    pub(crate) fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut locked(&self.log.events))
    }

    /// Makes every further write to the log fail.
    pub(crate) fn break_log(&self) {
        *locked(&self.log.is_broken) = true;
    }
}

#[derive(Default)]
struct MemoryLog {
    events: Mutex<Vec<Event>>,
    is_broken: Mutex<bool>,
}

impl HostServices for MemoryLog {
    fn record(&self, event: Event) -> common::Result<()> {
        if *locked(&self.is_broken) {
            return Err(Error::new("the log cannot be written"));
        }
        locked(&self.events).push(event);
        Ok(())
    }

    fn registry_login(&self, _: &Host, _: u16, repository: &str) -> common::Result<Option<Login>> {
        let login = Login::Password(Secret::new(format!("dev:{KEY}")));
        Ok(Some(login).filter(|_| repository.starts_with("team/")))
    }

    fn dependencies(&self) -> common::Result<Dependencies> {
        Ok(Dependencies::default())
    }
}

/// Binds one port for the server and for the gateway. The server takes it on both loopback addresses,
/// so that whichever of them the gateway dials belongs to this test.
async fn bind_one_port() -> (Vec<TcpListener>, TcpListener) {
    loop {
        let ipv4 = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let port = ipv4.local_addr().unwrap().port();
        let server_listeners = match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await {
            Ok(ipv6) => vec![ipv4, ipv6],
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => continue,
            // The kernel has no IPv6.
            Err(_) => vec![ipv4],
        };
        match TcpListener::bind((GATEWAY_ADDRESS, port)).await {
            Ok(listener) => return (server_listeners, listener),
            Err(error) => assert_eq!(error.kind(), io::ErrorKind::AddrInUse),
        }
    }
}

fn parse_policy(config: &str) -> Policy {
    let mut policy =
        Policy::defaults(MachineResources { memory: 1 << 30, cpus: 1, free_disk: 1 << 30 });
    policy.add("test", Config::parse(config.as_bytes(), "config.toml".as_ref()).unwrap());
    policy
}

fn new_vault(policy: &Policy, secrets: Secrets) -> Vault {
    let mut credentials = Vec::new();
    for (name, config) in &policy.credentials {
        let has_value = secrets.first_value.is_some();
        credentials.push(Credential::new(
            name.to_string(),
            config.clone(),
            secrets.first_value.clone(),
            if has_value { vec![PLACEHOLDER.into()] } else { Vec::new() },
            secrets.source.clone(),
        ));
    }
    Vault::new(credentials, secrets.others)
}
