//! The objects that a run has on a cluster: a pod, and the claim to its volume.

use policy::{Config, KubernetesConfig, Policy};
use serde_json::{Value, json};

pub(super) const CONTAINER: &str = "sandbox";
/// The pod's home is its volume, and so holds the far side's state.
const HOME: &str = "/home/sandbox";
const USER_ID: u32 = 1000;

/// What the keeper and init may use beyond the sandbox's limit, so that the limit is met first.
const EXTRA_MEMORY_BYTES: u64 = 256 << 20;
/// The room on the volume beyond the disk limit, for the project and the system's layers.
const EXTRA_STORAGE_BYTES: u64 = 4 << 30;

/// Process 1 of the pod. It waits for a keeper, and ends the pod once there is none.
const WAIT_FOR_KEEPER: &str = "trap exit TERM; sleep 300 & wait $!; \
    while :; do case `cat /proc/[0-9]*/comm` in *cofferdam-keep*) sleep 30 & wait $!;; *) exit;; esac; done";

/// What a pod asks of its cluster.
pub(in crate::remote) struct Resources {
    memory_request: u64,
    memory_limit: Option<u64>,
    /// In thousandths of a CPU.
    cpu_request: u64,
    cpu_limit: Option<u64>,
    storage: u64,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            memory_request: EXTRA_MEMORY_BYTES,
            memory_limit: None,
            cpu_request: 100,
            cpu_limit: None,
            storage: 20 << 30,
        }
    }
}

impl Resources {
    /// Asks for each limit that the policy sets. A default says how large this machine is, and not what
    /// the sandbox needs, so it reserves little.
    pub(in crate::remote) fn for_policy(policy: &Policy) -> Self {
        let is_set = |has_limit: fn(&Config) -> bool| policy.source_of(has_limit) != "default";
        let limits = &policy.limits;
        let memory = limits.memory.0.saturating_add(EXTRA_MEMORY_BYTES);
        let mut resources = Self { memory_limit: Some(memory), ..Self::default() };
        if is_set(|layer| layer.limits.memory.is_some()) {
            resources.memory_request = memory;
        }
        if is_set(|layer| layer.limits.cpus.is_some()) {
            resources.cpu_request = limits.cpus.0.into();
            resources.cpu_limit = Some(resources.cpu_request);
        }
        if is_set(|layer| layer.limits.disk.is_some()) {
            resources.storage = limits.disk.0.saturating_add(EXTRA_STORAGE_BYTES);
        }
        resources
    }
}

pub(super) fn claim(name: &str, config: &KubernetesConfig, resources: &Resources) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": metadata(name),
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": config.storage_class,
            "resources": { "requests": { "storage": resources.storage.to_string() } },
        },
    })
}

pub(super) fn pod(name: &str, config: &KubernetesConfig, resources: &Resources) -> Value {
    let is_privileged = config.privileged == Some(true);
    let mut limits = json!({});
    if let Some(bytes) = resources.memory_limit {
        limits["memory"] = bytes.to_string().into();
    }
    if let Some(thousandths) = resources.cpu_limit {
        limits["cpu"] = format!("{thousandths}m").into();
    }
    let requests = json!({ "memory": resources.memory_request.to_string(), "cpu": format!("{}m", resources.cpu_request) });
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata(name),
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 5,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "dnsPolicy": "Default",
            "hostUsers": is_privileged,
            "runtimeClassName": config.runtime_class,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER_ID,
                "runAsGroup": USER_ID,
                "fsGroup": USER_ID,
                // Otherwise a second pod would change the mode of every file that the sandbox wrote.
                "fsGroupChangePolicy": "OnRootMismatch",
            },
            "volumes": [{ "name": "home", "persistentVolumeClaim": { "claimName": name } }],
            "containers": [{
                "name": CONTAINER,
                "image": config.image,
                "command": ["sh", "-c", WAIT_FOR_KEEPER],
                "env": [{ "name": "HOME", "value": HOME }],
                "volumeMounts": [{ "name": "home", "mountPath": HOME }],
                "resources": { "requests": requests, "limits": limits },
                "securityContext": security_context(is_privileged),
            }],
        },
    })
}

/// A jail mounts a `/proc` of its own, which the kernel refuses while the pod's has masked parts. It also
/// makes calls that the runtime's filters refuse. It then puts narrower filters on every command.
fn security_context(is_privileged: bool) -> Value {
    if is_privileged {
        return json!({ "privileged": true, "readOnlyRootFilesystem": true });
    }
    json!({
        "allowPrivilegeEscalation": false,
        "capabilities": { "drop": ["ALL"] },
        "readOnlyRootFilesystem": true,
        "procMount": "Unmasked",
        "seccompProfile": { "type": "Unconfined" },
        "appArmorProfile": { "type": "Unconfined" },
    })
}

fn metadata(name: &str) -> Value {
    json!({ "name": name, "labels": { "app.kubernetes.io/managed-by": "cofferdam" } })
}
