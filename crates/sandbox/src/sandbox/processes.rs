//! The methods of a sandbox that start commands, and find those that are running.

use std::net::TcpStream;

use engine::{
    client::{Job, JobHandle},
    protocol::JobRole,
};

use super::Sandbox;
use crate::{
    command::Command,
    error::Result,
    process::{Output, Process, ProcessHandle, ProcessInfo},
};

impl Sandbox {
    /// Runs a command to its end. A status other than 0 is no error. What the command leaves running
    /// goes on until the sandbox stops.
    pub fn run(&self, command: impl Into<Command>) -> Result<Output> {
        Ok(self.spawn(command)?.wait())
    }

    /// Starts a command, whose output can be read as it comes.
    pub fn spawn(&self, command: impl Into<Command>) -> Result<Process> {
        let Command { piped, options } = command.into();
        let max_output = piped.max_output;
        let job = Job::start(self.new_connection()?, &self.context.folder, piped, options)?;
        Ok(Process::new(job).max_output(max_output))
    }

    /// Lists the commands that programs have started and that are still running, and the last 16
    /// background ones that have ended. The oldest is first.
    pub fn processes(&self) -> Result<Vec<ProcessInfo>> {
        let jobs = self.new_connection()?.jobs()?;
        Ok(jobs.into_iter().map(ProcessInfo::new).collect())
    }

    /// Joins one of the [`processes`](Self::processes). Its output begins with the last MiB that it
    /// has written. Dropping the result leaves it running.
    pub fn attach(&self, id: u32) -> Result<Process> {
        Ok(Process::new(Job::join(self.new_connection()?, id, JobRole::ReadFromStart)?))
    }

    /// Works like [`attach`](Self::attach), but gives only the output that is still to come.
    pub fn attach_from_now(&self, id: u32) -> Result<Process> {
        Ok(Process::new(Job::join(self.new_connection()?, id, JobRole::ReadFromNow)?))
    }

    /// Returns a handle that steers one of the [`processes`](Self::processes), without reading it.
    pub fn process(&self, id: u32) -> Result<ProcessHandle> {
        Ok(ProcessHandle(JobHandle::open(&mut self.new_connection()?, id)?))
    }

    /// Connects to a port of the sandbox's loopback. The port need not be published.
    pub fn connect_port(&self, port: u16) -> Result<TcpStream> {
        Ok(self.new_connection()?.connect_port(port)?.into())
    }
}
