//! What to run, and what came of it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::text;

/// A program to run. Unless it is told otherwise, its input is empty, both output streams arrive as
/// one in the order written, and whatever it leaves running is killed when it exits.
#[derive(Debug, Clone)]
#[must_use]
pub struct Job {
    pub(super) program: OsString,
    pub(super) args: Vec<OsString>,
    pub(super) cwd: PathBuf,
    /// `None` removes a variable.
    pub(super) env: BTreeMap<OsString, Option<OsString>>,
    pub(super) stdin: Vec<u8>,
    pub(super) timeout: Option<Duration>,
    pub(super) silence: Option<Duration>,
    pub(super) memory: Option<u64>,
    pub(super) commands: Option<Vec<String>>,
    pub(super) writable: Vec<PathBuf>,
    pub(super) readable: Vec<PathBuf>,
    pub(super) read_only_home: bool,
    pub(super) output_limit: usize,
    pub(super) split_streams: bool,
    pub(super) leave_running: bool,
}

impl Job {
    /// The sandbox lets the job write `cwd`, unless that is in the user's checkout.
    pub fn new(program: impl AsRef<OsStr>, cwd: impl Into<PathBuf>) -> Self {
        Self {
            program: program.as_ref().to_owned(),
            args: Vec::new(),
            cwd: cwd.into(),
            env: BTreeMap::new(),
            stdin: Vec::new(),
            timeout: None,
            silence: None,
            memory: None,
            commands: None,
            writable: Vec::new(),
            readable: Vec::new(),
            read_only_home: false,
            output_limit: 64 << 10,
            split_streams: false,
            leave_running: false,
        }
    }

    /// A line for `sh -c`.
    pub fn shell(line: &str, cwd: impl Into<PathBuf>) -> Self {
        Self::new("/bin/sh", cwd).args(["-c", line])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Moves the job to another folder.
    pub fn cwd(mut self, cwd: impl Into<PathBuf>) -> Self {
        self.cwd = cwd.into();
        self
    }

    /// Sets a variable, under the strict profile too.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.as_ref().to_owned(), Some(value.as_ref().to_owned()));
        self
    }

    pub fn envs(self, vars: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        vars.into_iter().fold(self, |job, (name, value)| job.env(name, value))
    }

    pub fn without_env(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.as_ref().to_owned(), None);
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Under the strict profile the default is `sandbox.timeout`; otherwise there is none.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// How long the job may print nothing.
    pub fn silence(mut self, limit: Duration) -> Self {
        self.silence = Some(limit);
        self
    }

    /// Bytes for the job and its descendants. Under the strict profile the default is `sandbox.memory_mb`.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// Under the strict profile, hides every installed program but `sh`, git, `sandbox.programs`, those
    /// that `commands` name, and their toolchains. Each entry is a program's name or a whole shell line.
    pub fn only_programs(mut self, commands: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.commands.get_or_insert_default().extend(commands.into_iter().map(Into::into));
        self
    }

    /// One more folder or file that the job may write. It must exist.
    pub fn writable(mut self, path: impl Into<PathBuf>) -> Self {
        self.writable.push(path.into());
        self
    }

    /// One more folder or file that the job may read but not write, even inside a writable folder.
    pub fn readable(mut self, path: impl Into<PathBuf>) -> Self {
        self.readable.push(path.into());
        self
    }

    /// Refuses writes in the home, which are otherwise thrown away. For a job that installs things to stay.
    pub fn read_only_home(mut self) -> Self {
        self.read_only_home = true;
        self
    }

    /// How many bytes of each stream [`Finished`] keeps, from the start and the end. The default is 64 KiB.
    pub fn output_limit(mut self, bytes: usize) -> Self {
        self.output_limit = bytes;
        self
    }

    /// Keeps standard error apart from standard output.
    pub fn split_streams(mut self) -> Self {
        self.split_streams = true;
        self
    }

    /// Lets what an unconfined job starts in the background outlive it, as a reload command needs.
    pub fn leave_running(mut self) -> Self {
        self.leave_running = true;
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    /// Only after [`Job::split_streams`].
    Stderr,
}

/// One line of output, without its line ending, and cut at 1 MiB. It is not redacted.
#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub stream: Stream,
    pub text: &'a str,
}

/// What the reader of a job's lines wants next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// The job has given its result. It is ended unless it exits within this time, counted from the
    /// first such answer since the last `Continue`.
    Done(Duration),
    /// End the job now. What it prints on its way out is still delivered.
    Stop,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// By itself. As in a shell, death by signal N is 128 + N.
    Exited(i32),
    TimedOut,
    Silent,
    OutOfMemory,
    /// It outstayed [`Flow::Done`].
    Lingered,
    /// By [`Flow::Stop`].
    Stopped,
}

/// Completes a sentence that starts with the job's name.
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::TimedOut => f.write_str("ran out of time"),
            Self::Silent => f.write_str("printed nothing for too long"),
            Self::OutOfMemory => f.write_str("used more memory than `sandbox.memory_mb` allows"),
            Self::Lingered => f.write_str("did not exit after its result"),
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Finished {
    pub ending: Ending,
    /// The start and end of both streams, or of standard output after [`Job::split_streams`]. Not redacted.
    pub output: String,
    /// Empty unless the streams were split.
    pub stderr: String,
    pub duration: Duration,
}

impl Finished {
    pub fn success(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    /// How it ended and its last line, redacted, to follow the job's name in a message.
    pub fn summary(&self) -> String {
        let mut lines = self.output.lines().chain(self.stderr.lines());
        match lines.rfind(|line| !line.trim().is_empty()) {
            Some(last) => format!("{}: {}", self.ending, text::one_line(&crate::redact::redact(last), 300)),
            None => self.ending.to_string(),
        }
    }
}
