//! The gateway's own requests to registries.

use std::{
    io::Write,
    sync::{Arc, LazyLock},
    time::Duration,
};

use audit::Event;
use bytes::Bytes;
use common::Context;
use http_body_util::BodyExt;
use hyper::{
    Request, Response, StatusCode, Version,
    header::{self, HeaderValue},
};
use policy::{Grant, Host};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use url::Url;

use super::{Source, host_of};
use crate::{
    http::{Body, Upload, inflated},
    state::{Failure, State},
};

/// What the log calls a registry's credential.
pub(super) const LOGIN: &str = "registry";
/// For a reply to begin, and between its chunks.
const PATIENCE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 5;
const LARGEST_DOCUMENT: usize = 128 << 20;
/// How many documents over each size may be in memory at once.
const TIERS: [(usize, usize); 2] = [(256 << 10, 12), (4 << 20, 2)];
static TURNS: LazyLock<[Arc<Semaphore>; 2]> =
    LazyLock::new(|| TIERS.map(|(_, most)| Arc::new(Semaphore::new(most))));

/// Leave to hold a document in memory.
#[derive(Default)]
pub(super) struct Turn {
    tiers: usize,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Turn {
    async fn grow_to(&mut self, bytes: usize) {
        let tiers = TIERS.iter().filter(|(over, _)| bytes > *over).count();
        if tiers > self.tiers {
            *self = Self { tiers, _permit: TURNS[tiers - 1].clone().acquire_owned().await.ok() };
        }
    }
}

pub(super) struct Document {
    pub bytes: Bytes,
    /// After any redirects.
    pub url: Url,
    pub turn: Turn,
}

impl Source<'_> {
    /// A login goes only to the registry's own host and port, over TLS.
    pub(super) fn login_for(&self, url: &Url) -> Option<HeaderValue> {
        let login =
            self.registry.login.as_ref().filter(|_| {
                url.scheme() == "https" && url.origin() == self.registry.url.origin()
            })?;
        let mut value = HeaderValue::from_str(login.expose()).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    pub(super) async fn get(
        &self,
        url: Url,
        accept: Option<&'static str>,
    ) -> Result<(Response<Body>, Url), Failure> {
        get(self.state, url, accept, |url| self.login_for(url)).await
    }

    /// From the cache if it was fetched in the last few minutes, and `check` passed it then.
    pub(super) async fn document<T>(
        &self,
        url: Url,
        accept: &'static str,
        check: impl Fn(&Document) -> Result<T, Failure>,
    ) -> Result<(Document, T), Failure> {
        let (store, login) =
            (&self.packages.store, self.registry.login.as_ref().map_or("", |login| login.expose()));
        destination(self.state, &url)?;
        let key = format!("{url} {accept} {login}");
        if let Some(stored) = store.fresh_document(&key) {
            let mut turn = Turn::default();
            turn.grow_to(stored.size as usize).await;
            if let Some(document) = stored.read().map(|(url, bytes)| Document { bytes, url, turn })
                && let Ok(checked) = check(&document)
            {
                return Ok((document, checked));
            }
        }
        let (reply, url) = self.get(url, Some(accept)).await?;
        let (mut head, body) = reply.into_parts();
        let (mut body, mut bytes, mut turn) =
            (inflated(&mut head.headers, body)?, Vec::new(), Turn::default());
        while let Some(chunk) = next_chunk(&mut body).await? {
            if bytes.len() + chunk.len() > LARGEST_DOCUMENT {
                return Err(Failure::Unreachable("the registry's metadata is over 128 MiB".into()));
            }
            turn.grow_to(bytes.len() + chunk.len()).await;
            bytes.extend_from_slice(&chunk);
        }
        let bytes = self
            .state
            .vault
            .scrubber()
            .push(bytes.into(), true)
            .map_err(|error| Failure::broken(&error))?;
        let document = Document { bytes, url, turn };
        let checked = check(&document)?;
        store.keep_document(
            &key,
            &document.url,
            &document.bytes,
            self.state.settings().packages.cache_size().0,
        );
        Ok((document, checked))
    }
}

/// `deny` rules bind the gateway's own requests too.
fn destination(state: &State, url: &Url) -> Result<(Host, u16), Failure> {
    let is_web = ["http", "https"].contains(&url.scheme()) && url.username().is_empty();
    let (host, port) =
        host_of(url).zip(url.port_or_known_default()).filter(|_| is_web).ok_or_else(unusable)?;
    let request = policy::Request::new("GET", url.path());
    state.settings().rules.check_request_denied(&host, port, &request)?;
    Ok((host, port))
}

/// Follows redirects. Anything but a 200 is a failure. With `accept`, the reply may be compressed.
async fn get(
    state: &State,
    mut url: Url,
    accept: Option<&'static str>,
    login_for: impl Fn(&Url) -> Option<HeaderValue>,
) -> Result<(Response<Body>, Url), Failure> {
    for _ in 0..=MOST_REDIRECTS {
        let (host, port) = destination(state, &url)?;
        url.set_fragment(None);
        let request = Request::get(url.as_str())
            .version(Version::HTTP_2)
            .header(header::USER_AGENT, crate::USER_AGENT);
        let request = request
            .header(header::ACCEPT, accept.unwrap_or("*/*"))
            .header(header::ACCEPT_ENCODING, accept.map_or("identity", |_| "gzip"));
        let (mut head, ()) = request.body(()).map_err(|_| unusable())?.into_parts();
        head.headers.extend(login_for(&url).map(|login| (header::AUTHORIZATION, login)));

        let credential = head.headers.contains_key(header::AUTHORIZATION).then(|| LOGIN.to_owned());
        state.record(Event::Request {
            host: host.to_string(),
            port,
            method: "GET".into(),
            path: url.path().into(),
            credential,
        })?;
        let (grant, mut nothing) = (Grant::named(host, port), Upload::Held(Bytes::new()));
        let reply = timeout(PATIENCE, state.pool.send(&grant, head, &mut nothing, state))
            .await
            .map_err(|_| too_slow())??;
        let location = reply.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
        match (reply.status(), location) {
            (StatusCode::OK, _) => {
                return Ok((
                    reply.map(|body| body.map_err(std::io::Error::other).boxed_unsync()),
                    url,
                ));
            }
            (status, Some(location)) if status.is_redirection() => {
                url = url.join(location).map_err(|_| unusable())?
            }
            (status, _) => return Err(failure_of(status)),
        }
    }
    Err(Failure::Unreachable("the registry redirects without end".into()))
}

fn failure_of(status: StatusCode) -> Failure {
    match status.as_u16() {
        404 | 410 => {
            Failure::Answered(StatusCode::NOT_FOUND, "the registry does not have it".into())
        }
        // As a 401 it would make the client ask for a password.
        401 | 403 => Failure::Answered(
            StatusCode::FORBIDDEN,
            format!("the registry answered {status}; check your login for it on the host"),
        ),
        429 => Failure::Answered(status, "the registry is limiting the rate of requests".into()),
        500.. => Failure::Answered(status, format!("the registry answered {status}")),
        _ => Failure::Unreachable(format!("the registry answered {status}")),
    }
}

fn unusable() -> Failure {
    Failure::Unreachable("the registry gives a URL that cannot be used".into())
}

fn too_slow() -> Failure {
    Failure::Unreachable(format!("the registry sent nothing for {} seconds", PATIENCE.as_secs()))
}

pub(super) async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, Failure> {
    let frame = timeout(PATIENCE, body.frame()).await.map_err(|_| too_slow())?.transpose();
    let frame = frame.map_err(|error| {
        Failure::Unreachable(format!("the registry's reply broke off: {error}"))
    })?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// For the user, not for a sandbox.
pub(crate) async fn download(state: &State, url: Url, mut into: impl Write) -> Result<(), Failure> {
    let mut body = get(state, url, None, |_| None).await?.0.into_body();
    while let Some(chunk) = next_chunk(&mut body).await? {
        into.write_all(&chunk).cannot("save the download")?;
    }
    Ok(())
}
