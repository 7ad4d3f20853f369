//! A system call filter for the sockets that Landlock does not cover.

use std::io;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};
use nix::errno::Errno;

use crate::{Error, Result};

/// Offsets in the kernel's `seccomp_data`, on a little-endian machine.
const CALL: u32 = 0;
const ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;
/// On x86-64, calls from here up are a second set with other numbers.
const X32_CALLS: u32 = 0x4000_0000;

/// A filter under which `socket` works for these families alone.
pub(super) fn only_sockets_of(families: &[libc::c_int]) -> Result<Vec<sock_filter>> {
    let native = match std::env::consts::ARCH {
        "x86_64" => 0xC000_003E,
        "aarch64" => 0xC000_00B7,
        "arm" => 0x4000_0028,
        "riscv64" => 0xC000_00F3,
        other => {
            let message = format!("Landlock cannot shut off the network on {other}");
            return Err(Error::invalid(message).with_hint("install bubblewrap"));
        }
    };
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let when = |test, value| step(BPF_JMP | test, value, 0, 1);
    let unless = |value| step(BPF_JMP | BPF_JEQ, value, 1, 0);
    let allow = step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
    let refuse = |error: i32| step(BPF_RET, libc::SECCOMP_RET_ERRNO | error as u32, 0, 0);

    let mut filter = vec![load(ARCHITECTURE), unless(native), refuse(libc::ENOSYS), load(CALL)];
    filter.extend([when(BPF_JGE, X32_CALLS), refuse(libc::ENOSYS)]);
    // io_uring can open sockets too.
    filter.extend([when(BPF_JEQ, libc::SYS_io_uring_setup as u32), refuse(libc::ENOSYS)]);
    filter.extend([unless(libc::SYS_socket as u32), allow, load(FIRST_ARGUMENT)]);
    filter.extend(families.iter().flat_map(|family| [when(BPF_JEQ, *family as u32), allow]));
    filter.push(refuse(libc::ENETUNREACH));
    Ok(filter)
}

/// Safe to call between fork and exec.
pub(super) fn install(filter: &[sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    // SAFETY: the kernel copies the program, which outlives the call.
    Errno::result(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) })?;
    Ok(())
}
