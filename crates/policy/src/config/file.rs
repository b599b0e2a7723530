//! A whole config: how it is read from a file, checked and listed.

use std::{collections::BTreeMap, path::Path};

use common::{Error, Result, record};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    audit::AuditConfig,
    credentials::CredentialConfig,
    env::EnvConfig,
    files::FilesConfig,
    git::GitConfig,
    github::GitHubConfig,
    kubernetes::KubernetesConfig,
    limits::LimitsConfig,
    network::NetworkConfig,
    system::SystemConfig,
    text::{Mistake, decode_text},
    tools::ToolsConfig,
    vm::VmConfig,
};
use crate::{
    packages::PackagesConfig,
    rule::network_rule::Rule,
    values::{names::Variable, place::Place},
};

const VERSION: u32 = 1;

/// What a cofferdam sandbox may read, reach and use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table of settings")]
pub struct Config {
    /// The version of this file's format. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1))]
    pub version: Option<u32>,
    /// The agent profile to start from. All other settings are laid over the profile's.
    pub profile: Option<Variable>,
    /// Where the sandbox runs: `ssh://[USER@]HOST[:PORT]` or `k8s://[CONTEXT]/NAMESPACE`. It is still reviewed and applied here. Default: `local`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on: Option<Place>,
    /// Which files the sandbox sees.
    pub files: FilesConfig,
    /// Which system the sandbox runs on.
    #[serde(skip_serializing_if = "SystemConfig::is_empty")]
    pub system: SystemConfig,
    /// Whether the sandbox has a kernel of its own.
    #[serde(skip_serializing_if = "VmConfig::is_empty")]
    pub vm: VmConfig,
    /// The pod of a sandbox that runs on a Kubernetes cluster.
    #[serde(skip_serializing_if = "KubernetesConfig::is_empty")]
    pub kubernetes: KubernetesConfig,
    /// Which environment variables the sandbox gets.
    pub env: EnvConfig,
    /// What the sandbox may reach on the network.
    pub network: NetworkConfig,
    /// The secrets that are added to the sandbox's requests, by name.
    pub credentials: BTreeMap<Variable, CredentialConfig>,
    /// What the sandbox may do with the project's git remotes.
    pub git: GitConfig,
    /// What `gh` may do with your GitHub login.
    #[serde(skip_serializing_if = "GitHubConfig::is_empty")]
    pub github: GitHubConfig,
    /// Which packages the sandbox may install.
    pub packages: PackagesConfig,
    /// Which remote tools an agent may call.
    pub tools: ToolsConfig,
    /// How much of the machine the sandbox may use.
    pub limits: LimitsConfig,
    /// Where the sandbox's log is sent.
    #[serde(skip_serializing_if = "AuditConfig::is_empty")]
    pub audit: AuditConfig,
}

impl Config {
    /// Parses and checks the content of a config file. `path` only names the file in errors.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let config: Self = parse_versioned(bytes, path, explain_toml)?;
        config.validate(path)?;
        Ok(config)
    }

    /// Fails if some settings do not go together. `path` only names the file in errors.
    pub fn validate(&self, path: &Path) -> Result<()> {
        let in_file =
            |error: Error| Error { cause: format!("{}: {}", path.display(), error.cause), ..error };
        for (name, credential) in &self.credentials {
            credential.validate(name).map_err(in_file)?;
        }
        let is_more_than_host =
            |rule: &&Rule| rule.stated_port().is_some() || !rule.covers_all_requests();
        if let Some(rule) = self.network.only.iter().flatten().find(is_more_than_host) {
            let error = Error::new(format!("`{rule}` in `network.only` is more than a host"))
                .hint("give only its host; `allow` and `deny` take ports, methods and paths");
            return Err(in_file(error));
        }
        if let Some(rule) = self.network.tunnel.iter().find(|rule| !rule.covers_all_requests()) {
            let error = Error::new(format!("the tunnel `{rule}` has a method or path"))
                .hint("requests in a tunnel cannot be seen; give only its host");
            return Err(in_file(error));
        }
        Ok(())
    }

    /// Whether this config, by itself, makes `sudo` work.
    pub fn has_sudo(&self) -> bool {
        self.system.has_sudo_beside(&self.vm)
    }

    /// The settings that this config gives, each as the keys that lead to it and its value.
    pub fn settings(&self) -> Vec<(Vec<String>, Value)> {
        flatten(Vec::new(), serde_json::to_value(self).unwrap_or_default())
    }

    /// The settings that this config gives, each as a line such as `limits.memory = "4GiB"`.
    pub fn lines(&self) -> Vec<String> {
        let settings = self.settings();
        settings.iter().map(|(keys, value)| format!("{} = {value}", keys.join("."))).collect()
    }
}

/// Parses a file in the config's syntax. `explain` describes a mistake in its text.
pub(crate) fn parse_versioned<T: DeserializeOwned>(
    bytes: &[u8],
    path: &Path,
    explain: impl Fn(&toml::de::Error, &str, &Path) -> Error,
) -> Result<T> {
    let text = decode_text(bytes).ok_or_else(|| {
        Error::new(format!("{} is not UTF-8 text", path.display())).hint("save it as UTF-8")
    })?;
    // The version comes first, because a newer file's new keys are not misspellings.
    check_version(stated_version(&text), path)?;
    toml::from_str(&text).map_err(|error| explain(&error, &text, path))
}

/// The JSON Schema of a config file.
pub fn json_schema() -> String {
    format!("{:#}\n", schemars::schema_for!(Config).as_value())
}

/// Explains an `error` in `text`, the TOML of a config or a profile at `path`: its line and column, and
/// what was probably meant.
pub fn explain_toml(error: &toml::de::Error, text: &str, path: &Path) -> Error {
    Mistake::new(error, text, path).explain(table_with_key)
}

/// The first table of a config that has a setting called `key`.
fn table_with_key(key: &str) -> Option<String> {
    let config = serde_json::to_value(Config::default()).ok()?;
    let (name, _) = config.as_object()?.iter().find(|(_, table)| table.get(key).is_some())?;
    Some(name.clone())
}

fn stated_version(text: &str) -> Option<i64> {
    text.parse::<toml::Table>().ok()?.get("version")?.as_integer()
}

fn check_version(stated: Option<i64>, path: &Path) -> Result<()> {
    record::check_version(path, stated.unwrap_or(VERSION.into()), VERSION)?;
    Ok(())
}

/// The settings within `value`, which `keys` lead to. Those that are null or empty lists are left out.
fn flatten(keys: Vec<String>, value: Value) -> Vec<(Vec<String>, Value)> {
    match value {
        Value::Object(table) => {
            let flatten_entry = |(key, value)| flatten([keys.clone(), vec![key]].concat(), value);
            table.into_iter().flat_map(flatten_entry).collect()
        }
        Value::Array(list) if list.is_empty() => Vec::new(),
        Value::Null => Vec::new(),
        value => vec![(keys, value)],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Size;

    const SAMPLE: &str = "[network]\nallow = [\n  \"a.test\", # docs\n]\npublish = [3000, \"0:80\"]\n\
        [limits]\nmemory = \"4 GiB\"\ncpus = 1.5\n[env]\nset = { CI = \"1\" }\n";

    fn parse(bytes: impl AsRef<[u8]>) -> Result<Config> {
        Config::parse(bytes.as_ref(), Path::new("c.toml"))
    }

    #[test]
    fn the_way_a_file_was_saved_does_not_matter() {
        let plain = parse(SAMPLE).unwrap();
        assert_eq!(plain.limits.memory, Some(Size(4 << 30)));
        let windows = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse(windows).unwrap(), plain);
        assert_eq!(parse(utf16).unwrap(), plain);
    }

    #[test]
    fn each_spelling_of_a_setting_is_listed_in_one_form() {
        for size in ["4g", "4GB", "4 GiB"] {
            let text = format!(
                "\u{feff}[network]\r\nallow = ['https://Example.test/']\r\n[limits]\r\nmemory = '{size}'"
            );
            let expected =
                [r#"limits.memory = "4GiB""#, r#"network.allow = ["https://example.test"]"#];
            assert_eq!(parse(text).unwrap().lines(), expected);
        }
    }

    #[test]
    fn a_config_survives_being_stored() {
        let config = parse(SAMPLE).unwrap();
        let stored = serde_json::to_string(&config).unwrap();
        assert_eq!(serde_json::from_str::<Config>(&stored).unwrap(), config);
    }

    #[test]
    fn a_mistake_gets_its_place_and_a_next_step() {
        for (text, cause, hint) in [
            ("[network]\n  alow = []", "c.toml:2:3: unknown key `alow`", "did you mean `allow`?"),
            ("[network]\ndney = []", "c.toml:2:1: unknown key `dney`", "did you mean `deny`?"),
            ("[network", "c.toml:1:", "correct that line"),
            ("[limit]", "c.toml:1:2: unknown key `limit`", "did you mean `limits`?"),
            ("deny = []", "c.toml:1:1: unknown key `deny`", "`deny` belongs under [network]"),
            ("[files]\nzzz = 1", "c.toml:2:1: unknown key `zzz`", "the keys here are read, hide"),
            ("[credentials.a]\nenv = 'A'", "[credentials.a] has no `allow`", "list the hosts"),
            (
                "credentials.a.allow = ['a.test']",
                "c.toml: [credentials.a] has no `env`",
                "name the",
            ),
            ("credentials.a = { env = 'A', aws = true }", "`env` beside `aws`", "remove `env`"),
            ("credentials.a = { file = 'f', dotenv = 'g' }", "more than one source", "keep one"),
            ("credentials.a = { env = 'A', command = [] }", "an empty `command`", "write it like"),
            ("credentials.a = { env = 'A', allow = ['http://a.test'] }", "http:// URL", "HTTPS"),
            ("limits.memory = '4x'", "`4x` is not a size; write a number and a unit", "correct"),
            ("limits.time = 'soon'", "`soon` is not a time; write it like `90s`, `30m`", "correct"),
            ("network.tunnel = ['GET a.test']", "has a method or path", "only its host"),
            ("[limits]\nmemory = 512", "c.toml:2:10: `512` is not a size", "correct that line"),
            ("[network]\nallow = [\"a*\"]", "c.toml:2:10: `a*` is not a network rule", "correct"),
            ("[network]\nallow = \"a\"", "expected a list in [brackets]", "correct that line"),
            ("version = 2\nnovel = 1", "format version 2", "upgrade cofferdam"),
            ("version = 0", "format version 0, which does not exist", "the current version is 1"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.cause.contains(cause), "{error:?}");
            assert!(error.hint.as_ref().unwrap().contains(hint), "{error:?}");
        }
    }
}
