//! Hands out the fields of an object, with their variables replaced, and keeps the list of what is
//! not obeyed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use common::Result;

use crate::{
    document::{Node, Value},
    location::project_path,
    variables::{MAX_VALUE_BYTES, Variables},
};

/// The most entries that one list or object may have.
const MAX_ENTRIES: usize = 256;
/// The most text that the values of one file may come to, once their variables are replaced.
const MAX_TOTAL_BYTES: usize = 2 << 20;

/// Something that a file asks for, and does not get.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ignored {
    /// The field or variable, as it was written. It is not escaped.
    pub what: String,
    /// Why it is not obeyed, or what to do instead.
    pub reason: &'static str,
    /// The file or feature that asks for it.
    pub origin: String,
}

/// Reads the values of one file.
pub(crate) struct Reader<'a> {
    /// The project's path on the host.
    pub root: &'a Path,
    pub variables: Variables,
    pub ignored: BTreeSet<Ignored>,
    total_bytes: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(root: &'a Path, variables: Variables) -> Self {
        Self { root, variables, ignored: BTreeSet::new(), total_bytes: 0 }
    }

    /// Notes that `what`, which stands at `node`, is not obeyed.
    pub(crate) fn ignore(&mut self, node: &Node, what: impl Into<String>, reason: &'static str) {
        self.ignored.insert(Ignored { what: what.into(), reason, origin: node.file.to_string() });
    }

    /// Returns a value's text.
    pub(crate) fn text(&mut self, node: &Node) -> Result<String> {
        let mut host_variables = Vec::new();
        let text = self.variables.substitute(node.text()?, &mut host_variables);
        for name in host_variables {
            self.ignore_host_variable(node, format!("${{localEnv:{name}}}"));
        }
        self.total_bytes += text.len();
        if text.len() > MAX_VALUE_BYTES || self.total_bytes > MAX_TOTAL_BYTES {
            return Err(node.error("is too long"));
        }
        Ok(text)
    }

    /// Notes that a variable of the host was asked for, in these words.
    pub(crate) fn ignore_host_variable(&mut self, node: &Node, written: String) {
        let reason =
            "your variables stay on the host, so it counts as unset; `--env` passes one in";
        self.ignore(node, written, reason);
    }

    /// Returns a value's text, unless it held nothing but variables that are unset. Then the image's
    /// own default is a better guess than an empty string.
    pub(crate) fn text_if_set(&mut self, node: &Node) -> Result<Option<String>> {
        let text = self.text(node)?;
        Ok((!text.is_empty() || node.text()?.is_empty()).then_some(text))
    }

    /// Returns the text of a field that may be absent or empty.
    pub(crate) fn optional_text(&mut self, node: Option<&Node>) -> Result<Option<String>> {
        let Some(node) = node else { return Ok(None) };
        Ok(Some(self.text(node)?).filter(|text| !text.is_empty()))
    }

    /// Returns the names and values in an object. A null value is `None`.
    pub(crate) fn assignments(
        &mut self,
        node: Option<&Node>,
    ) -> Result<Vec<(String, Option<String>)>> {
        let mut assignments = Vec::new();
        for entry in entries(node)? {
            if entry.key.is_empty() || entry.key.contains(['=', '\0']) {
                self.ignore(
                    entry,
                    format!("the variable {}", entry.key),
                    "no variable can have that name",
                );
            } else if entry.is_null() {
                assignments.push((entry.key.to_string(), None));
            } else if let Some(value) = self.text_if_set(entry)? {
                assignments.push((entry.key.to_string(), Some(value)));
            }
        }
        Ok(assignments)
    }

    /// Works like [`assignments`](Self::assignments), and leaves out the null values.
    pub(crate) fn pairs(&mut self, node: Option<&Node>) -> Result<Vec<(String, String)>> {
        let assignments = self.assignments(node)?.into_iter();
        Ok(assignments.filter_map(|(name, value)| Some((name, value?))).collect())
    }

    /// Makes the path that `node` gives from `folder` relative to the project.
    pub(crate) fn path(&self, node: &Node, folder: &Path, written: &str) -> Result<PathBuf> {
        project_path(self.root, folder, written).ok_or_else(|| {
            node.error(&format!("names {written}, which is outside the project"))
                .hint("a dev container is built only from the project's own files; move it there")
        })
    }
}

/// Returns the entries of an object that may be absent.
pub(crate) fn entries(node: Option<&Node>) -> Result<&[Node]> {
    let Some(node) = node else { return Ok(&[]) };
    bounded(node, node.entries()?)
}

/// Returns the items of a list that may be absent.
pub(crate) fn items(node: Option<&Node>) -> Result<&[Node]> {
    let Some(node) = node else { return Ok(&[]) };
    bounded(node, node.items())
}

fn bounded<'a>(node: &Node, children: &'a [Node]) -> Result<&'a [Node]> {
    if children.len() > MAX_ENTRIES {
        return Err(node.error(&format!("has more than {MAX_ENTRIES} entries")));
    }
    Ok(children)
}

/// The fields of an object that nobody has taken yet.
#[derive(Default)]
pub(crate) struct Fields<'a>(Vec<&'a Node>);

impl<'a> Fields<'a> {
    pub(crate) fn of(object: &'a Node) -> Result<Self> {
        if let Value::Null = object.value {
            return Err(object.error("must be an object, in {braces}"));
        }
        Ok(Self(entries(Some(object))?.iter().filter(|field| !field.is_null()).collect()))
    }

    /// Takes a field that is obeyed.
    pub(crate) fn take(&mut self, key: &str) -> Option<&'a Node> {
        let position = self.0.iter().position(|field| &*field.key == key)?;
        Some(self.0.remove(position))
    }

    /// Drops fields that make no difference in a sandbox, such as those for an editor.
    pub(crate) fn skip(&mut self, keys: &[&str]) {
        self.0.retain(|field| !keys.contains(&&*field.key));
    }

    /// Reports every field that is left, with `prefix` before its key, unless it asks for nothing.
    pub(crate) fn ignore_rest(self, prefix: &str, reader: &mut Reader<'_>) {
        for field in self.0.into_iter().filter(|field| !field.is_blank()) {
            reader.ignore(field, format!("{prefix}{}", field.key), reason_to_ignore(&field.key));
        }
    }
}

/// Explains why a field is not obeyed. This decides nothing: no field that gets here is obeyed.
fn reason_to_ignore(key: &str) -> &'static str {
    match key {
        "initializeCommand" => "it would run on the host",
        "mounts" | "devices" | "volumes_from" => {
            "nothing of the host is mounted for it; `--read PATH` shows a folder"
        }
        "runArgs" | "options" | "cacheFrom" | "cache_from" | "network_mode" | "networks"
        | "extra_hosts" | "shm_size" | "ulimits" | "dns" => "these are Docker's own options",
        "privileged" | "capAdd" | "securityOpt" | "cap_add" | "security_opt" => {
            "it would weaken the sandbox's walls"
        }
        "secrets" | "env_file" => "secrets stay on the host; `[credentials]` lends one",
        "depends_on" | "links" | "runServices" => "only the dev container's own service runs",
        "platform" => "the image for this machine's processor is used",
        "dockerComposeFile" | "service" => "the file's own image or Dockerfile comes first",
        "entrypoint" => "it is not run; use `postStartCommand`",
        _ => "cofferdam does not know this field",
    }
}
