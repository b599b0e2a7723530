//! Gives a command in an image the image's variables, and the paths that its programs have there.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use common::env::Environment;
use jail::Command;

use super::lending::{LENT_PROGRAMS_FOLDER, TOOLS_FOLDER};
use crate::{
    kits::Kit,
    rootfs::{account::Account, spec::RootSource},
};

/// The program that runs cofferdam's own scripts in a sandbox. It is `sh`, with the few tools that
/// they need on its `PATH`. An image may have none of those, so there they are the host's.
pub const OWN_SHELL: &str = "cofferdam-sh";
/// What container engines use when an image sets no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The host's variables that name programs and locales which an image may lack. Those that start
/// with `LC_` do too.
const HOST_VARIABLES: [&str; 7] =
    ["PATH", "LANG", "LANGUAGE", "LOCALE_ARCHIVE", "EDITOR", "VISUAL", "PAGER"];
/// With a longer variable, the kernel would start no program.
const MAX_VARIABLE_BYTES: usize = 64 << 10;

/// How commands are run in an image.
pub(crate) struct ImageCommands {
    pub(super) variables: BTreeMap<String, String>,
    pub(super) account: Account,
    /// The path inside of each program that is lent, by its path on the host.
    pub(super) lent: BTreeMap<OsString, PathBuf>,
    /// These stay in the cache for as long as they are held.
    pub(super) _kits: Vec<Kit>,
}

/// Returns the `PATH` that an image asks for.
pub(super) fn search_path(source: &RootSource) -> &str {
    let stated = source.variables.get("PATH").filter(|value| is_usable("PATH", value));
    stated.map_or(DEFAULT_PATH, String::as_str)
}

impl ImageCommands {
    /// Puts the image's variables in the place of the host's. It cannot change those that cofferdam
    /// sets, such as `HOME` and the ones that name the gateway's CA.
    pub(crate) fn adapt_environment(&self, environment: &mut Environment) {
        environment.retain(|name, _| !describes_host(name));
        let usable = self.variables.iter().filter(|(name, value)| is_usable(name, value));
        let defaults = [("PATH", DEFAULT_PATH), ("LANG", "C.UTF-8")];
        for (name, value) in usable.map(|(name, value)| (&**name, &**value)).chain(defaults) {
            environment.entry(name.into()).or_insert_with(|| value.into());
        }
        for name in ["USER", "LOGNAME"] {
            environment.insert(name.into(), self.account.name.clone().into());
        }
        environment.insert("SHELL".into(), self.account.shell.clone().into());
    }

    /// Makes a command that was put together on the host run in the image.
    pub(crate) fn adapt_command(&self, command: &mut Command) {
        let is_own = command.arguments.first().is_some_and(|program| program == OWN_SHELL);
        for (name, value) in &mut command.environment {
            if name == "PATH" {
                *value = self.extend_path(value);
                if is_own {
                    *value = [TOOLS_FOLDER.as_ref(), &**value].join(OsStr::new(":"));
                }
            } else if name != "SHELL" {
                self.redirect(value);
            }
        }
        match &mut command.arguments[..] {
            [shell] if *shell == Account::current().shell => {
                *shell = self.account.shell.clone().into();
            }
            [program, ..] => self.redirect(program),
            [] => {}
        }
    }

    /// The lent programs come last, so that each gives way to the image's own.
    fn extend_path(&self, search_path: &OsStr) -> OsString {
        if self.lent.is_empty() {
            return search_path.to_owned();
        }
        [search_path, LENT_PROGRAMS_FOLDER.as_ref()].join(OsStr::new(":"))
    }

    fn redirect(&self, word: &mut OsString) {
        if let Some(inside) = self.lent.get(word) {
            *word = inside.into();
        }
    }
}

fn describes_host(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| HOST_VARIABLES.contains(&name) || name.starts_with("LC_"))
}

/// `TERM` is left to each command, which knows its terminal.
fn is_usable(name: &str, value: &str) -> bool {
    let is_well_formed = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
    is_well_formed && name.len() + value.len() <= MAX_VARIABLE_BYTES && name != "TERM"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_images_variables_replace_the_hosts_but_not_ours() {
        let theirs =
            [("HOME", "/root"), ("EDITOR", "ed"), ("BAD", "a\0b"), ("", "a"), ("TERM", "a")];
        let commands = ImageCommands {
            variables: theirs.map(|(name, value)| (name.into(), value.into())).into(),
            account: Account { name: "dev".into(), shell: "/bin/ash".into() },
            lent: BTreeMap::new(),
            _kits: Vec::new(),
        };
        let variables = |pairs: &[(&str, &str)]| -> Environment {
            pairs.iter().map(|(name, value)| (name.into(), value.into())).collect()
        };
        let mut environment =
            variables(&[("HOME", "/home/u"), ("PATH", "/opt"), ("LC_ALL", "de"), ("EDITOR", "vi")]);
        commands.adapt_environment(&mut environment);
        let expected = [
            ("HOME", "/home/u"),
            ("PATH", DEFAULT_PATH),
            ("EDITOR", "ed"),
            ("LANG", "C.UTF-8"),
            ("USER", "dev"),
            ("LOGNAME", "dev"),
            ("SHELL", "/bin/ash"),
        ];
        assert_eq!(environment, variables(&expected));
    }
}
