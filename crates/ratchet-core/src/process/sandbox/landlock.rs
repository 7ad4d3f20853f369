//! Enforces a policy with Landlock, which needs no program and no privilege.

use std::fs;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use landlock::{
    ABI, Access as _, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use nix::errno::Errno;
use nix::sched::CloneFlags;

use super::namespace::OwnUser;
use super::policy::{Access, Policy};
use super::seccomp;
use crate::process::Job;
use crate::process::watch::Launch;
use crate::{Error, Result};

/// Linux 6.2. Before it, Landlock lets any file be truncated.
const OLDEST: ABI = ABI::V3;
const NEWEST: ABI = ABI::V9;

const WRITABLE_DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];
const READABLE_DEVICES: [&str; 3] = ["/dev/random", "/dev/urandom", "/proc"];

/// Where user namespaces are forbidden, which is often why bubblewrap does not work, this is false.
static CAN_HAVE_OWN_NETWORK: LazyLock<bool> = LazyLock::new(|| {
    let user = OwnUser::new();
    let mut command = Command::new("/bin/sh");
    // SAFETY: it makes only async-signal-safe calls.
    unsafe { command.args(["-c", "exit 0"]).pre_exec(move || enter_own_network(&user)) };
    command.status().is_ok_and(|status| status.success())
});

pub(super) fn launch(job: &Job, policy: &Policy) -> Result<Launch> {
    let missing = || Error::system("it needs Linux 6.2 or later with Landlock turned on");
    let ruleset = ruleset(policy).map_err(|cause| missing().with_cause(cause))?.ok_or_else(missing)?;
    let network = (!policy.network && *CAN_HAVE_OWN_NETWORK).then(OwnUser::new);
    let filter = (!policy.network).then(|| {
        let mut families = Vec::new();
        if network.is_some() {
            families.extend([libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]);
            families.extend(confines_unix_sockets().then_some(libc::AF_UNIX));
        }
        seccomp::only_sockets_of(&families)
    });
    let filter = filter.transpose()?;
    let confine = move || {
        network.as_ref().map_or(Ok(()), enter_own_network)?;
        nix::sys::prctl::set_no_new_privs()?;
        drop_capabilities()?;
        // SAFETY: the call takes a descriptor and flags, and no memory.
        Errno::result(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
        filter.as_deref().map_or(Ok(()), seccomp::install)
    };
    Ok(Launch { confine: Some(Box::new(confine)), ..Launch::plain(job) })
}

fn ruleset(policy: &Policy) -> Result<Option<OwnedFd>, RulesetError> {
    let mut handled = AccessFs::from_all(NEWEST);
    let mut scopes = Scope::from_all(NEWEST);
    if policy.network {
        handled.remove(AccessFs::ResolveUnix);
        scopes.remove(Scope::AbstractUnixSocket);
    }
    let mut writable = grants(policy, Access::Write);
    for device in WRITABLE_DEVICES {
        grant(policy, Path::new(device), Access::Write, &mut writable);
    }
    let mut readable = grants(policy, Access::Read);
    readable.extend(READABLE_DEVICES.map(PathBuf::from));
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(handled)?
        .scope(scopes)?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEWEST)))?
        .add_rules(path_beneath_rules(writable, handled))?;
    Ok(ruleset.into())
}

fn confines_unix_sockets() -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset.handle_access(AccessFs::ResolveUnix).is_ok()
}

fn grants(policy: &Policy, wanted: Access) -> Vec<PathBuf> {
    let mut granted = Vec::new();
    for (path, _) in policy.rules().filter(|(_, access)| *access >= wanted) {
        grant(policy, path, wanted, &mut granted);
    }
    granted
}

/// Landlock can only add rights. A folder with an exception in it is granted entry by entry, around that.
fn grant(policy: &Policy, path: &Path, wanted: Access, granted: &mut Vec<PathBuf>) {
    let mut exceptions = policy.rules().filter(|(ruled, access)| *access < wanted && ruled.starts_with(path));
    match exceptions.next() {
        None => granted.push(path.to_owned()),
        Some((ruled, _)) if ruled == path => {}
        Some(_) => {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
                grant(policy, &entry.path(), wanted, granted);
            }
        }
    }
}

/// With no new privileges allowed, exec does not give them back, not even to root.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (header, no_capabilities) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: the arrays have the layout of the kernel's header and of its two data records.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), no_capabilities.as_ptr()) })?;
    Ok(())
}

/// Enters a network that is only a loopback.
fn enter_own_network(user: &OwnUser) -> io::Result<()> {
    user.enter(CloneFlags::CLONE_NEWNET)?;
    // SAFETY: the socket is new and so has one owner, and all zeros are a valid `ifreq`.
    unsafe {
        let socket = OwnedFd::from_raw_fd(Errno::result(libc::socket(libc::AF_INET, libc::SOCK_DGRAM, 0))?);
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        Errno::result(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request))?;
    }
    Ok(())
}
