//! Reads what a program or library needs, and edits where it looks for that.
//!
//! Each edit overwrites a few bytes and moves nothing, because some programs find their own payload
//! by its offset in the file.

use std::{
    ffi::OsString,
    fs::File,
    os::unix::{ffi::OsStringExt, fs::FileExt},
    path::{Path, PathBuf},
};

/// The magic number, 64 bits, little-endian.
const IDENTITY: &[u8] = b"\x7fELF\x02\x01";
#[cfg(target_arch = "x86_64")]
const MACHINE: u16 = 62;
#[cfg(target_arch = "aarch64")]
const MACHINE: u16 = 183;

const HEADER_BYTES: usize = 64;
const SEGMENT_BYTES: usize = 56;
const ENTRY_BYTES: usize = 16;
const MAX_DYNAMIC_BYTES: u64 = 64 << 10;
const MAX_STRING_BYTES: usize = 4096;

const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_INTERP: u32 = 3;
const DT_NULL: u64 = 0;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
/// Folders that are searched first, also for the libraries of libraries.
const DT_RPATH: u64 = 15;
/// A slot for debuggers, which a program runs without. In a library it means nothing.
const DT_DEBUG: u64 = 21;
/// Folders that are searched for one file's own libraries. It turns off every `DT_RPATH`.
const DT_RUNPATH: u64 = 29;

/// Bytes to write over a file's, at an offset.
pub struct Edit {
    /// Where in the file they go.
    pub offset: u64,
    /// The new bytes.
    pub bytes: Vec<u8>,
}

/// A program or library for this machine.
#[derive(Default)]
pub struct Elf {
    /// The path of its loader. A static program and most libraries have none.
    pub loader: Option<PathBuf>,
    /// The names of its libraries.
    pub needed: Vec<OsString>,
    /// The folders that it names for those. `$ORIGIN` in one stands for its own.
    pub(crate) search_folders: Vec<String>,
    loader_segment: Option<Segment>,
    entries: Vec<Entry>,
}

/// A part of the file, as a program header describes it.
#[derive(Clone, Copy)]
struct Segment {
    kind: u32,
    offset: u64,
    address: u64,
    size: u64,
}

/// One entry of the dynamic section.
#[derive(Clone, Copy)]
struct Entry {
    offset: u64,
    tag: u64,
    value: u64,
}

impl Elf {
    /// Reads a file's headers. Returns `None` unless it is an ELF file for this machine.
    pub fn read(path: &Path) -> Option<Self> {
        if !path.is_file() {
            return None;
        }
        let file = File::open(path).ok()?;
        let segments = read_segments(&file)?;
        let segment = |kind| segments.iter().find(|segment| segment.kind == kind).copied();
        let mut elf = Self { loader_segment: segment(PT_INTERP), ..Self::default() };
        if let Some(segment) = elf.loader_segment {
            elf.loader = Some(read_string(&file, segment.offset)?.into());
        }
        let Some(dynamic) = segment(PT_DYNAMIC) else { return Some(elf) };
        elf.entries = read_entries(&file, dynamic)?;
        let Some(strings) = elf.entry(DT_STRTAB) else { return Some(elf) };
        let strings = offset_of(&segments, strings.value)?;
        for entry in &elf.entries {
            let text = || read_string(&file, strings.wrapping_add(entry.value));
            match entry.tag {
                DT_NEEDED => elf.needed.push(text()?),
                DT_RPATH | DT_RUNPATH => {
                    elf.search_folders
                        .extend(text()?.to_string_lossy().split(':').map(String::from));
                }
                _ => {}
            }
        }
        Some(elf)
    }

    /// Returns the edits that make a program use the loader `FOLDER/ld`, and look in `folder` for every
    /// library. Returns `None` if it has no room for that.
    pub fn edits_to_use(&self, folder: &str) -> Option<Vec<Edit>> {
        let segment = self.loader_segment?;
        let loader = format!("{folder}/ld\0");
        // The kernel reads the loader's path up to the first NUL, which leaves room behind it.
        let mut bytes = format!("{loader}{folder}\0").into_bytes();
        if bytes.len() as u64 > segment.size {
            return None;
        }
        bytes.resize(usize::try_from(segment.size).ok()?, 0);

        let spare = [DT_RPATH, DT_RUNPATH, DT_DEBUG].into_iter().find_map(|tag| self.entry(tag))?;
        // The loader adds this to the string table's address, and does not mind where it leads.
        let address = segment.address.wrapping_add(loader.len() as u64);
        let value = address.wrapping_sub(self.entry(DT_STRTAB)?.value);
        let mut edits = self.edits_to_forget_folders();
        edits.push(Edit { offset: segment.offset, bytes });
        edits.push(Entry { tag: DT_RPATH, value, ..spare }.as_edit());
        Some(edits)
    }

    /// Returns the edits that make a library look only where its program does.
    pub fn edits_to_forget_folders(&self) -> Vec<Edit> {
        let paths = self.entries.iter().filter(|entry| [DT_RPATH, DT_RUNPATH].contains(&entry.tag));
        paths.map(|entry| Entry { tag: DT_DEBUG, value: 0, ..*entry }.as_edit()).collect()
    }

    /// Returns the edit that makes a library look where its program does, after its own folders.
    /// Returns `None` if it does so already.
    pub fn edit_to_inherit_folders(&self) -> Option<Edit> {
        Some(Entry { tag: DT_RPATH, ..self.entry(DT_RUNPATH)? }.as_edit())
    }

    fn entry(&self, tag: u64) -> Option<Entry> {
        self.entries.iter().find(|entry| entry.tag == tag).copied()
    }
}

impl Entry {
    fn as_edit(self) -> Edit {
        Edit {
            offset: self.offset,
            bytes: [self.tag.to_le_bytes(), self.value.to_le_bytes()].concat(),
        }
    }
}

fn read_segments(file: &File) -> Option<Vec<Segment>> {
    let header = read_bytes(file, 0, HEADER_BYTES)?;
    if !header.starts_with(IDENTITY) || u16::from_le_bytes(field(&header, 18)) != MACHINE {
        return None;
    }
    let start = u64::from_le_bytes(field(&header, 32));
    let count = usize::from(u16::from_le_bytes(field(&header, 56)));
    let table = read_bytes(file, start, count * SEGMENT_BYTES)?;
    let parse = |bytes: &[u8]| Segment {
        kind: u32::from_le_bytes(field(bytes, 0)),
        offset: u64::from_le_bytes(field(bytes, 8)),
        address: u64::from_le_bytes(field(bytes, 16)),
        size: u64::from_le_bytes(field(bytes, 32)),
    };
    Some(table.chunks_exact(SEGMENT_BYTES).map(parse).collect())
}

fn read_entries(file: &File, dynamic: Segment) -> Option<Vec<Entry>> {
    let table = read_bytes(file, dynamic.offset, dynamic.size.min(MAX_DYNAMIC_BYTES) as usize)?;
    let parse = |(index, bytes): (usize, &[u8])| Entry {
        offset: dynamic.offset + (index * ENTRY_BYTES) as u64,
        tag: u64::from_le_bytes(field(bytes, 0)),
        value: u64::from_le_bytes(field(bytes, 8)),
    };
    let entries = table.chunks_exact(ENTRY_BYTES).enumerate().map(parse);
    Some(entries.take_while(|entry| entry.tag != DT_NULL).collect())
}

/// Returns where in the file the bytes are that are loaded at `address`.
fn offset_of(segments: &[Segment], address: u64) -> Option<u64> {
    segments.iter().filter(|segment| segment.kind == PT_LOAD).find_map(|segment| {
        let within =
            address.checked_sub(segment.address).filter(|within| *within < segment.size)?;
        segment.offset.checked_add(within)
    })
}

fn read_bytes(file: &File, offset: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, offset).ok()?;
    Some(bytes)
}

fn read_string(file: &File, offset: u64) -> Option<OsString> {
    let mut bytes = vec![0; MAX_STRING_BYTES];
    let count = file.read_at(&mut bytes, offset).ok()?;
    let end = bytes[..count].iter().position(|byte| *byte == 0)?;
    bytes.truncate(end);
    Some(OsString::from_vec(bytes))
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[offset + index])
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn an_edited_program_names_the_new_loader_and_folder_and_keeps_its_size() {
        let original = Elf::read("/bin/sh".as_ref()).unwrap();
        assert!(original.edits_to_use("/a/folder/with/a/long/name").is_none());

        let mut bytes = fs::read("/bin/sh").unwrap();
        for edit in original.edits_to_use("/.host/a/0").unwrap() {
            bytes[edit.offset as usize..][..edit.bytes.len()].copy_from_slice(&edit.bytes);
        }
        let copy = tempfile::NamedTempFile::new().unwrap();
        fs::write(&copy, &bytes).unwrap();
        let edited = Elf::read(copy.path()).unwrap();
        assert_eq!(edited.loader.unwrap(), Path::new("/.host/a/0/ld"));
        assert_eq!(edited.search_folders, ["/.host/a/0"]);
        assert_eq!(edited.needed, original.needed);

        for length in [0, 10, HEADER_BYTES, 200, 2000] {
            fs::write(&copy, &bytes[..length]).unwrap();
            assert!(Elf::read(copy.path()).is_none(), "cut to {length} bytes");
        }
    }
}
