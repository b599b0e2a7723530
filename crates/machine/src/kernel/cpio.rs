//! Writes an archive in the "new ASCII" cpio format, which is what a kernel unpacks as it starts.

const FOLDER: u32 = 0o040_755;
const FILE: u32 = 0o100_755;
const CHARACTER_DEVICE: u32 = 0o020_600;
const NO_DEVICE: (u32, u32) = (0, 0);

/// An archive whose entries all belong to root.
#[derive(Default)]
pub(super) struct Archive {
    bytes: Vec<u8>,
    count: u32,
}

impl Archive {
    pub(super) fn add_folder(&mut self, name: &str) {
        self.add(name, FOLDER, NO_DEVICE, &[]);
    }

    pub(super) fn add_file(&mut self, name: &str, content: &[u8]) {
        self.add(name, FILE, NO_DEVICE, content);
    }

    /// Adds a character device, by its major and minor numbers.
    pub(super) fn add_device(&mut self, name: &str, numbers: (u32, u32)) {
        self.add(name, CHARACTER_DEVICE, numbers, &[]);
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        self.add("TRAILER!!!", 0, NO_DEVICE, &[]);
        self.bytes
    }

    fn add(&mut self, name: &str, mode: u32, (major, minor): (u32, u32), content: &[u8]) {
        self.count += 1;
        let (size, name_size) = (content.len() as u32, name.len() as u32 + 1);
        self.bytes.extend(b"070701");
        // The zeros are the owner, the group, the time, the file's own device and the checksum.
        for field in [self.count, mode, 0, 0, 1, 0, size, 0, 0, major, minor, name_size, 0] {
            self.bytes.extend(format!("{field:08x}").as_bytes());
        }
        for part in [format!("{name}\0").as_bytes(), content] {
            self.bytes.extend_from_slice(part);
            self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        }
    }
}
