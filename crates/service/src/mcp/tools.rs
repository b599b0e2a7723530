//! Defines the tools. Clients depend on their names and arguments: add to them, and change none.

use sandbox::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// The tools that change nothing, which a client may run without asking its user.
const READ_ONLY_TOOLS: [&str; 7] = [
    "process_output",
    "list_processes",
    "read_file",
    "list_files",
    "stat_file",
    "watch_files",
    "diff",
];

/// A call of one tool. The doc comments within it are the descriptions that the model reads.
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "tool", rename_all = "snake_case", deny_unknown_fields)]
pub enum ToolCall {
    /// Run a shell command in the project. Long output loses its middle.
    Run {
        command: String,
        /// Seconds until it is killed. Default: 120, or no limit in the background.
        timeout: Option<u32>,
        /// Return at once with a process number, for a server or a long job.
        #[serde(default)]
        background: bool,
        /// Run it on a terminal of 24 rows and 80 columns. In the background it then takes input.
        #[serde(default)]
        terminal: bool,
        /// Keep a background process's input open for `process_input`.
        #[serde(default)]
        open_input: bool,
    },
    /// Read a background process's new output, and learn whether it has ended.
    ProcessOutput {
        process: u32,
        /// Seconds to wait for it to end.
        #[serde(default)]
        wait: u32,
    },
    /// Type into a background process that has a terminal or an open input.
    ProcessInput {
        process: u32,
        /// End a line with \n.
        #[serde(default)]
        text: String,
        /// Then end its input.
        #[serde(default)]
        close: bool,
    },
    /// Change the size of a background process's terminal.
    ResizeTerminal { process: u32, rows: u16, columns: u16 },
    /// List the background processes.
    ListProcesses {},
    /// Kill a background process, and all that it has started.
    Kill {
        process: u32,
        /// Send it only this signal instead, such as 2 for Ctrl-C.
        signal: Option<i32>,
    },
    /// Read a text file.
    ReadFile {
        path: String,
        /// The first line, counted from 1.
        line: Option<usize>,
        /// How many lines.
        lines: Option<usize>,
    },
    /// Create or replace a file, and the folders above it.
    WriteFile { path: String, content: String },
    /// Replace text in a file. `old` must occur exactly once, unless `all` is set.
    EditFile {
        path: String,
        old: String,
        new: String,
        #[serde(default)]
        all: bool,
    },
    /// List a folder. A folder's name ends in / and a link's in @.
    ListFiles { path: Option<String> },
    /// Give the kind, size, permissions and time of a file, folder or link.
    StatFile { path: String },
    /// Create a folder, and those above it.
    CreateFolder { path: String },
    /// Move or rename a file or folder.
    MoveFile { path: String, to: String },
    /// Remove a file, or a folder with all that it holds.
    RemoveFile { path: String },
    /// Start to watch a folder and those beneath it. Each later call lists what has changed since.
    WatchFiles {
        path: String,
        /// Seconds to wait for a change.
        #[serde(default)]
        wait: u32,
        /// Stop watching it.
        #[serde(default)]
        stop: bool,
    },
    /// Show all changes to the project so far.
    Diff {},
    /// Save the project's files as they are now, under a name.
    Checkpoint { name: String },
    /// End every process, and take the project's files back to a checkpoint.
    Rewind { name: String },
    /// Make a second sandbox with the same files. Give its name as `sandbox` to any tool.
    Fork {},
}

impl ToolCall {
    /// Parses a call of the tool `name`. `arguments` must not include `sandbox`.
    pub fn parse(name: &str, mut arguments: Map<String, Value>) -> Result<Self> {
        arguments.insert("tool".into(), name.into());
        serde_json::from_value(arguments.into()).map_err(|error| Error::new(error.to_string()))
    }
}

/// What a client is told about one tool.
pub struct ToolDescription {
    /// The tool's name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Map<String, Value>,
    /// Whether it changes nothing.
    pub is_read_only: bool,
}

/// Describes every tool.
pub fn descriptions() -> Vec<ToolDescription> {
    let schema = schemars::schema_for!(ToolCall);
    let variants = schema.as_value()["oneOf"].as_array().into_iter().flatten();
    variants.filter_map(describe).collect()
}

/// Describes a tool from the schema of its variant of [`ToolCall`].
fn describe(variant: &Value) -> Option<ToolDescription> {
    let mut schema = variant.as_object()?.clone();
    let description = schema.remove("description")?.as_str()?.to_owned();

    // The enum's tag is the tool's name, and is not one of its arguments.
    let tag = schema["properties"].as_object_mut()?.remove("tool")?;
    let name = tag["const"].as_str()?.to_owned();
    schema["required"].as_array_mut()?.retain(|field| field != "tool");

    schema["properties"]["sandbox"] =
        json!({ "type": "string", "description": "A fork's name. Default: the first sandbox." });
    let is_read_only = READ_ONLY_TOOLS.contains(&name.as_str());
    Some(ToolDescription { name, description, schema, is_read_only })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_is_described_with_its_own_arguments_and_a_sandbox() {
        let tools = descriptions();
        let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
        assert_eq!(
            names.join(" "),
            "run process_output process_input resize_terminal list_processes kill read_file \
             write_file edit_file list_files stat_file create_folder move_file remove_file \
             watch_files diff checkpoint rewind fork"
        );
        for tool in &tools {
            let arguments = tool.schema["properties"].as_object().unwrap();
            assert!(arguments.contains_key("sandbox") && !arguments.contains_key("tool"));
        }
        assert_eq!(tools[0].schema["required"], json!(["command"]));
        assert_eq!(tools.iter().filter(|tool| tool.is_read_only).count(), READ_ONLY_TOOLS.len());
    }

    #[test]
    fn an_unknown_tool_or_argument_is_an_error() {
        let parse =
            |name, arguments: Value| ToolCall::parse(name, arguments.as_object().unwrap().clone());
        assert!(matches!(
            parse("kill", json!({ "process": 1 })),
            Ok(ToolCall::Kill { process: 1, signal: None })
        ));
        assert!(parse("apply", json!({})).is_err());
        assert!(parse("run", json!({ "command": "true", "allow": "a.test" })).is_err());
    }
}
