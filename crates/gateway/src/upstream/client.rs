//! An HTTP client for the requests that cofferdam makes for the user, not for a sandbox. It goes
//! through the host's proxy and trusts the host's CAs. Its functions block.

use std::{io::Write, sync::Arc, time::Duration};

use audit::Event;
use bytes::Bytes;
use common::{Context, Error, Result};
use http_body_util::{BodyExt, Limited};
use hyper::{Request, header, http::request::Parts};
use policy::{Grant, Host, NetworkRules};
use tokio::{runtime::Runtime, time::timeout};
use url::Url;

use super::{
    fetch::{Fetcher, USER_AGENT},
    proxy::Proxies,
    requester::Requester,
    sender::Upstream,
    trust::trusted_by_host,
};
use crate::{body::Upload, failure::Failure};

const POST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_POST_REPLY_BYTES: usize = 1 << 20;

/// Downloads `url` and writes it to `output`. It follows redirects.
pub fn download(url: &str, output: impl Write) -> Result<()> {
    let download_error = |reason: &str| {
        Error::new(format!("cannot download {url}: {reason}")).hint("check the URL, and try again")
    };
    let parsed = Url::parse(url).map_err(|error| download_error(&error.to_string()))?;
    let outcome = new_runtime()?.block_on(copy_download(&parsed, output));
    outcome.map_err(|failure| download_error(failure.reason()))
}

/// Posts `body` to an HTTPS URL, and returns the status and body of the reply. It follows no
/// redirect, so the body goes nowhere else.
pub fn post(url: &str, content_type: &str, body: String) -> Result<(u16, Vec<u8>)> {
    let outcome = new_runtime()?.block_on(async {
        match timeout(POST_TIMEOUT, send_post(url, content_type, body)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(Failure::unreachable("it did not answer")),
        }
    });
    outcome.map_err(|failure| Error::new(format!("cannot reach {url}: {}", failure.reason())))
}

async fn copy_download(url: &Url, mut output: impl Write) -> Result<(), Failure> {
    let upstream = user_upstream();
    let fetcher = Fetcher { upstream: &upstream, noun: "server", home: url, login: None };
    let (reply, _) = fetcher.get(url.clone(), None).await?;
    let mut body = reply.into_body();
    while let Some(chunk) = fetcher.next_chunk(&mut body).await? {
        output.write_all(&chunk).cannot("save the download")?;
    }
    Ok(())
}

async fn send_post(url: &str, content_type: &str, body: String) -> Result<(u16, Vec<u8>), Failure> {
    let Some((head, grant)) = prepare_post(url, content_type) else {
        return Err(Failure::unreachable("it is no https:// URL"));
    };
    let upstream = user_upstream();
    let reply = upstream.send(&grant, head, &mut Upload::Buffered(Bytes::from(body))).await?;
    let status = reply.status().as_u16();
    let collected = Limited::new(reply.into_body(), MAX_POST_REPLY_BYTES).collect().await;
    let collected = collected.map_err(|error| Failure::from_error(&*error))?;
    Ok((status, collected.to_bytes().into()))
}

/// Returns `None` unless `url` is an HTTPS URL.
fn prepare_post(url: &str, content_type: &str) -> Option<(Parts, Grant)> {
    let request = Request::post(url)
        .header(header::CONTENT_TYPE, content_type)
        .header(header::USER_AGENT, USER_AGENT);
    let (head, ()) = request.body(()).ok()?.into_parts();
    if head.uri.scheme_str() != Some("https") {
        return None;
    }
    let host = Host::parse(head.uri.host()?)?;
    let grant = Grant::named(host, head.uri.port_u16().unwrap_or(443));
    Some((head, grant))
}

pub(super) fn new_runtime() -> Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start a request")
}

fn user_upstream() -> Upstream {
    Upstream::new(Arc::new(User), Box::new(trusted_by_host), Proxies::from_environment())
}

/// The user as a requester. There is no log, and the rules are empty, so only the checks on
/// addresses apply.
struct User;

impl Requester for User {
    fn rules(&self) -> Arc<NetworkRules> {
        Arc::default()
    }

    fn is_local_server(&self, _host: &Host, _port: u16) -> bool {
        false
    }

    fn extra_authorities(&self, _host: &Host, _port: u16) -> Vec<u8> {
        Vec::new()
    }

    fn record(&self, _event: Event) -> Result<(), Failure> {
        Ok(())
    }
}
