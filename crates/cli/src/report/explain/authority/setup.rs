//! The rows for what changes a sandbox's system: the set-up commands, and `sudo`.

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

/// Adds a row if `sudo` works.
pub fn add_sudo(builder: &mut RowBuilder<'_>) {
    if builder.policy.has_sudo() {
        let what = "changes a private copy of the system with sudo".to_owned();
        builder.add_setting(Topic::Files, what, "system.sudo", |layer| layer.has_sudo());
    }
}
