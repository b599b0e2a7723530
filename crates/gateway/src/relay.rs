//! Copies bytes between two connections.

use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy_bidirectional_with_sizes},
    net::TcpStream,
};

const BUFFER_BYTES: usize = 32 << 10;

/// `seen` was read from the client already.
pub(crate) async fn join(mut client: TcpStream, seen: &[u8], mut server: TcpStream) {
    // A break must not look like an orderly end, or a cut-off download passes for a whole one.
    if server.write_all(seen).await.is_err() || !copy(&mut client, &mut server).await {
        reset(client);
        reset(server);
    }
}

/// True if both sides ended in good order.
pub(crate) async fn copy(
    client: &mut (impl AsyncRead + AsyncWrite + Unpin),
    server: &mut (impl AsyncRead + AsyncWrite + Unpin),
) -> bool {
    copy_bidirectional_with_sizes(client, server, BUFFER_BYTES, BUFFER_BYTES).await.is_ok()
}

pub(crate) fn reset(stream: TcpStream) {
    let _ = rustix::net::sockopt::set_socket_linger(&stream, Some(std::time::Duration::ZERO));
}
