//! Works out what `sudo` runs: the user, the program, its variables and its folder.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use common::{Result, env::Environment};

use super::{
    accounts::{Accounts, User},
    options::{Options, Shell},
};

/// Root's own folders of programs. Package managers expect those called `sbin` on the `PATH`.
const ROOTS_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A command, and whom it runs as.
#[derive(Debug)]
pub(super) struct Invocation {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    pub program: OsString,
    /// Its arguments, beginning with the name that it is called by.
    pub arguments: Vec<OsString>,
    pub variables: Environment,
    /// The folder to change to, if any.
    pub folder: Option<PathBuf>,
}

impl Invocation {
    /// `callers_variables` are passed on, since they make TLS and package managers work in the jail.
    pub(super) fn new(
        options: &Options,
        callers_variables: Environment,
        accounts: &Accounts,
    ) -> Result<Self> {
        let user = accounts.user(options.user.as_deref().unwrap_or("root"))?;
        let gid = match &options.group {
            Some(group) => accounts.gid(group)?,
            None => user.gid,
        };
        let shell = match (options.shell, callers_variables.get(OsStr::new("SHELL"))) {
            (Some(Shell::Callers), Some(callers)) => callers.clone(),
            _ => OsString::from(&user.shell),
        };
        let mut arguments = match options.shell {
            Some(_) => shell_command(&shell, &options.command),
            None => options.command.clone(),
        };
        let program = arguments.first().cloned().unwrap_or_default();
        let mut folder = options.folder.clone();
        if options.shell == Some(Shell::Login) {
            // A shell takes a name that starts with a dash as the sign of a login.
            arguments[0] =
                format!("-{}", Path::new(&shell).file_name().unwrap_or_default().display()).into();
            folder =
                folder.or_else(|| Some(PathBuf::from(&user.home)).filter(|home| home.is_dir()));
        }

        let mut variables = callers_variables;
        if !options.is_direct {
            add_sudo_variables(&mut variables, options, accounts);
            variables.insert("SHELL".into(), shell);
        }
        add_user_variables(&mut variables, options, &user);
        variables.extend(options.assignments.clone());
        let groups = accounts.groups_of(&user);
        Ok(Self { uid: user.uid, gid, groups, program, arguments, variables, folder })
    }
}

fn add_user_variables(variables: &mut Environment, options: &Options, user: &User) {
    variables.insert("USER".into(), user.name.clone().into());
    variables.insert("LOGNAME".into(), user.name.clone().into());
    if !options.keeps_environment || options.sets_home || options.shell == Some(Shell::Login) {
        variables.insert("HOME".into(), user.home.clone().into());
    }
}

/// Sets the variables that tell who has called `sudo`, and puts root's folders first on the `PATH`.
fn add_sudo_variables(variables: &mut Environment, options: &Options, accounts: &Accounts) {
    let caller = variables.get(OsStr::new("USER")).and_then(|name| name.to_str());
    if let Some(caller) = caller.and_then(|name| accounts.user(name).ok()) {
        variables.insert("SUDO_UID".into(), caller.uid.to_string().into());
        variables.insert("SUDO_GID".into(), caller.gid.to_string().into());
        variables.insert("SUDO_USER".into(), caller.name.into());
    }
    variables.insert("SUDO_COMMAND".into(), options.command.join(OsStr::new(" ")));

    let mut path = OsString::from(ROOTS_PATH);
    let callers_path = variables.remove(OsStr::new("PATH")).unwrap_or_default();
    for folder in std::env::split_paths(&callers_path) {
        if folder.is_absolute() && !ROOTS_PATH.split(':').any(|own| folder == Path::new(own)) {
            path.push(":");
            path.push(folder);
        }
    }
    variables.insert("PATH".into(), path);
}

/// Returns the arguments with which `shell` runs `command`, or is interactive if that is empty.
fn shell_command(shell: &OsStr, command: &[OsString]) -> Vec<OsString> {
    if command.is_empty() {
        return vec![shell.into()];
    }
    let words: Vec<_> = command.iter().map(|word| escape(word)).collect();
    vec![shell.into(), "-c".into(), words.join(OsStr::new(" "))]
}

/// Makes one word for a shell. As with the real `sudo`, the shell still expands a `$` in it.
fn escape(word: &OsStr) -> OsString {
    if word.is_empty() {
        return "''".into();
    }
    let mut escaped = Vec::new();
    for byte in word.as_bytes() {
        match byte {
            // After a backslash, the shell would drop it.
            b'\n' => escaped.extend(b"'\n'"),
            _ if byte.is_ascii_punctuation() && !b"_-$".contains(byte)
                || byte.is_ascii_whitespace() =>
            {
                escaped.extend([b'\\', *byte]);
            }
            _ => escaped.push(*byte),
        }
    }
    OsString::from_vec(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn invoke(words: &[&str]) -> Invocation {
        let accounts = Accounts {
            passwd: "root:x:0:0::/root:/bin/sh\nme:x:7:8::/h:/bin/zsh\npg:x:9:9::/:/bin/bash\n"
                .into(),
            group: String::new(),
        };
        let callers = [("USER", "me"), ("HOME", "/h"), ("PATH", "/h/bin:.:/bin"), ("CA", "/ca")];
        let callers = callers.map(|(name, value)| (name.into(), value.into()));
        let options = Options::parse(words.iter().map(OsString::from).collect()).unwrap();
        Invocation::new(&options, callers.into(), &accounts).unwrap()
    }

    fn variable(words: &[&str], name: &str) -> Option<OsString> {
        invoke(words).variables.remove(OsStr::new(name))
    }

    #[test]
    fn the_callers_variables_stay_but_for_those_that_describe_the_user() {
        for (name, value) in [("CA", "/ca"), ("HOME", "/root"), ("USER", "root"), ("SUDO_UID", "7")]
        {
            assert_eq!(variable(&["id"], name).unwrap(), value);
        }
        assert_eq!(variable(&["id"], "PATH").unwrap(), *format!("{ROOTS_PATH}:/h/bin"));
        assert_eq!(variable(&["-E", "id"], "HOME").unwrap(), "/h");
        assert_eq!(variable(&["-EH", "id"], "HOME").unwrap(), "/root");
        assert_eq!(variable(&["PATH=/x", "id"], "PATH").unwrap(), "/x");
    }

    #[test]
    fn a_direct_command_keeps_its_path_and_learns_nothing_of_sudo() {
        let words = [crate::shims::DIRECT_OPTION, "--user=pg", "--", "id"];
        assert_eq!(variable(&words, "PATH").unwrap(), "/h/bin:.:/bin");
        assert_eq!(variable(&words, "USER").unwrap(), "pg");
        assert_eq!(variable(&words, "SUDO_USER"), None);
    }

    #[test]
    fn a_login_shell_gets_each_argument_as_one_word() {
        let login = invoke(&["-iu", "pg", "echo", "a b;", "", "$HOME"]);
        assert_eq!(login.program, "/bin/bash");
        assert_eq!(login.arguments, ["-bash", "-c", r"echo a\ b\; '' $HOME"]);
        assert_eq!(login.folder.unwrap(), Path::new("/"));
    }
}
