//! The trait through which the engine offers the host's files and variables.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// The files and variables from which package managers take their config.
pub trait ConfigSource {
    /// Returns the user's home folder.
    fn home(&self) -> &Path;

    /// Returns the user's folder of config, which is usually `~/.config`.
    fn config_home(&self) -> &Path;

    /// Returns the project's top folder.
    fn project(&self) -> &Path;

    /// Says whether a path leads into the project, so that what is there is not the user's own.
    fn is_in_project(&self, path: &Path) -> bool {
        path.starts_with(self.project())
    }

    /// Returns the value of one of the user's environment variables.
    fn variable(&self, name: &str) -> Option<OsString>;

    /// Returns the names of all the user's environment variables.
    fn variable_names(&self) -> Vec<String>;

    /// Returns the text of a file of the user's. It is empty if the file is missing or too large.
    fn user_file(&self, path: &Path) -> String;

    /// Returns the names in a folder of the user's, sorted. There are none if it cannot be listed.
    fn folder_names(&self, path: &Path) -> Vec<String>;

    /// Looks a program up on the user's `PATH`, outside the project, and returns its real path.
    fn find_program(&self, name: &str) -> Option<PathBuf>;

    /// Returns one file in a zip archive of the user's, such as a jar. It is empty if there is none.
    fn zip_member(&self, archive: &Path, member: &str) -> Vec<u8>;

    /// Returns the text of a file in the project, as `user_file` would. Neither a link nor the name
    /// may lead elsewhere, or a project could pass off any file of the user's as its own config.
    fn project_file(&self, name: &str) -> String;

    /// Says whether the host of a URL is this machine.
    fn is_loopback(&self, host: &str) -> bool;
}
