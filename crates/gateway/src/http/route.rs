//! Sends each request to whatever serves it, and explains when nothing will.

use std::sync::Arc;

use hyper::{Request, body::Incoming};

use super::{Exchange, Reply};
use crate::{caller::Caller, git, state::Failure};

pub(super) async fn answer(caller: Arc<Caller>, request: Request<Incoming>) -> Reply {
    caller.note_request();
    let mut exchange = Exchange::receive(&caller, request);
    match serve(&mut exchange).await {
        Ok(reply) => exchange.finish(reply),
        Err(failure) => exchange.fail(failure).await,
    }
}

async fn serve(exchange: &mut Exchange<'_>) -> Result<Reply, Failure> {
    exchange.check()?;
    match git::Call::of(exchange)? {
        Some(call) => call.serve(exchange).await,
        None => {
            let grant = exchange.permit(None).await?;
            exchange.send(&grant).await
        }
    }
}
