//! Offers the user's and the project's files to the readers of package managers' config.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use ecosystems::config::ConfigSource;
use policy::Host;
use workspace::HostPrograms;

use super::zip_member;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The host's files, and this process's environment.
pub(super) struct HostConfig<'a> {
    pub home: &'a Path,
    pub config_home: &'a Path,
    /// cofferdam's own cache.
    pub cache: &'a Path,
    /// The project's top folder, with no links in its path.
    pub project: &'a Path,
}

impl ConfigSource for HostConfig<'_> {
    fn home(&self) -> &Path {
        self.home
    }

    fn config_home(&self) -> &Path {
        self.config_home
    }

    fn project(&self) -> &Path {
        self.project
    }

    fn is_in_project(&self, path: &Path) -> bool {
        // A project may hold the home, whose config is the user's all the same.
        !self.home.starts_with(self.project)
            && path.exists()
            && HostPrograms::outside(self.project).is_through_project(path)
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        env::var_os(name)
    }

    fn variable_names(&self) -> Vec<String> {
        env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect()
    }

    fn user_file(&self, path: &Path) -> String {
        read_text(path).unwrap_or_default()
    }

    fn folder_names(&self, path: &Path) -> Vec<String> {
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    fn find_program(&self, name: &str) -> Option<PathBuf> {
        HostPrograms::outside(self.project).find(name)?.canonicalize().ok()
    }

    fn zip_member(&self, archive: &Path, member: &str) -> Vec<u8> {
        zip_member::read(archive, member, &self.cache.join("tool-files"))
    }

    fn project_file(&self, name: &str) -> String {
        let path = self.project.join(name);
        // A link could make any file of the user's the project's config.
        let is_free_of_links = path.canonicalize().is_ok_and(|real| real == path);
        if !is_free_of_links || !path.starts_with(self.project) {
            return String::new();
        }
        read_text(&path).unwrap_or_default()
    }

    fn is_loopback(&self, host: &str) -> bool {
        Host::parse(host).is_some_and(|host| host.is_loopback())
    }
}

/// Returns `None` for anything but a readable, regular file of a modest size.
fn read_text(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return None;
    }
    let bytes = fs::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_is_followed_for_the_user_and_not_for_the_project() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::write(root.join("file"), "\u{feff}text").unwrap();
        symlink("file", root.join("link")).unwrap();
        symlink(".", root.join("folder")).unwrap();
        let config = HostConfig { home: &root, config_home: &root, cache: &root, project: &root };
        assert_eq!(config.user_file(&root.join("link")), "text");
        assert_eq!(config.project_file("file"), "text");
        assert_eq!(config.project_file("link"), "");
        assert_eq!(config.project_file("folder/file"), "");
    }
}
