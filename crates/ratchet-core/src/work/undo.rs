//! Takes a landed task back with a new commit, and parks it.

use std::path::PathBuf;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::attempts::{self, Attempt, AttemptState};
use super::change;
use super::events::WorkEvent;
use super::queue::TASK_TRAILER;
use super::record::{Hold, TaskRecord};
use super::shop::Shop;
use crate::backlog::TaskRef;
use crate::git::{Rebased, Repo};
use crate::host::Cancel;
use crate::landing::{self, Outcome, Plan, Sealed};
use crate::store::{self, Tx};
use crate::types::{Answer, Oid, TaskId};
use crate::{Context, Error, ErrorKind, Project, Result, backlog};

const UNDO: &str = "undo";
/// Undone tasks whose sources, which are outside git, have not been told yet.
const UNTICKS_OWED: &str = "undo.unticks_owed";

#[derive(Serialize, Deserialize)]
struct Undoing {
    attempt: i64,
}

/// `wanted` names one of the task's attempts; otherwise it is the last that landed.
pub fn undo(project: &Project, id: &str, wanted: Option<i64>, cancel: &Cancel) -> Result<Answer> {
    let landed = || -> Result<Attempt> {
        let all = project.store.read(|db| attempts::of_task(db, &TaskId::new(id)))?;
        let is_meant = |attempt: &Attempt| {
            attempt.state == AttemptState::Landed && wanted.is_none_or(|id| id == attempt.id)
        };
        all.into_iter().rfind(is_meant).ok_or_else(|| {
            let name = wanted.map_or(id.to_owned(), |attempt| format!("attempt-{attempt}"));
            Error::not_found(format!("ratchet has no landing of `{name}` to undo"))
                .with_hint("`ratchet log` shows what landed")
        })
    };
    let repo = Repo::open(project)?;
    recover(project, &repo)?;
    // Where it landed, unless the user has merged it into the branch that they are on.
    let Attempt { landed: commit, details, .. } = landed()?;
    let is_here = commit.map_or(Ok(true), |commit| repo.is_ancestor(&commit, &repo.head()?))?;
    let exists =
        |branch: &String| repo.resolve(&format!("refs/heads/{branch}")).is_ok_and(|tip| tip.is_some());
    let branch = details.branch.filter(|branch| !is_here && exists(branch));
    let project = &project.clone().with_settings(|settings| settings.work.branch = branch);
    let shop = Shop::open(project)?;
    loop {
        let plan = plan(&shop, &landed()?, cancel)?;
        let commit = (plan.to != plan.from).then(|| plan.to.clone());
        match landing::land(project, &shop.repo, UNDO, plan, record)? {
            Outcome::Moved => continue,
            Outcome::Blocked(obstacle) => return Err(Error::conflict(obstacle)),
            Outcome::Landed => pay_unticks(project)?,
        }
        let how = commit.map_or_else(
            || "unticked".to_owned(),
            |commit| format!("reverted on {} by {}", shop.target, commit.short()),
        );
        return Ok(Answer::ok(format!(
            "{id} is {how}, and parked. `ratchet retry {id} --note TEXT` tries it again."
        )));
    }
}

fn plan(shop: &Shop, attempt: &Attempt, cancel: &Cancel) -> Result<Plan<Undoing>> {
    let (repo, tip, id) = (&shop.repo, shop.tip()?, &attempt.task);
    let backlog_files: Vec<_> =
        attempt.details.tasks.iter().filter_map(|claim| claim.task.place.file().map(PathBuf::from)).collect();
    let commit = attempt.landed.as_ref().map(|commit| find(shop, commit, &tip, id)).transpose()?;
    let tree = match commit
        .as_ref()
        .map(|commit| landing::revert(repo, commit, &tip, &backlog_files))
        .transpose()?
    {
        None => tip.clone(),
        Some(Rebased::Merged(tree)) => tree,
        Some(Rebased::Conflict(conflict)) => {
            let hint = format!(
                "undo the later tasks first, or run `git revert {}` and settle it by hand",
                commit.as_ref().map_or("", Oid::short)
            );
            return Err(Error::conflict(format!("undoing {id} {conflict} with later work")).with_hint(hint));
        }
    };
    let (tree, ticks) = change::mark(repo, &tree, &attempt.details.tasks, false)?;
    let reverts = commit.map(|commit| format!("This reverts commit {commit}.\n\n")).unwrap_or_default();
    let message =
        format!("Revert \"{}\"\n\n{reverts}Ratchet-Undo: {id}\n", crate::text::one_line(&attempt.title, 200));
    let to =
        match (tree != repo.tree_id(&tip)?).then(|| shop.seal(&tree, &tip, &message, cancel)).transpose()? {
            None => tip.clone(),
            Some(Sealed::Commit(commit)) => commit,
            Some(Sealed::Refused { reason, output }) => {
                return Err(Error::conflict(format!("{id} cannot be undone: {reason}")).with_hint(output));
            }
        };
    Ok(Plan { target: shop.target.clone(), from: tip, to, ticks, payload: Undoing { attempt: attempt.id } })
}

/// The landed commit, or the one that it became when the user rebased.
fn find(shop: &Shop, landed: &Oid, tip: &Oid, id: &TaskId) -> Result<Oid> {
    if shop.repo.is_ancestor(landed, tip)? {
        return Ok(landed.clone());
    }
    shop.repo.find_by_trailer(tip, TASK_TRAILER, id.as_str())?.ok_or_else(|| {
        Error::conflict(format!("the commit of {id} is no longer on {}", shop.target))
            .with_hint("revert it by hand where it is")
    })
}

/// Finishes an undo that was cut short. A source that cannot be reached is tried again the next time.
pub(super) fn recover(project: &Project, repo: &Repo) -> Result<()> {
    landing::recover(project, repo, UNDO, record)?;
    pay_unticks(project).or_else(|error| project.store.emit(&WorkEvent::Remark { text: error.to_string() }))
}

fn pay_unticks(project: &Project) -> Result<()> {
    for task in project.store.read(unticks_owed)? {
        let attempts = project.store.read(|db| attempts::of_task(db, &task.id))?;
        let is_still_undone = attempts
            .iter()
            .rfind(|attempt| matches!(attempt.state, AttemptState::Landed | AttemptState::Undone))
            .is_none_or(|attempt| attempt.state == AttemptState::Undone);
        if is_still_undone
            && let Err(error) = backlog::write_back(project, &task, false)
            && *error.kind() != ErrorKind::NotFound
        {
            return Err(error)
                .context(|| format!("{} is undone, but still ticked in {}", task.id, task.place));
        }
        project.store.write(|tx| {
            let rest: Vec<_> = unticks_owed(tx)?.into_iter().filter(|other| *other != task).collect();
            tx.set_state(UNTICKS_OWED, &rest)
        })?;
    }
    Ok(())
}

fn unticks_owed(db: &Connection) -> Result<Vec<TaskRef>> {
    Ok(store::state(db, UNTICKS_OWED)?.unwrap_or_default())
}

fn record(tx: &Tx<'_>, plan: &Plan<Undoing>) -> Result<()> {
    let attempt = Attempt { state: AttemptState::Undone, ..attempts::get(tx, plan.payload.attempt)? };
    attempt.save(tx)?;
    let mut owed = unticks_owed(tx)?;
    for claim in &attempt.details.tasks {
        if plan.ticks.iter().all(|tick| tick.task != claim.task.id) {
            owed.push(claim.task.clone());
        }
        TaskRecord::update(tx, claim, |record| {
            record.hold = Some(Hold::Parked("a person undid it".to_owned()))
        })?;
        tx.emit(&WorkEvent::TaskUndone {
            task: claim.task.id.clone(),
            commit: (plan.to != plan.from).then(|| plan.to.clone()),
        })?;
    }
    tx.set_state(UNTICKS_OWED, &owed)
}
