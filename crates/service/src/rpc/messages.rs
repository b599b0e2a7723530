//! The requests and replies. `python/cofferdam/_calls.py` and `typescript/src` are the other side.
//!
//! A request is `{"version": 1, "id": 3, "on": 1, "call": {"read": {"path": "UkVBRE1F"}}}`. Its reply
//! is `{"id": 3, "result": …}`, or `{"id": 3, "error": {"cause": …, "hint": …, "kind": …}}`.

use std::{collections::BTreeMap, ffi::OsString, os::unix::ffi::OsStringExt, path::PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};
use common::text::escape;
use sandbox::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::handles::Handle;

/// The version of the format. Calls and fields may be added within one, and any other change raises it.
pub const VERSION: u32 = 1;

/// Any bytes. In JSON they are a string in base64.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Bytes(pub Vec<u8>);

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        STANDARD.decode(text).map(Self)
    }
}

impl Bytes {
    /// Returns the bytes as an argument of a command.
    pub fn into_os_string(self) -> OsString {
        OsString::from_vec(self.0)
    }

    /// Returns the bytes as a path.
    pub fn into_path(self) -> PathBuf {
        self.into_os_string().into()
    }
}

/// Writes bytes as they are sent in a reply.
pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

/// One line from the client.
#[derive(Deserialize)]
pub struct Request {
    /// The [`VERSION`] that the client speaks.
    #[serde(default)]
    version: u32,
    /// The number that the reply repeats. It is also the handle of whatever the call makes.
    pub id: Handle,
    /// The sandbox, process or open file that the call is about.
    #[serde(rename = "on")]
    pub target: Handle,
    /// The call. It is parsed later, so that a wrong argument fails only this request.
    call: Value,
}

impl Request {
    /// Parses the call.
    pub fn into_call(self) -> Result<Call> {
        if self.version != VERSION {
            let cause = format!(
                "the package speaks version {} of the protocol, and this cofferdam speaks version {VERSION}",
                self.version
            );
            return Err(Error::new(cause).hint("install the same release of both"));
        }
        serde_json::from_value(self.call)
            .map_err(|error| Error::new(format!("an argument is wrong: {error}")))
    }
}

/// What a request asks for. Most are the method of that name on [`sandbox::Sandbox`].
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// Starts a sandbox. It has no target.
    Start(StartArguments),
    /// Connects to a sandbox that is running. It has no target.
    Connect { path: Bytes, name: String },
    /// Says whether the sandbox is still running.
    IsRunning {},
    /// Forgets a handle, which is what dropping its value does in Rust.
    Release {},
    /// Starts a command.
    Spawn(SpawnArguments),
    /// Lists the commands that can be joined.
    Processes {},
    /// Joins one of those. With `replay`, its output begins with what is still kept.
    Attach { id: u32, replay: bool, max_output: usize },
    /// Writes to a process's input.
    Input { content: Bytes },
    /// Ends a process's input.
    CloseInput {},
    /// Signals a process's group.
    Signal { number: i32 },
    /// Resizes a process's terminal.
    Resize { rows: u16, columns: u16 },
    /// Waits for a process's next piece of output.
    Next {},
    /// Waits for a process to end, and forgets it.
    Wait {},
    /// Kills a process.
    Kill {},
    /// Reads a file.
    Read { path: Bytes },
    /// Creates or replaces a file.
    Write { path: Bytes, content: Bytes },
    /// Lists a folder.
    List { path: Bytes },
    /// Describes a path.
    Stat { path: Bytes },
    /// Creates a folder.
    CreateFolder { path: Bytes },
    /// Moves a path.
    Rename { path: Bytes, to: Bytes },
    /// Removes a path, with all that it holds.
    Remove { path: Bytes },
    /// Opens a file for `ReadPiece`.
    Open { path: Bytes },
    /// Reads the next piece of a file. It is empty at the end.
    ReadPiece {},
    /// Opens a file for `WritePiece` and `Finish`.
    Create { path: Bytes },
    /// Adds a piece to a file.
    WritePiece { content: Bytes },
    /// Waits until every piece is in the file.
    Finish {},
    /// Starts to watch a folder.
    Watch { path: Bytes, recursive: bool },
    /// Waits for a change in a watched folder, for at most `timeout` seconds.
    NextEvent { timeout: Option<f64> },
    /// Describes the sandbox's changes.
    Diff {},
    /// Writes the sandbox's changes to the real project.
    Apply(ApplyArguments),
    /// Saves the sandbox's files under a name.
    Checkpoint { name: String },
    /// Takes the sandbox's files back to a checkpoint.
    Rewind { name: String },
    /// Starts a copy of the sandbox.
    Fork {},
    /// Reads the sandbox's log, without its first `skip` events.
    Events { skip: usize },
    /// Lists what waits for approval.
    Questions {},
    /// Lets one of those go ahead.
    Approve { id: String },
    /// Refuses one of those.
    Deny { id: String },
    /// Finds the host's port that leads to a published port.
    Published { port: u16 },
    /// Stops the sandbox, and says whether it is kept.
    Close {},
    /// Stops the sandbox and removes it.
    Discard {},
}

impl Call {
    /// Says whether it waits for as long as a process inside chooses.
    pub fn is_open_ended(&self) -> bool {
        matches!(
            self,
            Self::Next {}
                | Self::Wait {}
                | Self::Input { .. }
                | Self::ReadPiece {}
                | Self::WritePiece { .. }
                | Self::NextEvent { .. }
        )
    }
}

/// Which sandbox to start, and how.
#[derive(Deserialize)]
pub struct StartArguments {
    /// The working folder, within the project.
    pub path: Bytes,
    /// The layers of config, each in TOML.
    pub config: Vec<String>,
    /// The sandbox's name. Without one, a name is made up.
    pub name: Option<String>,
    /// Whether `name` is that of an existing sandbox.
    pub resume: bool,
    /// Whether the sandbox may be kept once it is closed.
    pub keep: bool,
    /// Whether it goes on when the client has gone.
    pub detached: bool,
}

/// Which command to start, and how.
#[derive(Deserialize)]
pub struct SpawnArguments {
    /// The program and its arguments.
    pub arguments: Vec<Bytes>,
    /// The folder to run it in.
    pub cwd: Bytes,
    /// The variables to add to its environment.
    pub env: BTreeMap<String, String>,
    /// Its standard input.
    pub input: Option<Bytes>,
    /// The seconds after which it is killed.
    pub timeout: Option<f64>,
    /// How many bytes of each stream are kept for `wait`.
    pub max_output: usize,
    /// Whether its input stays open for `Input`.
    pub open_input: bool,
    /// The rows and columns of its terminal, if it has one.
    pub terminal: Option<(u16, u16)>,
    /// Whether it goes on when its handle is released.
    pub background: bool,
    /// A name by which to find it again.
    pub tag: Option<String>,
}

/// Which changes to apply.
#[derive(Deserialize)]
pub struct ApplyArguments {
    /// The id of the diff that was reviewed. Without one, the changes are applied unreviewed.
    pub id: Option<String>,
    /// The files and folders to apply. If there are none, everything is applied.
    pub paths: Vec<Bytes>,
    /// Whether flagged changes are applied too.
    pub flagged: bool,
}

/// Returns the reply to the request `id`. An error's text is escaped, since it may come from inside.
pub fn reply(id: Handle, outcome: Result<Value>) -> Value {
    match outcome {
        Ok(result) => json!({ "id": id, "result": result }),
        Err(error) => {
            let (cause, kind) = (error.to_string(), error.kind());
            let hint = error.hint.map(escape);
            json!({ "id": id, "error": { "cause": cause, "hint": hint, "kind": kind } })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_carries_any_bytes_in_base64() {
        let line = r#"{"version": 1, "id": 3, "on": 1, "call": {"read": {"path": "Yf8="}}}"#;
        let request: Request = serde_json::from_str(line).unwrap();
        assert_eq!((request.id, request.target), (3, 1));
        let call = request.into_call().unwrap();
        assert!(matches!(call, Call::Read { path } if path.0 == b"a\xff"));
    }

    #[test]
    fn a_wrong_argument_is_an_error() {
        for call in [json!({ "read": { "path": "!" } }), json!({ "published": { "port": -1 } })] {
            let error =
                Request { version: VERSION, id: 1, target: 1, call }.into_call().err().unwrap();
            assert!(error.cause.starts_with("an argument is wrong"), "{error:?}");
        }
    }

    #[test]
    fn another_version_is_refused() {
        let request = Request { version: 2, id: 1, target: 1, call: json!({ "diff": {} }) };
        assert!(request.into_call().err().unwrap().cause.contains("speaks version 2"));
    }

    #[test]
    fn an_error_s_reply_is_escaped() {
        let error = Error::new("a\x1b").hint("b\x1b");
        assert_eq!(
            reply(3, Err(error)),
            json!({ "id": 3, "error": { "cause": "a\\x1b", "hint": "b\\x1b", "kind": "other" } })
        );
    }
}
