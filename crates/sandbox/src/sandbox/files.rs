//! The methods of a sandbox that work on its files. Paths are relative to the working folder.

use std::{ffi::OsString, path::Path};

use engine::{
    client::{Chunk, Job, PipedCommand, PipedOutput, PipedProcess},
    protocol::JobOptions,
};
use rustix::io::Errno;

use super::Sandbox;
use crate::{
    error::Result,
    files::{Entry, FileReader, FileWriter, Operation, Watcher, parse_entries},
};

impl Sandbox {
    /// Reads a file of up to 256 MiB. Paths are relative to the working folder.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let operation = Operation::new("read", path.as_ref());
        let command = operation.command("read")?;
        // An endless file is cut short as soon as it is too large.
        let limit = command.max_output;
        let mut process = self.start_operation(command)?;
        let mut content = Vec::new();
        while content.len() <= limit
            && let Some(chunk) = process.next_chunk()
        {
            if let Chunk::Stdout(bytes) = chunk {
                content.extend(bytes);
            }
        }
        let truncated = content.len() > limit;
        if truncated {
            process.killer().kill();
        }
        operation.result(PipedOutput { stdout: content, truncated, ..process.wait() })
    }

    /// Creates or replaces a file, and the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl Into<Vec<u8>>) -> Result<()> {
        let operation = Operation::new("write", path.as_ref());
        let command = PipedCommand { input: Some(content.into()), ..operation.command("write")? };
        operation.result(self.start_operation(command)?.wait()).map(drop)
    }

    /// Opens a file of any size, to be read a piece at a time.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<FileReader> {
        let operation = Operation::new("read", path.as_ref());
        let command = PipedCommand { timeout: None, ..operation.command("read")? };
        FileReader::new(operation, self.start_operation(command)?)
    }

    /// Creates or empties a file, and the folders above it, to be written a piece at a time.
    pub fn create(&self, path: impl AsRef<Path>) -> Result<FileWriter> {
        let operation = Operation::new("write", path.as_ref());
        let command = PipedCommand { timeout: None, ..operation.command("write")? };
        let connection = self.new_connection()?;
        let (process, input) =
            PipedProcess::start_with_open_input(connection, &self.context.folder, command)?;
        FileWriter::new(operation, process, input)
    }

    /// Lists what a folder holds, in order of name.
    pub fn list(&self, path: impl AsRef<Path>) -> Result<Vec<Entry>> {
        let listing = self.operate(&Operation::new("list", path.as_ref()), "list")?;
        Ok(parse_entries(&listing, true))
    }

    /// Describes a file, folder or link. A link is not followed.
    pub fn stat(&self, path: impl AsRef<Path>) -> Result<Entry> {
        let path = path.as_ref();
        let operation = Operation::new("look at", path);
        let entry = parse_entries(&self.operate(&operation, "stat")?, false).pop();
        let entry = entry.ok_or_else(|| operation.error("it was not described"))?;
        Ok(Entry { name: path.file_name().unwrap_or(path.as_os_str()).into(), ..entry })
    }

    /// Creates a folder, and those above it. Returns false if it was there already.
    pub fn create_folder(&self, path: impl AsRef<Path>) -> Result<bool> {
        let path = without_final_slash(path.as_ref());
        Ok(!self.operate(&Operation::new("create", path), "mkdir")?.is_empty())
    }

    /// Moves a file, folder or link, and creates the folders above `to`. It replaces a file there.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
        let paths = [from.as_ref(), without_final_slash(to.as_ref())];
        let operation = Operation::new("move", paths[0]);
        let output = self.start_operation(operation.command_on("move", &paths)?)?.wait();
        if i32::from(output.status) != Errno::XDEV.raw_os_error() {
            return operation.result(output).map(drop);
        }
        // The project, the home and `/tmp` are different file systems, between which only a copy moves.
        let mut arguments = Vec::from(["mv", "-fT"].map(OsString::from));
        arguments.extend(paths.map(|path| Path::new(".").join(path).into()));
        let output = self.start_operation(PipedCommand::new(arguments))?.wait();
        if output.status == 0 {
            return Ok(());
        }
        Err(operation.error(format!("{:.200}", String::from_utf8_lossy(&output.stderr).trim_end())))
    }

    /// Removes a file or link, or a folder with all that it holds.
    pub fn remove(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = without_final_slash(path.as_ref());
        let operation = Operation::new("remove", path);
        if path.file_name().is_none() {
            return Err(operation.error("the path does not end in a name").hint("name the folder"));
        }
        self.operate(&operation, "rm").map(drop)
    }

    /// Follows the changes in a folder, and with `recursive` in the folders beneath it. No change
    /// that comes after this has returned is missed.
    pub fn watch(&self, path: impl AsRef<Path>, recursive: bool) -> Result<Watcher> {
        let operation = Operation::new("watch", path.as_ref());
        let command = PipedCommand { timeout: None, ..operation.command_on("watch", &[])? };
        let options = JobOptions { has_input: true, is_unlisted: true, ..JobOptions::default() };
        let job = Job::start(self.new_connection()?, &self.context.folder, command, options)?;
        Watcher::new(operation, job, path.as_ref(), recursive)
    }

    fn operate(&self, operation: &Operation, verb: &str) -> Result<Vec<u8>> {
        operation.result(self.start_operation(operation.command(verb)?)?.wait())
    }

    fn start_operation(&self, command: PipedCommand) -> Result<PipedProcess> {
        Ok(PipedProcess::start(self.new_connection()?, &self.context.folder, command)?)
    }
}

fn without_final_slash(path: &Path) -> &Path {
    path.components().as_path()
}
