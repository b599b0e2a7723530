#!/usr/bin/env bash
# Runs a Kubernetes cluster of one node until its input ends: cluster.sh FOLDER TOOLS COFFERDAM VOLUMES
#
# It must be started as root, in a network namespace with no route out. It has its own mounts,
# processes and cgroups, and writes only to FOLDER. It prints "ready" once pods can be made.
# FOLDER/admin.conf and FOLDER/user.conf are kubeconfigs, and the image is node.test/sandbox:1.
set -euo pipefail
cd "$1"
tools=$2
cofferdam=$3
volume_count=$4
address=198.51.100.1
export PATH=$tools/bin:$PATH KUBECONFIG=$PWD/admin.conf HOME=$PWD

# Prints each mounted cgroup hierarchy as: FOLDER TYPE OPTIONS OWN-CGROUP
hierarchies() {
  findmnt -rnt cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | while read -r folder type options; do
    controllers=${options#rw,}
    [[ $type == cgroup ]] || controllers=
    echo "$folder $type $options $(awk -F: -v wanted="${controllers#xattr,}" '$2 == wanted { print $3 }' /proc/self/cgroup)"
  done
}

# Runs the node beneath a new cgroup in each hierarchy, and removes those afterwards.
outside() {
  hierarchies >hierarchies
  name=cofferdam-test-cluster-$$
  trap 'while read -r folder _ _ own; do find "$folder$own/$name" -depth -type d -delete; done <hierarchies' EXIT
  (
    while read -r folder _ _ own; do
      mkdir "$folder$own/$name"
      for file in cpuset.cpus cpuset.mems; do
        [[ ! -e $folder$own/cpuset.memory_migrate ]] || cat "$folder$own/$file" >"$folder$own/$name/$file"
      done
      echo $BASHPID >"$folder$own/$name/cgroup.procs"
    done <hierarchies
    IS_INSIDE=1 exec unshare --mount --pid --uts --cgroup --fork --kill-child --mount-proc bash "$0" "$@"
  )
}

isolate() {
  mount -t tmpfs none /sys/fs/cgroup
  while read -r folder type options _; do
    mkdir -p "$folder"
    mount -t "$type" -o "$options" none "$folder"
  done <hierarchies
  mkdir lib log
  mount --bind lib /var/lib
  mount --bind log /var/log
  mount -t tmpfs none /run
  # The kubelet sets these for the whole machine, so it gets copies.
  for name in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops} kernel/keys/root_max{keys,bytes}; do
    echo 0 >"sysctl-${name##*/}"
    mount --bind "sysctl-${name##*/}" "/proc/sys/$name"
  done
  mount --make-rshared /
  hostname node
  ip address add $address/32 dev lo
}

start_control_plane() {
  openssl genrsa -out accounts.key 2048 2>/dev/null
  printf '%s\n' dummy-admin,admin,1,system:masters dummy-user,user,2,cofferdam-users >tokens
  for user in admin user; do
    cat >$user.conf <<END
{ "apiVersion": "v1", "kind": "Config", "current-context": "test",
  "clusters": [{ "name": "test", "cluster": { "server": "https://$address:6443", "insecure-skip-tls-verify": true } }],
  "users": [{ "name": "test", "user": { "token": "dummy-$user" } }],
  "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "test" } }] }
END
  done
  etcd --data-dir /run/etcd &>etcd.log &
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address $address --advertise-address $address \
    --cert-dir certificates --token-auth-file tokens --authorization-mode RBAC --allow-privileged \
    --service-cluster-ip-range 198.51.100.128/25 --service-account-issuer https://node.test \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --kubelet-preferred-address-types InternalIP &>apiserver.log &
}

start_controllers() {
  options=(--kubeconfig admin.conf --leader-elect=false --secure-port 0)
  kube-scheduler "${options[@]}" &>scheduler.log &
  kube-controller-manager "${options[@]}" --controllers \
    serviceaccount-controller,persistentvolume-binder-controller,persistentvolumeclaim-protection-controller &>controllers.log &
}

# The image has a few of this machine's programs, and their libraries.
make_image() {
  programs=(/usr/bin/{bash,cat,chmod,curl,env,head,id,ls,mkdir,mv,rm,sleep,touch,uname,wc} "$cofferdam")
  mkdir -p root/{usr/bin,etc/ssl/certs}
  ln -s usr/bin root/bin
  ln -s bash root/usr/bin/sh
  cp "${programs[@]}" root/usr/bin
  ldd "${programs[@]}" | grep -o '/[^ ]*\.so[^ ]*' | sort -u | xargs cp -L --parents -t root
  touch root/etc/{passwd,group,nsswitch.conf,ssl/certs/ca-certificates.crt}
  tar -C root -cf layer.tar .
  printf '{"os":"linux","architecture":"%s","config":{"Env":["PATH=/usr/bin"],"Cmd":["sleep","infinity"]},
    "rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' "$(dpkg --print-architecture)" "$(sha256sum layer.tar | cut -c-64)" >image.json
  echo '[{"Config":"image.json","RepoTags":["node.test/sandbox:1"],"Layers":["layer.tar"]}]' >manifest.json
  tar -c manifest.json image.json layer.tar | ctr --namespace k8s.io images import - >/dev/null
  rm -r root layer.tar
}

start_container_runtime() {
  mkdir networks
  echo '{"cniVersion":"1.0.0","name":"pods","type":"ptp","ipam":{"type":"host-local","subnet":"192.0.2.0/24"}}' >networks/pods.conf
  cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "node.test/sandbox:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "$tools/cni", conf_dir = "$PWD/networks" }
END
  containerd --config containerd.toml &>containerd.log &
  retry ctr version
}

start_kubelet() {
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: { memory.available: 1Mi }
failSwapOn: false
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
oomScoreAdj: 0
volumePluginDir: $PWD/plugins
END
  kubelet --config kubelet.yaml --kubeconfig admin.conf --node-ip $address &>kubelet.log &
}

# Nothing here makes volumes on demand, so there is a stock of them.
add_volumes() {
  for number in $(seq "$volume_count"); do
    mkdir -p -m 777 "volumes/$number"
    printf '{"apiVersion":"v1","kind":"PersistentVolume","metadata":{"name":"v%s"},"spec":{"capacity":{"storage":"100Gi"},
      "accessModes":["ReadWriteOnce"],"hostPath":{"path":"%s"}}}\n' "$number" "$PWD/volumes/$number"
  done | kubectl create -f - >/dev/null
}

retry() {
  for _ in $(seq 600); do
    "$@" &>/dev/null && return
    sleep 0.5
  done
  tail -n 5 ./*.log >&2
  "$@"
}

[[ ${IS_INSIDE:-} ]] || { outside "$@"; exit; }
isolate
start_control_plane
start_container_runtime
make_image
retry kubectl get --raw /readyz
start_controllers
start_kubelet
add_volumes
retry kubectl wait --for condition=Ready node/node --timeout 10s
# The controller that would take this taint off is not run.
kubectl taint node node node.kubernetes.io/not-ready- >/dev/null
echo ready
cat >/dev/null
