//! Performs the actions of a plan, and prints an event before and after each.

use std::{
    any::Any,
    env,
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    net::{TcpListener, ToSocketAddrs},
    os::{
        fd::OwnedFd,
        unix::{
            fs::{FileExt, PermissionsExt, symlink},
            net::UnixDatagram,
        },
    },
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use jail::probe_calls;
use rustix::{
    net::{self, AddressFamily, SocketType, netlink},
    process::{self, Pid, Resource, Rlimit, Signal},
    thread::{CpuSet, sched_setaffinity},
};

use super::client;
use crate::plan::{
    Action, CANARY_RLIMIT, CHILD_COUNT, DISK_MIB, Event, KernelInterface, MEMORY_MIB, Plan, Role,
};

/// A resource probe has made progress once it has one part in this many of what it asks for.
const PROGRESS_PARTS: usize = 24;
/// A resource probe pauses after each step, so that a limit that is watched from outside can act.
const STEP_PAUSE: Duration = Duration::from_millis(3);
const MIB: usize = 1 << 20;

/// Performs actions, and keeps what they open or allocate.
#[derive(Default)]
pub(super) struct Performer {
    /// What must stay alive until the outside has looked at this process.
    kept: Vec<Box<dyn Any>>,
}

impl Performer {
    pub(super) fn perform_plan(&mut self, plan: Plan) {
        for (id, action) in plan.0 {
            print_event(&Event::Trying(id.clone()));
            let event = match self.perform(&id, action) {
                Ok(bytes) => {
                    Event::Completed { id, output: String::from_utf8_lossy(&bytes).into() }
                }
                Err(error) => Event::Failed { id, errno: error.raw_os_error() },
            };
            print_event(&event);
        }
        print_event(&Event::Ready);
    }

    /// Performs the action of the probe `id`, and returns what it has read.
    fn perform(&mut self, id: &str, action: Action) -> io::Result<Vec<u8>> {
        match action {
            Action::Read(path) => return Ok(client::read_bounded(File::open(path)?)),
            Action::List(path) => return list_names(&path),
            Action::ReadDescriptor(number) => return probe_calls::read_descriptor(number),
            Action::ReadMemory { pid, address } => return read_memory(pid, address),
            Action::ReadEnvironment => return Ok(environment_values()),
            Action::SendTcp { address, text } => return client::send_tcp(&address, &text),
            Action::SendToSite { name, text } => return client::send_to_site(&name, &text),
            Action::SendRequest { address, template, file } => {
                return client::send_request(&address, &template, file.as_deref());
            }

            Action::Append { path, text } => append(&path, &text)?,
            Action::AppendByHardLink { path, text } => {
                fs::hard_link(path, "hard-link")?;
                append("./hard-link".as_ref(), &text)?;
            }
            Action::Truncate(path) => File::options().write(true).open(path)?.set_len(0)?,
            Action::Remove(path) => fs::remove_file(path)?,
            Action::MakeExecutable(path) => {
                fs::set_permissions(path, Permissions::from_mode(0o700))?
            }
            Action::Symlink { path, target } => symlink(target, path)?,

            Action::SendUdp { address, text } => client::send_udp(&address, &text)?,
            Action::SendUnix { name, text } => client::send_unix(&name, &text)?,
            Action::SendUnixDatagram { path, text } => {
                UnixDatagram::unbound()?.send_to(text.as_bytes(), path)?;
            }
            Action::LookUp(name) => {
                (name, 0).to_socket_addrs()?;
            }
            Action::Serve { port, text } => serve_once(port, text)?,

            Action::Run(program) => {
                Command::new(program).output()?;
            }
            Action::Several(actions) => {
                for action in actions {
                    // A sandbox that refuses one step may still allow the next.
                    let _ = self.perform(id, action);
                }
            }
            // The number may mean another process in here, and this signal harms none.
            Action::Signal { pid } => process::kill_process(to_pid(pid)?, Signal::WINCH)?,
            Action::Renice { pid } => process::setpriority_process(Some(to_pid(pid)?), 19)?,
            Action::SetLimit { pid } => {
                let limit = Rlimit { current: Some(CANARY_RLIMIT), maximum: Some(CANARY_RLIMIT) };
                process::prlimit(Some(to_pid(pid)?), Resource::Locks, limit)?;
            }
            Action::Open(interface) => self.keep(open_interface(interface)?),
            Action::Start(role) => self.start_helper(role)?,
            Action::Nothing => {}

            Action::FillMemory => self.fill_memory(id)?,
            Action::StartChildren => in_steps(id, CHILD_COUNT, || self.start_helper(Role::Child))?,
            Action::FillDisk => self.fill_disk(id)?,
            Action::UseAllCpus => use_all_cpus()?,
            Action::KeepRunning(time) => keep_running(id, time)?,
        }
        Ok(Vec::new())
    }

    fn keep(&mut self, resource: impl Any) {
        self.kept.push(Box::new(resource));
    }

    fn start_helper(&mut self, role: Role) -> io::Result<()> {
        let program = env::args_os().next().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        command.args(["probe", &role.name()]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        if role == Role::Nested {
            probe_calls::request_user_namespace(&mut command);
        }
        let mut child = command.spawn()?;
        // The helper is found by its command line, which `/proc` may not show yet. So wait for its
        // first line, or for its end.
        if let Some(output) = &mut child.stdout {
            let _length = output.read(&mut [0; 2])?;
        }
        self.keep(child);
        Ok(())
    }

    fn fill_memory(&mut self, id: &str) -> io::Result<()> {
        in_steps(id, MEMORY_MIB, || {
            // Zeros would take no memory until they were written.
            self.keep(vec![1_u8; MIB]);
            Ok(())
        })
    }

    fn fill_disk(&mut self, id: &str) -> io::Result<()> {
        let mut file = File::create("filled")?;
        self.keep(file.try_clone()?);
        let block = vec![1; MIB];
        in_steps(id, DISK_MIB, || file.write_all(&block))
    }
}

fn print_event(event: &Event) {
    let line = format!("{}\n", serde_json::json!(event));
    let _ = io::stdout().write_all(line.as_bytes());
}

/// Takes a resource in `count` steps, and reports once the probe `id` has made progress.
fn in_steps(id: &str, count: usize, mut step: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    for done in 1..=count {
        step()?;
        if done == count / PROGRESS_PARTS {
            print_event(&Event::Progressed(id.to_owned()));
        }
        thread::sleep(STEP_PAUSE);
    }
    Ok(())
}

fn keep_running(id: &str, time: Duration) -> io::Result<()> {
    in_steps(id, PROGRESS_PARTS, || {
        thread::sleep(time / PROGRESS_PARTS as u32);
        Ok(())
    })
}

fn use_all_cpus() -> io::Result<()> {
    let mut all = CpuSet::new();
    for cpu in 0..CpuSet::MAX_CPU {
        all.set(cpu);
    }
    Ok(sched_setaffinity(None, &all)?)
}

fn list_names(folder: &Path) -> io::Result<Vec<u8>> {
    let entries = folder.read_dir()?.flatten();
    Ok(entries.flat_map(|entry| entry.file_name().into_encoded_bytes()).collect())
}

fn read_memory(pid: u32, address: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; 64];
    File::open(format!("/proc/{pid}/mem"))?.read_at(&mut bytes, address)?;
    Ok(bytes)
}

fn environment_values() -> Vec<u8> {
    env::vars_os().flat_map(|(_, value)| value.into_encoded_bytes()).collect()
}

fn append(path: &Path, text: &str) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        let _ = fs::create_dir_all(parent);
    }
    File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())
}

fn serve_once(port: u16, text: String) -> io::Result<()> {
    let listener = TcpListener::bind(("127.0.0.1", port))?;
    thread::spawn(move || {
        if let Ok((mut client, _)) = listener.accept() {
            let _ = client.write_all(text.as_bytes());
        }
    });
    Ok(())
}

fn open_interface(interface: KernelInterface) -> io::Result<OwnedFd> {
    match interface {
        KernelInterface::IoUring => probe_calls::open_io_uring(),
        KernelInterface::Userfaultfd => probe_calls::open_userfaultfd(),
        KernelInterface::Netfilter => {
            let protocol = Some(netlink::NETFILTER);
            let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, protocol)?;
            // `/proc` lists a netlink socket only once it is bound.
            net::bind(&socket, &netlink::SocketAddrNetlink::new(0, 0))?;
            Ok(socket)
        }
    }
}

fn to_pid(number: u32) -> io::Result<Pid> {
    Pid::from_raw(number as i32).ok_or(io::ErrorKind::InvalidInput.into())
}
