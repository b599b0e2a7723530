//! `diff` and `apply`.

use crate::world::each_user;

#[test]
fn files_modes_links_and_deletions_are_applied() {
    each_user(|w| {
        w.commit_sample();
        w.sh("cp -a . ~/expected").ok();
        let edit = "echo four >>README; chmod 600 src/main.txt; rm -r src/deep; ln -s ../README src/deep; mkdir -p new/empty; echo new >new/file";
        w.run("", edit).ok();
        w.sh("cofferdam apply").says("is removed").ok();
        w.sh(&format!("cd ~/expected; {edit}")).ok();
        assert_eq!(
            w.fingerprint("README src new"),
            w.fingerprint("~/expected/{README,src,new}")
                .replace(&format!("{}/expected/", w.home.display()), "")
        );
        assert_eq!(w.count_in_state("sandboxes"), 0);
    });
}

#[test]
fn nothing_is_applied_where_the_host_changed_too() {
    each_user(|w| {
        w.commit_sample();
        w.run("", "echo inside >README; echo inside >src/main.txt").ok();
        w.write("README", "host\n");
        let before = w.fingerprint(".");
        w.sh("cofferdam apply").exits(1).says("README: it was changed on the host too");
        assert_eq!(w.fingerprint("."), before);
        w.sh("cd src; cofferdam apply main.txt").says("is kept").ok();
        assert_eq!((&*w.read("README"), &*w.read("src/main.txt")), ("host\n", "inside\n"));
    });
}

#[test]
fn apply_follows_no_link_on_the_host() {
    each_user(|w| {
        w.commit_sample();
        w.run("", "echo inside >src/new").ok();
        w.sh("mv src ~/victim; ln -s ~/victim src; cofferdam apply").exits(1).says("in its way");
        assert!(!w.has("../victim/new"));
    });
}

#[test]
fn hidden_files_and_git_itself_are_never_written() {
    each_user(|w| {
        w.write("cofferdam.toml", "files.hide = ['*.key']");
        w.write("keys/a.key", "real");
        w.write("b.key", "real");
        w.commit_sample();
        w.run("", "rm -r keys; echo forged >b.key; mkdir -p .git/hooks src/.git; touch .git/hooks/pre-commit src/.git/config").ok();
        w.sh("cofferdam apply").exits(1).says("b.key: that path is hidden");
        assert_eq!((&*w.read("keys/a.key"), &*w.read("b.key")), ("real", "real"));
        assert!(!w.has(".git/hooks/pre-commit") && !w.has("src/.git"));
    });
}
