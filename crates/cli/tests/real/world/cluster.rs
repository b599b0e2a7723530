//! A real Kubernetes cluster of one node, in the world's network.

use std::fs;

use super::{Job, REPOSITORY, Ran, World, wait_until};

/// The flag that runs a sandbox in the namespace of the example manifests.
pub const CLUSTER: &str = "--on k8s://test/cofferdam";

/// That cluster. The world's user has only the rights that those manifests give.
pub struct Cluster<'a> {
    world: &'a World,
    node: Option<Job>,
}

impl<'a> Cluster<'a> {
    /// Starts it with a stock of this many volumes. No volume is used twice.
    pub fn start(world: &'a World, volume_count: usize) -> Self {
        let scratch = world.scratch();
        fs::write(scratch.join("cluster.sh"), include_str!("cluster.sh")).unwrap();
        fs::copy(
            format!("{REPOSITORY}/examples/kubernetes/namespace.yaml"),
            scratch.join("namespace.yaml"),
        )
        .unwrap();
        let node = world.spawn_as_root(&format!(
            "cd $SCRATCH; mkdir cluster; strip -o cofferdam bin/cofferdam; ln -s $TOOLS/kubernetes/bin/kubectl bin
            exec bash $PWD/cluster.sh $PWD/cluster $TOOLS/kubernetes $PWD/cofferdam {volume_count}"
        ));
        let mut cluster = Self { world, node: None };
        cluster.node.insert(node).expect_line("ready");
        world.write("../.kube/config", fs::read(scratch.join("cluster/user.conf")).unwrap());
        cluster.kubectl("apply -f $SCRATCH/namespace.yaml").ok();
        wait_until("the namespace has its account", || {
            cluster.kubectl("get serviceaccount default").status == 0
        });
        cluster
    }

    /// Runs `kubectl` in that namespace, as the cluster's administrator.
    pub fn kubectl(&self, arguments: &str) -> Ran {
        let options = "--kubeconfig $SCRATCH/cluster/admin.conf --cache-dir $SCRATCH/cluster/cache -n cofferdam";
        self.world.spawn_as_root(&format!("kubectl {options} {arguments}")).finish()
    }

    /// Waits until the namespace has no pod and no claim.
    pub fn wait_until_empty(&self) {
        wait_until("the namespace is empty", || {
            std::thread::sleep(std::time::Duration::from_millis(500));
            self.kubectl("get pods,persistentvolumeclaims -o name").ok().is_empty()
        });
    }
}

impl Drop for Cluster<'_> {
    /// The node must end by itself, to remove its cgroups.
    fn drop(&mut self) {
        self.node.take().map(Job::finish);
    }
}
