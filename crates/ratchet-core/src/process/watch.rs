//! Runs a command under a keeper, and ends it at its limits: SIGINT, a grace period, then SIGKILL.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, at, never, select_biased, tick};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::output::{Excerpt, Lines};
use super::pump::{Chunk, pump};
use super::{Ending, Finished, Flow, Job, Line, Stream, keeper, tree};
use crate::host::Cancel;

/// Long enough for an agent CLI to print what it has spent.
const GRACE: Duration = Duration::from_secs(2);
const MEMORY_SAMPLING: Duration = Duration::from_millis(200);

/// Runs in the job's process just before exec, so it must not allocate or take a lock.
pub(super) type Confine = Box<dyn FnMut() -> io::Result<()> + Send + Sync>;

pub(super) type OnLine<'a> = &'a mut dyn FnMut(Line<'_>) -> Flow;

/// A job's command as a sandbox has wrapped it.
pub(super) struct Launch {
    pub command: Command,
    pub confine: Option<Confine>,
    /// Whether the job is the command's child, in a session of its own.
    pub wrapped: bool,
}

impl Launch {
    pub fn plain(job: &Job) -> Self {
        let mut command = Command::new(&job.program);
        command.args(&job.args);
        Self { command, confine: None, wrapped: false }
    }
}

pub(super) fn run(
    launch: Launch,
    job: &Job,
    cancel: &Cancel,
    on_line: Option<OnLine<'_>>,
) -> io::Result<Finished> {
    let started = Instant::now();
    let wrapped = launch.wrapped;
    let (mut keeper, lifeline, pipes) = spawn(launch, job)?;
    if let Some(mut stdin) = keeper.stdin.take() {
        let bytes = job.stdin.clone();
        // A job need not read its input, so a broken pipe is no failure.
        std::thread::spawn(move || stdin.write_all(&bytes));
    }
    let mut watch = Watch {
        job,
        keeper: Pid::from_raw(keeper.id() as i32),
        lifeline: &lifeline,
        wrapped,
        started,
        last_output: started,
        linger_until: None,
        verdict: None,
        kill_at: None,
    };
    let (output, stderr) = std::thread::scope(|scope| {
        let (sender, chunks) = crossbeam_channel::bounded(4);
        scope.spawn(|| pump(pipes, &lifeline, sender));
        watch.follow(&chunks, cancel, on_line)
    });
    let code = keeper.wait()?.code().unwrap_or(128 + libc::SIGKILL);
    let ending = watch.verdict.unwrap_or(Ending::Exited(code));
    Ok(Finished { ending, output, stderr, duration: started.elapsed() })
}

type Pipes = Vec<(Stream, io::PipeReader)>;

fn spawn(launch: Launch, job: &Job) -> io::Result<(Child, UnixStream, Pipes)> {
    let Launch { mut command, confine, .. } = launch;
    let (lifeline, keepers_end) = UnixStream::pair()?;
    let (reader, stdout) = io::pipe()?;
    let mut pipes = vec![(Stream::Stdout, reader)];
    let stderr = if job.split_streams {
        let (reader, stderr) = io::pipe()?;
        pipes.push((Stream::Stderr, reader));
        stderr
    } else {
        stdout.try_clone()?
    };
    let stdin = if job.stdin.is_empty() { Stdio::null() } else { Stdio::piped() };
    command.current_dir(&job.cwd).stdin(stdin).stdout(stdout).stderr(stderr);
    let leave_running = job.leave_running;
    // SAFETY: both closures make only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || keeper::split(keepers_end.as_raw_fd(), leave_running));
        if let Some(confine) = confine {
            command.pre_exec(confine);
        }
    }
    Ok((command.spawn()?, lifeline, pipes))
}

struct Watch<'a> {
    job: &'a Job,
    keeper: Pid,
    lifeline: &'a UnixStream,
    wrapped: bool,
    started: Instant,
    last_output: Instant,
    linger_until: Option<Instant>,
    /// Why ratchet is ending the job.
    verdict: Option<Ending>,
    kill_at: Option<Instant>,
}

impl Watch<'_> {
    /// Returns the excerpts of both streams once the job and its descendants are gone.
    fn follow(
        &mut self,
        chunks: &Receiver<Chunk>,
        cancel: &Cancel,
        mut on_line: Option<OnLine<'_>>,
    ) -> (String, String) {
        let _also_on_a_panic = KillOnDrop(self.lifeline);
        let mut streams = [Stream::Stdout, Stream::Stderr]
            .map(|stream| (stream, Excerpt::new(self.job.output_limit), Lines::default()));
        let samples = if self.job.memory.is_some() { tick(MEMORY_SAMPLING) } else { never() };
        let ignored = never();
        loop {
            let deadline = self.next_deadline();
            let cancelled = if self.verdict.is_none() { cancel.receiver() } else { &ignored };
            select_biased! {
                recv(cancelled) -> _ => self.end(Ending::Stopped),
                recv(deadline.map_or_else(never, |(when, _)| at(when))) -> _ => match deadline {
                    Some((_, ending)) if self.verdict.is_none() => self.end(ending),
                    _ => self.kill(),
                },
                recv(samples) -> _ => self.check_memory(),
                recv(chunks) -> chunk => {
                    let Ok((stream, bytes)) = chunk else { break };
                    let (_, excerpt, lines) = &mut streams[stream as usize];
                    excerpt.push(&bytes);
                    if let Some(on_line) = &mut on_line {
                        lines.push(&bytes, |text| self.obey(on_line(Line { stream, text })));
                    }
                    self.last_output = Instant::now();
                }
            }
        }
        let [output, stderr] = streams.map(|(stream, excerpt, mut lines)| {
            if let Some(on_line) = &mut on_line {
                lines.finish(|text| _ = on_line(Line { stream, text }));
            }
            excerpt.into_text()
        });
        (output, stderr)
    }

    fn next_deadline(&self) -> Option<(Instant, Ending)> {
        if let Some(verdict) = self.verdict {
            return Some((self.kill_at?, verdict));
        }
        let deadlines = [
            (self.job.timeout.and_then(|limit| self.started.checked_add(limit)), Ending::TimedOut),
            (self.job.silence.and_then(|limit| self.last_output.checked_add(limit)), Ending::Silent),
            (self.linger_until, Ending::Lingered),
        ];
        deadlines.into_iter().filter_map(|(when, ending)| Some((when?, ending))).min_by_key(|(when, _)| *when)
    }

    fn obey(&mut self, flow: Flow) {
        match flow {
            Flow::Continue => self.linger_until = None,
            Flow::Done(patience) => _ = self.linger_until.get_or_insert_with(|| Instant::now() + patience),
            Flow::Stop => self.end(Ending::Stopped),
        }
    }

    fn check_memory(&mut self) {
        if self.job.memory.is_some_and(|limit| tree::memory_below(self.keeper) > limit) {
            self.verdict.get_or_insert(Ending::OutOfMemory);
            self.kill();
        }
    }

    fn end(&mut self, why: Ending) {
        if self.verdict.is_some() {
            return;
        }
        self.verdict = Some(why);
        self.kill_at = Some(Instant::now() + GRACE);
        let mut groups = tree::children(self.keeper);
        if self.wrapped {
            groups = groups.into_iter().flat_map(tree::children).collect();
        }
        for group in groups {
            let _ = killpg(group, Signal::SIGINT);
        }
    }

    fn kill(&mut self) {
        self.kill_at = None;
        drop(KillOnDrop(self.lifeline));
    }
}

/// Closes ratchet's side of the lifeline, at which the keeper kills everything.
struct KillOnDrop<'a>(&'a UnixStream);

impl Drop for KillOnDrop<'_> {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}
