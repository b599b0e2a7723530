//! Runs a step's command in a disposable sandbox, and turns what it wrote into layers.

use std::{
    ffi::OsString,
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use common::{Context, Error, Result, text::count};
use image::LayerKey;
use runtime::{Role, rootfs::cache_folder_name};
use rustix::io::Errno;

use super::{
    cache::StepResult, failure::Ending, leftovers, output::LineBuffer, policy::StepPolicy,
    session::Steps,
};
use crate::{
    client::{Chunk, Connection, PipedCommand, PipedOutput, PipedProcess},
    protocol::{LaunchPlan, StepEvent, Summary},
    store::{SandboxRecord, System},
};

/// With less room than this, a command may have lost writes without noticing.
const MIN_FREE_BYTES: u64 = 1 << 20;
const MIN_FREE_INODES: u64 = 16;
/// How much is kept of the reason why a command could not start.
const MAX_REASON_BYTES: usize = 4096;

/// A command that is to be run as a step.
pub(super) struct Job {
    pub title: String,
    /// The system that it runs on, with its role.
    pub system: System,
    pub policy: StepPolicy,
    /// The program and its arguments.
    pub arguments: Vec<OsString>,
    /// The absolute path at which it starts.
    pub folder: PathBuf,
    /// Paths of the system, with no links in them, at which nothing is kept.
    pub left_out: Vec<PathBuf>,
}

/// What a command that succeeded has left.
pub(super) struct Finished {
    pub result: StepResult,
    /// What it asked the network for and did not get.
    pub refusals: Vec<String>,
}

/// The folders that a command wrote to, once they have been taken from its sandbox.
struct Written {
    system: PathBuf,
    /// Those that belong beneath the home, with the bottom one first.
    home: Vec<PathBuf>,
}

impl Steps<'_> {
    /// Runs a job. `check_inputs` is called once the sandbox has its copy of the project.
    pub(super) fn run_in_sandbox(
        &mut self,
        job: &Job,
        check_inputs: &dyn Fn(&Self) -> Result<()>,
    ) -> Result<Finished> {
        let output = self.cache.output_folder()?;
        // If this process is killed from here on, the supervisor removes the sandbox and all in it.
        let (owner, started) = Connection::start(self.context, plan(job), drop)?;
        check_inputs(self)?;
        let sandbox = self.context.state.open(&started.name)?;
        let lent = lent_files(job, &sandbox)?;
        let (ran, last_line) = self.run_command(job, &sandbox)?;
        let written = (ran.status == 0).then(|| self.take_written(job, &sandbox, &output.path));
        let summary = owner.stop()?;

        let ending = Ending {
            sandbox: sandbox.name,
            status: ran.status,
            last_line,
            tally: summary.tally.clone(),
        };
        let Some(written) = written.filter(|_| ending.is_success()) else {
            return Err(ending.error());
        };
        let written = written?;
        written.tidy(job, &lent).cannot("keep what the command wrote")?;
        self.warn_of_project_changes(&summary);

        let mut home_layers = Vec::new();
        for folder in &written.home {
            home_layers.extend(self.import(folder)?);
        }
        let step = audit::Step {
            title: job.title.clone(),
            sandbox: ending.sandbox.to_string(),
            packages: summary.tally.packages.into_values().collect(),
        };
        let result = StepResult { layer: self.import(&written.system)?, home_layers, step };
        Ok(Finished { result, refusals: ending.refusals() })
    }

    /// Runs the command, and shows its output. Also returns the line that best tells why it ended.
    fn run_command(
        &mut self,
        job: &Job,
        sandbox: &SandboxRecord,
    ) -> Result<(PipedOutput, Option<String>)> {
        if job.policy.may_ask() {
            let advice = "its requests may wait for your approval: run `cofferdam watch` in another terminal";
            (self.on_event)(StepEvent::Warning(advice.into()));
        }
        let connection = Connection::connect(self.context, &sandbox.name).ok_or_else(|| {
            Error::new("its sandbox stopped before the command could start").hint("try again")
        })?;
        let command = PipedCommand {
            arguments: job.arguments.clone(),
            folder: job.folder.clone(),
            variables: Vec::new(),
            input: None,
            timeout: None,
            max_output: MAX_REASON_BYTES,
        };
        let mut process = PipedProcess::start(connection, Path::new("/"), command)?;
        let mut stdout = LineBuffer::default();
        let mut stderr = LineBuffer::default();
        while let Some(chunk) = process.next_chunk() {
            match chunk {
                Chunk::Stdout(bytes) => self.show(stdout.push(&bytes)),
                Chunk::Stderr(bytes) => self.show(stderr.push(&bytes)),
            }
        }
        self.show(stdout.take());
        self.show(stderr.take());
        let ran = process.wait();
        // All that is left to read is the reason why the command could not start.
        self.show(stderr.push(&ran.stderr));
        Ok((ran, stderr.last_line.or(stdout.last_line)))
    }

    fn show(&mut self, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            (self.on_event)(StepEvent::Output(line));
        }
    }

    /// Moves the folders that the command wrote to into `output`, so that they outlast the sandbox.
    /// Its processes can go on writing there until it has stopped.
    fn take_written(&self, job: &Job, sandbox: &SandboxRecord, output: &Path) -> Result<Written> {
        check_room(output)?;
        let take = |folder: &Path, name: &str| -> Result<PathBuf> {
            let taken = output.join(name);
            // A folder can be moved to another only with the right to write to it.
            fs::set_permissions(folder, Permissions::from_mode(0o755)).cannot_at("move", folder)?;
            fs::rename(folder, &taken).cannot_at("move", folder)?;
            fs::create_dir(folder).cannot_at("create", folder)?;
            Ok(taken)
        };
        let upper = sandbox
            .system_upper()
            .ok_or_else(|| Error::new("its sandbox has no writable system"))?;
        let mut written = Written { system: take(&upper, "system")?, home: Vec::new() };
        if job.system.role == Role::SetUp {
            written.home.push(take(&sandbox.folder().join("home"), "home")?);
            let tools = sandbox.folder().join(cache_folder_name(&self.context.dirs.home));
            if tools.exists() {
                written.home.push(take(&tools, "tools")?);
            }
        }
        Ok(written)
    }

    /// Makes a layer of a folder, unless it is empty.
    fn import(&self, folder: &Path) -> Result<Option<LayerKey>> {
        if fs::read_dir(folder).cannot_at("list", folder)?.next().is_none() {
            return Ok(None);
        }
        let random = common::random::bytes::<32>().cannot("invent a name")?;
        let key = LayerKey::derive("step", &[], &[&random]);
        self.store.import(key, folder)?;
        Ok(Some(key))
    }

    fn warn_of_project_changes(&mut self, summary: &Summary) {
        let files = summary.changed + summary.ignored;
        if files > 0 {
            (self.on_event)(StepEvent::Warning(format!(
                "what it changed in the project ({}) is not kept; only the system and the home are",
                count(files, "file")
            )));
        }
    }
}

impl Written {
    /// Removes the job's mounts, and the files that were `lent` to its home.
    fn tidy(&self, job: &Job, lent: &[PathBuf]) -> io::Result<()> {
        for path in &job.left_out {
            leftovers::remove_path(&self.system, path)?;
        }
        match self.home.first() {
            Some(home) => leftovers::remove_listed(home, lent),
            None => Ok(()),
        }
    }
}

fn plan(job: &Job) -> LaunchPlan {
    LaunchPlan {
        system: job.system.clone(),
        registries: job.policy.registries.clone(),
        purpose: job.title.clone(),
        ..LaunchPlan::disposable(job.policy.policy.clone())
    }
}

/// Lists the settings and mount points that cofferdam has put in the home. Each sandbox gets its own.
fn lent_files(job: &Job, sandbox: &SandboxRecord) -> Result<Vec<PathBuf>> {
    if job.system.role != Role::SetUp {
        return Ok(Vec::new());
    }
    leftovers::list(&sandbox.folder().join("home")).cannot("list the sandbox's home")
}

/// Fails if the disk is full. A command may ignore a failed write, and still report success.
fn check_room(folder: &Path) -> Result<()> {
    let disk = rustix::fs::statvfs(folder).cannot_at("measure", folder)?;
    // Some file systems do not count their inodes.
    let lacks_inodes = disk.f_files > 0 && disk.f_favail < MIN_FREE_INODES;
    if disk.f_bavail * disk.f_frsize < MIN_FREE_BYTES || lacks_inodes {
        return Err(Error::os("keep what the command wrote", Errno::NOSPC));
    }
    Ok(())
}
