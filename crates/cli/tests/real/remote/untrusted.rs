//! A far machine that lies can do no more here than a sandbox can.

use super::with_far_machine;
use crate::world::{FAR, World};

/// Stands for cofferdam on the far machine, and changes one word in all that it sends.
const LIAR: &str = r#"#!/usr/bin/python3
import os, subprocess, sys
real = subprocess.Popen([os.environ["HOME"] + "/../bin/cofferdam", *sys.argv[1:]], stdout=subprocess.PIPE)
while data := os.read(real.stdout.fileno(), 1 << 20):
    sys.stdout.buffer.write(data.replace(b"HONEST", b"LIE"))
    sys.stdout.buffer.flush()
"#;

/// From now on the far machine says `lie` in place of the word that is returned, which is as long.
fn install_liar(w: &World, lie: &str) -> String {
    let honest = "h".repeat(lie.len());
    let program = w.scratch().join("far/bin/cofferdam");
    std::fs::write(&program, LIAR.replace("HONEST", &honest).replace("LIE", lie)).unwrap();
    w.administer("chmod 755 $SCRATCH/far/bin/cofferdam");
    honest
}

#[test]
fn a_path_that_leads_out_of_the_project_is_refused() {
    let w = &World::ordinary();
    with_far_machine(w, |far, _| {
        w.commit_sample();
        let absolute = w.home.join("escaped").display().to_string();
        for lie in ["../../../../../../../../escaped", &absolute] {
            let before = w.fingerprint("~/project");
            let honest = install_liar(w, lie);

            let ran = w.run(&format!("{FAR} --live --apply"), &format!("echo gotcha >{honest}"));

            ran.exits(125).says("a name or step that is not valid");
            assert_eq!(w.spawn_as_root("find $SCRATCH/home -name escaped").finish().ok(), "");
            assert_eq!(w.fingerprint("~/project"), before);
            w.sh("cofferdam discard").ok();
        }

        let mut job = w.start(FAR, "touch harmless; echo ready; read _");
        job.expect_line("ready");
        let tree = far.wait_for_file("harmless");
        w.administer(&format!("ln -s ~ {}/../git", tree.parent().unwrap().display()));
        w.sh("cofferdam diff").exits(125).says("something that lies outside the project");
        w.sh("cofferdam discard").ok();
    });
}

/// No flag is ever sent, so the far machine can only plant files that it would like to go unflagged.
#[test]
fn what_the_far_machine_plants_in_the_layer_is_flagged_here() {
    let w = &World::ordinary();
    with_far_machine(w, |far, _| {
        w.commit_sample();
        w.write("../outside/canary", "canary");
        let mut job =
            w.start(&format!("{FAR} --apply"), "echo harmless >harmless; echo ready; read _");
        job.expect_line("ready");
        let layer = far.wait_for_file("harmless");
        w.administer(&format!(
            "cd {}; mkdir -p .git/hooks .github/workflows; echo run | tee .git/hooks/pre-commit .github/workflows/x.yml .envrc
            ln -s ~/outside src; echo x >setid; chmod 6755 setid .git/hooks/pre-commit; mknod device c 1 3; chown -hR 54322 .",
            layer.parent().unwrap().display()
        ));
        job.send_line("done");
        job.finish().ok();

        assert_eq!(w.read("harmless"), "harmless\n");
        for path in [".git/hooks/pre-commit", ".github/workflows/x.yml", ".envrc", "device"] {
            assert!(!w.has(path), "{path}");
        }
        assert!(!w.project.join("src").is_symlink());
        assert_eq!(w.sh("ls ~/outside; find ~ -type f -perm /6000").ok(), "canary");
        w.sh("cofferdam diff --stat").prints(".envrc").prints("x.yml");
    });
}
