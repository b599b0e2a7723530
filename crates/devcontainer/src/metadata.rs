//! The fields that `devcontainer.json`, an image's label and a feature have in common, and the rules
//! by which they merge.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use common::Result;

use crate::{
    document::{Node, Value, parse_json},
    fields::{Fields, Ignored, Reader, items},
    lifecycle::{Hook, Probe, Stage, read_hook, read_hooks},
    ports::{ForwardedPort, add_ports, read_ports},
    requirements::Requirements,
};

/// The label in which an image carries its own part of the configuration.
pub const METADATA_LABEL: &str = "devcontainer.metadata";

/// The fields that only an editor needs, or that ask for what a sandbox does anyway.
const IRRELEVANT_FIELDS: [&str; 12] = [
    "$schema",
    "id",
    "name",
    "description",
    "customizations",
    "settings",
    "extensions",
    "portsAttributes",
    "otherPortsAttributes",
    "shutdownAction",
    "updateRemoteUserUID",
    "init",
];

/// How a dev container is run, once it has been built.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    /// The user whom the container as a whole runs as.
    pub container_user: Option<String>,
    /// The user whom commands run as.
    pub remote_user: Option<String>,
    /// The variables of the whole container, in the order in which they are set.
    pub container_env: Vec<(String, String)>,
    /// The variables of commands, set after those. `None` unsets one.
    pub remote_env: Vec<(String, Option<String>)>,
    /// How the variables of the user's shell are found.
    pub probe: Option<Probe>,
    /// The last stage that must have ended before the user's command starts.
    pub wait_for: Option<Stage>,
    /// The life-cycle commands, in the order in which they run.
    pub hooks: Vec<Hook>,
    /// The ports to publish.
    pub ports: Vec<ForwardedPort>,
    /// What it needs of the machine.
    pub requirements: Requirements,
    /// What is asked for, and not obeyed.
    pub ignored: BTreeSet<Ignored>,
}

impl Metadata {
    /// Reads the fields that are left of an object, and reports those that it does not know.
    pub(crate) fn read(mut fields: Fields<'_>, reader: &mut Reader<'_>) -> Result<Self> {
        fields.skip(&IRRELEVANT_FIELDS);
        let mut metadata = Self {
            container_user: reader.optional_text(fields.take("containerUser"))?,
            remote_user: reader.optional_text(fields.take("remoteUser"))?,
            container_env: reader.pairs(fields.take("containerEnv"))?,
            remote_env: reader.assignments(fields.take("remoteEnv"))?,
            probe: fields.take("userEnvProbe").map(Probe::read).transpose()?,
            wait_for: fields.take("waitFor").and_then(|node| Stage::from_field(node.text().ok()?)),
            hooks: read_hooks(&mut fields, reader)?,
            ports: read_ports(fields.take("forwardPorts"), fields.take("appPort"), reader)?,
            ..Self::default()
        };
        if let Some(node) = fields.take("hostRequirements") {
            metadata.requirements = Requirements::read(node, reader)?;
        }
        if let Some(node) = fields.take("overrideCommand").filter(|node| node.is_blank()) {
            let reason = "the image's own command is not run; use `postStartCommand`";
            reader.ignore(node, "overrideCommand", reason);
        }
        fields.ignore_rest("", reader);
        metadata.ignored = std::mem::take(&mut reader.ignored);
        Ok(metadata)
    }

    /// Works like [`read`](Self::read), for a feature, which may also have an entrypoint.
    pub(crate) fn read_for_feature(
        object: &Node,
        mut fields: Fields<'_>,
        reader: &mut Reader<'_>,
    ) -> Result<Self> {
        // Such an entrypoint starts what needs the host, as a Docker engine does, and could only fail.
        let asks_for = |key| object.get(key).is_some_and(|node| !node.is_blank());
        let needs_host = asks_for("privileged") || asks_for("mounts");
        let mut entrypoint = None;
        if let Some(node) = fields.take("entrypoint") {
            if needs_host {
                reader.ignore(node, "entrypoint", "it needs the privileges or mounts beside it");
            } else {
                entrypoint = read_hook(Stage::Entrypoint, node, reader)?;
            }
        }
        let mut metadata = Self::read(fields, reader)?;
        metadata.hooks.splice(..0, entrypoint);
        Ok(metadata)
    }

    /// Reads an image's label: an object, or a list with one for each feature and file that it was
    /// built from.
    pub(crate) fn read_label(label: &str, reader: &mut Reader<'_>) -> Result<Self> {
        let origin = format!("the image's label {METADATA_LABEL}");
        let document = parse_json(&origin, label.as_bytes())?;
        let mut merged = Self::default();
        for entry in items(Some(&document))? {
            let mut entry = entry.clone();
            let id = entry.get("id").and_then(|id| id.text().ok());
            let origin = id.map_or("the image".into(), |id| format!("{id} in the image"));
            set_file(&mut entry, &origin.into());
            merged.add(Self::read_for_feature(&entry, Fields::of(&entry)?, reader)?);
        }
        Ok(merged)
    }

    /// Returns the variables that it sets, with their values as they are written.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::from_iter(self.container_env.clone());
        for (name, value) in self.remote_env.clone() {
            match value {
                Some(value) => variables.insert(name, value),
                None => variables.remove(&name),
            };
        }
        variables
    }

    /// Lays later metadata over this. Commands add up, and of single values the last one counts.
    pub fn add(&mut self, later: Self) {
        self.container_user = later.container_user.or(self.container_user.take());
        self.remote_user = later.remote_user.or(self.remote_user.take());
        self.container_env.extend(later.container_env);
        for (name, value) in later.remote_env {
            self.remote_env.retain(|(earlier, _)| *earlier != name);
            self.remote_env.push((name, value));
        }
        self.probe = later.probe.or(self.probe);
        self.wait_for = later.wait_for.or(self.wait_for);
        self.hooks.extend(later.hooks);
        self.hooks.sort_by_key(|hook| hook.stage);
        add_ports(&mut self.ports, later.ports);
        self.requirements = self.requirements.max(later.requirements);
        self.ignored.extend(later.ignored);
    }
}

fn set_file(node: &mut Node, file: &Rc<str>) {
    node.file = file.clone();
    if let Value::List(children) | Value::Object(children) = &mut node.value {
        for child in children {
            set_file(child, file);
        }
    }
}
