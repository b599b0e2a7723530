//! Carries out one client's tool calls.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use common::locked;
use sandbox::{Command, Error, ProcessHandle, Result, Sandbox, TerminalSize};
use serde_json::{Map, Value};

use super::{
    edit::Edit,
    replies::{self, MAX_REPLY_BYTES},
    tools::ToolCall,
    watches::Watches,
};
use crate::handles::{BufferedProcess, ClientHandles, Handle, inner_error};

/// Each fork has resource limits of its own, so the number of forks must be limited too.
const MAX_SANDBOXES: usize = 8;
const MAX_CHECKPOINTS: usize = 32;
const MAX_BACKGROUND_PROCESSES: usize = 32;
/// How long a command may run if the client gives no timeout. The tool's description states it.
const DEFAULT_COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
/// The first size of a command's terminal. The tool's description states it.
const TERMINAL_SIZE: TerminalSize = TerminalSize { rows: 24, columns: 80 };
/// How long `kill` waits for the process to end.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);
/// A wait that is longer than any timeout that a client can give.
const UNTIL_IT_ENDS: Duration = Duration::from_secs(u32::MAX as u64);

/// Lets one call be cancelled from another thread.
#[derive(Default)]
pub struct Cancellation {
    /// The command that the call waits for, once it has started one.
    command: OnceLock<ProcessHandle>,
}

impl Cancellation {
    /// Kills the command that the call is waiting for, if there is one.
    pub fn cancel(&self) {
        if let Some(command) = self.command.get() {
            command.kill();
        }
    }
}

/// One client's sandboxes, background processes and checkpoints. Calls may come from many threads.
pub struct Session {
    handles: ClientHandles<BufferedProcess>,
    /// The checkpoints that it has made, each as the sandbox's name and its own.
    checkpoints: Mutex<BTreeSet<(String, String)>>,
    watches: Watches,
}

impl Session {
    /// Starts a session on its first sandbox.
    pub fn new(sandbox: Sandbox) -> Self {
        let handles = ClientHandles::default();
        handles.sandboxes().add(sandbox);
        Self { handles, checkpoints: Mutex::default(), watches: Watches::default() }
    }

    /// Closes every sandbox. Returns the names of those that are kept.
    pub fn close(&self) -> Result<Vec<String>> {
        // The lock makes a checkpoint that is under way finish first.
        let _checkpoints = locked(&self.checkpoints);
        self.handles.close_all()
    }

    /// Calls a tool, and returns the text of its reply.
    pub fn call(
        &self,
        tool: &str,
        mut arguments: Map<String, Value>,
        cancellation: &Cancellation,
    ) -> Result<String> {
        let sandbox_name = arguments.remove("sandbox").unwrap_or_default();
        let sandbox = self.find_sandbox(&sandbox_name)?;
        let done = |()| "Done.".to_owned();
        match ToolCall::parse(tool, arguments)? {
            ToolCall::Run { command: script, timeout, background, terminal, open_input } => {
                let mut command = Command::from(&*script);
                if terminal {
                    command = command.terminal(TERMINAL_SIZE);
                }
                if !background {
                    return run_to_end(&sandbox, command, timeout.map(seconds), cancellation);
                }
                if open_input {
                    command = command.open_input();
                }
                self.run_in_background(&sandbox, command, &script, timeout.map(seconds))
            }
            ToolCall::ProcessOutput { process, wait } => self.report(process.into(), seconds(wait)),
            ToolCall::ProcessInput { process, text, close } => {
                let handle = &self.find_process(process.into())?.handle;
                handle.write(text.as_bytes())?;
                if close { handle.close_input().map(done) } else { Ok(done(())) }
            }
            ToolCall::ResizeTerminal { process, rows, columns } => {
                let size = TerminalSize { rows, columns };
                self.find_process(process.into())?.handle.resize(size).map(done)
            }
            ToolCall::ListProcesses {} => Ok(replies::for_processes(&self.handles.processes())),
            ToolCall::Kill { process, signal: None } => self.kill(process.into()),
            ToolCall::Kill { process, signal: Some(signal) } => {
                self.find_process(process.into())?.handle.signal(signal).map(done)
            }
            ToolCall::ReadFile { path, line, lines } => {
                replies::for_file(sandbox.open(path)?, line, lines).map_err(inner_error)
            }
            ToolCall::WriteFile { path, content } => sandbox.write(path, content).map(done),
            ToolCall::EditFile { path, old, new, all } => {
                let edit = Edit { old, new, replaces_all: all };
                let edited = edit.apply_to(&path, sandbox.read(&path)?)?;
                sandbox.write(path, edited).map(done)
            }
            ToolCall::ListFiles { path } => {
                Ok(replies::for_folder(&sandbox.list(path.as_deref().unwrap_or("."))?))
            }
            ToolCall::StatFile { path } => Ok(replies::for_entry(&sandbox.stat(path)?)),
            ToolCall::CreateFolder { path } => sandbox.create_folder(path).map(drop).map(done),
            ToolCall::MoveFile { path, to } => sandbox.rename(path, to).map(done),
            ToolCall::RemoveFile { path } => sandbox.remove(path).map(done),
            ToolCall::WatchFiles { path, stop: true, .. } => {
                self.watches.stop(&sandbox, &path);
                Ok(done(()))
            }
            ToolCall::WatchFiles { path, wait, .. } => {
                self.watches.report(&sandbox, &path, seconds(wait))
            }
            ToolCall::Diff {} => Ok(replies::for_diff(&sandbox.diff()?)),
            ToolCall::Checkpoint { name } => self.checkpoint(&sandbox, &name).map(done),
            ToolCall::Rewind { name } => sandbox.rewind(&name).map(done),
            ToolCall::Fork {} => self.fork(&sandbox),
        }
    }

    /// Finds one of this session's sandboxes by name. A null name means the first.
    fn find_sandbox(&self, name: &Value) -> Result<Arc<Sandbox>> {
        let sandboxes = self.handles.sandboxes();
        let found = sandboxes.values().find(|sandbox| name.is_null() || name == sandbox.name());
        found.cloned().ok_or_else(|| {
            Error::new(format!("{name} is not a sandbox of this server"))
                .hint("give a name that `fork` returned, or none")
        })
    }

    fn run_in_background(
        &self,
        sandbox: &Sandbox,
        mut command: Command,
        title: &str,
        timeout: Option<Duration>,
    ) -> Result<String> {
        if let Some(timeout) = timeout {
            command = command.timeout(timeout);
        }
        let process = BufferedProcess::new(sandbox.spawn(command)?, title, MAX_REPLY_BYTES);
        let mut processes = self.handles.processes();
        if processes.count() == MAX_BACKGROUND_PROCESSES {
            process.handle.kill();
            let cause = format!(
                "there are {MAX_BACKGROUND_PROCESSES} background processes, which is the limit"
            );
            return Err(Error::new(cause).hint("kill one, or read its output to the end"));
        }
        let handle = processes.add(process);
        Ok(format!("Started process {handle}."))
    }

    fn find_process(&self, handle: Handle) -> Result<Arc<BufferedProcess>> {
        let process = self.handles.processes().get(handle);
        process.ok_or_else(|| Error::new(format!("there is no process {handle}")))
    }

    /// Reports a background process's new output. Once it has reported the end, it forgets the process.
    fn report(&self, handle: Handle, timeout: Duration) -> Result<String> {
        let report = self.find_process(handle)?.report(timeout);
        if report.end.is_some() {
            self.handles.processes().remove(handle);
        }
        Ok(replies::for_process(&report))
    }

    fn kill(&self, handle: Handle) -> Result<String> {
        self.find_process(handle)?.handle.kill();
        self.report(handle, KILL_TIMEOUT)
    }

    fn checkpoint(&self, sandbox: &Sandbox, name: &str) -> Result<()> {
        let mut checkpoints = locked(&self.checkpoints);
        let key = (sandbox.name().to_owned(), name.to_owned());
        if checkpoints.len() == MAX_CHECKPOINTS && !checkpoints.contains(&key) {
            let cause = format!("there are {MAX_CHECKPOINTS} checkpoints, which is the limit");
            return Err(Error::new(cause).hint("replace one, by using its name again"));
        }
        sandbox.checkpoint(name)?;
        checkpoints.insert(key);
        Ok(())
    }

    /// Forks a sandbox, and returns the new one's name.
    fn fork(&self, sandbox: &Sandbox) -> Result<String> {
        // The table stays locked throughout, so that two forks cannot both take the last place.
        let mut sandboxes = self.handles.sandboxes();
        if sandboxes.count() == MAX_SANDBOXES {
            let cause = format!("there are {MAX_SANDBOXES} sandboxes, which is the limit");
            return Err(Error::new(cause).hint("rewind one to use it again"));
        }
        let fork = sandbox.fork()?;
        let name = fork.name().to_owned();
        sandboxes.add(fork);
        Ok(name)
    }
}

fn seconds(number: u32) -> Duration {
    Duration::from_secs(number.into())
}

fn run_to_end(
    sandbox: &Sandbox,
    command: Command,
    timeout: Option<Duration>,
    cancellation: &Cancellation,
) -> Result<String> {
    let command = command.timeout(timeout.unwrap_or(DEFAULT_COMMAND_TIMEOUT));
    let process = BufferedProcess::new(sandbox.spawn(command)?, "", MAX_REPLY_BYTES);
    cancellation.command.get_or_init(|| process.handle.clone());
    Ok(replies::for_process(&process.report(UNTIL_IT_ENDS)))
}
