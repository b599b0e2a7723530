//! Reads requests and writes replies. Each request has a thread, so replies come in any order.

use std::{
    io::{self, BufRead, Write},
    sync::Arc,
    thread::{self, Scope},
};

use common::{Context, Result};
use serde_json::Value;

use super::{
    bridge::Bridge,
    messages::{Request, reply},
};
use crate::handles::Handle;

/// Serves requests on standard input and output until the input ends, then closes every sandbox that
/// is not detached.
pub fn run() -> Result<()> {
    let bridge = Arc::new(Bridge::default());
    let served = thread::scope(|scope| {
        let served = serve_requests(scope, &bridge);
        // This ends the calls that still wait for a command, which lets the scope end.
        bridge.close();
        served.cannot("read a request")
    });
    // A sandbox may have been starting meanwhile.
    bridge.close();
    served
}

fn serve_requests<'scope>(
    scope: &'scope Scope<'scope, '_>,
    bridge: &Arc<Bridge>,
) -> io::Result<()> {
    for line in io::stdin().lock().lines() {
        let request: Request = serde_json::from_str(&line?)?;
        let Request { id, target, .. } = request;
        let call = match request.into_call() {
            Ok(call) => call,
            Err(error) => {
                send_reply(id, Err(error));
                continue;
            }
        };
        let is_open_ended = call.is_open_ended();
        let bridge = bridge.clone();
        let serve = move || send_reply(id, bridge.call(id, target, call));
        // In a detached sandbox such a call may never return, so it must not keep this process alive.
        if is_open_ended {
            thread::spawn(serve);
        } else {
            scope.spawn(serve);
        }
    }
    Ok(())
}

fn send_reply(id: Handle, outcome: sandbox::Result<Value>) {
    // One write keeps the line whole among those of other threads. If it fails, the client has gone.
    let line = format!("{}\n", reply(id, outcome));
    let _ = io::stdout().write_all(line.as_bytes());
}
