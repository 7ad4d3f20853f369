//! A long-lived git process that answers one request after another.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Git;
use crate::{Context, Result};

/// An old process is replaced, so that it lets go of packs that `git gc` has deleted.
const LIFETIME: Duration = Duration::from_secs(600);

/// Started on first use and after a failure. It exits when its input closes, so it never outlives ratchet.
#[derive(Default)]
pub(super) struct Helper(Mutex<Option<Running>>);

pub(super) struct Running {
    child: Child,
    answers: BufReader<ChildStdout>,
    complaints: File,
    started: Instant,
}

impl Helper {
    pub fn talk<T>(&self, git: &Git<'_>, exchange: impl Fn(&mut Running) -> io::Result<T>) -> Result<T> {
        let mut place = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // One that died while idle gets a successor. Every request is safe to repeat.
        if let Some(mut running) = place.take().filter(|running| running.started.elapsed() < LIFETIME)
            && let Ok(answer) = exchange(&mut running)
        {
            *place = Some(running);
            return Ok(answer);
        }
        let mut running = Running::start(git).context(|| "cannot start git")?;
        let answer = exchange(&mut running).map_err(|cause| git.failure(&running.complaint(&cause)))?;
        *place = Some(running);
        Ok(answer)
    }
}

impl Running {
    fn start(git: &Git<'_>) -> io::Result<Self> {
        let complaints = git.scratch_file()?;
        let mut command = git.command();
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(complaints.try_clone()?).spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Self { child, answers, complaints, started: Instant::now() })
    }

    /// Sends a request, and returns the first line of the answer.
    pub fn ask(&mut self, request: &[u8]) -> io::Result<String> {
        self.child.stdin.as_mut().expect("it is piped").write_all(request)?;
        self.line()
    }

    pub fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        if line.pop() == Some('\n') { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    pub fn bytes(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.answers.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn complaint(&mut self, cause: &io::Error) -> Vec<u8> {
        let mut said = Vec::new();
        match self.complaints.rewind().and_then(|()| self.complaints.read_to_end(&mut said)) {
            Ok(1..) => said,
            _ => cause.to_string().into_bytes(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = io::copy(&mut self.answers, &mut io::sink());
        let _ = self.child.wait();
    }
}
