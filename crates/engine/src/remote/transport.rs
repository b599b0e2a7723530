//! Starts cofferdam on the far machine, and first sends it there if need be.
//!
//! A transport is any program that runs a shell script there, on its own standard streams.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::Duration,
};

use common::{
    Context, Error, Result, record,
    text::{shell_word, shortened},
};
use policy::{Place, SshHost};
use rustix::io::ioctl_fionbio;
use workspace::HostPrograms;

use super::{
    copy::is_readable_within,
    greeting::{CHECK, FAR_ARGUMENT, GONE, MISSING, PREFIX, READY},
    link::Wire,
};
use crate::store::ProjectContext;

const OWN_PROGRAM: &str = "/proc/self/exe";
/// How long the far side may be silent before it has greeted us.
const GREETING_TIMEOUT: Duration = Duration::from_secs(60);
/// How much is read of what precedes the greeting, and of the transport's complaints.
const MAX_NOISE_BYTES: usize = 64 << 10;
const MAX_COMPLAINT_LINES: usize = 3;
const MAX_COMPLAINT_CHARS: usize = 600;

/// The way to one far machine.
#[derive(Clone)]
pub(super) struct Transport {
    pub place: Place,
    project: PathBuf,
    /// The folder with the lock that keeps two sandboxes from sending the program at once.
    cache: PathBuf,
}

/// The transport's process. Dropping it ends that.
pub(super) struct Session(Child);

impl Transport {
    pub(super) fn new(context: &ProjectContext, place: &Place) -> Self {
        let project = context.project.root.clone();
        Self { place: place.clone(), project, cache: context.dirs.cache.clone() }
    }

    /// Has the far side take an `action` for the keeper `id`. Returns `None` if that has gone.
    pub(super) fn dial(&self, action: &str, id: &str) -> Result<Option<(Session, Wire)>> {
        let program = File::open(OWN_PROGRAM).cannot("open cofferdam's own program")?;
        let script = script(&program, action, id).cannot("read cofferdam's own program")?;
        let mut session = self.spawn(&script)?;
        let mut greeting = self.await_greeting(&mut session)?;

        if let Some(system) = greeting.strip_prefix(MISSING) {
            self.check_system(system.trim())?;
            let (_lock, has_waited) = self.lock_uploads()?;
            if has_waited {
                // Whoever held the lock has probably sent it.
                session = self.spawn(&script)?;
                greeting = self.await_greeting(&mut session)?;
            }
            if greeting.starts_with(MISSING) {
                // If this fails, the transport has ended, and what it has said is the reason.
                let _ = session.0.stdin.as_mut().map(|input| io::copy(&mut &program, input));
                greeting = self.await_greeting(&mut session)?;
            }
        }

        match (&*greeting, session.0.stdout.take(), session.0.stdin.take()) {
            (READY, Some(input), Some(output)) => {
                let wire = Wire::new(input.into(), output.into(), None).cannot("set up a pipe")?;
                Ok(Some((session, wire)))
            }
            (GONE, ..) => Ok(None),
            _ => Err(self.failure(&mut session, greeting.into_bytes())),
        }
    }

    fn spawn(&self, script: &str) -> Result<Session> {
        let mut command = match &self.place {
            Place::Ssh(host) => self.ssh_command(host, script)?,
            Place::Kubernetes(_) | Place::Local => {
                return Err(Error::new(format!("cannot run a sandbox on {}", self.place)));
            }
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().map(Session).cannot_at("run", command.get_program())
    }

    fn ssh_command(&self, SshHost { user, host, port }: &SshHost, script: &str) -> Result<Command> {
        let mut command = HostPrograms::outside(&self.project).command("ssh")?;
        // The far machine gets no terminal, agent, display or port, whatever the user's config says.
        command.current_dir("/").args(["-T", "-a", "-x", "-oClearAllForwardings=yes"]);
        // The supervisor has no terminal at which to ask for a password.
        command.args(["-oBatchMode=yes", "-oConnectTimeout=20", "-oRemoteCommand=none"]);
        command.args(user.iter().flat_map(|user| ["-l", user]));
        command.args(port.map(|port| format!("-p{port}")));
        command.args(["--", host, "sh", "-c", &shell_word(script)]);
        Ok(command)
    }

    /// Reads up to the end of the next greeting, and no further. Returns what follows its prefix.
    fn await_greeting(&self, session: &mut Session) -> Result<String> {
        let mut noise = Vec::new();
        let mut line_start = 0;
        let mut byte = [0];
        while noise.len() < MAX_NOISE_BYTES
            && let Some(output) = &mut session.0.stdout
            && is_readable_within(&*output, GREETING_TIMEOUT)
            && output.read_exact(&mut byte).is_ok()
        {
            noise.extend(byte);
            if byte == *b"\n" {
                let line = String::from_utf8_lossy(&noise[line_start..]);
                if let Some((_, greeting)) = line.trim_end().split_once(PREFIX) {
                    return Ok(greeting.to_owned());
                }
                line_start = noise.len();
            }
        }
        Err(self.failure(session, noise))
    }

    /// Describes a session that has not come up, in its own last words. `bytes` is what it has printed.
    fn failure(&self, session: &mut Session, mut bytes: Vec<u8>) -> Error {
        if let Some(errors) = &mut session.0.stderr
            && is_readable_within(&*errors, Duration::from_secs(1))
            && ioctl_fionbio(&*errors, true).is_ok()
        {
            let _ = errors.take(MAX_NOISE_BYTES as u64).read_to_end(&mut bytes);
        }
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let reason = match &lines[lines.len().saturating_sub(MAX_COMPLAINT_LINES)..] {
            [] => "it gave no answer".to_owned(),
            last => shortened(&last.join("; "), MAX_COMPLAINT_CHARS),
        };
        Error::new(format!("cannot start cofferdam on {}: {reason}", self.place)).hint(format!(
            "check that `ssh {} true` works with no prompt; if cofferdam's own program cannot run \
             there, install version {} on its PATH",
            self.place,
            env!("CARGO_PKG_VERSION")
        ))
    }

    fn check_system(&self, theirs: &str) -> Result<()> {
        let ours = format!("Linux {}", rustix::system::uname().machine().to_string_lossy());
        if theirs == ours {
            return Ok(());
        }
        let version = env!("CARGO_PKG_VERSION");
        Err(Error::new(format!(
            "{} has no cofferdam {version}, and this one is for {ours}, not {theirs}",
            self.place
        ))
        .hint("install that version there, on the PATH or in ~/.local/bin; it needs Linux"))
    }

    /// Also says whether another process held the lock.
    fn lock_uploads(&self) -> Result<(File, bool)> {
        record::private_folder(&self.cache)?;
        let path = self.cache.join("upload.lock");
        let lock = File::create(&path).cannot_at("create", &path)?;
        let is_held = lock.try_lock().is_err();
        if is_held {
            lock.lock().cannot_at("lock", &path)?;
        }
        Ok((lock, is_held))
    }
}

impl Session {
    /// Lets the transport end by itself. Other sessions may share its connection.
    pub(super) fn let_go(self) {
        std::mem::forget(self);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Returns the script that runs the far side: a copy of this very program, or else an installed one
/// of the same version, or else a copy that it then reads from its input.
///
/// It is one line with no quote, backslash or `!` in it, so that any login shell passes it on whole.
fn script(program: &File, action: &str, id: &str) -> io::Result<String> {
    let metadata: fs::Metadata = program.metadata()?;
    let size = metadata.len();
    let identity = format!("{FAR_ARGUMENT} {size} {} {}", metadata.mtime(), metadata.mtime_nsec());
    let key = &blake3::hash(identity.as_bytes()).to_hex()[..24];
    let arguments = format!("{FAR_ARGUMENT} {action} {id}");
    let lines = [
        r#"PATH="$PATH:$HOME/.local/bin""#.to_owned(),
        r#"d="${XDG_CACHE_HOME:-$HOME/.cache}/cofferdam/programs""#.to_owned(),
        format!(r#"p="$d/{key}""#),
        format!(r#"[ -x "$p" ] && exec "$p" {arguments}"#),
        format!(
            "cofferdam {FAR_ARGUMENT} {CHECK} </dev/null >/dev/null 2>&1 && exec cofferdam {arguments}"
        ),
        format!(r#"echo "{PREFIX}{MISSING} $(uname -sm)""#),
        format!(
            r#"mkdir -p "$d" && head -c {size} >"$p.$$" && [ $(wc -c <"$p.$$") = {size} ] && chmod 700 "$p.$$" && mv "$p.$$" "$p" && exec "$p" {arguments}"#
        ),
        r#"rm -f "$p.$$""#.to_owned(),
    ];
    Ok(lines.join("; "))
}
