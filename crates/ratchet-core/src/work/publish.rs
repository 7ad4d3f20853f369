//! Pushes the branch at the end of a run, and opens a pull request, when the user asked for that.

use std::time::Duration;

use super::shop::Shop;
use super::summary::Summary;
use crate::host::Cancel;
use crate::process::{Job, Profile, Sandbox};
use crate::text::{count, one_line};
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Publish {
    Push,
    /// Push first.
    PullRequest,
}

impl Publish {
    pub(super) fn require_possible(self, shop: &Shop) -> Result<()> {
        if shop.project.settings.work.branch.is_none() {
            return Err(Error::invalid("pushing needs a branch of its own").with_hint("add `--branch NAME`"));
        }
        if self == Self::PullRequest && shop.project.host.which("gh").is_none() {
            return Err(Error::invalid("a pull request needs `gh`, which is not on PATH")
                .with_hint("install GitHub's CLI, or use `--push`"));
        }
        remote(shop).map(drop)
    }

    /// Returns the pull request's address. Nothing is published while the branch has nothing new.
    pub(super) fn carry_out(self, shop: &Shop, summary: &Summary, cancel: &Cancel) -> Result<Option<String>> {
        let (project, branch) = (&shop.project, shop.branch().unwrap_or_default());
        if summary.landed == 0 && shop.repo.is_ancestor(&shop.tip()?, &shop.repo.head()?)? {
            return Ok(None);
        }
        let run = |name: &str, job: Job| {
            let finished = Sandbox::unconfined(project).run(
                &job.timeout(TIMEOUT).split_streams(),
                Profile::Standard,
                cancel,
            )?;
            if finished.success() || finished.stderr.contains("already exists") {
                return Ok(finished.output + &finished.stderr);
            }
            let said = one_line(&crate::redact::redact(&finished.stderr), 500);
            Err(Error::invalid(format!("the work is on {branch}, but `{name}` {}: {said}", finished.ending))
                .with_hint("mend that, and run the same command again"))
        };
        // The pre-push hook would run code that an agent wrote, outside the sandbox.
        let push = Job::new("git", &project.root).env("GIT_TERMINAL_PROMPT", "0").args([
            "push",
            "--no-verify",
            "--",
            &remote(shop)?,
        ]);
        run("git push", push.args([format!("refs/heads/{branch}:refs/heads/{branch}")]))?;
        shop.remark(format!("pushed {branch}"))?;
        if self == Self::Push {
            return Ok(None);
        }
        let title = format!("--title=Land {} from the backlog", count(summary.landed, "task"));
        let create = Job::new("gh", &project.root).args([
            "pr",
            "create",
            &format!("--head={branch}"),
            &title,
            "--body-file",
            "-",
        ]);
        let said = run("gh pr create", create.stdin(summary.markdown()))?;
        Ok(said.split_whitespace().find(|word| word.starts_with("https://")).map(str::to_owned))
    }
}

fn remote(shop: &Shop) -> Result<String> {
    let config = shop.repo.config()?;
    let name = config.get("remote.pushdefault").unwrap_or("origin");
    config.get(&format!("remote.{name}.url")).map(|_| name.to_owned()).ok_or_else(|| {
        Error::invalid(format!("there is no remote named {name} to push to"))
            .with_hint(format!("run `git remote add {name} URL`"))
    })
}
