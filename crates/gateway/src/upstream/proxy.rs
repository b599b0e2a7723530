//! The host's company proxy, from `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`.
//! A package manager's own config may set another for its registries.
//! The proxy's login is used here, and never enters the sandbox.

use std::fmt;

use ecosystems::{config::ProxyChoice, registries::Registry};
use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use policy::Host;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::no_proxy::NoProxy;
use crate::failure::Failure;

const MAX_REPLY_BYTES: usize = 16 << 10;

/// The proxies that the host's variables name, and the servers that they are not used for.
pub(crate) struct Proxies {
    matcher: Matcher,
    exceptions: NoProxy,
    for_registries: Vec<RegistryProxy>,
}

/// The way to one registry that its package manager's config sets. It outranks the variables,
/// apart from `NO_PROXY`.
struct RegistryProxy {
    host: Host,
    port: u16,
    matcher: Matcher,
}

impl RegistryProxy {
    fn of(registry: &Registry) -> Option<Self> {
        let builder = match registry.proxy.as_ref()? {
            ProxyChoice::Direct => Matcher::builder(),
            ProxyChoice::Through(url) => Matcher::builder().all(url.expose().to_owned()),
        };
        let host = Host::parse(registry.url.host_str()?)?;
        Some(Self { host, port: registry.url.port_or_known_default()?, matcher: builder.build() })
    }
}

impl Proxies {
    /// Reads the variables of this process.
    pub(crate) fn from_environment() -> Self {
        let lists = ["NO_PROXY", "no_proxy"].map(|name| std::env::var(name).unwrap_or_default());
        let exceptions = NoProxy::parse(&lists.join(","));
        Self { matcher: Matcher::from_env(), exceptions, for_registries: Vec::new() }
    }

    /// Adds the proxies that the package managers' config sets for these registries.
    pub(crate) fn with_registries(self, registries: &[Registry]) -> Self {
        Self { for_registries: registries.iter().filter_map(RegistryProxy::of).collect(), ..self }
    }

    /// Makes a set with no proxy, whatever the variables say.
    #[cfg(test)]
    pub(crate) fn none() -> Self {
        let matcher = Matcher::builder().build();
        Self { matcher, exceptions: NoProxy::parse(""), for_registries: Vec::new() }
    }

    /// Returns the proxy through which a server is reached, if there is one.
    pub(super) fn for_server(
        &self,
        scheme: &str,
        host: &Host,
        port: u16,
    ) -> Result<Option<Proxy>, Failure> {
        if self.exceptions.covers(host, port) {
            return Ok(None);
        }
        let url = format!("{scheme}://{host}/");
        let url = url.parse().map_err(|_| Failure::unreachable("its name fits no URL"))?;
        let own = self.for_registries.iter().find(|own| own.host == *host && own.port == port);
        let matcher = own.map_or(&self.matcher, |own| &own.matcher);
        let Some(proxy) = matcher.intercept(&url).map(Proxy) else { return Ok(None) };
        if proxy.0.uri().scheme_str() != Some("http") {
            return Err(Failure::unreachable(format!(
                "the host's proxy {proxy} is not an http:// proxy, the only kind supported"
            )));
        }
        Ok(Some(proxy))
    }
}

/// One HTTP proxy. It is displayed as `HOST:PORT`, without its login.
pub(super) struct Proxy(Intercept);

impl Proxy {
    /// Returns the value for `Proxy-Authorization`, if the proxy's URL has a login.
    pub(super) fn authorization(&self) -> Option<&HeaderValue> {
        self.0.basic_auth()
    }

    /// Connects to the proxy itself.
    pub(super) async fn connect(&self) -> Result<TcpStream, Failure> {
        TcpStream::connect(self.to_string()).await.map_err(|error| self.failure(error.kind()))
    }

    /// Asks the proxy, with `CONNECT`, to join `stream` to a server.
    pub(super) async fn open_tunnel(
        &self,
        stream: &mut TcpStream,
        host: &Host,
        port: u16,
    ) -> Result<(), Failure> {
        let request = self.connect_request(host, port);
        stream.write_all(&request).await.map_err(|error| self.failure(error.kind()))?;

        // A byte at a time: what follows the reply is the server's, and must stay in the socket.
        let mut reply = Vec::new();
        while !reply.ends_with(b"\r\n\r\n") && reply.len() < MAX_REPLY_BYTES {
            let byte = stream.read_u8().await.map_err(|error| self.failure(error.kind()))?;
            reply.push(byte);
        }
        match parse_status(&reply) {
            Some(200..300) => Ok(()),
            Some(407) => Err(self.login_required()),
            Some(status) => Err(self.failure(format!("it answered {status}"))),
            None => Err(self.failure("it did not answer in HTTP")),
        }
    }

    /// Makes the failure for a proxy that has answered 407.
    pub(super) fn login_required(&self) -> Failure {
        self.failure("it wants a login; put USER:PASSWORD@ in the proxy's URL")
    }

    fn connect_request(&self, host: &Host, port: u16) -> Vec<u8> {
        let mut request =
            format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n").into_bytes();
        if let Some(login) = self.authorization() {
            request.extend([b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
        }
        request.extend(b"\r\n");
        request
    }

    fn failure(&self, reason: impl fmt::Display) -> Failure {
        Failure::unreachable(format!("the host's proxy {self} failed: {reason}"))
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let uri = self.0.uri();
        write!(f, "{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80))
    }
}

/// Returns the status of a reply, or `None` unless `reply` is a whole HTTP head.
fn parse_status(reply: &[u8]) -> Option<u16> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Response::new(&mut headers);
    match parsed.parse(reply) {
        Ok(httparse::Status::Complete(_)) => parsed.code,
        _ => None,
    }
}
