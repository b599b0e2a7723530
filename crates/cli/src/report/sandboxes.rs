//! The list of sandboxes that `cofferdam ls` prints.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use common::text::{escape, escape_path};
use engine::store::{Group, Name, SandboxRecord};
use policy::Size;
use serde::Serialize;

use super::table;

/// How many characters of a sandbox's command the table shows.
const MAX_COMMAND_LENGTH: usize = 40;

/// One sandbox in the list. It is also an entry of `ls --json`, so its fields must stay.
#[derive(Serialize, Default)]
pub struct SandboxRow {
    name: String,
    #[serde(with = "common::raw_path")]
    project: PathBuf,
    /// "running", "stopped" or "damaged".
    state: &'static str,
    created: Option<String>,
    changes: Option<usize>,
    bytes: Option<u64>,
    command: Option<String>,
    checkpoints: Vec<String>,
    /// Its other projects.
    #[serde(with = "common::raw_path::list")]
    with: Vec<PathBuf>,
    /// The name of the image that it runs on.
    image: Option<String>,
    /// The machine that it runs on, or that still has some of its work, unless that is this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    on: Option<String>,
    #[serde(skip)]
    age: Option<Duration>,
}

impl SandboxRow {
    /// Describes the sandbox that `project` knows as `name`, across all its projects.
    pub fn for_group(name: &Name, project: &Path, group: &Group) -> Self {
        let others = group.members.iter().filter(|member| !member.is_current());
        Self {
            name: name.to_string(),
            changes: group.count_changes().ok(),
            bytes: Some(group.members.iter().map(|member| member.sandbox.size()).sum()),
            with: others.map(|member| member.context.project.root.clone()).collect(),
            ..Self::unmeasured(&group.first().sandbox, project)
        }
    }

    /// Describes a sandbox whose changes cannot be counted.
    pub fn new(sandbox: &SandboxRecord, project: &Path) -> Self {
        Self { bytes: Some(sandbox.size()), ..Self::unmeasured(sandbox, project) }
    }

    fn unmeasured(sandbox: &SandboxRecord, project: &Path) -> Self {
        Self {
            name: sandbox.name.to_string(),
            project: project.to_owned(),
            state: if sandbox.is_running() { "running" } else { "stopped" },
            created: Some(humantime::format_rfc3339_seconds(sandbox.created()).to_string()),
            command: Some(sandbox.purpose().to_owned()),
            checkpoints: sandbox.checkpoints().map(ToString::to_string).collect(),
            image: sandbox.system().image.as_ref().map(|image| image.name.clone()),
            on: sandbox.far_place().map(|place| place.to_string()),
            age: Some(sandbox.created().elapsed().unwrap_or_default()),
            ..Self::default()
        }
    }

    /// Describes a sandbox whose record cannot be read.
    pub fn damaged(name: &Name, project: &Path) -> Self {
        let name = name.to_string();
        Self { name, project: project.to_owned(), state: "damaged", ..Self::default() }
    }

    fn cells(&self, heading: &[&str]) -> Vec<String> {
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
        let mut cells = vec![
            self.name.clone(),
            self.state.to_owned(),
            or_dash(self.age.map(short_age)),
            or_dash(self.changes.map(|changes| changes.to_string())),
            or_dash(self.bytes.map(|bytes| Size(bytes).rounded())),
        ];
        if heading.contains(&"PROJECT") {
            cells.push(escape_path(&self.project));
        }
        if heading.contains(&"WITH") {
            let relative =
                |other: &PathBuf| escape_path(workspace::relative_path(&self.project, other));
            let others: Vec<_> = self.with.iter().map(relative).collect();
            cells.push(if others.is_empty() { "-".into() } else { others.join(", ") });
        }
        if heading.contains(&"IMAGE") {
            cells.push(or_dash(self.image.as_ref().map(escape)));
        }
        if heading.contains(&"ON") {
            cells.push(or_dash(self.on.clone()));
        }
        let shorten = |command| escape(command).chars().take(MAX_COMMAND_LENGTH).collect();
        cells.push(or_dash(self.command.as_ref().map(shorten)));
        cells
    }
}

/// Whose sandboxes are listed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Those of the current project.
    OneProject,
    /// Those of every project, so the table has a column for the project.
    AllProjects,
}

/// Returns the list as a table.
pub fn render_table(rows: &[SandboxRow], scope: Scope) -> String {
    let mut heading = vec!["NAME", "STATE", "AGE", "CHANGES", "SIZE"];
    if scope == Scope::AllProjects {
        heading.push("PROJECT");
    }
    if rows.iter().any(|row| !row.with.is_empty()) {
        heading.push("WITH");
    }
    if rows.iter().any(|row| row.image.is_some()) {
        heading.push("IMAGE");
    }
    if rows.iter().any(|row| row.on.is_some()) {
        heading.push("ON");
    }
    heading.push("COMMAND");
    table::render(&heading, rows.iter().map(|row| row.cells(&heading)))
}

/// Writes an age in one unit, rounded down. Hours are used up to two days.
fn short_age(age: Duration) -> String {
    const MINUTE: u64 = 60;
    const HOUR: u64 = 60 * MINUTE;
    const DAY: u64 = 24 * HOUR;
    let seconds = age.as_secs();
    if seconds < MINUTE {
        format!("{seconds}s")
    } else if seconds < HOUR {
        format!("{}m", seconds / MINUTE)
    } else if seconds < 2 * DAY {
        format!("{}h", seconds / HOUR)
    } else {
        format!("{}d", seconds / DAY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_age_is_given_in_one_unit() {
        let ages = [59, 60, 3600, 172_799, 172_800].map(Duration::from_secs);
        assert_eq!(ages.map(short_age), ["59s", "1m", "1h", "47h", "2d"]);
    }

    #[test]
    fn a_damaged_sandbox_has_dashes_and_the_project_is_shown_only_among_several() {
        let rows = [SandboxRow::damaged(&"work".parse().unwrap(), Path::new("/p"))];
        assert_eq!(
            render_table(&rows, Scope::AllProjects),
            "NAME  STATE    AGE  CHANGES  SIZE  PROJECT  COMMAND\n\
             work  damaged  -    -        -     /p       -\n"
        );
        assert!(!render_table(&rows, Scope::OneProject).contains("/p"));
    }
}
