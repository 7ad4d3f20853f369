//! One attempt at a task: the agent proposes a change in a slot, and the gate judges it there.

use std::sync::Arc;

use super::attempts::{self, Attempt, AttemptState, Failure, Texts};
use super::board::Board;
use super::lesson::Debt;
use super::proposal::Proposal;
use super::record::TaskRecord;
use super::shop::Shop;
use super::{change, outcome, prompt};
use crate::agent::{Agent, Mishap};
use crate::backlog::{self, Backlog, Task};
use crate::gate::{Submission, Verdict};
use crate::host::{Cancel, crash_point};
use crate::slot::Slot;
use crate::store::Tx;
use crate::{Error, Result, text};

pub(super) struct Assignment {
    pub attempt: Attempt,
    pub backlog: Arc<Backlog>,
    positions: Vec<usize>,
    pub record: TaskRecord,
    pub texts: Texts,
}

impl Assignment {
    pub fn new(attempt: Attempt, board: &Board, positions: Vec<usize>) -> Self {
        let record = positions.last().and_then(|&at| board.record(at)).cloned().unwrap_or_default();
        Self { attempt, backlog: Arc::clone(&board.backlog), positions, record, texts: Texts::default() }
    }

    pub fn tasks(&self) -> Vec<&Task> {
        self.positions.iter().map(|&at| &self.backlog.tasks[at]).collect()
    }

    /// Stores the texts, and with them whatever `change` does to the attempt.
    fn save(&mut self, shop: &Shop, change: impl FnOnce(&Tx<'_>, &mut Attempt) -> Result<()>) -> Result<()> {
        self.attempt.run = shop.run;
        shop.project
            .store
            .write(|tx| self.attempt.save_texts(tx, &self.texts).and_then(|()| change(tx, &mut self.attempt)))
    }

    fn fail(&mut self, shop: &Shop, failure: Failure, reason: &str) -> Result<()> {
        self.save(shop, |tx, attempt| outcome::fail(tx, attempt, failure, reason, shop.max_attempts()))
    }
}

/// With no agent, judges a change that was proposed before. `agent_ended` hears how the agent's
/// provider fared, as soon as that is known; the result is how the gate's did.
pub(super) fn work(
    shop: &Shop,
    mut job: Assignment,
    agent: Option<&Agent>,
    agent_ended: impl FnOnce(Result<()>),
    cancel: &Cancel,
) -> Result<()> {
    let store = &shop.project.store;
    let last = job.record.last_attempt.and_then(|id| store.read(|db| attempts::get(db, id)).ok());
    let familiar = last.as_ref().and_then(|last| Some(last.details.conversation.as_ref()?.folder.clone()));
    let debt = last.as_ref().and_then(|last| Debt::after(last, job.attempt.id));
    let worked = shop.with_slot(familiar.as_deref(), |slot| {
        let mut mishap = None;
        match agent {
            None => job.texts = store.read(|db| job.attempt.texts(db))?,
            Some(agent) => match Proposal::make(shop, slot, &mut job, agent, last.as_ref(), cancel)? {
                Proposal::Made(trouble) => {
                    agent_ended(Ok(()));
                    mishap = trouble;
                    job.attempt.state = AttemptState::Proposed;
                    job.save(shop, |tx, attempt| attempt.save(tx))?;
                    crash_point("work.proposed");
                }
                Proposal::Refused(failure, reason) => {
                    agent_ended(Ok(()));
                    return job.fail(shop, failure, &reason);
                }
                Proposal::CutShort(error) => {
                    let reason = error.to_string();
                    agent_ended(Err(error));
                    return job.save(shop, |tx, attempt| outcome::leave_undecided(tx, attempt, &reason));
                }
            },
        }
        judge(shop, slot, &mut job, mishap, debt, cancel)
    });
    match &worked {
        Err(error) if job.attempt.state == AttemptState::Running => {
            job.save(shop, |tx, attempt| outcome::leave_undecided(tx, attempt, &error.to_string()))?;
        }
        Ok(())
            if job.attempt.state == AttemptState::Queued
                && let Some(debt) = debt =>
        {
            debt.pay(shop, cancel)?
        }
        _ => {}
    }
    worked
}

fn judge(
    shop: &Shop,
    slot: &mut Slot,
    job: &mut Assignment,
    mishap: Option<Mishap>,
    debt: Option<Debt>,
    cancel: &Cancel,
) -> Result<()> {
    let (attempt, repo) = (&job.attempt, &shop.repo);
    let candidate =
        attempt.details.candidate.clone().ok_or_else(|| Error::system("a proposed attempt has no change"))?;
    let ticked = change::mark(repo, &candidate.commit, &attempt.details.tasks, true)?.0;
    let join = |part: &dyn Fn(&Task) -> String, between| {
        job.tasks().into_iter().map(part).collect::<Vec<_>>().join(between)
    };
    let submission = Submission {
        task: attempt.task.clone(),
        title: join(&|task| task.title.to_string(), "; then "),
        body: join(&|task| prompt::body(&job.backlog, task), "\n\n"),
        own_check: backlog::all_checks(
            attempt.details.tasks.iter().filter_map(|claim| claim.check.as_deref()),
        ),
        ticked: repo.commit(&ticked, &candidate.base, &attempt.title)?,
        candidate,
        backlog_files: job.backlog.files.clone(),
        last_words: job.texts.agent_words.clone(),
    };
    let judgement = shop.gate.judge(slot, &submission, &shop.meter.for_subject(&attempt.task), cancel)?;
    crash_point("work.judged");

    let evidence = job.texts.evidence.insert(judgement.evidence);
    (job.attempt.details.unchecked, job.attempt.details.flaky) =
        (evidence.unchecked, !evidence.flaky.is_empty());
    let is_empty = evidence.empty;
    match judgement.verdict {
        Verdict::Pass(proof) => job.save(shop, |tx, attempt| {
            (attempt.state, attempt.proof, attempt.ended) = (AttemptState::Queued, Some(proof), Some(tx.now));
            attempt.save(tx)?;
            debt.map_or(Ok(()), |debt| debt.record(tx))
        }),
        Verdict::NeedsPerson { reason } if mishap.is_none() => job
            .save(shop, |tx, attempt| outcome::wait_for_person(tx, attempt, AttemptState::Waiting, &reason)),
        // Work that its own agent did not finish is not worth a person's time yet.
        Verdict::NeedsPerson { .. } => {
            job.fail(shop, Failure::Agent, &mishap.map(|mishap| mishap.to_string()).unwrap_or_default())
        }
        Verdict::Fail { reason, output } => {
            job.texts.check_output = output;
            let (failure, reason) = match (mishap, prompt::question(&job.texts.agent_words)) {
                (Some(mishap), _) => (Failure::Agent, format!("{mishap}, and {reason}")),
                (None, Some(question)) if is_empty => {
                    (Failure::NoChange, format!("the agent asks: {}", text::one_line(question, 500)))
                }
                (None, _) => (if is_empty { Failure::NoChange } else { Failure::Gate }, reason),
            };
            job.fail(shop, failure, &reason)
        }
    }
}
