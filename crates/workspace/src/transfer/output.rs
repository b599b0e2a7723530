//! Writes steps, and holds back those that matter only if something else follows.

use std::{
    fs::File,
    io::{self, Read, Write},
};

use rustix::fs;

use super::{
    inventory::{SentFile, Stamp, hash_block},
    source::pretended_owner,
    step::{Attributes, BLOCK_BYTES, Name, Step},
};

static ZEROS: [u8; BLOCK_BYTES] = [0; BLOCK_BYTES];

/// The stream to which a sender writes.
pub(super) struct Output<'a> {
    stream: &'a mut dyn Write,
    /// The steps that are written only if a change comes before they are taken back.
    held: Vec<Step>,
    /// Whether any step has been written.
    pub has_written: bool,
}

impl<'a> Output<'a> {
    pub(super) fn new(stream: &'a mut dyn Write) -> Self {
        Self { stream, held: Vec::new(), has_written: false }
    }

    /// Writes a step, after all that are held.
    pub(super) fn write(&mut self, step: Step) -> io::Result<()> {
        self.held.push(step);
        self.release()
    }

    /// Writes the steps that are held.
    pub(super) fn release(&mut self) -> io::Result<()> {
        self.has_written = true;
        for step in self.held.drain(..) {
            step.write(self.stream)?;
        }
        Ok(())
    }

    /// Holds the step that enters a folder, until something in it has to be sent.
    pub(super) fn enter(&mut self, step: Step) {
        self.held.push(step);
    }

    /// Leaves that folder, or takes back the step that entered it.
    pub(super) fn leave(&mut self) -> io::Result<()> {
        if self.held.pop().is_none() { self.write(Step::Leave) } else { Ok(()) }
    }

    pub(super) fn end(self) -> io::Result<bool> {
        Step::End.write(self.stream)?;
        self.stream.flush()?;
        Ok(self.has_written)
    }

    /// Sends the blocks of a file that differ from the `earlier` one's, unless nothing differs.
    pub(super) fn send_file(
        &mut self,
        name: &Name,
        file: &File,
        earlier: Option<&SentFile>,
    ) -> io::Result<SentFile> {
        let stat = fs::fstat(file)?;
        let attributes = Attributes::new(&stat, pretended_owner(file));
        let mut sent = SentFile { attributes, stamp: Stamp::new(&stat), blocks: Vec::new() };
        let held_before = self.held.len();
        self.held.push(Step::File { name: name.clone(), attributes: sent.attributes.clone() });

        // A file that keeps growing is cut off at the size that it had.
        let mut content = file.take(stat.st_size as u64);
        let mut block = Vec::with_capacity(BLOCK_BYTES);
        while (&mut content).take(BLOCK_BYTES as u64).read_to_end(&mut block)? > 0 {
            let hash = hash_block(&block);
            let earlier_hash = earlier.and_then(|earlier| earlier.blocks.get(sent.blocks.len()));
            self.add_block(&block, earlier_hash == Some(&hash))?;
            sent.blocks.push(hash);
            block.clear();
        }

        let is_same = earlier.is_some_and(|earlier| {
            earlier.attributes == sent.attributes && earlier.blocks == sent.blocks
        });
        if is_same {
            self.held.truncate(held_before);
        } else {
            self.write(Step::Close)?;
        }
        Ok(sent)
    }

    fn add_block(&mut self, block: &[u8], is_unchanged: bool) -> io::Result<()> {
        let length = block.len() as u64;
        let is_zeros = *block == ZEROS[..block.len()];
        match self.held.last_mut() {
            Some(Step::Zeros(run)) if is_zeros => *run += length,
            _ if is_zeros => self.held.push(Step::Zeros(length)),
            Some(Step::Unchanged(run)) if is_unchanged => *run += length,
            _ if is_unchanged => self.held.push(Step::Unchanged(length)),
            _ => {
                self.write(Step::Bytes(block.len() as u32))?;
                self.stream.write_all(block)?;
            }
        }
        Ok(())
    }
}
