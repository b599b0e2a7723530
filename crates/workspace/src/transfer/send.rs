//! Compares a tree with an inventory, and sends what differs.
//!
//! An entry of the inventory changes only once its steps have been written. So a walk that fails at
//! its first step leaves the inventory true, which is how [`has_changed`] works.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::ffi::OsStringExt,
};

use rustix::fs::{FileType, Stat};

use super::{
    inventory::{Entries, Inventory, Sent, Stamp},
    output::Output,
    source::{Source, Tree},
    step::{Attributes, MAX_DEPTH, Name, Step},
};
use crate::fs::{entry::file_type, folder::Folder};

/// How far a sender can rely on a tree to keep still.
#[derive(Clone, Copy)]
pub enum Care {
    /// Nothing writes to it meanwhile.
    Still,
    /// The same, and every file is read again, since a write through a mapping may keep its stamp.
    Thorough,
    /// Programs are writing to it. What vanishes, or `is_being_written`, is left for the next time.
    Changing {
        /// Says whether a program has this file open for writing.
        is_being_written: fn(&File) -> bool,
    },
}

/// Sends what differs between a tree and its inventory, and brings that up to date. Returns whether
/// anything did. After an error, the inventory no longer says what the other side has.
pub fn send_tree(
    tree: Tree<'_>,
    inventory: &mut Inventory,
    care: Care,
    stream: &mut dyn Write,
) -> io::Result<bool> {
    let mut sender = Sender { output: Output::new(stream), care };
    sender.send_entries(&tree.open()?, &mut inventory.top, 0)?;
    sender.output.end()
}

/// Says whether [`send_tree`] would send anything, or fail.
pub fn has_changed(tree: Tree<'_>, inventory: &mut Inventory, care: Care) -> bool {
    let mut no_room: &mut [u8] = &mut [];
    let mut sender = Sender { output: Output::new(&mut no_room), care };
    tree.open().and_then(|top| sender.send_entries(&top, &mut inventory.top, 0)).is_err()
}

struct Sender<'a> {
    output: Output<'a>,
    care: Care,
}

impl Sender<'_> {
    fn send_entries(
        &mut self,
        source: &Source,
        sent: &mut Entries,
        depth: usize,
    ) -> io::Result<()> {
        let names = if depth < MAX_DEPTH { source.names()? } else { Vec::new() };
        let mut present = Vec::new();
        for listed in &names {
            let Some((folder, stat)) = source.locate(listed)? else { continue };
            let name = Name::listed(listed);
            match file_type(&stat) {
                FileType::Directory => self.send_folder(source, &name, &stat, sent, depth)?,
                FileType::RegularFile => self.send_file(folder, &name, &stat, sent)?,
                FileType::Symlink => self.send_link(folder, &name, &stat, sent)?,
                // A pipe or socket is left out, but like a whiteout it hides what lies below.
                _ => self.send_whiteout(&name, sent)?,
            }
            present.push(name);
        }

        let gone = sent.keys().filter(|name| present.binary_search(name).is_err());
        for name in gone.cloned().collect::<Vec<_>>() {
            self.output.write(Step::Remove(name.clone()))?;
            sent.remove(&name);
        }
        Ok(())
    }

    fn send_folder(
        &mut self,
        parent: &Source,
        name: &Name,
        stat: &Stat,
        sent: &mut Entries,
        depth: usize,
    ) -> io::Result<()> {
        let Some(source) = self.unless_vanished(parent.child(name.as_os_str()))? else {
            return Ok(());
        };
        let attributes = Attributes::new(stat, source.owner());
        let is_opaque = source.is_opaque();
        let (is_whole, is_same) = match sent.get(name) {
            Some(Sent::Folder { attributes: earlier, is_opaque: was_opaque, .. }) => {
                (false, *earlier == attributes && *was_opaque == is_opaque)
            }
            _ => (true, false),
        };
        let step =
            Step::Enter { name: name.clone(), attributes: attributes.clone(), is_opaque, is_whole };
        self.output.enter(step);
        if !is_same {
            self.output.release()?;
        }

        let mut entries = match sent.remove(name) {
            Some(Sent::Folder { entries, .. }) => entries,
            _ => Entries::new(),
        };
        let outcome = self.send_entries(&source, &mut entries, depth + 1);
        sent.insert(name.clone(), Sent::Folder { attributes, is_opaque, entries });
        outcome?;
        self.output.leave()
    }

    fn send_file(
        &mut self,
        folder: &Folder,
        name: &Name,
        stat: &Stat,
        sent: &mut Entries,
    ) -> io::Result<()> {
        let earlier = match sent.get(name) {
            Some(Sent::File(earlier)) => Some(earlier),
            _ => None,
        };
        let stamp = earlier.and_then(|earlier| earlier.stamp);
        if stamp.is_some() && stamp == Stamp::new(stat) && !matches!(self.care, Care::Thorough) {
            return Ok(());
        }
        let Some(file) = self.unless_vanished(folder.unlocked_file(name.as_os_str()))? else {
            return Ok(());
        };
        if matches!(self.care, Care::Changing { is_being_written } if is_being_written(&file)) {
            return Ok(());
        }
        let sent_file = self.output.send_file(name, &file, earlier)?;
        sent.insert(name.clone(), Sent::File(sent_file));
        Ok(())
    }

    fn send_link(
        &mut self,
        folder: &Folder,
        name: &Name,
        stat: &Stat,
        sent: &mut Entries,
    ) -> io::Result<()> {
        let Some(target) = self.unless_vanished(folder.link_target(name.as_os_str()))? else {
            return Ok(());
        };
        let target = target.into_vec();
        let attributes = Attributes::new(stat, Vec::new());
        if let Some(Sent::Link { attributes: earlier, target: earlier_target }) = sent.get(name)
            && *earlier == attributes
            && *earlier_target == target
        {
            return Ok(());
        }
        let step = Step::Link {
            name: name.clone(),
            attributes: attributes.clone(),
            target: target.clone(),
        };
        self.output.write(step)?;
        sent.insert(name.clone(), Sent::Link { attributes, target });
        Ok(())
    }

    fn send_whiteout(&mut self, name: &Name, sent: &mut Entries) -> io::Result<()> {
        if !matches!(sent.get(name), Some(Sent::Whiteout)) {
            self.output.write(Step::Whiteout(name.clone()))?;
            sent.insert(name.clone(), Sent::Whiteout);
        }
        Ok(())
    }

    /// In a tree that is changing, an entry may have gone or been replaced since it was listed.
    fn unless_vanished<T>(&self, opened: io::Result<T>) -> io::Result<Option<T>> {
        match self.care {
            Care::Changing { .. } => Ok(opened.ok()),
            Care::Still | Care::Thorough => opened.map(Some),
        }
    }
}
