//! Makes the commit that lands: the user's commit hooks see it, inside the sandbox, and it is signed if theirs are.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::Result;
use crate::git::Repo;
use crate::host::Cancel;
use crate::process::{Finished, Job, Profile};
use crate::slot::Slot;
use crate::types::Oid;

const HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];
const HOOK_TIMEOUT: Duration = Duration::from_mins(30);
const FILE_HOOK: &str = r#"git -c core.hooksPath="$HOOKS" hook run --ignore-missing pre-commit"#;
const MESSAGE_HOOKS: &str = r#"file=$(git rev-parse --absolute-git-dir)/COMMIT_EDITMSG; cat >"$file"
    run() { git -c core.hooksPath="$HOOKS" hook run --ignore-missing "$@" >&2; }
    run prepare-commit-msg -- "$file" message && run commit-msg -- "$file" && cat "$file""#;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sealed {
    /// Its tree differs from the one given if a hook rewrote files.
    Commit(Oid),
    Refused {
        reason: String,
        output: String,
    },
}

/// Whether [`seal`] needs a slot, because the repository has commit hooks.
pub fn needs_slot(repo: &Repo) -> Result<bool> {
    Ok(hooks_folder(repo)?.is_some())
}

/// A commit of `tree` on `parent`. `slot` is one that `setup` has prepared; without one no hook runs.
pub fn seal(
    repo: &Repo,
    slot: Option<&mut Slot>,
    tree: &Oid,
    parent: &Oid,
    message: &str,
    cancel: &Cancel,
) -> Result<Sealed> {
    let (mut tree, mut message) = (tree.clone(), message.to_owned());
    if let Some((slot, folder)) = slot.zip(hooks_folder(repo)?) {
        let mut hooks = Hooks { repo, slot, folder, parent, cancel };
        let passed = match hooks.pass_files(&mut tree)? {
            Ok(()) => hooks.pass_message(&mut message)?,
            refused => refused,
        };
        if let Err(refused) = passed {
            return Ok(refused);
        }
    }
    let commit = if repo.signs()? {
        repo.commit_signed(&tree, parent, &message)
    } else {
        repo.commit(&tree, parent, &message)
    };
    commit.map(Sealed::Commit)
}

/// The hooks are those in the user's checkout, so an agent's edit to a tracked hook is not what runs.
fn hooks_folder(repo: &Repo) -> Result<Option<PathBuf>> {
    let folder = match repo.config()?.get("core.hookspath") {
        None => repo.location().common_dir.join("hooks"),
        Some(path) if path.starts_with('~') => {
            repo.git(["config", "--type=path", "core.hooksPath"]).with_users_settings().text()?.into()
        }
        Some(path) => repo.top().join(path),
    };
    let is_hook =
        |name| folder.join(name).metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
    Ok(HOOKS.iter().any(is_hook).then_some(folder))
}

struct Hooks<'a> {
    repo: &'a Repo,
    slot: &'a mut Slot,
    folder: PathBuf,
    parent: &'a Oid,
    cancel: &'a Cancel,
}

impl Hooks<'_> {
    /// A formatter often fails the run in which it rewrites files, and passes the next.
    fn pass_files(&mut self, tree: &mut Oid) -> Result<Result<(), Sealed>> {
        let mut is_last_try = false;
        loop {
            self.slot.switch_with_head(&self.repo.commit(tree, self.parent, "Before hooks")?, self.parent)?;
            let finished = self.run(self.job(FILE_HOOK))?;
            let rewritten = match self.slot.snapshot(self.parent, "After hooks")? {
                Ok(commit) => self.repo.tree_id(&commit)?,
                Err(refusal) => {
                    return Ok(Err(Sealed::Refused { reason: refusal.to_string(), output: finished.output }));
                }
            };
            let is_unchanged = rewritten == self.repo.tree_id(tree)?;
            *tree = rewritten;
            if finished.success() {
                return Ok(Ok(()));
            }
            if is_unchanged || is_last_try {
                return Ok(Err(self.refusal("pre-commit", finished.output)));
            }
            is_last_try = true;
        }
    }

    /// The subject is the task's title, which no agent can mend, so Conventional Commits get a second try.
    fn pass_message(&mut self, message: &mut String) -> Result<Result<(), Sealed>> {
        let mut letters = message.chars();
        let conventional =
            format!("chore: {}{}", letters.next().unwrap_or(' ').to_lowercase(), letters.as_str());
        let mut complaints = Vec::new();
        for proposed in [message.clone(), conventional] {
            let finished = self.run(self.job(MESSAGE_HOOKS).stdin(proposed).split_streams())?;
            if finished.success() {
                *message = finished.output;
                return Ok(Ok(()));
            }
            complaints.push(finished.stderr);
        }
        Ok(Err(self.refusal("commit-msg", complaints.swap_remove(0))))
    }

    fn job(&self, script: &str) -> Job {
        Job::shell(script, self.slot.top())
            .env("HOOKS", &self.folder)
            .readable(&self.folder)
            .timeout(HOOK_TIMEOUT)
    }

    fn run(&mut self, job: Job) -> Result<Finished> {
        self.slot.run(job, Profile::Standard, self.cancel)
    }

    fn refusal(&self, hook: &str, output: String) -> Sealed {
        let denial =
            self.slot.sandbox().denial(&output, Profile::Standard).map(|denial| format!(": {denial}"));
        Sealed::Refused {
            reason: format!("the {hook} hook refuses it{}", denial.unwrap_or_default()),
            output,
        }
    }
}
