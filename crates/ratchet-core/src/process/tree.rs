//! Looks at a running job's processes from outside.

use nix::unistd::Pid;

#[cfg(target_os = "linux")]
pub(super) fn children(parent: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    lists.flat_map(|list| parse_pids(&list)).collect()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn children(parent: Pid) -> Vec<Pid> {
    parse_pids(&ask("/usr/bin/pgrep", &["-P", &parent.to_string()]))
}

fn parse_pids(list: &str) -> Vec<Pid> {
    list.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect()
}

/// Bytes held by all that descends from `root`.
pub(super) fn memory_below(root: Pid) -> u64 {
    let mut unvisited = children(root);
    let mut kibibytes = 0;
    while let Some(pid) = unvisited.pop() {
        kibibytes += resident_kibibytes(pid);
        unvisited.extend(children(pid));
    }
    kibibytes << 10
}

/// Mapped files are left out: the kernel can drop them, and processes share them.
#[cfg(target_os = "linux")]
fn resident_kibibytes(pid: Pid) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let owned = status.lines().filter(|line| line.starts_with("RssAnon:") || line.starts_with("RssShmem:"));
    owned.filter_map(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok()).sum()
}

#[cfg(not(target_os = "linux"))]
fn resident_kibibytes(pid: Pid) -> u64 {
    ask("/bin/ps", &["-o", "rss=", "-p", &pid.to_string()]).trim().parse().unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
fn ask(program: &str, args: &[&str]) -> String {
    let output = std::process::Command::new(program).args(args).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}
