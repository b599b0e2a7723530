//! Plain HTTP. One address may serve many sites, so every request's host is checked, and the
//! request is written afresh: the server cannot find a second one hidden in it.

use std::{convert::Infallible, io::Cursor, sync::Arc, time::Duration};

use bytes::Bytes;
use common::text::{escape, shell_word};
use http_body_util::{Either, Full};
use hyper::{
    Method, Request, Response, StatusCode, Uri,
    body::Incoming,
    client::conn::http1::{self as client, SendRequest},
    header::{self, HeaderValue},
    server::conn::http1 as server,
    service::service_fn,
    upgrade,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use policy::{Grant, Host};
use tokio::{io::AsyncReadExt, net::TcpStream, sync::Mutex};

use crate::{
    dial::{self, Purpose},
    proxy::Proxy,
    relay,
    state::{Failure, State},
};

type Reply = Response<Either<Incoming, Full<Bytes>>>;

const HEADER_PATIENCE: Duration = Duration::from_secs(120);
const BUFFER_BYTES: usize = 64 << 10;

struct Session {
    grant: Grant,
    state: Arc<State>,
    upstream: Mutex<Option<(SendRequest<Incoming>, Option<Proxy>)>>,
}

pub(crate) async fn serve(client: TcpStream, seen: Vec<u8>, grant: Grant, state: Arc<State>) {
    let session = &Session { grant, state, upstream: Mutex::default() };
    answer_requests(client, seen, |request| async move {
        session.forward(request).await.unwrap_or_else(|failure| {
            session.state.report(&session.grant.host, session.grant.port, &failure);
            explanation(&session.grant.host, &failure)
        })
    })
    .await;
}

/// Tells an HTTP client why its connection goes nowhere.
pub(crate) async fn explain(client: TcpStream, seen: Vec<u8>, host: &Host, failure: &Failure) {
    answer_requests(client, seen, |_| async { explanation(host, failure) }).await;
}

async fn answer_requests<F: Future<Output = Reply>>(
    client: TcpStream,
    seen: Vec<u8>,
    answer: impl Fn(Request<Incoming>) -> F,
) {
    let (reader, writer) = client.into_split();
    let stream = TokioIo::new(tokio::io::join(Cursor::new(seen).chain(reader), writer));
    let service = service_fn(|request| {
        let reply = answer(request);
        async { Ok::<_, Infallible>(reply.await) }
    });
    let _ = server::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_PATIENCE)
        .max_buf_size(BUFFER_BYTES)
        .half_close(true)
        .auto_date_header(false)
        .preserve_header_case(true)
        .serve_connection(stream, service)
        .with_upgrades()
        .await;
}

impl Session {
    async fn forward(&self, mut request: Request<Incoming>) -> Result<Reply, Failure> {
        let authority = checked_authority(&request, &self.grant)?;
        let mut upstream = self.upstream.lock().await;
        let reusable = match upstream.take() {
            Some((mut sender, proxy)) => sender.ready().await.is_ok().then_some((sender, proxy)),
            None => None,
        };
        let (sender, proxy) = upstream.insert(match reusable {
            Some(connection) => connection,
            None => self.connect().await?,
        });

        address(&mut request, &authority, proxy.as_ref())
            .ok_or_else(|| Failure::forbidden("its URL is malformed"))?;
        let client_side =
            request.headers().contains_key(header::UPGRADE).then(|| upgrade::on(&mut request));
        let mut reply = sender.send_request(request).await.map_err(broken)?;
        match (reply.status(), client_side, proxy) {
            (StatusCode::PROXY_AUTHENTICATION_REQUIRED, _, Some(proxy)) => {
                return Err(proxy.wants_login());
            }
            (StatusCode::SWITCHING_PROTOCOLS, Some(client_side), _) => {
                let server_side = upgrade::on(&mut reply);
                tokio::spawn(async {
                    if let Ok((client, server)) = tokio::try_join!(client_side, server_side) {
                        relay::copy(&mut TokioIo::new(client), &mut TokioIo::new(server)).await;
                    }
                });
            }
            _ => {}
        }
        Ok(reply.map(Either::Left))
    }

    async fn connect(&self) -> Result<(SendRequest<Incoming>, Option<Proxy>), Failure> {
        let upstream = dial::connect(&self.grant, Purpose::PlainHttp, &self.state).await?;
        let mut builder = client::Builder::new();
        let handshake = builder
            .preserve_header_case(true)
            .max_buf_size(BUFFER_BYTES)
            .handshake(TokioIo::new(upstream.stream));
        let (sender, connection) = handshake.await.map_err(broken)?;
        tokio::spawn(connection.with_upgrades());
        Ok((sender, upstream.proxy))
    }
}

fn broken(error: hyper::Error) -> Failure {
    Failure::Unreachable(error.to_string())
}

/// The one spelling of the host that is sent on, if the request names no other.
fn checked_authority(request: &Request<Incoming>, grant: &Grant) -> Result<String, Failure> {
    // TRACE would echo a proxy's login back inside.
    if [Method::CONNECT, Method::TRACE].contains(request.method()) {
        return Err(Failure::forbidden(format!(
            "the {} method is not passed on",
            request.method()
        )));
    }
    let in_headers = request.headers().get_all(header::HOST).iter().map(HeaderValue::as_bytes);
    for stated in
        in_headers.chain(request.uri().authority().map(|authority| authority.as_str().as_bytes()))
    {
        let (host, port) = Host::split_port(str::from_utf8(stated).unwrap_or_default());
        if Host::parse(host).as_ref() != Some(&grant.host)
            || port.is_some_and(|port| port.parse() != Ok(grant.port))
        {
            let stated = escape(&stated[..stated.len().min(255)]);
            return Err(Failure::forbidden(format!("a request on its connection is for {stated}")));
        }
    }
    Ok(match grant.port {
        80 => grant.host.to_string(),
        port => format!("{}:{port}", grant.host),
    })
}

fn address(request: &mut Request<Incoming>, authority: &str, proxy: Option<&Proxy>) -> Option<()> {
    let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
    let uri = match proxy {
        Some(_) if path.starts_with('/') => Uri::builder().scheme("http").authority(authority),
        Some(_) => return None,
        None => Uri::builder(),
    };
    *request.uri_mut() = uri.path_and_query(path).build().ok()?;
    let headers = request.headers_mut();
    headers.insert(header::HOST, authority.parse().ok()?);
    headers.remove(header::PROXY_AUTHORIZATION);
    // The body is framed afresh, so it must have one length, not two.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    if let Some(login) = proxy.and_then(Proxy::authorization) {
        headers.insert(header::PROXY_AUTHORIZATION, login.clone());
    }
    Some(())
}

fn explanation(host: &Host, failure: &Failure) -> Reply {
    let (status, text) = match failure {
        Failure::Unreachable(reason) => {
            (StatusCode::BAD_GATEWAY, format!("cofferdam could not reach {host}: {reason}.\n"))
        }
        Failure::Refused(refusal) => {
            let remedy = refusal
                .remedy
                .iter()
                .map(|rule| format!("The user can allow it with: --allow {}\n", shell_word(rule)));
            (
                StatusCode::FORBIDDEN,
                format!("cofferdam refused {host}: {refusal}.\n{}", remedy.collect::<String>()),
            )
        }
    };
    let mut reply = Response::new(Either::Right(Full::from(text)));
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    reply.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    reply
}
