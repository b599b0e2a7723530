//! The test world: a scratch home and project, in mount and network namespaces with no route out.

mod clouds;
mod cluster;
mod far_machine;
mod images;
mod internet;
mod job;
mod keyring;
mod live;
mod models;
mod pages;
mod screen;
mod vm;

use std::{
    fs,
    os::unix::fs::{PermissionsExt, chown},
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

pub use self::{
    clouds::Clouds,
    cluster::{CLUSTER, Cluster},
    far_machine::{BARE_FAR, FAR, FarMachine},
    images::{Layer, REAL_REGISTRY, REGISTRY, TestImage},
    internet::Internet,
    job::{Job, Ran},
    keyring::{DESKTOP, Keyring},
    live::LiveShell,
    models::{AGENTS, Models},
    screen::Screen,
    vm::{is_vm_run, run_again_in_vms},
};

/// An account that `/etc/passwd` does not list, as under LDAP.
const ORDINARY_UID: u32 = 54321;
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin";
/// The timeout for the few scripts that may take minutes.
pub const SLOW: Duration = Duration::from_secs(1200);
/// How long a test waits for something to come true. It is less than the two minutes after which a
/// probe or a question ends by itself.
const WAIT_TIMEOUT: Duration = Duration::from_secs(100);
/// A curl command that prints the body, and fails on an error status.
pub const CURL: &str = "curl -sS --fail-with-body --max-time 100";
/// The top folder of cofferdam's own source.
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The network that a world's scripts are on.
#[derive(Clone, Copy, PartialEq)]
enum Network {
    /// A namespace of the world's own, with no route out.
    Isolated,
    /// This machine's network.
    Shared,
}

/// One test's machine: a home with a project in it, and namespaces in which its scripts run.
pub struct World {
    /// The process that keeps the namespaces alive. It is declared first, so that they go before
    /// their files.
    holder: Job,
    scratch: tempfile::TempDir,
    /// The user as whom scripts run.
    pub uid: u32,
    pub home: PathBuf,
    /// `~/project`, where scripts start.
    pub project: PathBuf,
    /// Whether it has the parts of a virtual machine.
    has_vm: bool,
}

/// Runs `test` in a fresh world as root, then in another as an ordinary user.
pub fn each_user(test: impl Fn(&World)) {
    // Each boot takes seconds, and a guest is the same for both.
    let users = if is_vm_run() { &[ORDINARY_UID][..] } else { &[0, ORDINARY_UID] };
    for uid in users.iter().copied() {
        eprintln!("as uid {uid}");
        test(&World::new(uid, Network::Isolated));
    }
}

/// The binary that this build made, unless `COFFERDAM_TEST_BINARY` names another. Naming an older
/// release shows that a new test fails without its fix.
fn binary_under_test() -> PathBuf {
    match std::env::var_os("COFFERDAM_TEST_BINARY") {
        Some(path) => path.into(),
        None => env!("CARGO_BIN_EXE_cofferdam").into(),
    }
}

/// Polls `is_true` until it holds. `what` names the condition if the wait times out.
pub fn wait_until(what: &str, mut is_true: impl FnMut() -> bool) {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    while !is_true() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl World {
    /// A world for an ordinary user, with no route out.
    pub fn ordinary() -> Self {
        Self::new(ORDINARY_UID, Network::Isolated)
    }

    /// A world on this machine's own network, only for installing real packages. Also returns the
    /// machine's proxy and certificate variables, to put before a script.
    pub fn online() -> (Self, String) {
        let is_wanted = |name: &str| {
            ["_proxy", "_ca_bundle", "_ca_certs", "ssl_cert_file", "_index_url", "_registry"]
                .iter()
                .any(|end| name.to_lowercase().ends_with(end))
        };
        let variables = std::env::vars()
            .filter(|(name, _)| is_wanted(name))
            .map(|(name, value)| format!("export {name}={}; ", quote(&value)));
        (Self::new(ORDINARY_UID, Network::Shared), variables.collect())
    }

    fn new(uid: u32, network: Network) -> Self {
        assert!(
            rustix::process::geteuid().is_root(),
            "these tests make namespaces as root: run scripts/test"
        );
        let scratch =
            tempfile::Builder::new().prefix("cofferdam-test-").tempdir_in("/var/tmp").unwrap();
        fs::set_permissions(&scratch, fs::Permissions::from_mode(0o755)).unwrap();
        let set_up = r#"set -e; cd "$1"; mkdir -p bin tools tmp home/project; chmod 1777 tmp; touch bin/cofferdam
            mount --bind "$2" bin/cofferdam; mount --bind -o ro "$3/target/test-tools" tools; mount --bind tmp /tmp
            test $4 = false || ip link set lo up; echo ready; read _"#;
        let is_isolated = network == Network::Isolated;
        let mut holder = Command::new("unshare");
        if is_isolated {
            holder.arg("--net");
        }
        holder.args(["--mount", "sh", "-c", set_up, "-"]);
        holder
            .arg(scratch.path())
            .arg(binary_under_test())
            .arg(REPOSITORY)
            .arg(is_isolated.to_string());
        let mut holder = Job::start(&mut holder);
        holder.expect_line("ready");

        let home = scratch.path().join("home");
        let project = home.join("project");
        for folder in [&home, &project] {
            chown(folder, Some(uid), Some(uid)).unwrap();
        }
        let world = Self { holder, scratch, uid, home, project, has_vm: false };
        world.write(
            "../.gitconfig",
            "[user]\nname = Test User\nemail = user@example.test\n[init]\ndefaultBranch = main\n",
        );
        if is_vm_run() { world.with_vm() } else { world }
    }

    /// The world's own folder, which is `$SCRATCH` in scripts. It is outside the home, and no
    /// sandbox sees it.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn is_root(&self) -> bool {
        self.uid == 0
    }

    /// Builds the command that runs a bash script in the world's namespaces, as `uid`, in a clean
    /// environment.
    fn command(&self, uid: u32, script: &str) -> Command {
        let scratch = self.scratch().display();
        let vm_path =
            if self.has_vm { format!(":{scratch}/tools/vm/usr/bin") } else { String::new() };
        let mut command = Command::new("nsenter");
        command.env_clear().env("PATH", SYSTEM_PATH).args([
            "--net",
            "--mount",
            "--target",
            &self.holder.pid().to_string(),
        ]);
        if self.has_vm {
            // Under emulation a client needs much of its own time limit, with no tests beside it.
            command.args(["nice", "-n", "-7"]);
        }
        command.args([
            "setpriv",
            "--clear-groups",
            &format!("--reuid={uid}"),
            &format!("--regid={uid}"),
        ]);
        command.args(["env", "--default-signal", "--chdir"]).arg(&self.project).args([
            format!("HOME={}", self.home.display()),
            format!("PATH={scratch}/bin:{SYSTEM_PATH}{vm_path}"),
            format!("SCRATCH={scratch}"),
            format!("TOOLS={scratch}/tools"),
            // Every agent has `sudo`, and each world would spend seconds on its own copy of the folders.
            format!("COFFERDAM_TEST_CACHE=/var/tmp/cofferdam-tests-host-folders-{uid}"),
        ]);
        command.args([
            "USER=tester",
            "LANG=C.UTF-8",
            "TERM=xterm",
            "SHELL=/bin/bash",
            "bash",
            "-euc",
            script,
        ]);
        command
    }

    /// Starts a script in the project, with no sandbox.
    pub fn spawn(&self, script: &str) -> Job {
        Job::start(&mut self.command(self.uid, script))
    }

    pub fn spawn_as_root(&self, script: &str) -> Job {
        Job::start(&mut self.command(0, script))
    }

    /// Runs a script in the project, with no sandbox.
    pub fn sh(&self, script: &str) -> Ran {
        self.spawn(script).finish()
    }

    /// Runs a script as root to change the world itself, such as its mounts or its network.
    pub fn administer(&self, script: &str) {
        self.spawn_as_root(script).finish().ok();
    }

    /// Moves the home to a small file system of its own, where `syncfs` has little to do.
    pub fn put_home_on_own_disk(&self) {
        self.administer("cd $SCRATCH; truncate -s 256M disk; mkfs.ext4 -q -b 4096 -d home disk; mount disk home; chown -R --reference=home/project home; rmdir home/lost+found");
    }

    /// Starts a script in a sandbox. The job's pid is that of `cofferdam`.
    pub fn start(&self, flags: &str, script: &str) -> Job {
        self.spawn(&format!("exec cofferdam run {flags} -- bash -euc {}", quote(script)))
    }

    /// Runs a script in a sandbox.
    pub fn run(&self, flags: &str, script: &str) -> Ran {
        self.start(flags, script).finish()
    }

    /// Asserts that the script works with no sandbox, and fails in one that did start.
    #[track_caller]
    pub fn assert_contained(&self, flags: &str, script: &str) -> Ran {
        self.sh(script).ok();
        let mut inside = format!("echo started; {script}");
        if is_vm_run() {
            inside = format!("exec sudo -E bash -euc {}", quote(&inside));
        }
        let ran = self.run(flags, &inside);
        assert!(ran.stdout.starts_with("started\n"), "not contained: {script}\n{ran:?}");
        assert!(ran.status != 0, "not contained: {script}\n{ran:?}");
        ran
    }

    /// Writes a file as the user, relative to the project.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        let new: Vec<_> = path.ancestors().take_while(|path| !path.exists()).collect();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        for path in new {
            chown(path, Some(self.uid), Some(self.uid)).unwrap();
        }
    }

    /// Writes the user's own config.
    pub fn configure(&self, config: &str) {
        self.write("../.config/cofferdam/config.toml", format!("{config}{}", self.vm_config()));
    }

    /// Sets the organisation's bounds. The first call gives the world an `/etc` of its own, so it must
    /// come before anything else is mounted there.
    pub fn bound(&self, bounds: &str) {
        self.administer(&format!(
            "cd $SCRATCH; test -d etc || {{ cp -ax /etc etc; mkdir -p etc/cofferdam; mount --bind etc /etc; }}
            printf %s {} >etc/cofferdam/policy.toml; chmod 644 etc/cofferdam/policy.toml",
            quote(bounds)
        ));
    }

    /// Mounts this machine's Rust toolchain in the home. Returns the `PATH=` assignment that finds
    /// it.
    pub fn lend_rust(&self) -> &'static str {
        let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
        let sysroot = String::from_utf8(sysroot).unwrap();
        self.administer(&format!(
            "mkdir -p ~/.rustup/toolchains/stable; chown -R {uid}:{uid} ~/.rustup; mount --bind -o ro {} ~/.rustup/toolchains/stable",
            sysroot.trim(),
            uid = self.uid,
        ));
        "PATH=~/.rustup/toolchains/stable/bin:$PATH"
    }

    /// Waits until no project has files that await deletion. A supervisor deletes a sandbox's files
    /// just after its command has returned.
    pub fn wait_for_empty_trash(&self) {
        let projects = self.home.join(".local/state/cofferdam/projects");
        let has_trash = |project: fs::DirEntry| {
            fs::read_dir(project.path().join("debris"))
                .is_ok_and(|mut trash| trash.next().is_some())
        };
        wait_until("the trash is empty", || match fs::read_dir(&projects) {
            Ok(projects) => !projects.flatten().any(has_trash),
            Err(_) => true,
        });
    }

    /// Fails if cofferdam's state holds `secret`, plain or in base64.
    #[track_caller]
    pub fn assert_not_in_state(&self, secret: &str) {
        self.wait_for_empty_trash();
        // With `-a`, grep would hold the holes of a guest's disk in memory as one line.
        let search = format!(
            "grep -rlF -e {0} -e $(printf %s {0} | base64 -w0 | tr -d =) ~/.local/state/cofferdam",
            quote(secret)
        );
        assert_eq!(self.spawn_as_root(&search).finish().exits(1).stdout, "");
    }

    /// Reads a file, relative to the project.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project.join(path))
            .unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Says whether a path exists, relative to the project. A dangling link counts.
    pub fn has(&self, path: &str) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    /// Makes the project a repository with one commit of what it holds, and of `README` and `src/`.
    pub fn commit_sample(&self) {
        self.write("README", "one\ntwo\nthree\n");
        self.write("src/main.txt", "main\n");
        self.write("src/deep/lib.txt", "lib\n");
        self.sh("git init -q; git add -A; git commit -qm sample").ok();
    }

    /// Lists every name, type, mode and checksum under some folders, apart from cofferdam's state.
    /// Two equal lists show that nothing there has changed.
    pub fn fingerprint(&self, folders: &str) -> String {
        let list = "-path '*/state/cofferdam' -prune -o";
        self.sh(&format!(
            "find {folders} {list} -printf '%p %y %m %l\\n' | sort; find {folders} {list} -type f -print0 | sort -z | xargs -0r cksum"
        ))
        .ok()
    }

    /// Like `fingerprint`, of one folder, with paths relative to it and without its `.git`.
    pub fn tree(&self, folder: &str) -> String {
        let list = "find . -name .git -prune -o";
        self.sh(&format!("cd {folder}; {list} -printf '%p %y %m %l\\0' | sort -z; {list} -type f -print0 | sort -z | xargs -0r cksum")).ok()
    }

    /// The state folder of the only project, besides the empty one where package managers are asked.
    pub fn state(&self) -> PathBuf {
        let is_users = |folder: &PathBuf| {
            let record = fs::read_to_string(folder.join("project.json")).unwrap_or_default();
            !record.contains("/cofferdam/empty")
        };
        let projects = fs::read_dir(self.home.join(".local/state/cofferdam/projects")).unwrap();
        projects.map(|entry| entry.unwrap().path()).find(is_users).unwrap()
    }

    /// Counts the entries of a folder in the project's state, such as `sandboxes` or `layers`.
    pub fn count_in_state(&self, folder: &str) -> usize {
        fs::read_dir(self.state().join(folder)).unwrap().count()
    }

    /// Runs a script with no sandbox, and parses what it prints.
    pub fn json(&self, script: &str) -> serde_json::Value {
        serde_json::from_str(&self.sh(script).ok()).unwrap()
    }
}

/// Quotes text as one word for the shell.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Returns the shell command that runs some Python code.
pub fn python(code: &str) -> String {
    format!("python3 -c {}", quote(code))
}

/// Counts the processes that share the mount namespace of the process `pid`.
fn count_in_namespace_of(pid: u32) -> usize {
    let namespace_of = |process: PathBuf| fs::read_link(process.join("ns/mnt")).ok();
    let wanted = namespace_of(format!("/proc/{pid}").into());
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes.filter(|process| namespace_of(process.path()) == wanted).count()
}

impl Drop for World {
    /// Stops the sandboxes that a test has left running.
    fn drop(&mut self) {
        if count_in_namespace_of(self.holder.pid()) > 1 {
            self.sh("cofferdam ls | awk '/running/ { print $1 }' | xargs -rn1 cofferdam stop -s");
        }
        if !std::thread::panicking() {
            self.wait_for_empty_trash();
        }
    }
}
