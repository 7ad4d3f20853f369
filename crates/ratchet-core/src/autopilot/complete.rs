//! `task_complete`: snapshot the checkout, gate the change in a slot, and tick on a pass. Nothing is committed.

use serde::Serialize;

use super::Autopilot;
use super::handout::{self, Handout, Offer, Terms};
use super::state::{Counter, Limit, State};
use crate::agent::Agent;
use crate::backlog::{self, Mark};
use crate::budget::Meter;
use crate::gate::{Gate, Judgement, Submission, Verdict, review};
use crate::git::{Edit, Repo};
use crate::host::Cancel;
use crate::process::Sandbox;
use crate::redact::redact;
use crate::slot::Slot;
use crate::store::Tx;
use crate::types::{Candidate, LoopKind, Oid, Proof, TaskId};
use crate::work::attempts::{AUTOPILOT, Attempt, AttemptState, Claim, Failure, Texts};
use crate::work::record::{Hold, TaskRecord};
use crate::work::{Board, Status, outcome};
use crate::{Error, Result, text, word_enum};

const LONGEST_OUTPUT: usize = 8000;

word_enum! {
    pub enum Outcome {
        Passed = "passed",
        Failed = "failed",
        /// It failed, and has no attempts left.
        Parked = "parked",
        /// The checks hold, but a person must say that it is done.
        Waiting = "waiting",
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Completion {
    pub task_id: TaskId,
    pub outcome: Outcome,
    pub ticked: bool,
    pub proof: Option<Proof>,
    pub reason: Option<String>,
    /// What the failing check printed.
    pub output: Option<String>,
    /// What the agent is to do now.
    pub advice: String,
    pub stop_reason: Option<Limit>,
    /// After a pass, while the autopilot is on.
    pub next: Option<Offer>,
}

impl Autopilot {
    /// Judges the checkout's change as the named task, or as the one that was handed out.
    pub fn complete(&self, id: Option<&str>, cancel: &Cancel) -> Result<Completion> {
        let project = &self.project;
        let repo = Repo::open(project)?;
        let _one_at_a_time = project.store.lock("autopilot")?;
        let board = Board::load(project)?;
        let handout = self.handout_for(&board, id)?;
        let (terms, id) = (&handout.terms, handout.terms.id());
        let positions = positions_of(&board, terms)?;
        let (limit, run) = State::update(project, |tx, state| {
            Ok((state.begin_iteration(tx, Counter::Complete, Some(terms))?, state.session_id.clone()))
        })?;
        if let Some(limit) = limit {
            return Err(
                Error::limit(limit.describe()).with_hint("tell the user, who can start the autopilot again")
            );
        }

        let submission = submission(&repo, &board, &handout)?;
        // Before the gate, so that a box which the agent ticked does not outlast an outage or a crash.
        for task in positions.iter().map(|&at| board.task(at)).filter(|task| task.mark == Mark::Done) {
            backlog::write_back(project, &task.reference(), false)?;
        }
        let meter = Meter::new(project, LoopKind::Work, format!("{AUTOPILOT}-{run}")).for_subject(id);
        let judgement = self.judge(&repo, &submission, &meter, cancel)?;
        // The checks may have taken long enough for the backlog to change.
        let board = Board::load(project)?;
        let positions = positions_of(&board, terms)?;
        let (outcome, attempt) = State::update(project, |tx, state| {
            let (outcome, attempt) = self.record(tx, &board, &positions, terms, &submission, &judgement)?;
            let base = Some(submission.candidate.base.clone());
            state.handout =
                (outcome == Outcome::Failed).then(|| Handout { base, refused: true, ..handout.clone() });
            (state.under_way, state.idle_blocks) = (None, 0);
            Ok((outcome, attempt))
        })?;
        repo.pin(&format!("{AUTOPILOT}/{}", attempt.id), &submission.candidate.commit)?;
        outcome::pay_ticks(project)?;
        self.completion(outcome, attempt, &judgement)
    }

    /// The terms and base to judge by. A task that was never handed out is judged against HEAD, or
    /// against the base of the one that was.
    fn handout_for(&self, board: &Board, id: Option<&str>) -> Result<Handout> {
        let held = self.state()?.handout;
        let unnamed = || {
            Error::invalid("no task was handed out").with_hint("give a `taskId`, or call `autopilot_predict`")
        };
        let id = id.or(held.as_ref().map(|held| held.terms.id().as_str())).ok_or_else(unnamed)?;
        let at = board.backlog.position(id)?;
        let is_held = held
            .as_ref()
            .is_some_and(|held| held.terms.claims.iter().any(|claim| claim.task.id.as_str() == id));
        let view = board.view(at);
        let refusal = match (view.status, &view.blocked_by) {
            // A box that was ticked since the handout has yet to pass the gate.
            (Status::Open | Status::Done, _) if is_held => return Ok(held.expect("it is held")),
            (Status::Done, _) => "is done already".to_owned(),
            (Status::Open, _) if board.task(at).is_parent => "is done when its subtasks are".to_owned(),
            (Status::Open, Some(earlier)) => format!("comes after {earlier}, which is not done"),
            (Status::Open, None) => {
                let (base, refused) = held.map_or((None, false), |held| (held.base, held.refused));
                return Ok(Handout {
                    terms: Terms::of(&self.project, board, &[at])?,
                    at: self.project.now(),
                    base,
                    refused,
                });
            }
            (status, _) => {
                format!("is {status}: {}", view.reason.as_deref().unwrap_or("`ratchet work` has it"))
            }
        };
        Err(Error::conflict(format!("{id} {refusal}"))
            .with_hint("call `autopilot_predict` for a task that is ready"))
    }

    fn judge(
        &self,
        repo: &Repo,
        submission: &Submission,
        meter: &Meter,
        cancel: &Cancel,
    ) -> Result<Judgement> {
        let project = &self.project;
        let names = project.settings.work.reviewers.as_deref();
        let usual = || Agent::configured(project).ok()?.default_reviewer();
        let reviewers = review::reviewers(project, names, names.is_none().then(usual).flatten())?;
        let mut slot = Slot::acquire(project, repo, &Sandbox::probe(project)?)?;
        Gate::new(project, repo, reviewers).judge(&mut slot, submission, meter, cancel)
    }

    fn record(
        &self,
        tx: &Tx<'_>,
        board: &Board,
        positions: &[usize],
        terms: &Terms,
        submission: &Submission,
        Judgement { verdict, evidence }: &Judgement,
    ) -> Result<(Outcome, Attempt)> {
        let tasks: Vec<_> = positions.iter().map(|&at| board.task(at)).collect();
        let number = TaskRecord::update(tx, terms.named(), |record| record.failures)? + 1;
        let mut attempt = Attempt::begin(tx, &tasks, number, AUTOPILOT)?;
        let as_they_read_now = std::mem::replace(&mut attempt.details.tasks, terms.claims.clone());
        attempt.details.candidate = Some(submission.candidate.clone());
        (attempt.details.unchecked, attempt.details.flaky) = (evidence.unchecked, !evidence.flaky.is_empty());
        let mut texts = Texts {
            prompt: terms.offer().instructions,
            evidence: Some(evidence.clone()),
            ..Texts::default()
        };
        let most = self.project.settings.work.max_attempts.get();
        let asks_the_same =
            |(then, now): (&Claim, &Claim)| then.title == now.title && then.check == now.check;
        let is_reworded = !terms.claims.iter().zip(&as_they_read_now).all(asks_the_same);
        if !matches!(verdict, Verdict::Fail { .. }) {
            // The board shows a wait or an owed tick only for a task as it reads now.
            attempt.details.tasks.clone_from(&as_they_read_now);
        }
        let outcome = match verdict {
            Verdict::Pass(_) if is_reworded => {
                let reason = "it passed as it was handed out, but its title or check has changed since";
                outcome::wait_for_person(tx, &mut attempt, AttemptState::Waiting, reason)?;
                Outcome::Waiting
            }
            Verdict::Pass(proof) => {
                attempt.proof = Some(*proof);
                outcome::land(tx, &mut attempt, None, &[])?;
                Outcome::Passed
            }
            Verdict::NeedsPerson { reason } => {
                outcome::wait_for_person(tx, &mut attempt, AttemptState::Waiting, reason)?;
                Outcome::Waiting
            }
            Verdict::Fail { reason, output } => {
                texts.check_output.clone_from(output);
                let failure = if evidence.empty { Failure::NoChange } else { Failure::Gate };
                outcome::fail(tx, &mut attempt, failure, reason, most)?;
                // Rewording a parked task opens it again, but not when that was done during the attempts.
                for claim in as_they_read_now.iter().filter(|_| number >= most) {
                    TaskRecord::update(tx, claim, |record| {
                        record.hold = Some(Hold::Parked(redact(reason).into_owned()))
                    })?;
                }
                if number >= most { Outcome::Parked } else { Outcome::Failed }
            }
        };
        attempt.save_texts(tx, &texts)?;
        Ok((outcome, attempt))
    }

    fn completion(&self, outcome: Outcome, attempt: Attempt, judgement: &Judgement) -> Result<Completion> {
        let (state, summary, id) = (self.state()?, self.summary()?, attempt.task);
        let stop_reason = state.limit(self.project.now());
        let goes_on = outcome == Outcome::Passed && state.enabled && stop_reason.is_none();
        let next =
            summary.terms.as_ref().filter(|_| goes_on).map(|terms| handout::hand_out(&self.project, terms));
        let is_owed = self.project.store.read(TaskRecord::all)?.contains_key(&id);
        let advice = match outcome {
            Outcome::Passed if is_owed => {
                "It passed, but its source could not be written. See `autopilot_log`.".to_owned()
            }
            Outcome::Passed => "It is ticked. Nothing was committed.".to_owned(),
            Outcome::Failed => "Mend the cause, then call `task_complete` again.".to_owned(),
            Outcome::Parked => {
                format!("Take back your own edits for it. The user can reopen it with `ratchet retry {id}`.")
            }
            Outcome::Waiting => {
                format!("Leave the change as it is. The user, and not you, runs `ratchet approve {id}`.")
            }
        };
        let output = match &judgement.verdict {
            Verdict::Fail { output, .. } => Some(text::clip(&redact(output), LONGEST_OUTPUT).into_owned()),
            _ => None,
        };
        Ok(Completion {
            task_id: id,
            outcome,
            ticked: outcome == Outcome::Passed && !is_owed,
            proof: attempt.proof,
            reason: attempt.reason.map(|reason| redact(&reason).into_owned()),
            output,
            advice,
            stop_reason,
            next: next.transpose()?,
        })
    }
}

/// Where the tasks that were handed out are now. After a change of branch, `T001` may be another spec's.
fn positions_of(board: &Board, terms: &Terms) -> Result<Vec<usize>> {
    let position = |Claim { task, .. }: &Claim| match board.backlog.position(task.id.as_str())? {
        at if *board.task(at).place == task.place => Ok(at),
        _ => Err(Error::conflict(format!("{} of {} is no longer in the backlog", task.id, task.place))
            .with_hint("call `autopilot_predict` for a task that is ready")),
    };
    terms.claims.iter().map(position).collect()
}

/// The checkout's change since the handout, with the backlog's tasks as they were then.
fn submission(repo: &Repo, board: &Board, handout: &Handout) -> Result<Submission> {
    let Terms { claims, body, .. } = &handout.terms;
    let base: Oid = handout.base.clone().map_or_else(|| repo.head(), Ok)?;
    let snapshot = repo.snapshot_checkout()?;
    let backlog_files: Vec<_> =
        board.backlog.files.iter().filter(|path| path.is_relative()).cloned().collect();
    let (mut guarded, mut ticked) = (Vec::new(), Vec::new());
    for path in &backlog_files {
        let Some(changed) = repo.read(&snapshot, path)? else { continue };
        let Some(before) = repo.read(&base, path)? else { continue };
        let mut bytes = backlog::guard(path, &before, &changed);
        guarded.push(Edit::Write(path.clone(), bytes.clone()));
        for claim in claims.iter().filter(|claim| claim.task.place.file() == Some(path)) {
            bytes = backlog::set_mark(path, &bytes, &claim.task.id, true).unwrap_or(bytes);
        }
        ticked.push(Edit::Write(path.clone(), bytes));
    }
    let title = handout.terms.named().title.clone();
    let commit = |edits: &[Edit]| repo.commit(&repo.edit_tree(&snapshot, edits)?, &base, &title);
    let (commit, ticked) = (commit(&guarded)?, commit(&ticked)?);

    Ok(Submission {
        task: handout.terms.id().clone(),
        title,
        body: body.clone(),
        own_check: backlog::all_checks(claims.iter().filter_map(|claim| claim.check.as_deref())),
        candidate: Candidate { base, commit },
        ticked,
        backlog_files,
        last_words: String::new(),
    })
}
