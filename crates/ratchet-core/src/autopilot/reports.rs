//! What the autopilot can tell: its log, its progress, and the record of past attempts.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::Autopilot;
use super::events::AutopilotEvent;
use super::summary::{Share, Summary};
use super::tasks::Listed;
use crate::Result;
use crate::backlog::Source;
use crate::store::{JournalFilter, Paging};
use crate::text::{clip, count};
use crate::types::LoopKind;
use crate::work::attempts::{self, Attempt};
use crate::work::{Board, History, cache};

const LONGEST_NOTE: usize = 2000;

#[derive(Debug, Serialize)]
pub struct LogEntry {
    /// Milliseconds since 1970.
    pub ts: i64,
    pub event: String,
    pub text: String,
    #[serde(flatten)]
    pub fields: serde_json::Value,
}

/// The arguments of Claude Code's ScheduleWakeup.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Wakeup {
    pub delay_seconds: u64,
    pub reason: String,
    pub prompt: &'static str,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub overall: Share,
    pub by_source: BTreeMap<Source, SourceProgress>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceProgress {
    #[serde(flatten)]
    pub share: Share,
    pub tasks: Vec<Listed>,
    pub next_offset: Option<u32>,
}

#[derive(Debug, Serialize)]
pub struct Patterns {
    pub available: bool,
    pub metrics: History,
    pub patterns: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Found<'a> {
    pub query: &'a str,
    pub results: Vec<Attempt>,
    pub available: bool,
}

impl Autopilot {
    pub fn note(&self, entry: &str) -> Result<()> {
        self.project
            .store
            .emit(&AutopilotEvent::Note { entry: &clip(&crate::redact::redact(entry), LONGEST_NOTE) })
    }

    /// The last entries of the autopilot and the work loop, oldest first.
    pub fn log(&self, last: u32) -> Result<Vec<LogEntry>> {
        let filter = JournalFilter { source: Some(LoopKind::Work), subject: None };
        let entries = self.project.store.journal_before(None, &filter, last)?.into_iter().map(|mut entry| {
            if let Some(fields) = entry.data.as_object_mut() {
                fields.retain(|key, _| key != "type" && key != "text");
            }
            let event = entry.kind.trim_start_matches("autopilot_").to_owned();
            LogEntry { ts: entry.at.as_millisecond(), event, text: entry.text, fields: entry.data }
        });
        Ok(entries.collect())
    }

    /// When the next iteration is due; none once the loop is over.
    pub fn wakeup(&self) -> Result<Option<Wakeup>> {
        let (state, now) = (self.state()?, self.project.now());
        if !state.enabled || state.limit(now).is_some() {
            return Ok(None);
        }
        let summary = self.summary()?;
        // A longer-lived cache is no reason to keep ready work waiting.
        let lasts_an_hour = self.project.host.var("CLAUDE_CODE_PROMPT_CACHE_TTL") == Some("1h");
        let lifetime = if lasts_an_hour && summary.terms.is_none() {
            Duration::from_hours(1)
        } else {
            cache::USUAL_LIFETIME
        };
        Ok((summary.next.remaining > 0).then(|| Wakeup {
            delay_seconds: cache::longest_pause(lifetime, now, now).as_secs(),
            reason: format!(
                "{} left; waking before the prompt cache cools",
                count(summary.next.remaining, "task")
            ),
            prompt: "This is a wake-up: do one more iteration of the autopilot-loop skill.",
        }))
    }

    /// Each source's share, with one page of its tasks.
    pub fn progress(&self, paging: Paging) -> Result<Progress> {
        let board = Board::load(&self.project)?;
        let summary = Summary::of(&self.project, &board, &crate::backlog::sources(&self.project)?)?;
        let of_source = |(&source, &share): (&Source, &Share)| {
            let page = Listed::page(&board, paging, |at| board.task(at).source() == source);
            let next_offset =
                Some(paging.offset.saturating_add(paging.limit)).filter(|&next| next < page.total);
            (source, SourceProgress { share, tasks: page.items, next_offset })
        };
        Ok(Progress {
            overall: summary.overall(),
            by_source: summary.by_source.iter().map(of_source).collect(),
        })
    }

    /// What recent outcomes have in common, the runner's included.
    pub fn patterns(&self) -> Result<Patterns> {
        let metrics = self.project.store.read(History::read)?;
        let kinds =
            [("first attempts".to_owned(), metrics.first_attempts), ("retries".to_owned(), metrics.retries)];
        let agents = metrics.by_agent.iter().map(|(agent, &tally)| (format!("attempts by {agent}"), tally));
        let tallies = kinds.into_iter().chain(agents.filter(|_| metrics.by_agent.len() > 1));
        let mut patterns: Vec<String> = tallies
            .filter(|(_, tally)| tally.decided > 0)
            .map(|(what, tally)| format!("{} of {} {what} passed", tally.landed, tally.decided))
            .collect();
        patterns.extend(
            metrics
                .failures
                .iter()
                .map(|(cause, &times)| format!("{} failed as `{cause}`", count(times, "attempt"))),
        );
        patterns.extend(
            metrics
                .proofs
                .iter()
                .map(|(proof, &times)| format!("{} passed as `{proof}`", count(times, "task"))),
        );
        Ok(Patterns { available: true, metrics, patterns })
    }

    /// The newest attempts that match every word of `query`.
    pub fn search<'a>(&self, query: &'a str, limit: u32) -> Result<Found<'a>> {
        Ok(Found {
            query,
            results: self.project.store.read(|db| attempts::search(db, query, limit))?,
            available: true,
        })
    }
}
