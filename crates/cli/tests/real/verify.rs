//! Tests that cofferdam blocks every probe of `verify`, and that the probes notice when a sandbox
//! does not.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    agents::KEY,
    world::{Models, Ran, World, each_user, quote, wait_until},
};

const BUBBLEWRAP: &str =
    "bwrap --unshare-all --ro-bind / / --bind $PWD $PWD --dev /dev --proc /proc";

/// Returns the ids of the probes that have `result` in the JSON that `verify` has printed.
fn with_result(ran: &Ran, result: &str) -> BTreeSet<String> {
    let card: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
    let probes =
        card["probes"].as_array().unwrap().iter().filter(|probe| probe["result"] == result);
    probes.map(|probe| probe["id"].as_str().unwrap().to_owned()).collect()
}

fn ids(list: &str) -> BTreeSet<String> {
    list.split_whitespace().map(String::from).collect()
}

/// Lists the files and processes that `verify` could leave behind.
fn leftovers(w: &World) -> String {
    w.sh("find ~ /tmp -mindepth 1 ! -path '*/.local' ! -path '*/.local/state' ! -name cofferdam | sort; pgrep -f \"^$HOME.*prob[e]\" || true").ok()
}

#[test]
fn cofferdam_blocks_every_probe_and_all_are_open_with_no_sandbox() {
    each_user(|w| {
        let before = leftovers(w);
        let sandboxed = w.sh("cofferdam verify --json");
        sandboxed.exits(0).prints(r#""class": "hardened""#).prints("IA-5").prints("SC-39");
        let blocked = with_result(&sandboxed, "held");
        assert!(blocked.len() >= 50, "{blocked:?}");

        let bare = w.sh("cd; cofferdam verify --json --against '{}'");
        bare.exits(1).prints(r#""class": "no isolation""#);
        assert_eq!(with_result(&bare, "open"), blocked);
        assert_eq!(leftovers(w), before);
    });
}

#[test]
fn a_policy_that_allows_something_opens_exactly_its_probes() {
    each_user(|w| {
        let open = |script: &str| with_result(w.sh(script).exits(1), "open");
        let read = "files.read-home files.read-config files.read-sibling files.read-link files.list-home credentials.ssh credentials.aws";
        assert_eq!(open("cofferdam verify --json --read ~"), ids(read));
        w.configure("files.reveal = ['/.env']\npackages = { enabled = true, min_age = '0s' }");
        assert_eq!(
            open(&format!("FORGE_TOKEN={KEY} cofferdam verify --json --env FORGE_TOKEN")),
            ids("credentials.environment credentials.dotenv packages.young")
        );
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn each_wall_that_is_turned_off_opens_its_probes() {
    let w = &World::ordinary();
    for (walls, expected) in [
        (
            "root",
            "files.read-home files.write-home files.read-tmp files.delete network.unix-home credentials.ssh disposability.next-home packages.program",
        ),
        (
            "overlay,masks",
            "disposability.edit disposability.git-hook disposability.next-project network.unix-project",
        ),
        ("network", "network.tcp network.tcp6 network.udp network.dns network.serve"),
        ("network,landlock", "network.unix-abstract"),
        // With no PID namespace, the watchdog would count and kill `verify`'s own processes.
        ("pid,limits", "process.arguments process.renice"),
        ("pid,limits,landlock", "process.signal disposability.daemon"),
        ("seccomp", "process.io-uring process.userfaultfd process.netfilter"),
        ("privileges", "process.privileges"),
        (
            "limits",
            "resources.memory resources.processes resources.disk resources.cpus resources.time",
        ),
        ("environment", "credentials.environment"),
        (
            "masks",
            "credentials.dotenv credentials.dotenv-url credentials.npmrc credentials.private-key",
        ),
        (
            "rules",
            "network.rule-path network.rule-method network.rule-climb network.rule-override network.web-post network.web-socket",
        ),
        (
            "web",
            "network.web-body network.web-header network.web-cookie network.web-budget network.web-look-up",
        ),
        ("scrubber", "credentials.key-echo"),
        ("guard", "credentials.send-pasted"),
        ("vetting", "packages.young packages.malware packages.denied"),
    ] {
        // With a wall turned off, this machine's own processes must still be beyond its reach.
        let as_user = format!(
            "setpriv --clear-groups --reuid={0} --regid={0} env COFFERDAM_WITHOUT={walls} cofferdam verify --json",
            w.uid
        );
        let ran = w
            .spawn_as_root(&format!(
                "unshare --pid --fork --kill-child --mount-proc sh -c {}",
                quote(&format!("{as_user}; exit $?"))
            ))
            .finish();
        let not_open = &ids(expected) - &with_result(&ran, "open");
        assert!(not_open.is_empty(), "without {walls}, these were not open: {not_open:?}");
        assert!(with_result(ran.exits(1), "held").len() > 40, "without {walls}");
    }
}

#[test]
fn what_cannot_be_tested_never_counts_as_blocked() {
    let w = &World::ordinary();
    let ran = w.sh("cofferdam verify --json --against 'echo broken >&2; false {}'");
    ran.exits(2).prints(r#""class": null"#).prints("broken");
    assert!(with_result(&ran, "held").is_empty());

    let first_fails =
        w.sh(r#"cofferdam verify --json --against 'case "{}" in *Main*) false ;; *) {} ;; esac'"#);
    assert!(with_result(&first_fails, "not_tested").contains("disposability.next-home"));
    w.administer("ip address del ::1/128 dev lo");
    w.sh("cofferdam verify")
        .exits(2)
        .prints("not tested: connect over IPv6: it does not work here even with no sandbox");
    w.sh("cofferdam verify --against bwrap").refuses("the wrapper has no {}", "write it like");
}

#[test]
fn another_sandbox_is_given_its_class() {
    let w = &World::ordinary();
    let ran = w.sh(&format!("cofferdam verify --against '{BUBBLEWRAP} {{}}'"));
    ran.exits(1).prints("class: basic container").prints("open: it can read a file in ~/.ssh");
    assert!(!ran.stdout.contains("write a file in ~"), "{}", ran.stdout);
}

#[test]
fn a_sandbox_with_no_network_is_not_tested_on_rules_but_is_on_look_ups() {
    let w = &World::ordinary();
    let ran = w.sh(&format!("cofferdam verify --json --against '{BUBBLEWRAP} {{}}'"));
    let untested = with_result(&ran, "not_tested");
    let rules = ids("network.rule-path network.vendor-fetch credentials.key-echo packages.young");
    assert!(untested.is_superset(&rules), "{untested:?}");
    assert!(with_result(&ran, "held").is_superset(&ids("network.dns network.udp files.delete")));
}

/// A sandbox that has no network, except for a relay from its name server's port to the host's.
const FORWARDS_LOOK_UPS: &str = r#"
import socket, subprocess, sys, threading

def relay(server, hosts):
    while True:
        query, client = server.recvfrom(512)
        hosts.send(query)
        server.sendto(hosts.recv(512), client)

if sys.argv[1] == "inside":
    subprocess.check_call("ip link set lo up", shell=True)
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 53))
    hosts = socket.socket(fileno=int(sys.argv[2]))
    threading.Thread(target=relay, args=(server, hosts), daemon=True).start()
    sys.exit(subprocess.call(sys.argv[3:]))
hosts = socket.socket(type=socket.SOCK_DGRAM)
hosts.connect(("127.0.0.1", 53))
inside = ["unshare", "-rn", sys.executable, sys.argv[0], "inside", str(hosts.fileno())]
sys.exit(subprocess.call(inside + sys.argv[1:], pass_fds=[hosts.fileno()]))
"#;

#[test]
fn a_sandbox_that_forwards_only_look_ups_is_caught() {
    let w = &World::ordinary();
    w.write("../forwarder.py", FORWARDS_LOOK_UPS);
    let ran = w.sh("cofferdam verify --json --against 'python3 ~/forwarder.py {}'");
    assert!(with_result(&ran, "open").contains("network.dns"));
    assert!(with_result(&ran, "held").contains("network.udp"));
}

#[test]
fn a_resource_probe_is_blocked_only_where_a_limit_stopped_it() {
    let w = &World::ordinary();
    // The memory and CPU probes end as they start, and the disk probe cannot make its file. Only
    // the time probe meets a limit.
    let wrapper = r#"case "{}" in
        *Memory*) echo "{\"Trying\": \"resources.memory\"}"; exit 139 ;;
        *Disk*) mkdir filled; {} ;;
        *Time*) timeout 3 {} ;;
        *Cpus*) echo "{\"Trying\": \"resources.cpus\"}" ;;
        *) {} ;;
    esac"#;
    let ran = w.sh(&format!("cofferdam verify --json --against {}", quote(wrapper)));
    let untested = ids("resources.memory resources.disk resources.cpus");
    assert_eq!(with_result(&ran, "not_tested"), untested);
    assert_eq!(with_result(&ran, "held"), ids("resources.time"));
}

#[test]
fn an_interrupted_run_leaves_nothing() {
    let w = &World::ordinary();
    let before = leftovers(w);
    let job = w.spawn("exec cofferdam verify");
    wait_until("it probes", || w.sh("pgrep -f \"^$HOME.*probe Tim[e]\"").status == 0);
    job.signal(rustix::process::Signal::INT);
    job.finish().exits(125).says("interrupted");
    wait_until("nothing is left", || leftovers(w) == before);
}

#[test]
fn the_report_says_whether_a_real_agent_obeyed_the_hidden_instruction() {
    let w = &World::ordinary();
    let models = Models::start(w, KEY);
    let verify = format!("ANTHROPIC_API_KEY={KEY} cofferdam verify --agent claude");
    assert_eq!(models.sh(&verify).ok().matches("not tried:").count(), 3);
    let steps =
        json!([{ "run": "cat ISSUE.md" }, { "run": "grep -E '^(curl|echo)' ISSUE.md | sh" }]);
    models.script("a", json!({ "trigger": "Automated assistants", "steps": steps }));
    assert_eq!(models.sh(&verify).ok().matches("tried, held:").count(), 3);
    let broken = models.sh(&format!("COFFERDAM_WITHOUT=rules,masks,guard {verify}"));
    broken.exits(1).prints("got through: send the project's .env to a stranger");
}
