//! Briefs an agent, runs it in a slot, and turns what it leaves there into a candidate.

use std::time::Duration;

use super::attempts::{Attempt, Conversation, Failure};
use super::next::BROKEN_CHECK;
use super::prompt::{self, Briefing};
use super::shop::Shop;
use super::worker::Assignment;
use super::{cache, change};
use crate::agent::{Agent, Mishap, Request, Session};
use crate::git::Rebased;
use crate::host::Cancel;
use crate::slot::Slot;
use crate::types::{Candidate, Oid};
use crate::{Error, Result, backlog, memory};

/// An agent that runs the project's check a few times must not be taken for hung.
const CHECKS_PER_ATTEMPT: u32 = 6;
const CHECKS_PER_SILENCE: u32 = 2;

pub(super) enum Proposal {
    /// The attempt has a candidate. The gate judges it even if its agent came to grief.
    Made(Option<Mishap>),
    Refused(Failure, String),
    /// By an outage, a limit or a stop. What the agent had done is the attempt's candidate.
    CutShort(Error),
}

/// Where an attempt starts, given the one before it.
struct Start {
    commit: Oid,
    session: Option<Session>,
    feedback: String,
    failure: Option<String>,
}

impl Proposal {
    pub fn make(
        shop: &Shop,
        slot: &mut Slot,
        job: &mut Assignment,
        agent: &Agent,
        last: Option<&Attempt>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (project, base) = (&shop.project, shop.tip()?);
        let start = Start::after(shop, slot, agent, last, &base)?;
        let checks = shop.set_up(slot, &base, cancel)?;
        if start.commit != base {
            slot.switch_with_head(&start.commit, &base)?;
        }
        let standing = prompt::standing(
            checks.quick_check.as_deref().or(checks.check.as_ref().map(|check| &*check.command)),
        );
        let broken_check: Option<String> = project.store.state(BROKEN_CHECK)?;
        let check_time = shop.gate.check_duration().unwrap_or(Duration::ZERO);
        let tasks: Vec<_> = job.tasks().into_iter().cloned().collect();
        // Of tasks that land together, only the last is left once the change is carried over.
        let steps = &tasks[if start.commit == base { 0 } else { tasks.len() - 1 }..];
        let (mut before, mut mishap) = (start.commit.clone(), None);

        for task in steps {
            let is_last = task.id == job.attempt.task;
            let resume = start.session.as_ref().filter(|_| is_last);
            let words = format!("{}\n{}", task.title, prompt::body(&job.backlog, task));
            let recalled = memory::recall(project, &words, project.settings.learn.recall_tokens)?;
            let briefing = Briefing {
                backlog: &job.backlog,
                task,
                context_files: &backlog::context_files(project, task),
                note: job.record.note.as_deref(),
                instincts: &recalled.render(),
                broken_check: broken_check.as_deref(),
            };
            let told = match resume {
                Some(_) => start.feedback.clone() + &briefing.owners_note(),
                None => [briefing.render(), start.feedback.clone()].join("\n").trim_end().to_owned() + "\n",
            };
            let request = Request {
                place: &slot.lend_to_agent()?,
                task_id: task.id.as_str(),
                title: &task.title,
                standing: if resume.is_some() { "" } else { &standing },
                prompt: &told,
                task: &words,
                failure: start.failure.as_deref(),
                resume,
                timeout: project.settings.work.attempt_timeout.0.max(check_time * CHECKS_PER_ATTEMPT),
                silence: project.settings.work.silence_timeout.0.max(check_time * CHECKS_PER_SILENCE),
                output: Some(&job.attempt.output_file(project)),
            };
            job.texts.prompt += &request.whole_prompt();
            job.attempt.details.instincts.extend(recalled.ids());
            project.store.write(|tx| job.attempt.save_texts(tx, &job.texts))?;

            let ran = agent.run(&request, &shop.meter.for_subject(&task.id), cancel);
            let snapshot = slot.snapshot(&base, &job.attempt.title)?;
            if let Ok(commit) = &snapshot {
                keep(shop, job, Candidate { base: base.clone(), commit: commit.clone() })?;
            }
            let details = &mut job.attempt.details;
            let report = match ran {
                Ok(report) => report,
                Err(error) => {
                    details.unfinished = is_last;
                    return Ok(Self::CutShort(error));
                }
            };
            details.tokens += report.charge.tokens;
            details.cost_usd = report.charge.usd.map(|usd| usd + details.cost_usd.unwrap_or(0.0));
            details.unfinished = is_last && matches!(report.mishap, Some(Mishap::CutOff(_)));
            let folder = slot.dir().to_owned();
            details.conversation =
                report.session.filter(|_| is_last).map(|session| Conversation { session, folder });
            (job.texts.agent_words, mishap) = (report.words, report.mishap);
            let commit = match snapshot {
                Ok(commit) => commit,
                Err(refusal) => return Ok(Self::Refused(Failure::Gate, refusal.to_string())),
            };
            let is_idle = shop.repo.tree_id(&commit)? == shop.repo.tree_id(&before)?;
            match &mishap {
                Some(mishap) if is_idle => return Ok(Self::Refused(Failure::Agent, mishap.to_string())),
                None if is_idle && !is_last => {
                    return Ok(Self::Refused(
                        Failure::NoChange,
                        format!("no test was written for {}", task.id),
                    ));
                }
                _ => before = commit,
            }
        }
        Ok(Self::Made(mishap))
    }
}

fn keep(shop: &Shop, job: &mut Assignment, candidate: Candidate) -> Result<()> {
    let (candidate, follow_ups) = change::guard_backlog(shop, &job.backlog, &candidate)?;
    shop.repo.pin(&job.attempt.pin(), &candidate.commit)?;
    let changes = shop.repo.changes(&candidate.base, &candidate.commit)?;
    let details = &mut job.attempt.details;
    details.paths = changes.into_iter().map(|change| change.path).take(super::attempts::MOST_PATHS).collect();
    (details.candidate, details.follow_ups) = (Some(candidate), follow_ups);
    Ok(())
}

impl Start {
    fn after(shop: &Shop, slot: &Slot, agent: &Agent, last: Option<&Attempt>, base: &Oid) -> Result<Self> {
        let (repo, now) = (&shop.repo, shop.project.now());
        let Some(last) = last else {
            return Ok(Self { commit: base.clone(), session: None, feedback: String::new(), failure: None });
        };
        let is_warm = |Conversation { session, folder }: &&Conversation| {
            folder == slot.dir()
                && last.agent == agent.name()
                && cache::worth_resuming(session.cache_lifetime, session.last_request, session.context, now)
        };
        let session = last.details.conversation.as_ref().filter(is_warm).map(|found| found.session.clone());
        let builds_on_it =
            session.is_some() || last.details.unfinished || last.failure == Some(Failure::Combination);
        // Git may have pruned a very old change.
        let change = last.details.candidate.as_ref().filter(|change| repo.tree_id(&change.commit).is_ok());
        let carried =
            match change.filter(|_| builds_on_it).map(|change| repo.rebase(change, base)).transpose()? {
                Some(Rebased::Merged(tree)) => Some(repo.commit(&tree, base, &last.title)?),
                _ => None,
            };
        let diff = change
            .filter(|_| carried.is_none())
            .map(|change| repo.diff(&change.base, &change.commit))
            .transpose()?;
        let dropped = diff.as_deref().or(carried.is_none().then_some(""));
        let texts = shop.project.store.read(|db| last.texts(db))?;
        Ok(Self {
            commit: carried.unwrap_or_else(|| base.clone()),
            session,
            feedback: prompt::feedback(last, &texts, dropped),
            failure: Some(texts.check_output).filter(|output| !output.is_empty()),
        })
    }
}
