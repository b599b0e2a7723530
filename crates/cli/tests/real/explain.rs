//! `explain` says what a sandbox could do, and why.

use crate::world::{World, each_user};

fn set_up(w: &World) {
    w.commit_sample();
    w.write(".env", "A_KEY=real\n");
    w.write("../data/set", "");
    w.write(
        "cofferdam.toml",
        "files.hide = ['src/deep']\nnetwork = { deny = ['ads.test'], allow = ['wanted.test'] }",
    );
    w.configure(
        "files.read = ['~/data']\ngit.push = ['*']\nlimits.memory = '1g'\n[network]\nallow = ['pastebin.com', 'GET github.com']\nask = ['POST api.test/pulls']
        [credentials.forge]\nenv = 'KEY'\ncommand = ['touch', 'ran']\nallow = ['GET api.test/**']",
    );
}

#[test]
fn one_screen_gives_each_power_with_its_setting() {
    each_user(|w| {
        set_up(w);
        let ran = w.sh("GH_TOKEN=abc cofferdam explain --allow docs.test --env GH_TOKEN");
        for line in [
            "reads ~/data  [files.read, user config]",
            "does not see src/deep  [files.hide, cofferdam.toml]",
            "masked: .env",
            "reaches docs.test  [network.allow, command line]",
            "forge, from the command touch, on GET api.test/**  [credentials.forge, user config]",
            if w.is_root() {
                "memory 1GiB, enforced by the kernel"
            } else {
                "memory 1GiB, watched by the supervisor"
            },
            "warning: pastebin.com accepts uploads from anyone",
            "warning: it can read real secrets ($GH_TOKEN)",
            "warning: it can push to the main branch",
            "has no effect: network.allow wanted.test",
        ] {
            ran.prints(line);
        }
        assert!(
            !ran.ok().contains("warning: GET github.com")
                && ran.stdout.lines().count() <= 24
                && !w.has("../ran"),
            "{ran:?}"
        );
        assert_eq!(w.json("cofferdam explain --json")["authority"][0]["topic"], "Files");
    });
}

#[test]
fn a_url_or_a_path_gets_its_reason() {
    let w = World::ordinary();
    set_up(&w);
    for (target, answer) in [
        (
            "'https://api.test/a?b'",
            "allowed: by `GET api.test/**` [credentials, user config]; it may carry the credential forge",
        ),
        ("'POST api.test/pulls'", "asks: by `POST api.test/pulls` [network.ask, user config]"),
        ("'PUT api.test/a'", "refused: no rule allows it; allow it with --allow 'PUT api.test/a'"),
        ("ads.test", "refused: the deny rule `ads.test` covers it [network.deny, cofferdam.toml]"),
        ("db.test:5432", "refused: no rule allows it; allow it with --allow db.test:5432"),
        ("README", "allowed: it is in the private copy"),
        (".env", "masked: its secret values are placeholders"),
        ("src/deep/lib.txt", "refused: hidden by `src/deep` [files.hide, cofferdam.toml]"),
        ("~/data/set", "allowed: read-only, by `~/data` [files.read, user config]"),
        ("/usr/bin/env", "allowed: read-only, as part of /usr"),
        ("~/.ssh/id_rsa", "refused: the host's is not in the sandbox; allow it with --read"),
    ] {
        w.sh(&format!("cofferdam explain {target}"))
            .prints(answer)
            .exits(answer.starts_with("refused").into());
    }
    w.sh("cofferdam explain 'a b c!'").refuses("not a network rule", "give a URL");
}
