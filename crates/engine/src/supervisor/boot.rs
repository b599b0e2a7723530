//! Brings a sandbox up, new or kept, by the same steps.
//!
//! The order matters for speed: the runtime mounts the surroundings while the project is scanned,
//! and closes its walls while the gateway starts.

use std::{cell::RefCell, path::PathBuf, sync::Arc};

use agents::Agent;
use audit::Event;
use common::{Context, Error, Result, env::Environment};
use gateway::{
    CertificateAuthority, Gateway, GatewayConfig, ImageSetup, Listener, PackageSetup, Vault,
};
use policy::Policy;
use runtime::{
    Enforcement, Instance, Listeners, Runtime, Starting,
    rootfs::{LayerStack, OwnLayers, RootSpec, base_environment},
};
use secrets::KnownSecret;

use super::{
    agent::{self, HomeSecrets},
    collector::set_collector,
    crashes::clean_up_after_crashes,
    devcontainer::{self, ShellVariables},
    dotfiles::copy_dotfiles,
    examiner::Examiner,
    finalize, layers,
    live::{Live, Services},
    members::LockedProjects,
    network::{FixedPorts, Network, gateway_settings},
    recorder::Recorder,
    running::Supervisor,
    services::GatewayServices,
    shared::mask_shared_folders,
    startup::{Client, Startup},
    system::PinnedSystem,
    user::User,
};
use crate::{
    host::{
        certificates::sandbox_certificates,
        packages::open_advisories,
        remotes::Remotes,
        secrets::{FetchedCredentials, policy_variables, record_placeholders},
        visibility::host_paths,
    },
    protocol::{self, LaunchPlan, Response, Started, Target, Update},
    remote::{Remote, fetch_stranded_work},
    store::{Group, OwnSystem, ProjectContext, SandboxLock, SandboxRecord, kits_folder},
};

/// Starts the sandbox, and returns it with its lock. If that fails, a new sandbox is removed and a
/// kept one stays as it was.
pub(super) fn boot(
    context: &ProjectContext,
    runtime: &dyn Runtime,
    plan: &mut LaunchPlan,
    client: &Client,
) -> Result<(Supervisor, SandboxLock)> {
    let may_drop_sudo =
        plan.agent.is_some() && plan.policy.has_sudo() && !plan.policy.vm.is_enabled();
    let remote = connect(context, plan)?;
    let error = match try_to_boot(context, runtime, remote.clone(), plan, client) {
        Err(error) if may_drop_sudo && remote.as_deref().is_none_or(Remote::was_reached) => error,
        result => return result,
    };
    // Every profile asks for `sudo`, and no wall depends on it. Whether it was the cause shows here.
    plan.policy.system.sudo = Some(false);
    let booted = try_to_boot(context, runtime, connect(context, plan)?, plan, client)?;
    let notice =
        format!("sudo is off in this sandbox, which did not start with it: {}", error.cause);
    let _ = client.send(&Response::Update(Update::Notice(notice)));
    Ok(booted)
}

/// Begins to connect to the machine that the sandbox is to run on, unless that is this one.
fn connect(context: &ProjectContext, plan: &LaunchPlan) -> Result<Option<Arc<Remote>>> {
    plan.policy.on.is_remote().then(|| Remote::connect(context, &plan.policy)).transpose()
}

fn try_to_boot(
    context: &ProjectContext,
    runtime: &dyn Runtime,
    remote: Option<Arc<Remote>>,
    plan: &mut LaunchPlan,
    client: &Client,
) -> Result<(Supervisor, SandboxLock)> {
    let system = PinnedSystem::new(context, plan).inspect_err(|_| {
        if let Some(remote) = &remote {
            remote.close();
        }
    })?;
    let starting = match &remote {
        Some(remote) => remote.begin(plan, system.source.clone()),
        None => runtime.begin(&plan.policy.limits, system.source.clone())?,
    };
    if plan.policy.packages.is_enabled() {
        plan.registries.add_named_in(&system.source.layers)?;
    }

    // This comes before any lock is taken, since a credential's command may wait for the user.
    let credentials = FetchedCredentials::fetch(context, &plan.policy, plan.agent.as_ref());

    let (lock, projects) = take_locks(context, plan)?;
    let startup = Startup {
        context,
        plan,
        client,
        remote,
        git: context.git_config(),
        others: projects.others.contexts(),
        prefix: PathBuf::new(),
    };
    match assemble(&startup, starting, &lock, projects, credentials) {
        Ok(supervisor) => Ok((supervisor, lock)),
        Err(error) => {
            let _ = match plan.target {
                Target::New(_) => lock.remove(),
                Target::Existing(_) => finalize::keep_after_failed_start(context, &lock),
            };
            // A record that was made in a further project may not be in the first's list yet.
            for other in &startup.others {
                clean_up_after_crashes(other);
            }
            Err(error)
        }
    }
}

fn check_strict_limits(policy: &Policy, enforcement: Enforcement) -> Result<()> {
    if !policy.limits.strict || enforcement.memory && enforcement.cpus {
        return Ok(());
    }
    let shortfall = if enforcement.memory {
        "the CPU limit would be rounded up"
    } else {
        "the memory limit would only be watched"
    };
    Err(Error::new(format!("limits.strict is set, and with no cgroup to write to {shortfall}"))
        .hint("run cofferdam in a cgroup that is delegated to you, or set `strict = false`"))
}

/// Takes the sandbox's lock and those of its projects.
fn take_locks(
    context: &ProjectContext,
    plan: &LaunchPlan,
) -> Result<(SandboxLock, LockedProjects)> {
    match &plan.target {
        Target::Existing(name) => {
            // Everyone locks a sandbox before its project, so that nobody waits in a circle.
            let lock = SandboxLock::acquire(&context.state, name)?;
            fetch_stranded_work(context, &lock)?;
            Ok((lock, LockedProjects::lock(context, plan)?))
        }
        Target::New(name) => {
            let projects = LockedProjects::lock(context, plan)?;
            let lock = SandboxLock::create(&context.state, name.as_ref(), &projects.first)?;
            Ok((lock, projects))
        }
    }
}

fn assemble(
    startup: &Startup<'_>,
    mut starting: Box<dyn Starting>,
    lock: &SandboxLock,
    projects: LockedProjects,
    credentials: FetchedCredentials,
) -> Result<Supervisor> {
    let plan = startup.plan;
    let authority = CertificateAuthority::new()?;
    if !plan.target.is_new() {
        lock.clear_scratch()?;
        agent::clear_files(startup, lock, &projects.first)?;
    }
    let own_system = layers::prepare_own_system(startup, &projects.first)?;
    let tool_variables =
        mount_surroundings(startup, &mut *starting, lock, &own_system, &authority, &credentials)?;
    let PreparedFiles { sandbox, vault, placeholder_variables } =
        prepare_files(startup, &mut *starting, lock, own_system, projects, credentials)?;
    starting.mount_project(LayerStack { lower: &sandbox.data.lower, upper: sandbox.data.upper })?;
    check_strict_limits(&plan.policy, starting.enforcement())?;

    set_collector(startup, &sandbox)?;
    let recorder = Recorder::new(sandbox.open_log()?, vault.clone());
    recorder.record(started_event(&sandbox, &plan.policy, starting.enforcement()))?;
    for step in &plan.system.steps {
        recorder.record(Event::Step(step.clone()))?;
    }
    devcontainer::record_warnings(startup, &recorder)?;
    let user = User::new(recorder.clone());
    if let Some(remote) = &startup.remote {
        for notice in remote.notices() {
            startup.notify(notice);
        }
        let user = user.clone();
        remote.report_to(move |text| user.tell(text));
    }
    let examiner = Arc::new(Examiner::new(startup, &*starting, &sandbox.name, recorder.clone()));
    let services =
        Arc::new(GatewayServices::new(startup, &sandbox, recorder.clone(), examiner.clone()));
    let mut environment = base_environment(
        &startup.context.dirs.stated_home,
        &sandbox.name,
        tool_variables,
        services.remotes.git_settings(&plan.policy),
    );
    starting.adapt_environment(&mut environment);
    environment.extend(policy_variables(&plan.policy));
    environment.extend(placeholder_variables);
    let gateway = start_gateway(startup, &sandbox, authority, vault.clone(), &services)?;

    let limits = plan.policy.limits;
    let denial_recorder = recorder.clone();
    let (instance, listeners) =
        starting.finish(Box::new(move |denial| denial_recorder.denied(denial, &limits)))?;
    if let Some(limitation) = instance.limitation() {
        startup.notify(format!("{}; {}", limitation.cause, limitation.hint.unwrap_or_default()));
    }
    let instance: Arc<dyn Instance> = Arc::from(instance);
    services.set_instance(&instance);

    let fixed_ports = fixed_ports(startup, &services.remotes, &listeners);
    serve_listeners(&gateway, listeners)?;
    let (network, published) = Network::open(
        gateway,
        plan.policy.clone(),
        fixed_ports,
        &*instance,
        startup.remote.clone(),
    )?;
    let listener = protocol::listen(&lock.folder).cannot_at("listen in", &lock.folder)?;
    let mut live = None;
    if plan.policy.live {
        let services = Services {
            instance: instance.clone(),
            remote: startup.remote.clone(),
            environment: environment.clone(),
            vault,
            recorder: recorder.clone(),
            user: user.clone(),
            disk_limit: limits.disk.0,
        };
        live = Some(Live::start(Group::find(startup.context, &sandbox.name)?, services)?);
    }
    Ok(Supervisor {
        live,
        started: Started { name: sandbox.name, published },
        listener,
        instance,
        remote: startup.remote.clone(),
        network: RefCell::new(network),
        recorder,
        examiner,
        user,
        environment,
        shell_variables: ShellVariables::default(),
        agent: plan.agent.clone(),
        limits,
        user_ignores: startup.git.excludes.clone(),
    })
}

/// Has the runtime mount all but the project. Returns the variables that toolchains and package
/// managers need.
fn mount_surroundings(
    startup: &Startup<'_>,
    starting: &mut dyn Starting,
    lock: &SandboxLock,
    own_system: &OwnSystem,
    authority: &CertificateAuthority,
    credentials: &FetchedCredentials,
) -> Result<Environment> {
    let Startup { context, plan, .. } = *startup;
    let surroundings = starting.mount_surroundings(&RootSpec {
        host: host_paths(context, &startup.others, &plan.registries.hiding_logins(&plan.policy)),
        folder: &lock.folder,
        policy: &plan.policy,
        git: &startup.git,
        certificates: sandbox_certificates(authority),
        home_files: &plan.registries.files,
        system_files: &plan.registries.system_files,
        agent_program: plan.agent.as_ref().and_then(Agent::program_path),
        kits: &kits_folder(&context.dirs),
        own_system: OwnLayers { frozen: &own_system.frozen, upper: own_system.upper },
        folder_layers: &context.dirs.folder_layers(),
    })?;

    let mut notices = surroundings.notices;
    notices.extend(context.project.notice.clone());
    notices.extend(credentials.notices());
    notices.extend(plan.registries.notices.clone());
    for notice in notices {
        startup.notify(notice);
    }

    let mut variables = surroundings.variables;
    variables.extend(plan.registries.variables.clone());
    Ok(variables)
}

/// A sandbox whose files are ready to be mounted.
struct PreparedFiles {
    sandbox: SandboxRecord,
    /// Holds every secret for which the sandbox has a placeholder.
    vault: Arc<Vault>,
    /// The variables that hold the credentials' placeholders.
    placeholder_variables: Environment,
}

/// Takes the snapshot, masks every secret that the sandbox could see, writes its home's files and
/// saves its record. The projects' locks are then released.
fn prepare_files(
    startup: &Startup<'_>,
    starting: &mut dyn Starting,
    lock: &SandboxLock,
    own_system: OwnSystem,
    projects: LockedProjects,
    credentials: FetchedCredentials,
) -> Result<PreparedFiles> {
    let Startup { context, plan, .. } = *startup;
    let LockedProjects { first: store, mut others } = projects;
    let (mut sandbox, mut secrets) = layers::prepare(startup, &lock.name, &store, None)?;
    sandbox.data.own_system = own_system;
    let mut known = record_placeholders(&mut sandbox.data, &secrets);
    known.extend(others.prepare(startup, starting, &mut sandbox, &mut secrets)?);
    known.extend(mask_shared_folders(startup, starting, &sandbox, &store, &secrets)?);
    known.extend(copy_dotfiles(startup, starting, &sandbox, &secrets)?);
    known.extend(agent::plant_decoys(startup, &sandbox)?);

    let credential_values = credentials.values();
    let (vault, placeholder_variables) =
        credentials.into_vault(context, &plan.policy, &sandbox.data, known.clone());
    for (name, secret) in plan.registries.secrets.clone() {
        let placeholder = sandbox.data.placeholders.for_secret(&secret);
        vault.register(KnownSecret { name, secret, placeholder });
    }

    let home_secrets = HomeSecrets {
        credential_values: &credential_values,
        placeholder_variables: &placeholder_variables,
        in_files: &known,
    };
    agent::populate_home(startup, &mut sandbox, &store, &home_secrets)?;
    layers::save_as_started(plan, &mut sandbox, &vault)?;
    Ok(PreparedFiles { sandbox, vault: Arc::new(vault), placeholder_variables })
}

fn started_event(sandbox: &SandboxRecord, policy: &Policy, enforcement: Enforcement) -> Event {
    let digest = sandbox.data.system.image.as_ref().map(|image| image.digest.clone());
    Event::Started {
        image_digest: digest.filter(|digest| !digest.is_empty()),
        sandbox: sandbox.name.to_string(),
        policy: serde_json::to_value(policy.redacted_config()).unwrap_or_default(),
        enforcement: enforcement.describe(),
        bounds: policy.bounds().lines(),
    }
}

fn start_gateway(
    startup: &Startup<'_>,
    sandbox: &SandboxRecord,
    authority: CertificateAuthority,
    vault: Arc<Vault>,
    services: &Arc<GatewayServices>,
) -> Result<Gateway> {
    let Startup { context, plan, .. } = *startup;
    let mut packages = None;
    if plan.policy.packages.is_enabled() {
        packages = Some(PackageSetup {
            advisories: open_advisories(context, &plan.policy)?,
            registries: plan.registries.list.clone(),
            cache: context.dirs.cache.join("packages"),
        });
    }
    let has_docker = plan.policy.vm.has_docker();
    Gateway::start(GatewayConfig {
        sandbox_name: sandbox.name.to_string(),
        settings: gateway_settings(&plan.policy),
        host_services: services.clone(),
        authority,
        trust: Box::new(gateway::trust::trusted_by_host),
        vault,
        remotes: services.remotes.for_gateway(),
        packages,
        images: has_docker.then(|| ImageSetup { cache: context.dirs.pulled_blobs() }),
    })
}

fn fixed_ports(startup: &Startup<'_>, remotes: &Remotes, listeners: &Listeners) -> FixedPorts {
    let Startup { plan, remote, .. } = startup;
    let mut ports = FixedPorts {
        is_redirected: !listeners.redirected.is_empty()
            || remote.as_deref().is_some_and(Remote::is_redirected),
        on_loopback: Vec::new(),
        elsewhere: Vec::new(),
    };
    for registry in plan.registries.list.iter().filter(|registry| !registry.needs_rule) {
        match (registry.url.host_str(), registry.url.port_or_known_default()) {
            (Some("127.0.0.1"), Some(port)) => ports.on_loopback.push(port),
            (Some(_), Some(port)) => ports.elsewhere.push(port),
            _ => {}
        }
    }
    ports.elsewhere.extend(remotes.for_gateway().iter().map(|remote| remote.port));
    ports
}

fn serve_listeners(gateway: &Gateway, listeners: Listeners) -> Result<()> {
    for listener in listeners.redirected {
        gateway.serve(Listener::Redirected(listener))?;
    }
    listeners.dns.map_or(Ok(()), |socket| gateway.serve(Listener::Dns(socket)))
}
