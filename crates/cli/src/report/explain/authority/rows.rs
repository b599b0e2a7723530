//! The rows of the list, and the builder that each topic adds its rows to.

use policy::{Config, Policy};
use serde::Serialize;
use verify::Layer;

use crate::report::explain::source::setting_source;

/// How many names one row lists before it only counts the rest.
const MAX_NAMES: usize = 6;

/// The heading under which a row is listed. A variant's name is shown as it is, also in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Topic {
    System,
    Files,
    Secrets,
    Variables,
    Network,
    Credentials,
    Git,
    Tools,
    Packages,
    Limits,
    Audit,
    Bounds,
}

impl Topic {
    /// Returns the controls that this topic supports: mostly those of the layer of `verify` that tests it.
    fn controls(self) -> &'static [&'static str] {
        let layer = match self {
            Self::Audit => return &["AU-4(1)", "AU-9(2)"],
            Self::Bounds => return &["CM-6", "CM-7"],
            Self::System | Self::Files => Layer::Files,
            Self::Secrets | Self::Variables | Self::Credentials | Self::Git => Layer::Credentials,
            Self::Network | Self::Tools => Layer::Network,
            Self::Packages => Layer::Packages,
            Self::Limits => Layer::Resources,
        };
        layer.controls()
    }
}

/// One thing that a sandbox can or cannot do. It is also an entry of `explain --json`.
#[derive(Serialize)]
pub struct Row {
    /// The heading that it is listed under.
    pub topic: Topic,
    /// What the sandbox can do. It is not escaped.
    pub what: String,
    /// The setting's key and the layer that gave it, or "default".
    pub source: String,
    /// The controls of NIST SP 800-53 that it supports.
    controls: &'static [&'static str],
}

/// Gathers the rows that describe one policy.
pub struct RowBuilder<'a> {
    /// The policy that is described.
    pub policy: &'a Policy,
    /// The rows so far.
    pub rows: Vec<Row>,
}

impl RowBuilder<'_> {
    /// Adds a row with a given source.
    pub fn add(&mut self, topic: Topic, what: String, source: String) {
        self.rows.push(Row { topic, what, source, controls: topic.controls() });
    }

    /// Adds a row that holds without any setting.
    pub fn add_default(&mut self, topic: Topic, what: impl Into<String>) {
        self.add(topic, what.into(), "default".into());
    }

    /// Adds a row that comes from the setting `key`. `gives_it` says whether a layer has the setting.
    pub fn add_setting(
        &mut self,
        topic: Topic,
        what: String,
        key: &str,
        gives_it: impl Fn(&Config) -> bool,
    ) {
        self.add(topic, what, setting_source(self.policy, key, gives_it));
    }
}

/// Joins the first few names with commas, and counts the rest.
pub fn join_names(names: impl IntoIterator<Item = impl ToString>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    match names.len().saturating_sub(MAX_NAMES) {
        0 => names.join(", "),
        omitted => format!("{} and {omitted} more", names[..MAX_NAMES].join(", ")),
    }
}
