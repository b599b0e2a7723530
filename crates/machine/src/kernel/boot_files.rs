//! Builds, once, what a kernel needs besides its package: the initial RAM disk, and the index of its
//! modules if it was never installed.

use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{PermissionsExt, symlink},
        process::CommandExt,
    },
    path::{Path, PathBuf},
};

use common::{Context, Result, record, stamp::Stamp};

use super::{
    cpio::Archive,
    locate::Kernel,
    modules::{Modules, TO_BOOT},
};
use crate::{
    cache::{self, BOOT, Writer},
    parts::{Request, Tree},
    program::{Program, command, run},
};

const INITRD: &str = "initrd";
const IMAGE: &str = "kernel";
/// The index that modprobe reads.
const INDEX: &str = "modules.dep.bin";
const CONSOLE: (u32, u32) = (5, 1);
/// When root starts a sandbox, it is another user who reads these files.
const READABLE: u32 = 0o644;
const OTHERS_MAY_READ: u32 = 0o004;

/// The real paths of the files with which a kernel starts.
pub(crate) struct BootFiles {
    pub image: PathBuf,
    pub initrd: PathBuf,
    /// The modules and their indexes, at their places in the guest.
    pub modules: Tree,
}

impl BootFiles {
    /// Finds them in the cache, and first builds them if need be.
    pub(crate) fn open(
        request: &Request<'_>,
        writer: &Writer<'_>,
        kernel: &Kernel,
        kmod: &Program,
    ) -> Result<Self> {
        let sources = [&kernel.image, &kernel.modules].map(|path| Stamp::of(path));
        let key = cache::key(&format!("{sources:?} {TO_BOOT:?}"), request.boot_program);
        let folder = request.cache.join(BOOT).join(key);
        if !folder.join(INITRD).exists() {
            writer.create(&folder, |draft, _| build(draft, request, kernel, kmod))?;
        }

        let place = modules_place(kernel);
        let mut modules = Tree::new();
        match fs::read_dir(folder.join(&place)) {
            Ok(entries) => {
                for entry in entries.flatten() {
                    let real = entry.path().canonicalize().cannot_at("find", entry.path())?;
                    modules.insert(place.join(entry.file_name()), real);
                }
            }
            Err(_) => modules = Tree::from([(place, kernel.modules.clone())]),
        }
        let image = Some(folder.join(IMAGE)).filter(|copy| copy.exists());
        let image = image.unwrap_or_else(|| kernel.image.clone());
        Ok(Self { image, initrd: folder.join(INITRD), modules })
    }
}

fn modules_place(kernel: &Kernel) -> PathBuf {
    Path::new("lib/modules").join(&kernel.release)
}

fn build(folder: &Path, request: &Request<'_>, kernel: &Kernel, kmod: &Program) -> Result<()> {
    let mut modules = kernel.modules.clone();
    if !modules.join(INDEX).exists() {
        modules = index_modules(folder, kernel, kmod)?;
    }
    write_readable(&folder.join(INITRD), &initrd(request.boot_program, &modules)?)?;

    let mode = kernel.image.metadata().cannot_at("read", &kernel.image)?.permissions().mode();
    if mode & OTHERS_MAY_READ == 0 {
        let image = fs::read(&kernel.image).cannot_at("read", &kernel.image)?;
        write_readable(&folder.join(IMAGE), &image)?;
    }
    Ok(())
}

/// Makes a folder of links to the kernel's modules, and has depmod index it. Returns that folder.
fn index_modules(root: &Path, kernel: &Kernel, kmod: &Program) -> Result<PathBuf> {
    let folder = root.join(modules_place(kernel));
    record::private_folder(&folder)?;
    for name in ["kernel", "modules.builtin", "modules.builtin.modinfo", "modules.order"] {
        let original = kernel.modules.join(name);
        if original.exists() {
            symlink(original, folder.join(name)).cannot_at("create", folder.join(name))?;
        }
    }
    let mut depmod = command(&kmod.path);
    depmod.arg0("depmod").arg("--basedir").arg(root).arg(&kernel.release);
    run(&mut depmod, &format!("index the modules in {}", kernel.modules.display()))?;
    for entry in fs::read_dir(&folder).cannot_at("list", &folder)?.flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_file()) {
            make_readable(&entry.path())?;
        }
    }
    Ok(folder)
}

/// Packs the boot program, and the modules that it loads in the order of their names.
fn initrd(boot_program: &[u8], modules: &Path) -> Result<Vec<u8>> {
    let mut archive = Archive::default();
    for folder in ["dev", "modules", "shared"] {
        archive.add_folder(folder);
    }
    archive.add_device("dev/console", CONSOLE);
    archive.add_file("init", boot_program);
    for (number, file) in Modules::read(modules).load_order(&TO_BOOT).into_iter().enumerate() {
        let path = modules.join(file);
        archive
            .add_file(&format!("modules/{number:02}"), &fs::read(&path).cannot_at("read", &path)?);
    }
    Ok(archive.finish())
}

fn write_readable(path: &Path, content: &[u8]) -> Result<()> {
    fs::write(path, content).cannot_at("write", path)?;
    make_readable(path)
}

fn make_readable(path: &Path) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(READABLE)).cannot_at("change", path)
}
