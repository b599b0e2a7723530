//! The part of the user's git config that a sandbox gets: who they are and how they like to work.
//! Credential helpers, URL rewrites, headers and signing stay outside.

use std::{
    env,
    path::{Path, PathBuf},
};

use bstr::{ByteSlice, ByteVec};
use gix_config::{
    File, Source,
    file::{Metadata, includes, init::Options},
};

use crate::Project;

/// A whole section, or `section.key`.
const CARRIED: [&str; 23] = [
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
    "filter",
];

#[derive(Clone, Default)]
pub struct UserConfig {
    /// A config file for the sandbox's home.
    pub carried: Vec<u8>,
    /// The user's own ignore patterns.
    pub excludes: Vec<u8>,
    /// `insteadOf`: from what, to what. It may hold a token.
    pub(super) rewrites: Vec<(String, String)>,
    pub(super) ssh_command: Option<String>,
}

impl UserConfig {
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

    /// A config that git itself could not read is taken as empty.
    pub fn read(home: &Path, config_home: &Path, project: &Project) -> Self {
        let paths = match env::var_os("GIT_CONFIG_GLOBAL") {
            Some(path) => vec![PathBuf::from(path)],
            None => vec![config_home.join("git/config"), home.join(".gitconfig")],
        };
        let mut options = Options {
            includes: includes::Options::follow_without_conditional(Some(home)),
            lossy: true,
            ignore_io_errors: true,
        };
        options.includes.conditional.git_dir =
            project.repository.as_ref().map(|repository| &*repository.own);
        let present = paths
            .into_iter()
            .filter(|path| path.is_file())
            .map(|path| Metadata::from(Source::User).at(path));
        let file = File::from_paths_metadata(present, options).ok().flatten().unwrap_or_default();

        let excludes = match file
            .string("core.excludesFile")
            .map(Vec::<u8>::from)
            .map(Vec::into_path_buf_lossy)
        {
            Some(path) => path.strip_prefix("~").map_or(path.clone(), |within| home.join(within)),
            None => config_home.join("git/ignore"),
        };
        let mut rewrites = Vec::new();
        for section in file.sections_by_name("url").into_iter().flatten() {
            let to = section.header().subsection_name().unwrap_or_default().to_string();
            rewrites.extend(
                section
                    .body()
                    .values("insteadOf")
                    .iter()
                    .map(|from| (from.to_string(), to.clone())),
            );
        }
        Self {
            carried: carried(&file),
            excludes: std::fs::read(excludes).unwrap_or_default(),
            rewrites,
            ssh_command: file.string("core.sshCommand").map(|command| command.to_string()),
        }
    }
}

fn carried(file: &File) -> Vec<u8> {
    let quoted = |text: &[u8]| {
        [b"\"", &*text.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n"), b"\""]
            .concat()
    };
    let mut text = Vec::new();
    for section in file.sections() {
        let (header, body) = (section.header(), section.body());
        let name = header.name().to_str_lossy().to_lowercase();
        for key in body.value_names() {
            let Some(value) = body.value_implicit(&key) else { continue };
            let listed = CARRIED.contains(&&*name)
                || CARRIED.contains(&&*format!("{name}.{}", key.to_lowercase()));
            // An alias that runs a shell may hold anything, a token included.
            let plain_alias =
                name == "alias" && value.as_ref().is_some_and(|value| !value.starts_with(b"!"));
            let other_filter =
                name == "filter" && header.subsection_name().is_none_or(|filter| filter != "lfs");
            if (listed || plain_alias) && !other_filter {
                let subsection = header
                    .subsection_name()
                    .map(|name| [b" ", &*quoted(name)].concat())
                    .unwrap_or_default();
                let value = quoted(value.as_ref().map_or(b"true", |value| value));
                text.extend(
                    [
                        b"[",
                        name.as_bytes(),
                        &subsection,
                        b"]\n\t",
                        key.as_bytes(),
                        b" = ",
                        &value,
                        b"\n",
                    ]
                    .concat(),
                );
            }
        }
    }
    text
}

/// One value of a repository's config. It is untrusted, so its includes are not read.
pub(crate) fn setting(config: &[u8], key: &str) -> Option<Vec<u8>> {
    let file = File::from_bytes_no_includes(config, Metadata::api(), Options::default()).ok()?;
    Some(file.string(key)?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identity_is_carried_and_credentials_are_not() {
        let config = "[user]\nName = \"A \\\"B\\\"\"\nsigningkey = K\n[credential]\nhelper = store\n\
            [url \"https://TOKEN@a.test/\"]\ninsteadOf = x\n[http]\nextraHeader = TOKEN\n\
            [alias]\nst = status\npr = !curl -u TOKEN\n[filter \"crypt\"]\nclean = enc TOKEN\n";
        let file =
            File::from_bytes_no_includes(config.as_bytes(), Metadata::api(), Options::default());
        let expected = "[user]\n\tName = \"A \\\"B\\\"\"\n[alias]\n\tst = \"status\"\n";
        assert_eq!(carried(&file.unwrap()).as_bstr(), expected);
    }
}
