//! The commands that run in a dev container before its user's own.

use common::Result;
use serde::{Deserialize, Serialize};

use crate::{
    document::{Node, Value},
    fields::{Fields, Reader, entries, items},
};

/// The time at which a command runs. They run in this order. The names are part of a sandbox's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// At each start, as the container's user: a feature's `entrypoint`.
    Entrypoint,
    /// Once for a sandbox.
    OnCreate,
    /// Once for a sandbox.
    UpdateContent,
    /// Once for a sandbox.
    PostCreate,
    /// At each start.
    PostStart,
    /// At each start, after all others.
    PostAttach,
}

/// The stages that have a field in `devcontainer.json`.
const COMMAND_STAGES: [Stage; 5] =
    [Stage::OnCreate, Stage::UpdateContent, Stage::PostCreate, Stage::PostStart, Stage::PostAttach];

impl Stage {
    /// Returns the field that holds its command.
    pub fn field(self) -> &'static str {
        match self {
            Self::Entrypoint => "entrypoint",
            Self::OnCreate => "onCreateCommand",
            Self::UpdateContent => "updateContentCommand",
            Self::PostCreate => "postCreateCommand",
            Self::PostStart => "postStartCommand",
            Self::PostAttach => "postAttachCommand",
        }
    }

    /// Returns whether it runs only once for a sandbox.
    pub fn runs_once(self) -> bool {
        (Self::OnCreate..=Self::PostCreate).contains(&self)
    }

    /// Returns the stage whose field has this name.
    pub(crate) fn from_field(field: &str) -> Option<Self> {
        COMMAND_STAGES.into_iter().find(|stage| stage.field() == field)
    }
}

/// What one file or feature runs at one stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hook {
    /// When it runs.
    pub stage: Stage,
    /// The file or feature that it comes from.
    pub origin: String,
    /// Its commands, which run side by side.
    pub commands: Vec<HookCommand>,
}

/// One command of a [`Hook`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookCommand {
    /// A script for `/bin/sh`.
    Script(String),
    /// A program and its arguments.
    Program(Vec<String>),
}

impl HookCommand {
    /// Returns the program and arguments to run.
    pub fn arguments(&self) -> Vec<String> {
        match self {
            Self::Script(script) => vec!["/bin/sh".into(), "-c".into(), script.clone()],
            Self::Program(words) => words.clone(),
        }
    }

    /// Returns the command as a user would type it. It is not escaped.
    pub fn describe(&self) -> String {
        match self {
            Self::Script(script) => script.clone(),
            Self::Program(words) => {
                let words: Vec<_> =
                    words.iter().map(|word| common::text::shell_word(word)).collect();
                words.join(" ")
            }
        }
    }

    /// Returns the strings that it is made of.
    pub(crate) fn words_mut(&mut self) -> &mut [String] {
        match self {
            Self::Script(script) => std::slice::from_mut(script),
            Self::Program(words) => words,
        }
    }
}

/// The kind of shell that is asked for the variables that the user's start-up files set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    /// No shell is asked.
    None,
    /// One that reads `~/.profile`.
    Login,
    /// One that reads `~/.bashrc`.
    Interactive,
    /// One that reads both.
    #[default]
    LoginInteractive,
}

impl Probe {
    /// Returns the options with which the shell runs a script.
    pub fn shell_options(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Login => Some("-lc"),
            Self::Interactive => Some("-ic"),
            Self::LoginInteractive => Some("-lic"),
        }
    }

    pub(crate) fn read(node: &Node) -> Result<Self> {
        match node.text()? {
            "none" => Ok(Self::None),
            "loginShell" => Ok(Self::Login),
            "interactiveShell" => Ok(Self::Interactive),
            "loginInteractiveShell" | "interactiveLoginShell" => Ok(Self::LoginInteractive),
            _ => {
                Err(node
                    .error("must be none, loginShell, interactiveShell or loginInteractiveShell"))
            }
        }
    }
}

/// Takes the life-cycle commands from an object's fields.
pub(crate) fn read_hooks(fields: &mut Fields<'_>, reader: &mut Reader<'_>) -> Result<Vec<Hook>> {
    let mut hooks = Vec::new();
    for stage in COMMAND_STAGES {
        if let Some(node) = fields.take(stage.field()) {
            hooks.extend(read_hook(stage, node, reader)?);
        }
    }
    Ok(hooks)
}

/// Reads a string, a list of words, or an object of those. Returns `None` if it is empty.
pub(crate) fn read_hook(
    stage: Stage,
    node: &Node,
    reader: &mut Reader<'_>,
) -> Result<Option<Hook>> {
    let nodes = match node.value {
        Value::Object(_) => entries(Some(node))?,
        _ => std::slice::from_ref(node),
    };
    let mut commands = Vec::new();
    for node in nodes {
        commands.extend(read_command(node, reader)?);
    }
    Ok((!commands.is_empty()).then(|| Hook { stage, origin: node.file.to_string(), commands }))
}

fn read_command(node: &Node, reader: &mut Reader<'_>) -> Result<Option<HookCommand>> {
    if let Value::Text(_) = node.value {
        let script = reader.text(node)?;
        return Ok((!script.trim().is_empty()).then_some(HookCommand::Script(script)));
    }
    let words = items(Some(node))?.iter().map(|word| reader.text(word));
    let words = words.collect::<Result<Vec<_>>>()?;
    Ok((!words.is_empty()).then_some(HookCommand::Program(words)))
}
