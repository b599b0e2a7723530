//! A command to run inside.

use std::{ffi::OsString, path::Path, time::Duration};

use engine::{
    client::PipedCommand,
    protocol::{JobOptions, WindowSize},
};

/// The size of a command's terminal, in character cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TerminalSize {
    /// Its height.
    pub rows: u16,
    /// Its width.
    pub columns: u16,
}

impl TerminalSize {
    pub(crate) fn to_window(self) -> WindowSize {
        WindowSize { rows: self.rows, columns: self.columns }
    }
}

/// A command to run in a sandbox. A string converts to one that `sh` runs.
#[derive(Clone, Debug)]
#[must_use]
pub struct Command {
    pub(crate) piped: PipedCommand,
    pub(crate) options: JobOptions,
}

impl Command {
    /// Makes a command of a program and its arguments, with no shell.
    pub fn new(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let piped = PipedCommand::new(arguments.into_iter().map(Into::into).collect());
        Self { piped, options: JobOptions::default() }
    }

    /// Sets where it starts, relative to the sandbox's working folder.
    pub fn folder(mut self, folder: impl AsRef<Path>) -> Self {
        self.piped.folder = folder.as_ref().to_owned();
        self
    }

    /// Sets a variable for this command alone.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.piped.variables.push((name.into(), value.into()));
        self
    }

    /// Sets all of its standard input. Without this or [`open_input`](Self::open_input) it has none.
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.piped.input = Some(bytes.into());
        self
    }

    /// Gives it an input that stays open for [`ProcessHandle::write`](crate::ProcessHandle::write).
    pub fn open_input(mut self) -> Self {
        self.options.has_input = true;
        self
    }

    /// Runs it on a terminal. Its input is then open, and all its output counts as standard output.
    pub fn terminal(mut self, size: TerminalSize) -> Self {
        self.options.terminal = Some(size.to_window());
        self
    }

    /// Lets it go on when its [`Process`](crate::Process) is dropped, or its program ends.
    ///
    /// It waits at most a few seconds for a reader that is 1 MiB behind. That reader then misses some
    /// output, and [`Output::truncated`](crate::Output::truncated) says so.
    pub fn background(mut self) -> Self {
        self.options.is_background = true;
        self
    }

    /// Gives it a name by which to find it in [`Sandbox::processes`](crate::Sandbox::processes).
    pub fn tag(mut self, tag: &str) -> Self {
        self.options.tag = Some(tag.into());
        self
    }

    /// Has it killed after this long, with every process that it has started.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.piped.timeout = Some(timeout);
        self
    }

    /// Sets how much of each stream [`Output`](crate::Output) keeps. A longer stream keeps its start
    /// and its end. The default is 16 MiB.
    pub fn max_output(mut self, bytes: usize) -> Self {
        self.piped.max_output = bytes;
        self
    }
}

impl From<&str> for Command {
    fn from(script: &str) -> Self {
        Self::new(["sh", "-c", script])
    }
}

impl From<String> for Command {
    fn from(script: String) -> Self {
        script.as_str().into()
    }
}
