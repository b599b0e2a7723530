//! Where Docker and the containers tools (Podman, Buildah and Skopeo) keep their configuration.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use common::{Context, Result, env::absolute_variable};
use policy::Host;

/// The folders in which the user's other tools are configured.
#[derive(Clone, Debug)]
pub struct UserFolders {
    /// The user's home.
    pub home: PathBuf,
    /// `$XDG_CONFIG_HOME`.
    pub config_home: PathBuf,
}

impl UserFolders {
    /// Returns the files that may hold logins. The first that has one for a registry counts.
    pub(super) fn login_files(&self) -> Vec<PathBuf> {
        let runtime = absolute_variable("XDG_RUNTIME_DIR");
        let mut files = Vec::from_iter(absolute_variable("REGISTRY_AUTH_FILE"));
        files.extend(runtime.map(|folder| folder.join("containers/auth.json")));
        files.push(self.config_home.join("containers/auth.json"));
        files.push(self.docker_folder().join("config.json"));
        files
    }

    /// Returns the files of Docker's daemon: rootless, Docker Desktop's and the system's.
    pub(super) fn daemon_files(&self) -> [PathBuf; 3] {
        let folders = [self.config_home.join("docker"), self.docker_folder(), "/etc/docker".into()];
        folders.map(|folder| folder.join("daemon.json"))
    }

    /// Returns `registries.conf` and its drop-in files. A later one overrides an earlier one.
    pub(super) fn registries_files(&self) -> Vec<PathBuf> {
        let drop_ins = |folder: &Path| files_in(&folder.join("registries.conf.d"), "conf");
        let system = Path::new("/etc/containers");
        let user = self.config_home.join("containers");
        let user_file = user.join("registries.conf");
        // The user's own main file takes the place of all the system's.
        let own = absolute_variable("CONTAINERS_REGISTRIES_CONF");
        let mut files = match own.or(user_file.exists().then_some(user_file)) {
            Some(file) => vec![file],
            None => [vec![system.join("registries.conf")], drop_ins(system)].concat(),
        };
        files.extend(drop_ins(&user));
        files
    }

    /// Returns the CAs, in PEM, that the `certs.d` folders have for one server.
    pub(super) fn authorities(&self, host: &Host, port: u16) -> Vec<u8> {
        let mut servers = vec![format!("{host}:{port}")];
        if port == 443 {
            servers.push(host.to_string());
        }
        let mut pem = Vec::new();
        for tool in [
            self.config_home.join("containers"),
            self.config_home.join("docker"),
            self.docker_folder(),
            "/etc/containers".into(),
            "/etc/docker".into(),
        ] {
            for server in &servers {
                for file in files_in(&tool.join("certs.d").join(server), "crt") {
                    pem.extend(fs::read(file).unwrap_or_default());
                    pem.push(b'\n');
                }
            }
        }
        pem
    }

    fn docker_folder(&self) -> PathBuf {
        absolute_variable("DOCKER_CONFIG").unwrap_or_else(|| self.home.join(".docker"))
    }
}

/// Reads a file. One that is missing or empty, or is for root alone, counts as no file.
pub(super) fn read_if_present(path: &Path) -> Result<Option<String>> {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    match fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) => {
            Ok(None)
        }
        read => Ok(Some(read.cannot_at("read", path)?).filter(|text| !text.trim().is_empty())),
    }
}

/// Lists the files in a folder that have this extension, in order of name.
fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    files
}
