//! Pulls images with the user's own configuration and logins.

use image::{Puller, Store, UserFolders};
use workspace::HostPrograms;

use crate::store::{ProjectContext, UserDirs};

/// Returns a puller that takes no credential helper from the project.
pub(crate) fn puller<'a>(context: &ProjectContext, store: &'a Store) -> Puller<'a> {
    Puller::new(store, user_folders(&context.dirs), HostPrograms::outside(&context.project.root))
}

/// Returns the folders in which the user's container tools are configured.
pub(crate) fn user_folders(dirs: &UserDirs) -> UserFolders {
    UserFolders { home: dirs.home.clone(), config_home: dirs.config_home.clone() }
}
