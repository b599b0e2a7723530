//! What `network.only` leaves of the other rules. Nothing here is connected to.

use crate::{Config, Host, MachineResources, Policy, Request, StreamKind, Verdict};

fn policy(layers: &[&str]) -> Policy {
    let mut policy = Policy::defaults(MachineResources { memory: 0, cpus: 0, free_disk: 0 });
    for text in layers {
        policy.add("test", Config::parse(text.as_bytes(), "test".as_ref()).unwrap());
    }
    policy
}

#[test]
fn a_host_that_is_not_listed_is_refused_whatever_allows_it() {
    let wide = "network = { allow = ['*', '*:22'], approved = ['*'], web = true, unknown = 'ask' }";
    let rules = policy(&[wide, "network.only = ['a.example.com']"]).rules();
    let get = Request::new("GET", "/");
    for (host, is_listed) in [("a.example.com", true), ("b.example.com", false)] {
        let host = Host::parse(host).unwrap();
        let passes = |verdict| !matches!(verdict, Verdict::Refuse(_));
        assert_eq!(rules.check_host(&host, None).is_ok(), is_listed);
        assert_eq!(passes(rules.check_request(&host, 443, &get)), is_listed);
        assert_eq!(passes(rules.check_stream(&host, 22, StreamKind::Other)), is_listed);
    }

    let rules = policy(&["network = { web = true, only = ['a.example.com'] }"]).rules();
    let reads = |host| rules.web_grant(&Host::parse(host).unwrap(), 443, &get).is_some();
    assert!(reads("a.example.com") && !reads("b.example.com"));
}

#[test]
fn it_allows_nothing_and_a_later_layer_can_only_shorten_it() {
    let rules = policy(&["network.only = ['a.test']"]).rules();
    assert!(rules.check_host(&Host::parse("a.test").unwrap(), None).is_err());

    let first = "network.only = ['*.a.test', 'x.b.test', 'c.test']";
    for (second, left) in [
        ("network.only = ['x.a.test', '*.b.test', 'd.test']", &["x.b.test", "x.a.test"][..]),
        ("network.only = ['d.test']", &[]),
        ("network.allow = ['d.test']", &["*.a.test", "x.b.test", "c.test"]),
    ] {
        let only = policy(&[first, second]).network.only.unwrap();
        assert_eq!(only.iter().map(ToString::to_string).collect::<Vec<_>>(), left);
    }
}

#[test]
fn it_takes_only_hosts() {
    for rule in ["GET a.test", "a.test:22", "https://a.test"] {
        let text = format!("network.only = ['{rule}']");
        assert!(Config::parse(text.as_bytes(), "test".as_ref()).is_err(), "{rule}");
    }
}
