//! The gateway's thread, and the loops that accept connections on it.

use std::{io, net, sync::Arc, thread::JoinHandle, time::Duration};

use audit::Event;
use common::{Context, Result};
use policy::NetworkRules;
use tokio::{
    net::{TcpListener, TcpStream, UdpSocket},
    sync::{Semaphore, oneshot},
};

use crate::{InsideSocket, connection, dns, forward, state::State};

/// For each listener. Further connections wait in the kernel's queue.
const MOST_CONNECTIONS: usize = 1024;
const MOST_LOOK_UPS: usize = 16;

/// The sockets to serve.
pub struct Entrances {
    pub dns: net::UdpSocket,
    /// Inside: connections that were redirected from their original destination.
    pub redirected: Vec<net::TcpListener>,
    /// Inside: each leads to the same port of the host's loopback.
    pub reach: Vec<net::TcpListener>,
    /// On the host: each leads to the given port inside.
    pub publish: Vec<(net::TcpListener, u16)>,
    pub inside_socket: InsideSocket,
}

/// Dropping it closes every connection.
pub struct Gateway(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Gateway {
    /// A connection is made only if `record` accepts its event.
    pub fn start(
        entrances: Entrances,
        rules: NetworkRules,
        record: impl Fn(Event) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let start = || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .max_blocking_threads(MOST_LOOK_UPS)
                .build()?;
            {
                let _context = runtime.enter();
                listen(entrances, &Arc::new(State::new(rules, record)))?;
            }
            std::thread::Builder::new().name("gateway".into()).spawn(move || {
                let _ = runtime.block_on(stopped);
                // A look-up that hangs must not hold up the end.
                runtime.shutdown_background();
            })
        };
        Ok(Self(Some((stop, start().cannot("start the gateway")?))))
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn listen(entrances: Entrances, state: &Arc<State>) -> io::Result<()> {
    entrances.dns.set_nonblocking(true)?;
    tokio::spawn(dns::serve(UdpSocket::from_std(entrances.dns)?, state.clone()));
    for listener in entrances.redirected {
        accept(listener, state, connection::serve)?;
    }
    for listener in entrances.reach {
        let port = listener.local_addr()?.port();
        accept(listener, state, move |client, state| forward::outward(client, port, state))?;
    }
    for (listener, port) in entrances.publish {
        let inside = entrances.inside_socket.clone();
        accept(listener, state, move |visitor, state| {
            forward::inward(visitor, port, inside.clone(), state)
        })?;
    }
    Ok(())
}

fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: net::TcpListener,
    state: &Arc<State>,
    serve: impl Fn(TcpStream, Arc<State>) -> F + Send + 'static,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, state) = (TcpListener::from_std(listener)?, state.clone());
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    tokio::spawn(async move {
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of descriptors, most likely: wait for some to close.
                tokio::time::sleep(Duration::from_millis(20)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let served = serve(stream, state.clone());
            tokio::spawn(async move {
                served.await;
                drop(place);
            });
        }
    });
    Ok(())
}
