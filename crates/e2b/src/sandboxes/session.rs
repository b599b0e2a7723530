//! A running sandbox, with the defaults that its commands and paths get.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};

use hyper::StatusCode;
use sandbox::{Command, Sandbox};

use super::recipe::Recipe;
use crate::{
    error::{ApiError, Result},
    keys::Variables,
};

/// The home that programs written for E2B expect. It leads to the sandbox's own.
pub(crate) const HOME: &str = "/home/user";
/// What clients call the ordinary user, whatever its name is inside.
pub(crate) const ORDINARY_USER: &str = "user";
const READY_TIMEOUT: Duration = Duration::from_secs(50);
const READY_INTERVAL: Duration = Duration::from_millis(50);

/// One run of a sandbox, from its start until it stops.
pub(crate) struct Session {
    pub sandbox: Sandbox,
    pub defaults: Defaults,
    /// The watches that clients poll, by id.
    pub watches: Mutex<HashMap<String, Watch>>,
}

/// A folder that is being watched.
pub(crate) struct Watch {
    pub watcher: sandbox::Watcher,
    pub folder: PathBuf,
    /// Whether each event also describes its file.
    pub includes_entry: bool,
}

/// What a command gets unless its request says otherwise.
pub(crate) struct Defaults {
    pub user: Option<String>,
    pub folder: PathBuf,
    pub variables: Variables,
    pub has_sudo: bool,
}

impl Defaults {
    /// `folder` is the one for a recipe that names none.
    pub(crate) fn new(recipe: &Recipe, variables: Variables, folder: PathBuf) -> Self {
        let folder = recipe.folder.as_ref().map_or(folder, PathBuf::from);
        Self { user: recipe.user.clone(), folder, variables, has_sudo: recipe.has_sudo }
    }

    /// Makes a client's path absolute. The sandbox's own kernel view decides where it leads.
    pub(crate) fn resolve(&self, path: &str) -> Result<PathBuf> {
        if path.contains('\0') {
            return Err(ApiError::invalid("a path cannot hold a NUL"));
        }
        let absolute = match Path::new(path).strip_prefix("~") {
            Ok(within_home) => Path::new(HOME).join(within_home),
            Err(_) => self.folder.join(path),
        };
        Ok(absolute.components().collect())
    }

    /// Returns the user whom `sudo` must pretend to be, or `None` for the ordinary one.
    pub(crate) fn other_user<'a>(&'a self, asked: Option<&'a str>) -> Result<Option<&'a str>> {
        let user = asked.or(self.user.as_deref()).filter(|user| *user != ORDINARY_USER);
        match user {
            Some(user) if !self.has_sudo => Err(ApiError::forbidden(format!(
                "this sandbox has no sudo, so nothing can run as {user}; start the server with --sudo"
            ))),
            user => Ok(user),
        }
    }

    pub(crate) fn command(&self, arguments: &[String], user: Option<&str>) -> Result<Command> {
        let mut words = match self.other_user(user)? {
            Some(user) => vec!["sudo", "-u", user, "--"],
            None => Vec::new(),
        };
        words.extend(arguments.iter().map(String::as_str));
        let mut command = Command::new(words).folder(&self.folder);
        for (name, value) in &self.variables {
            command = command.env(name, value);
        }
        Ok(command)
    }

    /// Makes a command of a script, with the shell that clients use.
    pub(crate) fn script(&self, script: &str, user: Option<&str>) -> Result<Command> {
        self.command(&["/bin/bash", "-l", "-c", script].map(String::from), user)
    }
}

impl Session {
    /// Runs a template's start command in a sandbox that has just started, and waits until it is ready.
    pub(crate) fn begin(sandbox: Sandbox, defaults: Defaults, recipe: &Recipe) -> Result<Self> {
        if let Some(script) = &recipe.start_command {
            sandbox.spawn(defaults.script(script, None)?.background())?;
        }
        if let Some(script) = &recipe.ready_command {
            wait_until_ready(&sandbox, &defaults.script(script, None)?)?;
        }
        Ok(Self { sandbox, defaults, watches: Mutex::default() })
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        if self.sandbox.is_running() {
            Ok(())
        } else {
            Err(ApiError::not_running(self.sandbox.name()))
        }
    }

    /// Replaces an error that only follows from the sandbox having stopped.
    pub(crate) fn explain(&self, error: ApiError) -> ApiError {
        self.check_running().err().unwrap_or(error)
    }

    /// Resolves the folder in which a command is to start, which must be there.
    pub(crate) fn existing_folder(&self, path: &str) -> Result<PathBuf> {
        let folder = self.defaults.resolve(path)?;
        // With the dot, a link is followed and a file is refused.
        self.sandbox.stat(folder.join(".")).map_err(|_| {
            ApiError::invalid(format!("the command's folder, {}, does not exist", folder.display()))
        })?;
        Ok(folder)
    }
}

fn wait_until_ready(sandbox: &Sandbox, check: &Command) -> Result<()> {
    let deadline = Instant::now() + READY_TIMEOUT;
    while let Some(time_left) = deadline.checked_duration_since(Instant::now()) {
        if sandbox.run(check.clone().timeout(time_left).max_output(0))?.is_success() {
            return Ok(());
        }
        std::thread::sleep(READY_INTERVAL);
    }
    let seconds = READY_TIMEOUT.as_secs();
    let message = format!("the template's ready command did not succeed in {seconds} seconds");
    Err(ApiError::new(StatusCode::GATEWAY_TIMEOUT, message))
}

/// Fails if a variable cannot be given to a command.
pub(crate) fn check_variables(variables: &Variables) -> Result<()> {
    for (name, value) in variables {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err(ApiError::invalid(format!(
                "the variable {name:?} cannot be set: a name must not be empty or hold `=`, \
                 and neither it nor a value may hold a NUL"
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_starts_from_the_default_folder_or_the_home() {
        let defaults = Defaults::new(&Recipe::default(), Variables::new(), "/app".into());
        for (path, resolved) in [
            ("", "/app"),
            ("./a//b/", "/app/a/b"),
            ("~", "/home/user"),
            ("~/a", "/home/user/a"),
            ("~a", "/app/~a"),
            ("/etc", "/etc"),
        ] {
            assert_eq!(defaults.resolve(path).unwrap().as_os_str(), resolved);
        }
        assert!(defaults.resolve("a\0").is_err());
    }
}
