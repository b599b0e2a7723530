//! The way of every request: its credential, its limits, and then its route.

use std::sync::Arc;

use hyper::{Request, Response, StatusCode, body::Body as _, body::Incoming};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::{
    access::{Destination, admit},
    builds, control, inside, ports,
};
use crate::{
    error::{ApiError, Result},
    http::{
        call::{BodyReader, Call, Head, Limited, body_too_large},
        connect::Protocol,
        listener::{Handler, Peer},
        reply::{Body, Reply},
    },
    service::{MAX_CALLS, Service},
};

type BlockingRoute = Box<dyn FnOnce(&mut Call) -> Result<Reply> + Send>;

pub(crate) fn handler(service: Arc<Service>) -> Handler {
    Arc::new(move |request, peer| Box::pin(answer(service.clone(), request, peer)))
}

async fn answer(service: Arc<Service>, request: Request<Incoming>, peer: Peer) -> Response<Body> {
    let (parts, body) = request.into_parts();
    let head = Head(parts);
    let protocol = Protocol::of(&head);
    let admitted = admit(&service, &head);
    let kind = match &admitted {
        Ok(Destination::Control | Destination::Upload { .. }) => "control",
        Ok(Destination::Inside(_)) => "sandbox",
        Ok(Destination::Port(..)) => "port",
        Err(_) => "refused",
    };
    let admitted = admitted.and_then(|destination| {
        peer.mark_known();
        Ok((destination, check_limits(&service, &body)?))
    });
    let outcome = match admitted {
        Ok((destination, permit)) => route(service.clone(), destination, head, body, permit).await,
        Err(refusal) => {
            // This reads the rest, so that the client gets to hear the refusal.
            drop(BodyReader::new(body));
            Err(refusal)
        }
    };
    let status = outcome.as_ref().map_or_else(|error| error.status, Response::status);
    service.host.metrics.count_request(kind, status.as_u16());
    outcome.unwrap_or_else(|error| protocol.error(&error).response)
}

/// Refuses a body that says it is too large, before any of it is read.
fn check_limits(service: &Service, body: &Incoming) -> Result<OwnedSemaphorePermit> {
    if body.size_hint().lower() > service.limits.body {
        return Err(body_too_large(service.limits.body));
    }
    service.calls.clone().try_acquire_owned().map_err(|_| {
        ApiError::too_many(format!("the server is at its limit of {MAX_CALLS} open requests"))
            .transient()
    })
}

async fn route(
    service: Arc<Service>,
    destination: Destination,
    head: Head,
    body: Incoming,
    permit: OwnedSemaphorePermit,
) -> Result<Response<Body>> {
    let limit = service.limits.body;
    let handle: BlockingRoute = match destination {
        Destination::Control => Box::new(move |call| control::route(&service, call)),
        Destination::Upload { build, hash } => {
            Box::new(move |call| builds::upload(&service, &build, &hash, call))
        }
        Destination::Inside(served) => Box::new(move |call| inside::route(&served, call)),
        Destination::Port(served, port) => {
            let request = Request::from_parts(head.0, body);
            return ports::relay(&service, served, port, request, permit).await;
        }
    };
    let call = Call { head, body: Limited::new(BodyReader::new(body), limit) };
    run_on_thread(handle, call, permit).await
}

async fn run_on_thread(
    handle: BlockingRoute,
    mut call: Call,
    permit: OwnedSemaphorePermit,
) -> Result<Response<Body>> {
    let (sender, receiver) = oneshot::channel();
    tokio::task::spawn_blocking(move || {
        let (outcome, producer) = match handle(&mut call) {
            Ok(Reply { response, producer }) => (Ok(response), producer),
            Err(error) => (Err(error), None),
        };
        drop(call);
        let _ = sender.send(outcome);
        if let Some(produce) = producer {
            produce();
        }
        drop(permit);
    });
    let no_answer = |_| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "the request has failed");
    receiver.await.map_err(no_answer)?
}
