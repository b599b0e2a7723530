//! What the supervisor does for the gateway, which knows neither the runtime nor the project.

use std::{
    fs::File,
    net::TcpStream,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, OnceLock, Weak},
    time::{Duration, Instant},
};

use audit::Event;
use common::{Context, Error, Result, locked, record};
use gateway::{ClientSocket, GitRemote, registry_auth::Login};
use image::RegistrySettings;
use policy::Host;
use runtime::Instance;
use rustix::fs::{Mode, OFlags};
use secrets::{KnownSecret, Placeholders, Secret};
use workspace::{LayerId, Project, UserConfig};

use super::{examiner::Examiner, recorder::Recorder, startup::Startup, web_usage::WebUsage};
use crate::{
    host::{images::registry_settings, remotes::Remotes},
    store::{Name, ProjectState, SandboxRecord},
    why::inside::InsideQuery,
};

/// Looking for the process behind a socket is slow, so each search is charged this many times its
/// duration. Searches therefore take at most one part in this many of the gateway's time.
const SEARCH_COST_FACTOR: u32 = 10;
/// How far the charges may run ahead of the clock, which allows a first burst of searches.
const MAX_SEARCH_DEBT: Duration = Duration::from_secs(3);

/// The supervisor's side of the gateway's callbacks.
pub(super) struct GatewayServices {
    pub remotes: Remotes,
    examiner: Arc<Examiner>,
    recorder: Recorder,
    /// Set once the sandbox's walls are closed.
    instance: OnceLock<Weak<dyn Instance>>,
    project: Project,
    git: UserConfig,
    /// The CAs that the user's package managers trust, in PEM.
    registry_authorities: Vec<u8>,
    /// The logins and CAs for image registries, if the sandbox has a Docker engine.
    image_registries: Option<RegistrySettings>,
    placeholders: Placeholders,
    state: ProjectState,
    name: Name,
    /// A folder that is cleared when the sandbox stops.
    work_folder: PathBuf,
    web_usage: WebUsage,
    /// When the searches so far will have been paid for.
    searches_paid_at: Mutex<Instant>,
}

impl GatewayServices {
    pub(super) fn new(
        startup: &Startup<'_>,
        sandbox: &SandboxRecord,
        recorder: Recorder,
        examiner: Arc<Examiner>,
    ) -> Self {
        let has_docker = startup.plan.policy.vm.has_docker();
        Self {
            examiner,
            remotes: Remotes::new(workspace::project_remotes(&startup.git)),
            recorder,
            instance: OnceLock::new(),
            project: startup.context.project.clone(),
            git: startup.git.clone(),
            registry_authorities: startup.plan.registries.authorities.clone(),
            image_registries: has_docker.then(|| registry_settings(startup.context)),
            placeholders: sandbox.data.placeholders,
            state: startup.context.state.clone(),
            name: sandbox.name.clone(),
            work_folder: sandbox.folder().join("work"),
            web_usage: WebUsage::in_folder(&sandbox.folder()),
            searches_paid_at: Mutex::new(Instant::now()),
        }
    }

    /// Makes the running sandbox known. This does not keep it alive.
    pub(super) fn set_instance(&self, instance: &Arc<dyn Instance>) {
        let _ = self.instance.set(Arc::downgrade(instance));
    }

    fn instance(&self) -> Result<Arc<dyn Instance>> {
        let instance = self.instance.get().and_then(Weak::upgrade);
        instance.ok_or_else(|| Error::new("the sandbox has stopped"))
    }

    fn host_remote(&self, remote: &GitRemote) -> Result<&workspace::Remote> {
        self.remotes
            .find(remote)
            .ok_or_else(|| Error::new("it is not one of the project's remotes"))
    }
}

impl gateway::HostServices for GatewayServices {
    fn record(&self, event: Event) -> Result<()> {
        self.recorder.record(event)
    }

    fn process_at(&self, socket: ClientSocket) -> Option<String> {
        let mut paid_at = locked(&self.searches_paid_at);
        let start = Instant::now();
        if *paid_at >= start + MAX_SEARCH_DEBT {
            return None;
        }
        let instance = self.instance().ok()?;
        let process = match socket {
            ClientSocket::Tcp(port) => instance.process_at("tcp", port),
            ClientSocket::Udp(port) => instance.process_at("udp", port),
        };
        *paid_at = start.max(*paid_at) + start.elapsed() * SEARCH_COST_FACTOR;
        process
    }

    fn extra_authorities(&self, host: &Host, serves_packages: bool) -> Vec<u8> {
        let mut pem = if serves_packages { self.registry_authorities.clone() } else { Vec::new() };
        for remote in self.remotes.https_remotes(host) {
            if let Some(file) = self.git.ca_file(&remote.url)
                && file.is_file()
            {
                pem.push(b'\n');
                pem.extend(std::fs::read(file).unwrap_or_default());
            }
        }
        pem
    }

    fn registry_authorities(&self, host: &Host, port: u16) -> Vec<u8> {
        let settings = self.image_registries.as_ref();
        settings.map(|settings| settings.authorities(host, port)).unwrap_or_default()
    }

    fn registry_login(&self, host: &Host, port: u16, repository: &str) -> Result<Option<Login>> {
        let Some(settings) = &self.image_registries else { return Ok(None) };
        settings.login(host, port, repository)
    }

    fn connect_inside(&self, port: u16) -> Result<TcpStream> {
        self.instance()?.connect(port)
    }

    fn scratch_file(&self) -> Result<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = rustix::fs::open(&self.work_folder, flags, Mode::RUSR | Mode::WUSR)
            .cannot_at("create a file in", &self.work_folder)?;
        Ok(file.into())
    }

    fn web_bytes_sent(&self) -> Result<u64> {
        self.web_usage.load()
    }

    fn save_web_bytes_sent(&self, total: u64) -> Result<()> {
        self.web_usage.save(total)
    }

    fn git_login(&self, remote: &GitRemote) -> Option<(Secret, KnownSecret)> {
        let (user, password) = self.host_remote(remote).ok()?.login(&self.project, &self.git)?;
        let login = Secret::new(format!("{user}:{}", password.expose()));
        // Some servers take a token as the user's name, with a fixed word as the password.
        let user_is_token = secrets::looks_like_key(&user) && !password.is_distinctive();
        let secret = if user_is_token { Secret::new(user) } else { password };
        let name = format!("the git login for {}", remote.host);
        let placeholder = self.placeholders.for_secret(&secret);
        Some((login, KnownSecret { name, secret, placeholder }))
    }

    fn dependencies(&self) -> Result<ecosystems::dependencies::Dependencies> {
        // The record is read again, since an apply or a sync may have replaced the base's layers.
        let sandbox = self.state.open(&self.name)?;
        workspace::read_dependencies(&sandbox.view(&sandbox.data.base)?)
    }

    fn answer_why(&self, query: &[u8]) -> Result<Vec<u8>> {
        match InsideQuery::parse(query) {
            Ok(query) => Ok(query.reply_with(&self.examiner.answer(&query, &*self.instance()?)?)),
            Err(usage) => Ok(usage),
        }
    }

    fn git_over_ssh(&self, remote: &GitRemote, service: &str, version_2: bool) -> Result<Command> {
        self.host_remote(remote)?.ssh_command(&self.project, &self.git, service, version_2)
    }

    fn git_advances(
        &self,
        remote: &GitRemote,
        fallback_login: Option<Secret>,
        pack: File,
        moves: &[(String, String)],
    ) -> Result<Vec<bool>> {
        let mut remote = self.host_remote(remote)?.clone();
        if let Some(login) = fallback_login
            && remote.login(&self.project, &self.git).is_none()
        {
            remote = remote.with_login(&login);
        }
        let id = LayerId::random().cannot("name a folder")?;
        let scratch = self.work_folder.join(format!("push-{id}"));
        record::private_folder(&scratch)?;
        let advances = remote.are_fast_forwards(&self.project, &self.git, pack, moves, &scratch);
        workspace::remove_tree(&scratch)?;
        advances
    }
}
