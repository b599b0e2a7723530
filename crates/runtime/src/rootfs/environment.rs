//! The variables that a command starts with. All others are dropped.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::Path,
};

use common::{env::Environment, name::Name, walls};
use workspace::UserConfig;

use super::account::Account;

/// The variables that describe the terminal that a command is typed at. Each command brings its own.
pub const TERMINAL_VARIABLES: [&str; 12] = [
    "TERM",
    "COLORTERM",
    "COLORFGBG",
    "NO_COLOR",
    "FORCE_COLOR",
    "CLICOLOR",
    "CLICOLOR_FORCE",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TERMINAL_EMULATOR",
    "VTE_VERSION",
    "KONSOLE_VERSION",
];
/// The host's variables that are passed in, besides those that start with `LC_`.
const PASSED_VARIABLES: [&str; 9] =
    ["PATH", "LANG", "LANGUAGE", "TZ", "EDITOR", "VISUAL", "PAGER", "CI", "LOCALE_ARCHIVE"];
const FALLBACK_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Returns the variables of a sandbox, before the policy adds its own.
pub fn base_environment(
    stated_home: &Path,
    name: &Name,
    tool_variables: Environment,
    git_settings: Vec<(String, String)>,
) -> Environment {
    let mut variables = Environment::from([("PATH".into(), FALLBACK_PATH.into())]);
    variables.extend(env::vars_os().filter(|(name, _)| is_passed(name)));
    variables.extend(tool_variables);

    let account = Account::current();
    let mut set = |name: &str, value: OsString| variables.insert(name.into(), value);
    set("HOME", stated_home.into());
    set("USER", account.name.clone().into());
    set("LOGNAME", account.name.into());
    set("SHELL", account.shell.into());
    set("COFFERDAM", name.to_string().into());

    // git ranks these above every config file, so the repository's own cannot undo them.
    let mut settings = UserConfig::FORCED.to_vec();
    settings.extend(git_settings.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    set("GIT_CONFIG_COUNT", settings.len().to_string().into());
    for (number, (key, value)) in settings.into_iter().enumerate() {
        set(&format!("GIT_CONFIG_KEY_{number}"), key.into());
        set(&format!("GIT_CONFIG_VALUE_{number}"), value.into());
    }
    variables
}

fn is_passed(name: &OsStr) -> bool {
    let is_harmless = |name: &str| PASSED_VARIABLES.contains(&name) || name.starts_with("LC_");
    name.to_str().is_some_and(is_harmless) || walls::is_disabled("environment")
}
