//! The word index, kept in the store so that a fresh process answers at once.
//!
//! One row holds all the postings of a term within a block of ids, three bytes each. Even a word that every
//! item has is then a few rows to read, where FTS5's bm25 would visit each match.

use std::collections::{BTreeMap, HashMap};

use rusqlite::{Connection, OptionalExtension};

use super::words::Terms;
use crate::Result;

const BLOCK: usize = 4096;
/// Every item has this term, so its postings count the shelf.
const EVERY_ITEM: &str = "";
/// The part of the shorter text's terms that must be shared for two texts to be related.
const RELATED: f32 = 0.2;

/// The item's place in its block (two bytes), and its number of terms.
type Posting = [u8; 3];

/// Changes to the index, gathered so that each row is written once.
#[derive(Default)]
pub struct Pending(HashMap<(String, i64), HashMap<String, Vec<Posting>>>);

impl Pending {
    pub fn add(&mut self, shelf: String, id: i64, terms: &Terms) {
        self.note(shelf, id, terms, terms.len().clamp(1, 255) as u8);
    }

    pub fn remove(&mut self, shelf: String, id: i64, terms: &Terms) {
        self.note(shelf, id, terms, 0);
    }

    fn note(&mut self, shelf: String, id: i64, terms: &Terms, length: u8) {
        let [low, high] = ((id % BLOCK as i64) as u16).to_le_bytes();
        let block = self.0.entry((shelf, id / BLOCK as i64)).or_default();
        for term in terms.iter().map(String::as_str).chain([EVERY_ITEM]) {
            block.entry(term.to_owned()).or_default().push([low, high, length]);
        }
    }

    pub fn flush(&mut self, db: &Connection) -> Result<()> {
        let mut read = db
            .prepare_cached("SELECT postings FROM memory_terms WHERE shelf = ? AND term = ? AND block = ?")?;
        let mut write = db.prepare_cached("REPLACE INTO memory_terms VALUES (?, ?, ?, ?)")?;
        let mut clear =
            db.prepare_cached("DELETE FROM memory_terms WHERE shelf = ? AND term = ? AND block = ?")?;
        for ((shelf, block), terms) in self.0.drain() {
            for (term, changes) in terms {
                let stored: Vec<u8> =
                    read.query_row((&shelf, &term, block), |row| row.get(0)).optional()?.unwrap_or_default();
                let all = stored.as_chunks().0.iter().chain(&changes);
                let latest: BTreeMap<_, _> =
                    all.map(|posting: &Posting| (place(posting), *posting)).collect();
                let postings: Vec<u8> =
                    latest.into_values().filter(|posting| posting[2] > 0).flatten().collect();
                if postings.is_empty() {
                    clear.execute((&shelf, &term, block))?;
                } else {
                    write.execute((&shelf, &term, block, postings))?;
                }
            }
        }
        Ok(())
    }
}

fn place(posting: &Posting) -> usize {
    usize::from(u16::from_le_bytes([posting[0], posting[1]])) % BLOCK
}

#[derive(Clone, Copy, Default)]
struct Overlap {
    rarity: f32,
    shared: u8,
    length: u8,
}

/// The ids on `shelf` that best match `query`, best first, each with its relevance. Rare words count most.
/// With `related_only`, a stray word in common is not enough.
pub fn search(
    db: &Connection,
    shelf: &str,
    query: &Terms,
    related_only: bool,
    limit: usize,
) -> Result<Vec<(i64, f32)>> {
    let mut count = db.prepare_cached(
        "SELECT total(length(postings)) / 3 FROM memory_terms WHERE shelf = ? AND term = ?",
    )?;
    let items: f32 = count.query_row((shelf, EVERY_ITEM), |row| row.get(0))?;
    if items == 0.0 {
        return Ok(Vec::new());
    }
    let mut read =
        db.prepare_cached("SELECT block, postings FROM memory_terms WHERE shelf = ? AND term = ?")?;
    let mut blocks: BTreeMap<i64, Vec<Overlap>> = BTreeMap::new();
    for term in query {
        let rows: Vec<(i64, Vec<u8>)> =
            read.query_map((shelf, term), |row| row.try_into())?.collect::<Result<_, _>>()?;
        let holders = rows.iter().map(|(_, postings)| postings.len() / 3).sum::<usize>() as f32;
        let rarity = (1.0 + (items - holders + 0.5) / (holders + 0.5)).ln();
        for (block, postings) in &rows {
            let overlaps = blocks.entry(*block).or_insert_with(|| vec![Overlap::default(); BLOCK]);
            for posting in postings.as_chunks().0 {
                let seen = &mut overlaps[place(posting)];
                *seen = Overlap { rarity: seen.rarity + rarity, shared: seen.shared + 1, length: posting[2] };
            }
        }
    }
    let mut best: Vec<(i64, f32)> = Vec::with_capacity(limit + 1);
    for (block, overlaps) in &blocks {
        for (place, overlap) in overlaps.iter().enumerate().filter(|(_, overlap)| overlap.shared > 0) {
            let shorter = query.len().min(overlap.length.into()) as f32;
            let relevance = overlap.rarity / f32::from(overlap.length).sqrt();
            let beaten = best.len() == limit && best.last().is_some_and(|last| last.1 >= relevance);
            if beaten || (related_only && f32::from(overlap.shared) < RELATED * shorter) {
                continue;
            }
            let rank = best.partition_point(|better| better.1 >= relevance);
            best.insert(rank, (block * BLOCK as i64 + place as i64, relevance));
            best.truncate(limit);
        }
    }
    Ok(best)
}
