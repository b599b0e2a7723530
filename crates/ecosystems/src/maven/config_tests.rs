//! Which repositories and logins come out of the config of Maven and Gradle.

use secrets::Secret;

use crate::{config::ProxyChoice, testing::FakeUser};

const SETTINGS: &str = ".m2/settings.xml";
const SECRET: &str = "dummyZq8x7Lm2Pw9Rt4Yv6Bn1";
/// A Maven that its wrapper has unpacked. After `!` is a member of the jar.
const MAVEN: [(&str, &str); 2] = [
    (".m2/wrapper/dists/maven-3/ab/lib/maven-model-builder-3.jar", ""),
    (
        ".m2/wrapper/dists/maven-3/ab/lib/maven-model-builder-3.jar!org/apache/maven/model/pom-4.0.0.xml",
        "<project><repositories><repository><id>central</id><url>https://central.test/m2</url>\
         </repository></repositories></project>",
    ),
];

/// Returns settings with the server `corp`, whose `login` is XML, and with a mirror of that name.
fn settings(login: &str, mirror_of: &str) -> String {
    format!(
        "<settings><!-- {SECRET} --><servers><server><id>corp</id>{login}</server></servers>\
         <mirrors><mirror><id>corp</id><mirrorOf>{mirror_of}</mirrorOf><url>https://${{host}}/m2</url>\
         </mirror></mirrors><profiles><profile><id>p</id><properties><host>${{env.HOST}}</host>\
         <key>{SECRET}</key></properties></profile></profiles></settings>"
    )
}

fn with_password(password: &str) -> String {
    format!("<username>me</username><password>{password}</password>")
}

fn pom_with_repository(id: &str, url: &str) -> String {
    format!(
        "<project><modules><module>sub</module></modules><repositories><repository><id>{id}</id>\
         <url>{url}</url></repository></repositories><distributionManagement><repository>\
         <url>https://publish.test</url></repository></distributionManagement></project>"
    )
}

#[test]
fn a_mirror_gets_its_servers_login_and_the_sandbox_gets_only_the_mirror() {
    // These two are what `mvn --encrypt-master-password` and `--encrypt-password` printed.
    let security = "<settingsSecurity><master>{CgiLy7XuJGgHjoVhknihF3jY93OCEbRys+zFxBQ8QUY=}</master>\
        </settingsSecurity>";
    let encrypted = "note {HJCjRwKdc44Hq2NepMNCq4hNN+e3Jytdb0zckzCKRejFMP2DTkN846dTm9lmutgw}";
    let header = "<configuration><httpHeaders><property><name>Authorization</name>\
        <value>Bearer ${env.T}</value></property></httpHeaders></configuration>";
    for (login, expected) in [
        (with_password(SECRET), "me:"),
        (with_password("${env.T}"), "me:"),
        (with_password(encrypted), "me:"),
        (header.to_owned(), "Bearer "),
    ] {
        let files = [(SETTINGS, &*settings(&login, "*")), (".m2/settings-security.xml", security)];
        let user = FakeUser::new(&[files, MAVEN].concat(), &format!("HOST=corp.test T={SECRET}"));
        assert_eq!(user.registries(), [format!("https://corp.test/m2/ {expected}{SECRET}")]);
        let inside = user.seen_inside();
        assert!(inside.contains("<url>https://corp.test/m2</url>"), "{inside}");
        assert!(!inside.contains(SECRET) && !inside.contains("server"), "{inside}");
    }

    let user =
        FakeUser::new(&[(SETTINGS, &settings(&with_password(encrypted), "*"))], "HOST=corp.test");
    assert_eq!(user.registries(), ["https://corp.test/m2/"]);
    assert!(user.notices().contains("`corp` cannot be decrypted"));
}

#[test]
fn the_default_is_read_from_mavens_own_jar_unless_a_mirror_stands_in_for_it() {
    assert_eq!(FakeUser::new(&MAVEN, "").registries(), ["https://central.test/m2/"]);
    for (mirror_of, count) in [("central", 1), ("external:*", 1), ("*,!central", 2), ("other", 2)] {
        let own = settings("", mirror_of);
        let user = FakeUser::new(&[MAVEN[0], MAVEN[1], (SETTINGS, &own)], "HOST=corp.test");
        assert_eq!(user.registries().len(), count, "{mirror_of}");
    }
}

#[test]
fn a_projects_repository_and_the_login_that_it_picks_wait_for_trust() {
    let files = [
        (SETTINGS, &*settings(&with_password(SECRET), "central")),
        ("project/pom.xml", &pom_with_repository("own", "https://p.test/${env.HOST}")),
        ("project/sub/pom.xml", &pom_with_repository("corp", "https://p.test/sub")),
        (
            "project/.mvn/wrapper/maven-wrapper.properties",
            "distributionUrl=https://w.test/m2/org/apache/maven/apache-maven/3/apache-maven-3-bin.zip",
        ),
    ];
    let user = FakeUser::new(&files, "HOST=corp.test");
    assert_eq!(user.registries().len(), 1);
    let asked = [
        "maven packages from https://p.test/sub/",
        "maven packages from https://w.test/m2/",
        "a login for p.test/sub/ from the server `corp` in your settings.xml",
    ];
    assert_eq!(user.asked_by_project(), asked);
    assert_eq!(user.registries_with_trust()[1], format!("https://p.test/sub/ me:{SECRET}"));
}

#[test]
fn gradles_defaults_are_read_from_its_classes() {
    let jar = ".gradle/wrapper/dists/gradle-9-bin/ab/gradle-9/lib/gradle-core-api-9.jar";
    let class = format!("{jar}!org/gradle/api/artifacts/ArtifactRepositoryContainer.class");
    let constants = "\x01\x00\x11https://a.test/m2\x01\x00\x0ehttps://b.testMore";
    let user = FakeUser::new(&[(jar, ""), (&class, constants)], "");
    assert_eq!(user.registries(), ["https://a.test/m2/", "https://b.test/"]);
}

#[test]
fn an_init_scripts_repositories_are_found_without_running_it_and_it_stays_outside() {
    let properties = format!("corpUsername=me\ncorpPassword={SECRET}\nrepoUrl=https\\://corp.test");
    for repository in [
        "maven { url 'https://corp.test/m2'\n credentials { username 'me'; password 'SECRET' } }",
        "maven {\n url = uri(\"$repoUrl/m2\")\n name = \"corp\"\n credentials(PasswordCredentials::class) }",
        "maven(\"https://corp.test/m2\") { credentials {\n username = corpUsername\n password = System.getenv(\"T\") } }",
        "maven { url \"${base}/m2\"\n credentials.username \"$corpUsername\"\n credentials.password findProperty('corpPassword') ?: 'x' }",
        "maven { setUrl('https://me:SECRET@corp.test/m2') }",
    ] {
        let script = format!(
            "def base = 'https://corp.test'\n// maven {{ url 'https://old.test' }}\n\
             allprojects {{ repositories {{ {repository} }}\n\
             publishing {{ repositories {{ maven {{ url 'https://publish.test' }} }} }} }}"
        );
        let script = script.replace("SECRET", SECRET);
        let files =
            [(".gradle/init.d/corp.gradle", &*script), (".gradle/gradle.properties", &properties)];
        let user = FakeUser::new(&files, &format!("T={SECRET}"));
        assert_eq!(
            user.registries(),
            [format!("https://corp.test/m2/ me:{SECRET}")],
            "{repository}"
        );
        let inside = user.seen_inside();
        assert!(
            inside.contains("['https://corp.test/m2']") && !inside.contains(SECRET),
            "{inside}"
        );
    }
}

#[test]
fn a_projects_script_gets_stand_ins_and_cannot_put_a_secret_in_a_url() {
    let script = "repositories { maven { url \"https://p.test/$token\" }\n maven { url hook }\n\
        maven { url = ownUrl\n credentials { username = 'me'\n password = token } } }";
    let files = [
        (".gradle/gradle.properties", &*format!("token={SECRET}\nhook=https://h.test/{SECRET}")),
        ("project/gradle.properties", "ownUrl=https://p.test/m2"),
        ("project/settings.gradle", "include 'a',\n  ':libs:b'"),
        ("project/libs/b/build.gradle", script),
    ];
    let user = FakeUser::new(&files, "");
    assert_eq!(user.registries(), [""; 0]);
    let asked = [
        "maven packages from https://p.test/m2/",
        "a login for p.test/m2/ from your Gradle property token",
    ];
    assert_eq!(user.asked_by_project(), asked);
    assert_eq!(user.registries_with_trust(), [format!("https://p.test/m2/ me:{SECRET}")]);
    let inside = user.seen_inside();
    assert!(inside.contains("token=cofferdam\n") && !inside.contains(SECRET), "{inside}");
}

#[test]
fn the_tools_own_proxy_is_used_but_for_its_exceptions_and_stays_outside() {
    let settings = format!(
        "<settings><proxies><proxy><host>proxy.test</host><username>me</username><password>{SECRET}\
         </password><nonProxyHosts>*.corp.test|other.test</nonProxyHosts></proxy></proxies><mirrors>\
         <mirror><url>https://a.corp.test</url></mirror><mirror><url>https://b.test</url></mirror>\
         </mirrors></settings>"
    );
    let user = FakeUser::new(&[(SETTINGS, &settings)], "");
    let through = ProxyChoice::Through(Secret::new(format!("http://me:{SECRET}@proxy.test:8080/")));
    assert_eq!(user.proxies(), [Some(ProxyChoice::Direct), Some(through)]);
    assert!(!user.seen_inside().contains("proxy"));
}
