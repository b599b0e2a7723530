//! Accepts connections, and speaks HTTP/1.1 or HTTP/2 on each.

use std::{
    convert::Infallible,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use hyper::{
    Request, Response,
    body::Incoming,
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::sleep,
};
use tokio_rustls::TlsAcceptor;

use super::reply::Body;

const MAX_CONNECTIONS: usize = 8192;
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_STREAMS: u32 = 1024;
/// A connection is closed after this long, unless one of its requests has had a valid credential.
const ANONYMOUS_TIMEOUT: Duration = Duration::from_secs(10);
/// `accept` fails at once while the process has no descriptor to spare.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// The future of a response.
pub(crate) type Answer = Pin<Box<dyn Future<Output = Response<Body>> + Send>>;
/// Answers a request that came on a connection.
pub(crate) type Handler = Arc<dyn Fn(Request<Incoming>, Peer) -> Answer + Send + Sync>;

/// The other end of a connection.
#[derive(Clone, Default)]
pub(crate) struct Peer {
    is_known: Arc<AtomicBool>,
}

impl Peer {
    /// Lets the connection stay open, since it has shown a credential.
    pub(crate) fn mark_known(&self) {
        self.is_known.store(true, Ordering::Relaxed);
    }

    /// Returns once the connection has been anonymous for too long, and otherwise never.
    async fn overstays(&self) {
        sleep(ANONYMOUS_TIMEOUT).await;
        if self.is_known.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    }
}

/// Serves connections for ever.
pub(crate) async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, handler: Handler) -> ! {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let place = places.clone().acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        let (tls, handler) = (tls.clone(), handler.clone());
        tokio::spawn(async move {
            let peer = Peer::default();
            tokio::select! {
                () = serve_connection(stream, tls, handler, peer.clone()) => {}
                () = peer.overstays() => {}
            }
            drop(place);
        });
    }
}

/// A connection, with or without TLS. One type for both keeps one copy of hyper's code.
trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

async fn serve_connection(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    handler: Handler,
    peer: Peer,
) {
    let _ = stream.set_nodelay(true);
    let _ = rustix::net::sockopt::set_socket_keepalive(&stream, true);
    let mut is_http2 = false;
    let stream: Box<dyn Stream> = match tls {
        Some(tls) => {
            let Ok(stream) = tls.accept(stream).await else { return };
            is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
            Box::new(stream)
        }
        None => Box::new(stream),
    };
    let service = service_fn(move |request| {
        let answer = handler(request, peer.clone());
        async move { Ok::<_, Infallible>(answer.await) }
    });
    let stream = TokioIo::new(stream);
    if is_http2 {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.max_concurrent_streams(MAX_STREAMS).max_header_list_size(MAX_HEAD_BYTES as u32);
        // A body that waits for a slow command must leave room for the connection's other requests.
        builder.initial_stream_window_size(256 << 10).initial_connection_window_size(32 << 20);
        let _ = builder.serve_connection(stream, service).await;
    } else {
        let mut builder = http1::Builder::new();
        builder.max_buf_size(MAX_HEAD_BYTES);
        let _ = builder.serve_connection(stream, service).with_upgrades().await;
    }
}
