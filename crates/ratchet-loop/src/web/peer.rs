//! Whether a connection on loopback comes from an agent or a check. They have the network, and must not
//! give the approval that stands for a person's. It reads Linux's `/proc`, and elsewhere finds nothing.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

struct Process {
    parent: u32,
    name: String,
}

pub fn is_a_job(client_port: u16) -> bool {
    let Ok(table) = fs::read_to_string("/proc/net/tcp") else { return false };
    let table = table + &fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    let port = format!(":{client_port:04X}");
    let rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let open = rows.filter(|row| row.len() > 9 && row[1].ends_with(&port) && row[9] != "0");
    let sockets: Vec<_> = open.map(|row| format!("socket:[{}]", row[9])).collect();
    let holds_one = |pid: &u32| {
        let files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        let mut targets = files.filter_map(|file| fs::read_link(file.path()).ok());
        targets.any(|target| sockets.iter().any(|socket| target == Path::new(socket)))
    };
    // A client that has hung up already can no longer be told from one.
    sockets.is_empty() || descendants_of_ratchets().iter().any(holds_one)
}

/// A job cannot leave its ratchet's tree, since orphans are adopted inside it.
fn descendants_of_ratchets() -> Vec<u32> {
    let read = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let (start, rest) = stat.rsplit_once(") ")?;
        let (pid, name) = start.split_once(" (")?;
        let parent = rest.split(' ').nth(1)?.parse().ok()?;
        Some((pid.parse().ok()?, Process { parent, name: name.to_owned() }))
    };
    let all: HashMap<u32, Process> =
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect();
    let ours = all.get(&std::process::id()).map(|process| &process.name);
    let is_below_one = |process: &Process| {
        let ancestors = std::iter::successors(all.get(&process.parent), |above| all.get(&above.parent));
        ancestors.take(all.len()).any(|ancestor| Some(&ancestor.name) == ours)
    };
    all.iter().filter(|(_, process)| is_below_one(process)).map(|(pid, _)| *pid).collect()
}
