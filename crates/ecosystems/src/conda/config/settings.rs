//! Merges the settings of conda and mamba from all their files and variables.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::logins::without_tokens;
use crate::{
    config::{ConfigReader, without_logins},
    yaml::{InvalidYaml, Yaml},
};

/// The settings that the sandbox gets. They say where packages come from and how they are chosen.
const SANDBOX_KEYS: [&str; 13] = [
    "channels",
    "channel_alias",
    "default_channels",
    "custom_channels",
    "custom_multichannels",
    "mirrored_channels",
    "channel_priority",
    "allowlist_channels",
    "denylist_channels",
    "pinned_packages",
    "create_default_packages",
    "add_pip_as_python_dependency",
    "solver",
];
/// The settings that only the gateway uses.
const GATEWAY_KEYS: [&str; 2] = ["ssl_verify", "proxy_servers"];
/// The names that a folder's own files have. A folder of further files is beside them.
const FILE_NAMES: [&str; 4] = [".condarc", "condarc", ".mambarc", "mambarc"];
const PART_FOLDERS: [&str; 2] = ["condarc.d", "mambarc.d"];

/// The settings that bear on channels.
#[derive(Default)]
pub(super) struct Settings(Map<String, Value>);

impl Settings {
    /// Reads the user's settings. A file with a login is hidden from the sandbox.
    pub(super) fn read(reader: &mut ConfigReader<'_>) -> Self {
        let mut settings = Self::default();
        for path in files(reader) {
            let text = reader.user_file(&path);
            if text.is_empty() {
                continue;
            }
            let yaml = reader.parse_yaml(&expand(reader, &text), &path.to_string_lossy());
            settings.add(Self::from_yaml(&yaml));
            // Inside, a proxy or a CA of the user's would only lead the tool away from the gateway.
            let is_for_gateway = yaml.keys(&[]).iter().any(|key| GATEWAY_KEYS.contains(key));
            if is_for_gateway || without_tokens(&without_logins(&text)) != text {
                reader.login_file(path);
            }
        }
        settings.add(Self::from_variables(reader));
        settings
    }

    /// Reads one file by itself.
    pub(super) fn parse(text: &str) -> Result<Self, InvalidYaml> {
        Ok(Self::from_yaml(&Yaml::parse(text)?))
    }

    fn from_yaml(yaml: &Yaml) -> Self {
        let keys = SANDBOX_KEYS.into_iter().chain(GATEWAY_KEYS);
        let values = keys.map(|key| (key.to_owned(), to_json(yaml, &[key])));
        Self(values.filter(|(_, value)| !value.is_null()).collect())
    }

    fn from_variables(reader: &ConfigReader<'_>) -> Self {
        let mut values = Map::new();
        for key in ["channels", "default_channels", "channel_alias", "channel_priority"] {
            let variable = |tool| reader.variable(&format!("{tool}_{}", key.to_uppercase()));
            let Some(text) = variable("MAMBA").or(variable("CONDA")) else { continue };
            let is_list = key.ends_with("channels");
            let value =
                if is_list { text.split(',').map(str::trim).collect() } else { text.into() };
            values.insert(key.to_owned(), value);
        }
        Self(values)
    }

    /// Adds a source that outranks those so far. Its lists go in front, and its tables are merged.
    fn add(&mut self, higher: Self) {
        for (key, mut value) in higher.0 {
            match (&mut value, self.0.remove(&key)) {
                (Value::Array(list), Some(Value::Array(mut lower))) => {
                    lower.retain(|item| !list.contains(item));
                    list.append(&mut lower);
                }
                (Value::Object(table), Some(Value::Object(lower))) => {
                    for (name, item) in lower {
                        table.entry(name).or_insert(item);
                    }
                }
                _ => {}
            }
            self.0.insert(key, value);
        }
    }

    /// Returns a setting, which is null if it is not set.
    pub(super) fn get(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.get(key).as_str()
    }

    /// Returns the text of the sandbox's own `.condarc`, with no tokens, if it needs one.
    pub(super) fn for_sandbox(&self) -> Option<String> {
        let mut text = String::new();
        for (key, value) in self.0.iter().filter(|(key, _)| SANDBOX_KEYS.contains(&key.as_str())) {
            // Any JSON value is YAML too.
            text += &format!("{key}: {value}\n");
        }
        if text.is_empty() { None } else { Some(without_tokens(&text)) }
    }
}

/// Returns the files that conda or mamba reads, from the lowest rank to the highest.
fn files(reader: &ConfigReader<'_>) -> Vec<PathBuf> {
    let source = reader.source;
    let home = source.home();
    let from_variable = |name| reader.variable(name).map(PathBuf::from);
    let mut folders = vec![PathBuf::from("/etc/conda"), PathBuf::from("/var/lib/conda")];
    // The program is in the `bin` or the `condabin` of its installation.
    let program = source.find_program("conda");
    folders.extend(program.as_deref().and_then(|path| path.ancestors().nth(2)).map(Path::to_owned));
    folders.extend(["CONDA_ROOT", "MAMBA_ROOT_PREFIX"].into_iter().filter_map(from_variable));
    folders.extend(["conda", "mamba"].map(|name| source.config_home().join(name)));
    folders.extend([home.join(".conda"), home.join(".mamba")]);

    let mut files: Vec<_> = folders.iter().flat_map(|folder| files_in(reader, folder)).collect();
    files.extend([home.join(".condarc"), home.join(".mambarc")]);
    if let Some(environment) = from_variable("CONDA_PREFIX") {
        files.extend(files_in(reader, &environment));
    }
    files.extend(["CONDARC", "MAMBARC"].into_iter().filter_map(from_variable));
    // An active environment is often in the project, whose files are not the user's word.
    files.retain(|file| !source.is_in_project(file));
    files
}

fn files_in(reader: &ConfigReader<'_>, folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for name in reader.source.folder_names(folder) {
        let path = folder.join(&name);
        if FILE_NAMES.contains(&name.as_str()) {
            files.push(path);
        } else if PART_FOLDERS.contains(&name.as_str()) {
            let parts = reader.source.folder_names(&path).into_iter();
            let parts = parts.filter(|part| part.ends_with(".yml") || part.ends_with(".yaml"));
            files.extend(parts.map(|part| path.join(part)));
        }
    }
    files
}

/// Replaces each `${NAME}` and `$NAME` with the user's variable.
fn expand(reader: &ConfigReader<'_>, text: &str) -> String {
    let mut parts = text.split('$');
    let mut braced = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let name_end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = part.split_at(name_end.unwrap_or(part.len()));
        if reader.variable(name).is_some() {
            braced += &format!("${{{name}}}{rest}");
        } else {
            braced += &format!("${part}");
        }
    }
    reader.expand(&braced)
}

fn to_json(yaml: &Yaml, path: &[&str]) -> Value {
    let keys = yaml.keys(path);
    let child = |key: &str| to_json(yaml, &[path, &[key]].concat());
    if keys.is_empty() {
        yaml.get(path).into()
    } else if keys.contains(&"0") {
        (0..keys.len()).map(|position| child(&position.to_string())).collect()
    } else {
        Value::Object(keys.into_iter().map(|key| (key.to_owned(), child(key))).collect())
    }
}
