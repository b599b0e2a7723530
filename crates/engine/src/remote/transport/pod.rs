//! The pod and the volume of one run, through the user's own `kubectl`. So their kubeconfig and its
//! login plugins apply.

use std::{
    io::{BufReader, Read},
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
    time::Duration,
};

use common::{Error, Result, locked, text::shortened};
use policy::{KubernetesConfig, Namespace, Place, TimeLimit};
use serde_json::{Value, json};
use workspace::HostPrograms;

use super::{
    manifest::{self, CONTAINER, Resources},
    session::Session,
};

const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(300);
const REQUEST_TIMEOUT: &str = "--request-timeout=30s";
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const MAX_REASON_CHARS: usize = 600;
/// A container that waits for one of these reasons is still on its way.
const USUAL_WAITS: [&str; 2] = ["ContainerCreating", "PodInitializing"];

/// A pod and the claim to its volume, which have one name.
pub(super) struct Pod {
    project: PathBuf,
    namespace: Namespace,
    name: String,
    /// Whether they have been deleted, or could not be made. It is locked while they are made, so that
    /// neither comes after a deletion.
    are_gone: Mutex<bool>,
}

impl Pod {
    pub(super) fn new(project: &Path, namespace: &Namespace, run_id: &str) -> Self {
        let name = format!("cofferdam-{run_id}");
        Self {
            project: project.to_owned(),
            namespace: namespace.clone(),
            name,
            are_gone: Mutex::new(false),
        }
    }

    /// Returns the command that runs a script in the pod.
    pub(super) fn command(&self, script: &str) -> Result<Command> {
        self.kubectl(&[
            "exec",
            "--stdin",
            "--container",
            CONTAINER,
            &self.name,
            "--",
            "sh",
            "-c",
            script,
        ])
    }

    /// Makes both, and waits until the pod runs.
    pub(super) fn create(&self, config: &KubernetesConfig, resources: &Resources) -> Result<()> {
        let items = [
            manifest::claim(&self.name, config, resources),
            manifest::pod(&self.name, config, resources),
        ];
        let mut are_gone = locked(&self.are_gone);
        if *are_gone {
            return Err(Error::new("the sandbox has stopped"));
        }
        let mut created = Vec::new();
        let submitted = self
            .submit(&json!({ "apiVersion": "v1", "kind": "List", "items": items }), &mut created);
        *are_gone = created.is_empty();
        drop(are_gone);
        submitted?;
        self.wait_until_running(config)
    }

    /// Makes sure that a pod runs on the volume. Returns false if the volume has gone.
    pub(super) fn revive(&self, config: &KubernetesConfig) -> Result<bool> {
        if self.get("pod")?.as_ref().is_some_and(is_running) {
            return Ok(true);
        }
        if self.get("persistentvolumeclaim")?.is_none() {
            return Ok(false);
        }
        self.run(&["delete", "pod", &self.name, "--ignore-not-found", "--timeout=60s"])?;
        self.submit(&manifest::pod(&self.name, config, &Resources::default()), &mut Vec::new())?;
        self.wait_until_running(config)?;
        Ok(true)
    }

    /// Says whether the cluster has answered that the pod no longer runs.
    pub(super) fn has_ended(&self) -> bool {
        self.get("pod").is_ok_and(|pod| !pod.as_ref().is_some_and(is_running))
    }

    /// Has the cluster delete both, and does not wait for that.
    pub(super) fn delete(&self) -> Result<()> {
        if std::mem::replace(&mut *locked(&self.are_gone), true) {
            return Ok(());
        }
        let arguments = [
            "delete",
            "pod,persistentvolumeclaim",
            &self.name,
            "--ignore-not-found",
            "--wait=false",
            REQUEST_TIMEOUT,
        ];
        self.run(&arguments).map(drop)
    }

    /// `created` gets a line for each object that has been made, even if another has not.
    fn submit(&self, objects: &Value, created: &mut Vec<u8>) -> Result<()> {
        // The server checks them anyway, and the client would first fetch every schema.
        let arguments = ["create", "--validate=false", "--filename=-", REQUEST_TIMEOUT];
        self.run_with(&arguments, objects.to_string().as_bytes(), created)
    }

    fn wait_until_running(&self, config: &KubernetesConfig) -> Result<()> {
        let timeout = config.start_timeout.map_or(Some(DEFAULT_START_TIMEOUT), TimeLimit::get);
        let timeout =
            format!("--request-timeout={}s", timeout.map_or(0, |time| time.as_secs().max(1)));
        let mut watch = Session::start(self.kubectl(&[
            "get",
            "pod",
            &self.name,
            "--watch",
            "--output=json",
            &timeout,
        ])?)?;
        let mut last = None;
        let output = watch.0.stdout.take().ok_or_else(|| self.refused("it has no output"))?;
        let states =
            serde_json::Deserializer::from_reader(BufReader::new(output.take(MAX_OUTPUT_BYTES)));
        for pod in states.into_iter::<Value>().map_while(Result::ok) {
            if is_running(&pod) {
                return Ok(());
            }
            if let Some(reason) = failure_of(&pod) {
                return Err(self.not_started(&reason));
            }
            last = Some(pod);
        }
        let Some(pod) = last else { return Err(self.refused(&watch.last_words(Vec::new()))) };
        let reason = unmet_condition(&pod).or_else(|| self.last_warning());
        Err(self.not_started(
            &reason.unwrap_or_else(|| "it was still starting when the time ran out".into()),
        ))
    }

    /// Returns what the cluster has last complained of, about the pod.
    fn last_warning(&self) -> Option<String> {
        let selector = format!("--field-selector=involvedObject.name={},type=Warning", self.name);
        let events =
            self.run(&["get", "events", &selector, "--output=json", REQUEST_TIMEOUT]).ok()?;
        let events: Value = serde_json::from_slice(&events).ok()?;
        Some(reason_in(events["items"].as_array()?.last()?))
    }

    fn get(&self, kind: &str) -> Result<Option<Value>> {
        let output = self.run(&[
            "get",
            kind,
            &self.name,
            "--ignore-not-found",
            "--output=json",
            REQUEST_TIMEOUT,
        ])?;
        if output.is_empty() {
            return Ok(None);
        }
        serde_json::from_slice(&output).map_err(|_| self.refused("its answer is not JSON"))
    }

    /// Runs `kubectl` to its end, and returns what it has printed.
    fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        self.run_with(arguments, &[], &mut output)?;
        Ok(output)
    }

    fn run_with(&self, arguments: &[&str], input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        let mut session = Session::start(self.kubectl(arguments)?)?;
        session.feed(input);
        drop(session.0.stdin.take());
        if let Some(printed) = session.0.stdout.take() {
            let _ = printed.take(MAX_OUTPUT_BYTES).read_to_end(output);
        }
        match session.0.wait() {
            Ok(status) if status.success() => Ok(()),
            _ => Err(self.refused(&session.last_words(Vec::new()))),
        }
    }

    fn kubectl(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = HostPrograms::outside(&self.project).command("kubectl")?;
        command.args(self.namespace.context.as_ref().map(|context| format!("--context={context}")));
        command.arg(format!("--namespace={}", self.namespace.name)).args(arguments);
        Ok(command)
    }

    fn place(&self) -> Place {
        Place::Kubernetes(self.namespace.clone())
    }

    fn refused(&self, reason: &str) -> Error {
        Error::new(format!("kubectl has failed on {}: {reason}", self.place()))
            .hint("check your kubeconfig, and that the namespace lets you make and enter pods")
    }

    fn not_started(&self, reason: &str) -> Error {
        Error::new(format!("the pod on {} has not started: {}", self.place(), shortened(reason, MAX_REASON_CHARS)))
            .hint("check the limits and the [kubernetes] settings; if its pods cannot have user namespaces, the cluster needs `kubernetes.privileged = true`")
    }
}

fn is_running(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
}

/// Returns why a pod that is not running never will, if that is so.
fn failure_of(pod: &Value) -> Option<String> {
    let status = &pod["status"];
    let container = &status["containerStatuses"][0]["state"];
    let is_stuck = container["waiting"]["reason"]
        .as_str()
        .is_some_and(|reason| !USUAL_WAITS.contains(&reason));
    if is_stuck {
        Some(reason_in(&container["waiting"]))
    } else if container["terminated"].is_object() {
        Some(reason_in(&container["terminated"]))
    } else if status["phase"] == "Failed" {
        Some(reason_in(status))
    } else {
        pod["metadata"]["deletionTimestamp"].is_string().then(|| "it has been deleted".into())
    }
}

/// Returns why no node has taken a pod, if none has.
fn unmet_condition(pod: &Value) -> Option<String> {
    let mut conditions = pod["status"]["conditions"].as_array()?.iter();
    conditions
        .find(|each| each["type"] == "PodScheduled" && each["status"] == "False")
        .map(reason_in)
}

fn reason_in(object: &Value) -> String {
    let parts: Vec<_> =
        ["reason", "message"].iter().filter_map(|key| object[key].as_str()).collect();
    parts.join(": ")
}
