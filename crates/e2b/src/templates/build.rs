//! One build of a template, from the client's first request to its result.

use std::{
    collections::HashMap,
    fs::File,
    sync::{Mutex, MutexGuard},
};

use common::{locked, name::Name, time::now_millis};
use policy::ImageName;
use serde::Deserialize;

use super::{
    steps::{Runner, Step},
    store::{Origin, Store, Template},
};
use crate::{
    error::{ApiError, Result},
    sandboxes::{launcher::Start, narrowing::Narrowing, served::Host, session::Defaults},
};

const MAX_LOG_BYTES: usize = 1 << 20;
const MAX_UPLOADS: usize = 256;

/// What a client wants built.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Definition {
    pub from_image: Option<String>,
    pub from_template: Option<String>,
    pub from_image_registry: Option<serde_json::Value>,
    #[serde(default)]
    pub steps: Vec<Step>,
    pub start_cmd: Option<String>,
    pub ready_cmd: Option<String>,
}

/// How far a build has got.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) enum Status {
    /// The client is still sending its files.
    #[default]
    Waiting,
    Building,
    Ready,
    Failed(String),
}

/// The latest build of one template.
pub(crate) struct Build {
    /// Its id, which is also the name of its sandbox.
    pub id: Name,
    /// The template's name.
    pub name: String,
    pub memory_mb: Option<u64>,
    pub cpus: Option<u32>,
    pub progress: Mutex<Progress>,
}

/// What changes as a build goes on.
#[derive(Default)]
pub(crate) struct Progress {
    pub status: Status,
    /// What it has printed, with the time of each entry.
    pub log: Vec<(u64, String)>,
    log_bytes: usize,
    /// The archives for its `COPY` steps, in files that have no name.
    uploads: HashMap<String, File>,
}

impl Build {
    /// Locks the progress of a build that has not begun.
    pub(crate) fn waiting(&self) -> Result<MutexGuard<'_, Progress>> {
        let progress = locked(&self.progress);
        if progress.status != Status::Waiting {
            return Err(ApiError::conflict(format!("the build {} has begun already", self.id)));
        }
        Ok(progress)
    }

    pub(crate) fn add_upload(&self, hash: &str, archive: File) -> Result<()> {
        let uploads = &mut self.waiting()?.uploads;
        if uploads.len() >= MAX_UPLOADS {
            return Err(ApiError::invalid(format!("a build may copy {MAX_UPLOADS} times at most")));
        }
        uploads.insert(hash.to_owned(), archive);
        Ok(())
    }

    /// Builds the template and stores it. Returns the build's last status.
    pub(crate) fn run(
        &self,
        host: &Host,
        store: &Store,
        origin: Origin,
        definition: &Definition,
    ) -> Status {
        let build = || {
            let template = Template {
                name: self.name.clone(),
                sandbox: self.id.clone(),
                recipe: origin.recipe.clone(),
                variables: host.keys.seal(&origin.variables)?,
                snapshot_of: None,
                finished: None,
            };
            store.add(template, |template| self.make(host, origin, definition, template))
        };
        build().map_or_else(|error| Status::Failed(error.message), |()| Status::Ready)
    }

    fn make(
        &self,
        host: &Host,
        origin: Origin,
        definition: &Definition,
        template: &mut Template,
    ) -> Result<()> {
        let uploads = std::mem::take(&mut locked(&self.progress).uploads);
        let launcher = &host.launcher;
        let recipe = &mut template.recipe;
        let mut start = Start::New;
        if let Some(original) = &origin.sandbox {
            launcher.copy(original, &self.id)?;
            start = Start::Kept;
        }
        // As with `system.setup`, a build may change its own system, unless the policy turns that off.
        recipe.has_sudo = true;
        let (sandbox, _) = launcher.start(&self.id, start, recipe, &Narrowing::default())?;

        let defaults = Defaults::new(recipe, origin.variables, launcher.default_folder());
        let mut runner = Runner { sandbox: &sandbox, defaults, log: &|text| self.log(text) };
        for (step, number) in definition.steps.iter().zip(1..) {
            self.log(&format!("step {number}: {}", step.kind));
            let upload = step.files_hash.as_ref().and_then(|hash| uploads.get(hash));
            runner.run(step, upload).map_err(|error| {
                ApiError::new(error.status, format!("step {number}, {}: {error}", step.kind))
            })?;
        }

        let Defaults { user, folder, variables, .. } = runner.defaults;
        recipe.user = user;
        recipe.folder = Some(folder.to_string_lossy().into_owned());
        if definition.start_cmd.is_some() || definition.ready_cmd.is_some() {
            recipe.start_command.clone_from(&definition.start_cmd);
            recipe.ready_command.clone_from(&definition.ready_cmd);
        }
        template.variables = host.keys.seal(&variables)?;
        sandbox.close()?;
        Ok(())
    }

    fn log(&self, text: &str) {
        let mut progress = locked(&self.progress);
        if progress.log_bytes >= MAX_LOG_BYTES {
            return;
        }
        progress.log_bytes += size_of::<(u64, String)>() + text.len();
        progress.log.push((now_millis(), text.to_owned()));
        if progress.log_bytes >= MAX_LOG_BYTES {
            progress.log.push((now_millis(), "(the rest of the output is left out)".into()));
        }
    }
}

/// Checks an image that a client names against the user's `patterns`.
///
/// The host fetches an image with the user's logins, or reads it from the user's disk. So a client
/// that could name any would reach more than its sandboxes may.
pub(crate) fn permitted_image(name: &str, patterns: &[String]) -> Result<ImageName> {
    let local_kind = ["oci:", "docker-archive:"].into_iter().find(|kind| name.starts_with(kind));
    let covers = |pattern: &String| match pattern.strip_suffix('*') {
        Some(prefix) => {
            let names_kind = local_kind.is_none_or(|kind| prefix.starts_with(kind));
            names_kind && name.starts_with(prefix) && !name.contains("..")
        }
        None => pattern == name,
    };
    if !patterns.iter().any(covers) {
        return Err(ApiError::forbidden(format!(
            "the server does not let clients use the image {name}; \
             start it with --template-image {name}"
        )));
    }
    name.parse().map_err(ApiError::invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_gets_only_the_images_that_the_user_has_listed() {
        for (pattern, name, is_permitted) in [
            ("python:3.13", "python:3.13", true),
            ("python:3.13", "python:3.13-slim", false),
            ("images.test/team/*", "images.test/team/app:1", true),
            ("images.test/team/*", "images.test/other/app", false),
            ("*", "debian", true),
            ("*", "oci:/home/me/private", false),
            ("docker*", "docker-archive:/home/me/private.tar", false),
            ("oci:/srv/images/*", "oci:/srv/images/app", true),
            ("oci:/srv/images/*", "oci:/srv/images/../../home/me", false),
        ] {
            assert_eq!(permitted_image(name, &[pattern.into()]).is_ok(), is_permitted, "{name}");
        }
        assert!(permitted_image("debian", &[]).is_err());
    }
}
