//! The process of a transport.

use std::{
    io::{self, Read},
    process::{Child, Command, Stdio},
    time::Duration,
};

use common::{Context, Result, text::shortened};
use rustix::io::ioctl_fionbio;

use crate::remote::{copy::is_readable_within, greeting::PREFIX, link::Wire};

/// How long the far side may be silent before it has greeted us.
const GREETING_TIMEOUT: Duration = Duration::from_secs(60);
/// How much is read of what precedes the greeting, and of the transport's complaints.
const MAX_NOISE_BYTES: usize = 64 << 10;
const MAX_COMPLAINT_LINES: usize = 3;
const MAX_COMPLAINT_CHARS: usize = 600;

/// That process, with pipes for its streams. Dropping it ends the process.
pub(in crate::remote) struct Session(pub(super) Child);

impl Session {
    pub(super) fn start(mut command: Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().map(Self).cannot_at("run", command.get_program())
    }

    /// Reads up to the end of the next greeting, and no further. Returns what follows its prefix, or
    /// else the session's last words.
    pub(super) fn await_greeting(&mut self) -> Result<String, String> {
        let mut noise = Vec::new();
        let mut line_start = 0;
        let mut byte = [0];
        while noise.len() < MAX_NOISE_BYTES
            && let Some(output) = &mut self.0.stdout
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
        Err(self.last_words(noise))
    }

    /// Returns the last lines of what it has `printed`, and of its complaints.
    pub(super) fn last_words(&mut self, mut printed: Vec<u8>) -> String {
        if let Some(errors) = &mut self.0.stderr
            && is_readable_within(&*errors, Duration::from_secs(1))
            && ioctl_fionbio(&*errors, true).is_ok()
        {
            let _ = errors.take(MAX_NOISE_BYTES as u64).read_to_end(&mut printed);
        }
        let text = String::from_utf8_lossy(&printed);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        match &lines[lines.len().saturating_sub(MAX_COMPLAINT_LINES)..] {
            [] => "it gave no answer".to_owned(),
            last => shortened(&last.join("; "), MAX_COMPLAINT_CHARS),
        }
    }

    /// Writes to its input. If that fails, it has ended, and its last words say why.
    pub(super) fn feed(&mut self, mut bytes: impl Read) {
        if let Some(input) = &mut self.0.stdin {
            let _ = io::copy(&mut bytes, input);
        }
    }

    /// Takes its input and output, for a link's frames.
    pub(super) fn take_wire(&mut self) -> io::Result<Wire> {
        let (input, output) =
            self.0.stdout.take().zip(self.0.stdin.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Wire::new(input.into(), output.into(), None)
    }

    /// Lets the transport end by itself. Other sessions may share its connection.
    pub(in crate::remote) fn let_go(self) {
        std::mem::forget(self);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
