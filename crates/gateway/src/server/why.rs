//! Carries a sandbox's `cofferdam why` to the supervisor. Nothing here leaves the machine.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::Mutex,
    time::timeout,
};

use super::state::Server;
use crate::blocking::run_blocking;

/// Where the `cofferdam` shim sends its question, and then reads the answer. The address is in the range
/// of the made-up ones, and no name gets it.
pub(super) const WHY_ADDRESS: SocketAddr =
    SocketAddr::new(IpAddr::V4(Ipv4Addr::new(44, 128, 0, 1)), 80);

const MAX_QUERY_BYTES: u64 = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(10);

/// Answers one question. They take turns, so that a flood of them costs one buffer and one thread.
pub(super) async fn serve(mut stream: TcpStream, server: &Server) {
    static TURN: Mutex<()> = Mutex::const_new(());
    let _turn = TURN.lock().await;
    let mut query = Vec::new();
    let mut limited = (&mut stream).take(MAX_QUERY_BYTES);
    let Ok(Ok(_)) = timeout(TIMEOUT, limited.read_to_end(&mut query)).await else { return };
    let services = server.context.host_services.clone();
    if let Ok(answer) = run_blocking(move || services.answer_why(&query)).await {
        let _ = timeout(TIMEOUT, stream.write_all(&answer)).await;
    }
}
