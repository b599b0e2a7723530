//! `/etc/cofferdam/policy.toml`: the organisation's bounds, which nothing loosens.

use crate::{
    agents::KEY,
    remotes::forge,
    world::{AGENTS, CURL, Internet, Models, TestImage, World, each_user, quote},
};

const FILE: &str = "/etc/cofferdam/policy.toml";
const ASK_ADMIN: &str = "whoever manages this machine";

fn forbids(what: &str) -> String {
    format!("{FILE} does not allow {what}")
}

#[test]
fn options_beyond_the_bounds_are_refused_and_config_beyond_them_is_overruled() {
    each_user(|w| {
        w.write("../public/file", "public");
        w.write("../private/file", "private");
        w.write("plans", "plans");
        w.sh("ln -s ~/private ~/public/link; mkdir ~/private/deep; ln -s ~/private/deep ~/public/down").ok();
        w.run("--name before --read ~/private --processes 200", "cat ~/private/file").ok();
        w.bound("files = { read = ['~/public'], hide = ['plans'], live = false }\nlimits.processes = 50");

        assert_eq!(w.run("--read ~/public", "cat ~/public/file; ulimit -u").ok(), "public52");
        w.assert_contained("", "cat plans");
        w.write("../policy.toml", "files.live = true");
        w.write("../through.toml", "files.read = ['~/public/down/..']");
        for (options, what) in [
            ("--live", "files.live true"),
            ("--policy ~/policy.toml", "files.live true"),
            ("--policy ~/through.toml", "files.read "),
            ("--read ~/private", "files.read "),
            ("--read ~/public/link", "files.read "),
            ("--with ~/private", "files.with "),
            ("-s before --processes 51", "limits.processes 51"),
        ] {
            w.run(options, "true").refuses(&forbids(what), ASK_ADMIN);
        }

        // A sandbox from before the bounds still starts, without what they rule out.
        w.assert_contained("-s before", "cat ~/private/file").says(&format!("{FILE} overrules"));
        w.configure("limits.processes = 100");
        w.write("cofferdam.toml", "files.read = ['~/private']");
        w.sh("cofferdam trust").ok();
        w.assert_contained("", "ulimit -u; cat ~/private/file")
            .prints("52")
            .says("limits.processes 100 (user config), files.read ~/private (cofferdam.toml)");
        w.sh("cofferdam explain")
            .prints(&format!("files.live = false  [{FILE}]"))
            .prints("overrules these settings");
        w.sh("cofferdam log -s before --json").prints(r#""bounds":["#);
    });
}

#[test]
fn no_rule_approval_or_live_allow_reaches_a_host_beyond_the_bounds() {
    let w = &World::ordinary();
    w.bound("network = { allow = ['docs.test', 'GET *.site.test'], reach = [] }");
    let internet = Internet::start(w);
    w.sh("cofferdam start --name box --allow '*' --web").ok();
    let fetch = |arguments: &str| w.sh(&format!("cofferdam exec -- {CURL} {arguments}"));
    fetch("https://docs.test").ok();
    fetch("https://a.site.test").ok();
    internet.heard();
    fetch("-d data https://a.site.test").prints(&forbids("it")).exits(22);
    assert_ne!(fetch("https://evil.test").says(&forbids("it")).status, 0);

    for options in ["evil.test", "--save evil.test"] {
        w.sh(&format!("cofferdam allow {options}"))
            .refuses(&forbids("network.allow evil.test"), ASK_ADMIN);
    }
    w.sh("cofferdam allow --reach 22").refuses(&forbids("network.reach 22"), ASK_ADMIN);
    assert!(!w.has("../.config/cofferdam/projects"));
    w.sh("cofferdam explain --allow '*' evil.test").prints(&forbids("it")).exits(1);

    // Nobody is asked, so nobody can say yes.
    w.configure("network = { unknown = 'ask', ask_timeout = 'none' }");
    assert_ne!(w.run("", &format!("{CURL} https://evil.test")).says(&forbids("it")).status, 0);
    assert_eq!(internet.heard(), "");

    // The supervisor keeps the bounds that it started under, whatever its client has read.
    w.bound("");
    w.sh("cofferdam allow -s box evil.test")
        .refuses(&forbids("network.allow evil.test"), ASK_ADMIN);
}

#[test]
fn a_push_that_a_setting_would_allow_is_refused_in_the_files_name() {
    let w = &World::ordinary();
    w.bound("git.push = ['agent/*']");
    let _internet = forge(w);
    w.configure("git.push = ['agent/*', 'main']");
    let push =
        |branch| format!("git commit -q --allow-empty -m more; git push origin HEAD:{branch}");
    w.run("--rm", &push("agent/a")).ok();
    w.run("--rm", &push("main")).says(&forbids("main to be pushed")).exits(1);
}

#[test]
fn only_the_listed_images_are_pulled_or_run() {
    let w = &World::ordinary();
    w.run("--name plain", "echo work >file").ok();
    for name in ["approved", "other"] {
        TestImage::shell().write_layout(&w.scratch().join(name));
    }
    w.bound(&format!("system.image = 'oci:{}/approved'", w.scratch().display()));
    w.run("--rm --image oci:$SCRATCH/approved", "true").ok();
    let allowed = "the systems that it allows";
    w.run("--image oci:$SCRATCH/other", "true").refuses(&forbids("the image oci:"), allowed);
    w.sh("cofferdam pull oci:$SCRATCH/other").refuses(&forbids("the image oci:"), allowed);
    w.run("", "true").refuses(&forbids("a sandbox on the host's own system"), allowed);
    w.write(".devcontainer.json", r#"{"image": "images.registry.test/other"}"#);
    w.run("--devcontainer", "true")
        .refuses(&forbids("the image images.registry.test/other"), allowed);

    w.run("-s plain", "true").refuses(FILE, "its work is safe");
    w.sh("cofferdam apply -s plain").ok();
    assert_eq!(w.read("file"), "work\n");
    w.bound("system.devcontainer = false");
    w.run("--devcontainer", "true").refuses(&forbids("dev containers"), ASK_ADMIN);
}

#[test]
fn a_sandbox_runs_only_in_the_listed_places_and_with_the_required_walls() {
    let w = &World::ordinary();
    w.run("--name kept", "true").ok();
    w.bound("on = 'ssh://*.site.test'");
    w.run("", "true").refuses(&forbids("on local"), "the places that it allows");
    w.configure("on = 'ssh://evil.test'");
    w.run("", "true").refuses(&forbids("on ssh://evil.test"), "the places that it allows");
    w.write("newer", "");
    w.sh("cofferdam sync -s kept").says(&forbids("on ssh://evil.test")).exits(125);

    w.configure("");
    w.bound("vm = { enabled = true, emulate = false }");
    for setting in ["vm.enabled = false", "vm.emulate = true"] {
        w.write("../policy.toml", setting);
        w.run("--policy ~/policy.toml", "true")
            .refuses(&forbids(&setting.replace(" =", "")), ASK_ADMIN);
    }
}

#[test]
fn an_agents_profile_is_bounded_like_any_other_layer() {
    let w = &World::ordinary();
    w.bound("system.sudo = false\n[credentials]");
    let models = Models::start(w, KEY);
    let script = quote("env; grep -rs . ~/.claude ~/.claude.json; sudo -n true || echo no sudo");
    let ran = models.sh(&format!(
        "{AGENTS} ANTHROPIC_API_KEY={KEY} cofferdam run --profile claude -- sh -c {script}"
    ));
    let seen = ran.says("overrules these settings: credentials ").prints("no sudo").ok();
    assert!(!seen.contains(KEY) && !seen.contains("ANTHROPIC_API_KEY"), "{seen}");
}

#[test]
fn a_program_is_bounded_through_the_python_package() {
    let w = &World::ordinary();
    w.bound("network.allow = ['docs.test']");
    w.administer(&format!("cp -r {}/python $SCRATCH/python", crate::world::REPOSITORY));
    let program = "import cofferdam
def refused(action):
    try: action()
    except cofferdam.CofferdamError as error: print(error)
refused(lambda: cofferdam.Sandbox('.', allow=['a.test']).run('true'))
refused(lambda: cofferdam.Sandbox('.', config='network.tunnel = [\"b.test\"]').run('true'))
with cofferdam.Sandbox('.', allow=['docs.test']) as box:
    assert box.run('true').ok";
    w.sh(&format!("PYTHONPATH=$SCRATCH/python {}", crate::world::python(program)))
        .prints(&forbids("network.allow a.test"))
        .prints(&forbids("network.tunnel b.test"))
        .ok();
}

#[test]
fn nothing_starts_if_the_file_is_damaged_or_the_user_could_change_it() {
    let w = &World::ordinary();
    w.bound("");
    w.run("--name kept", "echo work >file").ok();
    let mine = "$SCRATCH/home/mine";
    for (damage, cause) in [
        ("echo 'files.live = no' >policy.toml".into(), "policy.toml:1:14"),
        ("echo 'files.lvie = false' >policy.toml".into(), "unknown key `lvie`"),
        ("echo 'version = 2' >policy.toml".into(), "policy.toml"),
        ("chmod 600 policy.toml".into(), "Permission denied"),
        ("chmod 666 policy.toml".into(), "other than root can change /etc/cofferdam/policy.toml"),
        (
            format!("chown {} policy.toml", w.uid),
            "other than root can change /etc/cofferdam/policy.toml",
        ),
        ("rm policy.toml; chmod 777 .".into(), "other than root can change /etc/cofferdam\n"),
        (format!("touch {mine}; ln -sf {mine} policy.toml"), "other than root can change /var/tmp"),
        ("ln -sf nowhere policy.toml".into(), "No such file"),
        ("rm policy.toml; ln -s policy.toml policy.toml".into(), "Too many levels"),
        ("rm policy.toml; mkfifo -m 644 policy.toml".into(), "not a regular file"),
    ] {
        let reset = "cd $SCRATCH/etc/cofferdam; chmod 755 .; rm -f *; touch policy.toml; chmod 644 policy.toml";
        w.administer(&format!("{reset}; {damage}"));
        for options in ["", "-s kept"] {
            w.run(options, "true").says(FILE).refuses(cause, "no sandbox starts");
        }
        w.administer(reset);
    }
    // A link that only root can change is how a ConfigMap is mounted.
    w.administer("cd $SCRATCH/etc/cofferdam; mkdir data; echo files.live = false >data/file; ln -sf data/file policy.toml");
    w.run("--live", "true").refuses(&forbids("files.live true"), ASK_ADMIN);
    assert_eq!(w.run("-s kept", "cat file").ok(), "work");
}
