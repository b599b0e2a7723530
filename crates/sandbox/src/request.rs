//! The options of a sandbox that has not started yet.

use std::path::{Path, PathBuf};

use common::Context;
use engine::{
    launch::Target,
    store::{Name, ProjectContext, UserDirs},
};
use policy::Config;

use crate::error::{Error, Result};

/// What [`Options`](crate::Options) has been told. Nothing is checked until the start.
#[derive(Clone, Debug)]
pub(crate) struct StartRequest {
    folder: PathBuf,
    /// The layers of config so far, or the first mistake in one.
    layers: Result<Vec<Config>>,
    pub name: Option<String>,
    /// Whether `name` is that of a kept sandbox.
    pub resumes: bool,
    /// Whether the layers take the place of those that a kept sandbox has stored.
    pub replaces_settings: bool,
    /// Whether the sandbox may be kept when it is closed.
    pub keeps: bool,
    /// Whether the sandbox goes on when its program lets go of it.
    pub is_detached: bool,
}

impl StartRequest {
    pub(crate) fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            layers: Ok(Vec::new()),
            name: None,
            resumes: false,
            replaces_settings: false,
            keeps: true,
            is_detached: false,
        }
    }

    /// Adds a layer on top, or remembers why it could not be made.
    pub(crate) fn add_layer(&mut self, layer: Result<Config>) {
        let Ok(layers) = &mut self.layers else { return };
        match layer {
            Ok(layer) => layers.push(layer),
            Err(error) => self.layers = Err(error),
        }
    }

    /// Adds a layer that `change` fills in.
    pub(crate) fn add_setting(&mut self, change: impl FnOnce(&mut Config) -> Result<(), String>) {
        let mut layer = Config::default();
        match change(&mut layer) {
            Ok(()) => self.add_layer(Ok(layer)),
            Err(mistake) => self.add_layer(Err(Error::new(mistake))),
        }
    }

    pub(crate) fn find_project(&self) -> Result<ProjectContext> {
        let folder = self.folder.canonicalize().cannot_at("find", &self.folder)?;
        Ok(ProjectContext::find(&folder, UserDirs::from_environment()?)?)
    }

    pub(crate) fn target(&self) -> Result<Target> {
        let Some(name) = &self.name else { return Ok(Target::New(None)) };
        let name = parse_name(name)?;
        Ok(if self.resumes { Target::Existing(name) } else { Target::New(Some(name)) })
    }

    pub(crate) fn layers(&self) -> Result<Vec<Config>> {
        self.layers.clone()
    }
}

pub(crate) fn parse_name(name: &str) -> Result<Name> {
    name.parse().map_err(Error::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_mistake_is_the_one_that_is_reported() {
        let mut request = StartRequest::new(".".as_ref());
        request.add_setting(|_| Ok(()));
        assert_eq!(request.layers().unwrap().len(), 1);
        request.add_setting(|_| Err("first".into()));
        request.add_setting(|_| Err("second".into()));
        request.add_setting(|_| Ok(()));
        assert_eq!(request.layers().unwrap_err().cause, "first");
    }

    #[test]
    fn a_name_is_for_a_new_sandbox_unless_it_is_resumed() {
        let mut request = StartRequest::new(".".as_ref());
        assert!(matches!(request.target(), Ok(Target::New(None))));
        request.name = Some("work".into());
        assert!(matches!(request.target(), Ok(Target::New(Some(_)))));
        request.resumes = true;
        assert!(matches!(request.target(), Ok(Target::Existing(_))));
        request.name = Some("../work".into());
        assert!(request.target().unwrap_err().cause.contains("is not a name"));
    }
}
