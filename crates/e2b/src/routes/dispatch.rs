//! The way of every request: its credential, its limits, and then its route.

use std::sync::Arc;

use hyper::{Request, Response, StatusCode, body::Body as _, body::Incoming};
use tokio::sync::{Semaphore, oneshot};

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
    sandboxes::served::MAX_SANDBOX_CALLS,
    service::{MAX_CALLS, Permit, Service},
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
        check_limits(&service, &destination, &body).map(|permit| (destination, permit))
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

/// Refuses a body that says it is too large, before any of it is read, and one request too many.
fn check_limits(service: &Service, destination: &Destination, body: &Incoming) -> Result<Permit> {
    if body.size_hint().lower() > service.limits.body {
        return Err(body_too_large(service.limits.body));
    }
    let acquire = |calls: &Arc<Semaphore>, owner, limit| {
        calls.clone().try_acquire_owned().map_err(|_| {
            let message = format!("the {owner} is at its limit of {limit} open requests");
            ApiError::too_many(message).transient()
        })
    };
    let mut permit = vec![acquire(&service.calls, "server", MAX_CALLS)?];
    if let Destination::Inside(served) | Destination::Port(served, _) = destination {
        permit.push(acquire(&served.calls, "sandbox", MAX_SANDBOX_CALLS)?);
    }
    Ok(permit)
}

async fn route(
    service: Arc<Service>,
    destination: Destination,
    head: Head,
    body: Incoming,
    permit: Permit,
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
    permit: Permit,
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
