//! Describes a sandbox's root to the jail: the system, a home, toolchains, then the project.

use std::{
    fs,
    os::{fd::BorrowedFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    rc::Rc,
};

use common::{Context, Result, record, walls};
use jail::{Access, Layout, MountTable, Owner, Upper, VolumePath};
use policy::Policy;
use workspace::{
    GIT, LayerId, LayerStore, Masking, Project, SandboxHome, SearchRules, SecretFiles, TREE,
};

use super::{
    account::Account,
    approvals, certificates,
    gpu::Gpus,
    home_layers::HomeLayers,
    host_system::{FolderLayer, LayeredHost, take_over_system_folders},
    image_root::{ImageCommands, ImageRoot, LentProgram, programs_to_lend},
    login_shell,
    mounts::{SandboxFolder, add_mounts},
    shares::{Contents, ShareOptions, Shares},
    spec::{
        Base, HostPaths, LayerStack, OtherProject, OwnLayers, Role, RootSource, RootSpec,
        Surroundings, VisiblePath,
    },
    sudo::{self, WritableLayer},
    system_files,
    table::Table,
    toolchains::{ToolSettings, share_toolchains},
};

/// Within the sandbox's folder: overlayfs's work folder for the project.
const PROJECT_WORK_FOLDER: &str = "work/project";
/// Within the sandbox's folder: the layer that takes the mount points of a read-only system.
const MOUNT_POINTS_FOLDER: &str = "work/mount-points";
/// Within the sandbox's folder: the masked copies of shared files.
const MASKED_FOLDER: &str = "work/masked";

/// The description of a sandbox's root, built up step by step.
pub struct Root {
    host: Rc<HostPaths>,
    /// The mounts that the jail has not been sent yet.
    pub(crate) layout: Layout,
    /// The project's state folder, as the jail reaches it.
    project_state: VolumePath,
    sandbox: SandboxFolder,
    /// The host folders that the sandbox writes to, which count towards its disk limit.
    pub(crate) writable_folders: Vec<PathBuf>,
    shares: Shares,
    /// Whether this start has made the home.
    is_home_new: bool,
    source: RootSource,
    /// Set once an image is mounted.
    pub(crate) image_commands: Option<ImageCommands>,
    /// The cached layers that are mounted on the host's system folders.
    pub(crate) folder_layers: Vec<FolderLayer>,
}

/// A project's state folder, which holds its layers.
struct StateFolder<'a> {
    /// The folder as the jail reaches it.
    volume: VolumePath,
    /// The folder on the host.
    path: &'a Path,
}

impl Root {
    /// Begins an empty root. `folder` is the sandbox's own state folder.
    pub(crate) fn new(
        host: HostPaths,
        source: RootSource,
        folder: &Path,
        mounts: Rc<MountTable>,
    ) -> Self {
        let host = Rc::new(host);
        let mut layout = Layout::default();
        let project_state = layout.host_volume(&host.project_state, Owner::State);
        let volume = project_state.join(folder.strip_prefix(&host.project_state).unwrap_or(folder));
        let home_layers = HomeLayers::new(&source, &mut layout);
        Self {
            shares: Shares::new(host.clone(), mounts),
            host,
            layout,
            project_state,
            is_home_new: false,
            sandbox: SandboxFolder { volume, path: folder.to_owned(), home_layers },
            writable_folders: vec![folder.join("home"), folder.join("tmp")],
            source,
            image_commands: None,
            folder_layers: Vec::new(),
        }
    }

    /// Adds everything but the project, which is not ready until the scan ends.
    pub(crate) fn add_surroundings(&mut self, spec: &RootSpec<'_>) -> Result<Surroundings> {
        self.add_own_layers(spec.own_system);
        let account = Account::current();
        let ToolSettings { mut variables, mut files } = self.share_automatic_paths();
        let programs = match self.source.base {
            Base::Host => Vec::new(),
            Base::Image => programs_to_lend(spec)?,
        };
        let mut notices = self.share_requested_paths(spec.policy, &programs)?;
        let gpus = if spec.policy.system.has_gpu() { Some(Gpus::find()?) } else { None };
        if let Some(gpus) = &gpus {
            gpus.share(&mut self.shares, &mut self.layout);
            variables.extend(Gpus::variables());
            notices.extend(gpus.notices.clone());
        }

        files.extend(approvals::link_mise_trust(&mut self.shares));
        files.push((".gitconfig".into(), spec.git.carried.clone()));
        files.push((".config/git/ignore".into(), spec.git.excludes.clone()));
        if account.shell.ends_with("zsh") {
            files.push((".zshrc".into(), b"# Keeps the new-user wizard away.\n".to_vec()));
        }
        self.make_folders(&files)?;

        match self.source.base {
            Base::Host => self.mount_host_system(spec, &account)?,
            Base::Image => self.mount_image(spec, &programs, gpus.as_ref())?,
        }
        if let Some(gpus) = &gpus {
            gpus.add_devices(&mut self.layout);
        }
        variables.extend(certificates::variables(&spec.certificates));
        Ok(Surroundings { variables, notices })
    }

    /// Mounts the shares, which include the host's system, and puts our own files over that.
    fn mount_host_system(&mut self, spec: &RootSpec<'_>, account: &Account) -> Result<()> {
        self.shares.link_chosen_home(spec.policy, |_| false);
        let is_layered = spec.own_system.upper.is_some() || !self.source.layers.is_empty();
        if is_layered {
            take_over_system_folders(&mut self.shares, &mut self.layout);
        }
        let cache_layers = add_mounts(&self.shares, &self.sandbox, &mut self.layout)?;
        self.writable_folders.extend(cache_layers);
        certificates::install(&spec.certificates, spec.policy, &self.shares, &mut self.layout);
        account.replace_etc_files(&self.host.stated_home, &self.sandbox.path, &mut self.layout);
        login_shell::keep_path(&mut self.layout);
        system_files::replace(spec.system_files, &self.shares, &mut self.layout);
        if spec.own_system.upper.is_none() {
            sudo::replace_hosts_program(&mut self.layout);
        }
        if is_layered { self.mount_layers_on_host(spec) } else { Ok(()) }
    }

    /// Puts the host's system folders, with the layers on them, beneath all that has been added.
    fn mount_layers_on_host(&mut self, spec: &RootSpec<'_>) -> Result<()> {
        let (writable, access) = match spec.own_system.upper {
            Some(upper) => (self.writable_layer(upper), Access::Write),
            None => (WritableLayer::in_sandbox(&self.sandbox, MOUNT_POINTS_FOLDER)?, Access::Read),
        };
        let Self { shares, source, layout, .. } = self;
        let host = LayeredHost { spec, shares, layers: &source.layers, writable, access };
        self.folder_layers = host.mount(layout)?;
        Ok(())
    }

    /// Lays what the sandbox has changed on its system, and counts that towards its disk limit.
    fn add_own_layers(&mut self, own: OwnLayers<'_>) {
        let path_of = |id: &LayerId| self.host.project_state.join(LayerStore::layer_path(*id));
        self.source.layers.extend(own.frozen.iter().map(path_of));
        self.writable_folders.extend(own.frozen.iter().chain(&own.upper).map(path_of));
    }

    fn writable_layer(&self, id: LayerId) -> WritableLayer {
        let layer = LayerStore::layer_path(id);
        WritableLayer {
            path: self.host.project_state.join(&layer),
            volume: self.project_state.join(layer),
            sandbox: self.sandbox.clone(),
        }
    }

    /// Makes the image the root, and mounts the shares on it.
    fn mount_image(
        &mut self,
        spec: &RootSpec<'_>,
        programs: &[LentProgram],
        gpus: Option<&Gpus>,
    ) -> Result<()> {
        let writable = spec.own_system.upper.map(|id| self.writable_layer(id));
        let upper = writable.map(|layer| layer.upper_for("/".as_ref(), 0)).transpose()?;
        let image = ImageRoot { spec, source: &self.source, programs, gpus, upper };
        let mounted = image.mount(&mut self.shares, &mut self.sandbox, &mut self.layout)?;
        self.writable_folders.extend(mounted.writable_folders);
        self.image_commands = Some(mounted.commands);
        Ok(())
    }

    /// Chooses the host paths to show, and lists them. Nothing is written or mounted.
    pub(crate) fn visible_paths(&mut self, policy: &Policy) -> Result<Vec<VisiblePath>> {
        self.share_automatic_paths();
        self.share_requested_paths(policy, &[])?;
        if self.source.base == Base::Host && policy.has_sudo() {
            take_over_system_folders(&mut self.shares, &mut self.layout);
        }
        Ok(self.shares.visible_paths())
    }

    /// Returns how the jail reaches a path of the host that lies in the project's state folder.
    pub(crate) fn in_state_folder(&self, path: &Path) -> VolumePath {
        self.project_state.join(path.strip_prefix(&self.host.project_state).unwrap_or(path))
    }

    /// Lists the host paths that have been chosen.
    pub(crate) fn shown_paths(&self) -> Vec<VisiblePath> {
        self.shares.visible_paths()
    }

    /// Says whether the home is an overlay. One does not notice all files that are put into its layers
    /// from outside, so it must not be mounted until the home has been filled.
    pub(crate) fn has_layered_home(&self) -> bool {
        !self.sandbox.home_layers.is_empty()
    }

    /// Returns whether the host's content at this path is visible.
    pub fn shows(&self, path: &Path) -> bool {
        self.shares.shows(path)
    }

    /// Finds the secrets in the user's folders that are visible, including copies of the `project`'s.
    pub fn search_shared(
        &self,
        store: &LayerStore,
        rules: &SearchRules,
        project: &SecretFiles,
    ) -> Result<SecretFiles> {
        let is_unseen = |path: &Path| self.shares.is_out_of_search(path);
        workspace::search_shared_paths(
            store,
            &self.shares.paths_to_search(),
            &is_unseen,
            rules,
            project,
        )
    }

    /// Puts a masked copy, or an empty file, over each shared file that holds secrets.
    pub(crate) fn cover_shared(&mut self, masking: &Masking, secrets: &SecretFiles) -> Result<()> {
        let folder = self.sandbox.path.join(MASKED_FOLDER);
        record::private_folder(&folder)?;
        for (path, name) in masking.write_stand_ins(secrets, &folder)? {
            let stand_in = self.sandbox.volume.join(MASKED_FOLDER).join(name);
            for place in self.shares.places_inside(&path) {
                self.layout.replace(&place, stand_in.clone());
            }
        }
        Ok(())
    }

    /// Writes those of the files that the sandbox's home does not have yet.
    pub(crate) fn write_home_files(&self, files: &[(PathBuf, Vec<u8>)]) -> Result<()> {
        let home =
            SandboxHome::open(&self.sandbox.path.join("home")).cannot("open the sandbox's home")?;
        for (path, content) in files.iter().filter(|(_, content)| !content.is_empty()) {
            home.write_if_absent(path, content).cannot_at("write", Path::new("~").join(path))?;
        }
        Ok(())
    }

    /// Lets direnv load what the user has approved. `inside` is the root as commands see it.
    pub(crate) fn carry_approvals(&self, inside: BorrowedFd<'_>) -> Result<()> {
        if !self.is_home_new {
            return Ok(());
        }
        let approvals = approvals::direnv_approvals(&self.shares, inside);
        if approvals.is_empty() {
            return Ok(());
        }
        self.write_home_files(&approvals)
    }

    /// Adds the project, as an overlay of its layers.
    pub(crate) fn add_project(&mut self, stack: LayerStack<'_>) {
        if self.source.role == Role::Build {
            return;
        }
        let host = self.host.clone();
        let work = self.sandbox.volume.join(PROJECT_WORK_FOLDER);
        let state = StateFolder { volume: self.project_state.clone(), path: &host.project_state };
        self.add_overlay(&host.project, &state, work, stack);
    }

    /// Adds a further project in the same way.
    pub(crate) fn add_other_project(&mut self, other: &OtherProject<'_>) -> Result<()> {
        // overlayfs wants its work folder on the same mount as the writable layer.
        let work = other.folder.join(PROJECT_WORK_FOLDER);
        record::private_folder(&work)?;
        let volume = self.layout.host_volume(other.state, Owner::State);
        let work = volume.join(work.strip_prefix(other.state).unwrap_or(&work));
        let state = StateFolder { volume, path: other.state };
        self.add_overlay(other.project, &state, work, other.stack);
        Ok(())
    }

    fn add_overlay(
        &mut self,
        project: &Project,
        state: &StateFolder<'_>,
        work: VolumePath,
        stack: LayerStack<'_>,
    ) {
        let layer = |id: &LayerId| state.volume.join(LayerStore::layer_path(*id));
        let top_first = stack.lower.iter().rev().map(layer).collect();
        let upper = Upper { files: layer(&stack.upper), work };
        let overlay = self.layout.overlay_volume(state.path, top_first, Some(upper));

        // A worktree may lie inside its repository, never the other way round.
        if let Some(repository) = project.outer_repository() {
            self.layout.attach(overlay.join(GIT), repository, Access::Write);
        }
        let tree = if walls::is_disabled("overlay") {
            self.layout.host_volume(&project.root, Owner::User)
        } else {
            overlay.join(TREE)
        };
        self.layout.attach(tree, &project.root, Access::Write);
        let upper_folder = state.path.join(LayerStore::layer_path(stack.upper));
        self.writable_folders.push(upper_folder);
    }

    /// Shares what every sandbox gets: its own home and `/tmp`, and unless it has an image, the
    /// host's system and the user's tools.
    fn share_automatic_paths(&mut self) -> ToolSettings {
        let Self { host, shares, layout, sandbox, source, .. } = self;
        let table = Table::built_in();
        for path in &table.system {
            if source.base == Base::Host || path.starts_with("/sys") {
                shares.add_system(path, layout);
            }
        }
        if source.role == Role::Build {
            return ToolSettings::default();
        }
        shares.add_writable(&host.home, sandbox.volume.join("home"));
        // It is no link, because the project's mount point may lie beneath it.
        if let Some(second) = &source.second_home
            && sandbox.home_layers.is_empty()
            && ![&host.home, &host.stated_home]
                .iter()
                .any(|own| own.starts_with(second) || second.starts_with(own))
        {
            shares.add_writable(second, sandbox.volume.join("home"));
        }
        shares.add_writable("/tmp".as_ref(), sandbox.volume.join("tmp"));
        shares.add_writable("/var/tmp".as_ref(), sandbox.volume.join("tmp"));
        if walls::is_disabled("root") {
            for path in [&host.home, Path::new("/tmp")] {
                shares.add_writable(path, layout.host_volume(path, Owner::User));
            }
        }
        shares.add_link("/var/run".as_ref(), "/run".as_ref());
        shares.add_link("/var/lock".as_ref(), "/run/lock".as_ref());
        shares.add_link(&host.stated_home, &host.home);
        if source.base == Base::Image {
            return ToolSettings::default();
        }
        let read_only = ShareOptions {
            access: Access::Read,
            owner: Owner::System,
            contents: Contents::Installed,
        };
        for path in &table.vendor {
            if let Some(real) = shares.resolve_automatic(path) {
                shares.add_automatic(path, real, read_only);
            }
        }
        share_toolchains(&table, host, shares)
    }

    /// Shares the paths of `files.read`. Returns a notice for each that does not exist. The files of
    /// `lent` programs are left for later, since they must not cover the image's own.
    fn share_requested_paths(
        &mut self,
        policy: &Policy,
        lent: &[LentProgram],
    ) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        for path in &policy.read {
            let path = path.resolve(&self.host.home, &self.host.project.root);
            if lent.iter().any(|program| program.consists_of(&path)) {
                continue;
            }
            if !self.shares.add_requested(&path)? {
                notices.push(format!("files.read names {}, which does not exist", path.display()));
            }
        }
        Ok(notices)
    }

    fn make_folders(&mut self, home_files: &[(PathBuf, Vec<u8>)]) -> Result<()> {
        let folder = &self.sandbox.path;
        record::private_folder(&folder.join(PROJECT_WORK_FOLDER))?;
        let tmp = folder.join("tmp");
        fs::create_dir(&tmp).cannot_at("create", &tmp)?;
        fs::set_permissions(&tmp, fs::Permissions::from_mode(0o1777)).cannot_at("create", &tmp)?;
        // A kept sandbox has its home, and what it has removed from there stays removed.
        let home = folder.join("home");
        if !home.exists() {
            record::private_folder(&home)?;
            self.write_home_files(home_files)?;
            self.is_home_new = true;
        }
        Ok(())
    }
}
