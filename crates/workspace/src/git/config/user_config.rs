//! The part of the user's git config that a sandbox gets: who they are and how they like to work.
//! Credential helpers, URL rewrites, headers and signing stay outside.

use std::{
    env,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use bstr::ByteSlice;

use super::entries::{self, Entry, Includes, with_home};
use crate::{programs::HostPrograms, project::root::Project};

/// The settings that a sandbox gets. Each is a whole section, or `section.key`.
const CARRIED: [&str; 22] = [
    "user.name",
    "user.email",
    "author",
    "committer",
    "init.defaultbranch",
    "core.autocrlf",
    "core.eol",
    "core.quotepath",
    "core.whitespace",
    "color",
    "pull",
    "rebase",
    "rerere",
    "status",
    "log",
    "advice",
    "push.default",
    "push.autosetupremote",
    "merge.conflictstyle",
    "merge.ff",
    "diff.algorithm",
    "diff.renames",
];

/// The git config that applies to one project on the host.
#[derive(Clone, Default)]
pub struct UserConfig {
    /// A config file for the sandbox's home.
    pub carried: Vec<u8>,
    /// The user's own ignore patterns.
    pub excludes: Vec<u8>,
    /// The settings from the system's and the user's files, and from variables.
    pub(crate) own: Vec<Entry>,
    /// The repository's own config. It is untrusted, so its includes are not read.
    pub(crate) local: Vec<Entry>,
    home: PathBuf,
}

impl UserConfig {
    /// Makes a config that has only the files for a sandbox's home.
    pub fn of_files(carried: Vec<u8>, excludes: Vec<u8>) -> Self {
        Self { carried, excludes, ..Self::default() }
    }

    /// Settings that must win over the repository's own.
    pub const FORCED: [(&str, &str); 7] = [
        // The copy has new inodes and ctimes. Comparing them would reread every file.
        ("core.checkStat", "minimal"),
        ("core.trustctime", "false"),
        // No key is inside.
        ("commit.gpgsign", "false"),
        ("tag.gpgsign", "false"),
        // A repack would copy the whole history into the writable layer.
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
        ("core.fsmonitor", "false"),
    ];

    /// Reads the config. One that git itself could not read is taken as empty.
    pub fn read(home: &Path, config_home: &Path, project: &Project) -> Self {
        let local = match &project.repository {
            Some(repository) => entries::parse_file(&repository.common.join("config")),
            None => Vec::new(),
        };
        let includes = Includes { home, project, local: &local };
        let mut own = Vec::new();
        for file in config_files(home, config_home) {
            own.extend(includes.read(&file));
        }
        own.extend(entries::from_environment());

        let excludes = match own.iter().rfind(|entry| entry.is("core", "excludesfile")) {
            Some(entry) => with_home(&entry.value, home),
            None => config_home.join("git/ignore"),
        };
        Self {
            carried: carried_file(&own),
            excludes: std::fs::read(excludes).unwrap_or_default(),
            own,
            local,
            home: home.to_owned(),
        }
    }

    /// Returns the URL as rewritten by the longest of the `url.BASE.KEY` settings that it begins with, if there is one.
    pub(crate) fn rewritten(&self, url: &str, key: &str) -> Option<String> {
        // The repository could as well state any URL outright, so its rewrites count too.
        let rules = self.own.iter().chain(&self.local).filter(|entry| entry.is("url", key));
        let fitting = rules.filter(|rule| url.as_bytes().starts_with(&rule.value));
        // Of equally long ones, git takes the first.
        let rule = fitting.rev().max_by_key(|rule| rule.value.len())?;
        Some(format!("{}{}", rule.subsection.as_ref()?, url.get(rule.value.len()..)?))
    }

    /// Returns the file of certificates that the user's git trusts for this URL, if the config names one.
    pub fn ca_file(&self, url: &str) -> Option<PathBuf> {
        let fits = |entry: &&Entry| {
            let Some(start) = &entry.subsection else { return true };
            let rest = url.as_bytes().strip_prefix(start.strip_suffix(b"/").unwrap_or(start));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/"))
        };
        let named = self.own.iter().filter(|entry| entry.is("http", "sslcainfo")).filter(fits);
        let closest =
            named.max_by_key(|entry| entry.subsection.as_ref().map(|start| start.len()))?;
        Some(with_home(&closest.value, &self.home)).filter(|path| path.is_absolute())
    }

    /// Returns the shell command that stands for ssh. One that runs a program of the project is passed over.
    pub(crate) fn ssh_command(&self, programs: &HostPrograms) -> Option<String> {
        let configured = self.own.iter().rfind(|entry| entry.is("core", "sshcommand"));
        let stated = [
            env::var("GIT_SSH_COMMAND").ok(),
            configured.map(|entry| entry.value.to_string()),
            env::var("GIT_SSH").ok().map(|program| common::text::shell_word(&program).to_string()),
        ];
        stated.into_iter().flatten().find(|command| !programs.command_uses_project(command))
    }

    /// Makes a git that runs outside the repository log in and connect as it would within it.
    pub(crate) fn configure_command(&self, git: &mut Command, programs: &HostPrograms) {
        let uses_project = |entry: &Entry| {
            entry.is("credential", "helper")
                && programs.command_uses_project(&entry.value.to_string())
        };
        let is_credential = |entry: &&Entry| entry.section == "credential";
        let mut settings = Vec::new();
        let mut credentials = self.own.iter().filter(is_credential);
        if credentials.any(|entry| entry.is_conditional || uses_project(entry)) {
            // Helpers are asked in order. An empty one clears the list, which is then given afresh.
            settings.push((b"credential.helper".to_vec(), &b""[..]));
            for entry in self.own.iter().filter(is_credential) {
                if !uses_project(entry) {
                    settings.push((entry.name(), &entry.value));
                }
            }
        }
        for entry in &self.own {
            if entry.section == "http" && entry.is_conditional {
                settings.push((entry.name(), &entry.value));
            }
        }
        // These only choose among the user's logins for the host, as a name in the URL does.
        for entry in &self.local {
            if entry.is("credential", "username") || entry.is("credential", "usehttppath") {
                settings.push((entry.name(), &entry.value));
            }
        }

        let first = entries::count_in_environment();
        git.env("GIT_CONFIG_COUNT", (first + settings.len()).to_string());
        for (number, (name, value)) in (first..).zip(settings) {
            git.env(format!("GIT_CONFIG_KEY_{number}"), OsStr::from_bytes(&name));
            git.env(format!("GIT_CONFIG_VALUE_{number}"), OsStr::from_bytes(value));
        }
        git.env("GIT_SSH_COMMAND", self.ssh_command(programs).unwrap_or("ssh".into()));
    }
}

/// Returns the files that git reads before the repository's own.
fn config_files(home: &Path, config_home: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let no_system = env::var("GIT_CONFIG_NOSYSTEM").unwrap_or_default().to_lowercase();
    if ["", "0", "false", "no", "off"].contains(&&*no_system) {
        files.push(env::var_os("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into()).into());
    }
    match env::var_os("GIT_CONFIG_GLOBAL") {
        Some(path) => files.push(path.into()),
        None => files.extend([config_home.join("git/config"), home.join(".gitconfig")]),
    }
    files
}

fn is_carried(entry: &Entry) -> bool {
    match &*entry.section {
        // An alias that runs a shell may hold anything, a token included.
        "alias" => !entry.value.starts_with(b"!"),
        "filter" => entry.subsection.as_ref().is_some_and(|name| name == "lfs"),
        section => {
            CARRIED.contains(&section) || CARRIED.contains(&&*format!("{section}.{}", entry.key))
        }
    }
}

/// Writes the settings that a sandbox gets as a config file.
fn carried_file(entries: &[Entry]) -> Vec<u8> {
    let quoted = |text: &[u8]| {
        [b"\"", &*text.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n"), b"\""]
            .concat()
    };
    let mut text = Vec::new();
    for entry in entries.iter().filter(|entry| is_carried(entry)) {
        text.extend(format!("[{}", entry.section).bytes());
        if let Some(subsection) = &entry.subsection {
            text.push(b' ');
            text.extend(quoted(subsection));
        }
        text.extend(format!("]\n\t{} = ", entry.key).bytes());
        text.extend(quoted(&entry.value));
        text.push(b'\n');
    }
    text
}

#[cfg(test)]
impl UserConfig {
    pub(crate) fn from_text(own: &str, local: &str) -> Self {
        let own = entries::parse(own.as_bytes());
        let local = entries::parse(local.as_bytes());
        Self { own, local, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identity_is_carried_and_credentials_are_not() {
        let config = "[user]\nName = \"A \\\"B\\\"\"\nsigningkey = K\n[credential]\nhelper = store\n\
            [url \"https://TOKEN@a.test/\"]\ninsteadOf = x\n[http]\nextraHeader = TOKEN\n\
            [alias]\nst = status\npr = !curl -u TOKEN\n[filter \"crypt\"]\nclean = enc TOKEN\n";
        let expected = "[user]\n\tname = \"A \\\"B\\\"\"\n[alias]\n\tst = \"status\"\n";
        assert_eq!(carried_file(&entries::parse(config.as_bytes())).as_bstr(), expected);
    }
}
