//! The gateway pulls images for the sandbox: it logs in outside, checks digests and caches blobs.

use std::{fs, io, path::Path, time::Duration};

use audit::Event;
use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::{Response, StatusCode, body::Frame, header, http::request::Parts};

use crate::{
    body::{self, Body},
    testing::{
        client::{Answer, request},
        fixture::{Fixture, KEY},
    },
};

const ALLOWED: &str = "network.allow = ['SERVER']";
const TOKEN: &str = "tokenHq3Vd8Xs1Nb6Tc9Wk2Zr5";
const LAYER: &str = "the layer";
const MANIFEST: &str = r#"{"schemaVersion":2,"layers":[]}"#;
const ACCEPT: &str = "Accept: application/vnd.oci.image.manifest.v1+json";

fn digest_of(content: &str) -> String {
    format!("sha256:{}", hex::encode(digest(&SHA256, content.as_bytes())))
}

fn blob_in(repository: &str) -> String {
    format!("/v2/{repository}/blobs/{}", digest_of(LAYER))
}

/// Answers as a registry whose repositories `team/app` and `public/app` have one image. Each wants a
/// token, and only the first a login. It keeps its blobs at `/store`.
fn registry(url: &str, head: &Parts) -> Response<Body> {
    let reply = |status: u16| Response::builder().status(status);
    let ok = |text: &str| {
        reply(200)
            .header(header::CONTENT_LENGTH, text.len())
            .body(body::from_bytes(text.to_owned()))
    };
    let login = head.headers.get(header::AUTHORIZATION).map_or("", |value| value.to_str().unwrap());
    let is_dev = login == format!("Basic {}", STANDARD.encode(format!("dev:{KEY}")));
    let path = head.uri.path();
    let is_known = path.starts_with("/v2/team/app/") || path.starts_with("/v2/public/app/");
    let challenge = format!(r#"Bearer realm="{url}/token",service="s",scope="repository:x:push""#);
    let response = match path {
        "/token" if is_dev || head.uri.query().unwrap().contains("public") => {
            ok(&format!(r#"{{"token":"{TOKEN}"}}"#))
        }
        "/store" => ok(LAYER),
        _ if login != format!("Bearer {TOKEN}") => {
            reply(401).header(header::WWW_AUTHENTICATE, challenge).body(Body::default())
        }
        _ if !is_known => reply(404).body(body::from_bytes(login.to_owned())),
        _ if path.ends_with("/echo") => ok(&format!(r#"{{"schemaVersion":2,"a":"{login}"}}"#)),
        _ if path.ends_with("/tags/list") => ok(r#"{"name":"app","tags":["1"]}"#),
        _ if path.contains("/blobs/") => {
            reply(307).header(header::LOCATION, "/store").body(Body::default())
        }
        _ => reply(200)
            .header("docker-content-digest", digest_of(MANIFEST))
            .header("x-echo", login)
            .body(body::from_bytes(MANIFEST)),
    };
    response.unwrap()
}

async fn start(config: &str, cache: &Path) -> Fixture {
    let gateway = Fixture::with_images(config, cache).await;
    let url = gateway.url.clone();
    gateway.server.answer_with(move |head| registry(&url, head));
    gateway
}

async fn get(gateway: &Fixture, path: &str) -> Answer {
    gateway.send(request(&format!("GET {path}\n{ACCEPT}"))).await
}

fn was_downloaded(gateway: &Fixture) -> bool {
    gateway.server.take_heard().text.contains("GET /store")
}

#[tokio::test]
async fn a_private_image_is_pulled_and_logged_and_no_token_goes_inside() {
    let cache = tempfile::tempdir().unwrap();
    let gateway = start(ALLOWED, cache.path()).await;
    let by_digest = format!("/v2/team/app/manifests/{}", digest_of(MANIFEST));
    for (line, expected) in [
        ("GET /v2/", "{}"),
        ("HEAD /v2/team/app/manifests/1", ""),
        (&format!("GET {by_digest}"), MANIFEST),
        (&format!("GET {}", blob_in("team/app")), LAYER),
        ("GET /v2/team/app/tags/list", r#"{"name":"app","tags":["1"]}"#),
    ] {
        let answer = gateway.send(request(&format!("{line}\n{ACCEPT}\nX-Note: mine"))).await;
        answer.assert_ok();
        assert_eq!(answer.body, expected);
        assert!(!answer.head.contains(TOKEN) && !answer.head.contains("realm"), "{answer:?}");
    }
    let heard = gateway.server.take_heard().text;
    assert_eq!(
        heard.matches("GET /token?scope=repository%3Ateam%2Fapp%3Apull&service=s ").count(),
        1
    );
    assert_eq!(heard.matches("mine").count(), 1, "only the ping is the client's own: {heard}");

    let events = gateway.take_events();
    let image = gateway.url.replace("https://", "") + "/team/app";
    let pulled = Event::Pulled { image, tag: Some("1".into()), digest: digest_of(MANIFEST) };
    assert!(events.contains(&pulled), "{events:?}");
    assert!(format!("{events:?}").contains(r#"path: "/token", credential: Some("docker-login")"#));
}

#[tokio::test]
async fn a_reply_that_echoes_the_token_is_not_handed_over() {
    let cache = tempfile::tempdir().unwrap();
    let gateway = start(ALLOWED, cache.path()).await;
    get(&gateway, "/v2/team/app/manifests/echo").await.assert_refused("holds the login");
    let missing = get(&gateway, "/v2/team/other/manifests/1").await;
    assert_eq!(missing.status, StatusCode::NOT_FOUND);
    assert!(missing.body.starts_with(r#"{"errors":[{"#) && !missing.body.contains(TOKEN));
}

#[tokio::test]
async fn the_login_is_for_pulls_alone() {
    let cache = tempfile::tempdir().unwrap();
    let gateway = start(ALLOWED, cache.path()).await;
    get(&gateway, "/v2/team/app/manifests/1").await.assert_ok();
    get(&gateway, "/v2/stranger/app/manifests/1").await.assert_refused("`docker login`");
    gateway.server.take_heard();
    for line in [
        "PUT /v2/team/app/manifests/1",
        "DELETE /v2/team/app/manifests/1",
        "POST /v2/team/app/blobs/uploads/",
        "GET /v2/_catalog",
        "GET /token?scope=repository:team/app:push",
    ] {
        let answer = gateway.send(request(&format!("{line}\n{ACCEPT}"))).await;
        assert_eq!(answer.status, StatusCode::UNAUTHORIZED, "{line}");
    }
    assert!(!gateway.server.take_heard().text.contains("authorization"));
}

#[tokio::test]
async fn the_rules_judge_each_repository_and_each_redirect() {
    let cache = tempfile::tempdir().unwrap();
    let config = "network.allow = ['GET SERVER/v2/public/**']\nnetwork.deny = ['SERVER/store']";
    let gateway = start(config, cache.path()).await;
    get(&gateway, "/v2/").await.assert_ok();
    get(&gateway, "/v2/team/app/manifests/1").await.assert_refused("cofferdam allow -s test");
    assert_eq!(gateway.server.take_heard().text, "");
    get(&gateway, "/v2/public/app/manifests/1").await.assert_ok();
    get(&gateway, &blob_in("public/app")).await.assert_refused("deny");
    assert!(!was_downloaded(&gateway));

    let plain = gateway.url.replace("https", "http");
    gateway.server.answer_with(move |_| {
        Response::builder()
            .status(307)
            .header(header::LOCATION, &plain)
            .body(Body::default())
            .unwrap()
    });
    get(&gateway, &blob_in("public/app")).await.assert_refused("without TLS");
}

#[tokio::test]
async fn a_cached_blob_is_served_only_intact_and_only_where_its_registry_would_give_it() {
    let cache = tempfile::tempdir().unwrap();
    let gateway = start(ALLOWED, cache.path()).await;
    for (repository, is_downloaded) in
        [("team/app", true), ("team/app", false), ("public/app", false)]
    {
        assert_eq!(get(&gateway, &blob_in(repository)).await.body, LAYER);
        assert_eq!(was_downloaded(&gateway), is_downloaded, "{repository}");
    }
    assert_eq!(get(&gateway, &blob_in("public/other")).await.status, StatusCode::NOT_FOUND);
    get(&gateway, &blob_in("stranger/app")).await.assert_refused("wants a login");

    let other = start(ALLOWED, cache.path()).await;
    other.server.add_page(&blob_in("claimed"), StatusCode::OK, "");
    get(&other, &blob_in("claimed")).await.assert_refused("does not have that digest");

    let entries: Vec<_> = fs::read_dir(cache.path()).unwrap().flatten().collect();
    assert_eq!(entries.len(), 1);
    fs::write(entries[0].path(), "damaged").unwrap();
    assert_eq!(get(&gateway, &blob_in("team/app")).await.body, LAYER);
    assert!(was_downloaded(&gateway));
}

#[tokio::test]
async fn what_has_another_digest_or_is_too_large_is_neither_served_nor_cached() {
    let cache = tempfile::tempdir().unwrap();
    let gateway = start(ALLOWED, cache.path()).await;
    let manifest = format!("/v2/team/app/manifests/{}", digest_of("other"));
    get(&gateway, &manifest).await.assert_refused("does not have that digest");
    gateway.server.add_page("/v2/a/manifests/1", StatusCode::OK, &" ".repeat(5 << 20));
    assert!(get(&gateway, "/v2/a/manifests/1").await.body.contains("over 4 MiB"));
    gateway.server.answer_with(|_| {
        let endless = StreamBody::new(stream::pending::<io::Result<Frame<Bytes>>>()).boxed_unsync();
        Response::builder().header(header::CONTENT_LENGTH, 11_u64 << 30).body(endless).unwrap()
    });
    get(&gateway, &blob_in("a")).await.assert_refused("over 10 GiB");
    assert_eq!(fs::read_dir(cache.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_slow_blob_is_still_checked_before_its_first_byte() {
    let cache = tempfile::tempdir().unwrap();
    let gateway = start(ALLOWED, cache.path()).await;
    gateway.server.answer_with(|head| {
        let content = if head.uri.path().starts_with("/v2/good/") { LAYER } else { "not layer" };
        let late = stream::once(async move {
            tokio::time::sleep(Duration::from_secs(2)).await;
            Ok(Frame::data(Bytes::from(content)))
        });
        Response::new(StreamBody::new(late).boxed_unsync())
    });
    // The bad one goes first, or the cache would have the good one for it.
    let bad = gateway.try_send(request(&format!("GET {}", blob_in("bad")))).await;
    assert!(bad.as_ref().map_or(true, |answer| answer.status == StatusCode::FORBIDDEN), "{bad:?}");
    assert!(format!("{:?}", gateway.take_events()).contains("does not have that digest"));
    assert_eq!(get(&gateway, &blob_in("good")).await.body, LAYER);
}

#[tokio::test]
async fn other_requests_beneath_v2_stay_ordinary_and_so_do_all_without_docker() {
    let cache = tempfile::tempdir().unwrap();
    let gateway = Fixture::with_images(ALLOWED, cache.path()).await;
    let with_login = format!("GET {}\nAuthorization: Bearer mine", blob_in("a"));
    for text in ["GET /v2/", "GET /v2/orders/manifests/7", "GET /v2/users", &with_login] {
        let answer = gateway.send(request(&format!("{text}\nX-Note: mine"))).await;
        assert!(answer.body.contains("x-note=mine"), "{answer:?}");
    }

    let gateway = Fixture::start(ALLOWED).await;
    let url = gateway.url.clone();
    gateway.server.answer_with(move |head| registry(&url, head));
    assert_eq!(get(&gateway, "/v2/team/app/manifests/1").await.status, StatusCode::UNAUTHORIZED);
}
