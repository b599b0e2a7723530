//! Every supported call, through each of E2B's official clients.

use super::Server;
use crate::world::{FAR, FarMachine, Internet, TestImage, World, each_user};

const EVERY_DAY: &str =
    "life_cycle commands terminals files watching pausing ports copies refusals";

#[test]
fn the_python_client_works_unchanged() {
    let w = &World::ordinary();
    Server::start(w, "").python(&format!("{EVERY_DAY} lingering asynchronous"));
}

#[test]
fn the_javascript_client_works_unchanged() {
    let w = &World::ordinary();
    Server::start(w, "").javascript(EVERY_DAY);
}

#[test]
fn both_clients_build_templates_and_use_the_servers_own() {
    let w = &World::ordinary();
    TestImage::shell().env("FROM_IMAGE=yes").write_layout(&w.home.join("image"));
    let template = "system.image = 'oci:~/image'\nsystem.setup = ['echo set up >/etc/note']";
    w.write("../own.toml", template.replace('~', &w.home.to_string_lossy()));
    w.write("context/a.txt", "a");
    w.write("context/folder/.hidden", "hidden");
    let server = Server::start(w, "--template own=$HOME/own.toml --template-image oci:$HOME/image");
    server.python("templates");
    server.javascript("templates");
    assert_eq!(w.sh("cd ~/.local/share/cofferdam/served; cofferdam ls").ok(), "");
}

#[test]
fn both_clients_can_narrow_the_network_and_cannot_widen_it() {
    let w = &World::ordinary();
    let _internet = Internet::start(w);
    let mut on_host = w.spawn("exec python3 -u -m http.server 3001");
    on_host.line();
    let server = Server::start(w, "--allow docs.test --allow '*.site.test' --reach 3001");
    w.write("../only.toml", "network.only = ['docs.test']");
    w.sh("cofferdam explain --policy ~/only.toml").prints("never reaches a host but docs.test");
    server.python("network");
    server.javascript("network");
}

#[test]
fn both_clients_work_over_tls() {
    let w = &World::ordinary();
    w.sh("cd; key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        openssl req -x509 $key -subj /CN=ca -keyout ca.key -out ca.pem
        openssl req -x509 $key -subj /CN=server -keyout key.pem -out chain.pem -CA ca.pem -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1")
        .ok();
    let server = Server::start(w, "--tls-certificate ~/chain.pem --tls-key ~/key.pem");
    server.curl("/health", "").exits(60);
    server.curl("/health", "--cacert ~/ca.pem --http2 -i").prints("HTTP/2 401");
    server.python("commands files");
    server.javascript("commands files");

    let start = "COFFERDAM_API_KEY=0123456789abcdef cofferdam serve --tls-certificate ~/chain.pem";
    w.sh(&format!("{start} --tls-key ~/ca.key")).refuses("cannot use", "this certificate's");
    w.sh(&format!("{start} --tls-key ~/ca.pem")).refuses("holds no key", "PEM");
}

#[test]
fn the_work_on_a_served_project_waits_for_review() {
    each_user(|w| {
        w.commit_sample();
        let server = Server::start(w, ".");
        let sandbox = server.create("{}");
        let flags = sandbox.flags();
        server.curl("/files?path=README", &flags).prints("three\n 200");
        server.curl("/files?path=src/new.txt", &format!("{flags} -d new")).prints(" 200");
        assert_eq!(server.call("POST", &format!("/sandboxes/{}/pause", sandbox.id), "").0, 204);
        assert!(!w.has("src/new.txt"));
        w.sh(&format!("cofferdam apply -s {}", sandbox.id)).ok();
        assert_eq!(w.read("src/new.txt"), "new");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn the_sandboxes_can_be_on_another_machine() {
    let w = &World::ordinary();
    let mut internet = Internet::start(w);
    let _far = FarMachine::start(w, &mut internet);
    Server::start(w, FAR)
        .python("commands terminals files watching ports pausing copies lingering");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn large_files_and_output_pass_in_bounded_memory() {
    let w = &World::ordinary();
    let server = Server::start(w, "");
    server.python("large");
    let peak = w.sh(&format!("awk '/VmHWM/ {{ print $2 }}' /proc/{}/status", server.job.pid()));
    assert!(peak.ok().parse::<u64>().unwrap() < 64 << 10, "{peak:?}");
}
