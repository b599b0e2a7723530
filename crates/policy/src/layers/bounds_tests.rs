//! How an organisation's bounds hold layers and traffic in.

use std::time::SystemTime;

use crate::{
    Bounds, Config, Grant, Host, HostFolders, MachineResources, Package, Policy, RefChange,
    Request, Rule, StreamKind, Verdict, Vetting,
};

const NAMED: &str = "/etc/cofferdam/policy.toml";

fn config(text: &str) -> Config {
    Config::parse(text.as_bytes(), "c.toml".as_ref()).unwrap()
}

/// Returns the policy that has these `bounds`, and then the user's `settings`.
fn bounded(bounds: &str, settings: &str) -> Policy {
    let mut policy =
        Policy::defaults(MachineResources { memory: 8 << 30, cpus: 4, free_disk: 100 << 30 });
    let folders = HostFolders {
        home: "/home/a".into(),
        project: "/p".into(),
        real_paths: |path| vec![path.into()],
    };
    policy.bound(Bounds::parse(bounds.as_bytes()).unwrap(), folders);
    policy.add("user", config(settings));
    policy
}

/// For each row: the bound, a setting within it, and a setting beyond it.
const TABLE: &str = "
    files.read = ['/data', '~/pub'] | files.read = ['/data/a', '/home/a/pub'] | files.read = ['/database']
    files.read = ['/data']          | files.with = ['/data/lib']      | files.with = ['~/lib']
    files.read = ['~/.vim']         | files.dotfiles = ['~/.vim/a']   | files.dotfiles = ['~/.ssh']
    files = { read = [], with = ['~'] } | files.with = ['~/lib']      | files.read = ['~/lib']
    files.reveal = ['a.pem']        | files.reveal = ['a.pem']        | files.reveal = ['*.pem']
    files.reveal = []               | files.secrets.a = true          | files.secrets.a = false
    files.live = false              | files.live = false              | files.live = true
    system.sudo = false             | system.sudo = false             | system.sudo = true
    system.gpu = false              | system.perf = true              | system.gpu = true
    system.perf = false             | system.gpu = true               | system.perf = true
    system.setup = ['make']         | system.setup = ['make']         | system.setup = ['make; more']
    system.programs = ['git']       | system.programs = ['git']       | system.programs = ['ssh']
    vm.enabled = true               | vm.docker = true                | vm.enabled = false
    vm.enabled = false              | vm.enabled = false              | vm.enabled = true
    vm.enabled = false              | vm.docker = false               | vm.docker = true
    vm.docker = false               | vm.enabled = true               | vm.docker = true
    vm.kernel = '/boot'             | vm.kernel = '/boot/linux'       | vm.kernel = '~/linux'
    vm.emulate = false              | vm.emulate = false              | vm.emulate = true
    env.pass = ['RUST_*']           | env.pass = ['RUST_LOG']         | env.pass = ['TOKEN']
    network.allow = ['*.a.test']    | network.allow = ['*', 'x.a.test'] | network.allow = ['a.test']
    network.allow = ['a.test']      | network.ask = ['a.test']        | network.ask = ['b.test']
    network.allow = ['a.test']      | network.approved = ['a.test']   | network.approved = ['b.test']
    network.allow = ['a.test']      | network.model = ['a.test']      | network.model = ['b.test']
    network.allow = ['a.test']      | network.tunnel = ['a.test']     | network.tunnel = ['b.test']
    network.tunnel = ['*.a.test']   | network.tunnel = ['x.a.test']   | network.tunnel = ['*']
    network.web = false             | network.web = false             | network.web = true
    network.web_budget = '1KiB'     | network.web_budget = '1KiB'     | network.web_budget = '2KiB'
    network.unknown = 'deny'        | network.unknown = 'deny'        | network.unknown = 'ask'
    network.publish = [80]          | network.publish = ['8080:80']   | network.publish = ['80:22']
    network.reach = [5432]          | network.reach = [5432]          | network.reach = [22]
    credentials.'k*'.allow = ['a.test'] | credentials.k1 = { env = 'K', allow = ['GET a.test/x'] } | credentials.j = { env = 'K', allow = ['a.test'] }
    credentials.k.allow = ['GET a.test/v1/**'] | credentials.k = { env = 'K', allow = ['GET a.test/v1/x'] } | credentials.k = { env = 'K', allow = ['a.test/v1/x'] }
    credentials.k.allow = ['a.test/v1/**'] | credentials.k = { env = 'K', allow = ['a.test/v1/*'] } | credentials.k = { env = 'K', allow = ['a.test/v11'] }
    credentials.k.allow = ['a.test'] | credentials.k = { env = 'K', allow = ['https://a.test'] } | credentials.k = { env = 'K', allow = ['a.test:8443'] }
    credentials = {}                | env.set.A = '1'                 | credentials.k = { env = 'K', allow = ['a.test'] }
    git.fetch = false               | git.fetch = false               | git.fetch = true
    git.push = ['agent/*']          | git.push = ['agent/a*']         | git.push = ['a*']
    git.force = []                  | git.push = ['*']                | git.force = ['a']
    git.delete = []                 | git.push = ['*']                | git.delete = ['a']
    git.tags = ['v*']               | git.tags = ['v1']               | git.tags = ['*']
    github.enabled = false          | github.enabled = false          | github.enabled = true
    github.repositories = ['acme/*'] | github.repositories = ['ACME/a'] | github.repositories = ['*/a']
    github.ask = ['add*']           | github.ask = ['addComment']     | github.ask = ['*']
    github.ask = ['add*']           | github.allow = ['addComment']   | github.allow = ['mergePullRequest']
    packages.enabled = true         | packages.enabled = true         | packages.enabled = false
    packages.enabled = false        | packages.enabled = false        | packages.enabled = true
    packages.min_age = '7d'         | packages.min_age = '8d'         | packages.min_age = '0'
    packages.min_age = '7d'         | packages.deny = ['npm:a']       | packages.allow = ['npm:a']
    packages.allow = ['npm:a*@1.*'] | packages.allow = ['npm:ab@1.2'] | packages.allow = ['npm:ab']
    packages.strict = true          | packages.strict = true          | packages.strict = false
    tools.allow = ['t/get_*']       | tools.allow = ['t/get_a']       | tools.allow = ['t']
    tools.allow = ['t']             | tools.ask = ['t/a']             | tools.ask = ['vendor']
    tools.allow = ['t']             | tools.approved = ['t']          | tools.approved = ['u']
    limits.memory = '1GiB'          | limits.memory = '512MiB'        | limits.memory = '2GiB'
    limits.cpus = 1                 | limits.cpus = 0.5               | limits.cpus = 2
    limits.processes = 100          | limits.processes = 100          | limits.processes = 101
    limits.disk = '1GiB'            | limits.disk = '1GiB'            | limits.disk = '2GiB'
    limits.time = '1h'              | limits.time = '1m'              | limits.time = 'none'
    limits.strict = true            | limits.strict = true            | limits.strict = false
    audit.otlp = 'https://a.test'   | audit.otlp = 'https://a.test'   | audit.otlp = 'https://b.test'
    audit.otlp_headers = '/a'       | audit.otlp_headers = '/a'       | audit.otlp_headers = '/b'";

#[test]
fn a_setting_within_its_bound_is_followed_and_one_beyond_it_is_not() {
    for row in TABLE.trim().lines() {
        let [bound, within, beyond] = row.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let plain = bounded(bound, "");
        plain.check_bounds(&config(within)).expect(row);
        let followed = bounded(bound, within);
        assert_eq!(followed.source_of(|layer| *layer == config(within)), "user", "{row}");

        assert!(plain.check_bounds(&config(beyond)).expect_err(row).cause.contains(NAMED));
        let overruled = bounded(bound, beyond);
        assert_eq!(overruled.out_of_bounds().len(), 1, "{row}");
        assert_eq!(overruled.as_config(), plain.as_config(), "{row}");
    }
}

#[test]
fn the_defaults_are_brought_within_the_bounds_and_never_loosened() {
    let strict = bounded(
        "limits = { memory = '1GiB', time = '1h' }\npackages.min_age = '7d'\nsystem.sudo = false",
        "system.devcontainer = true",
    );
    assert_eq!(strict.limits.memory.to_string(), "1GiB");
    assert_eq!(strict.limits.time.to_string(), "1h");
    assert_eq!(strict.packages.min_age().to_string(), "7days");
    assert!(!strict.has_sudo());
    assert!(bounded("vm.enabled = true", "vm.docker = false").vm.is_enabled());

    let lenient = "limits = { memory = '1TiB', strict = false }\npackages.min_age = '1h'\n\
        network = { allow = ['*'], web = true, web_budget = '1GiB', unknown = 'ask', reach = [22] }\n\
        files = { read = ['/'], live = true }\nsystem = { sudo = true, gpu = true }\ngit.push = ['*']";
    assert_eq!(bounded(lenient, "").as_config(), bounded("", "").as_config());
}

#[test]
fn no_rule_and_no_approval_reaches_beyond_the_bound_on_hosts() {
    let bound = "network = { allow = ['a.test', 'GET b.test/docs/**', 'db.test:5432'], deny = ['a.test/admin'] }";
    let host = |name| Host::parse(name).unwrap();
    for settings in [
        "network.allow = ['*', '*:22', '*:443', '*:5432']",
        "network = { unknown = 'ask', web = true }",
        "network = { approved = ['*'], tunnel = ['*'], ask = ['*:5432'] }",
    ] {
        let rules = bounded(bound, settings).rules();
        let extra: Rule = "*".parse().unwrap();
        for (method, name, path, is_within) in [
            ("POST", "a.test", "/", true),
            ("GET", "a.test", "/admin", false),
            ("GET", "b.test", "/docs/a", true),
            ("GET", "b.test", "/docs/../a", false),
            ("POST", "b.test", "/docs/a", false),
            ("GET", "c.test", "/", false),
        ] {
            let request = Request::new(method, path);
            let verdict = rules.check_request_with(&host(name), 443, &request, Some(&extra));
            let is_refused = matches!(&verdict, Verdict::Refuse(refusal)
                if refusal.reason.contains(NAMED) && refusal.remedy.is_none());
            assert_eq!(is_refused, !is_within, "{settings}: {method} {name}{path}: {verdict:?}");
            assert!(is_within || rules.web_grant(&host(name), 443, &request).is_none());
        }
        for (name, port, kind, is_within) in [
            ("db.test", 5432, StreamKind::Other, true),
            ("db.test", 22, StreamKind::Other, false),
            ("b.test", 443, StreamKind::Tls, false),
            ("a.test", 443, StreamKind::Other, false),
        ] {
            let verdict = rules.check_stream(&host(name), port, kind);
            assert_eq!(
                matches!(verdict, Verdict::Refuse(_)),
                !is_within,
                "{settings}: {name}:{port}"
            );
        }
        assert!(rules.check_host(&host("c.test"), None).is_err());
        let grant = Grant::named(host("a.test"), 443);
        rules.check_address(&grant, "203.0.113.10".parse().unwrap(), &[]).unwrap();
    }
}

#[test]
fn pushes_tools_web_reads_and_packages_are_refused_in_the_files_name() {
    let policy = bounded(
        "git = { push = ['agent/*'], force = [] }\ntools.deny = ['vendor/web_*']\n\
        network.web_budget = '1KiB'\npackages = { min_age = '7d', deny = ['npm:a@2.*'] }",
        "",
    );
    let bounds = policy.bounds();
    bounds.check_push("refs/heads/agent/a", RefChange::Advance).unwrap();
    bounds.check_tool("vendor", "code").unwrap();
    bounds.check_web_bytes(1024).unwrap();
    let ecosystem = "npm".parse().unwrap();
    let package = Package { ecosystem, name: "a".into(), advisories: Vec::new(), pins: Vec::new() };
    let now = SystemTime::now();
    let vetting = Vetting::new(&policy.packages, package, now).under(bounds.packages());
    vetting.check("1.0.0", Some(SystemTime::UNIX_EPOCH)).unwrap();
    for refused in [
        bounds.check_push("refs/heads/main", RefChange::Create),
        bounds.check_push("refs/heads/agent/a", RefChange::Overwrite),
        bounds.check_tool("vendor", "WEB_search"),
        bounds.check_web_bytes(1025),
        vetting.check("2.0.0", Some(SystemTime::UNIX_EPOCH)),
        vetting.check("1.0.0", Some(now)),
    ] {
        let refusal = refused.unwrap_err();
        assert!(refusal.reason.contains(NAMED) && refusal.remedy.is_none(), "{refusal:?}");
    }
}

#[test]
fn an_image_must_match_in_its_registry_and_its_name() {
    let patterns =
        "system.image = ['*.corp.test/*', 'r.test:5000/base', 'oci:/opt/images/*', 'host']";
    let bounds = Bounds::parse(patterns.as_bytes()).unwrap();
    for (name, is_allowed) in [
        ("r.corp.test/a/b:1", true),
        ("r.test:5000/base:1", true),
        ("r.test:5000/base@sha256:00", true),
        ("oci:/opt/images/a:1", true),
        ("evil.test/r.corp.test/a:1", false),
        ("r.test:5000/base2:1", false),
        ("r.test:5000/base/more:1", false),
        ("oci:/opt/images/../../tmp/a", false),
        ("host:latest", false),
    ] {
        assert_eq!(bounds.check_image(name).is_ok(), is_allowed, "{name}");
    }
    bounds.check_host_system().unwrap();
    Bounds::parse(b"system.image = 'r.test/base'").unwrap().check_host_system().unwrap_err();
}

#[test]
fn a_place_must_match_in_its_host() {
    let bounds =
        Bounds::parse(b"on = ['ssh://build*', 'ssh://ci@box', 'k8s://main/agents-*']").unwrap();
    for (place, is_allowed) in [
        ("ssh://me@build1:2222", true),
        ("ssh://ci@box", true),
        ("k8s://main/agents-a", true),
        ("ssh://build@evil.test", false),
        ("ssh://root@box", false),
        ("k8s:///agents-a", false),
        ("local", false),
    ] {
        assert_eq!(bounds.check_place(&place.parse().unwrap()).is_ok(), is_allowed, "{place}");
    }
}

#[test]
fn a_key_that_sets_no_bound_is_a_mistake() {
    for text in [
        "network.alow = []",
        "profile = 'a'",
        "env.set.A = '1'",
        "system.image = 1",
        "version = 2",
        "[",
    ] {
        assert!(Bounds::parse(text.as_bytes()).expect_err(text).cause.contains(NAMED), "{text}");
    }
}
