//! Mounts the host's system folders beneath a stack of layers.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use common::Result;
use image::RootView;
use jail::{Access, GeneratedFile, Layout, Owner, VolumePath};

use super::{
    accounts,
    cache::FolderLayer,
    dpkg,
    parts::{Parts, Section},
};
use crate::rootfs::{
    shares::{Share, Shares},
    spec::RootSpec,
    sudo::{self, WritableLayer},
};

/// No list of accounts or packages is larger on an honest system.
const MAX_LIST_BYTES: u64 = 32 << 20;

/// The host's system, with layers that are about to be mounted on it.
pub(in crate::rootfs) struct LayeredHost<'a> {
    pub spec: &'a RootSpec<'a>,
    pub shares: &'a Shares,
    /// The folders of the frozen layers, with the bottom one first. Their content is untrusted.
    pub layers: &'a [PathBuf],
    /// The layer on top. A read-only root has one too, for its mount points.
    pub writable: WritableLayer,
    pub access: Access,
}

/// A layer that has been added to the layout.
struct Layer<'a> {
    path: &'a Path,
    volume: VolumePath,
}

impl LayeredHost<'_> {
    /// Puts the system beneath all that `layout` places already. The result must be kept for as long
    /// as the sandbox runs.
    pub(in crate::rootfs) fn mount(&self, layout: &mut Layout) -> Result<Vec<FolderLayer>> {
        let mut sections = Vec::new();
        let mut folder_layers = Vec::new();
        for section in Section::ALL {
            let parts = Parts::find(section, self.shares)?;
            folder_layers.push(FolderLayer::provide(self.spec.folder_layers, &parts)?);
            sections.push(parts);
        }
        let own_files = self.own_files(&sections, layout)?;
        layout
            .add_first(|layout| self.add_overlays(&sections, &folder_layers, own_files, layout))?;
        Ok(folder_layers)
    }

    /// Returns the files of this run, named relative to the root. They are a layer and not mounts, so
    /// that programs such as `useradd` can replace them.
    fn own_files(&self, sections: &[Parts], layout: &mut Layout) -> Result<Vec<GeneratedFile>> {
        let is_in_layers = |path: &Path| {
            self.shares.is_in_layers(path)
                && sections.iter().all(|parts| parts.can_have_file_at(path))
        };
        let mut files = layout.take_replacements(is_in_layers);
        let view = RootView::open(self.layers)?;
        let read_layers = |path: &str| {
            let bytes = view.read(path.as_ref(), MAX_LIST_BYTES).ok().flatten();
            String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
        };
        accounts::complete(&mut files, read_layers);
        files.extend(self.updated_status(&read_layers(dpkg::STATUS)));
        if self.access == Access::Write {
            files.extend(sudo::programs_and_authorities(&self.spec.certificates));
            if Path::new(dpkg::STATUS).exists() {
                files.extend(sudo::apt_files());
            }
        }
        // Each folder on the way to a file would hide a link that the host has there.
        files.retain_mut(|file| move_past_links(file) && is_in_layers(&file.name));

        for (path, share) in &self.shares.by_path {
            if let Share::Link(target) = share
                && path.parent() == Some("/".as_ref())
            {
                files.push(GeneratedFile::link(path, target));
            }
        }
        // Every overlay has this layer.
        files.extend(overlaid(sections).map(GeneratedFile::folder));
        for file in &mut files {
            file.name = relative(&file.name).to_owned();
        }
        Ok(files)
    }

    /// Returns dpkg's list of packages, if the layers have one that the host's has moved on from.
    fn updated_status(&self, own: &str) -> Option<GeneratedFile> {
        if own.is_empty() {
            return None;
        }
        let info = Path::new(dpkg::INFO_FOLDER);
        let mut own_info = BTreeSet::new();
        for layer in self.layers.iter().filter(|layer| has_folder(layer, info)) {
            let entries = fs::read_dir(layer.join(relative(info))).ok()?.flatten();
            own_info.extend(entries.map(|entry| entry.file_name()));
        }
        let merged = dpkg::merge_status(own, &fs::read_to_string(dpkg::STATUS).ok()?, &own_info)?;
        Some(GeneratedFile::new(dpkg::STATUS, merged))
    }

    fn add_overlays(
        &self,
        sections: &[Parts],
        folder_layers: &[FolderLayer],
        own_files: Vec<GeneratedFile>,
        layout: &mut Layout,
    ) -> Result<()> {
        let own = layout.file_volume(own_files);
        let mut top_first = Vec::new();
        for path in self.layers.iter().rev().chain(folder_layers.iter().map(|layer| &layer.path)) {
            top_first.push(Layer { path, volume: layout.host_volume(path, Owner::State) });
        }
        let lower_at = |folder: &Path| -> Vec<_> {
            let with_folder = top_first.iter().filter(|layer| has_folder(layer.path, folder));
            let volumes = std::iter::once(&own).chain(with_folder.map(|layer| &layer.volume));
            volumes.map(|volume| volume.join(relative(folder))).collect()
        };

        let mut overlays = Vec::new();
        for (number, folder) in overlaid(sections).enumerate() {
            let mut lower = lower_at(folder);
            lower.push(layout.host_volume(folder, Owner::System));
            let mut upper = None;
            if self.access == Access::Write {
                upper = Some(self.writable.upper_for(folder, number)?);
            }
            overlays.push(layout.overlay_volume(folder, lower, upper));
        }
        // This comes last, because the kernel complains of a writable layer within one that is in use.
        let top = Path::new("/");
        let upper = self.writable.upper_for(top, overlays.len())?;
        let root = layout.overlay_volume(top, lower_at(top), Some(upper));

        layout.set_root(root, self.access);
        for (folder, overlay) in overlaid(sections).zip(overlays) {
            layout.attach_system(overlay, folder, self.access);
        }
        for folder in sections.iter().flat_map(|parts| &parts.bound) {
            let volume = layout.host_volume(folder, Owner::System);
            layout.attach(volume, folder, Access::Read);
        }
        Ok(())
    }
}

fn overlaid(sections: &[Parts]) -> impl Iterator<Item = &PathBuf> {
    sections.iter().flat_map(|parts| &parts.overlaid)
}

/// Says whether a layer has this folder, with no link on the way. overlayfs would follow one, out to
/// any folder of the host.
fn has_folder(layer: &Path, folder: &Path) -> bool {
    let mut path = layer.to_owned();
    relative(folder).iter().all(|name| {
        path.push(name);
        path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
    })
}

/// Renames a file to where the host's links on the way to it lead. Returns false if they lead nowhere.
fn move_past_links(file: &mut GeneratedFile) -> bool {
    let mut folders = file.name.ancestors().skip(1);
    let Some(existing) = folders.find(|folder| folder.symlink_metadata().is_ok()) else {
        return false;
    };
    let (Ok(real), Ok(rest)) = (existing.canonicalize(), file.name.strip_prefix(existing)) else {
        return false;
    };
    file.name = real.join(rest);
    true
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_cannot_lead_an_overlay_to_another_folder() {
        let layer = tempfile::tempdir().unwrap();
        fs::create_dir(layer.path().join("usr")).unwrap();
        for link in ["etc", "var"] {
            std::os::unix::fs::symlink(layer.path(), layer.path().join(link)).unwrap();
        }
        assert!(has_folder(layer.path(), "/usr".as_ref()));
        for folder in ["/etc", "/var/usr", "/opt"] {
            assert!(!has_folder(layer.path(), folder.as_ref()), "{folder}");
        }
    }
}
