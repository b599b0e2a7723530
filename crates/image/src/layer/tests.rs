use std::{
    fs,
    io::{self, Read, Write},
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

use tar::EntryType;
use tempfile::TempDir;

use super::{RootView, Tree, copy_layer, decompress, fit, unpack};
use crate::{
    limits::Budget,
    testing::{archive, describe, entry},
};

/// Layers in a scratch folder.
struct Stack {
    scratch: TempDir,
    layers: Vec<PathBuf>,
    budget: Budget,
}

impl Stack {
    fn new() -> Self {
        Self {
            scratch: tempfile::tempdir().unwrap(),
            layers: Vec::new(),
            budget: Budget::default(),
        }
    }

    fn of(archives: &[&str]) -> io::Result<Self> {
        let mut stack = Self::new();
        for words in archives {
            stack.add(&archive(words)[..])?;
        }
        Ok(stack)
    }

    fn add(&mut self, archive: impl Read) -> io::Result<()> {
        let path = self.scratch.path().join(self.layers.len().to_string());
        fs::create_dir(&path)?;
        let mut tree = Tree::new(&path, &self.budget)?;
        unpack(decompress(archive)?, &mut tree)?;
        fit(tree, &self.layers)?;
        self.layers.push(path);
        Ok(())
    }

    fn shown(&self) -> String {
        describe(&RootView::open(&self.layers).unwrap())
    }
}

#[track_caller]
fn assert_shows(archives: &[&str], expected: &str) {
    assert_eq!(Stack::of(archives).unwrap().shown(), expected, "{archives:?}");
}

#[track_caller]
fn assert_refused(archive: impl Read, cause: &str) {
    let error = Stack::new().add(archive).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_whiteout_hides_only_what_lies_below() {
    let below = "a/b=1 a/c=2 d=3";
    assert_shows(&[below, "a/.wh.b .wh.d .wh.never"], "a/c=2");
    assert_shows(&[below, "a/e=4 a/.wh..wh..opq"], "a/e=4 d=3");
    assert_shows(&[below, ".wh.a a/e=4"], "a/e=4 d=3");
    assert_shows(&[below, "a/e=4 .wh.a d=5 .wh.d"], "a/e=4 d=5");
    assert_shows(&[below, "a=5 a/ a/e=4"], "a/e=4 d=3");
    assert_shows(&[below, "a/e=4 .wh..wh..opq .wh..wh.plnk/1=x"], "a/e=4");
}

#[test]
fn a_later_entry_takes_the_place_of_an_earlier_one() {
    assert_shows(&["./ a=1 a=2 b/c=1 b=3 d->a d=4 e->b e/ /f/./g/../h=5"], "a=2 b=3 d=4 e/ f/h=5");
    assert_shows(&["a=1 b=>a a=2 c=3 c=>c"], "a=2 b=1 c=3");
}

#[test]
fn a_folder_with_no_entry_follows_a_link_and_keeps_its_mode() {
    let below = "bin->usr/bin usr/bin/old=1 usr/bin/gone=2 tmp/#1777 up->../../bin";
    assert_shows(
        &[below, "bin/new=3 bin/.wh.gone bin/sub/#750 up/far=4 tmp/x=5"],
        "bin->/usr/bin tmp/#1777 tmp/x=5 up->/usr/bin usr/bin/far=4 usr/bin/new=3 usr/bin/old=1 usr/bin/sub/#750",
    );
    assert_shows(&["a->/b b/c->/d", "a/c/e=1"], "a->/b b/c->/d d/e=1");
    assert_shows(&["a->/b/c a/d=1"], "a->/b/c b/c/d=1");
    // An entry of its own, or a whiteout, takes the link's place.
    assert_shows(&["a->b b/c=1", "a/ a/d=2"], "a/d=2 b/c=1");
    assert_shows(&["x/a->b", "x/.wh..wh..opq x/a/d=2"], "x/a/d=2");
}

#[test]
fn a_hard_link_may_lead_to_a_lower_layer() {
    let stack =
        Stack::of(&["bin->usr/bin usr/bin/a=1", "bin/b=>bin/a c=>bin/b d=>bin/a d=2"]).unwrap();
    assert_eq!(stack.shown(), "bin->/usr/bin c=1 d=2 usr/bin/a=1 usr/bin/b=1");
    assert_eq!(stack.layers[1].join("c").metadata().unwrap().nlink(), 3);
    assert!(Stack::of(&["a=1", ".wh.a", "b=>a"]).is_err());
    assert!(Stack::of(&["a=1", ".wh.a b=>a"]).is_err());
}

#[test]
fn the_owner_can_read_everything_and_nothing_is_set_id_or_a_device() {
    let mut stack = Stack::of(&["a=1#6755 b=2#0 c/#2000 c/d=3#111 null=4"]).unwrap();
    let special = [EntryType::Char, EntryType::Block, EntryType::Fifo];
    stack.add(&special.map(|kind| entry(kind, "null", 0o666, b"")).concat()[..]).unwrap();
    assert_eq!(stack.shown(), "a=1 b=2#400 c/#700 c/d=3#511");
    assert_eq!(stack.layers[0].join("c").metadata().unwrap().mtime(), 1000);
}

#[test]
fn an_archive_cannot_set_overlayfs_s_attributes() {
    let mut stack = Stack::of(&["a/b=1"]).unwrap();
    let attributes = entry(EntryType::XHeader, "x", 0, b"38 SCHILY.xattr.user.overlay.opaque=y\n");
    stack.add(&[attributes, archive("a/")].concat()[..]).unwrap();
    assert_eq!(stack.shown(), "a/b=1");
}

#[test]
fn a_malformed_archive_is_refused() {
    for (words, cause) in [
        ("a/../../b", "leads out of it"),
        ("a/.wh..", "names no file"),
        ("a/.wh...", "names no file"),
        ("a->b b->a a/c", "have no end"),
        ("a=1 a/b", "beneath a file"),
        ("a/ b=>a", "no file of the image"),
        ("a=>/", "no file of the image"),
        ("a->", "has no target"),
    ] {
        assert_refused(&archive(words)[..], cause);
    }
    assert_refused(&archive("a=12345")[..514], "ends in the middle of a");
    assert_refused(&b"\xfd7zXZ\0"[..], "xz");
    // Only the padding is missing.
    Stack::new().add(&archive("a=12345")[..517]).unwrap();
}

#[test]
fn an_archive_past_a_limit_is_refused_before_it_is_read() {
    let long_name = |name: &str| {
        [entry(EntryType::GNULongName, "x", 0, name.as_bytes()), archive("a=1")].concat()
    };
    assert_refused(&long_name(&"a/".repeat(200))[..], "folders deep");
    assert_refused(&long_name(&"a".repeat(5000))[..], "more than 4095 bytes");
    let endless = |kind| {
        let mut header = tar::Header::new_gnu();
        header.set_path("a").unwrap();
        header.set_entry_type(kind);
        header.set_size(1 << 40);
        header.set_cksum();
        io::Cursor::new(*header.as_bytes()).chain(io::repeat(b'a'))
    };
    assert_refused(endless(EntryType::GNULongName), "1MiB of headers");
    assert_refused(endless(EntryType::Regular), "more than 64GiB");

    let within =
        |budget, archive: &mut dyn Read| Stack { budget, ..Stack::new() }.add(archive).is_ok();
    assert!(within(Budget::new(1 << 20, 3), &mut &archive("a/b/c")[..]));
    assert!(!within(Budget::new(1 << 20, 3), &mut &archive("a/b/c/d")[..]));
    assert!(!within(Budget::new(1 << 20, 3), &mut io::repeat(0)));
}

#[test]
fn gzip_and_zstd_may_come_in_several_parts() {
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let skipped = b"\x50\x2a\x4d\x18\x01\0\0\0x".to_vec();
    let mut stack = Stack::new();
    stack.add(&[gzip(&archive("a=1")), gzip(&archive("b=2"))].concat()[..]).unwrap();
    stack
        .add(&[skipped.clone(), zstd(&archive("c=3")), zstd(&archive("d=4")), skipped].concat()[..])
        .unwrap();
    assert_eq!(stack.shown(), "a=1 b=2 c=3 d=4");
}

#[test]
fn a_copy_of_a_sandbox_s_layer_hides_the_same_and_is_safe() {
    let mut stack =
        Stack::of(&["a/b=1 c=2 pipe=3", "a/.wh..wh..opq a/d=4 .wh.c e->/a locked/f=5"]).unwrap();
    let upper = stack.layers.pop().unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, upper.join("pipe"), rustix::fs::Mode::RUSR).unwrap();
    for (path, mode) in [("a/d", 0o4755), ("locked/f", 0), ("locked", 0)] {
        rustix::fs::chmod(upper.join(path), rustix::fs::Mode::from_raw_mode(mode)).unwrap();
    }
    let copy = stack.scratch.path().join("copy");
    fs::create_dir(&copy).unwrap();
    copy_layer(&upper, &copy, &stack.budget).unwrap();
    stack.layers.push(copy);
    assert_eq!(stack.shown(), "a/d=4 e->/a locked/#700 locked/f=5#400");
    workspace::remove_tree(&upper).unwrap();
}
