//! The user's programs are found with all that they need, and with nothing more.

use super::{same_inside, write_program};
use crate::world::{World, each_user};

const LOCAL_BIN: &str = "PATH=~/.local/bin:$PATH";
const TOKEN: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";

/// Copies the system's Python to `~/python`, as if it had been built there.
fn install_python(w: &World) {
    w.sh("mkdir -p ~/python/{bin,lib}; cd ~/python; real=$(realpath /usr/bin/python3); name=${real##*/}
        cp $real bin; ln -s $name bin/python3; cp -rs /usr/lib/$name lib")
        .ok();
}

#[test]
fn path_survives_a_login_shell() {
    each_user(|w| {
        write_program(w, "../.nvm/versions/node/v99/bin/node", "#!/bin/sh\necho v99");
        let logins = r#"bash -lc "node -v"; sh -lc "node -v"; bash -lc "echo \$PATH" | tr : "\n" | grep -c games"#;
        let run =
            format!("PATH=~/.nvm/versions/node/v99/bin:$PATH cofferdam run -- sh -c '{logins}'");
        assert_eq!(w.sh(&run).ok(), "v99\nv99\n2");
    });
}

#[test]
fn links_and_interpreters_on_path_are_followed() {
    each_user(|w| {
        write_program(
            w,
            "../apps/greet/1/bin/greet",
            "#!$HOME/shell/bin/run\ncat $HOME/apps/greet/1/share/words",
        );
        w.write("../apps/greet/1/share/words", "hello\n");
        w.write("../apps/greet/1/etc/token", "private");
        write_program(
            w,
            "../notes/count",
            &format!("#!/bin/sh\nexport GH_TOKEN={TOKEN}\necho one"),
        );
        w.write("../notes/diary", "private");
        w.sh("install -D /bin/dash ~/shell/bin/run; ln -s 1 ~/apps/greet/current; mkdir -p ~/.local/bin
            ln -s ../../apps/greet/current/bin/greet ~/notes/{count,diary} ~/.local/bin")
            .ok();
        assert_eq!(same_inside(w, LOCAL_BIN, "greet; count"), "hello\none");
        let search = format!(
            "{LOCAL_BIN} cofferdam run -- grep -Rsl -e private -e {TOKEN} ~/apps ~/notes ~/.local"
        );
        assert_eq!(w.sh(&search).stdout, "");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_link_that_moves_after_its_result_was_cached_is_followed_again() {
    let w = &World::ordinary();
    for version in ["1", "2"] {
        write_program(w, &format!("../tool/{version}/tool"), &format!("#!/bin/sh\necho {version}"));
    }
    w.sh("mkdir -p ~/.local/bin; ln -s 1 ~/tool/current; ln -s ~/tool/current/tool ~/.local/bin")
        .ok();
    crate::world::wait_until("the result is cached", || {
        assert_eq!(same_inside(w, LOCAL_BIN, "tool"), "1");
        w.state().join("installations.json").exists()
    });
    assert_eq!(same_inside(w, LOCAL_BIN, "tool"), "1");
    w.sh("ln -sfn 2 ~/tool/current").ok();
    assert_eq!(same_inside(w, LOCAL_BIN, "tool"), "2");
}

#[test]
fn a_virtual_environment_finds_its_python_and_nothing_else() {
    let w = &World::ordinary();
    install_python(w);
    w.write("../python/notes", "private");
    w.write("../documents/lib/letter", "private");
    write_program(w, "../documents/bin/python3", "private");
    w.sh("~/python/bin/python3 -m venv --without-pip .venv; mkdir -p trap/bin
        echo home = ~/documents/bin >trap/pyvenv.cfg; ln -s ~/documents/bin/python3 trap/bin/python; ln -s ~/documents env")
        .ok();
    let base = same_inside(w, "", ".venv/bin/python -c 'import sys, json; print(sys.base_prefix)'");
    assert!(base.ends_with("home/python"), "{base}");
    w.assert_contained("", "test -e ~/documents -o -e ~/python/notes");
}

#[test]
fn only_variables_that_point_into_a_toolchain_are_passed() {
    let w = &World::ordinary();
    write_program(w, "../sdk/bin/compiler", "#!/bin/sh");
    w.write("../sdk/lib/pkgconfig/a.pc", "");
    w.write("../private/file", "");
    let host = "export PATH=~/sdk/bin:$PATH CC=~/sdk/bin/compiler PKG_CONFIG_PATH=~/sdk/lib/pkgconfig:/usr/lib
        export KEY=~/sdk/lib/s3cr3t ELSEWHERE=~/sdk/lib:~/private GIT_ASKPASS=~/sdk/bin/compiler";
    same_inside(w, host, "echo $CC $PKG_CONFIG_PATH");
    w.sh(&format!("{host}; cofferdam run -- printenv KEY ELSEWHERE GIT_ASKPASS | wc -l"))
        .prints("0");
}

#[test]
fn a_conda_environment_is_shown_whole_with_its_secrets_masked() {
    each_user(|w| {
        write_program(w, "../forge/envs/work/bin/tool", "#!/bin/sh\ncat $CONDA_PREFIX/ssl/words");
        w.write("../forge/envs/work/ssl/words", "hello");
        w.write("../forge/envs/work/conda-meta/history", "");
        w.write(
            "../forge/envs/work/etc/conda/activate.d/keys.sh",
            format!("export GH_TOKEN={TOKEN}\n"),
        );
        let host = "export CONDA_PREFIX=~/forge/envs/work; PATH=$CONDA_PREFIX/bin:$PATH";
        assert_eq!(same_inside(w, host, "tool; touch $CONDA_PREFIX/ssl/new"), "hello");
        let ran = w.sh(&format!(
            "{host}; cofferdam run -- cat $CONDA_PREFIX/etc/conda/activate.d/keys.sh"
        ));
        assert!(!ran.prints("GH_TOKEN=").stdout.contains(TOKEN));
    });
}
