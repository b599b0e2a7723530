//! Reads from one repository, and logs in when the registry asks for that.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use common::locked;
use hyper::{Method, Response, StatusCode, header};
use policy::Grant;
use secrets::Secret;
use url::Url;

use super::transport::{Call, Transport, read_document};
use crate::{
    blocking::run_blocking,
    body::Body,
    failure::Failure,
    upstream::registry_auth::{Challenge, Login, NextStep, TokenRequest, read_token},
};

/// The sandbox chooses the names, so past this many repositories all are forgotten.
const MAX_REMEMBERED: usize = 256;

/// A repository's URL, and whether the user's login may be used there.
type Key = (String, bool);

/// What one sandbox's pulls remember about each repository.
#[derive(Default)]
pub(super) struct Repositories {
    states: Mutex<HashMap<Key, Arc<Mutex<State>>>>,
    /// Only one credential helper runs at a time, since it may prompt the user.
    login_search: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub(super) struct State {
    access: Option<Access>,
    /// The last tag that was looked up, and the digest that it stood for.
    pub last_tag: Option<(String, String)>,
}

/// The `Authorization` header that met the last challenge.
#[derive(Clone)]
struct Access {
    header: Secret,
    has_login: bool,
}

/// One repository, for one request of the sandbox's.
pub(super) struct Repository<'a> {
    pub transport: Transport<'a>,
    pub name: &'a str,
    pub state: Arc<Mutex<State>>,
    all: &'a Repositories,
    /// Why the user's login is not used there, if it is not.
    no_login: Option<&'static str>,
}

impl Repositories {
    pub(super) fn open<'a>(&'a self, transport: Transport<'a>, name: &'a str) -> Repository<'a> {
        let no_login = reason_against_login(&transport.home, &transport.grant);
        let origin = transport.home.origin().ascii_serialization();
        let mut states = locked(&self.states);
        if states.len() >= MAX_REMEMBERED {
            states.clear();
        }
        let state = states.entry((format!("{origin}/{name}"), no_login.is_none())).or_default();
        Repository { transport, name, state: state.clone(), all: self, no_login }
    }
}

impl Repository<'_> {
    /// Asks for the URL that the sandbox asked for. Any status but 200 is a failure.
    pub(super) async fn read(
        &self,
        method: Method,
        accept: Option<String>,
    ) -> Result<Response<Body>, Failure> {
        let call = Call { accept, ..Call::new(method, self.transport.home.clone()) };
        let access = locked(&self.state).access.clone();
        let mut answer = self.transport.send(with_access(call.clone(), access)).await?;
        // A token may also run out during a pull. A server that a redirect led to has no say in
        // where the login goes.
        if answer.is_from_first_server
            && let Some(challenge) = challenge_in(&answer.reply)
        {
            let login = self.find_login().await;
            let known = login.as_ref().ok().and_then(Option::as_ref);
            let Some(header) = self.meet(&challenge, known).await? else {
                return Err(self.denied(&login));
            };
            let access = Access { header, has_login: known.is_some() };
            locked(&self.state).access = Some(access.clone());
            answer = self.transport.send(with_access(call, Some(access))).await?;
            if answer.reply.status() == StatusCode::UNAUTHORIZED {
                return Err(self.denied(&login));
            }
        }
        match answer.reply.status() {
            StatusCode::OK => Ok(answer.reply),
            status => Err(status_failure(status)),
        }
    }

    /// Returns the header that was last sent, which no reply may carry inside.
    pub(super) fn authorization(&self) -> Option<Secret> {
        locked(&self.state).access.as_ref().map(|access| access.header.clone())
    }

    /// If this fails, the pull goes on with no login, since the image may be public.
    async fn find_login(&self) -> Result<Option<Login>, Failure> {
        if self.no_login.is_some() {
            return Ok(None);
        }
        let _turn = self.all.login_search.lock().await;
        let services = self.transport.context.host_services.clone();
        let (grant, name) = (self.transport.grant.clone(), self.name.to_owned());
        run_blocking(move || services.registry_login(&grant.host, grant.port, &name)).await
    }

    /// Returns the `Authorization` header that meets a challenge, if there is one to be had.
    async fn meet(
        &self,
        challenge: &Challenge,
        login: Option<&Login>,
    ) -> Result<Option<Secret>, Failure> {
        let faulty = |fault: &str| Failure::unreachable(format!("its token service {fault}"));
        let TokenRequest { url, authorization, form } =
            match NextStep::after(challenge, self.name, login) {
                NextStep::Authorize(header) => return Ok(Some(header)),
                NextStep::GiveUp => return Ok(None),
                NextStep::Malformed => return Err(faulty("has no URL")),
                NextStep::FetchToken(request) => request,
            };
        let method = if form.is_some() { Method::POST } else { Method::GET };
        let call =
            Call { authorization, form, has_login: login.is_some(), ..Call::new(method, url) };
        let reply = self.transport.send(call).await?.reply;
        match reply.status().as_u16() {
            200 => {
                let document = read_document(reply.into_body()).await?;
                read_token(&document).map(Some).ok_or_else(|| faulty("gave no token"))
            }
            400 | 401 | 403 | 404 => Ok(None),
            status => Err(faulty(&format!("answered {status}"))),
        }
    }

    /// Registries give the same answer for a private repository as for one that does not exist.
    fn denied(&self, login: &Result<Option<Login>, Failure>) -> Failure {
        let log_in = "the user can run `docker login` for it outside the sandbox";
        let rest = match login {
            Ok(Some(_)) => format!("refuses the user's login for it; {log_in}"),
            Ok(None) => format!("wants a login for it; {}", self.no_login.unwrap_or(log_in)),
            Err(failure) => format!("wants a login for it; {}", failure.reason()),
        };
        let reason = format!("the registry does not have {}, or {rest}", self.name);
        Failure::ErrorStatus(StatusCode::FORBIDDEN, reason)
    }
}

/// Says why the user's login is not used for a request, if it is not.
fn reason_against_login(url: &Url, grant: &Grant) -> Option<&'static str> {
    if url.scheme() != "https" {
        return Some("a login is never sent without TLS");
    }
    grant.is_for_any_host().then_some("a login is sent only to a registry that a rule names")
}

/// Returns the way to log in that a reply demands, if it demands one.
pub(super) fn challenge_in(reply: &Response<Body>) -> Option<Challenge> {
    let headers = reply.headers().get_all(header::WWW_AUTHENTICATE).iter();
    let challenge = Challenge::best(headers.filter_map(|value| value.to_str().ok()));
    challenge.filter(|_| reply.status() == StatusCode::UNAUTHORIZED)
}

fn with_access(call: Call, access: Option<Access>) -> Call {
    let Some(Access { header, has_login }) = access else { return call };
    Call { authorization: Some(header), has_login, ..call }
}

/// The body of an error could echo the login, so only its status is passed on.
fn status_failure(status: StatusCode) -> Failure {
    match status.as_u16() {
        404 => Failure::ErrorStatus(status, "the registry does not have it".into()),
        429 => Failure::ErrorStatus(status, "the registry is limiting the rate of requests".into()),
        400.. => Failure::ErrorStatus(status, format!("the registry answered {status}")),
        _ => Failure::unreachable(format!("the registry answered {status}")),
    }
}

#[cfg(test)]
mod tests {
    use policy::{Host, NetworkRules, Request, Verdict};

    use super::*;

    #[test]
    fn the_login_goes_only_over_tls_to_a_registry_that_a_rule_names() {
        let host = Host::parse("images.example.com").unwrap();
        for (rule, scheme, port, gets_login) in [
            ("images.example.com", "https", 443, true),
            ("*.example.com", "https", 443, true),
            ("images.example.com", "http", 80, false),
            ("*", "https", 443, false),
        ] {
            let rules = NetworkRules { allow: vec![rule.parse().unwrap()], ..Default::default() };
            let verdict = rules.check_request(&host, port, &Request::new("GET", "/v2/"));
            let Verdict::Allow(grant, _) = verdict else { panic!("{verdict:?}") };
            let url = format!("{scheme}://{host}/v2/").parse().unwrap();
            assert_eq!(reason_against_login(&url, &grant).is_none(), gets_login, "{rule} {scheme}");
        }
    }
}
