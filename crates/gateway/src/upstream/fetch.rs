//! Requests that the gateway writes itself, to a server that the user has named and to wherever that
//! server's replies lead.

use std::time::Duration;

use audit::Event;
use bytes::Bytes;
use ecosystems::config::PathLogin;
use http_body_util::BodyExt;
use hyper::{
    Method, Request, Response, StatusCode, Version,
    header::{self, HeaderValue},
    http::request::Parts,
};
use policy::{Grant, Host};
use secrets::Secret;
use tokio::time::timeout;
use url::Url;

use super::sender::Upstream;
use crate::{
    body::{self, Body, Upload},
    failure::Failure,
};

/// The `User-Agent` of cofferdam's own requests.
pub(crate) const USER_AGENT: &str = concat!("cofferdam/", env!("CARGO_PKG_VERSION"));
/// The longest wait for a reply to begin, and between its chunks.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;
const JSON: &str = "application/json";

/// Makes requests to one server that the user has named. Every request is logged, and `deny` rules
/// apply to it.
pub(crate) struct Fetcher<'a> {
    /// The connections to use.
    pub upstream: &'a Upstream,
    /// The word for the server in messages, and for its login in the log, such as "registry".
    pub noun: &'static str,
    /// The URL that the user gave.
    pub home: &'a Url,
    /// The whole value of an `Authorization` header for that URL.
    pub login: Option<&'a Secret>,
}

/// How a URL is asked for. The default is a plain GET.
#[derive(Default)]
pub(crate) struct Query<'a> {
    pub method: Method,
    /// The value of the `Accept` header. With one, the reply may be compressed.
    pub accept: Option<&'static str>,
    /// A login for the URL that the user gave, which goes in the path.
    pub path_login: Option<&'a PathLogin>,
}

impl Fetcher<'_> {
    /// Sends a GET and follows redirects. Also returns the URL that answered. Any status but 200 is
    /// a failure. With `accept`, the reply may be compressed.
    pub(crate) async fn get(
        &self,
        url: Url,
        accept: Option<&'static str>,
    ) -> Result<(Response<Body>, Url), Failure> {
        self.read(url, &Query { accept, ..Query::default() }).await
    }

    /// Does the same as [`Self::get`], for any query that only reads.
    pub(crate) async fn read(
        &self,
        mut url: Url,
        query: &Query<'_>,
    ) -> Result<(Response<Body>, Url), Failure> {
        for _ in 0..=MAX_REDIRECTS {
            url.set_fragment(None);
            let reply = self.send(&url, query, None).await?;
            let status = reply.status();
            if status == StatusCode::OK {
                return Ok((reply, url));
            }
            let location = reply.headers().get(header::LOCATION).map(HeaderValue::to_str);
            match location {
                Some(Ok(location)) if status.is_redirection() => {
                    url = url.join(location).map_err(|_| self.unusable_url())?;
                }
                _ => return Err(self.status_failure(status)),
            }
        }
        Err(Failure::unreachable(format!("the {} redirects without end", self.noun)))
    }

    /// Sends a POST, and follows no redirect. Any status but 200 is a failure.
    pub(crate) async fn post_json(
        &self,
        url: &Url,
        json: String,
    ) -> Result<Response<Body>, Failure> {
        let query = Query { method: Method::POST, accept: Some(JSON), path_login: None };
        let reply = self.send(url, &query, Some(json)).await?;
        if reply.status() != StatusCode::OK {
            return Err(self.status_failure(reply.status()));
        }
        Ok(reply)
    }

    /// Returns the next chunk of a reply's body, or `None` at its end.
    pub(crate) async fn next_chunk(&self, body: &mut Body) -> Result<Option<Bytes>, Failure> {
        next_chunk(body, self.noun).await
    }

    /// Returns the grant for a request, or fails if its URL is unusable or a `deny` rule covers it.
    pub(crate) fn authorize(&self, method: &Method, url: &Url) -> Result<Grant, Failure> {
        let is_web = ["http", "https"].contains(&url.scheme()) && url.username().is_empty();
        if !is_web {
            return Err(self.unusable_url());
        }
        let host = url.host_str().and_then(Host::parse).ok_or_else(|| self.unusable_url())?;
        let port = url.port_or_known_default().ok_or_else(|| self.unusable_url())?;
        let request = policy::Request::new(method.as_str(), url.path());
        let rules = self.upstream.requester().rules();
        rules.check_request_denied(&host, port, &request)?;

        // Replies are not trusted, so only the user's own host and port count as named by the user.
        if url.host() == self.home.host() && Some(port) == self.home.port_or_known_default() {
            return Ok(Grant::named(host, port));
        }
        Ok(rules.grant_for_link(&host, port, &request))
    }

    /// Makes the failure for a URL from the server that cannot be fetched.
    pub(crate) fn unusable_url(&self) -> Failure {
        Failure::unreachable(format!("the {} gives a URL that cannot be used", self.noun))
    }

    /// Sends one request, with `json` as its body.
    async fn send(
        &self,
        url: &Url,
        query: &Query<'_>,
        json: Option<String>,
    ) -> Result<Response<Body>, Failure> {
        let method = &query.method;
        let grant = self.authorize(method, url)?;
        let private_url = self.with_path_login(url, query);
        let sent_url = private_url.as_ref().unwrap_or(url);
        let mut head = self.head(method, sent_url, query.accept, json.as_deref())?;
        let mut credential = private_url.as_ref().map(|_| self.noun.to_owned());
        if let Some(login) = self.login_for(url) {
            head.headers.insert(header::AUTHORIZATION, login);
            credential = Some(self.noun.to_owned());
        }
        self.upstream.requester().record(Event::Request {
            host: grant.host.to_string(),
            port: grant.port,
            method: method.to_string(),
            path: url.path().into(),
            credential,
        })?;

        let mut upload = Upload::Buffered(json.unwrap_or_default().into());
        match timeout(READ_TIMEOUT, self.upstream.send(&grant, head, &mut upload)).await {
            Ok(reply) => Ok(reply?.map(body::from_incoming)),
            Err(_) => Err(timed_out(self.noun)),
        }
    }

    fn head(
        &self,
        method: &Method,
        url: &Url,
        accept: Option<&'static str>,
        json: Option<&str>,
    ) -> Result<Parts, Failure> {
        let mut request = Request::builder()
            .method(method)
            .uri(url.as_str())
            .version(Version::HTTP_2)
            .header(header::USER_AGENT, USER_AGENT)
            .header(header::ACCEPT, accept.unwrap_or("*/*"))
            .header(header::ACCEPT_ENCODING, if accept.is_some() { "gzip" } else { "identity" });
        if let Some(json) = json {
            request = request
                .header(header::CONTENT_TYPE, JSON)
                .header(header::CONTENT_LENGTH, json.len());
        }
        let (head, ()) = request.body(()).map_err(|_| self.unusable_url())?.into_parts();
        Ok(head)
    }

    /// A login goes only to the host and port that the user gave, and only over TLS.
    fn may_get_login(&self, url: &Url) -> bool {
        url.scheme() == "https" && url.origin() == self.home.origin()
    }

    /// Returns the URL with the query's login in its path, if it is beneath the one that the user gave.
    fn with_path_login(&self, url: &Url, query: &Query<'_>) -> Option<Url> {
        if !self.may_get_login(url) || !url.path().starts_with(self.home.path()) {
            return None;
        }
        query.path_login?.add_to(url)
    }

    fn login_for(&self, url: &Url) -> Option<HeaderValue> {
        if !self.may_get_login(url) {
            return None;
        }
        let mut value = HeaderValue::from_str(self.login?.expose()).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    fn status_failure(&self, status: StatusCode) -> Failure {
        let noun = self.noun;
        match status.as_u16() {
            404 | 410 => {
                Failure::ErrorStatus(StatusCode::NOT_FOUND, format!("the {noun} does not have it"))
            }
            401 | 403 => Failure::ErrorStatus(
                status,
                format!("the {noun} answered {status}; check your login for it on the host"),
            ),
            429 => {
                Failure::ErrorStatus(status, format!("the {noun} is limiting the rate of requests"))
            }
            405 | 500.. => Failure::ErrorStatus(status, format!("the {noun} answered {status}")),
            _ => Failure::unreachable(format!("the {noun} answered {status}")),
        }
    }
}

/// Returns the next chunk of a reply's body, or `None` at its end. `noun` is the word for the server.
pub(crate) async fn next_chunk(body: &mut Body, noun: &str) -> Result<Option<Bytes>, Failure> {
    match timeout(READ_TIMEOUT, body.frame()).await {
        Ok(Some(Ok(frame))) => Ok(Some(frame.into_data().unwrap_or_default())),
        Ok(Some(Err(error))) => {
            Err(Failure::unreachable(format!("the {noun}'s reply broke off: {error}")))
        }
        Ok(None) => Ok(None),
        Err(_) => Err(timed_out(noun)),
    }
}

fn timed_out(noun: &str) -> Failure {
    let seconds = READ_TIMEOUT.as_secs();
    Failure::unreachable(format!("the {noun} sent nothing for {seconds} seconds"))
}
