//! Joins a loopback port of the host to one of the sandbox. `publish` leads in, and `reach` leads out.

use std::sync::Arc;

use audit::{Event, Refused};
use tokio::net::TcpStream;

use super::{relay, state::Server};
use crate::{
    blocking::run_blocking, context::shared::Context, failure::Failure, upstream::dial::LOOPBACK,
};

/// Relays a connection from the host to a published port in the sandbox.
pub(super) async fn to_sandbox(visitor: TcpStream, port: u16, context: Arc<Context>) {
    if let Some(inside) = connect_inside(port, &context).await
        && context.record(Event::Visited { port }).is_ok()
    {
        return relay::run(visitor, &[], inside).await;
    }
    relay::reset(visitor);
}

async fn connect_inside(port: u16, context: &Context) -> Option<TcpStream> {
    let services = context.host_services.clone();
    let socket = run_blocking(move || services.connect_inside(port)).await.ok()?;
    socket.set_nonblocking(true).ok()?;
    TcpStream::from_std(socket).ok()
}

/// Relays a connection from the sandbox to a port of the host's loopback.
pub(super) async fn to_host(client: TcpStream, port: u16, server: Arc<Server>) {
    match connect_to_host(port, &server).await {
        Ok(upstream) => relay::run(client, &[], upstream).await,
        Err(failure) => {
            let host = LOOPBACK[0].to_string();
            let subject = Refused { host, port: Some(port), ..Refused::default() };
            server.context.report(subject, &failure);
            relay::reset(client);
        }
    }
}

async fn connect_to_host(port: u16, server: &Server) -> Result<TcpStream, Failure> {
    let (stream, address) = server.upstream.dialer().dial_loopback(port).await?;
    let _ = stream.set_nodelay(true);
    let event = Event::Connected { host: "localhost".into(), port, address: address.to_string() };
    server.context.record(event)?;
    Ok(stream)
}
