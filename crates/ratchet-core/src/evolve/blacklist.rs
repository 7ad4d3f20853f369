//! What is never tried again: a change that was refused once, and a description that was refused three times.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use utoipa::ToSchema;

use super::events::EvolveEvent;
use crate::store::{Millis, Page, Paging, Tx};
use crate::{Error, Project, Result};

const STRIKES: u32 = 3;
/// Descriptions that are not blacklisted yet are forgotten after this many others.
const REMEMBERED: u32 = 1000;
/// The share of their telling words that two descriptions must have in common.
const LIKENESS: f64 = 0.79;
const FILLER: &str = "a an the of to in on for with by at from and or that which is was are be it its this as when if \
    against so not add adds added adding fix fixes fixed fixing correct corrects mend repair resolve bug error issue \
    problem properly just simply please now again instead make sure ensure function use uses using";
const SYNONYMS: [&[&str]; 4] = [
    &["increase", "raise", "bump", "extend", "longer", "higher"],
    &["decrease", "lower", "reduce", "shorten", "shorter"],
    &["guard", "check", "handle", "protect", "prevent", "avoid"],
    &["typo", "misspelled", "misspelling", "misspelt"],
];

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Blacklisted {
    pub id: i64,
    pub description: String,
    pub rejections: u32,
    /// Its latest rejection.
    pub at: Timestamp,
}

/// The blacklisted descriptions, newest first.
pub fn blacklist(project: &Project, paging: Paging) -> Result<Page<Blacklisted>> {
    let all = project.store.read(|db| rejected(db, STRIKES))?;
    let total = all.len() as u32;
    Ok(Page {
        items: all.into_iter().skip(paging.offset as usize).take(paging.limit as usize).collect(),
        total,
    })
}

/// Takes a description off the blacklist, on a person's word. The very changes that were rejected stay refused.
pub fn lift(project: &Project, id: i64) -> Result<Blacklisted> {
    project.store.write(|tx| {
        let entry = rejected(tx, STRIKES)?.into_iter().find(|entry| entry.id == id).ok_or_else(|| {
            Error::not_found(format!("the blacklist has no entry {id}"))
                .with_hint("see `ratchet evolve blacklist`")
        })?;
        tx.execute("DELETE FROM rejected_descriptions WHERE id = ?", [id])?;
        tx.emit(&EvolveEvent::BlacklistLifted { description: entry.description.clone() })?;
        Ok(entry)
    })
}

/// Why a fix may not be tried, if it may not.
pub(super) fn objection(db: &Connection, key: &str, description: &str) -> Result<Option<String>> {
    if let Some(entry) = most_like(db, description, STRIKES)? {
        return Ok(Some(format!(
            "\"{}\" is blacklisted after {} rejections",
            entry.description, entry.rejections
        )));
    }
    let mut query = db.prepare_cached("SELECT fix FROM refused_changes WHERE key = ?")?;
    let earlier: Option<String> = query.query_row([key], |row| row.get(0)).optional()?;
    Ok(earlier.map(|fix| format!("the same change was already tried as {fix}")))
}

pub(super) fn refuse_change(tx: &Tx<'_>, key: &str, fix: &str) -> Result<()> {
    tx.execute("INSERT OR IGNORE INTO refused_changes (key, fix) VALUES (?, ?)", (key, fix))?;
    Ok(())
}

pub(super) fn forgive_change(tx: &Tx<'_>, fix: &str) -> Result<()> {
    tx.execute("DELETE FROM refused_changes WHERE fix = ?", [fix])?;
    Ok(())
}

/// Counts one rejection of a description.
pub(super) fn strike(tx: &Tx<'_>, description: &str) -> Result<()> {
    let Some(entry) = most_like(tx, description, 1)? else {
        let first = "INSERT INTO rejected_descriptions (description, rejections, at) VALUES (?, 1, ?)";
        tx.execute(first, (description, Millis(tx.now)))?;
        let old = "DELETE FROM rejected_descriptions WHERE id <= last_insert_rowid() - ? AND rejections < ?";
        tx.execute(old, (REMEMBERED, STRIKES))?;
        return Ok(());
    };
    let again = "UPDATE rejected_descriptions SET rejections = rejections + 1, at = ? WHERE id = ?";
    tx.execute(again, (Millis(tx.now), entry.id))?;
    if entry.rejections + 1 == STRIKES {
        tx.emit(&EvolveEvent::Blacklisted { description: entry.description })?;
    }
    Ok(())
}

pub(super) fn prune(tx: &Tx<'_>, before: Timestamp) -> Result<()> {
    tx.execute(
        "DELETE FROM rejected_descriptions WHERE at < ? AND rejections < ?",
        (Millis(before), STRIKES),
    )?;
    Ok(())
}

fn rejected(db: &Connection, at_least: u32) -> Result<Vec<Blacklisted>> {
    let mut query = db.prepare_cached(
        "SELECT id, description, rejections, at FROM rejected_descriptions WHERE rejections >= ? ORDER BY id DESC",
    )?;
    let rows = query.query_map([at_least], |row| {
        let at = row.get::<_, Millis>(3)?.0;
        Ok(Blacklisted { id: row.get(0)?, description: row.get(1)?, rejections: row.get(2)?, at })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn most_like(db: &Connection, description: &str, at_least: u32) -> Result<Option<Blacklisted>> {
    let alike =
        rejected(db, at_least)?.into_iter().filter(|entry| say_the_same(&entry.description, description));
    Ok(alike.max_by_key(|entry| entry.rejections))
}

fn say_the_same(a: &str, b: &str) -> bool {
    let (a_words, b_words) = (telling_words(a), telling_words(b));
    let shared = a_words.intersection(&b_words).count();
    match a_words.len() + b_words.len() {
        0 => a.eq_ignore_ascii_case(b),
        all => 2.0 * shared as f64 / all as f64 >= LIKENESS,
    }
}

fn telling_words(description: &str) -> BTreeSet<String> {
    let lower = description.to_lowercase().replace("time-out", "timeout");
    let words = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let stem = |word: &'_ str| {
        let bare = ["ing", "ed", "es", "s", "e"].iter().find_map(|ending| word.strip_suffix(ending));
        bare.filter(|bare| bare.len() >= 3).unwrap_or(word).to_owned()
    };
    let plainest = |stemmed: String| {
        let family = SYNONYMS.iter().find(|family| family.iter().any(|word| stem(word) == stemmed));
        family.map_or(stemmed, |family| family[0].to_owned())
    };
    words
        .filter(|word| !FILLER.split_whitespace().any(|filler| filler == *word))
        .map(stem)
        .map(plainest)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn light_rewording_is_the_same_description() {
        for (a, b, same) in [
            ("Use the variable that was assigned", "use the assigned variable.", true),
            ("Fix division by zero in average", "Fixes the division-by-zero error in average()", true),
            ("Increase the retry timeout", "Raise retry time-out", true),
            ("Guard against an empty list", "Add a check for empty lists", true),
            ("Fix it", "fix it", true),
            ("Fix it", "Fix the bug", false),
            ("Increase the retry timeout", "Reduce the retry timeout", false),
            ("Guard against an empty list", "Guard against a missing key", false),
            ("Fix the typo in average", "Fix the typo in median", false),
        ] {
            assert_eq!(say_the_same(a, b), same, "{a} / {b}");
        }
    }
}
