//! Joins this process's terminal or standard streams to a job.

use std::{
    io::{self, IsTerminal, Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::{Arc, mpsc},
    thread,
};

use common::{Context, Result};
use jail::{Overlay, SafeOutput, TerminalSize};
use rustix::stdio;

use super::{
    job::{Job, JobHandle},
    piped::Chunk,
};
use crate::protocol::{JobEnd, WindowSize};

/// Ctrl-\, as a plain terminal sends it, and as those do that a program has asked to spell out keys.
const DETACH_KEYS: [&[u8]; 3] = [b"\x1c", b"\x1b[92;5u", b"\x1b[27;5;92~"];

/// Says whether [`attach`] would give the job this process's terminal.
pub fn shares_terminal(job: &Job) -> bool {
    job.info.options.terminal.is_some() && io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Shows a job's output and passes on input, until it ends. Returns `None` if the user leaves first,
/// in which case the job goes on. The overlay is used only if the job [`shares_terminal`].
pub fn attach(job: Job, overlay: Option<Box<dyn Overlay>>) -> Result<Option<JobEnd>> {
    if shares_terminal(&job) {
        attach_terminal(job, overlay)
    } else {
        attach_streams(job).map(Some)
    }
}

fn attach_terminal(mut job: Job, overlay: Option<Box<dyn Overlay>>) -> Result<Option<JobEnd>> {
    let (socket, terminals_end) = UnixStream::pair().cannot("create a socket")?;
    let socket = Arc::new(socket);
    let handle = job.handle.clone();
    pass_on_keys(socket.clone(), handle.clone());

    let (sender, ended) = mpsc::channel();
    thread::spawn(move || {
        while let Some(Chunk::Stdout(bytes) | Chunk::Stderr(bytes)) = job.next_chunk() {
            if (&*socket).write_all(&bytes).is_err() {
                return;
            }
        }
        let _ = sender.send(job.into_end());
        let _ = socket.shutdown(Shutdown::Write);
    });
    jail::join_terminal(terminals_end.into(), overlay, |TerminalSize { rows, columns }| {
        if rows > 0 && columns > 0 {
            let _ = handle.resize(WindowSize { rows: rows as u16, columns: columns as u16 });
        }
    })?;
    Ok(ended.try_recv().ok())
}

/// Passes what is typed on to the job, and closes the socket at the key that detaches. That must work
/// even if the job reads nothing, so another thread does the writing.
fn pass_on_keys(socket: Arc<UnixStream>, handle: JobHandle) {
    let (sender, typed) = mpsc::channel::<Vec<u8>>();
    thread::spawn(move || typed.iter().try_for_each(|keys| handle.write(&keys)));
    thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = (&*socket).read(&mut buffer) {
            let keys = &buffer[..length];
            if has_detach_key(keys) {
                let _ = socket.shutdown(Shutdown::Write);
                return;
            }
            let _ = sender.send(keys.to_vec());
        }
    });
}

fn has_detach_key(keys: &[u8]) -> bool {
    DETACH_KEYS.iter().any(|key| keys.windows(key.len()).any(|window| window == *key))
}

/// The end of our input does not close the job's, since a later client may have more for it.
fn attach_streams(mut job: Job) -> Result<JobEnd> {
    let options = &job.info.options;
    if options.has_input || options.terminal.is_some() {
        let handle = job.handle.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = io::stdin().read(&mut buffer)
                && handle.write(&buffer[..length]).is_ok()
            {}
        });
    }
    let mut stdout = SafeOutput::new(stdio::stdout());
    let mut stderr = SafeOutput::new(stdio::stderr());
    while let Some(chunk) = job.next_chunk() {
        let written = match chunk {
            Chunk::Stdout(bytes) => stdout.write(&bytes),
            Chunk::Stderr(bytes) => stderr.write(&bytes),
        };
        written.cannot("write the command's output")?;
    }
    Ok(job.into_end())
}
