//! The user inside, and the files of `/etc` that describe that user, the machine and the network.
//!
//! The host's own would not do: its account may live in LDAP, its resolver is out of reach, and its
//! name and id would tell every sandbox which machine it is on.

use std::{
    env,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use common::env::absolute_variable;
use jail::{DNS_ADDRESS, GeneratedFile, Identity, Layout, SANDBOX_ADDRESS};

use super::host_accounts::{Entry, ask_directory, read_list};

const HOST_NAME: &str = "cofferdam";

static HOST_USERS: LazyLock<Vec<Entry>> = LazyLock::new(|| read_list("/etc/passwd"));
/// The caller's account on the host, unless the caller is root or the variables must stand in for it.
static CALLER: LazyLock<Option<Entry>> = LazyLock::new(find_caller);

/// The account that commands run under.
pub(super) struct Account {
    pub name: String,
    pub shell: PathBuf,
}

impl Account {
    /// Returns an account like the caller's. Root's sandbox gets an ordinary one.
    pub(super) fn current() -> Self {
        let name = CALLER.as_ref().map(|caller| caller.name().to_owned());
        let shell = CALLER.as_ref().map(|caller| PathBuf::from(caller.shell()));
        // A service's account has a shell that refuses to run anything.
        let shell = shell.filter(|shell| shell.as_os_str().as_bytes().ends_with(b"sh"));
        Self {
            name: name.or_else(name_in_variables).unwrap_or_else(|| "sandbox".into()),
            shell: absolute_variable("SHELL").or(shell).unwrap_or_else(|| "/bin/sh".into()),
        }
    }

    /// Puts files of our own over the host's lists of accounts and its [`network_files`].
    pub(super) fn replace_etc_files(&self, home: &Path, folder: &Path, layout: &mut Layout) {
        let mut files = vec![
            GeneratedFile::new("passwd", self.list_users(home)),
            GeneratedFile::new("group", self.list_groups()),
        ];
        files.extend(network_files(folder));
        let names: Vec<_> = files.iter().map(|file| file.name.clone()).collect();
        let volume = layout.file_volume(files);
        for name in names {
            layout.replace(&Path::new("/etc").join(&name), volume.join(&name));
        }
    }

    /// The system's accounts are listed too, since packaging tools and tests name them.
    fn list_users(&self, home: &Path) -> String {
        let Identity { uid, gid, .. } = Identity::current();
        let Self { name, shell } = self;
        let full_name = CALLER.as_ref().map_or("", Entry::full_name);
        let mut text = "root:x:0:0::/root:/bin/sh\n".to_owned();
        text +=
            &format!("{name}:x:{uid}:{gid}:{full_name}:{}:{}\n", home.display(), shell.display());
        text.extend(other_system_entries(&HOST_USERS, name, uid).map(Entry::as_user));
        text + "nobody:x:65534:65534::/:/bin/false\n"
    }

    fn list_groups(&self) -> String {
        let Identity { gid, started_by_root, .. } = Identity::current();
        let groups = read_list("/etc/group");
        let own = groups.iter().find(|group| !started_by_root && group.id() == Some(gid));
        let name = own.map_or(&*self.name, Entry::name);
        let mut text = format!("root:x:0:\n{name}:x:{gid}:\n");
        text.extend(other_system_entries(&groups, name, gid).map(Entry::as_group));
        text + "nogroup:x:65534:\n"
    }
}

/// Returns the files of `/etc` that name the machine and its resolver. `folder` is the sandbox's own
/// state folder.
pub(super) fn network_files(folder: &Path) -> Vec<GeneratedFile> {
    let hosts = format!(
        "127.0.0.1 localhost\n::1 localhost ip6-localhost\n{SANDBOX_ADDRESS} {HOST_NAME}\n"
    );
    vec![
        GeneratedFile::new("hosts", hosts),
        GeneratedFile::new("resolv.conf", format!("nameserver {DNS_ADDRESS}\n")),
        GeneratedFile::new("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
        GeneratedFile::new("hostname", format!("{HOST_NAME}\n")),
        GeneratedFile::new("mailname", format!("{HOST_NAME}\n")),
        GeneratedFile::new("machine-info", format!("PRETTY_HOSTNAME={HOST_NAME}\n")),
        GeneratedFile::new("machine-id", format!("{}\n", machine_id(folder))),
    ]
}

/// Returns an id that a sandbox keeps for as long as its folder lasts.
fn machine_id(folder: &Path) -> String {
    let created = folder.metadata().and_then(|folder| folder.created()).ok();
    blake3::hash(format!("{folder:?} {created:?}").as_bytes()).to_hex()[..32].to_owned()
}

fn other_system_entries<'a>(
    entries: &'a [Entry],
    own_name: &'a str,
    own_id: u32,
) -> impl Iterator<Item = &'a Entry> {
    let is_own = move |entry: &Entry| entry.name() == own_name || entry.id() == Some(own_id);
    entries.iter().filter(move |entry| entry.is_system() && !is_own(entry))
}

fn find_caller() -> Option<Entry> {
    let Identity { uid, started_by_root, .. } = Identity::current();
    if started_by_root {
        return None;
    }
    match HOST_USERS.iter().find(|user| user.id() == Some(uid)) {
        Some(user) => Some(user.clone()),
        None if name_in_variables().is_some() => None,
        None => ask_directory(uid),
    }
}

/// Returns the caller's user name as the environment has it, if it can be used inside.
fn name_in_variables() -> Option<String> {
    if Identity::current().started_by_root {
        return None;
    }
    let mut names = ["USER", "LOGNAME"].into_iter().filter_map(|variable| env::var(variable).ok());
    // A colon or a line break would end its field in `/etc/passwd`.
    names.find(|name| !name.is_empty() && !name.contains([':', '\n']) && name != "root")
}
