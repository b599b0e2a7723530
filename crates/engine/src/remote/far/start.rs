//! Builds the jail, from this machine's system and the near side's files.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use common::{Context, Error, Result, record};
use policy::{BOUNDS_FILE, Config, Policy};
use runtime::{
    Base, Instance, Listeners, OnDenial, RootSource, Starting,
    rootfs::{Certificates, LayerStack, OtherProject, OwnLayers, RootSpec, base_environment},
};
use secrets::Placeholders;
use workspace::{
    HostPrograms, SecretFiles, UserConfig,
    transfer::{Care, Destination, Inventory, Tree, send_tree},
};

use super::{
    cache::receive,
    store::{RunLayers, Store, run_folder},
};
use crate::{
    config::default_policy,
    host::{
        certificates::certificates_with,
        runtimes::local_runtime,
        secrets::{shared_masking, shared_rules},
        visibility::host_paths,
    },
    remote::messages::{JailSpec, JailStarted, RawPath, SystemSpec},
    store::{ProjectContext, kits_folder},
};

/// A jail that has come up.
pub(super) struct Jail {
    pub instance: Box<dyn Instance>,
    pub listeners: Listeners,
    pub policy: Policy,
    /// What the near side is known to have of the home.
    pub home_inventory: Inventory,
    pub started: JailStarted,
}

/// One project of the run.
struct Member {
    context: ProjectContext,
    folder: PathBuf,
    layers: RunLayers,
}

/// Builds the jail of the run `id`, whose projects and system have arrived. `home` gives its home's tree.
pub(super) fn start_jail(
    store: &Store,
    id: &str,
    spec: &JailSpec,
    home: &mut dyn Read,
    on_denial: OnDenial,
) -> Result<Jail> {
    let mut members = load_members(store, id, spec)?;
    let Some((first, others)) = members.split_first_mut() else { return Err(not_sent()) };
    let agent_program = spec
        .agent_program
        .as_ref()
        .and_then(|name| HostPrograms::outside(&first.context.project.root).find(name));
    let policy = read_policy(&first.context, spec, agent_program.as_deref())?;
    let own_context = ProjectContext { dirs: store.own_dirs.clone(), ..first.context.clone() };
    let runtime = local_runtime(&own_context, &policy)?;
    let mut starting = runtime.begin(&policy.limits, root_source(store, spec)?)?;
    if spec.system.is_writable {
        let layers = first.context.state.lock()?;
        first.layers.system_upper = Some(layers.empty_layer()?);
        first.layers.save(&first.folder)?;
    }

    // A new home first gets the runtime's own files, as it does on the near machine.
    let home_folder = first.folder.join("home");
    let mut home_inventory = Inventory::default();
    if !spec.is_home_new {
        record::private_folder(&home_folder)?;
        receive(home, &home_folder, Destination::Folder)?;
        send_tree(Tree::Folder(&home_folder), &mut home_inventory, Care::Still, &mut io::sink())
            .cannot("list the sandbox's home")?;
    }
    let other_contexts: Vec<_> = others.iter().map(|other| other.context.clone()).collect();
    let mut host = host_paths(&first.context, &other_contexts, &policy);
    host.hidden.push(store.own_dirs.state.clone());
    let surroundings = starting.mount_surroundings(&RootSpec {
        host,
        folder: &first.folder,
        policy: &policy,
        git: &UserConfig::of_files(spec.git_config.clone(), spec.git_ignores.clone()),
        certificates: Certificates {
            added_by_user: spec.user_certificates.clone(),
            ..certificates_with(spec.gateway_certificate.clone())
        },
        home_files: &plain_files(&spec.home_files),
        system_files: &plain_files(&spec.system_files),
        agent_program: agent_program.as_deref(),
        kits: &kits_folder(&store.own_dirs),
        own_system: OwnLayers { frozen: &[], upper: first.layers.system_upper },
        folder_layers: &store.own_dirs.folder_layers(),
    })?;
    if spec.is_home_new {
        receive(home, &home_folder, Destination::Folder)?;
    }

    mask_shared_folders(&first.context, &policy, &mut *starting)?;
    for other in &*others {
        let Member { context, folder, .. } = other;
        let state = context.state.folder();
        starting.add_other_project(&OtherProject {
            project: &context.project,
            state,
            folder,
            stack: other.stack(),
        })?;
    }
    starting.mount_project(first.stack())?;

    let home = &store.own_dirs.stated_home;
    let mut variables = base_environment(home, &spec.name, surroundings.variables, Vec::new());
    starting.adapt_environment(&mut variables);
    let enforcement = starting.enforcement();
    let (instance, listeners) = starting.finish(on_denial)?;
    let started = JailStarted {
        enforces_memory: enforcement.memory,
        enforces_cpus: enforcement.cpus,
        is_redirected: !listeners.redirected.is_empty(),
        variables: variables.into_iter().collect(),
        notices: surroundings.notices,
        limitation: instance.limitation(),
    };
    Ok(Jail { instance, listeners, policy, home_inventory, started })
}

impl Member {
    fn stack(&self) -> LayerStack<'_> {
        LayerStack { lower: &self.layers.lower, upper: self.layers.upper }
    }
}

fn load_members(store: &Store, id: &str, spec: &JailSpec) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for project in &spec.projects {
        let context = store.context(project);
        let folder = run_folder(&context.state, id)?;
        let layers = RunLayers::load(&folder)?.ok_or_else(not_sent)?;
        members.push(Member { context, folder, layers });
    }
    Ok(members)
}

fn not_sent() -> Error {
    Error::new("a project's files have not been sent")
}

/// Reads the near side's policy, and lets the sandbox read this machine's copy of its agent. This
/// machine's own bounds hold too.
fn read_policy(
    context: &ProjectContext,
    spec: &JailSpec,
    agent_program: Option<&Path>,
) -> Result<Policy> {
    let mut config: Config = serde_json::from_str(&spec.policy).cannot("read the policy")?;
    for path in
        agent_program.into_iter().flat_map(|path| [workspace::installation(path), path.into()])
    {
        config.files.read.extend(path.to_str().and_then(|text| text.parse().ok()));
    }
    let mut policy = default_policy(context)?;
    policy.add("the other machine", config);
    if spec.system.is_writable && !policy.has_sudo() {
        return Err(
            Error::new(format!("{BOUNDS_FILE} does not allow sudo")).hint("leave out `--sudo`")
        );
    }
    Ok(policy)
}

fn root_source(store: &Store, spec: &JailSpec) -> Result<RootSource> {
    let SystemSpec { image_architecture, layers, home_layers, variables, user, volumes, .. } =
        &spec.system;
    if let Some(theirs) =
        image_architecture.as_deref().filter(|name| *name != std::env::consts::ARCH)
    {
        return Err(Error::new(format!("the image is for {theirs}, which this machine is not"))
            .hint(
                "use a machine with the same kind of processor as yours, or leave the image out",
            ));
    }
    let folders = |keys: &[String]| -> Result<Vec<_>> {
        keys.iter().map(|key| Ok(store.system_layer_folder(key)?.join("layer"))).collect()
    };
    Ok(RootSource {
        base: if image_architecture.is_some() { Base::Image } else { Base::Host },
        layers: folders(layers)?,
        home_layers: folders(home_layers)?,
        variables: variables.clone(),
        user: user.clone(),
        volumes: volumes.iter().map(|path| path.0.clone()).collect(),
        second_home: Some(spec.home.0.clone()),
        ..RootSource::default()
    })
}

/// Masks the secrets in what the sandbox sees of this machine's user's own files.
fn mask_shared_folders(
    context: &ProjectContext,
    policy: &Policy,
    starting: &mut dyn Starting,
) -> Result<()> {
    let rules = shared_rules(context, policy);
    let secrets = starting.search_shared(&context.state.lock()?, &rules, &SecretFiles::none())?;
    let placeholders = Placeholders(common::random::bytes().cannot("make placeholders")?);
    starting.cover_shared(&shared_masking(context, policy, placeholders), &secrets)
}

fn plain_files(files: &[(RawPath, Vec<u8>)]) -> Vec<(PathBuf, Vec<u8>)> {
    files.iter().map(|(path, content)| (path.0.clone(), content.clone())).collect()
}
