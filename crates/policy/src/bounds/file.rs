//! The syntax of the organisation's file. It has the config's tables and keys, but a key that is left
//! out sets no bound, while an empty list allows nothing.

use std::{collections::BTreeMap, path::Path};

use common::Result;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeOwned},
};
use serde_json::Value;

use crate::{
    config::{
        audit::AuditConfig,
        file::parse_versioned,
        github::{OperationPattern, RepositoryPattern},
        limits::LimitsConfig,
        network::DefaultAction,
        text::Mistake,
    },
    packages::PackageBounds,
    refusal::BOUNDS_FILE,
    rule::network_rule::Rule,
    values::{
        names::{RefPattern, ToolPattern},
        paths::{HostPath, PathPattern},
        ports::Port,
        units::Budget,
    },
};

/// The only values that a setting may have, or `None` if it may have any.
pub(super) type Only<T> = Option<Vec<T>>;

/// An organisation's bounds. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of bounds")]
pub struct Bounds {
    pub(super) version: Option<u32>,
    #[serde(deserialize_with = "one_or_more")]
    pub(super) on: Only<String>,
    pub(super) files: FilesBounds,
    pub(super) system: SystemBounds,
    pub(super) vm: VmBounds,
    pub(super) env: EnvBounds,
    pub(super) network: NetworkBounds,
    /// By a pattern for their names, the only credentials that there may be.
    pub(super) credentials: Option<BTreeMap<String, CredentialBounds>>,
    pub(super) git: GitBounds,
    pub(super) github: GitHubBounds,
    pub(super) packages: PackageBounds,
    pub(super) tools: ToolsBounds,
    pub(super) limits: LimitsConfig,
    pub(super) audit: AuditConfig,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [files] table")]
pub(super) struct FilesBounds {
    pub read: Only<HostPath>,
    pub with: Only<HostPath>,
    pub dotfiles: Only<HostPath>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hide: Vec<PathPattern>,
    pub reveal: Only<PathPattern>,
    pub live: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [system] table")]
pub(super) struct SystemBounds {
    pub sudo: Option<bool>,
    #[serde(deserialize_with = "one_or_more")]
    pub image: Only<String>,
    pub devcontainer: Option<bool>,
    pub setup: Only<String>,
    pub programs: Only<String>,
    pub gpu: Option<bool>,
    pub perf: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [vm] table")]
pub(super) struct VmBounds {
    pub enabled: Option<bool>,
    pub docker: Option<bool>,
    #[serde(deserialize_with = "one_or_more")]
    pub kernel: Only<HostPath>,
    pub emulate: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an [env] table")]
pub(super) struct EnvBounds {
    pub pass: Only<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [network] table")]
pub(super) struct NetworkBounds {
    pub allow: Only<Rule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<Rule>,
    pub tunnel: Only<Rule>,
    pub web: Option<bool>,
    pub web_budget: Option<Budget>,
    pub unknown: Option<DefaultAction>,
    pub publish: Only<Port>,
    pub reach: Only<Port>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [credentials.NAME] table")]
pub(super) struct CredentialBounds {
    pub allow: Vec<Rule>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [git] table")]
pub(super) struct GitBounds {
    pub fetch: Option<bool>,
    pub push: Only<RefPattern>,
    pub force: Only<RefPattern>,
    pub delete: Only<RefPattern>,
    pub tags: Only<RefPattern>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [github] table")]
pub(super) struct GitHubBounds {
    pub enabled: Option<bool>,
    pub repositories: Only<RepositoryPattern>,
    pub ask: Only<OperationPattern>,
    pub allow: Only<OperationPattern>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [tools] table")]
pub(super) struct ToolsBounds {
    pub allow: Only<ToolPattern>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<ToolPattern>,
}

impl Bounds {
    /// Parses the content of [`BOUNDS_FILE`].
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        parse_versioned(bytes, Path::new(BOUNDS_FILE), |error, text, path| {
            Mistake::new(error, text, path).explain(|_| None)
        })
    }

    /// The bounds on packages.
    pub fn packages(&self) -> &PackageBounds {
        &self.packages
    }

    /// Each bound, as a line such as `files.live = false`.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let bounds = Self { version: None, ..self.clone() };
        add_lines(&mut lines, "", serde_json::to_value(bounds).unwrap_or_default());
        lines
    }
}

fn add_lines(lines: &mut Vec<String>, key: &str, value: Value) {
    match value {
        Value::Null => {}
        Value::Object(table) if !table.is_empty() => {
            for (name, value) in table {
                add_lines(lines, format!("{key}.{name}").trim_start_matches('.'), value);
            }
        }
        Value::Object(_) if key != "credentials" => {}
        value => lines.push(format!("{key} = {value}")),
    }
}

/// Reads a list, or the one string that a config would have there.
fn one_or_more<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Only<T>, D::Error> {
    let list = match Value::deserialize(from)? {
        one @ Value::String(_) => Value::Array(vec![one]),
        list => list,
    };
    serde_json::from_value(list).map_err(de::Error::custom)
}
