//! Moves a job's output from its pipes to a channel, until the keeper exits.

use std::io::{ErrorKind, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use crossbeam_channel::Sender;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::Stream;

const CHUNK: usize = 64 << 10;
/// Enough reads to empty the largest pipe, yet a bound on a writer that outlives the job.
const READS_AFTER_EXIT: usize = 32;

pub(super) type Chunk = (Stream, Vec<u8>);

pub(super) fn pump(mut pipes: Vec<(Stream, PipeReader)>, lifeline: &UnixStream, chunks: Sender<Chunk>) {
    let mut buffer = vec![0; CHUNK];
    let mut reads_left = READS_AFTER_EXIT;
    while reads_left > 0 {
        let sources = pipes.iter().map(|(_, pipe)| pipe.as_fd()).chain([lifeline.as_fd()]);
        let mut polled: Vec<_> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
        match poll(&mut polled, PollTimeout::NONE) {
            Ok(_) => {}
            Err(Errno::EINTR) => continue,
            Err(_) => break,
        }
        let mut ready: Vec<bool> = polled.iter().map(|source| source.any().unwrap_or(true)).collect();
        if ready.pop() == Some(true) {
            reads_left = if ready.contains(&true) { reads_left - 1 } else { 0 };
        }
        let mut ready = ready.into_iter();
        pipes.retain_mut(|(stream, pipe)| {
            ready.next() != Some(true)
                || match pipe.read(&mut buffer) {
                    Ok(0) => false,
                    Ok(length) => chunks.send((*stream, buffer[..length].to_vec())).is_ok(),
                    Err(error) => error.kind() == ErrorKind::Interrupted,
                }
        });
    }
    pipes.into_iter().for_each(|(_, pipe)| discard_rest(pipe));
}

/// A service that the job left running would die of a closed pipe, also long after ratchet has gone.
fn discard_rest(pipe: PipeReader) {
    use std::os::unix::process::CommandExt;
    let mut cat = Command::new("/bin/sh");
    cat.args(["-c", "exec cat"]).stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null());
    if let Ok(mut cat) = cat.current_dir("/").process_group(0).spawn() {
        std::thread::spawn(move || cat.wait());
    }
}
