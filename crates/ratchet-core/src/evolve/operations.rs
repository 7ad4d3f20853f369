//! What a person or a host agent can do about fixes.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::fix::{Fix, FixResult, FixWait};
use super::workshop::Workshop;
use super::{failures, ledger, observe};
use crate::edit::{Change, Edit, Proposal};
use crate::host::Cancel;
use crate::redact::redact;
use crate::{Error, Project, Result};

const LONGEST_TEXT: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct EvolveStatus {
    /// Over all runs.
    pub cycles: u64,
    pub open_failures: u32,
    /// Fixes that have not landed and may yet.
    pub waiting: u32,
    pub on_probation: Option<Fix>,
}

/// A fix that was written elsewhere.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema, ToSchema)]
pub struct FixSubmission {
    /// The fingerprint of the logged failure that it mends.
    pub fingerprint: String,
    /// The file to change, from the project's root.
    pub file: String,
    /// One line that says what it does.
    pub description: String,
    /// Text that occurs exactly once in the committed file.
    pub find: String,
    /// What takes its place. At most 3 lines may differ.
    pub replace: String,
    /// A script that fails as the log shows, for when `evolve.replay` does not: Python or Node for
    /// those languages, and `sh` for Rust and Go.
    #[serde(default)]
    pub reproduction: Option<String>,
}

pub fn status(project: &Project) -> Result<EvolveStatus> {
    project.store.read(|db| {
        let count = |sql| db.query_row(sql, [], |row| row.get(0));
        Ok(EvolveStatus {
            cycles: observe::cycles(db)?,
            open_failures: count("SELECT count(*) FROM failures WHERE state = 'open'")?,
            waiting: count("SELECT count(*) FROM fixes WHERE result = 'waiting'")?,
            on_probation: ledger::on_probation(db)?,
        })
    })
}

/// Puts an outside fix through the same gates, and applies it if it passes. A refusal is a rejected fix, not an error.
pub fn submit(project: &Project, submission: &FixSubmission, cancel: &Cancel) -> Result<Fix> {
    let FixSubmission { fingerprint, file, description, find, replace, reproduction } = submission;
    if find.len() + replace.len() + reproduction.as_ref().map_or(0, String::len) > LONGEST_TEXT {
        return Err(Error::invalid("a fix with its reproduction may hold at most 64 KiB"));
    }
    Workshop::open(project)?.exclusively(cancel, |shop| {
        observe::catch_up(project, cancel)?;
        let group = project.store.read(|db| failures::find(db, fingerprint))?.ok_or_else(|| {
            Error::not_found(format!("the logs show no failure with the fingerprint {fingerprint}"))
                .with_hint("a fix must cite a failure that `ratchet evolve failures` lists")
        })?;
        let lines = |text: &str| text.lines().collect::<Vec<_>>().join("\n");
        let change = Change::Replace { find: lines(find), replace: lines(replace) };
        let proposal = Proposal {
            description: Some(description.clone()).filter(|words| !words.trim().is_empty()),
            edits: vec![Edit { file: Some(PathBuf::from(file)), change }],
        };
        let mut fix = Fix::draft(&group.failure, "submitted", "it was handed in", project.now());
        fix.reproduction = reproduction.as_deref().map(|script| redact(script).into_owned());
        shop.draft(&mut fix, Ok(proposal), &[file], &shop.sources()?)?;
        shop.enter(&mut fix, "", "", cancel)?;
        Ok(fix)
    })
}

/// Settles a waiting fix's undecided gates and applies it, or ends an applied fix's probation and keeps it.
/// It overrules no gate that failed.
pub fn approve(project: &Project, id: &str, cancel: &Cancel) -> Result<Fix> {
    Workshop::open(project)?.exclusively(cancel, |shop| {
        let mut fix = ledger::show(project, id)?.fix;
        match fix.result {
            FixResult::Waiting => {
                (fix.approved, fix.waits_for) = (true, Some(FixWait::Gates));
                shop.advance(&mut fix, cancel)?;
            }
            FixResult::Applied => {
                fix.set(FixResult::Kept, "a person ended its probation");
                shop.save(&fix)?;
            }
            result => {
                return Err(Error::conflict(format!("{id} is {result}, so there is nothing to approve")));
            }
        }
        Ok(fix)
    })
}

/// Reverts a fix that has landed, or rejects one that waits.
pub fn undo(project: &Project, id: &str, cancel: &Cancel) -> Result<Fix> {
    Workshop::open(project)?.exclusively(cancel, |shop| {
        let mut fix = ledger::show(project, id)?.fix;
        match fix.result {
            FixResult::Waiting => {
                fix.set(FixResult::Rejected, "a person turned it down");
                shop.save(&fix)?;
            }
            FixResult::Applied | FixResult::Kept => shop.revert(&mut fix, "a person undid it", cancel)?,
            result => return Err(Error::conflict(format!("{id} is {result} already"))),
        }
        Ok(fix)
    })
}
