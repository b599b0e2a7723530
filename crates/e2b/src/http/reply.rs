//! A response, from code that blocks.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use hyper::{
    Response, StatusCode,
    body::{Frame, Incoming, SizeHint},
    header::HeaderValue,
};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::error::ApiError;

/// How many pieces of a streamed body may wait for a slow client.
const QUEUED_PIECES: usize = 4;

/// The body of any response.
pub(crate) enum Body {
    /// All of it, until it has been sent.
    Whole(Option<Bytes>),
    /// What a [`BodySender`] sends.
    Streamed(mpsc::Receiver<io::Result<Bytes>>),
    /// What a server in a sandbox sends.
    Relayed(Incoming),
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        match self.get_mut() {
            Self::Whole(bytes) => Poll::Ready(bytes.take().map(|bytes| Ok(Frame::data(bytes)))),
            Self::Streamed(pieces) => {
                pieces.poll_recv(context).map(|piece| Some(piece?.map(Frame::data)))
            }
            Self::Relayed(body) => Pin::new(body).poll_frame(context).map_err(io::Error::other),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64),
            Self::Streamed(_) => SizeHint::default(),
            Self::Relayed(body) => body.size_hint(),
        }
    }
}

/// Sends a body piece by piece.
pub(crate) struct BodySender(mpsc::Sender<io::Result<Bytes>>);

impl BodySender {
    /// Waits until the client can take more. Returns false if it has gone.
    pub(crate) fn send(&self, piece: Vec<u8>) -> bool {
        self.0.blocking_send(Ok(piece.into())).is_ok()
    }

    /// Breaks the response off, so that the client cannot take it for whole.
    pub(crate) fn abort(&self, error: io::Error) {
        let _ = self.0.blocking_send(Err(error));
    }

    pub(crate) fn has_client_gone(&self) -> bool {
        self.0.is_closed()
    }
}

/// What a route answers.
pub(crate) struct Reply {
    pub response: Response<Body>,
    /// Produces a streamed body. It runs on the route's thread, once the head is on its way.
    pub producer: Option<Box<dyn FnOnce()>>,
}

impl Reply {
    pub(crate) fn empty(status: StatusCode) -> Self {
        let mut response = Response::new(Body::Whole(None));
        *response.status_mut() = status;
        Self { response, producer: None }
    }

    pub(crate) fn whole(status: StatusCode, content_type: &str, content: Vec<u8>) -> Self {
        let mut reply = Self::empty(status).header("content-type", content_type);
        *reply.response.body_mut() = Body::Whole(Some(content.into()));
        reply
    }

    pub(crate) fn json(status: StatusCode, value: &Value) -> Self {
        Self::whole(status, "application/json", value.to_string().into_bytes())
    }

    pub(crate) fn ok(value: &Value) -> Self {
        Self::json(StatusCode::OK, value)
    }

    pub(crate) fn stream(content_type: &str, produce: impl FnOnce(BodySender) + 'static) -> Self {
        let (sender, receiver) = mpsc::channel(QUEUED_PIECES);
        let mut reply = Self::empty(StatusCode::OK).header("content-type", content_type);
        *reply.response.body_mut() = Body::Streamed(receiver);
        reply.producer = Some(Box::new(move || produce(BodySender(sender))));
        reply
    }

    /// Writes an error as the REST routes do.
    pub(crate) fn error(error: &ApiError) -> Self {
        Self::coded_error(error, error.status.as_u16().into())
    }

    pub(super) fn coded_error(error: &ApiError, code: Value) -> Self {
        let reply = Self::json(error.status, &json!({ "code": code, "message": error.message }));
        if error.is_transient {
            reply.header("retry-after", "1")
        } else {
            // Otherwise clients repeat a 429 or a 502 three times, before they report it.
            reply.header("should-retry", "false")
        }
    }

    /// Adds a header. `name` must be in lower case.
    #[must_use]
    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.response.headers_mut().insert(name, value);
        }
        self
    }
}
