//! A process that a test started, and how it ended.

use std::{
    io::{BufRead, BufReader, Read, Write},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, Stdio},
    sync::mpsc::{Receiver, RecvTimeoutError, channel},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Only a hang takes this long, even on a slow machine where each test gets a fraction of a core.
/// A `sleep` that must be cut short has to last well beyond it.
const HANG_TIMEOUT: Duration = Duration::from_secs(300);

/// A running process. It has a process group of its own, which is killed when this is dropped.
pub struct Job {
    child: Child,
    lines: Receiver<String>,
    errors: Receiver<String>,
    reaped: bool,
}

/// How a process ended, and all that it printed. Its methods are assertions, and can be chained.
#[derive(Debug)]
pub struct Ran {
    /// The exit status, or 128 plus the signal that killed it, as in a shell.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Reads a stream on a thread of its own, and passes each line on as it comes.
fn lines_of(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = channel();
    std::thread::spawn(move || {
        let mut stream = BufReader::new(stream);
        let mut line = Vec::new();
        while stream.read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
            let _ = sender.send(String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned());
        }
    });
    lines
}

/// Appends `stream` to `text` until it ends. Output on the other stream shows that the process is alive.
fn read_to_end(
    stream: &Receiver<String>,
    text: &mut String,
    other: &Receiver<String>,
    other_text: &mut String,
    timeout: Duration,
) {
    loop {
        match stream.recv_timeout(timeout) {
            Ok(line) => text.push_str(&line),
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {
                let before = other_text.len();
                other_text.extend(other.try_iter());
                assert!(other_text.len() > before, "the process hangs\n{text}\n{other_text}");
            }
        }
    }
}

impl Job {
    pub fn start(command: &mut Command) -> Self {
        let command = command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let lines = lines_of(child.stdout.take().unwrap());
        let errors = lines_of(child.stderr.take().unwrap());
        Self { child, lines, errors, reaped: false }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Lists the processes that descend from it, parents first.
    pub fn descendants(&self) -> Vec<u32> {
        let mut found = vec![self.pid()];
        let mut next = 0;
        while let Some(pid) = found.get(next).copied() {
            let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))
                .unwrap_or_default();
            found.extend(children.split_whitespace().map(|child| child.parse::<u32>().unwrap()));
            next += 1;
        }
        found.split_off(1)
    }

    /// The most memory that the supervisor of this `cofferdam run` has had.
    pub fn supervisor_peak_mib(&self) -> u64 {
        let read = |pid| std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        // A supervisor that asked package managers for their defaults may have ended before it.
        let mut statuses = self.descendants().into_iter().map(read);
        let status = statuses.find(|status| !status.contains("(zombie)")).unwrap();
        assert!(status.contains("cofferdam-super"));
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the next line of standard output.
    #[track_caller]
    pub fn line(&mut self) -> String {
        let Ok(line) = self.lines.recv_timeout(HANG_TIMEOUT) else {
            panic!("no output; stderr: {}", self.errors.try_iter().collect::<String>());
        };
        line.trim_end().to_owned()
    }

    /// Waits for the next line of standard error.
    pub fn error_line(&mut self) -> String {
        self.errors.recv_timeout(HANG_TIMEOUT).unwrap().trim_end().to_owned()
    }

    #[track_caller]
    pub fn expect_line(&mut self, expected: &str) {
        assert_eq!(self.line(), expected);
    }

    pub fn send_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Closes its input and waits for it.
    pub fn finish(self) -> Ran {
        self.finish_within(HANG_TIMEOUT)
    }

    /// Like `finish`. The process counts as hung if it writes to neither stream for this long.
    pub fn finish_within(mut self, timeout: Duration) -> Ran {
        drop(self.child.stdin.take());
        let mut stdout = String::new();
        let mut stderr = String::new();
        read_to_end(&self.lines, &mut stdout, &self.errors, &mut stderr, timeout);
        read_to_end(&self.errors, &mut stderr, &self.lines, &mut stdout, timeout);
        let status = self.child.wait().unwrap();
        self.reaped = true;
        Ran {
            status: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout,
            stderr,
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if !self.reaped {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

impl Ran {
    /// Asserts success, and returns the standard output without its last newline.
    #[track_caller]
    pub fn ok(&self) -> String {
        self.exits(0).stdout.trim_end().to_owned()
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        assert!(
            self.status == status,
            "expected status {status}, got {}\n{}\n{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self
    }

    /// Asserts that standard error, where cofferdam writes its messages, contains `words`.
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.stderr.contains(words), "expected {words:?} in:\n{}", self.stderr);
        self
    }

    /// Asserts that standard output contains `words`.
    #[track_caller]
    pub fn prints(&self, words: &str) -> &Self {
        assert!(
            self.stdout.contains(words),
            "expected {words:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Asserts that cofferdam failed, with one message: a cause and a next step.
    #[track_caller]
    pub fn refuses(&self, cause: &str, next_step: &str) {
        self.exits(125).says(cause).says(next_step);
        assert_eq!(self.stderr.matches("cofferdam:").count(), 1, "{}", self.stderr);
    }
}
