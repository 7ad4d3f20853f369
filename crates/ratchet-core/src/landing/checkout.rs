//! Moves the branch, and with it the checkout that has the branch, path by path.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Outcome, Plan};
use crate::git::{Change, Checkout, Git, Mode, Repo, Target, list_paths, nul_joined, nul_split};
use crate::host::crash_point;
use crate::store::Lock;
use crate::{Context, Project, Result, text};

/// Past this many, asking git about the whole tree is cheaper than matching each path.
const MOST_PATHSPECS: usize = 200;

/// Takes the ref, its new and old value, a file of paths, a file of index entries and the receipt.
/// An editor's own
/// `git status` can hold the index for a moment, hence the tries.
const MOVE: &str = r#"alias.ratchet-land=!land() {
    git update-ref -m 'ratchet: landed' "$1" "$2" "$3" || exit
    printf %s "$2" >"$6"
    for try in 1 2 3 4 5; do
        { test ! -s "$4" || git restore -q --ignore-skip-worktree-bits --source "$2" --staged --worktree \
            --pathspec-from-file "$4" --pathspec-file-nul; } &&
        { test ! -s "$5" || git update-index -z --index-info <"$5"; } && exit
        sleep 1
    done
    exit 1
}; land"#;

/// What a landing will write besides the ref.
#[derive(Default)]
pub(super) struct Update {
    checkout: Option<Checkout>,
    /// Paths on which the user has no work.
    plain: Vec<PathBuf>,
    /// Backlog files with the user's edits, and the entries that the index gets for them.
    edited: Vec<PathBuf>,
    index_entries: Vec<u8>,
}

impl Update {
    /// The inner error says what is in the way.
    pub fn work_out<P>(repo: &Repo, plan: &Plan<P>) -> Result<Result<Self, String>> {
        if plan.from == plan.to {
            return Ok(Ok(Self::default()));
        }
        let Some(checkout) = repo.checkout_of(&plan.target)? else {
            return Ok(without_checkout(&plan.target).map_or_else(|| Ok(Self::default()), Err));
        };
        let changes = repo.changes(&plan.from, &plan.to)?;
        let edited = match inspect(repo, &checkout, &changes, &plan.ticked_files())? {
            Ok(edited) => edited,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let mut index_entries = Vec::new();
        for path in &edited {
            let working = fs::read(checkout.top.join(path))
                .ok()
                .map(|bytes| plan.joined(repo, path, bytes))
                .transpose()?;
            let (Some(Some(_)), Some(entry)) = (working, index_entry(repo, &checkout, plan, path)?) else {
                return Ok(Err(format!(
                    "your edits to {} cannot be joined with this change; commit them",
                    path.display()
                )));
            };
            index_entries.extend(entry);
        }
        let plain =
            changes.into_iter().map(|change| change.path).filter(|path| !edited.contains(path)).collect();
        Ok(Ok(Self { checkout: Some(checkout), plain, edited, index_entries }))
    }

    pub fn carry_out<P>(
        &self,
        project: &Project,
        repo: &Repo,
        plan: &Plan<P>,
        kind: &str,
        lock: &Lock,
    ) -> Result<Outcome> {
        if plan.from == plan.to {
            return Ok(Outcome::Landed);
        }
        let lists = [
            ("landing-paths", &nul_joined(outermost(&self.plain))),
            ("landing-entries", &self.index_entries),
        ]
        .map(|(name, bytes)| {
            let file = project.store.dir().join(name);
            fs::write(&file, bytes).context(|| format!("cannot write {}", file.display())).map(|()| file)
        });
        let git = repo.git(["ratchet-land", &plan.target.ref_name(), plan.to.as_str(), plan.from.as_str()]);
        let git = git
            .args(lists.into_iter().collect::<Result<Vec<_>>>()?)
            .args([receipt(project, kind)])
            .settings([MOVE])
            .env("GIT_LITERAL_PATHSPECS", "1");
        let moved = git
            .folder(self.checkout.as_ref().map_or(repo.top(), |checkout| &checkout.top))
            .holding(lock)
            .run();
        if let Err(error) = moved {
            let tip = repo.tip(&plan.target)?;
            return if tip == plan.from || repo.is_ancestor(&plan.to, &tip)? {
                Err(error)
            } else {
                Ok(Outcome::Moved)
            };
        }
        crash_point(&format!("{kind}.moved"));
        if let Some(checkout) = &self.checkout {
            self.edited.iter().try_for_each(|path| tick_working_file(repo, checkout, plan, path))?;
        }
        Ok(Outcome::Landed)
    }
}

/// A branch can move while it is checked out nowhere. A HEAD that is no longer detached is another branch.
pub(super) fn without_checkout(target: &Target) -> Option<String> {
    (*target == Target::Detached)
        .then(|| "HEAD was detached when the run began, and is on a branch now; start ratchet again".into())
}

/// A file that names the commit to which a landing of `kind` last moved its branch. It tells a landing that
/// never happened from one that the user has rebased since.
pub(super) fn receipt(project: &Project, kind: &str) -> PathBuf {
    project.store.dir().join(format!("{kind}.moved"))
}

/// Finds the user's work among `changes`. Gives those of `backlog_files` that have some, or what is in the way.
pub(super) fn inspect(
    repo: &Repo,
    checkout: &Checkout,
    changes: &[Change],
    backlog_files: &[PathBuf],
) -> Result<Result<Vec<PathBuf>, String>> {
    if let Some(operation) = checkout.operation() {
        return Ok(Err(format!("a {operation} is in progress in your checkout; finish or abort it")));
    }
    let index_lock = checkout.git_dir.join("index.lock");
    let stays = |_| index_lock.exists().then(|| std::thread::sleep(Duration::from_millis(50))).is_some();
    if (0..40).all(stays) {
        return Ok(Err(format!(
            "another git holds {}; if none is running, remove that file",
            index_lock.display()
        )));
    }
    let (edited, in_the_way): (Vec<_>, Vec<_>) =
        users_work(repo, checkout, changes)?.into_iter().partition(|path| backlog_files.contains(path));
    Ok(match &*in_the_way {
        [] => Ok(edited),
        paths => {
            Err(format!("landing would touch your uncommitted {}; commit or move that", list_paths(paths)))
        }
    })
}

/// The changed paths at which the index or the working tree differs from HEAD, ignored files included.
fn users_work(repo: &Repo, checkout: &Checkout, changes: &[Change]) -> Result<BTreeSet<PathBuf>> {
    let touched: BTreeSet<&Path> = changes.iter().map(|change| &*change.path).collect();
    let mut found = BTreeSet::new();
    if touched.is_empty() {
        return Ok(found);
    }
    let wanted = || touched.iter().filter(|_| touched.len() <= MOST_PATHSPECS);
    let status =
        ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"];
    let listing =
        in_checkout(repo, checkout, &status).env("GIT_OPTIONAL_LOCKS", "0").paths(wanted()).run()?;
    // Status does not look at a file that is marked as assumed unchanged or outside a sparse checkout.
    let marks = in_checkout(repo, checkout, &["ls-files", "-z", "-v"]).paths(wanted()).run()?;
    let records = |listing, skip: usize| {
        nul_split(listing).map(move |line| line.as_os_str().as_encoded_bytes().split_at(skip))
    };
    let hidden = records(&marks, 2).filter(|(tag, _)| *tag != b"H ").flat_map(|(_, path)| nul_split(path));
    let reported = records(&listing, 3).flat_map(|(_, path)| nul_split(path));
    let listed = reported.chain(hidden.filter(|path| checkout.top.join(path).exists()));
    found
        .extend(listed.filter(|path| path.ancestors().any(|part| touched.contains(part))).map(PathBuf::from));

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

/// The staged version of a backlog file with the landing's change, as `update-index --index-info` reads it.
fn index_entry<P>(repo: &Repo, checkout: &Checkout, plan: &Plan<P>, path: &Path) -> Result<Option<Vec<u8>>> {
    let mut staged = std::ffi::OsString::from(":0:");
    staged.push(path);
    let Ok(bytes) = in_checkout(repo, checkout, &["cat-file", "blob"]).args([staged]).run() else {
        return Ok(None);
    };
    let Some(joined) = plan.joined(repo, path, bytes)? else { return Ok(None) };
    let mode = repo.entry(&plan.to, path)?.map_or(Mode::File, |entry| entry.mode).octal();
    Ok(Some([format!("{mode} {}\t", repo.write_blob(&joined)?).into_bytes(), nul_joined([path])].concat()))
}

/// Reads the file at the last moment, so that what the user has just saved is kept.
fn tick_working_file<P>(repo: &Repo, checkout: &Checkout, plan: &Plan<P>, path: &Path) -> Result<()> {
    let file = checkout.top.join(path);
    let Ok(bytes) = fs::read(&file) else { return Ok(()) };
    let joined = plan.joined(repo, path, bytes.clone())?.filter(|joined| *joined != bytes);
    joined.map_or(Ok(()), |joined| text::write_atomically(&file, &joined))
}

/// Brings the checkout up to a branch that has moved: the paths that are still as they were, and the ticks.
pub(super) fn roll_forward<P>(repo: &Repo, plan: &Plan<P>, lock: &Lock) -> Result<()> {
    let Some(checkout) = repo.checkout_of(&plan.target)?.filter(|checkout| checkout.operation().is_none())
    else {
        return Ok(());
    };
    let tip = repo.tip(&plan.target)?;
    let differing = |how: &[&str]| {
        let diff = ["diff", "--name-only", "-z", "--no-renames", plan.from.as_str()];
        in_checkout(repo, &checkout, &diff).args(how).args(["--"]).run()
    };
    let (staged, working) = (differing(&["--cached"])?, differing(&[])?);
    let [staged, working] = [&staged, &working].map(|listing| nul_split(listing).collect::<BTreeSet<_>>());
    // A path that a later commit changed again was brought up by whoever made that commit.
    let overtaken: BTreeSet<_> =
        repo.changes(&plan.to, &tip)?.into_iter().map(|change| change.path).collect();
    let mut behind = repo.changes(&plan.from, &plan.to)?;
    behind.retain(|change| !staged.contains(&*change.path) && !overtaken.contains(&change.path));
    let is_untouched = |change: &&Change| match change.before {
        Some(_) => !working.contains(&*change.path),
        None => checkout.top.join(&change.path).symlink_metadata().is_err(),
    };
    let untouched: Vec<_> = behind.iter().filter(is_untouched).map(|change| &change.path).collect();
    let all: Vec<_> = behind.iter().map(|change| &change.path).collect();
    for (paths, place) in [(untouched, "--worktree"), (all, "--staged")] {
        for paths in outermost(paths).chunks(MOST_PATHSPECS) {
            let restore =
                ["restore", "-q", "--ignore-skip-worktree-bits", "--source", plan.to.as_str(), place];
            in_checkout(repo, &checkout, &restore).paths(paths).holding(lock).run()?;
        }
    }
    for path in &plan.ticked_files() {
        if let Some(entry) = index_entry(repo, &checkout, plan, path)? {
            in_checkout(repo, &checkout, &["update-index", "-z", "--index-info"]).input(entry).run()?;
        }
        tick_working_file(repo, &checkout, plan, path)?;
    }
    Ok(())
}

/// When a file takes a folder's place, git refuses to be given both it and a path inside it.
fn outermost<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<&'a Path> {
    let all: BTreeSet<_> = paths.into_iter().map(PathBuf::as_path).collect();
    all.iter().copied().filter(|path| !path.ancestors().skip(1).any(|folder| all.contains(folder))).collect()
}

fn in_checkout<'a>(repo: &'a Repo, checkout: &'a Checkout, args: &[&str]) -> Git<'a> {
    repo.git(args).folder(&checkout.top)
}
