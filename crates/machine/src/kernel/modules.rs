//! Reads the index of a kernel's modules.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// What every guest needs. The initial RAM disk has these, since starting modprobe takes longer.
pub(super) const TO_BOOT: [&str; 8] = [
    "virtio_pci",
    "virtiofs",
    "virtio_console",
    "virtio_net",
    "virtio_blk",
    "virtio_balloon",
    "overlay",
    "ext4",
];
const FOR_DOCKER: [&str; 4] = ["bridge", "veth", "nf_tables", "nf_nat"];

/// The modules of one kernel.
pub(super) struct Modules {
    built_in: BTreeSet<String>,
    /// For each module, its own file and then those that it needs. Each needs only later ones.
    files: BTreeMap<String, Vec<String>>,
}

impl Modules {
    /// Reads a folder of modules. Until depmod has indexed it, no dependencies are known.
    pub(super) fn read(folder: &Path) -> Self {
        let read = |name| fs::read_to_string(folder.join(name));
        let loadable = read("modules.dep").or_else(|_| read("modules.order"));
        Self::parse(&read("modules.builtin").unwrap_or_default(), &loadable.unwrap_or_default())
    }

    fn parse(built_in: &str, loadable: &str) -> Self {
        let mut files = BTreeMap::new();
        for line in loadable.lines() {
            let paths = line.split([':', ' ']).filter(|path| !path.is_empty());
            let paths: Vec<String> = paths.map(str::to_owned).collect();
            if let Some(own) = paths.first() {
                files.insert(module_name(own), paths);
            }
        }
        Self { built_in: built_in.lines().map(module_name).collect(), files }
    }

    /// Says which of the modules that a guest needs are missing, if any are.
    pub(super) fn check(&self, docker: bool) -> Result<(), String> {
        let mut needed = TO_BOOT.to_vec();
        if docker {
            needed.extend(FOR_DOCKER);
        }
        needed.retain(|name| !self.built_in.contains(*name) && !self.files.contains_key(*name));
        if needed.is_empty() { Ok(()) } else { Err(format!("it lacks {}", needed.join(", "))) }
    }

    /// Lists the files that give these modules, in an order in which they can be loaded.
    pub(super) fn load_order(&self, names: &[&str]) -> Vec<&str> {
        let mut order = Vec::new();
        for files in names.iter().filter_map(|name| self.files.get(*name)) {
            for file in files.iter().rev().map(String::as_str) {
                if !order.contains(&file) {
                    order.push(file);
                }
            }
        }
        order
    }
}

/// Returns the name of the module in a file such as `kernel/fs/a-b.ko.xz`.
fn module_name(path: &str) -> String {
    let file = path.rsplit('/').next().unwrap_or(path);
    file.split(".ko").next().unwrap_or(file).replace('-', "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_module_is_loaded_once_after_what_it_needs_and_a_missing_one_is_named() {
        let modules = Modules::parse(
            "kernel/fs/ext4/ext4.ko\nkernel/virtio-net.ko\n",
            "a/virtio_pci.ko.xz: a/virtio.ko a/ring.ko\nb/virtiofs.ko: b/fuse.ko a/virtio.ko a/ring.ko\n\nc/overlay.ko:\n",
        );
        assert_eq!(
            modules.load_order(&["ext4", "virtio_pci", "virtiofs"]),
            ["a/ring.ko", "a/virtio.ko", "a/virtio_pci.ko.xz", "b/fuse.ko", "b/virtiofs.ko"]
        );
        let lacking = "it lacks virtio_console, virtio_blk, virtio_balloon";
        assert_eq!(modules.check(false).unwrap_err(), lacking);
        assert!(modules.check(true).unwrap_err().contains("veth"));
    }
}
