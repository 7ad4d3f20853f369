//! The keeper: a process between ratchet and a job, which ends all the job's descendants when the
//! job exits or when its lifeline to ratchet closes, as it does on `kill -9`.
//!
//! It is a fork that never calls exec, so it needs no helper program. Ratchet has threads, so
//! nothing here may allocate or take a lock.

use std::io;
use std::os::fd::RawFd;

use nix::errno::Errno;
use nix::sys::select::{FdSet, pselect};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, killpg, sigaction, signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, setsid};

const KILLED: i32 = 128 + libc::SIGKILL;

/// Call between fork and exec. The calling process becomes the keeper; only the job returns.
pub(super) fn split(lifeline: RawFd, leave_running: bool) -> io::Result<()> {
    setsid()?;
    SigSet::all().thread_set_mask()?;
    // Orphans come to the keeper instead of init, also those that started a session of their own.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    // SAFETY: this process has one thread, and both sides make only async-signal-safe calls.
    match unsafe { fork() }? {
        ForkResult::Child => become_job(),
        ForkResult::Parent { child } => {
            keep_only(lifeline);
            let status = await_exit(child);
            if status.is_none() || !leave_running {
                let _ = killpg(child, Signal::SIGKILL);
                #[cfg(target_os = "linux")]
                kill_orphans();
            }
            // SAFETY: `_exit` runs none of ratchet's destructors or handlers.
            unsafe { libc::_exit(status.unwrap_or(KILLED)) }
        }
    }
}

fn become_job() -> io::Result<()> {
    setsid()?;
    // SAFETY: the default action runs no code. A shell starts its background commands with SIGINT ignored.
    unsafe { signal(Signal::SIGINT, SigHandler::SigDfl) }?;
    #[cfg(target_os = "linux")]
    {
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        // SAFETY: it only marks descriptors, so that none that ratchet inherited leads out of the sandbox.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    }
    Ok(SigSet::empty().thread_set_mask()?)
}

/// Makes the lifeline descriptor 0 and closes the rest, which include ratchet's locks and other jobs' pipes.
fn keep_only(lifeline: RawFd) {
    // SAFETY: the keeper never returns to the code that owns these descriptors.
    unsafe {
        libc::dup2(lifeline, 0);
        #[cfg(target_os = "linux")]
        {
            // Under another name it survives `killall -9 ratchet`, and can do its work.
            let _ = nix::sys::prctl::set_name(c"job-keeper");
            if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) == 0 {
                return;
            }
        }
        for descriptor in 1..libc::getdtablesize().min(1 << 16) {
            libc::close(descriptor);
        }
    }
}

/// The job's status, or `None` once the lifeline has closed.
fn await_exit(job: Pid) -> Option<i32> {
    extern "C" fn wake(_: libc::c_int) {}
    let action = SigAction::new(SigHandler::Handler(wake), SaFlags::empty(), SigSet::empty());
    // SAFETY: the handler does nothing.
    unsafe { sigaction(Signal::SIGCHLD, &action) }.ok()?;
    let mut all_but_children = SigSet::all();
    all_but_children.remove(Signal::SIGCHLD);
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(pid, code)) if pid == job => return Some(code),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == job => return Some(128 + signal as i32),
            Err(Errno::ECHILD) => return Some(KILLED),
            Ok(WaitStatus::StillAlive) => {
                let mut lifeline = FdSet::new();
                // SAFETY: descriptor 0 stays open until the keeper exits.
                lifeline.insert(unsafe { std::os::fd::BorrowedFd::borrow_raw(0) });
                if pselect(1, &mut lifeline, None, None, None, &all_but_children) != Err(Errno::EINTR) {
                    return None;
                }
            }
            _ => {}
        }
    }
}

/// Kills the keeper's children, then the children that they leave to it, until none is left.
#[cfg(target_os = "linux")]
fn kill_orphans() {
    use nix::fcntl::{OFlag, open};
    let mut buffer = [0; 4096];
    loop {
        let list = open(c"/proc/thread-self/children", OFlag::O_RDONLY, nix::sys::stat::Mode::empty());
        let length = list.and_then(|list| nix::unistd::read(list, &mut buffer)).unwrap_or(0);
        // Each number ends with a space, so one that the buffer cut short is left for the next round.
        let words = str::from_utf8(&buffer[..length]).unwrap_or("").split_inclusive(' ');
        let mut killed_any = false;
        for pid in words.filter_map(|word| word.strip_suffix(' ')?.parse().ok()).map(Pid::from_raw) {
            killed_any |= nix::sys::signal::kill(pid, Signal::SIGKILL).is_ok();
        }
        if !killed_any {
            return;
        }
        let _ = waitpid(None, None);
        while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status != WaitStatus::StillAlive) {
        }
    }
}
