//! The fake server. It notes each request, and answers with a page that a test has set, or else
//! echoes the request in the form that the path asks for.

use std::{
    collections::HashMap,
    convert::Infallible,
    io::{self, Read},
    sync::{Arc, Mutex},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use common::locked;
use flate2::{Compression, read};
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    Request, Response, StatusCode,
    body::{Frame, Incoming},
    ext::ReasonPhrase,
    header,
    http::request::Parts,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use policy::Host;
use tokio::net::{TcpListener, TcpStream};

use crate::{
    body::{self, Body},
    server::certificate_authority::{CertificateAuthority, HttpVersion},
};

/// A function that answers a request.
type Responder = Box<dyn Fn(&Parts) -> Response<Body> + Send>;

/// An HTTPS server for 127.0.0.1, with a CA of its own.
pub(crate) struct FakeServer {
    pub authority: CertificateAuthority,
    heard: Mutex<Heard>,
    accepted_login: Mutex<String>,
    /// The status and the text of each page, by its path.
    pages: Mutex<HashMap<String, (StatusCode, String)>>,
    responder: Mutex<Option<Responder>>,
}

/// What has reached the server.
#[derive(Debug, Default)]
pub(crate) struct Heard {
    /// Every head and every chunk of a body, including those of requests that were broken off.
    pub text: String,
    /// How many requests arrived whole.
    pub requests: usize,
}

impl FakeServer {
    /// Serves the listeners until the test's runtime ends.
    pub(crate) fn start(listeners: Vec<TcpListener>) -> Arc<Self> {
        let server = Arc::new(Self {
            authority: CertificateAuthority::new().unwrap(),
            heard: Mutex::default(),
            accepted_login: Mutex::default(),
            pages: Mutex::default(),
            responder: Mutex::default(),
        });
        for listener in listeners {
            let server = server.clone();
            tokio::spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(server.clone().serve_connection(stream));
                }
            });
        }
        server
    }

    /// Returns what has arrived since the last call.
    pub(crate) fn take_heard(&self) -> Heard {
        std::mem::take(&mut locked(&self.heard))
    }

    /// Sets the only `Authorization` header that `/login` accepts.
    pub(crate) fn accept_login(&self, login: String) {
        *locked(&self.accepted_login) = login;
    }

    /// Sets what the server answers at `path`.
    pub(crate) fn add_page(&self, path: &str, status: StatusCode, text: &str) {
        locked(&self.pages).insert(path.into(), (status, text.into()));
    }

    /// Has `responder` answer every path that has no page.
    pub(crate) fn answer_with(
        &self,
        responder: impl Fn(&Parts) -> Response<Body> + Send + 'static,
    ) {
        *locked(&self.responder) = Some(Box::new(responder));
    }

    async fn serve_connection(self: Arc<Self>, stream: TcpStream) {
        stream.set_nodelay(true).unwrap();
        let host = Host::parse("127.0.0.1").unwrap();
        let Ok(stream) = self.authority.accept(stream, &host, HttpVersion::Http2).await else {
            return;
        };
        let is_http_2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        let stream = TokioIo::new(stream);
        let service = service_fn(|request| self.clone().answer(request));
        let _ = if is_http_2 {
            http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await
        } else {
            http1::Builder::new().serve_connection(stream, service).await
        };
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> hyper::Result<Response<Body>> {
        let (head, mut body) = request.into_parts();
        let mut echo = format!("{} {}", head.method, head.uri.path_and_query().unwrap());
        for (name, value) in &head.headers {
            echo += &format!(" {name}={}", value.to_str().unwrap());
        }
        locked(&self.heard).text += &format!("\n{echo} body=");
        while let Some(frame) = body.frame().await {
            let chunk = frame?.into_data().unwrap_or_default();
            locked(&self.heard).text += &String::from_utf8_lossy(&chunk);
        }
        locked(&self.heard).requests += 1;

        if let Some((status, text)) = locked(&self.pages).get(head.uri.path()).cloned() {
            return Ok(Response::builder().status(status).body(body::from_bytes(text)).unwrap());
        }
        if let Some(responder) = &*locked(&self.responder) {
            return Ok(responder(&head));
        }
        let mut reply = echo_reply(head.uri.path(), echo);
        let login = head.headers.get(header::AUTHORIZATION);
        let is_accepted = login.is_some_and(|login| *login == *locked(&self.accepted_login));
        if head.uri.path() == "/login" && !is_accepted {
            *reply.status_mut() = StatusCode::UNAUTHORIZED;
        }
        Ok(reply)
    }
}

fn echo_reply(path: &str, echo: String) -> Response<Body> {
    let reply = Response::builder();
    let reply = if let Some(coding) = path.strip_prefix("/compressed/") {
        let compressed = body::from_bytes(compress(coding, echo.as_bytes()));
        reply.header(header::CONTENT_ENCODING, coding).body(compressed)
    } else {
        match path {
            "/split" => reply.body(in_chunks(echo.as_bytes(), 1)),
            "/base64" => reply.body(body::from_bytes(STANDARD.encode(echo))),
            "/hex" => reply.body(body::from_bytes(hex::encode(echo))),
            "/head" => {
                let reason = ReasonPhrase::try_from(echo.clone()).unwrap();
                reply.header("x-echo", echo).extension(reason).body(Body::default())
            }
            _ => reply.body(body::from_bytes(echo)),
        }
    };
    reply.unwrap()
}

/// Makes a body of unstated length that comes in chunks of `chunk_bytes`.
pub(crate) fn in_chunks(bytes: &[u8], chunk_bytes: usize) -> Body {
    let chunks: Vec<_> = bytes.chunks(chunk_bytes).map(Bytes::copy_from_slice).collect();
    let frames = chunks.into_iter().map(|chunk| Ok::<_, Infallible>(Frame::data(chunk)));
    StreamBody::new(stream::iter(frames)).map_err(io::Error::other).boxed_unsync()
}

/// Compresses `plain` in the coding that `Content-Encoding` calls by this name.
pub(crate) fn compress(coding: &str, plain: &[u8]) -> Vec<u8> {
    let mut encoder: Box<dyn Read> = match coding {
        "gzip" => Box::new(read::GzEncoder::new(plain, Compression::fast())),
        "deflate" => Box::new(read::ZlibEncoder::new(plain, Compression::fast())),
        "zstd" => return zstd::encode_all(plain, 1).unwrap(),
        "br" => return as_stored_brotli(plain),
        _ => panic!("no encoder for {coding}"),
    };
    let mut compressed = Vec::new();
    encoder.read_to_end(&mut compressed).unwrap();
    compressed
}

/// Writes one uncompressed block of up to 64 KiB, then an empty last block (RFC 7932, section 9.2).
fn as_stored_brotli(plain: &[u8]) -> Vec<u8> {
    const IS_UNCOMPRESSED: u32 = 1 << 20;
    const EMPTY_LAST_BLOCK: u8 = 0b11;
    let header = ((plain.len() as u32 - 1) << 4) | IS_UNCOMPRESSED;
    [&header.to_le_bytes()[..3], plain, &[EMPTY_LAST_BLOCK]].concat()
}
