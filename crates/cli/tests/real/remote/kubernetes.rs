//! `--on k8s://`, on a real API server and kubelet. A cluster is slow to start, so one serves all.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::world::{CLUSTER, CURL, Cluster, Internet, Job, World};

const IMAGE: &str = "kubernetes.image = 'node.test/sandbox:1'";

#[test]
#[ignore = "slow: run by scripts/test --all"]
fn sandboxes_run_on_a_cluster_lose_no_work_and_leave_nothing() {
    let w = &World::ordinary();
    let _internet = Internet::start(w);
    let cluster = &Cluster::start(w, 32);
    w.commit_sample();

    a_pod_that_cannot_start_gives_the_clusters_reason(w, cluster);
    w.configure(&format!("{IMAGE}\nkubernetes.privileged = true"));
    the_main_job_works_in_a_pod_that_follows_the_limits(w, cluster);
    work_survives_the_deletion_of_its_pod(w, cluster);
    gc_removes_a_pod_that_could_not_be_deleted_in_time(w, cluster);
    twenty_sandboxes_run_at_once(w);

    cluster.wait_until_empty();
    assert_eq!(w.sh("ls ~/.local/state/cofferdam/far-runs").ok(), "");
}

#[test]
fn a_cluster_needs_an_image_and_an_untrusted_project_cannot_name_one() {
    let w = &World::ordinary();
    w.write("cofferdam.toml", IMAGE);
    w.run(CLUSTER, "true").exits(125).says("is not trusted").says("needs `kubernetes.image`");
}

/// Starts a sandbox that writes a file of this name, and then waits for a line of input.
fn start_writing(w: &World, flags: &str, name: &str) -> Job {
    let script =
        format!("{CURL} https://docs.test/{name} >{name}; chmod 640 {name}; echo ready; read _");
    w.start(&format!("{CLUSTER} --allow docs.test --name {name} {flags}"), &script)
}

fn assert_applies(w: &World, name: &str) {
    w.sh(&format!("cofferdam apply -s {name}")).ok();
    assert_eq!(
        w.sh(&format!("cat {name}; stat -c %a {name}")).ok(),
        format!("hello docs.test/{name}\n640")
    );
}

fn a_pod_that_cannot_start_gives_the_clusters_reason(w: &World, cluster: &Cluster<'_>) {
    let run_with = |settings: &str, flags: &str| {
        w.configure(&format!("kubernetes.start_timeout = '15s'\n{settings}"));
        w.run(&format!("{CLUSTER} {flags}"), "true")
    };
    let privileged = format!("{IMAGE}\nkubernetes.privileged = true");

    // The manifests admit the narrow pod, but this node's containerd cannot run it.
    run_with(IMAGE, "")
        .exits(125)
        .says("FailedCreatePodSandBox")
        .says("kubernetes.privileged = true");
    run_with(&privileged, "").exits(125).says("may not be privileged");
    let allow_privileged = r#"'[{ "op": "remove", "path": "/spec/validations/2" }]'"#;
    cluster
        .kubectl(&format!(
            "patch validatingadmissionpolicy cofferdam-pods --type json -p {allow_privileged}"
        ))
        .ok();
    cluster.wait_until_empty();

    run_with(&privileged, "--memory 9000GiB").exits(125).says("Insufficient memory");
    run_with(&privileged.replace("sandbox:1", "No such image"), "")
        .exits(125)
        .says("InvalidImageName");
    run_with(&format!("{privileged}\nkubernetes.runtime_class = 'absent'"), "")
        .exits(125)
        .says("RuntimeClass \"absent\" not found");
    cluster.wait_until_empty();
    assert_eq!(w.count_in_state("sandboxes"), 0);
}

fn the_main_job_works_in_a_pod_that_follows_the_limits(w: &World, cluster: &Cluster<'_>) {
    let mut job = start_writing(w, "--memory 512MiB --cpus 0.5", "main");
    job.expect_line("ready");

    let pods: Value = serde_json::from_str(&cluster.kubectl("get pods -o json").ok()).unwrap();
    let spec = &pods["items"][0]["spec"];
    assert_eq!(
        spec["containers"][0]["resources"]["requests"],
        json!({ "cpu": "500m", "memory": "805306368" })
    );
    assert_eq!(spec["volumes"].as_array().unwrap().len(), 1, "it has no token");
    w.sh("cofferdam ls").prints("k8s://test/cofferdam");
    w.sh("cofferdam exec -- curl -sf https://evil.test").exits(22);
    w.sh("cofferdam exec -- rm README; cofferdam diff").prints("+hello").prints("-three");
    job.send_line("done");
    job.finish().ok();

    cluster.wait_until_empty();
    assert_applies(w, "main");
    w.sh("cofferdam undo; test -e README -a ! -e main; cofferdam discard").ok();
}

fn work_survives_the_deletion_of_its_pod(w: &World, cluster: &Cluster<'_>) {
    let mut job = start_writing(w, "", "deleted");
    job.expect_line("ready");

    cluster.kubectl("delete pods --all").ok();

    job.finish().says("still on k8s://test/cofferdam");
    w.sh("cofferdam gc").ok();
    assert_applies(w, "deleted");
    cluster.wait_until_empty();
}

fn gc_removes_a_pod_that_could_not_be_deleted_in_time(w: &World, cluster: &Cluster<'_>) {
    let mut job = start_writing(w, "", "orphan");
    job.expect_line("ready");
    kill_process(Pid::from_raw(job.descendants()[0] as i32).unwrap(), Signal::KILL).unwrap();
    job.finish().exits(125);

    w.sh("mv ~/.kube ~/away; cofferdam discard -s orphan; mv ~/away ~/.kube").ok();
    cluster.kubectl("get pods").prints("Running");

    w.sh("cofferdam gc").says("k8s://test/cofferdam").ok();
    cluster.wait_until_empty();
}

fn twenty_sandboxes_run_at_once(w: &World) {
    let names: Vec<_> = (0..20).map(|number| format!("box{number}")).collect();
    // Twenty of the default request would be more than a node of two CPUs has.
    let mut jobs: Vec<_> = names.iter().map(|name| start_writing(w, "--cpus 0.09", name)).collect();
    for job in &mut jobs {
        job.expect_line("ready");
    }
    for (name, mut job) in names.iter().zip(jobs) {
        job.send_line("done");
        job.finish().ok();
        assert_applies(w, name);
    }
}
