use std::{collections::HashSet, fs, path::Path};

use common::Error;

use super::{LayerKey, Store};
use crate::testing::{archive, describe};

fn key(name: &str) -> LayerKey {
    LayerKey::derive("test", &[], &[name.as_bytes()])
}

fn open(scratch: &Path, state: &str) -> Store {
    fs::create_dir_all(scratch.join(state)).unwrap();
    Store::open(&scratch.join("store"), &scratch.join(state)).unwrap()
}

#[test]
fn a_key_tells_where_each_input_ends() {
    let derive = |inputs: &[&[u8]]| LayerKey::derive("test", &[], inputs);
    assert_ne!(derive(&[b"ab", b"c"]), derive(&[b"a", b"bc"]));
    assert_eq!(key("a").to_string().parse(), Ok(key("a")));
    assert!("../a".parse::<LayerKey>().is_err());
}

#[test]
fn a_layer_stays_while_it_is_pinned_or_any_state_folder_names_it() {
    let scratch = tempfile::tempdir().unwrap();
    let maker = open(scratch.path(), "other state");
    let drafts = ["pinned", "named", "unused"].map(|name| (key(name), maker.draft().unwrap()));
    maker.commit_all(drafts.into()).unwrap();
    maker.remember(key("name"), vec![key("unused")], 7).unwrap();
    // Of two that make one layer, the first wins.
    maker.add_archive(key("pinned"), &[], &archive("late=1")[..]).unwrap();
    assert_eq!(describe(&maker.view(&[key("pinned")]).unwrap()), "");
    assert_eq!(maker.recall(key("name")), Ok(Some(7)));
    drop(maker);

    let user = open(scratch.path(), "state");
    assert!(user.find(key("pinned")).unwrap());
    let draft = user.draft().unwrap();
    let abandoned = draft.path().with_file_name("abandoned");
    fs::create_dir(&abandoned).unwrap();

    let collector = open(scratch.path(), "state");
    assert!(collector.free_unused(|_| Err(Error::new("a record is damaged"))).is_err());
    let needed_by =
        |state: &Path| Ok(HashSet::from_iter(state.ends_with("other state").then(|| key("named"))));
    assert_eq!(collector.free_unused(needed_by).unwrap().layers, 1);
    let exists = ["pinned", "named", "unused"].map(|name| collector.path(key(name)).exists());
    assert_eq!(exists, [true, true, false]);
    assert!(draft.path().exists() && !abandoned.exists());
    assert_eq!(collector.recall::<u32>(key("name")), Ok(None));

    fs::remove_dir(scratch.path().join("other state")).unwrap();
    drop(user);
    assert_eq!(collector.free_unused(needed_by).unwrap().layers, 2);
}
