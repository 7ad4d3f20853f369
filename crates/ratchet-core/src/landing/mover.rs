//! The one child process that moves a branch, and with it a checkout's files and index.
//!
//! It holds git's `index.lock` throughout, so that no commit of the user's falls between the branch and the
//! index. It makes that lock as a folder, which git never does. One that a power cut leaves is therefore ours.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Plan;
use crate::git::{Checkout, Repo, copy_index, lingers, nul_joined, outermost};
use crate::store::Lock;
use crate::{Context, Project, Result};

/// With no `ref` only the checkout moves, and with no `dir` only the branch.
const MOVE: &str = r#"alias.ratchet-land=!land() {
    to=$1 from=$2 files=$3 ref=$4 dir=$5 head=$6 status=0
    if test -n "$dir"; then
        mkdir "$dir/index.lock" || exit 75
        trap 'rmdir "$dir/index.lock"' EXIT
        trap 'exit 1' HUP INT TERM
        read -r now <"$dir/HEAD"
        test "$now" = "$head" || exit 75
        test ! -e "$dir/index" || test "$dir/index" -ef "$dir/ratchet-index" ||
            git diff --no-index --quiet --no-ext-diff --no-textconv "$dir/index" "$dir/ratchet-index" || exit 75
        export GIT_INDEX_FILE="$dir/ratchet-index"
    fi
    if test -n "$ref"; then
        git update-ref -m 'ratchet: landed' "$ref" "$to" "$from" || exit
        printf %s "$to" >"$files.moved"
    fi
    test -n "$dir" || exit 0
    test ! -s "$files.paths" || git restore -q --ignore-skip-worktree-bits --source "$to" --staged --worktree \
        --pathspec-from-file "$files.paths" --pathspec-file-nul || status=1
    test ! -s "$files.entries" || git update-index -z --index-info <"$files.entries" || status=1
    test "$GIT_INDEX_FILE" -ef "$dir/index" || mv -f "$GIT_INDEX_FILE" "$dir/index" || exit
    exit $status
}; land"#;
const OVERTAKEN: i32 = 75;
/// The child takes the branch's lock within this long of being started.
const STARTS_WITHIN: Duration = Duration::from_secs(10);

/// A checkout's HEAD and index as they were before it was inspected. The child works on this copy of the
/// index, and does nothing if the user's git has changed either since.
pub(super) struct Draft {
    pub checkout: Checkout,
    head: String,
}

impl Draft {
    /// Only for the holder of the landing lock.
    pub fn of(checkout: Checkout) -> Result<Self> {
        remove_our_index_lock(&checkout);
        let head = fs::read_to_string(checkout.git_dir.join("HEAD")).context(|| "cannot read HEAD")?;
        let draft = Self { checkout, head: head.trim_end().to_owned() };
        draft.remove_files();
        // Git replaces an index and never writes into one, so a second name is as good as a copy.
        let index = draft.checkout.git_dir.join("index");
        fs::hard_link(&index, draft.file())
            .or_else(|_| copy_index(&index, &draft.file()))
            .context(|| "cannot copy git's index")?;
        Ok(draft)
    }

    fn file(&self) -> PathBuf {
        self.checkout.git_dir.join("ratchet-index")
    }

    fn remove_files(&self) {
        let _ = (fs::remove_file(self.file()), fs::remove_file(self.file().with_extension("lock")));
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.remove_files();
    }
}

/// What the child writes in a checkout.
#[derive(Default)]
pub(super) struct Writes {
    /// They get the new commit's version, as files and in the index.
    pub paths: Vec<PathBuf>,
    /// For the index alone, as `update-index --index-info` reads them.
    pub entries: Vec<u8>,
}

/// Starts the child for landings of one kind, with the landing lock held.
pub(super) struct Mover<'a> {
    pub repo: &'a Repo,
    pub kind: &'a str,
    project: &'a Project,
    lock: Lock,
}

impl<'a> Mover<'a> {
    /// The projects of a monorepo share one lock, as they share one index. A child that outlived the last
    /// run holds it until it is done.
    pub fn wait(project: &'a Project, repo: &'a Repo, kind: &'a str) -> Result<Self> {
        let lock = Lock::wait(&repo.location().common_dir.join("ratchet/landing.lock"))?;
        remove_our_index_lock(&repo.checkout());
        Ok(Self { repo, kind, project, lock })
    }

    /// False if the user's git came first, and nothing was changed.
    pub fn run<P>(
        &self,
        plan: &Plan<P>,
        branch: Option<&str>,
        draft: Option<&Draft>,
        writes: &Writes,
    ) -> Result<bool> {
        for (name, bytes) in [("paths", &nul_joined(outermost(&writes.paths))), ("entries", &writes.entries)]
        {
            let file = self.file(name);
            fs::write(&file, bytes).context(|| format!("cannot write {}", file.display()))?;
        }
        let git = self.repo.git(["ratchet-land", plan.to.as_str(), plan.from.as_str()]);
        let git = git
            .args([self.file("")])
            .args([branch.unwrap_or_default()])
            .args(draft.map(|draft| &draft.checkout.git_dir))
            .args(draft.map(|draft| &draft.head))
            .settings([MOVE])
            .env("GIT_LITERAL_PATHSPECS", "1")
            .folder(draft.map_or(self.repo.top(), |draft| &draft.checkout.top))
            .holding(&self.lock);
        let output = git.output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => Ok(true),
            Some(OVERTAKEN) if said.is_empty() || said.contains("File exists") => Ok(false),
            _ => Err(git.failure(&output.stderr)),
        }
    }

    /// Tells a landing that never happened from one that the user has rebased since.
    pub fn has_moved_branch<P>(&self, plan: &Plan<P>) -> bool {
        fs::read_to_string(self.file("moved")).is_ok_and(|receipt| receipt == plan.to.as_str())
    }

    /// For a landing that was cut short. A lock on the branch or on HEAD is that landing's if it was made as
    /// the child started, holds our commit or nothing yet, and is not let go.
    pub fn remove_locks_of<P>(&self, plan: &Plan<P>) -> Result<()> {
        let checkout = self.repo.checkout_of(&plan.target)?.unwrap_or_else(|| self.repo.checkout());
        remove_our_index_lock(&checkout);
        let written = |file: &Path| file.metadata().and_then(|about| about.modified()).ok();
        let Some(start) = written(&self.file("paths")).filter(|_| !self.has_moved_branch(plan)) else {
            return Ok(());
        };
        let is_ours = |lock: &Path| {
            written(lock).is_some_and(|made| (start..start + STARTS_WITHIN).contains(&made))
                && fs::read_to_string(lock).is_ok_and(|held| ["", plan.to.as_str()].contains(&held.trim()))
        };
        let branch = self.repo.location().common_dir.join(plan.target.ref_name() + ".lock");
        for lock in [branch, checkout.git_dir.join("HEAD.lock")] {
            if is_ours(&lock) && lingers(&lock) && is_ours(&lock) {
                fs::remove_file(&lock).context(|| format!("cannot remove {}", lock.display()))?;
            }
        }
        Ok(())
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.project.store.dir().join(self.kind).with_extension(extension)
    }
}

/// Git's own lock is a file, which this leaves alone.
fn remove_our_index_lock(checkout: &Checkout) {
    let _ = fs::remove_dir(checkout.git_dir.join("index.lock"));
}
