//! Asks package managers for their default registries, in an empty sandbox with no network, and
//! caches what they answer.

use std::{
    collections::BTreeMap,
    env,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    time::SystemTime,
};

use audit::Refused;
use common::{
    Context, Result,
    record::{self, Durability, Record},
};
use ecosystems::{config::DefaultProbe, registries::system_config_files};
use policy::Config;
use serde::{Deserialize, Serialize};
use workspace::HostPrograms;

use super::probe::{ProbeSandbox, StartProbe};
use crate::{
    config::{default_policy, user_policy},
    store::ProjectContext,
};

const PROBE_LIMITS: &str = "limits.time = '2m'";
const MAX_OUTPUT_BYTES: u64 = 4096;

/// The stored answers. They are only a cache: whatever is in doubt is asked again.
#[derive(Default, Serialize, Deserialize)]
struct CachedAnswers {
    /// For each probe's name, the fingerprint of the tool that was asked, and what it answered.
    tools: BTreeMap<String, (String, Vec<String>)>,
}

impl Record for CachedAnswers {
    const VERSION: u32 = 1;
}

/// Returns the path of the cached answers.
pub(super) fn answers_path(context: &ProjectContext) -> PathBuf {
    context.dirs.cache.join("registries.json")
}

/// Finds the answers to probes, from the cache or by running them.
pub(super) struct Defaults<'a> {
    context: &'a ProjectContext,
    programs: HostPrograms,
    cached: CachedAnswers,
    /// When each of the system's config files was modified. A probe sees them, so they are part of
    /// its answer.
    system_config_times: Vec<Option<SystemTime>>,
    start_probe: StartProbe,
    /// The sandbox, which is started for the first probe that has to run.
    sandbox: Option<Box<dyn ProbeSandbox>>,
}

impl<'a> Defaults<'a> {
    pub(super) fn load(context: &'a ProjectContext, start_probe: StartProbe) -> Self {
        Self {
            context,
            programs: HostPrograms::outside(&context.project.root),
            cached: record::load(&answers_path(context)).ok().flatten().unwrap_or_default(),
            system_config_times: system_config_files()
                .map(|path| modified(path.as_ref()))
                .collect(),
            start_probe,
            sandbox: None,
        }
    }

    /// Returns a probe's answers. There are none if its tool is not installed.
    pub(super) fn ask(&mut self, probe: &DefaultProbe) -> Result<Vec<String>> {
        let Some(program) = probe.programs.iter().find_map(|name| self.programs.find(name)) else {
            return Ok(Vec::new());
        };
        let fingerprint = self.fingerprint(&program);
        if let Some((cached_fingerprint, answers)) = self.cached.tools.get(probe.name)
            && *cached_fingerprint == fingerprint
        {
            return Ok(answers.clone());
        }
        let answers = self.run(probe, program)?;
        self.cached.tools.insert(probe.name.into(), (fingerprint, answers.clone()));
        Ok(answers)
    }

    /// If any probe ran, stops the sandbox and saves the answers.
    pub(super) fn finish(self) -> Result<()> {
        let Some(sandbox) = self.sandbox else { return Ok(()) };
        sandbox.stop()?;
        record::save(&answers_path(self.context), &self.cached, Durability::Cached)
    }

    /// Returns a text that changes when the program or the system's config does.
    fn fingerprint(&self, program: &Path) -> String {
        let state = format!("{program:?} {:?} {:?}", modified(program), self.system_config_times);
        blake3::hash(state.as_bytes()).to_string()
    }

    fn run(&mut self, probe: &DefaultProbe, program: PathBuf) -> Result<Vec<String>> {
        let sandbox = match self.sandbox.take() {
            Some(sandbox) => sandbox,
            None => self.start_sandbox()?,
        };
        let sandbox = self.sandbox.insert(sandbox);
        let mut output = tempfile::tempfile_in(&self.context.dirs.cache).cannot("create a file")?;
        let arguments = vec!["sh".into(), "-c".into(), probe.script.into(), program.into()];
        let tally = sandbox.run(arguments, &output)?;

        output.rewind().cannot("read a package manager's answer")?;
        let printed = io::read_to_string(output.take(MAX_OUTPUT_BYTES)).unwrap_or_default();
        let refused_urls: Vec<_> =
            tally.refused.values().filter_map(|(refused, _)| refused_url(refused)).collect();
        Ok(probe.answers(&printed, &refused_urls))
    }

    /// The sandbox has the user's `read` and `hide`, which tools may need, and nothing that reaches out.
    fn start_sandbox(&self) -> Result<Box<dyn ProbeSandbox>> {
        let folder = self.context.dirs.cache.join("empty");
        record::private_folder(&folder)?;
        let empty_project = ProjectContext::find(&folder, self.context.dirs.clone())?;
        let user = user_policy(&empty_project)?;

        let mut settings = Config::parse(PROBE_LIMITS.as_bytes(), "limits".as_ref())?;
        settings.files.read = user.read;
        settings.files.hide = user.hide;
        // A folder of the project that is on `PATH` would be shown, and a link could lead a tool there.
        if let Some(root) = self.context.project.root.to_str()
            && let Ok(pattern) = root.parse()
        {
            settings.files.hide.push(pattern);
        }
        if let Ok(name) = "PATH".parse() {
            let path = env::join_paths(self.programs.folders()).unwrap_or_default();
            settings.env.set.insert(name, path.to_string_lossy().into_owned());
        }
        let mut policy = default_policy(&empty_project)?;
        policy.add("default", settings);
        // It runs only the user's own tools, with no project, so an organisation's demand for a
        // virtual machine is not about it.
        policy.vm.enabled = None;
        (self.start_probe)(&empty_project, policy)
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn refused_url(refused: &Refused) -> Option<String> {
    let (_method, path) = refused.request.as_ref()?;
    let scheme = if refused.tls { "https" } else { "http" };
    Some(format!("{scheme}://{}:{}{path}", refused.host, refused.port?))
}
