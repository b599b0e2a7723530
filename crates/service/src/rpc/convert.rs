//! Turns a call's arguments into the Rust API's types, and its results into JSON.

use std::{
    ffi::OsStr,
    time::{Duration, SystemTime},
};

use sandbox::{
    Accept, Chunk, Command, Diff, Entry, Error, FileEvent, Options, Output, ProcessInfo, Result,
    Sandbox, TerminalSize,
};
use serde_json::{Value, json};

use super::messages::{ApplyArguments, SpawnArguments, StartArguments, encode};

pub fn to_options(arguments: StartArguments) -> Options {
    let mut options = Sandbox::options(arguments.path.into_path()).keep(arguments.keep);
    for layer in &arguments.config {
        options = options.config(layer);
    }
    if arguments.detached {
        options = options.detached();
    }
    match &arguments.name {
        Some(name) if arguments.resume => options.resume(name),
        Some(name) => options.name(name),
        None => options,
    }
}

pub fn to_command(arguments: SpawnArguments) -> Result<Command> {
    let words = arguments.arguments.into_iter().map(|word| word.into_os_string());
    let mut command =
        Command::new(words).folder(arguments.cwd.into_path()).max_output(arguments.max_output);
    for (name, value) in arguments.env {
        command = command.env(name, value);
    }
    if let Some(input) = arguments.input {
        command = command.input(input.0);
    }
    if let Some(seconds) = arguments.timeout {
        command = command.timeout(to_duration(seconds)?);
    }
    if arguments.open_input {
        command = command.open_input();
    }
    if let Some((rows, columns)) = arguments.terminal {
        command = command.terminal(TerminalSize { rows, columns });
    }
    if arguments.background {
        command = command.background();
    }
    if let Some(tag) = &arguments.tag {
        command = command.tag(tag);
    }
    Ok(command)
}

pub fn to_duration(seconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| Error::new("the timeout is not a number of seconds"))
}

pub fn to_accept(arguments: ApplyArguments) -> Accept {
    let mut accept = match &arguments.id {
        Some(id) => Accept::with_id(id),
        None => Accept::unreviewed(),
    };
    for path in arguments.paths {
        accept = accept.path(path.into_path());
    }
    if arguments.flagged { accept.flagged() } else { accept }
}

fn encode_name(name: impl AsRef<OsStr>) -> String {
    encode(name.as_ref().as_encoded_bytes())
}

pub fn chunk_json(chunk: Chunk) -> Value {
    match chunk {
        Chunk::Stdout(bytes) => json!(["stdout", encode(bytes)]),
        Chunk::Stderr(bytes) => json!(["stderr", encode(bytes)]),
    }
}

pub fn output_json(output: Output) -> Value {
    json!({
        "status": output.status,
        "stdout": encode(output.stdout),
        "stderr": encode(output.stderr),
        "truncated": output.truncated,
        "timed_out": output.timed_out,
        "notes": output.notes,
    })
}

pub fn process_json(process: &ProcessInfo) -> Value {
    json!({
        "id": process.id,
        "pid": process.pid,
        "arguments": process.arguments.iter().map(encode_name).collect::<Vec<_>>(),
        "cwd": encode_name(&process.folder),
        "tag": process.tag,
        "terminal": process.has_terminal,
        "background": process.is_background,
        "status": process.status,
    })
}

pub fn entry_json(entry: &Entry) -> Value {
    let modified = match entry.modified.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => after.as_secs_f64(),
        Err(before) => -before.duration().as_secs_f64(),
    };
    json!({
        "name": encode_name(&entry.name),
        "kind": entry.kind,
        "size": entry.size,
        "mode": entry.mode,
        "modified": modified,
        "target": entry.target.as_ref().map(encode_name),
    })
}

pub fn file_event_json(event: FileEvent) -> Value {
    json!({ "kind": event.kind, "path": encode_name(event.path) })
}

pub fn diff_json(diff: Diff) -> Value {
    json!({
        "id": diff.id,
        "changes": diff.changes,
        "patch": encode(diff.patch),
        "truncated": diff.truncated,
        "commits": diff.commits,
    })
}
