//! Gathers what a jail is to be built from, and has the far side build it once the files are ready.

use std::{
    fs::File,
    io::BufWriter,
    path::{Path, PathBuf},
    sync::Arc,
};

use common::{Context, Error, Result, env::Environment, locked, record};
use policy::{Config, EnvConfig, KubernetesConfig, Policy};
use runtime::{
    Base, Enforcement, Instance, Listeners, OnDenial, RootSource, Starting,
    rootfs::{LayerStack, OtherProject, RootSpec, Surroundings, VisiblePath},
};
use workspace::{
    LayerId, LayerStore, Masking, Project, SearchRules, SecretFiles, View,
    transfer::{Care, Inventory, Tree, send_tree},
};

use super::{
    instance::FarInstance,
    mirrors::{Mirrors, ProjectUpper},
    remote::{Files, Remote},
    stand_in::{MirroredProject, StandInRoot},
    upload::{send_layer, send_project},
};
use crate::{
    protocol::LaunchPlan,
    remote::{
        link::Patience,
        messages::{JailSpec, ProjectSpec, RawPath, Reply, Request, SystemSpec},
    },
    store::FarRun,
};

/// The variables that describe a machine and its account. The far side's win over this one's.
const MACHINE_VARIABLES: [&str; 6] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LOCALE_ARCHIVE"];

/// A jail that is to be built on the far machine.
struct FarStart {
    remote: Arc<Remote>,
    source: RootSource,
    kubernetes: KubernetesConfig,
    is_disposable: bool,
    agent_program: Option<String>,
    /// Set once the surroundings have been described.
    described: Option<Described>,
    /// The sandbox's projects, each with its state folder.
    projects: Vec<(MirroredProject, PathBuf)>,
    is_finished: bool,
}

struct Described {
    spec: JailSpec,
    sandbox_folder: PathBuf,
    project: Project,
    project_state: PathBuf,
    system_upper: Option<PathBuf>,
    disk_limit: u64,
}

impl Remote {
    /// Does for this run what [`runtime::Runtime::begin`] does for one on this machine.
    pub(crate) fn begin(
        self: &Arc<Self>,
        plan: &LaunchPlan,
        source: RootSource,
    ) -> Box<dyn Starting> {
        Box::new(FarStart {
            remote: self.clone(),
            source,
            kubernetes: plan.policy.kubernetes.clone(),
            is_disposable: plan.disposable,
            agent_program: plan.agent.as_ref().map(|agent| agent.program().to_owned()),
            described: None,
            projects: Vec::new(),
            is_finished: false,
        })
    }
}

fn not_described() -> Error {
    Error::new("the sandbox's root has not been described")
}

impl Starting for FarStart {
    /// It is known once the project is mounted.
    fn enforcement(&self) -> Enforcement {
        let started = self.remote.started.get();
        Enforcement {
            memory: started.is_some_and(|jail| jail.enforces_memory),
            cpus: started.is_some_and(|jail| jail.enforces_cpus),
        }
    }

    fn mount_surroundings(&mut self, root: &RootSpec<'_>) -> Result<Surroundings> {
        let project_state = root.host.project_state.clone();
        let own = root.own_system;
        self.source
            .layers
            .extend(own.frozen.iter().map(|layer| layer_folder(&project_state, *layer)));
        let home = root.folder.join("home");
        let is_home_new = !home.exists();
        record::private_folder(&home)?;
        record::private_folder(&root.folder.join("work"))?;

        let name = root.folder.file_name().unwrap_or_default().to_string_lossy();
        let files = |files: &[(PathBuf, Vec<u8>)]| {
            files.iter().map(|(path, content)| (path.into(), content.clone())).collect()
        };
        let spec = JailSpec {
            name: name.parse().map_err(|_| not_described())?,
            projects: Vec::new(),
            home: (&root.host.stated_home).into(),
            is_home_new,
            is_disposable: self.is_disposable,
            policy: serde_json::to_string(&far_config(root.policy)).cannot("write the settings")?,
            git_config: root.git.carried.clone(),
            git_ignores: root.git.excludes.clone(),
            gateway_certificate: root.certificates.gateway.clone(),
            user_certificates: root.certificates.added_by_user.clone(),
            home_files: files(root.home_files),
            system_files: files(root.system_files),
            agent_program: self.agent_program.take(),
            system: SystemSpec {
                image_architecture: (self.source.base == Base::Image)
                    .then(|| std::env::consts::ARCH.into()),
                layers: Vec::new(),
                home_layers: Vec::new(),
                variables: self.source.variables.clone(),
                user: self.source.user.clone(),
                volumes: self.source.volumes.iter().map(RawPath::from).collect(),
                is_writable: own.upper.is_some(),
            },
        };
        self.described = Some(Described {
            spec,
            sandbox_folder: root.folder.to_owned(),
            project: root.host.project.clone(),
            system_upper: own.upper.map(|layer| layer_folder(&project_state, layer)),
            project_state,
            disk_limit: root.policy.limits.disk.0,
        });
        Ok(Surroundings::default())
    }

    /// The sandbox sees no folder of this machine. The far side masks those of its own.
    fn search_shared(
        &self,
        _: &LayerStore,
        _: &SearchRules,
        _: &SecretFiles,
    ) -> Result<SecretFiles> {
        Ok(SecretFiles::none())
    }

    fn cover_shared(&mut self, _: &Masking, _: &SecretFiles) -> Result<()> {
        Ok(())
    }

    fn shows(&self, _: &Path) -> bool {
        false
    }

    fn visible_paths(&self) -> Vec<VisiblePath> {
        Vec::new()
    }

    fn add_other_project(&mut self, other: &OtherProject<'_>) -> Result<()> {
        self.projects
            .push((mirrored(other.project, other.state, other.stack), other.state.to_owned()));
        Ok(())
    }

    fn mount_project(&mut self, stack: LayerStack<'_>) -> Result<()> {
        let connection = &self.remote.connection;
        let Described {
            mut spec,
            sandbox_folder,
            project,
            project_state,
            system_upper,
            disk_limit,
        } = self.described.take().ok_or_else(not_described)?;
        self.projects.insert(0, (mirrored(&project, &project_state, stack), project_state));
        for (project, state) in &self.projects {
            send_project(connection, &project.spec.root, state, &View::open(&project.stack)?)?;
            spec.projects.push(project.spec.clone());
        }
        let send_layers = |layers: &[PathBuf]| {
            layers.iter().map(|layer| send_layer(connection, layer)).collect::<Result<_>>()
        };
        spec.system.layers = send_layers(&self.source.layers)?;
        spec.system.home_layers = send_layers(&self.source.home_layers)?;

        let projects: Vec<_> = self.projects.drain(..).map(|(project, _)| project).collect();
        let upper_of = |project: &MirroredProject| {
            let has_outer_repository = project.spec.outer_repository.is_some();
            Some(ProjectUpper { path: project.stack.last()?.clone(), has_outer_repository })
        };
        let uppers = projects.iter().filter_map(upper_of).collect();
        let mut mirrors = Mirrors::new(&sandbox_folder, uppers, system_upper, disk_limit)?;
        if spec.is_home_new {
            mirrors.distrust_home();
        }

        let asking = connection.ask(&Request::Start(Box::new(spec)), Patience::Limited)?;
        let home = sandbox_folder.join("home");
        let sent = send_tree(
            Tree::Folder(&home),
            &mut Inventory::default(),
            Care::Still,
            &mut BufWriter::new(asking.stream()),
        );
        let Reply::Started(started) = connection.reply_to_tree(&asking, &sent)? else {
            return Err(connection.unexpected_reply());
        };
        let _ = self.remote.started.set(started);

        let stand_in =
            StandInRoot { path: sandbox_folder.join("work/root"), projects, outdated: Vec::new() };
        record::private_folder(&stand_in.path)?;
        FarRun {
            on: connection.place().clone(),
            id: connection.id.clone(),
            disk_limit,
            kubernetes: self.kubernetes.clone(),
        }
        .save(&sandbox_folder)?;
        *locked(&self.remote.files) = Some(Files { sandbox_folder, mirrors, stand_in });
        Ok(())
    }

    fn adapt_environment(&self, environment: &mut Environment) {
        environment.retain(|name, _| !MACHINE_VARIABLES.iter().any(|own| name == own));
        for (name, value) in
            self.remote.started.get().into_iter().flat_map(|jail| jail.variables.clone())
        {
            environment.entry(name).or_insert(value);
        }
    }

    fn finish(mut self: Box<Self>, on_denial: OnDenial) -> Result<(Box<dyn Instance>, Listeners)> {
        let root = locked(&self.remote.files).as_ref().map(|files| files.stand_in.path.clone());
        let root = root.ok_or_else(not_described)?;
        let root = File::open(&root).cannot_at("open", &root)?;
        let instance = FarInstance::new(self.remote.clone(), root.into(), on_denial)?;
        self.is_finished = true;
        Ok((Box::new(instance), Listeners { dns: None, redirected: Vec::new() }))
    }
}

impl Drop for FarStart {
    fn drop(&mut self) {
        if !self.is_finished {
            self.remote.close();
        }
    }
}

/// Returns the settings that shape a jail. Those with a secret or a command in them are not among them.
fn far_config(policy: &Policy) -> Config {
    let Config { mut files, mut system, env, network, limits, vm, .. } = policy.as_config();
    files.with.clear();
    system.setup.clear();
    system.sudo = Some(policy.has_sudo());
    let set = env.set.into_iter().filter(|(name, _)| name.as_str() == "HOME").collect();
    Config {
        files,
        system,
        env: EnvConfig { set, pass: Vec::new() },
        network,
        limits,
        vm,
        ..Config::default()
    }
}

fn mirrored(project: &Project, state: &Path, stack: LayerStack<'_>) -> MirroredProject {
    let layers = stack.lower.iter().chain([&stack.upper]);
    MirroredProject {
        spec: ProjectSpec {
            root: (&project.root).into(),
            outer_repository: project.outer_repository().map(|path| (&path).into()),
        },
        stack: layers.map(|layer| layer_folder(state, *layer)).collect(),
    }
}

fn layer_folder(project_state: &Path, layer: LayerId) -> PathBuf {
    project_state.join(LayerStore::layer_path(layer))
}
