//! A made-up machine and policies for the tests of `explain`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use audit::Limit;
use common::Result;
use ecosystems::registries::Registry;
use engine::ops::{Survey, SurveyedRemote, VisiblePath};
use policy::{Config, MachineResources, PathPattern, Policy};
use tempfile::TempDir;
use workspace::{SecretReport, Visibility};

use super::host::Host;
use crate::folders::Folders;

/// Returns the default policy with one layer, the user's config, over it.
pub fn policy_from(user_config: &str) -> Policy {
    let mut policy =
        Policy::defaults(MachineResources { memory: 8 << 30, cpus: 2, free_disk: 8 << 30 });
    policy.add("user config", parse(user_config));
    policy
}

/// Returns a policy with a little of everything, from two layers.
pub fn sample_policy() -> Policy {
    let mut policy = policy_from(
        "files.read = ['~/data']
         git.push = ['*']
         limits.memory = '1g'
         network.ask = ['POST api.test/pulls']
         [credentials.forge]
         env = 'KEY'
         command = ['touch', 'ran']
         allow = ['GET api.test/**']",
    );
    policy.add("cofferdam.toml", parse("files.hide = ['src/deep']\nnetwork.deny = ['ads.test']"));
    policy
}

fn parse(text: &str) -> Config {
    Config::parse(text.as_bytes(), Path::new("test")).unwrap()
}

/// A temporary home that holds a project, with fixed answers in place of a real survey.
pub struct FakeHost {
    _folder: TempDir,
    home: PathBuf,
    project: PathBuf,
}

impl FakeHost {
    /// Makes the home, with `data/` and `project/README` in it.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let project = home.join("project");
        fs::create_dir(home.join("data")).unwrap();
        fs::create_dir(&project).unwrap();
        fs::write(project.join("README"), "").unwrap();
        Self { _folder: folder, home, project }
    }
}

impl Host for FakeHost {
    fn folders(&self) -> Folders<'_> {
        Folders { home: &self.home, project: &self.project, working: &self.project }
    }

    fn survey(&self, _: &Policy) -> Result<Survey> {
        let visible = |name, is_writable| VisiblePath { path: self.home.join(name), is_writable };
        let dotenv = SecretReport {
            path: ".env".into(),
            shown: Visibility::Masked,
            keys: vec!["A_KEY".into()],
        };
        let remote = SurveyedRemote { url: "https://git.test/demo".into(), takes_pushes: true };
        let enforcement = [(Limit::Memory, "watched"), (Limit::Processes, "enforced")];
        Ok(Survey {
            visible: vec![visible("tools", false), visible(".cache", true), visible("data", false)],
            secret_files: vec![dotenv],
            unfollowed_links: Vec::new(),
            dotfiles: Vec::new(),
            left_out_dotfiles: Vec::new(),
            remotes: vec![remote],
            github: Ok(None),
            registries: None,
            setup_files: Vec::new(),
            enforcement: enforcement.map(|(limit, how)| (limit, how.to_owned())).into(),
        })
    }

    fn registries(&self) -> Result<Vec<Registry>> {
        let url = "https://registry.test/npm/".parse().unwrap();
        Ok(vec![Registry::new("npm".parse().unwrap(), url)])
    }

    fn hiding_entry(&self, policy: &Policy, path: &Path) -> Option<PathPattern> {
        let hides = |entry: &&PathPattern| path.starts_with(self.project.join(entry.to_string()));
        policy.hide.iter().find(hides).cloned()
    }

    fn is_state(&self, path: &Path) -> bool {
        path.starts_with(self.home.join("state"))
    }
}
