//! Where the overlay differs from an ordinary file system, it does as the manual says.

use crate::world::{World, python};

#[test]
fn apply_says_which_hard_links_it_breaks() {
    let w = World::ordinary();
    w.write("first", "old\n");
    w.write("alone", "old\n");
    w.write("far", "old\n");
    w.sh("mkdir deep; ln first deep/second; ln far ~/elsewhere").ok();
    assert_eq!(w.run("", "echo new | tee first alone >far; cat deep/second").ok(), "old");
    let applied = w.sh("cofferdam apply");
    applied
        .says("first was a hard link to deep/second")
        .says("far was a hard link to a file elsewhere");
    assert!(!applied.stderr.contains("alone"), "{applied:?}");
    assert_eq!(w.sh("cat first deep/second ~/elsewhere").ok(), "new\nold\nold");
    w.sh("cofferdam undo; test first -ef deep/second").ok();
}

#[test]
fn a_link_made_inside_shares_content_and_a_fresh_copy_also_its_number() {
    let w = World::ordinary();
    w.write("old", "one\n");
    w.write("other", "one\n");
    let script = "ln old new; echo two >>new; cat old
        cp -p other copy; mv copy other; ln other again; test other -ef again";
    assert_eq!(w.run("", script).ok(), "one\ntwo");
}

#[test]
fn a_watch_follows_a_folder_that_has_been_renamed_once_before() {
    let w = World::ordinary();
    w.write("folder/file", "old");
    let watch = python(
        "import ctypes, os
libc = ctypes.CDLL(None); watcher = libc.inotify_init1(os.O_NONBLOCK); libc.inotify_add_watch(watcher, b'folder', 2)
os.rename('folder', 'moved'); open('moved/file', 'w').close()
assert b'file' in os.read(watcher, 4096)",
    );
    w.run("", &format!("mv folder other; mv other folder; {watch}")).ok();
}
