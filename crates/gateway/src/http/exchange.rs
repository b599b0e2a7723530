//! One request from the sandbox, and its reply.
//!
//! The steps are in the order of this file: `receive`, `check`, `authorize`, `buffer` if the body has
//! to be read, `send`, and last either `finish` or `fail`.

use std::{sync::Arc, time::Duration};

use audit::Event;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{
    Method, Response, StatusCode, Uri, Version,
    body::{Body as _, Incoming},
    header::{self, HeaderValue},
    http::request::Parts,
    upgrade::OnUpgrade,
};
use policy::{Grant, NetworkRules, Request, Rule, UPGRADE};
use secrets::{CredentialValue, SecretScanner};
use tokio::time::timeout;

use super::{
    buffering::{self, Buffer},
    compression::Coding,
    git_fetch, head,
    limits::{Limits, Permit},
    reply::{self, ErrorFormat, Reply},
    scanned_body::scan_body,
    scrub::scrub_reply,
    status_line,
    upgrade::{self, UpgradeRelay},
    web,
    websocket::{MessageCheck, MessageGate},
};
use crate::{
    body::{self, Upload},
    context::{approval, caller::Caller},
    credentials::{injection::Injection, leak_guard::LeakGuard},
    failure::Failure,
    upstream::sender::Upstream,
};

/// How long the body of a failed request is read, to log the secrets that it would have carried.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

/// A request on its way through the gateway.
pub(crate) struct Exchange<'a> {
    /// The connection on which it came.
    pub caller: &'a Arc<Caller>,
    /// The way to real servers.
    pub upstream: &'a Upstream,
    /// Its head. It keeps its placeholders; a credential's real value goes only into a copy.
    pub head: Parts,
    /// Its method and path, in the form in which rules judge them.
    pub request: Request,
    /// Its body.
    pub upload: Upload,
    /// The log's name for a login of the host's, if a handler has given the request one.
    pub host_login: Option<&'static str>,
    /// The form in which a failure is explained to the client.
    pub error_format: ErrorFormat,
    limits: &'a Limits,
    leak_guard: Arc<LeakGuard>,
    injection: Injection<'a>,
    /// The client's connection, if the request asks to change protocol.
    client_upgrade: Option<OnUpgrade>,
    message_check: Option<Box<dyn MessageCheck>>,
    request_permits: Vec<Permit>,
    /// Whether it counts as active already. A handler that has authorised it may leave it to the next.
    is_active: bool,
    buffer_permit: Option<Permit>,
}

impl<'a> Exchange<'a> {
    /// Takes in a request whose head has arrived.
    pub(crate) fn receive(
        incoming: hyper::Request<Incoming>,
        caller: &'a Arc<Caller>,
        upstream: &'a Upstream,
        limits: &'a Limits,
    ) -> Self {
        let (mut head, body) = incoming.into_parts();
        let offered_upgrade = head.extensions.remove::<OnUpgrade>();
        let client_upgrade =
            if head::requested_upgrade(&head).is_some() { offered_upgrade } else { None };
        let is_upgrade = client_upgrade.is_some() && head.method == Method::GET;
        let method = if is_upgrade { UPGRADE } else { head.method.as_str() };
        let request = Request::new(method, head.uri.path());
        let error_format = ErrorFormat::for_client(&head.headers);
        Self {
            caller,
            upstream,
            head,
            leak_guard: LeakGuard::new(caller, &request),
            request,
            upload: Upload::Streaming(body::from_incoming(body)),
            host_login: None,
            error_format,
            limits,
            injection: Injection::default(),
            client_upgrade,
            message_check: None,
            request_permits: Vec::new(),
            is_active: false,
            buffer_permit: None,
        }
    }

    /// Makes the checks that every request must pass whatever the rules say, and normalises the head.
    pub(crate) async fn check(&mut self) -> Result<(), Failure> {
        self.request_permits.push(self.limits.open_request()?);
        head::check(&self.head, self.caller)?;
        self.scan_head()?;
        head::normalise(&mut self.head, &self.request, self.caller)?;

        // A POST counts as a read if all of it is git's fetch. Any other POST stays a POST.
        if self.request.may_be_git_fetch() && git_fetch::is_fetch_head(&self.head) {
            let body = self.buffer_decompressed().await?;
            if git_fetch::is_fetch_body(&body) {
                self.request.confirm_git_fetch();
            }
        }
        Ok(())
    }

    fn scan_head(&self) -> Result<(), Failure> {
        let scanner = self.leak_guard.scanner();
        if !scanner.is_idle() {
            let text = head::to_text(&self.head, self.caller);
            scanner.scan_whole(&text).map_err(|error| Failure::from_error(&error))?;
        }
        Ok(())
    }

    /// Returns the grant to send the request, once the rules or the user have allowed it and its
    /// credentials. `extra_rule` is one more rule that allows it.
    pub(crate) async fn authorize(&mut self, extra_rule: Option<&Rule>) -> Result<Grant, Failure> {
        let grant = match self.web_grant() {
            Some(grant) if extra_rule.is_none() => {
                Box::pin(self.rewrite_as_web_read()).await?;
                grant
            }
            _ => self.authorize_by_rules(extra_rule).await?,
        };
        if !self.is_active {
            self.request_permits.push(self.limits.activate_request().await);
            self.is_active = true;
        }
        Ok(grant)
    }

    /// Returns the grant that `--web` gives, if it is on and no rule covers the request.
    pub(crate) fn web_grant(&self) -> Option<Grant> {
        let Caller { context, host, port, .. } = &**self.caller;
        let grant = context.settings().rules.web_grant(host, *port, &self.request)?;
        let overrides = head::method_overrides(&self.head);
        let only_reads = overrides.iter().all(|method| Request::new(method, "/").only_reads());
        only_reads.then_some(grant)
    }

    /// Replaces the request with one of the gateway's own, and charges that to the budget.
    async fn rewrite_as_web_read(&mut self) -> Result<(), Failure> {
        let caller: &Caller = self.caller;
        // No credential is for a request that no rule covers, so this refuses any use of one.
        self.injection = Injection::plan(&mut self.head, &self.request, caller)?;
        if common::walls::is_disabled("web") {
            return Ok(());
        }
        // A body of stated length is refused without being read.
        if let Upload::Streaming(body) = &self.upload {
            let stated_bytes = body.size_hint().lower() as usize;
            web::screening::check(&self.head, &self.request, stated_bytes, caller)?;
        }
        let body = self.buffer().await?;
        web::screening::check(&self.head, &self.request, body.len(), caller)?;

        let head = web::request::new_head(&self.head, &body);
        let line = format!("{} {}", head.method, head.uri);
        web::budget::charge(caller, web::request::cost(&head, &body), &line).await?;
        self.head = head;

        // A placeholder in a header that has been dropped must not be logged as sent.
        self.leak_guard.forget_placeholders();
        self.scan_head()?;
        self.leak_guard.scanner().scan_whole(&body).map_err(|error| Failure::from_error(&error))?;
        Ok(())
    }

    async fn authorize_by_rules(&mut self, extra_rule: Option<&Rule>) -> Result<Grant, Failure> {
        let uri = self.head.uri.clone();
        // A server may obey a method from a header or the query, so each must be allowed as well.
        for method in head::method_overrides(&self.head) {
            let overridden = Request::new(&method, self.request.path());
            self.authorize_as(&overridden, &uri, extra_rule).await?;
        }
        self.authorize_as(&self.request.clone(), &uri, extra_rule).await
    }

    async fn authorize_as(
        &mut self,
        request: &Request,
        uri: &Uri,
        extra_rule: Option<&Rule>,
    ) -> Result<Grant, Failure> {
        let caller: &Caller = self.caller;
        if self.host_login.is_none() {
            self.injection = Injection::plan(&mut self.head, request, caller)?;
        }
        let describe = || format!("{} {uri}", request.method);
        let judge = |rules: &NetworkRules| {
            rules.check_request_with(&caller.host, caller.port, request, extra_rule)
        };
        approval::authorize(caller, describe, judge).await
    }

    /// Reads the whole body into memory, checks it for secrets, and returns it.
    pub(crate) async fn buffer(&mut self) -> Result<Bytes, Failure> {
        if let Upload::Buffered(bytes) = &self.upload {
            return Ok(bytes.clone());
        }
        let buffer = buffering::read_whole(self.upload.take(), self.limits).await?;
        self.replace_body(buffer)
    }

    /// Buffers the body and undoes its compression. The result replaces the client's body, so that
    /// the server reads the very bytes that were judged.
    pub(crate) async fn buffer_decompressed(&mut self) -> Result<Bytes, Failure> {
        let body = self.buffer().await?;
        let coding = match Coding::from_headers(&self.head.headers)? {
            Some(coding) if !body.is_empty() => coding,
            _ => return Ok(body),
        };
        let buffer = buffering::decompress_whole(&body, coding, self.limits).await?;
        let plain = self.replace_body(buffer)?;
        self.head.headers.remove(header::CONTENT_ENCODING);
        self.head.headers.remove(header::TRANSFER_ENCODING);
        self.head.headers.insert(header::CONTENT_LENGTH, plain.len().into());
        Ok(plain)
    }

    fn replace_body(&mut self, buffer: Buffer) -> Result<Bytes, Failure> {
        let scanned = self.leak_guard.scanner().push(buffer.bytes, true);
        let bytes = scanned.map_err(|error| Failure::from_error(&error))?;
        self.buffer_permit = buffer.permit;
        self.upload = Upload::Buffered(bytes.clone());
        Ok(bytes)
    }

    /// Has `check` judge each message from the client, if the connection becomes a WebSocket.
    pub(crate) fn check_messages_with(&mut self, check: Box<dyn MessageCheck>) {
        self.message_check = Some(check);
    }

    /// Asks the server not to compress its reply.
    pub(crate) fn request_uncompressed_reply(&mut self) {
        self.head.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        self.head.headers.remove("grpc-accept-encoding");
    }

    /// Sends the request with its real credentials, and returns the reply with secrets scrubbed out.
    pub(crate) async fn send(&mut self, grant: &Grant) -> Result<Reply, Failure> {
        let context = &self.caller.context;
        self.scan_upload().await?;

        let must_scrub = self.host_login.is_some()
            || self.injection.host_may_echo()
            || context.vault.has_login_for(&self.caller.host);
        if must_scrub {
            self.request_uncompressed_reply();
        }
        // An extension would compress a WebSocket's messages, which then could not be read.
        if must_scrub || self.message_check.is_some() || !self.leak_guard.scanner().is_idle() {
            self.head.headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
        }

        let values = self.injection.values(context, &[]).await?;
        self.log_request()?;
        let mut reply = self.send_with_values(grant, &values).await?;
        if self.injection.was_rejected(reply.status(), reply.headers()) {
            let renewed = self.injection.values(context, &values).await?;
            if renewed != values && self.upload.buffered().is_some() {
                reply = self.send_with_values(grant, &renewed).await?;
            }
        }

        let mut scrubber = None;
        if must_scrub && !common::walls::is_disabled("scrubber") {
            scrubber = Some(context.vault.scrubber());
        }
        self.prepare_reply(reply, scrubber).await
    }

    /// Puts the body under the leak guard. A small body is checked whole before anything is sent, and
    /// can be sent again. A large one is checked as it passes.
    async fn scan_upload(&mut self) -> Result<(), Failure> {
        let Upload::Streaming(body) = &self.upload else { return Ok(()) };
        if buffering::is_small(body) || self.injection.needs_whole_body(&self.head) {
            self.buffer().await?;
        } else {
            let scanned = scan_body(self.upload.take(), self.leak_guard.scanner());
            self.upload = Upload::Streaming(scanned);
        }
        Ok(())
    }

    /// Logs that the request is being sent. A handler that does not call `send` must call this.
    pub(crate) fn log_request(&self) -> Result<(), Failure> {
        self.caller.context.record(Event::Request {
            host: self.caller.host.to_string(),
            port: self.caller.port,
            method: self.request.method.clone(),
            path: self.request.path().to_owned(),
            credential: self.host_login.map(str::to_owned).or_else(|| self.injection.names()),
        })?;
        self.mark_sent();
        Ok(())
    }

    /// Notes that the request is being sent, for a handler that logs each of its own requests.
    pub(crate) fn mark_sent(&self) {
        self.leak_guard.mark_sent();
    }

    async fn send_with_values(
        &mut self,
        grant: &Grant,
        values: &[CredentialValue],
    ) -> Result<Response<Incoming>, Failure> {
        let mut head = self.head.clone();
        self.injection.apply(values, &mut head, self.upload.buffered())?;
        self.upstream.send(grant, head, &mut self.upload).await
    }

    /// Turns the server's reply into the one that the client gets.
    async fn prepare_reply(
        &mut self,
        mut reply: Response<Incoming>,
        scrubber: Option<SecretScanner>,
    ) -> Result<Reply, Failure> {
        if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
            self.relay_new_protocol(&mut reply, scrubber.clone())?;
        } else {
            head::remove_hop_by_hop(reply.headers_mut());
        }
        let (mut head, body) = reply.into_parts();
        let mut body = body::from_incoming(body);
        if let Some(scrubber) = scrubber {
            body = Box::pin(scrub_reply(&mut head, body, scrubber)).await?;
        }
        head.headers.remove(header::TRANSFER_ENCODING);
        // This header advertises HTTP/3, which goes nowhere from the sandbox.
        head.headers.remove(header::ALT_SVC);
        head.version = Version::HTTP_11;
        Ok(Response::from_parts(head, body))
    }

    /// Starts a task that carries the connection on after a `101 Switching Protocols`.
    fn relay_new_protocol(
        &mut self,
        reply: &mut Response<Incoming>,
        scrubber: Option<SecretScanner>,
    ) -> Result<(), Failure> {
        let Some(client) = self.client_upgrade.take() else {
            return Err(Failure::unreachable("it changed protocol unasked"));
        };
        let message_check = self.message_check.take();
        let relay = UpgradeRelay {
            client,
            is_websocket: upgrade::is_websocket(reply.headers()),
            server: hyper::upgrade::on(reply),
            leak_scanner: self.leak_guard.scanner(),
            scrubber,
            gate: message_check.map(|check| MessageGate::new(check, self.limits.clone())),
        };
        let permits = std::mem::take(&mut self.request_permits);
        tokio::spawn(async move {
            relay.run().await;
            drop(permits);
        });
        Ok(())
    }

    /// Ends the exchange with a reply. The request counts as open until the reply has been read.
    pub(crate) fn finish(self, reply: Reply) -> Reply {
        reply.map(|body| body::with_guard(body, self.request_permits))
    }

    /// Ends the exchange with a failure: logs it, and returns a reply that explains it.
    pub(crate) async fn fail(self, failure: Failure) -> Reply {
        let caller = self.caller;
        // If the leak guard stopped the request, the failure is only the effect of that.
        let failure = self.leak_guard.refusal().map_or(failure, Failure::Refused);
        if let Upload::Streaming(body) = self.upload {
            if failure.is_refusal() {
                // The client may exit while its body is being drained.
                caller.cache_process();
            }
            let mut body = scan_body(body, self.leak_guard.scanner());
            let drain = async { while let Some(Ok(_)) = body.frame().await {} };
            let _ = timeout(DRAIN_TIMEOUT, drain).await;
        }
        caller.report(Some(&self.request), &failure);

        let subject = format!("{} {}", self.request.method, caller.url(self.request.path()));
        let text = reply::explain(&subject, &caller.context.sandbox_name, &failure);
        let mut reply = reply::error(&failure, text, self.error_format);
        status_line::add_reason(&mut reply, &failure, &self.head);
        reply
    }
}
