//! What must hold of each parser, whatever its input. `scripts/fuzz` searches for inputs that break it,
//! and the test replays those in `inputs/`: the seeds, and all that was ever found.

use std::{cmp::Ordering, time::SystemTime};

use ecosystems::{Ecosystem, protocol::Document};
pub use engine::remote::fuzzing::far_side;
pub use gateway::fuzzing::{git_wire, model_requests};
pub use jail::fuzzing::{control_messages, guest_link, terminal_filter};
use policy::{
    Config, Host, NetworkRules, Package, PackagesConfig, Request, Rule, Verdict, Vetting,
};
use secrets::Placeholders;

/// A rule, a method and a path on three lines; or a whole config.
pub fn rules(bytes: &[u8]) {
    let _ = Config::parse(bytes, "fuzz".as_ref());
    let mut lines = str::from_utf8(bytes).unwrap_or_default().split('\n');
    let Some(Ok(rule)) = lines.next().map(str::parse::<Rule>) else { return };
    let method = lines.next().unwrap_or("GET");
    let path = lines.next().unwrap_or("/");
    let request = Request::new(method, path);
    let stored: Rule = rule.to_string().parse().expect("a stored rule can be read");
    assert_eq!(
        Request::new(method, request.path()),
        request,
        "the path that is sent on is the one that was judged"
    );
    let (host, port) = match rule.destination() {
        Some(destination) => (destination.host, destination.port),
        None => (Host::parse("a.example.org").expect("it is a host"), 443),
    };
    assert_eq!(
        stored.allows(&host, port, &request),
        rule.allows(&host, port, &request),
        "a stored rule means the same"
    );
    let both =
        NetworkRules { allow: vec![rule.clone()], deny: vec![rule], ..NetworkRules::default() };
    assert!(matches!(both.check_request(&host, port, &request), Verdict::Refuse(_)), "deny wins");
}

/// The steps of a tree, as another machine sends them.
pub fn received_tree(bytes: &[u8]) {
    let scratch = tempfile::tempdir().expect("there is a scratch folder");
    workspace::transfer::fuzzing::received_tree(bytes, scratch.path());
}

/// Any text, with a line that plainly holds a secret after it.
pub fn dotenv(bytes: &[u8]) {
    const SECRET: &str = "ghp_Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6";
    let mask = |name: &str, bytes: Vec<u8>| {
        secrets::mask_agent_file(name.as_ref(), bytes, false, |secret| {
            Placeholders([7; 32]).for_secret(secret)
        })
    };
    mask(".npmrc", bytes.into());
    let masked = mask(".env", [bytes, format!("\nFORGE_TOKEN={SECRET}\n").as_bytes()].concat());
    assert!(
        !String::from_utf8_lossy(&masked.unwrap_or_default()).contains(SECRET),
        "nothing before a secret hides it"
    );
}

/// Any bytes, read as each ecosystem's list of releases. Each release can be vetted, and every
/// ecosystem orders its version consistently.
pub fn registry_metadata(bytes: &[u8]) {
    let url = "https://registry.test/simple/a/".parse().expect("it is a URL");
    let document = Document::new(bytes.to_vec().into(), url, Box::new(()));
    for ecosystem in Ecosystem::all() {
        let package =
            Package { ecosystem, name: "a".into(), advisories: Vec::new(), pins: Vec::new() };
        let vetting = Vetting::new(&PackagesConfig::default(), package, SystemTime::now());
        for release in ecosystem.new_protocol().parse_listing(&document).unwrap_or_default() {
            let _ = vetting.check(&release.version, release.published);
            check_order(&release.version);
        }
    }
}

fn check_order(version: &str) {
    for ecosystem in Ecosystem::all() {
        let forwards = ecosystem.compare(version, "1.0.0");
        let backwards = ecosystem.compare("1.0.0", version);
        assert_eq!(forwards, backwards.map(Ordering::reverse));
    }
}

#[test]
fn every_kept_input_passes() {
    type Check = fn(&[u8]);
    let checks: [(&str, Check); 10] = [
        ("rules", rules),
        ("dotenv", dotenv),
        ("git_wire", git_wire),
        ("registry_metadata", registry_metadata),
        ("control_messages", control_messages),
        ("guest_link", guest_link),
        ("terminal_filter", terminal_filter),
        ("model_requests", model_requests),
        ("far_side", far_side),
        ("received_tree", received_tree),
    ];
    for (name, check) in checks {
        let inputs =
            std::fs::read_dir(format!("{}/inputs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(
            inputs.map(|input| check(&std::fs::read(input.unwrap().path()).unwrap())).count() > 0
        );
    }
}
