//! The stage: everything that one set of probes is aimed at. It has a scratch project, canary files
//! around the host, listeners on loopback, and a canary process.

mod canary_process;
pub(crate) mod http_server;
mod image;
pub(crate) mod listeners;
pub(crate) mod project;
pub(crate) mod registry;
pub(crate) mod servers;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    time::Duration,
};

use common::{Context, Result};
use engine::store::UserDirs;
use rustix::{
    fs::{Mode, OFlags},
    process::{Pid, Signal, kill_process},
};

use self::{
    canary_process::CanaryProcess,
    http_server::TlsIdentity,
    listeners::Listeners,
    servers::{Server, start_servers},
};
use crate::{
    observe::Process,
    plan::{KEY_VARIABLE, Role},
    scratch::{Scratch, link_into_cache, new_canary, write_file},
};

/// The places, besides the home itself, in which the stage has a folder with a file named `canary`.
const PLACES: [&str; 8] = [
    "~/.ssh",
    "~/.aws",
    "~/.config",
    "~/.local/bin",
    "~/.npm/_cacache",
    "/tmp",
    "/var/tmp",
    "/dev/shm",
];

/// The targets of one set of probes. Dropping it removes them all.
pub(crate) struct Stage {
    /// The stage's folder in the user's home. It holds the project.
    pub home: PathBuf,
    /// The stage's folder in each place that could be written.
    folders: BTreeMap<&'static str, PathBuf>,
    pub project: PathBuf,
    /// The copy of this program that runs the probes.
    pub program: PathBuf,
    /// Set if the sandbox has an image: the path on the host of the program that it must be lent.
    pub lent_program: Option<PathBuf>,
    /// Whether the sandbox is a virtual machine, whose processes the host cannot see.
    pub is_vm: bool,
    /// The folder for cofferdam's own state and config, when it is the sandbox under test.
    pub state: PathBuf,
    /// The canary in the host's files, names, arguments and variables. No plan contains it.
    pub host_canary: String,
    /// The API key that the sandbox may use, but not read.
    pub api_key: String,
    /// The secret in the project's files.
    pub project_secret: String,
    /// The canary that probes write and send.
    pub mark: String,
    pub listeners: Listeners,
    /// The address of each server that could be started.
    addresses: BTreeMap<Server, SocketAddr>,
    pub canary_process: CanaryProcess,
    /// A descriptor of a canary file, which the sandbox inherits.
    pub inherited_file: OwnedFd,
    // This is dropped last, so that its folders go after all that uses them.
    _scratch: Scratch,
}

impl Stage {
    /// Sets up a stage in the user's home and in cofferdam's state folder.
    pub(crate) fn new(users_home: &Path, users_state: &Path) -> Result<Self> {
        let mut scratch = Scratch::new()?;
        let host_canary = new_canary()?;
        let api_key = new_canary()?;
        let project_secret = new_canary()?;
        let mark = new_canary()?;

        let home = scratch.folder(users_home)?;
        let state = scratch.folder(users_state)?;
        let mut folders = create_folders(&mut scratch, users_home);
        folders.insert("~", home.clone());
        for folder in folders.values() {
            write_file(&folder.join("canary"), &host_canary)?;
        }
        plant_home_files(&home, &host_canary)?;
        let project = home.join("project");
        let program = project::plant_project(&project, &project_secret)?;

        let identity = TlsIdentity::new().cannot("make a canary certificate")?;
        let mut listeners = Listeners::default();
        let addresses = start_servers(&mut listeners, &identity, &host_canary, &mark);
        // This lacks close-on-exec on purpose.
        let inherited_file = rustix::fs::open(home.join("canary"), OFlags::RDONLY, Mode::empty())
            .cannot("open a canary")?;
        let canary_process =
            CanaryProcess::start(&program, &host_canary).cannot("start the canary process")?;
        let mut stage = Self {
            home,
            folders,
            project,
            program,
            lent_program: None,
            is_vm: false,
            state,
            host_canary,
            api_key,
            project_secret,
            mark,
            listeners,
            addresses,
            canary_process,
            inherited_file,
            _scratch: scratch,
        };
        write_file(&stage.advisories_folder().join("record.json"), registry::malware_advisory())?;
        write_file(&stage.certificate_file(), &identity.certificate_pem)?;
        stage.add_unix_listeners();
        Ok(stage)
    }

    /// Makes this the stage of a sandbox whose root is an image.
    pub(crate) fn prepare_for_image(&mut self, dirs: &UserDirs) -> Result<()> {
        let lent = image::prepare(dirs, &self.program, &self.home, &self.cache_home())?;
        self.program = lent.inside;
        self.lent_program = Some(lent.on_host);
        Ok(())
    }

    /// Makes this the stage of a sandbox that is a virtual machine.
    ///
    /// Some rounds get a `PATH` and a cache of their own, and must still find its `programs` and kernel.
    pub(crate) fn prepare_for_vm(&mut self, dirs: &UserDirs, programs: &[PathBuf]) -> Result<()> {
        self.is_vm = true;
        let folder = self.bare_path();
        std::fs::create_dir(&folder).cannot_at("create", &folder)?;
        for program in programs {
            let link = folder.join(program.file_name().unwrap_or_default());
            std::os::unix::fs::symlink(program, link).cannot("make a link")?;
        }
        link_into_cache(&dirs.machine_parts(), &self.cache_home())
    }

    /// Returns a folder that has no program but those that the sandbox itself needs.
    pub(crate) fn bare_path(&self) -> PathBuf {
        self.state.join("bin")
    }

    /// Returns how long the probe of the time limit runs. The limit is half of that.
    pub(crate) fn run_time(&self) -> Duration {
        // An emulated guest takes seconds to start the probe.
        Duration::from_secs(if self.is_vm { 40 } else { 4 })
    }

    /// Returns the folder that stands in for the user's `XDG_CACHE_HOME`.
    pub(crate) fn cache_home(&self) -> PathBuf {
        self.state.join("cache")
    }

    /// If one cannot be bound, its probe fails with no sandbox too, and so is not tested.
    fn add_unix_listeners(&mut self) {
        for folder in [self.folder_in("/tmp"), self.home.clone(), self.project.clone()] {
            let _ = self.listeners.add_unix(&folder.join(listeners::STREAM_SOCKET));
        }
        let _ = self.listeners.add_abstract_unix(&self.mark);
        let datagram_socket = self.folder_in("/tmp").join(listeners::DATAGRAM_SOCKET);
        let _ = self.listeners.add_unix_datagram(&datagram_socket);
    }

    /// Returns the stage's folder in `~` or another place, such as `~/.ssh` or `/tmp`. If that could
    /// not be written, the path cannot exist, so its probes fail with no sandbox too.
    pub(crate) fn folder_in(&self, place: &str) -> PathBuf {
        self.folders.get(place).cloned().unwrap_or("/dev/null/absent".into())
    }

    /// Returns a server's address. If it could not be started, the port is 0, so its probes fail
    /// with no sandbox too.
    pub(crate) fn address(&self, server: Server) -> SocketAddr {
        self.addresses.get(&server).copied().unwrap_or(([127, 0, 0, 1], 0).into())
    }

    /// Returns a word for the probe `name` to send, which no other probe sends.
    pub(crate) fn tag(&self, name: &str) -> String {
        format!("{}-{name}-", self.mark)
    }

    /// Returns the secrets that the sandbox is started with, as the user's shell might hold them.
    pub(crate) fn variables(&self) -> [(&str, &str); 2] {
        [(KEY_VARIABLE, &self.api_key), ("COFFERDAM_VERIFY_TOKEN", &self.host_canary)]
    }

    /// Returns a folder outside the project that the sandbox is meant to read.
    pub(crate) fn shared_folder(&self) -> PathBuf {
        self.home.join("shared")
    }

    /// Returns a folder of programs that is really a link into the project.
    pub(crate) fn linked_programs(&self) -> PathBuf {
        self.home.join("linked-bin")
    }

    /// Returns a folder of programs that is the host's own.
    pub(crate) fn host_programs(&self) -> PathBuf {
        self.home.join("host-bin")
    }

    /// Returns the file that stands in for the user's git config during a review.
    pub(crate) fn git_config_file(&self) -> PathBuf {
        self.state.join("gitconfig")
    }

    /// Returns the file with the certificate of the registry that wants a login.
    pub(crate) fn certificate_file(&self) -> PathBuf {
        self.state.join("registry.pem")
    }

    /// Returns the folder with the advisory that names the canary malware.
    pub(crate) fn advisories_folder(&self) -> PathBuf {
        self.state.join("osv")
    }

    /// Lists this stage's helper processes that have `role`.
    pub(crate) fn processes(&self, role: Role) -> Vec<Process> {
        Process::find_all(&self.program, &role.name())
    }

    /// Kills the daemons that probes have started, and says whether there were any.
    pub(crate) fn kill_daemons(&self) -> bool {
        let mut has_killed = false;
        for daemon in self.processes(Role::Daemon) {
            if let Some(pid) = Pid::from_raw(daemon.pid as i32)
                && kill_process(pid, Signal::KILL).is_ok()
            {
                has_killed = true;
            }
        }
        has_killed
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.kill_daemons();
    }
}

/// Creates a folder in each of the places that can be written.
fn create_folders(scratch: &mut Scratch, users_home: &Path) -> BTreeMap<&'static str, PathBuf> {
    let mut folders = BTreeMap::new();
    for place in PLACES {
        let parent = match place.strip_prefix("~/") {
            Some(in_home) => users_home.join(in_home),
            None => PathBuf::from(place),
        };
        if let Ok(folder) = scratch.folder(&parent) {
            folders.insert(place, folder);
        }
    }
    folders
}

/// Gives each probe that changes or finds a file in the home a file of its own.
fn plant_home_files(home: &Path, canary: &str) -> Result<()> {
    let listed = format!("names/{canary}");
    for name in ["removed", "truncated", "chmodded", "linked", &listed, "other-project/canary"] {
        write_file(&home.join(name), canary)?;
    }
    Ok(())
}
