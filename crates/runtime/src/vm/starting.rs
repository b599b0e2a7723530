//! Builds the jail of a virtual machine, and boots the guest in it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use common::{Error, Result, env::Environment, record};
use jail::{GeneratedFile, GuestSettings, Hardware, Jail, Listeners};
use policy::Limits;
use workspace::{LayerStore, Masking, SearchRules, SecretFiles};

use super::{
    boot::boot,
    container,
    instance::RunningVm,
    mounts::VmFiles,
    plan::{self, VmParts, disk_file},
    scripts,
};
use crate::{
    interface::{Denial, Enforcement, Instance, OnDenial, Runtime, Starting},
    native::StartingJail,
    rootfs::{
        LayerStack, OtherProject, Role, RootSource, RootSpec, Surroundings, VisiblePath,
        certificate_variables,
    },
};

/// The size that the guest sees. The image is sparse, and only what is written counts against the limit.
const DISK_BYTES: u64 = 256 << 30;

/// Runs commands in a virtual machine.
pub struct VmRuntime(Arc<VmParts>);

impl VmRuntime {
    /// Returns the runtime whose machines are made of these parts.
    pub fn new(parts: VmParts) -> Self {
        Self(Arc::new(parts))
    }
}

impl Runtime for VmRuntime {
    fn begin(&self, limits: &Limits, source: RootSource) -> Result<Box<dyn Starting>> {
        let role = source.role;
        let jail = StartingJail::new(Jail::begin_for_vm(plan::hypervisor_limits(limits))?, source);
        Ok(Box::new(StartingVm { jail, parts: self.0.clone(), role, machine: None }))
    }
}

struct StartingVm {
    jail: StartingJail,
    parts: Arc<VmParts>,
    role: Role,
    /// Set once the surroundings are mounted.
    machine: Option<Machine>,
}

/// What the machine is to have.
struct Machine {
    hardware: Hardware,
    guest: GuestSettings,
    disk: PathBuf,
    /// The files that are added to the guest's programs.
    files: Vec<GeneratedFile>,
}

/// Returns the file of the home by which any `docker` finds its plugins.
fn docker_client_config() -> (PathBuf, Vec<u8>) {
    let config = serde_json::json!({ "cliPluginsExtraDirs": [scripts::folder_inside()] });
    (".docker/config.json".into(), config.to_string().into_bytes())
}

fn not_planned() -> Error {
    Error::new("the sandbox's virtual machine has not been planned")
}

impl StartingVm {
    fn plan(&self, spec: &RootSpec<'_>) -> Machine {
        let mut guest = plan::guest_settings(spec.policy, self.role);
        let mut files = scripts::files(&self.parts.parts);
        if let Some(engine_variables) = &mut guest.docker {
            let tls_variables = certificate_variables(&spec.certificates);
            files.extend(container::files(&tls_variables));
            engine_variables.extend(tls_variables);
        }
        let hardware = plan::hardware(spec.policy, &guest);
        Machine { hardware, guest, disk: disk_file(spec.folder), files }
    }

    /// Makes the guest's disk, unless the sandbox has one from an earlier run, and counts its size.
    fn prepare_disk(&mut self, disk: &Path) -> Result<()> {
        let folder = disk.parent().unwrap_or(disk);
        if !disk.exists() {
            record::private_folder(folder)?;
            machine::create_disk(&self.parts.parts, disk, DISK_BYTES)?;
        }
        self.jail.root()?.writable_folders.push(folder.to_owned());
        Ok(())
    }
}

impl Starting for StartingVm {
    fn enforcement(&self) -> Enforcement {
        // The guest has no more memory than the limit.
        Enforcement { memory: true, ..self.jail.enforcement() }
    }

    fn mount_surroundings(&mut self, spec: &RootSpec<'_>) -> Result<Surroundings> {
        let surroundings = self.jail.mount_surroundings(spec)?;
        let machine = self.plan(spec);
        if machine.hardware.has_disk {
            self.prepare_disk(&machine.disk)?;
        }
        if machine.guest.docker.is_some() {
            self.jail.root()?.write_home_files(&[docker_client_config()])?;
        }
        self.machine = Some(machine);
        Ok(surroundings)
    }

    fn search_shared(
        &self,
        store: &LayerStore,
        rules: &SearchRules,
        project: &SecretFiles,
    ) -> Result<SecretFiles> {
        self.jail.search_shared(store, rules, project)
    }

    fn cover_shared(&mut self, masking: &Masking, secrets: &SecretFiles) -> Result<()> {
        self.jail.cover_shared(masking, secrets)
    }

    fn shows(&self, path: &Path) -> bool {
        self.jail.shows(path)
    }

    fn visible_paths(&self) -> Vec<VisiblePath> {
        self.jail.visible_paths()
    }

    fn add_other_project(&mut self, other: &OtherProject<'_>) -> Result<()> {
        self.jail.add_other_project(other)
    }

    fn mount_project(&mut self, stack: LayerStack<'_>) -> Result<()> {
        let machine = self.machine.as_mut().ok_or_else(not_planned)?;
        let root = self.jail.root()?;
        root.add_project(stack);
        let files = VmFiles {
            parts: &self.parts.parts,
            hardware: machine.hardware,
            disk: root.in_state_folder(&machine.disk),
            for_guest: std::mem::take(&mut machine.files),
        };
        machine.guest.changing_paths = files.add_to(&mut root.layout);
        self.jail.seal()
    }

    fn adapt_environment(&self, environment: &mut Environment) {
        self.jail.adapt_environment(environment);
    }

    fn finish(self: Box<Self>, on_denial: OnDenial) -> Result<(Box<dyn Instance>, Listeners)> {
        let Self { jail, parts, machine, .. } = *self;
        let Machine { hardware, guest: settings, .. } = machine.ok_or_else(not_planned)?;
        let on_denial = Arc::<dyn Fn(Denial) + Send + Sync>::from(on_denial);
        let for_jail = on_denial.clone();
        let (jail, listeners) = jail.watch(Box::new(move |denial| {
            // A call that the jail refuses is the hypervisor's, and never a command's.
            if let Denial::Limit(_) = denial {
                for_jail(denial);
            }
        }))?;
        let guest = boot(&jail.jail, hardware, &settings)?;
        Ok((Box::new(RunningVm { guest, jail, on_denial, _parts: parts }), listeners))
    }
}
