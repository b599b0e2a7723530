//! Gathers the parts into the hypervisor's tree and the guest's.

use std::{env, path::Path};

use common::{Context, Error, Result};

use crate::{
    cache::{Writer, hold},
    catalog::{
        DOCKER_PLUGINS, DOCKER_TOOLS, DOCKERD, IPTABLES, KERNEL, KMOD, MKE2FS, QEMU, VIRTIOFSD,
    },
    kernel::{BootFiles, Kernel},
    parts::{Parts, Request, Tree},
    program::Program,
    remembered::Memory,
    search::Search,
    supply::Supply,
    tools::{Iptables, Qemu, accept_any, accept_virtiofsd},
    tree::{add_libraries, add_program},
};

/// Finds the parts, and fetches those that the host lacks. `on_notice` is told of each download.
///
/// Call [`hold`] first, so that the parts stay in the cache for as long as they are used.
pub fn find(request: &Request<'_>, on_notice: &mut dyn FnMut(String)) -> Result<Parts> {
    let _held = hold(request.cache)?;
    let cache = request.cache.canonicalize().cannot_at("find", request.cache)?;
    let request = &Request { cache: &cache, ..*request };
    let own_program = env::current_exe().cannot("find cofferdam's own program")?;
    let memory = Memory::new(request, &own_program);
    if let Some(parts) = memory.recall() {
        return Ok(parts);
    }

    let writer = &Writer::lock(&cache)?;
    // Another start may have done the work while this one waited.
    if let Some(parts) = memory.recall() {
        return Ok(parts);
    }
    let search = &Search::new(request);
    let parts = assemble(&mut Supply { search, writer, on_notice }, &own_program)?;
    memory.save(&parts, search)?;
    Ok(parts)
}

fn assemble(supply: &mut Supply<'_>, own_program: &Path) -> Result<Parts> {
    let request = supply.search.request;
    // What apt may be unable to supply comes first, so that nothing is fetched in vain.
    let named_kernel = request.kernel.map(|path| Kernel::named(supply.search, path)).transpose()?;
    let virtiofsd = supply.tool(&VIRTIOFSD, None, accept_virtiofsd)?;
    let qemu = supply.tool(&QEMU, None, Qemu::accept)?;
    let kmod = supply.tool(&KMOD, None, accept_any)?;
    let mke2fs = supply.tool(&MKE2FS, None, accept_any)?;
    let kernel = match named_kernel {
        Some(kernel) => kernel,
        None => supply.get("a kernel", &KERNEL, Kernel::installed)?,
    };
    let boot_files = BootFiles::open(request, supply.writer, &kernel, &kmod)?;

    let mut hypervisor = Tree::new();
    add_qemu(&mut hypervisor, qemu);
    add_program(&mut hypervisor, "bin/virtiofsd", &virtiofsd);
    hypervisor.insert("boot/kernel".into(), boot_files.image);
    hypervisor.insert("boot/initrd".into(), boot_files.initrd);

    let mut guest = boot_files.modules;
    add_program(&mut guest, "bin/cofferdam", &read_own_program(own_program)?);
    add_program(&mut guest, "sbin/modprobe", &kmod);
    if request.docker {
        add_docker(&mut guest, supply)?;
    }
    Ok(Parts { hypervisor, guest, kernel_release: kernel.release, mke2fs: mke2fs.path })
}

/// Its libraries are the system's, wherever it was put.
fn read_own_program(path: &Path) -> Result<Program> {
    Program::read_in(path, Path::new("/")).map_err(|reason| {
        Error::new(format!("cannot give {} to the guest: {reason}", path.display()))
            .hint("if cofferdam was just upgraded, run the command again")
    })
}

fn add_qemu(tree: &mut Tree, qemu: Qemu) {
    add_program(tree, "bin/qemu", &qemu.program);
    if let Some((name, emulator)) = &qemu.emulator {
        add_program(tree, Path::new("qemu/modules").join(name), emulator);
    }
    for (name, file) in qemu.firmware {
        tree.insert(Path::new("qemu/firmware").join(name), file);
    }
}

fn add_docker(tree: &mut Tree, supply: &mut Supply<'_>) -> Result<()> {
    let engine = supply.tool(&DOCKERD, None, accept_any)?;
    add_program(tree, "bin/dockerd", &engine);
    // The engine's own installation has the versions that suit it.
    for (place, tool) in &DOCKER_TOOLS {
        add_program(tree, place, &supply.tool(tool, Some(&engine.root), accept_any)?);
    }
    let folders = supply.search.plugin_folders(&engine.root);
    for name in DOCKER_PLUGINS {
        if let Ok(plugin) = supply.search.program(&folders, &[name], Ok) {
            add_program(tree, Path::new("cli-plugins").join(name), &plugin);
        }
    }

    let iptables = supply.tool(&IPTABLES, None, Iptables::accept)?;
    for place in ["bin/iptables", "bin/ip6tables"] {
        add_program(tree, place, &iptables.program);
    }
    for plugin in &iptables.plugins {
        add_libraries(tree, plugin);
    }
    tree.insert("lib/xtables".into(), iptables.plugin_folder);
    Ok(())
}
