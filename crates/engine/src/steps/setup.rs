//! Turns each command of `system.setup` into a step, which sees the project and may write to the home.

use common::{Context, Error, Result, text::shortened};
use image::LayerKey;
use runtime::{Role, as_user, rootfs::host_system_stamp};

use super::{
    failure::in_step, files::Listing, named_files::list_named_files, sandbox::Job, session::Steps,
};
use crate::{host::source_tree::SourceTree, store::System};

/// How much of a command is shown to name its step, in characters.
const MAX_TITLE_CHARACTERS: usize = 100;
/// Runs the command `$1` with the home `$0`. Root would have its own, which no later sandbox looks in.
const WITH_HOME: &str = r#"export HOME="$0"; exec /bin/sh -ec "$1""#;

impl Steps<'_> {
    /// Adds the result of each command to a system, in order.
    pub(crate) fn set_up(&mut self, system: &mut System, commands: &[String]) -> Result<()> {
        // Layers on the host's system hold its package database as it was, so they cannot outlive a change.
        let base = if system.image.is_none() { host_system_stamp() } else { String::new() };
        for (number, command) in (1..).zip(commands) {
            let words: Vec<_> = command.split_whitespace().collect();
            let title =
                format!("set-up {number}: {}", shortened(&words.join(" "), MAX_TITLE_CHARACTERS));
            self.add_result(system, &base, command, &title)
                .map_err(|error| in_step(&title, error))?;
        }
        Ok(())
    }

    fn add_result(
        &mut self,
        system: &mut System,
        base: &str,
        command: &str,
        title: &str,
    ) -> Result<()> {
        let files = self.digest_of_named_files(command)?;
        let check_inputs = |steps: &Self| {
            if steps.digest_of_named_files(command)? != files {
                return Err(Error::new("a file that it names has just changed").hint("start again"));
            }
            Ok(())
        };
        let key =
            self.setup_key(system, &[base.as_bytes(), command.as_bytes(), files.as_bytes()])?;
        let describe = |steps: &mut Self| steps.setup_job(system, command, title);
        let result = self.result_of(key, title, describe, &check_inputs)?;
        system.layers = self.stacked(&system.layers, result.layer.as_slice())?;
        system.home_layers = self.stacked(&system.home_layers, &result.home_layers)?;
        Ok(())
    }

    fn setup_key(&self, system: &System, inputs: &[&[u8]]) -> Result<LayerKey> {
        let home = self.context.dirs.stated_home.as_os_str().as_encoded_bytes();
        let facts =
            serde_json::to_vec(&(&system.variables, &system.user)).cannot("write the settings")?;
        let visibility = self.policy.visibility()?;
        Ok(self.cache.key(
            "set-up",
            &system.all_layers(),
            &[inputs, &[home, &facts, &visibility]].concat(),
        ))
    }

    fn setup_job(&self, system: &System, command: &str, title: &str) -> Result<Job> {
        let home = self.context.dirs.stated_home.clone().into();
        let arguments = vec!["/bin/sh".into(), "-c".into(), WITH_HOME.into(), home, command.into()];
        // It takes only the system's files and variables, and nothing that would run by itself.
        let system = System {
            image: system.image.clone(),
            layers: system.layers.clone(),
            home_layers: system.home_layers.clone(),
            variables: system.variables.clone(),
            user: system.user.clone(),
            role: Role::SetUp,
            ..System::default()
        };
        Ok(Job {
            title: title.to_owned(),
            policy: self.policy.clone(),
            system,
            arguments: as_user("root", arguments),
            folder: self.context.project.root.clone(),
            left_out: Vec::new(),
        })
    }

    /// Hashes the host's own files, of which nothing but this digest goes anywhere.
    fn digest_of_named_files(&self, command: &str) -> Result<blake3::Hash> {
        let root = &self.context.project.root;
        let tree = SourceTree::of_host(root)?;
        let list = || -> Result<Listing> { Ok(list_named_files(&tree, root, command)) };
        self.remembered_digest(b"named files", &list, || list()?.digest(&tree))
    }
}
