//! The same with real tools, which `scripts/slow-tools` installs.

use super::{same_inside, write_program};
use crate::world::{World, each_user};

/// Puts mise and pre-commit on `PATH` as links, as their installers do.
const TOOLS: &str = "mkdir -p ~/.local/bin; ln -sf $TOOLS/programs/tools/bin/mise $TOOLS/programs/micromamba ~/.local/bin
    PATH=~/.local/bin:$PATH";
const TOKEN: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn direnv_loads_what_was_approved_even_when_it_is_masked() {
    each_user(|w| {
        w.write(".envrc", format!("greet\nexport GH_TOKEN={TOKEN}\n"));
        w.write("deep/.envrc", "export WORD=deep\n");
        w.write("edited/.envrc", "true\n");
        w.write("../other/.envrc", "true\n");
        w.write("../.config/direnv/direnvrc", "greet() { export WORD=hello; }\n");
        w.sh("for folder in . deep edited ~/other; do direnv allow $folder; done; echo : >>edited/.envrc").ok();
        let load = "for folder in . deep edited; do direnv exec $folder printenv WORD || echo blocked; done";
        assert_eq!(same_inside(w, "", load), "hello\ndeep\nblocked");
        assert!(!w.run("", "direnv exec . printenv GH_TOKEN").ok().contains(TOKEN));
        w.assert_contained("", "grep -r other ~/.local/share/direnv");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn mise_has_its_global_versions_and_trusts_what_the_host_does() {
    let w = &World::ordinary();
    for version in ["20.0.0", "22.0.0"] {
        let path = format!("../.local/share/mise/installs/node/{version}/bin/node");
        write_program(w, &path, &format!("#!/bin/sh\necho v{version}"));
    }
    w.write(
        "../.config/mise/config.toml",
        "[tools]\nnode = '20.0.0'\n[settings]\noffline = true\n",
    );
    w.write("mise.toml", "[env]\nWORD = '{{ exec(command=\"echo hello\") }}'\n");
    w.write("../other/mise.toml", "[env]\nWORD = 'other'\n");
    let host = format!("{TOOLS}; PATH=~/.local/share/mise/shims:$PATH");
    w.sh(&format!("{host}; cofferdam run -- mise exec -- printenv WORD")).exits(1).says("trust");
    w.sh(&format!("{TOOLS}; mise trust; mise trust ~/other/mise.toml; mise reshim")).ok();
    assert_eq!(same_inside(w, &host, "node -v; mise exec -- printenv WORD"), "v20.0.0\nhello");
    w.assert_contained("", "ls ~/.local/state/mise/trusted-configs | grep other");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_commit_runs_the_hooks_that_pre_commit_has_installed() {
    let w = &World::ordinary();
    write_program(w, "../hooks/check", "#!/bin/sh\n! grep -l forbidden \"$@\"");
    w.write(
        "../hooks/.pre-commit-hooks.yaml",
        "- {id: check, name: words, entry: check, language: script}",
    );
    let config =
        format!("repos: [{{repo: {}/hooks, rev: v1, hooks: [{{id: check}}]}}]", w.home.display());
    w.write(".pre-commit-config.yaml", config);
    w.commit_sample();
    w.sh("cd ~/hooks; git init -q; git add -A; git commit -qm hooks; git tag v1; cd ~/project
        $TOOLS/programs/tools/bin/python -m pre_commit install --install-hooks; echo private >~/.cache/pre-commit/patch1-2")
        .ok();
    w.run("", "echo fine >new; git add new; git commit -m new").says("Passed").ok();
    w.run("", "echo forbidden >new; git add new; git commit -m new").exits(1).says("Failed");
    w.assert_contained("", "cat ~/.cache/pre-commit/patch1-2");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn conda_and_micromamba_run_their_environments() {
    let w = &World::ordinary();
    let create = "micromamba create -y --offline -c conda-forge";
    w.sh(&format!(
        "{TOOLS}; mkdir ~/micromamba; cp -r --preserve=timestamps $TOOLS/programs/mamba/pkgs ~/micromamba
        {create} -p ~/forge conda python=3.12; {create} -n data ncurses"
    ))
    .ok();
    let by_name = "micromamba run -n data sh -c 'ls $CONDA_PREFIX/share/tabset/vt100'";
    same_inside(w, TOOLS, by_name);
    let activate = "set +u; eval \"$(~/forge/bin/conda shell.bash hook)\"; conda activate ~/micromamba/envs/data";
    same_inside(
        w,
        activate,
        "conda list | grep -c ncurses; conda run tput -V; ls $CONDA_PREFIX/share",
    );
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn a_gem_that_the_user_installed_runs() {
    let w = &World::ordinary();
    w.write("../gem/exe/greet", "#!/usr/bin/env ruby\nrequire 'greet'");
    w.write("../gem/lib/greet.rb", "puts 'hello'");
    w.write(
        "../gem/greet.gemspec",
        "Gem::Specification.new('greet', '1') { |s| s.summary = s.author = 'greet'
            s.files = ['lib/greet.rb']; s.bindir = 'exe'; s.executables = ['greet'] }",
    );
    let host =
        "PATH=$TOOLS/languages/ruby/bin:$PATH; PATH=$(ruby -e 'puts Gem.user_dir')/bin:$PATH";
    w.sh(&format!(
        "{host}; cd ~/gem; gem build -q; gem install --user-install --env-shebang --local greet"
    ))
    .ok();
    assert_eq!(same_inside(w, host, "greet; ruby -e 'require \"greet\"'"), "hello\nhello");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn dotnet_in_the_home_builds_from_the_hosts_packages() {
    let w = &World::ordinary();
    let host = "export DOTNET_ROOT=~/.dotnet PATH=~/.dotnet:$PATH DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1";
    w.write(
        "nuget.config",
        "<configuration><packageSources><clear/></packageSources></configuration>",
    );
    w.write("../greet/nuget.config", w.read("nuget.config"));
    w.sh(&format!(
        "{host}; cp -r $TOOLS/languages/dotnet/lib/dotnet ~/.dotnet
        (cd ~/greet; dotnet new classlib --no-restore; dotnet pack --disable-build-servers -o ~/feed)
        dotnet new console --no-restore; dotnet add package greet -v 1.0.0 -s ~/feed; rm -r ~/feed obj
        echo 'Console.WriteLine(typeof(greet.Class1));' >Program.cs; mkdir -p ~/.dotnet/corefx; echo key >~/.dotnet/corefx/key"
    ))
    .ok();
    let build = "dotnet build --disable-build-servers -o /tmp/out >&2 && test ! -e ~/.dotnet/corefx/key && /tmp/out/project";
    let ran = w.sh(&format!("{host}; cofferdam run --rm -- sh -c '{build}'"));
    assert_eq!(ran.ok(), "greet.Class1");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn java_and_node_size_their_heaps_by_the_limit() {
    each_user(|w| {
        w.write(
            "Churn.java",
            "class Churn { static byte[] kept; public static void main(String[] arguments) {
                for (int n = 0; n < 3000; n++) kept = new byte[1 << 20];
                System.out.println(Runtime.getRuntime().maxMemory() >> 20); } }",
        );
        let script = "java Churn.java; node -p 'v8.getHeapStatistics().heap_size_limit >> 20'";
        for heap in w.run("--memory 512MiB", script).ok().lines() {
            assert!((64..400).contains(&heap.parse::<u32>().unwrap()), "{heap}");
        }
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn ping_fakeroot_perf_and_postgresql_work() {
    each_user(|w| {
        w.run("", "ping -c1 127.0.0.1; ping -c1 localhost; ping -c1 $(hostname)").ok();
        w.run("", "ping -c1 -W1 203.0.113.9").exits(1);

        let package = "install -o root -g daemon /bin/true /tmp/a; stat -c %U:%G /tmp/a";
        assert_eq!(w.run("", &format!("fakeroot sh -c '{package}'")).ok(), "root:daemon");

        let serve = "PATH=$(echo $0/usr/lib/postgresql/*/bin):$PATH; initdb -N /tmp/db >&2; pg_ctl start -D /tmp/db >&2
            psql -Atc \"select 6 * 7\" postgres";
        let run = format!(
            "server=$TOOLS/programs/postgresql; cofferdam run --read $server -- bash -ec '{serve}' $server"
        );
        assert_eq!(w.sh(&run).ok(), "42");

        w.configure("system.perf = true");
        w.run("", "perf stat -e task-clock true").says("task-clock").ok();
    });
}
