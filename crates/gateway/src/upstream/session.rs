//! A blocking HTTP client for a protocol that cofferdam speaks for the user, such as that of an
//! image registry. It goes through the host's proxy, trusts the host's CAs and checks each address.
//! Redirects and logins are left to the caller.

use std::{
    io::{self, Read},
    sync::Arc,
    time::Duration,
};

use audit::Event;
use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use hyper::{
    Method, Response,
    body::Incoming,
    header::{self, HeaderName, HeaderValue},
    http::request::Parts,
};
use policy::{Grant, Host, NetworkRules, Rule};
use tokio::{runtime::Runtime, time::timeout};
use url::Url;

use super::{
    client::new_runtime, fetch::USER_AGENT, proxy::Proxies, requester::Requester, sender::Upstream,
    trust::trusted_by_host,
};
use crate::{body::Upload, failure::Failure};

/// The longest wait for a reply to begin, and between its chunks. A mirror may be silent while it
/// fetches what it lacks.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_DRAINED_BYTES: u64 = 64 << 10;

/// A function that returns the CAs, in PEM, that count for one host and port alone.
pub type ExtraAuthorities = Box<dyn Fn(&Host, u16) -> Vec<u8> + Send + Sync>;

/// A pool of connections, which several threads may use at once. Once it is dropped, it has left
/// no thread running.
pub struct Session {
    upstream: Upstream,
    runtime: Runtime,
}

/// One GET, or with a `form` one POST.
pub struct Request<'a> {
    /// Where it goes.
    pub url: &'a Url,
    /// Whether the user named that server. Only then may it be private, or on the loopback.
    pub is_named: bool,
    /// The name and value of each header to add.
    pub headers: Vec<(&'static str, String)>,
    /// The body, URL-encoded.
    pub form: Option<String>,
}

/// Why a request got no reply.
#[derive(Debug)]
pub enum SendError {
    /// A `deny` rule or the check on addresses stopped it, for this reason.
    Refused(String),
    /// The server's certificate has this fault.
    UntrustedCertificate(String),
    /// It failed for this reason, and may work if it is tried again.
    Unreachable(String),
}

/// A reply whose head has come. Reading it gives the body.
pub struct Reply<'a> {
    runtime: &'a Runtime,
    response: Response<Incoming>,
    unread: Bytes,
}

impl Session {
    /// Makes a session that obeys the rules in `deny`.
    pub fn new(deny: Vec<Rule>, authorities: ExtraAuthorities) -> common::Result<Self> {
        let rules = Arc::new(NetworkRules { deny, ..NetworkRules::default() });
        let user = Arc::new(SessionUser { rules, authorities });
        let upstream = Upstream::new(user, Box::new(trusted_by_host), Proxies::from_environment());
        Ok(Self { upstream, runtime: new_runtime()? })
    }

    /// Sends a request, and waits for the head of the reply.
    pub fn send(&self, request: Request<'_>) -> Result<Reply<'_>, SendError> {
        let head = head_of(&request).ok_or_else(Failure::malformed_request)?;
        self.exchange(head, request)
    }

    /// Posts JSON to a server that the user has named, and returns the status of the reply.
    pub fn post_json(
        &self,
        url: &str,
        headers: &[(String, String)],
        json: String,
    ) -> Result<u16, SendError> {
        let url = Url::parse(url).map_err(|_| Failure::malformed_request())?;
        let request = Request { url: &url, is_named: true, headers: Vec::new(), form: Some(json) };
        let mut head = head_of(&request).ok_or_else(Failure::malformed_request)?;
        head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in headers {
            let (Ok(name), Ok(value)) = (name.parse::<HeaderName>(), value.parse()) else {
                return Err(SendError::Refused(
                    "a header has a character that HTTP forbids".into(),
                ));
            };
            head.headers.append(name, value);
        }
        let mut reply = self.exchange(head, request)?;
        // Once the reply has been read, the connection can be used again.
        let _ = io::copy(&mut reply.by_ref().take(MAX_DRAINED_BYTES), &mut io::sink());
        Ok(reply.status())
    }

    fn exchange(&self, head: Parts, request: Request<'_>) -> Result<Reply<'_>, SendError> {
        let grant = grant_for(&request, &head.method, &self.upstream.requester().rules())?;
        let mut upload = Upload::Buffered(request.form.unwrap_or_default().into());
        let sending = self.upstream.send(&grant, head, &mut upload);
        let sent = self.runtime.block_on(async { timeout(READ_TIMEOUT, sending).await });
        let response = sent.map_err(|_| SendError::Unreachable(silence()))??;
        Ok(Reply { runtime: &self.runtime, response, unread: Bytes::new() })
    }
}

impl Reply<'_> {
    /// Returns the status code.
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    /// Returns each value of a header that is plain text.
    pub fn headers(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.response.headers().get_all(name).iter().filter_map(|value| value.to_str().ok())
    }

    /// Returns the next chunk of the body, or `None` at its end.
    fn next_chunk(&mut self) -> io::Result<Option<Bytes>> {
        let body = self.response.body_mut();
        match self.runtime.block_on(async { timeout(READ_TIMEOUT, body.frame()).await }) {
            Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(error))) => Err(io::Error::other(Failure::from_error(&error).reason())),
            Ok(None) => Ok(None),
            Err(_) => Err(io::Error::other(silence())),
        }
    }
}

impl Read for Reply<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let Some(chunk) = self.next_chunk()? else { return Ok(0) };
            self.unread = chunk;
        }
        let length = buffer.len().min(self.unread.len());
        self.unread.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => Self::Refused(refusal.reason),
            Failure::UntrustedCertificate { fault, .. } => Self::UntrustedCertificate(fault),
            other => Self::Unreachable(other.reason().to_owned()),
        }
    }
}

fn silence() -> String {
    format!("it sent nothing for {} seconds", READ_TIMEOUT.as_secs())
}

/// The request is HTTP/1, so that downloads side by side each have a connection of their own.
fn head_of(request: &Request<'_>) -> Option<Parts> {
    let url = request.url;
    let has_login = !url.username().is_empty() || url.password().is_some();
    if has_login || !["http", "https"].contains(&url.scheme()) {
        return None;
    }
    let mut builder = hyper::Request::get(&url[..url::Position::AfterQuery])
        .header(header::USER_AGENT, USER_AGENT);
    if let Some(form) = &request.form {
        builder = builder
            .method(Method::POST)
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(header::CONTENT_LENGTH, form.len());
    }
    for (name, value) in &request.headers {
        builder = builder.header(*name, value);
    }
    let (head, ()) = builder.body(()).ok()?.into_parts();
    Some(head)
}

fn grant_for(
    request: &Request<'_>,
    method: &Method,
    rules: &NetworkRules,
) -> Result<Grant, Failure> {
    let url = request.url;
    let host = url.host_str().and_then(Host::parse).ok_or_else(Failure::malformed_request)?;
    let port = url.port_or_known_default().ok_or_else(Failure::malformed_request)?;
    let judged = policy::Request::new(method.as_str(), url.path());
    rules.check_request_denied(&host, port, &judged)?;
    if request.is_named {
        return Ok(Grant::named(host, port));
    }
    Ok(rules.grant_for_link(&host, port, &judged))
}

/// The user as a requester, with no log.
struct SessionUser {
    rules: Arc<NetworkRules>,
    authorities: ExtraAuthorities,
}

impl Requester for SessionUser {
    fn rules(&self) -> Arc<NetworkRules> {
        self.rules.clone()
    }

    /// The dialer asks this only about a server that the user has named.
    fn is_local_server(&self, _host: &Host, _port: u16) -> bool {
        true
    }

    fn extra_authorities(&self, host: &Host, port: u16) -> Vec<u8> {
        (self.authorities)(host, port)
    }

    fn record(&self, _event: Event) -> Result<(), Failure> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(url: &Url, is_named: bool) -> Request<'_> {
        Request { url, is_named, headers: Vec::new(), form: None }
    }

    #[test]
    fn only_a_named_server_may_be_private_and_none_may_be_a_metadata_service() {
        let rules = NetworkRules::default();
        let url = Url::parse("https://images.test/v2/").unwrap();
        for (address, if_named, if_not) in [
            ("203.0.113.7", true, true),
            ("10.0.0.1", true, false),
            ("::ffff:192.168.0.1", true, false),
            ("169.254.169.254", false, false),
            ("127.0.0.1", false, false),
        ] {
            for (is_named, expected) in [(true, if_named), (false, if_not)] {
                let grant = grant_for(&request(&url, is_named), &Method::GET, &rules).unwrap();
                let checked = rules.check_address(&grant, address.parse().unwrap(), &[]);
                assert_eq!(checked.is_ok(), expected, "{address} {is_named}");
            }
        }
    }

    #[test]
    fn a_url_with_a_login_or_another_scheme_is_not_sent() {
        for text in ["https://a@images.test/", "https://:b@images.test/", "ftp://images.test/"] {
            assert!(head_of(&request(&Url::parse(text).unwrap(), true)).is_none(), "{text}");
        }
    }
}
