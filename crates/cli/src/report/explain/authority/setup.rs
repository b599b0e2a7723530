//! The rows for the set-up commands whose result a sandbox starts from.

use engine::ops::Survey;

use super::rows::{RowBuilder, Topic, join_names};

/// Adds each command, with the project's files that it depends on.
pub fn add_setup(builder: &mut RowBuilder<'_>, survey: &Survey) {
    for (command, files) in builder.policy.system.setup.iter().zip(&survey.setup_files) {
        let mut what = format!("starts from the result of `{command}`");
        if !files.is_empty() {
            let names = join_names(files.iter().map(|path| path.display()));
            what += &format!(", which runs again after a change to {names}");
        }
        builder.add_setting(Topic::Files, what, "system.setup", |layer| {
            layer.system.setup.contains(command)
        });
    }
}
