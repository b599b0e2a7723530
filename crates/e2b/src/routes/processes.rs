//! Starts commands and terminals, and steers them. Clients know each by its process id inside.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use hyper::StatusCode;
use rustix::process::Signal;
use sandbox::{Chunk, Output, Process, ProcessHandle, ProcessInfo, TerminalSize};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    error::{ApiError, Result},
    http::{
        call::Call,
        connect::{self, CHECK_INTERVAL, Messages, first_message, read_message},
        reply::Reply,
    },
    keys::Variables,
    sandboxes::session::{Session, check_variables},
};

#[derive(Deserialize)]
struct StartRequest {
    process: ProcessConfig,
    pty: Option<Terminal>,
    tag: Option<String>,
    /// Whether its input stays open. The protocol's default is that it does.
    stdin: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProcessConfig {
    cmd: String,
    args: Vec<String>,
    envs: Variables,
    cwd: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Terminal {
    size: Size,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Size {
    cols: u16,
    rows: u16,
}

/// The fields of every request about a process that is running.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Steering {
    process: Selector,
    input: Input,
    signal: Value,
    pty: Option<Terminal>,
}

#[derive(Default, Deserialize)]
struct Selector {
    pid: Option<u32>,
    tag: Option<String>,
}

/// Bytes in base64.
#[derive(Default, Deserialize)]
struct Input {
    #[serde(alias = "pty")]
    stdin: Option<String>,
}

/// One message of a stream of input. One with neither field only keeps the stream alive.
#[derive(Deserialize)]
struct InputEvent {
    start: Option<Steering>,
    data: Option<Steering>,
}

impl From<Terminal> for TerminalSize {
    fn from(terminal: Terminal) -> Self {
        Self { rows: terminal.size.rows, columns: terminal.size.cols }
    }
}

/// The command goes on if its client leaves, until the request's time-out.
pub(super) fn start(session: &Arc<Session>, user: Option<&str>, call: &mut Call) -> Result<Reply> {
    let StartRequest { process: config, pty, tag, stdin } = first_message(&mut call.body)?;
    check_variables(&config.envs)?;
    let arguments = [vec![config.cmd], config.args].concat();
    let mut command = session.defaults.command(&arguments, user)?.background();
    if !config.cwd.is_empty() {
        command = command.folder(session.existing_folder(&config.cwd)?);
    }
    for (name, value) in config.envs {
        command = command.env(name, value);
    }
    let has_terminal = pty.is_some();
    if let Some(terminal) = pty {
        command = command.terminal(terminal.into());
    }
    if has_terminal || stdin != Some(false) {
        command = command.open_input();
    }
    if let Some(tag) = &tag {
        command = command.tag(tag);
    }
    let timeout = call.head.header("connect-timeout-ms").and_then(|text| text.parse::<u32>().ok());
    if let Some(millis) = timeout.filter(|millis| *millis > 0) {
        command = command.timeout(Duration::from_millis(millis.into()));
    }
    Ok(follow(session, session.sandbox.spawn(command)?, has_terminal))
}

pub(super) fn connect(session: &Arc<Session>, call: &mut Call) -> Result<Reply> {
    let found = find(session, &first_message::<Steering>(&mut call.body)?.process)?;
    Ok(follow(session, session.sandbox.attach_from_now(found.id)?, found.has_terminal))
}

pub(super) fn list(session: &Session) -> Result<Reply> {
    let mut listed = Vec::new();
    for process in running(session)? {
        let mut words = process.arguments.iter().map(|word| word.to_string_lossy());
        let mut variables = serde_json::Map::new();
        for (name, value) in &process.variables {
            variables.insert(name.to_string_lossy().into(), value.to_string_lossy().into());
        }
        let config = json!({
            "cmd": words.next(),
            "args": words.collect::<Vec<_>>(),
            "envs": variables,
            "cwd": process.folder.to_string_lossy(),
        });
        listed.push(json!({ "pid": process.pid, "tag": process.tag, "config": config }));
    }
    Ok(Reply::ok(&json!({ "processes": listed })))
}

pub(super) fn send_input(session: &Session, call: &mut Call) -> Result<Reply> {
    let request: Steering = call.json()?;
    write(&handle(session, &request.process)?, &request.input)?;
    Ok(Reply::ok(&json!({})))
}

pub(super) fn stream_input(session: &Session, call: &mut Call) -> Result<Reply> {
    let start = first_message::<InputEvent>(&mut call.body)?.start;
    let start =
        start.ok_or_else(|| ApiError::invalid("the first message must name the process"))?;
    let handle = handle(session, &start.process)?;
    while let Some(event) = read_message::<InputEvent>(&mut call.body)? {
        if let Some(data) = event.data {
            write(&handle, &data.input)?;
        }
    }
    Ok(connect::stream(|messages| messages.send(&json!({}))))
}

pub(super) fn close_input(session: &Session, call: &mut Call) -> Result<Reply> {
    handle(session, &call.json::<Steering>()?.process)?.close_input()?;
    Ok(Reply::ok(&json!({})))
}

pub(super) fn send_signal(session: &Session, call: &mut Call) -> Result<Reply> {
    let request: Steering = call.json()?;
    let handle = handle(session, &request.process)?;
    let names =
        |name: &str, signal: Signal| request.signal == name || request.signal == signal.as_raw();
    if names("SIGNAL_SIGKILL", Signal::KILL) {
        handle.kill();
    } else if names("SIGNAL_SIGTERM", Signal::TERM) {
        handle.signal(Signal::TERM.as_raw())?;
    } else {
        return Err(ApiError::invalid("the signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM"));
    }
    Ok(Reply::ok(&json!({})))
}

pub(super) fn resize(session: &Session, call: &mut Call) -> Result<Reply> {
    let request: Steering = call.json()?;
    let handle = handle(session, &request.process)?;
    if let Some(terminal) = request.pty {
        handle.resize(terminal.into())?;
    }
    Ok(Reply::ok(&json!({})))
}

/// Answers with a process's id, then its output as it comes, and then how it ended.
fn follow(session: &Arc<Session>, process: Process, has_terminal: bool) -> Reply {
    let session = session.clone();
    connect::stream(move |messages| {
        let output = send_output(messages, process, has_terminal)?;
        session.check_running()?;
        if output.timed_out {
            let message = "the command was killed at its time-out";
            return Err(ApiError::new(StatusCode::GATEWAY_TIMEOUT, message));
        }
        let status = format!("exit status {}", output.status);
        let mut end = json!({ "exitCode": output.status, "exited": true, "status": status });
        if !output.is_success() {
            end["error"] = [vec![status], output.notes].concat().join("; ").into();
        }
        messages.send(&json!({ "event": { "end": end } }))
    })
}

fn send_output(messages: &mut Messages, mut process: Process, is_terminal: bool) -> Result<Output> {
    messages.send(&json!({ "event": { "start": { "pid": process.pid() } } }))?;
    loop {
        while !process.wait_for_output(CHECK_INTERVAL) {
            messages.idle(&json!({ "event": { "keepalive": {} } }))?;
        }
        let (stream, bytes) = match process.next() {
            Some(Chunk::Stdout(bytes)) => (if is_terminal { "pty" } else { "stdout" }, bytes),
            Some(Chunk::Stderr(bytes)) => ("stderr", bytes),
            None => break,
        };
        messages.send(&data_event(stream, &bytes))?;
    }
    let output = process.wait();
    // This says why a command could not be started.
    if !output.stderr.is_empty() {
        messages.send(&data_event("stderr", &output.stderr))?;
    }
    Ok(output)
}

fn data_event(stream: &str, bytes: &[u8]) -> Value {
    json!({ "event": { "data": { stream: STANDARD.encode(bytes) } } })
}

fn write(handle: &ProcessHandle, input: &Input) -> Result<()> {
    let bytes = STANDARD.decode(input.stdin.as_deref().unwrap_or_default());
    Ok(handle.write(&bytes.map_err(|_| ApiError::invalid("the input is not in base64"))?)?)
}

/// Lists the commands that clients have started, and that have not ended.
fn running(session: &Session) -> Result<Vec<ProcessInfo>> {
    let mut processes = session.sandbox.processes()?;
    processes.retain(|process| process.is_background && process.status.is_none());
    Ok(processes)
}

fn find(session: &Session, selector: &Selector) -> Result<ProcessInfo> {
    let is_selected = |process: &ProcessInfo| match selector {
        Selector { pid: Some(pid), .. } => process.pid == Some(*pid),
        Selector { tag, .. } => tag.is_some() && process.tag == *tag,
    };
    let found = running(session)?.into_iter().find(is_selected);
    found.ok_or_else(|| ApiError::not_found("no such command is running in the sandbox"))
}

fn handle(session: &Session, selector: &Selector) -> Result<ProcessHandle> {
    Ok(session.sandbox.process(find(session, selector)?.id)?)
}
