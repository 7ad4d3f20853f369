//! Finds the user's own work in a landing's way.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::git::{Change, Checkout, Entry, Mode, Repo, Target, lingers, list_paths, nul_split};
use crate::types::Oid;

/// Past this many, asking git about the whole tree is cheaper than matching each path.
const MOST_PATHSPECS: usize = 200;

/// A branch can move while it is checked out nowhere. A HEAD that is no longer detached is another branch.
pub(super) fn without_checkout(target: &Target) -> Option<String> {
    (*target == Target::Detached)
        .then(|| "HEAD was detached when the run began, and is on a branch now; start ratchet again".into())
}

/// A folder of that name is a landing's, which the next landing waits for or removes.
pub(super) fn foreign_lock(checkout: &Checkout) -> Option<String> {
    let lock = checkout.git_dir.join("index.lock");
    lingers(&lock)
        .then(|| format!("another git holds {}; if none is running, remove that file", lock.display()))
}

/// Finds the user's work among `changes`. Gives those of `backlog_files` that have some, or what is in the way.
pub(super) fn inspect(
    repo: &Repo,
    checkout: &Checkout,
    head: &Oid,
    changes: &[Change],
    backlog_files: &[PathBuf],
) -> Result<Result<Vec<PathBuf>, String>> {
    if let Some(operation) = checkout.operation() {
        return Ok(Err(format!("a {operation} is in progress in your checkout; finish or abort it")));
    }
    if let Some(held) = foreign_lock(checkout) {
        return Ok(Err(held));
    }
    let (edited, in_the_way): (Vec<_>, Vec<_>) =
        users_work(repo, checkout, head, changes)?.into_iter().partition(|path| backlog_files.contains(path));
    Ok(match &*in_the_way {
        [] => Ok(edited),
        paths => {
            Err(format!("landing would touch your uncommitted {}; commit or move that", list_paths(paths)))
        }
    })
}

/// The changed paths at which the index or the working tree differs from HEAD, ignored files included.
fn users_work(repo: &Repo, checkout: &Checkout, head: &Oid, changes: &[Change]) -> Result<BTreeSet<PathBuf>> {
    let touched: BTreeSet<&Path> = changes.iter().map(|change| &*change.path).collect();
    let mut found = BTreeSet::new();
    if touched.is_empty() {
        return Ok(found);
    }
    let committed =
        |path: &Path| repo.entry(head, path).map(|entry| entry.filter(|entry| entry.mode != Mode::Folder));
    let listing = repo
        .git(["ls-files", "-z", "-v", "--stage", "--modified"])
        .folder(&checkout.top)
        .paths(touched.iter().filter(|_| touched.len() <= MOST_PATHSPECS))
        .run()?;
    let mut unlisted = touched.clone();
    let lines = nul_split(&listing).filter_map(|line| listed(line.as_os_str().as_bytes()));
    for (tag, entry, path) in lines.filter(|(.., path)| path.ancestors().any(|part| touched.contains(part))) {
        unlisted.remove(path);
        // Git does not look at a file that is marked as assumed unchanged or outside a sparse checkout.
        let is_hidden = matches!(tag, "h" | "S" | "s");
        let may_differ = if is_hidden { checkout.top.join(path).exists() } else { tag != "H" };
        if may_differ || committed(path)? != Some(entry) {
            found.insert(path.to_owned());
        }
    }
    for path in unlisted {
        found.extend(committed(path)?.map(|_| path.to_owned()));
    }

    for change in changes.iter().filter(|change| change.before.is_none()) {
        let is_file =
            |path: &Path| checkout.top.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        let removed = |path: &Path| path != change.path && touched.contains(path);
        let above = change.path.ancestors().filter(|path| is_file(path) && !removed(path)).map(PathBuf::from);
        // A folder may give way to a file only if the landing itself empties it.
        let walk = ignore::WalkBuilder::new(checkout.top.join(&change.path)).standard_filters(false).build();
        let inside = walk
            .flatten()
            .filter_map(|entry| Some(entry.path().strip_prefix(&checkout.top).ok()?.to_owned()));
        found.extend(above.chain(inside.filter(|path| is_file(path) && !removed(path)).take(1)));
    }
    Ok(found)
}

/// Reads `TAG MODE ID STAGE<tab>PATH`. A modified file is listed a second time, with the tag `C`.
fn listed(line: &[u8]) -> Option<(&str, Entry, &Path)> {
    let tab = memchr::memchr(b'\t', line)?;
    let mut fields = str::from_utf8(&line[..tab]).ok()?.split(' ');
    let (tag, mode, oid) =
        (fields.next()?, Mode::parse(fields.next()?.as_bytes())?, Oid::new(fields.next()?));
    Some((tag, Entry { mode, oid }, OsStr::from_bytes(&line[tab + 1..]).as_ref()))
}
