//! The history of fixes, and all that follows in the store when one changes its result.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params};

use super::blacklist;
use super::events::EvolveEvent;
use super::failures::{self, FailureState};
use super::fix::{Fix, FixDetail, FixResult, FixWait};
use crate::redact::redact;
use crate::store::{Json, Millis, Page, Paging, Tx};
use crate::{Error, Project, Result, memory, text};

pub const FIX_PREFIX: &str = "fix-";
/// Beside the store.
const LOG_FILE: &str = "evolve-history.json";
const LOG_IS_BEHIND: &str = "evolve.log_is_behind";
const LONGEST_EXCHANGE: usize = 48 << 10;
/// A rejected fix is forgotten after this many attempts, though its change stays refused.
const REJECTED_KEPT: u32 = 1000;

/// Every attempt, oldest first.
pub fn history(project: &Project, paging: Paging) -> Result<Page<Fix>> {
    page(project, "number", paging)
}

/// Every attempt, newest first.
pub fn latest(project: &Project, paging: Paging) -> Result<Page<Fix>> {
    page(project, "number DESC", paging)
}

fn page(project: &Project, order: &str, paging: Paging) -> Result<Page<Fix>> {
    // An offset into the table itself would step through every prompt and reply before it.
    let numbers =
        format!("SELECT number FROM fixes INDEXED BY fixes_by_result ORDER BY {order} LIMIT ? OFFSET ?");
    let clause = format!("WHERE number IN ({numbers}) ORDER BY {order}");
    project.store.read(|db| {
        let total = db.query_row("SELECT count(*) FROM fixes", [], |row| row.get(0))?;
        Ok(Page { items: select(db, &clause, (paging.limit, paging.offset))?, total })
    })
}

/// The fixes that wait for a person, oldest first.
pub fn waiting(project: &Project) -> Result<Vec<Fix>> {
    let mut fixes = project.store.read(|db| with_result(db, FixResult::Waiting))?;
    fixes.retain(|fix| fix.waits_for != Some(FixWait::Turn));
    Ok(fixes)
}

pub fn show(project: &Project, id: &str) -> Result<FixDetail> {
    let found = project.store.read(|db| {
        let mut query = db.prepare_cached("SELECT fix, prompt, reply FROM fixes WHERE number = ?")?;
        let row = query.query_row([number(id)], |row| {
            Ok(FixDetail { fix: row.get::<_, Json<Fix>>(0)?.0, prompt: row.get(1)?, reply: row.get(2)? })
        });
        Ok(row.optional()?)
    })?;
    found.ok_or_else(|| {
        Error::not_found(format!("there is no fix {id}")).with_hint("see `ratchet evolve history`")
    })
}

fn number(id: &str) -> Option<i64> {
    id.strip_prefix(FIX_PREFIX)?.parse().ok()
}

fn select(db: &Connection, clause: &str, values: impl Params) -> Result<Vec<Fix>> {
    let mut query = db.prepare_cached(&format!("SELECT fix FROM fixes {clause}"))?;
    Ok(query.query_map(values, |row| Ok(row.get::<_, Json<Fix>>(0)?.0))?.collect::<Result<_, _>>()?)
}

pub(super) fn find(db: &Connection, id: &str) -> Result<Option<Fix>> {
    Ok(select(db, "WHERE number = ?", [number(id)])?.pop())
}

pub(super) fn with_result(db: &Connection, result: FixResult) -> Result<Vec<Fix>> {
    select(db, "WHERE result = ? ORDER BY number", [result])
}

/// The one fix that is on probation.
pub(super) fn on_probation(db: &Connection) -> Result<Option<Fix>> {
    Ok(with_result(db, FixResult::Applied)?.pop())
}

/// The latest fixes for one failure, newest first.
pub(super) fn for_failure(db: &Connection, fingerprint: &str) -> Result<Vec<Fix>> {
    select(db, "WHERE fingerprint = ? ORDER BY number DESC LIMIT 8", [fingerprint])
}

/// Stores a new fix and gives it its id.
pub(super) fn add(tx: &Tx<'_>, fix: &mut Fix, prompt: &str, reply: &str) -> Result<()> {
    let kept = |exchange| text::clip(&redact(exchange), LONGEST_EXCHANGE).into_owned();
    tx.execute(
        "INSERT INTO fixes (changed_at, fingerprint, result, fix, prompt, reply) VALUES (?, ?, '', '', ?, ?)",
        (Millis(tx.now), &fix.failure.fingerprint, kept(prompt), kept(reply)),
    )?;
    fix.id = format!("{FIX_PREFIX}{}", tx.last_insert_rowid());
    let old = "DELETE FROM fixes WHERE result = 'rejected' AND number <= last_insert_rowid() - ?";
    tx.execute(old, [REJECTED_KEPT])?;
    tx.emit(&EvolveEvent::FixProposed {
        id: fix.id.clone(),
        file: fix.file.clone(),
        description: fix.description.clone(),
    })?;
    write(tx, fix)?;
    if fix.result == FixResult::Waiting {
        failures::set_state(tx, &fix.failure.fingerprint, FailureState::Fixing)
    } else {
        follow_up(tx, fix)
    }
}

/// Stores a fix again, and acts on its result if that is new.
pub(super) fn save(tx: &Tx<'_>, fix: &Fix) -> Result<()> {
    let standing = |fix: &Fix| (fix.result, fix.waits_for);
    let earlier = find(tx, &fix.id)?;
    if earlier.as_ref() == Some(fix) {
        return Ok(());
    }
    write(tx, fix)?;
    let news = earlier.is_none_or(|earlier| {
        standing(&earlier) != standing(fix)
            || fix.result == FixResult::Waiting && earlier.reason != fix.reason
    });
    if news { follow_up(tx, fix) } else { Ok(()) }
}

fn write(tx: &Tx<'_>, fix: &Fix) -> Result<()> {
    tx.prepare_cached("UPDATE fixes SET changed_at = ?, result = ?, fix = ? WHERE number = ?")?.execute((
        Millis(tx.now),
        fix.result,
        Json(fix),
        number(&fix.id),
    ))?;
    tx.set_state(LOG_IS_BEHIND, &true)
}

fn follow_up(tx: &Tx<'_>, fix: &Fix) -> Result<()> {
    let (id, reason, fingerprint) = (fix.id.clone(), fix.reason.clone(), &fix.failure.fingerprint);
    match (fix.result, fix.commit.clone()) {
        (FixResult::Applied, Some(commit)) => {
            tx.emit(&EvolveEvent::FixApplied { id, commit, description: fix.description.clone() })
        }
        (FixResult::Waiting | FixResult::Applied, _) => tx.emit(&EvolveEvent::FixWaiting {
            id,
            reason,
            for_person: fix.waits_for == Some(FixWait::Person),
        }),
        (FixResult::Kept, _) => {
            tx.emit(&EvolveEvent::FixKept { id, reason })?;
            memory::record_outcome(tx, &fix.instincts, true)?;
            failures::set_state(tx, fingerprint, FailureState::Mended)
        }
        (FixResult::Rejected, _) => {
            tx.emit(&EvolveEvent::FixRejected { id, reason })?;
            refuse(tx, fix)
        }
        (FixResult::Reverted, _) => {
            tx.emit(&EvolveEvent::FixReverted { id, reason })?;
            refuse(tx, fix)
        }
    }
}

fn refuse(tx: &Tx<'_>, fix: &Fix) -> Result<()> {
    if let Some(key) = &fix.key {
        blacklist::refuse_change(tx, key, &fix.id)?;
    }
    memory::record_outcome(tx, &fix.instincts, false)?;
    // A reply with no edit in it has no description of its own.
    if !fix.file.is_empty() {
        blacklist::strike(tx, &fix.description)?;
    }
    let others = for_failure(tx, &fix.failure.fingerprint)?;
    let still_in_hand =
        others.iter().any(|other| matches!(other.result, FixResult::Waiting | FixResult::Applied));
    failures::count_rejection(tx, &fix.failure.fingerprint, !still_in_hand)
}

/// Brings the JSON log up to date. It is written from the store, so a kill cannot make them differ for long.
pub(super) fn write_log(project: &Project) -> Result<()> {
    if project.store.state::<bool>(LOG_IS_BEHIND)?.is_none() {
        return Ok(());
    }
    let fixes = history(project, Paging::ALL)?.items;
    text::write_atomically(&project.store.dir().join(LOG_FILE), &serde_json::to_vec_pretty(&fixes)?)?;
    project.store.write(|tx| tx.clear_state(LOG_IS_BEHIND))
}

pub(super) fn prune(tx: &Tx<'_>, before: Timestamp) -> Result<()> {
    let finished = "DELETE FROM fixes WHERE changed_at < ? AND result NOT IN ('waiting', 'applied')";
    if tx.execute(finished, [Millis(before)])? > 0 { tx.set_state(LOG_IS_BEHIND, &true) } else { Ok(()) }
}

pub(super) fn changed_since(db: &Connection, since: Timestamp) -> Result<Vec<Fix>> {
    select(db, "WHERE changed_at >= ? ORDER BY number", [Millis(since)])
}
