//! Carries out each call with the Rust API.

use std::sync::Arc;

use sandbox::{Error, Process, Result, Sandbox, TerminalSize};
use serde_json::{Value, json};

use super::{
    convert::{
        chunk_json, diff_json, entry_json, file_event_json, output_json, process_json, to_accept,
        to_command, to_duration, to_options,
    },
    files::{OpenFiles, Opened},
    messages::{Call, VERSION, encode},
};
use crate::handles::{ClientHandles, Handle, StreamedProcess};

/// The sandboxes, processes and open files of one client.
#[derive(Default)]
pub struct Bridge {
    handles: ClientHandles<StreamedProcess>,
    files: OpenFiles,
}

impl Bridge {
    /// Carries out a call on `target`. Whatever it makes or opens gets the handle `id`.
    pub fn call(&self, id: Handle, target: Handle, call: Call) -> Result<Value> {
        let sandbox = || self.find_sandbox(target);
        let process = || self.find_process(target);
        let open = |opened| self.files.insert(id, opened).into();
        Ok(match call {
            Call::Start(arguments) => self.add_sandbox(id, to_options(arguments).start()?),
            Call::Connect { path, name } => {
                self.add_sandbox(id, Sandbox::connect(path.into_path(), &name)?)
            }
            Call::Fork {} => self.add_sandbox(id, sandbox()?.fork()?),
            Call::IsRunning {} => sandbox()?.is_running().into(),
            Call::Release {} => {
                self.release(target);
                Value::Null
            }

            Call::Spawn(arguments) => {
                self.add_process(id, sandbox()?.spawn(to_command(arguments)?)?)
            }
            Call::Processes {} => sandbox()?.processes()?.iter().map(process_json).collect(),
            Call::Attach { id: number, replay, max_output } => {
                let attach = if replay { Sandbox::attach } else { Sandbox::attach_from_now };
                self.add_process(id, attach(&*sandbox()?, number)?.max_output(max_output))
            }
            Call::Next {} => {
                let chunk = process().ok().and_then(|found| found.next_chunk(|| process().is_ok()));
                chunk.map(chunk_json).into()
            }
            Call::Wait {} => {
                let output = process()?.wait().ok_or_else(process_gone)?;
                self.release(target);
                output_json(output)
            }
            Call::Input { content } => process()?.handle.write(&content.0)?.into(),
            Call::CloseInput {} => process()?.handle.close_input()?.into(),
            Call::Signal { number } => process()?.handle.signal(number)?.into(),
            Call::Resize { rows, columns } => {
                process()?.handle.resize(TerminalSize { rows, columns })?.into()
            }
            Call::Kill {} => process().ok().map(|process| process.handle.kill()).into(),

            Call::Read { path } => encode(sandbox()?.read(path.into_path())?).into(),
            Call::Write { path, content } => sandbox()?.write(path.into_path(), content.0)?.into(),
            Call::List { path } => {
                sandbox()?.list(path.into_path())?.iter().map(entry_json).collect()
            }
            Call::Stat { path } => entry_json(&sandbox()?.stat(path.into_path())?),
            Call::CreateFolder { path } => sandbox()?.create_folder(path.into_path())?.into(),
            Call::Rename { path, to } => {
                sandbox()?.rename(path.into_path(), to.into_path())?.into()
            }
            Call::Remove { path } => sandbox()?.remove(path.into_path())?.into(),
            Call::Open { path } => open(Opened::Reader(sandbox()?.open(path.into_path())?)),
            Call::ReadPiece {} => encode(self.files.read_piece(target)?).into(),
            Call::Create { path } => {
                open(Opened::Writer(Some(sandbox()?.create(path.into_path())?)))
            }
            Call::WritePiece { content } => self.files.write_piece(target, &content.0)?.into(),
            Call::Finish {} => self.files.finish(target)?.into(),
            Call::Watch { path, recursive } => {
                open(Opened::Watcher(Box::new(sandbox()?.watch(path.into_path(), recursive)?)))
            }
            Call::NextEvent { timeout } => {
                let timeout = timeout.map(to_duration).transpose()?;
                self.files.next_event(target, timeout)?.map(file_event_json).into()
            }

            Call::Diff {} => diff_json(sandbox()?.diff()?),
            Call::Apply(arguments) => json!(sandbox()?.apply(to_accept(arguments))?),
            Call::Checkpoint { name } => sandbox()?.checkpoint(&name)?.into(),
            Call::Rewind { name } => sandbox()?.rewind(&name)?.into(),
            Call::Events { skip } => json!(sandbox()?.events(skip)?),
            Call::Questions {} => json!(sandbox()?.questions()?),
            Call::Approve { id } => sandbox()?.approve(&id)?.into(),
            Call::Deny { id } => sandbox()?.deny(&id)?.into(),
            Call::Published { port } => sandbox()?.published(port).into(),
            Call::Close {} => sandbox()?.close()?.into(),
            Call::Discard {} => sandbox()?.discard()?.into(),
        })
    }

    /// Closes every sandbox that is not detached. The client has gone, so nobody is told of a failure.
    pub fn close(&self) {
        let _ = self.handles.close_all();
    }

    /// Drops whatever has this handle, once no call is using it.
    fn release(&self, handle: Handle) {
        self.handles.processes().remove(handle);
        self.handles.sandboxes().remove(handle);
        self.files.release(handle);
    }

    fn find_sandbox(&self, handle: Handle) -> Result<Arc<Sandbox>> {
        self.handles.sandboxes().get(handle).ok_or_else(|| Error::new("there is no such sandbox"))
    }

    fn find_process(&self, handle: Handle) -> Result<Arc<StreamedProcess>> {
        self.handles.processes().get(handle).ok_or_else(process_gone)
    }

    /// Keeps a new sandbox under `handle`, and describes it to the client.
    fn add_sandbox(&self, handle: Handle, sandbox: Sandbox) -> Value {
        let description = json!({
            "version": VERSION,
            "handle": handle,
            "name": sandbox.name(),
            "notices": sandbox.notices(),
            "detached": sandbox.is_detached(),
        });
        self.handles.sandboxes().insert(handle, sandbox);
        description
    }

    /// Does the same for a process.
    fn add_process(&self, handle: Handle, process: Process) -> Value {
        let description = json!({ "handle": handle, "id": process.id(), "pid": process.pid() });
        self.handles.processes().insert(handle, StreamedProcess::new(process));
        description
    }
}

fn process_gone() -> Error {
    Error::new("the process has ended, or has been let go").hint("if it still runs, attach to it")
}
