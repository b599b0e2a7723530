//! Trees go through a sender and a receiver, and hostile steps through a receiver alone.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, MetadataExt, symlink},
    path::{Path, PathBuf},
};

use proptest::{prelude::*, test_runner::RngSeed};

use super::{
    step::{Attributes, MAX_DEPTH, Name, Step},
    *,
};
use crate::{
    PathSet, View,
    fs::folder::Folder,
    layers::format::{is_opaque, make_opaque, make_whiteout},
    remove_tree,
};

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn folder(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(&path).unwrap();
        path
    }

    fn mirror(&self, bytes: &[u8], is_afresh: bool, room: u64) -> io::Result<()> {
        let destination = Destination::Mirror { drafts: &self.folder("drafts"), is_afresh };
        let top = File::open(self.folder("mirror")).unwrap().into();
        Receiver::new(room).receive(&mut &*bytes, top, destination)
    }
}

fn send(tree: Tree<'_>, inventory: &mut Inventory) -> Vec<u8> {
    let mut bytes = Vec::new();
    send_tree(tree, inventory, Care::Still, &mut bytes).unwrap();
    bytes
}

fn describe(top: &Path) -> BTreeMap<PathBuf, String> {
    let mut described = BTreeMap::new();
    for entry in fs::read_dir(top).unwrap().flatten() {
        let path = entry.path();
        let metadata = entry.metadata().unwrap();
        let content = if metadata.is_dir() {
            let inner = describe(&path).into_iter();
            described.extend(
                inner.map(|(inner, text)| (Path::new(&entry.file_name()).join(inner), text)),
            );
            is_opaque(&Folder::open(&path).unwrap()).to_string()
        } else if metadata.is_file() {
            format!("{} {:?}", blake3::hash(&fs::read(&path).unwrap()), metadata.modified())
        } else {
            format!("{:?}", fs::read_link(&path).ok())
        };
        described.insert(entry.file_name().into(), format!("{:o} {content}", metadata.mode()));
    }
    described
}

/// Puts one kind of thing at one of a few paths, in place of whatever is in its way.
fn edit(top: &Path, place: usize, kind: u8, has_marks: bool) {
    let path = top.join(["a", "a/b", "a/b/c", "a/d", "e", "e/f"][place]);
    let parent = path.parent().unwrap();
    for folder in
        parent.ancestors().take_while(|folder| *folder != top).collect::<Vec<_>>().iter().rev()
    {
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            remove_tree(folder).unwrap();
            fs::create_dir(folder).unwrap();
        }
    }
    if kind < 3 && path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        let file = File::options().write(true).open(&path).unwrap();
        return file.write_all_at(&[kind; 20_000], u64::from(kind) * 30_000).unwrap();
    }
    remove_tree(&path).unwrap();
    match kind {
        0..3 => fs::write(&path, vec![kind; 40_000]).unwrap(),
        3 => symlink("../elsewhere", &path).unwrap(),
        4 => fs::create_dir(&path).unwrap(),
        5 if has_marks => {
            make_whiteout(&Folder::open(parent).unwrap(), path.file_name().unwrap()).unwrap()
        }
        6 if has_marks => {
            fs::create_dir(&path).unwrap();
            make_opaque(&Folder::open(&path).unwrap()).unwrap();
        }
        _ => {}
    }
}

fn rounds() -> impl Strategy<Value = Vec<(Vec<(usize, u8)>, bool)>> {
    let edits = prop::collection::vec((0..6_usize, 0..8_u8), 0..5);
    prop::collection::vec((edits, prop::bool::weighted(0.2)), 1..6)
}

fn hostile_step() -> impl Strategy<Value = Step> {
    let names = ["a", "b", "c", "..", ".", "", "../outside/canary", "a/canary", "/", "x\0"];
    let name = prop::sample::select(names.to_vec()).prop_map(|name| Name::listed(name.as_ref()));
    let length = prop::sample::select(vec![0, 1, 6, 1 << 20, u64::MAX]);
    (0..12_u8, name, any::<u32>(), length).prop_map(|(kind, name, mode, length)| {
        let attributes = Attributes { mode, modified: (length as i64, mode), owner: Vec::new() };
        match kind {
            0 | 1 => {
                Step::Enter { name, attributes, is_opaque: kind == 1, is_whole: mode % 2 == 0 }
            }
            2 => Step::Leave,
            3 | 4 => Step::File { name, attributes },
            5 => Step::Unchanged(length),
            6 => Step::Zeros(length),
            7 | 8 => Step::Close,
            9 => Step::Link { name, attributes, target: b"../outside".to_vec() },
            10 => Step::Whiteout(name),
            _ => Step::Remove(name),
        }
    })
}

fn encode(steps: impl IntoIterator<Item = Step>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for step in steps {
        step.write(&mut bytes).unwrap();
    }
    bytes
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn a_mirror_equals_its_source_after_any_edits(rounds in rounds()) {
        let scratch = Scratch::new();
        let source = scratch.folder("source");
        let mut inventory = Inventory::default();
        for (edits, is_afresh) in rounds {
            for (place, kind) in edits {
                edit(&source, place, kind, true);
            }
            if is_afresh {
                inventory = Inventory::default();
            }
            has_changed(Tree::Folder(&source), &mut inventory, Care::Still);
            scratch.mirror(&send(Tree::Folder(&source), &mut inventory), is_afresh, u64::MAX).unwrap();
            prop_assert_eq!(describe(&scratch.folder("mirror")), describe(&source));
            prop_assert!(!has_changed(Tree::Folder(&source), &mut inventory, Care::Still));
        }
    }

    #[test]
    fn a_stack_of_received_layers_and_its_stand_in_show_the_source(rounds in rounds()) {
        let scratch = Scratch::new();
        let source = scratch.folder("source/tree");
        let mut inventory = Inventory::default();
        let mut layers = Vec::new();
        for (edits, _) in rounds {
            for (place, kind) in edits {
                edit(&source, place, kind, false);
            }
            let bytes = send(Tree::Folder(&scratch.folder("source")), &mut inventory);
            let below = View::open(&layers).unwrap();
            let layer = scratch.folder(&format!("layer-{}", layers.len()));
            let mut receiver = Receiver::new(u64::MAX);
            let top = File::open(&layer).unwrap().into();
            receiver.receive(&mut &bytes[..], top, Destination::LayerOn(&below)).unwrap();
            layers.push(layer);

            let folder = scratch.folder("stand-in");
            let stand_in = StandIn::open(&folder, &View::open(&layers).unwrap(), "tree").unwrap();
            stand_in.refresh(&PathSet::everything()).unwrap();
            prop_assert_eq!(describe(&folder), describe(&source));
        }
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn no_steps_reach_outside_a_mirror(steps in prop::collection::vec(hostile_step(), 1..8)) {
        fuzzing::received_tree(&encode(steps), Scratch::new().0.path());
    }
}

#[test]
fn a_small_edit_of_a_large_file_sends_one_block() {
    let scratch = Scratch::new();
    let source = scratch.folder("source");
    fs::write(source.join("large"), vec![1; 1 << 20]).unwrap();
    let mut inventory = Inventory::default();
    send(Tree::Folder(&source), &mut inventory);

    File::options()
        .write(true)
        .open(source.join("large"))
        .unwrap()
        .write_all_at(b"x", 500_000)
        .unwrap();

    let sent = send(Tree::Folder(&source), &mut inventory).len();
    assert!((16_000..17_000).contains(&sent), "{sent}");
}

#[test]
fn what_is_not_a_name_too_deep_or_too_large_is_refused() {
    let attributes = || Attributes { mode: 0o700, ..Attributes::default() };
    let file =
        |name: &str| Step::File { name: Name::listed(name.as_ref()), attributes: attributes() };
    let enter = |_| Step::Enter {
        name: Name::listed("d".as_ref()),
        attributes: attributes(),
        is_opaque: false,
        is_whole: false,
    };
    for (bytes, cause) in [
        (encode([file("../escaped"), Step::Close, Step::End]), "not valid"),
        (encode([Step::Leave, file("escaped"), Step::Close, Step::End]), "out of order"),
        (encode((0..=MAX_DEPTH).map(enter)), "too deep"),
        (encode([file("large"), Step::Bytes(u32::MAX)]), "disk limit"),
        (encode([file("new"), Step::Unchanged(1), Step::Close, Step::End]), "half a file"),
    ] {
        let scratch = Scratch::new();
        let error = scratch.mirror(&bytes, false, 16 << 20).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!scratch.0.path().join("escaped").exists());
    }
}
