//! The steps that mount an image, and all that goes on it but the projects.

use std::path::{Path, PathBuf};

use common::Result;
use jail::{Access, GeneratedFile, Layout, Upper};

use super::{
    accounts, authorities,
    commands::{ImageCommands, search_path},
    contents::Contents,
    driver,
    lending::{LentProgram, Loan},
    own_layer::OwnLayer,
    writable,
};
use crate::rootfs::{
    certificates,
    gpu::Gpus,
    mounts::{SandboxFolder, add_mounts},
    shares::{Share, Shares},
    spec::{Role, RootSource, RootSpec},
    stack::mount_as_root,
    sudo,
};

/// An image that is about to be mounted.
pub(in crate::rootfs) struct ImageRoot<'a> {
    pub spec: &'a RootSpec<'a>,
    pub source: &'a RootSource,
    pub programs: &'a [LentProgram],
    pub gpus: Option<&'a Gpus>,
    /// The layer that takes the sandbox's writes to its system, if it may make any.
    pub upper: Option<Upper>,
}

/// What is left to do with an image once it is mounted.
pub(in crate::rootfs) struct MountedImage {
    pub commands: ImageCommands,
    /// The host folders that take the sandbox's writes.
    pub writable_folders: Vec<PathBuf>,
}

impl ImageRoot<'_> {
    /// Makes the image the root, and mounts `shares` on it.
    pub(in crate::rootfs) fn mount(
        self,
        shares: &mut Shares,
        sandbox: &mut SandboxFolder,
        layout: &mut Layout,
    ) -> Result<MountedImage> {
        let Self { spec, source, .. } = self;
        let image = Contents::open(&source.layers)?;
        shares.link_chosen_home(spec.policy, |path| image.exists(path));
        let images_bash = image.find_program("bash", search_path(source));
        let mut loan = Loan::default();
        loan.add_tools(spec, shares)?;
        for program in self.programs {
            loan.lend(spec, program, &image, shares)?;
        }
        if spec.agent_program.is_some() && images_bash.is_none() {
            loan.add_bash(spec, &image, shares)?;
        }
        let account =
            accounts::choose(&image, source.user.as_deref(), images_bash.or(loan.bash.take()));

        let mut own = OwnLayer::new(&image);
        if source.role != Role::Build {
            place_projects(shares, &mut own);
        }
        place_shares(shares, &mut own);
        loan.place(shares, &mut own);
        // A step's `useradd -u 1000` must not find that id taken.
        if source.role != Role::Build {
            accounts::install(&account, &spec.host.stated_home, &image, &mut own);
        }
        accounts::install_resolver(spec.folder, &mut own);
        let named_authorities = authorities::install(spec, source, &image, &mut own);
        let driver_files = self.gpus.map(|gpus| gpus.driver_files(shares)).unwrap_or_default();
        let driver_mounts = driver::place(driver_files, &image, &mut own);
        if self.upper.is_some() {
            add_sudo_files(spec, &image, &mut own);
        }
        let mut writable = Vec::new();
        if self.upper.is_none() {
            writable = writable::find(source, &image, &own);
        }
        for folder in &writable {
            own.add_folder(folder);
        }

        let root = mount_as_root(own.into_files(), &source.layers, self.upper, layout);
        let mut writable_folders = Vec::new();
        for folder in &writable {
            let lower = root.join(folder.strip_prefix("/").unwrap_or(folder));
            let upper = sandbox.make_upper(folder, &mut writable_folders)?;
            let overlay = layout.overlay_volume(folder, vec![lower], Some(upper));
            layout.attach(overlay, folder, Access::Write);
        }
        let home = &spec.host.home;
        if source.role != Role::Build && writable::has_files_at(&image, home) {
            sandbox.home_layers.of_image = Some(root.join(home.strip_prefix("/").unwrap_or(home)));
        }
        create_run_folders(&image, layout);
        driver::attach(&driver_mounts, layout);
        writable_folders.extend(add_mounts(shares, sandbox, layout)?);
        loan.attach(shares, layout);
        let volume = layout.file_volume(named_authorities);
        layout.attach(volume, certificates::FOLDER.as_ref(), Access::Read);

        let commands = ImageCommands {
            variables: source.variables.clone(),
            account,
            lent: loan.programs,
            _kits: loan.kits,
        };
        Ok(MountedImage { commands, writable_folders })
    }
}

/// Adds `sudo`, and what the image's package manager needs to work under it.
fn add_sudo_files(spec: &RootSpec<'_>, image: &Contents, own: &mut OwnLayer<'_>) {
    let mut files = sudo::programs_and_authorities(&spec.certificates);
    if image.is_folder("/etc/apt") {
        files.extend(sudo::apt_files().into_iter().filter(|file| !image.exists(&file.name)));
    }
    for file in files {
        own.add(file);
    }
}

/// Adds a mount point for each project.
fn place_projects(shares: &Shares, own: &mut OwnLayer<'_>) {
    for project in std::iter::once(&shares.host.project).chain(&shares.host.other_projects) {
        own.add_folder_mount_point(&project.root);
        if let Some(repository) = project.outer_repository() {
            own.add_folder_mount_point(repository);
        }
    }
}

/// Adds a mount point for each share. A shared link that would lie in the image itself
/// moves from `shares` to the layer.
fn place_shares(shares: &mut Shares, own: &mut OwnLayer<'_>) {
    for (path, share) in &shares.by_path {
        match share {
            Share::Bind(..) | Share::Folder(..) => own.add_folder_mount_point(path),
            Share::File(_) => own.add_file_mount_point(path),
            Share::Link(_) => {}
        }
    }
    let in_image = |path: &PathBuf, share: &mut Share| share.is_link() && !own.is_covered(path);
    let links: Vec<_> = shares.by_path.extract_if(.., in_image).collect();
    for (path, share) in links {
        if let Share::Link(target) = share {
            own.add(GeneratedFile::link(path, target));
        }
    }
}

/// The sandbox's `/run` starts empty, but servers expect the folders that the image has there.
fn create_run_folders(image: &Contents, layout: &mut Layout) {
    for name in image.names("/run") {
        let folder = Path::new("/run").join(&name);
        if !name.as_encoded_bytes().starts_with(b"cofferdam") && image.is_folder(&folder) {
            layout.folder(&folder);
        }
    }
}
