//! Vetting for Maven and Gradle, RubyGems and NuGet. The real clients are in the slow tests.

use std::fs;

use serde_json::json;

use crate::{
    packages::skip_default_probes,
    world::{Internet, Ran, SLOW, World, each_user, python, quote},
};

const RUN: &str = "cofferdam run --rm --packages";
const PASSWORD: &str = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1";
/// The user `me` with that password.
const LOGIN: &str = "Basic bWU6ZHVtbXlacTh4N0xtMlB3OVJ0NFl2NkJuMQ==";
const MAVEN: &str = "https://maven.registry.test/m2";
const GEMS: &str = "https://gems.registry.test";
const NUGET: &str = "https://nuget.registry.test/v3";
/// Puts the real clients on `PATH`.
const CLIENTS: &str = "L=$TOOLS/languages; export DOTNET_ROOT=$L/dotnet/lib/dotnet
    export PATH=$L/maven/bin:$L/gradle/bin:$L/ruby/bin:$DOTNET_ROOT:$PATH
    export DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1";

/// Points the user's tools at the test world's registries, with a login for each, and writes OSV
/// records. In each ecosystem, `evil` is malware and `lib` 1.0.0 is vulnerable.
fn set_up(w: &World) -> Internet<'_> {
    for (ecosystem, prefix) in [("Maven", "org.demo:"), ("RubyGems", ""), ("NuGet", "")] {
        for (id, name, fixed) in [("MAL-1", "evil", "9"), ("GHSA-1", "lib", "1.1")] {
            let events = json!([{ "introduced": "0" }, { "fixed": fixed }]);
            let affected = json!({
                "package": { "ecosystem": ecosystem, "name": format!("{prefix}{name}") },
                "ranges": [{ "type": "ECOSYSTEM", "events": events }],
            });
            let record = json!({ "id": id, "affected": [affected] });
            w.write(&format!("../osv/{id}-{ecosystem}.json"), record.to_string());
        }
    }
    skip_default_probes(w);
    w.configure("packages.advisories = ['~/osv']");
    w.write("../.m2/settings.xml", maven_settings());
    w.write(
        "../.gemrc",
        format!(":sources:\n- {}\n", GEMS.replace("//", &format!("//me:{PASSWORD}@"))),
    );
    w.write("../.nuget/NuGet/NuGet.Config", format!(
        "<configuration><packageSources><add key='own' value='{NUGET}/index.json'/></packageSources>
        <packageSourceCredentials><own><add key='Username' value='me'/><add key='ClearTextPassword' value='{PASSWORD}'/></own>
        </packageSourceCredentials></configuration>"
    ));
    fs::write(w.scratch().join("registries.py"), include_str!("world/language_registries.py"))
        .unwrap();
    let mut internet = Internet::start(w);
    internet.accept(LOGIN);
    internet.serve("python3 registries.py").expect_line("serving");
    internet
}

/// Returns a `settings.xml` with a mirror of everything, and its login.
fn maven_settings() -> String {
    format!(
        "<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>{MAVEN}</url></mirror></mirrors>
        <servers><server><id>own</id><username>me</username><password>{PASSWORD}</password></server></servers></settings>"
    )
}

/// Returns a command for each ecosystem that gets one release's archive.
fn get_archives(name: &str, version: &str) -> [String; 3] {
    [
        format!("get {MAVEN}/org/demo/{name}/{version}/{name}-{version}.jar"),
        format!("get {GEMS}/gems/{name}-{version}.gem"),
        format!("get {NUGET}/cofferdam/content/{name}/{version}/{name}.{version}.nupkg"),
    ]
}

/// Runs a script in a sandbox that serves packages and has the real clients.
fn run_client(w: &World, flags: &str, script: &str) -> Ran {
    let start = format!("{CLIENTS}; {RUN} --read $L {flags} -- bash -euc {}", quote(script));
    w.spawn(&start).finish_within(SLOW)
}

/// Returns the package URL of each package that the latest sandbox fetched.
fn fetched(w: &World) -> Vec<String> {
    let bill = w.json("cofferdam packages --cyclonedx");
    let components = bill["components"].as_array().unwrap();
    components.iter().map(|component| component["purl"].as_str().unwrap().to_owned()).collect()
}

fn passed_over(label: &str) -> String {
    format!(
        "passed over: {label}@1.1.0 is 1 day old, under the minimum of 3 days; allow it with --package {label}@1.1.0"
    )
}

#[test]
fn archives_are_vetted_listed_and_cached_and_nothing_else_reaches_a_registry() {
    each_user(|w| {
        let internet = set_up(w);
        let mut rows = Vec::new();
        for (name, version, expected) in [
            ("lib", "1.0.0", "status 200"),
            ("lib", "1.1.0", "is 1 day old"),
            ("evil", "1.0.0", "is malware (MAL-1)"),
            ("tampered", "1.0.0", "does not have the hash"),
            ("absent", "1.0.0", "status 404"),
        ] {
            rows.extend(get_archives(name, version).map(|command| (command, expected)));
        }
        for command in [
            format!("get -X PUT -d note {MAVEN}/org/demo/note/1/note-1.jar"),
            format!("get -d note {GEMS}/api/v1/gems"),
            format!("get -X DELETE {NUGET}/cofferdam/content/note/index.json"),
            format!("get {MAVEN}/note.txt"),
            format!("get {GEMS}/api/v1/search.json?query=note"),
        ] {
            rows.push((command, "status 403"));
        }
        rows.push((format!("get {MAVEN}/org/demo/lib/maven-metadata.xml?note"), "status 200"));
        rows.push((format!("grep -rl {PASSWORD} ~ || echo none"), "none"));
        w.check_rows(RUN, &rows);
        assert!(!internet.heard().contains("note"));
        w.assert_not_in_state(PASSWORD);
        assert_eq!(
            fetched(w),
            ["pkg:maven/org.demo/lib@1.0.0", "pkg:nuget/lib@1.0.0", "pkg:gem/lib@1.0.0"]
        );
        assert_eq!(w.sh("cofferdam packages").ok().matches("GHSA-1").count(), 3);

        w.check_rows(RUN, &get_archives("lib", "1.0.0").map(|command| (command, "status 200")));
        let packages = w.json("cofferdam packages --json");
        assert_eq!(packages.to_string().matches("\"cached\":true").count(), 3, "{packages}");
    });
}

#[test]
fn the_users_own_files_pin_a_young_release_and_do_not_lift_a_denial() {
    let w = World::ordinary();
    let _internet = set_up(&w);
    w.write("gradle.lockfile", "org.demo:lib:1.1.0=runtimeClasspath\n");
    w.write("Gemfile.lock", "GEM\n  specs:\n    lib (1.1.0)\n");
    w.write(
        "packages.lock.json",
        r#"{"dependencies": {"net8.0": {"Lib": {"resolved": "1.1.0"}}}}"#,
    );
    w.check_rows(RUN, &get_archives("lib", "1.1.0").map(|command| (command, "status 200")));
    w.configure("packages.deny = ['maven:org.demo:*', 'rubygems:lib@1.1', 'nuget:LIB']");
    w.check_rows(RUN, &get_archives("lib", "1.1.0").map(|command| (command, "is denied by")));
}

#[test]
fn mavens_default_is_read_from_its_jar_and_a_project_cannot_lead_the_reader_outside() {
    let w = World::ordinary();
    skip_default_probes(&w);
    let repository = |url: &str| {
        format!(
            "<repositories><repository><id>central</id><url>{url}</url></repository></repositories>"
        )
    };
    w.write("../maven/bin/mvn", "#!/bin/sh\nexit 1\n");
    w.write(
        "../private/pom.xml",
        format!("<project>{}</project>", repository("https://private.test")),
    );
    let outside = w.home.join("private");
    w.write("pom.xml", format!(
        "<project><modules><module>../private</module><module>{}</module></modules>{}</project>",
        outside.display(),
        repository("https://own.test")
    ));
    for default in ["https://first.test/m2", "https://upgraded.test/m2"] {
        let make_jar = python(&format!(
            "import zipfile; zipfile.ZipFile('maven-model-builder-3.jar', 'w', 8).writestr(\
             'org/apache/maven/model/pom-4.0.0.xml', '<project>{}</project>')",
            repository(default)
        ));
        w.sh(&format!(
            "chmod +x ~/maven/bin/mvn; mkdir -p ~/maven/lib; cd ~/maven/lib; {make_jar}"
        ))
        .ok();
        let shown = w.sh("PATH=~/maven/bin:$PATH cofferdam explain --packages").ok();
        assert!(
            shown.contains(default) && shown.contains("warning: the project's own config asks"),
            "{shown}"
        );
    }
    let ran = w.sh(&format!("{RUN} -- true"));
    ran.says("asks for maven packages from https://own.test/").ok();
    assert!(!ran.stderr.contains("private.test"), "{ran:?}");
}

#[test]
fn the_logins_in_mavens_own_settings_stay_outside() {
    let w = World::ordinary();
    skip_default_probes(&w);
    w.write("../maven/bin/mvn", "#!/bin/sh\nexit 1\n");
    w.write("../maven/lib/maven-model-builder-3.jar", "");
    w.write("../maven/conf/settings.xml", maven_settings());
    // The search for secrets covers the user's folders, and not those of the system.
    w.administer("chmod +x ~/maven/bin/mvn; mount --bind ~/maven /opt");
    let shown = w.sh(&format!("PATH=/opt/bin:$PATH {RUN} -- cat /opt/conf/settings.xml")).ok();
    assert!(shown.contains(MAVEN) && !shown.contains("password"), "{shown}");
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn maven_passes_a_young_version_over_and_is_refused_malware() {
    each_user(|w| {
        let _internet = set_up(w);
        // An extension is resolved as any dependency is, and needs no plugin.
        w.write("pom.xml", "<project><modelVersion>4.0.0</modelVersion><groupId>own</groupId><artifactId>own</artifactId>
            <version>1</version><build><extensions><extension><groupId>org.demo</groupId><artifactId>app</artifactId>
            <version>1.0.0</version></extension></extensions></build></project>");
        let validate = "mvn -B --strict-checksums validate";
        let ran =
            run_client(w, "", &format!("{validate}; sed -i s/app/evil/ pom.xml; ! {validate}"));
        ran.says(&passed_over("maven:org.demo:lib")).says("is malware (MAL-1)").ok();
        assert_eq!(fetched(w), ["pkg:maven/org.demo/app@1.0.0", "pkg:maven/org.demo/lib@1.0.0"]);
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn gradle_uses_the_init_scripts_repository_and_passes_a_young_version_over() {
    each_user(|w| {
        let _internet = set_up(w);
        w.sh("rm ~/.m2/settings.xml").ok();
        w.write(
            "../.gradle/gradle.properties",
            format!("ownUsername=me\nownPassword={PASSWORD}\n"),
        );
        w.write("../.gradle/init.gradle", format!(
            "allprojects {{ repositories {{ maven {{ name 'own'; url '{MAVEN}'; credentials(PasswordCredentials) }} }} }}"
        ));
        w.write("settings.gradle", "");
        w.write(
            "build.gradle",
            "configurations { libs }; dependencies { libs 'org.demo:lib:1.+' }
            tasks.register('show') { def files = configurations.libs; doLast { println files*.name } }",
        );
        let ran = run_client(
            w,
            "",
            &format!("gradle --no-daemon -q show; ! grep -r {PASSWORD} ~/.gradle"),
        );
        assert_eq!(ran.says(&passed_over("maven:org.demo:lib")).ok(), "[lib-1.0.0.jar]");

        // Besides the user's, it has two built-in repositories, the plugin portal and its distributions.
        let shown = w.sh(&format!("{CLIENTS}; cofferdam explain --packages")).ok();
        assert!(shown.contains("/distributions/") && shown.contains("plugins."), "{shown}");
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn gem_and_bundler_pass_a_young_version_over_with_either_kind_of_index() {
    each_user(|w| {
        let write_old_index = r##"require "zlib"; require "fileutils"; FileUtils.mkdir_p "quick/Marshal.4.8"
            specs = %w[1.0.0 1.1.0].map { |v| Gem::Specification.new("lib", v) { |s| s.summary = "Test" } }
            specs.each { |s| File.binwrite "quick/Marshal.4.8/#{s.full_name}.gemspec.rz", Zlib.deflate(Marshal.dump(s)) }
            list = specs.map { |s| [s.name, s.version, "ruby"] }
            { specs: list, latest_specs: list.last(1), prerelease_specs: [] }.each { |name, entries|
                File.binwrite "#{name}.4.8.gz", Zlib.gzip(Marshal.dump(entries)) }"##;
        w.sh(&format!(
            "{CLIENTS}; mkdir ~/static; cd ~/static; ruby -e {}",
            quote(write_old_index)
        ))
        .ok();
        let _internet = set_up(w);
        w.write("Gemfile", "source 'https://public.test'\ngem 'lib'\n");
        // The second `bundle` has a copy of the index, and asks for a range of it.
        let script = "export GEM_HOME=/tmp/gems BUNDLE_PATH=/tmp/bundle; gem install -N -i $GEM_HOME -n /tmp/bin lib >&2; ruby -rlib -e ''
            bundle install >&2; bundle update --all >&2; bundle exec ruby -rlib -e ''";
        for source in [GEMS, "https://static.registry.test"] {
            w.write("../.gemrc", format!(":sources:\n- {source}\n"));
            w.write(
                "../.bundle/config",
                format!(
                    "BUNDLE_MIRROR__ALL: {source}\nBUNDLE_GEMS__REGISTRY__TEST: me:{PASSWORD}\n"
                ),
            );
            let ran = run_client(w, "", script);
            assert_eq!(ran.says(&passed_over("rubygems:lib")).ok(), "lib 1.0.0\nlib 1.0.0");
            assert_eq!(fetched(w), ["pkg:gem/lib@1.0.0"]);
        }

        w.sh("rm -r ~/.gemrc ~/.bundle").ok();
        let shown = w.sh(&format!("{CLIENTS}; cofferdam explain --packages")).ok();
        let default = w.sh(&format!("{CLIENTS}; ruby -e 'puts Gem.default_sources'")).ok();
        assert!(
            shown.contains(&default) && shown.contains(&default.replace("//", "//index.")),
            "{shown}"
        );
    });
}

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn dotnet_passes_a_young_version_over_and_gets_its_audit() {
    each_user(|w| {
        let internet = set_up(w);
        w.write(
            "app.csproj",
            "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup><TargetFramework>net10.0</TargetFramework>
            </PropertyGroup></Project>",
        );
        let script = "dotnet add package lib; grep 'Version=\"1.0.0' app.csproj; sed -i 's/\"1.0.0/\"1.*/' app.csproj
            dotnet restore --disable-build-servers; ! dotnet nuget push ~/.nuget/packages/lib/*/*.nupkg -s own";
        let ran = run_client(w, "", script);
        ran.says(&passed_over("nuget:lib")).says("1 with install scripts").prints("NU1903").ok();
        assert_eq!(fetched(w), ["pkg:nuget/lib@1.0.0"]);
        assert!(!internet.heard().contains("PUT"));

        w.sh("rm -r ~/.nuget").ok();
        let shown = w.sh(&format!("{CLIENTS}; cofferdam explain --packages")).ok();
        assert!(shown.contains("/v3/") && !shown.contains(NUGET), "{shown}");
    });
}
