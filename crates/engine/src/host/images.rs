//! Pulls images with the user's own configuration and logins.

use std::path::Path;

use common::Result;
use image::{ImageSource, Puller, RegistrySettings, Store, UserFolders};
use policy::Bounds;
use workspace::HostPrograms;

use crate::store::{ProjectContext, UserDirs};

/// Parses an image's name, in which a path starts from `folder`. Fails unless the bounds allow it.
pub(crate) fn allowed_source(bounds: &Bounds, name: &str, folder: &Path) -> Result<ImageSource> {
    let source = ImageSource::parse(name, folder)?;
    bounds.check_image(&source.to_string())?;
    Ok(source)
}

/// Returns a puller that takes no credential helper from the project.
pub(crate) fn puller<'a>(context: &ProjectContext, store: &'a Store) -> Puller<'a> {
    Puller::new(store, user_folders(&context.dirs), HostPrograms::outside(&context.project.root))
}

/// Returns the logins and CAs with which the gateway pulls for a sandbox's Docker engine.
pub(crate) fn registry_settings(context: &ProjectContext) -> RegistrySettings {
    let programs = HostPrograms::outside(&context.project.root);
    RegistrySettings { folders: user_folders(&context.dirs), programs }
}

/// Returns the folders in which the user's container tools are configured.
pub(crate) fn user_folders(dirs: &UserDirs) -> UserFolders {
    UserFolders { home: dirs.home.clone(), config_home: dirs.config_home.clone() }
}
