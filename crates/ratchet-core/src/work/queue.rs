//! Lands changes that have passed: stacks them on the tip, checks that very tree, and moves the branch.
//! A batch that fails is halved until the change at fault is alone.

use std::collections::{HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::attempts::{self, Attempt, AttemptState, Failure};
use super::next::BROKEN_CHECK;
use super::shop::Shop;
use super::wanted::{UNWANTED, first_unwanted};
use super::{change, outcome, recovery};
use crate::Result;
use crate::gate::{Standing, Trial};
use crate::git::Rebased;
use crate::host::Cancel;
use crate::landing::{self, Outcome, Plan, Sealed, Tick};
use crate::process::Profile;
use crate::store::Tx;
use crate::text::one_line;
use crate::types::{Oid, Proof, TaskId};

pub(super) const LANDING: &str = "landing";
pub(super) const TASK_TRAILER: &str = "Ratchet-Task";

/// One attempt's part in a landing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Part {
    attempt: i64,
    run: Option<i64>,
    commit: Option<Oid>,
    ticked: Vec<TaskId>,
}

/// Commits on the tip, for the first of the attempts in line.
struct Stack {
    plan: Plan<Vec<Part>>,
    /// The checks of tasks that were judged on another tree than this.
    own_checks: Vec<String>,
}

/// A commit, if one is needed, and the ticks that its tree holds.
type Made = (Option<Oid>, Vec<Tick>);

/// Why an attempt cannot go on the stack.
enum Setback {
    Failed { failure: Failure, reason: String, output: String },
    Blocked(String),
}

pub(super) fn land_batch(shop: &Shop, batch: Vec<Attempt>, cancel: &Cancel) -> Result<()> {
    let mut line = VecDeque::from(batch);
    // So many attempts at the front of the line are known to hold a fault; 0 when none is known.
    let mut suspects: usize = 0;
    // So many of those are likely to be sound, and are tried together next.
    let mut likely_sound = None;
    while !line.is_empty() {
        cancel.check()?;
        let wanted = if suspects == 0 { line.len() } else { suspects.div_ceil(2) };
        let wanted = likely_sound.take().unwrap_or(wanted);
        let before = line.len();
        let stack = stack(shop, &mut line, wanted, cancel)?;
        let size = stack.plan.payload.len();
        if line.len() < before {
            suspects = 0;
        }
        if size == 0 {
            continue;
        }
        let checked = check(shop, &stack, &line[0], cancel)?;
        if let Some(mut unwanted) =
            first_unwanted(shop, line.iter().take(size))?.and_then(|at| line.remove(at))
        {
            shop.project.store.write(|tx| outcome::leave_undecided(tx, &mut unwanted, UNWANTED))?;
            suspects = 0;
            continue;
        }
        let setback = match checked {
            Some(setback) => setback,
            None => match landing::land(&shop.project, &shop.repo, LANDING, stack.plan, record)? {
                Outcome::Landed => {
                    line.drain(..size);
                    suspects = suspects.saturating_sub(size);
                    outcome::pay_ticks(&shop.project)?;
                    continue;
                }
                Outcome::Moved => continue,
                Outcome::Blocked(obstacle) => Setback::Blocked(obstacle),
            },
        };
        if let (0, Setback::Failed { output, .. }) = (suspects, &setback) {
            likely_sound = put_named_last(&mut line.make_contiguous()[..size], output);
        }
        suspects = if size == 1 { 0 } else { size };
        if size == 1 {
            send_back(shop, line.pop_front().expect("it was on the stack"), setback)?;
        }
    }
    Ok(())
}

/// If a failure's output names files of only a few in the batch, puts those last and says how many go before.
fn put_named_last(batch: &mut [Attempt], output: &str) -> Option<usize> {
    let words = output.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let words: HashSet<_> = words.map(|word| word.trim_end_matches('.')).collect();
    let is_named = |attempt: &Attempt| {
        attempt
            .details
            .paths
            .iter()
            .filter_map(|path| path.file_name()?.to_str())
            .any(|name| words.contains(name))
    };
    let named = batch.iter().filter(|attempt| is_named(attempt)).count();
    (1..=batch.len() / 2).contains(&named).then(|| {
        batch.sort_by_key(is_named);
        batch.len() - named
    })
}

/// Stacks up to `wanted` attempts from the front of `line`. Those that cannot be stacked leave it.
fn stack(shop: &Shop, line: &mut VecDeque<Attempt>, wanted: usize, cancel: &Cancel) -> Result<Stack> {
    let tip = shop.tip()?;
    let plan = Plan {
        target: shop.target.clone(),
        from: tip.clone(),
        to: tip,
        ticks: Vec::new(),
        payload: Vec::new(),
    };
    let mut stack = Stack { plan, own_checks: Vec::new() };
    while let Some(attempt) = line.get(stack.plan.payload.len()).filter(|_| stack.plan.payload.len() < wanted)
    {
        let (commit, ticks) = match commit_for(shop, attempt, &stack.plan.to, cancel)? {
            Ok(made) => made,
            // What it clashes with has not landed yet, and may never. It is tried again once that is settled.
            Err(_) if !stack.plan.payload.is_empty() => break,
            Err(setback) => {
                send_back(shop, line.pop_front().expect("it is the first"), setback)?;
                continue;
            }
        };
        let is_rebased =
            attempt.details.candidate.as_ref().is_some_and(|candidate| candidate.base != stack.plan.to);
        if (is_rebased || wanted > 1 || landing::needs_slot(&shop.repo)?)
            && attempt.proof != Some(Proof::Approved)
        {
            stack.own_checks.extend(attempt.details.tasks.iter().filter_map(|claim| claim.check.clone()));
        }
        let ticked = ticks.iter().map(|tick| tick.task.clone()).collect();
        stack.plan.payload.push(Part {
            attempt: attempt.id,
            run: shop.run.or(attempt.run),
            commit: commit.clone(),
            ticked,
        });
        stack.plan.ticks.extend(ticks);
        stack.plan.to = commit.unwrap_or(stack.plan.to);
    }
    Ok(stack)
}

/// The attempt's change and its ticks as one commit on `parent`; none if there is neither.
fn commit_for(
    shop: &Shop,
    attempt: &Attempt,
    parent: &Oid,
    cancel: &Cancel,
) -> Result<Result<Made, Setback>> {
    let repo = &shop.repo;
    let tree = match attempt
        .details
        .candidate
        .as_ref()
        .map(|candidate| repo.rebase(candidate, parent))
        .transpose()?
    {
        None => repo.tree_id(parent)?,
        Some(Rebased::Merged(tree)) => tree,
        Some(Rebased::Conflict(conflict)) => {
            let reason = format!("it {conflict} with work that landed meanwhile");
            return Ok(Err(Setback::Failed { failure: Failure::Conflict, reason, output: conflict.text }));
        }
    };
    // Ticks go in after the rebase, because git takes changes to adjacent lines for a conflict.
    let (tree, ticks) = change::mark(repo, &tree, &attempt.details.tasks, true)?;
    if tree == repo.tree_id(parent)? {
        return Ok(Ok((None, ticks)));
    }
    let trailers: String = attempt.task_ids().map(|id| format!("{TASK_TRAILER}: {id}\n")).collect();
    let proof = attempt.proof.expect("a queued attempt has a proof");
    let message = format!("{}\n\n{trailers}Ratchet-Proof: {proof}\n", one_line(&attempt.title, 200));
    Ok(match shop.seal(&tree, parent, &message, cancel)? {
        Sealed::Commit(commit) => {
            match change::altered_backlog(shop, &attempt.details.tasks, &tree, &commit)? {
                None => Ok((Some(commit), ticks)),
                Some(path) => {
                    let reason = format!("a commit hook changes the tasks in {}", path.display());
                    Err(Setback::Failed { failure: Failure::Gate, reason, output: String::new() })
                }
            }
        }
        Sealed::Refused { reason, output } => Err(Setback::Failed { failure: Failure::Gate, reason, output }),
    })
}

/// Runs the checks on the top of the stack. `first` is the attempt at its bottom, to whom a failure is put.
fn check(
    shop: &Shop,
    Stack { plan, own_checks }: &Stack,
    first: &Attempt,
    cancel: &Cancel,
) -> Result<Option<Setback>> {
    if plan.from == plan.to {
        return Ok(None);
    }
    let divisible = plan.payload.len() > 1;
    let trial =
        Trial { base: &plan.from, commit: &plan.to, own_checks, profile: Profile::Standard, divisible };
    let Standing::Broken { reason, output } =
        shop.with_slot(None, |slot| shop.gate.holds(slot, trial, cancel))?
    else {
        return Ok(None);
    };
    let was_rebased = first.details.candidate.as_ref().is_some_and(|candidate| candidate.base != plan.from);
    // With a quick check, this is the first that the change has seen of the full one.
    let passed_alone = shop.project.settings.quick_check.is_none() && first.proof != Some(Proof::Approved);
    Ok(Some(if was_rebased && passed_alone {
        let reason = format!("together with work that landed meanwhile, {reason}");
        Setback::Failed { failure: Failure::Combination, reason, output }
    } else {
        Setback::Failed { failure: Failure::Gate, reason, output }
    }))
}

fn send_back(shop: &Shop, mut attempt: Attempt, setback: Setback) -> Result<()> {
    attempt.details.hidden_obstacle =
        matches!(setback, Setback::Blocked(_)) && !recovery::has_obstacle(shop, &attempt)?;
    shop.project.store.write(|tx| match setback {
        Setback::Blocked(obstacle) => {
            outcome::wait_for_person(tx, &mut attempt, AttemptState::Blocked, &obstacle)
        }
        Setback::Failed { failure, reason, output } => {
            attempt.save_texts(tx, &attempts::Texts { check_output: output, ..attempt.texts(tx)? })?;
            attempt.proof = None;
            outcome::fail(tx, &mut attempt, failure, &reason, shop.max_attempts())
        }
    })
}

pub(super) fn record(tx: &Tx<'_>, plan: &Plan<Vec<Part>>) -> Result<()> {
    for part in &plan.payload {
        let mut attempt = Attempt { run: part.run, ..attempts::get(tx, part.attempt)? };
        outcome::land(tx, &mut attempt, part.commit.clone(), &part.ticked)?;
    }
    // The check holds on what has landed.
    if plan.from == plan.to { Ok(()) } else { tx.clear_state(BROKEN_CHECK) }
}
