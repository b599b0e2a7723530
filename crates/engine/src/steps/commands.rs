//! Carries out a Dockerfile's `RUN`.
//!
//! Nothing of the host is mounted for it. What `--mount` asks for is copied into layers that only
//! this command has, and what it writes at those paths is taken out of its result.

use std::path::{Path, PathBuf};

use common::{Context, Result};
use dockerfile::{Origin, Selection};
use image::LayerKey;
use runtime::{Role, as_user};

use super::{
    copying::{BuildContext, Copying},
    files::home_of,
    sandbox::Job,
    session::Steps,
};
use crate::store::{System, SystemImage};

/// A command to run on a stack of layers.
pub(super) type Run = dockerfile::Run<Vec<LayerKey>>;

impl Steps<'_> {
    /// Returns the stack that a command leaves.
    pub(super) fn run_on_image(
        &mut self,
        title: &str,
        below: &[LayerKey],
        run: &Run,
        context: &BuildContext<'_>,
    ) -> Result<Vec<LayerKey>> {
        let mut stack = below.to_vec();
        for mount in &run.mounts {
            let selection = Selection {
                sources: vec![mount.source.clone()],
                target: mount.target.clone(),
                ..Selection::default()
            };
            stack = self.copy_from(
                &mount.origin,
                context,
                Copying { title: None, below: &stack, selection: &selection },
            )?;
        }
        let command = (&run.arguments, &run.variables, &run.folder, &run.user, run.is_offline);
        let key = self.cache.key(
            "run",
            &stack,
            &[&serde_json::to_vec(&command).cannot("describe the step")?],
        );
        let describe = |steps: &mut Self| steps.image_job(title, stack, run, context);
        let result = self.result_of(key, title, describe, &|_| Ok(()))?;
        self.stacked(below, result.layer.as_slice())
    }

    fn image_job(
        &mut self,
        title: &str,
        stack: Vec<LayerKey>,
        run: &Run,
        context: &BuildContext<'_>,
    ) -> Result<Job> {
        let view = self.store.view(&stack)?;
        let left_out =
            run.mounts.iter().map(|mount| view.resolve(&mount.target)).collect::<Result<_>>()?;
        let home = match run.variables.get("HOME") {
            Some(home) => PathBuf::from(home),
            None => home_of(&run.user, &view)?,
        };
        let policy = if run.is_offline { self.policy.offline() } else { self.policy.clone() };
        let mut layers = stack;
        for (path, content) in &policy.registries.files {
            layers =
                self.lend_file(&layers, &Path::new("/").join(&home).join(path), content, context)?;
        }

        let image = SystemImage { name: title.to_owned(), digest: String::new() };
        let system = System {
            image: Some(image),
            layers,
            variables: run.variables.clone(),
            role: Role::Build,
            ..System::default()
        };
        // `as_user` sets the user's own home, so one that the step names must be set after that.
        let own_home =
            run.variables.get("HOME").map(|home| ["env".to_owned(), format!("HOME={home}")]);
        let arguments = own_home.iter().flatten().chain(&run.arguments).map(Into::into).collect();
        Ok(Job {
            title: title.to_owned(),
            system,
            policy,
            arguments: as_user(&run.user, arguments),
            folder: run.folder.clone(),
            left_out,
        })
    }

    /// Adds one of the files that lead package managers to the user's registries, unless the image
    /// has its own. It holds no login.
    fn lend_file(
        &mut self,
        below: &[LayerKey],
        path: &Path,
        content: &[u8],
        context: &BuildContext<'_>,
    ) -> Result<Vec<LayerKey>> {
        if content.is_empty() || self.store.view(below)?.metadata(path)?.is_some() {
            return Ok(below.to_vec());
        }
        let content = String::from_utf8_lossy(content).into_owned();
        let origin = Origin::Text { name: String::new(), content, mode: 0o644 };
        let selection = Selection { target: workspace::normalize(path), ..Selection::default() };
        self.copy_from(&origin, context, Copying { title: None, below, selection: &selection })
    }
}
