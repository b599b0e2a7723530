//! Runs a program that prints a secret. No error quotes what it printed.

use std::{
    io::{Read, Write},
    os::unix::process::CommandExt,
    process::{Command, ExitStatus, Stdio},
    sync::mpsc,
    time::Duration,
};

use common::{Context, Error, Result};
use rustix::process::{Pid, Signal, kill_process_group};

/// Long enough for the user to unlock a keyring.
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BYTES: u64 = 256 << 10;

/// Runs a command with no terminal and for a limited time, and returns its output. `name` stands for
/// it in errors.
pub fn secret_output(command: Command, name: &str) -> Result<Vec<u8>> {
    let (status, bytes) = secret_reply(command, name, "")?;
    if !status.success() {
        return Err(Error::new(format!("{name} failed ({status}); run it yourself to see why")));
    }
    Ok(bytes)
}

/// Works like [`secret_output`], for a program that reads a short `question` from its input. It
/// returns the output of a program that failed too.
pub fn secret_reply(
    mut command: Command,
    name: &str,
    question: &str,
) -> Result<(ExitStatus, Vec<u8>)> {
    let mut child = command
        .process_group(0)
        .stdin(if question.is_empty() { Stdio::null() } else { Stdio::piped() })
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .cannot_at("run", name)?;
    if let Some(mut input) = child.stdin.take() {
        // The program is free to answer without reading it.
        let _ = input.write_all(question.as_bytes());
    }
    let group = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    let reader = std::thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(output) = child.stdout.take() {
            let _ = output.take(MAX_BYTES).read_to_end(&mut bytes);
        }
        let _ = sender.send((child.wait(), bytes));
    });
    let Ok((status, bytes)) = receiver.recv_timeout(TIMEOUT) else {
        let _ = kill_process_group(group, Signal::KILL);
        let seconds = TIMEOUT.as_secs();
        return Err(Error::new(format!("{name} took over {seconds} seconds")));
    };
    // The caller may be about to fork, which is safe only with one thread.
    let _ = reader.join();
    Ok((status.cannot_at("wait for", name)?, bytes))
}
