//! Requests that wait for a person, and rules that change while a sandbox runs.

use serde_json::Value;

use crate::world::{CURL, Internet, Screen, World, each_user, is_vm_run, wait_until};

/// Waits until a request needs approval, and returns it as `approve --json` lists it.
fn next_question(w: &World) -> Value {
    let mut question = Value::Null;
    wait_until("a request waits", || {
        question = w.json("cofferdam approve --json")[0].clone();
        !question.is_null()
    });
    question
}

#[test]
fn a_request_is_held_until_it_is_answered() {
    each_user(|w| {
        let internet = Internet::with_api(w);
        w.configure("[network]\nallow = ['api.test']\nask = ['POST api.test/repos/*/pulls']");
        let post = format!("{CURL} -d title https://api.test/repos/a/pulls?draft=1");
        // Makes the request, answers it with the command `answer`, and returns how the run ended.
        let answered = |options: &str, answer: &str| {
            let job = w.start(options, &post);
            let question = next_question(w);
            assert_eq!(question["request"], "POST https://api.test/repos/a/pulls?draft=1");
            let process = question["process"].as_str().unwrap_or_default();
            assert_eq!(process.starts_with("/usr/bin/curl (process "), !is_vm_run(), "{question}");
            assert_eq!(internet.heard(), "");
            w.sh(&format!("cd /; cofferdam {answer} {}", question["id"])).ok();
            w.sh(&format!("cofferdam approve {}", question["id"]))
                .refuses("no request is waiting", "lists those");
            let ran = job.finish();
            assert_eq!(internet.heard().contains("/pulls?draft=1 title"), ran.status == 0);
            ran
        };
        answered("--name box", "deny").prints("the user was asked, and said no").exits(22);
        answered("-s box", "approve").ok();
        answered("-s box", "approve --for-sandbox").ok();
        w.run("-s box", &post).ok();
        internet.heard();
        answered("", "approve --always").ok();
        w.run("", &post).ok();
        assert!(w.has("../.config/cofferdam/projects") && !w.has("cofferdam.toml"));
        w.sh("cofferdam log -s box")
            .prints("asked ")
            .prints("denied ")
            .prints(", by user")
            .prints("allowed     network.approved");
    });
}

#[test]
fn no_answer_means_no() {
    let w = World::ordinary();
    let internet = Internet::with_api(&w);
    w.configure("network = { unknown = 'ask', ask_timeout = '1s' }");
    w.run("", &format!("{CURL} https://api.test")).prints("nobody answered").exits(22);
    w.run("", "exec 3<>/dev/tcp/db.test/22; head -1 <&3")
        .says("refused: db.test:22: it needs approval");
    assert_eq!(internet.heard(), "");
}

#[test]
fn watch_shows_every_sandbox_and_takes_answers() {
    let w = World::ordinary();
    let _internet = Internet::with_api(&w);
    w.configure("network.unknown = 'ask'");
    let screen = Screen::open(&w);
    screen.enter("cofferdam watch");
    screen.expect("0 running, 0 requests waiting");
    let long = "x".repeat(150);
    let first = w.start(
        "--name one",
        &format!("{CURL} https://api.test/{long}/end; {CURL} https://api.test/again"),
    );
    let text = screen.expect("y once  s for this sandbox");
    assert!(
        text.replace(['\n', ' '], "")
            .contains(&format!("requestGEThttps://api.test/{long}/endprocess/usr/bin/curl")),
        "{text}"
    );
    let second = w.spawn("mkdir ~/second; cd ~/second; cofferdam run --name two -- bash -c 'exec 3<>/dev/tcp/db.test/22; head -1 <&3'");
    screen.expect("2 running, 2 requests waiting");
    screen.press("s");
    first.finish().prints("/again").ok();
    screen.expect("request   TCP db.test:22");
    screen.expect("y once");
    screen.press("y");
    second.finish().prints("welcome");
    screen.expect("two approved");
    screen.press("q");
    screen.expect("host$");
}

#[test]
fn allow_takes_effect_at_once_and_lasts() {
    each_user(|w| {
        let _internet = Internet::with_api(w);
        let mut outside = w.spawn("exec python3 -u -m http.server 5000");
        outside.line();
        w.sh("cofferdam start --name box").ok();
        let mut inside = w.spawn("exec cofferdam exec -- python3 -u -m http.server 3000");
        inside.line();
        let requests = [
            "cofferdam exec -- {} https://api.test/a",
            "cofferdam exec -- {} localhost:5000",
            "{} localhost:3000",
        ]
        .map(|script| script.replace("{}", CURL));
        for request in &requests {
            assert_ne!(w.sh(request).status, 0, "{request}");
        }
        w.sh("cofferdam allow 'GET api.test/a' --reach 5000 --publish 3000 --git")
            .says("port 3000 is published")
            .ok();
        for request in &requests {
            w.sh(request).ok();
        }
        w.sh("cofferdam allow docs.test --publish 5000:80")
            .refuses("Address already in use", "choose another");

        // The rule outlasts a stop, and the one that failed was not kept.
        w.sh("cofferdam stop").ok();
        w.sh(&requests[0]).says("started sandbox box").ok();
        w.sh(&format!("cofferdam exec -- {CURL} docs.test")).exits(22);
        w.sh("cofferdam explain -s box").prints("fetches as you");

        // A saved rule holds for new sandboxes, and is saved only once.
        w.sh("cofferdam discard; cofferdam allow --save docs.test; cofferdam allow --save docs.test api.test").ok();
        w.run("", &format!("{CURL} docs.test api.test")).ok();
        w.sh("cat ~/.config/cofferdam/projects/*").prints(r#"allow = ["docs.test", "api.test"]"#);
        w.sh("cofferdam allow").refuses("nothing was given", "docs.example.com");
    });
}
