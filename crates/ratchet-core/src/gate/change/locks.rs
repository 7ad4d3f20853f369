//! What a reviewer is shown of a lock file, whose diff can be far longer than the rest of a change.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::text;

/// A longer diff is summed up.
pub const LONGEST_DIFF: usize = 24_000;
/// A host with more addresses than this is a registry, and they are only counted.
const MOST_ADDRESSES: usize = 40;
/// npm notes where to donate, and why a package is deprecated. Nothing is fetched from there.
const REMARKS: [&str; 3] = ["\"url\":", "\"funding\":", "\"deprecated\":"];

/// Says where the lines that `new` adds fetch their packages from.
pub fn summary(old: &str, new: &str) -> String {
    let known: HashSet<_> = old.lines().map(str::trim).collect();
    let added = new.lines().map(str::trim).filter(|line| !known.contains(line));
    let sources = added.filter(|line| !REMARKS.iter().any(|remark| line.starts_with(remark)));
    let mut by_host = BTreeMap::<_, BTreeSet<_>>::new();
    for word in sources.flat_map(|line| line.split([' ', '"', '\'', ',', '{', '}'])) {
        if let Some(host) = word.split_once("://").and_then(|(_, rest)| rest.split('/').next()) {
            by_host.entry(host).or_default().insert(word);
        }
    }
    let mut shown = format!(
        "(a lock file of {}, from {}. Its diff is too long to show. The addresses on its new lines:)\n",
        text::count(new.lines().count(), "line"),
        old.lines().count()
    );
    for (host, addresses) in by_host {
        match addresses.len() {
            many if many > MOST_ADDRESSES => shown += &format!("{many} at {host}\n"),
            _ => shown.extend(addresses.iter().flat_map(|address| [*address, "\n"])),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_odd_source_stands_out_among_a_registrys() {
        let old = "  \"resolved\": \"https://old.example/a.tgz\",\n";
        let usual: String =
            (0..50).map(|n| format!("\"resolved\": \"https://npm.example/{n}.tgz\",\n")).collect();
        let odd =
            "\"url\": \"https://donate.example\"\r\nresolution: {tarball: https://odd.example/b.tgz}\r\n";
        let shown = summary(old, &format!("{old}{usual}{odd}"));
        assert!(shown.starts_with("(a lock file of 53 lines, from 1."), "{shown}");
        assert!(shown.ends_with(":)\n50 at npm.example\nhttps://odd.example/b.tgz\n"), "{shown}");
    }
}
