//! The ordered record of all that happened. The terminal, the dashboard and notifications render it.

use std::fmt::Display;

use jiff::Timestamp;
use rusqlite::{Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use super::{Json, Millis, Store, Tx};
use crate::redact::redact;
use crate::types::LoopKind;
use crate::{Result, text, word_enum};

const LONGEST_LINE: usize = 600;

word_enum! {
    /// Why a person would want to be told.
    pub enum Notice {
        Finished = "finished",
        Parked = "parked",
        Waiting = "waiting",
        Budget = "budget",
        Reverted = "reverted",
    }
}

word_enum! {
    /// The colour in which an entry is shown.
    pub enum Tone {
        Good = "good",
        Warn = "warn",
        Bad = "bad",
        Plain = "plain",
    }
}

/// A module's enum of events, with `#[serde(tag = "type", rename_all = "snake_case")]`.
/// Its `Display` is the one line that people read.
pub trait Event: Serialize + Display {
    fn source(&self) -> LoopKind;

    /// The id of the task, fix or instinct that it concerns.
    fn subject(&self) -> Option<String> {
        None
    }

    fn notice(&self) -> Option<Notice> {
        None
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Entry {
    pub id: i64,
    pub at: Timestamp,
    #[serde(rename = "loop")]
    pub source: LoopKind,
    #[serde(rename = "type")]
    pub kind: String,
    pub subject: Option<String>,
    pub notice: Option<Notice>,
    pub text: String,
    /// The event's own fields.
    #[schema(value_type = Object)]
    pub data: serde_json::Value,
}

impl Entry {
    /// The typed event, if this entry holds one of that enum.
    pub fn event<E: DeserializeOwned>(&self) -> Option<E> {
        E::deserialize(&self.data).ok()
    }

    pub fn tone(&self) -> Tone {
        match (self.notice, self.kind.as_str()) {
            (Some(Notice::Parked | Notice::Reverted), _) => Tone::Bad,
            (Some(Notice::Waiting | Notice::Budget), _) | (_, "attempt_failed") => Tone::Warn,
            (Some(Notice::Finished), _) | (_, "task_landed") => Tone::Good,
            _ => Tone::Plain,
        }
    }

    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            at: row.get::<_, Millis>("at")?.0,
            source: row.get("source")?,
            kind: row.get("kind")?,
            subject: row.get("subject")?,
            notice: row.get("notice")?,
            text: row.get("text")?,
            data: row.get::<_, Json<_>>("data")?.0,
        })
    }
}

#[derive(Debug, Clone, Default)]
pub struct JournalFilter {
    pub source: Option<LoopKind>,
    pub subject: Option<String>,
}

impl Tx<'_> {
    pub fn emit(&self, event: &impl Event) -> Result<()> {
        let mut data = serde_json::to_value(event)?;
        redact_strings(&mut data);
        let kind = data["type"].as_str().unwrap_or_default();
        let line = text::one_line(&redact(&event.to_string()), LONGEST_LINE);
        self.prepare_cached(
            "INSERT INTO journal (at, source, kind, subject, notice, text, data) VALUES (?, ?, ?, ?, ?, ?, ?)",
        )?
        .execute((Millis(self.now), event.source(), kind, event.subject(), event.notice(), line, Json(&data)))?;
        Ok(())
    }
}

fn redact_strings(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::String(text) => *text = redact(text).into_owned(),
        serde_json::Value::Array(items) => items.iter_mut().for_each(redact_strings),
        serde_json::Value::Object(fields) => fields.values_mut().for_each(redact_strings),
        _ => {}
    }
}

impl Store {
    /// Records an event that changes no state.
    pub fn emit(&self, event: &impl Event) -> Result<()> {
        self.write(|tx| tx.emit(event))
    }

    /// Forgets entries from before `before` or beyond the newest `most`, and gives free pages back to the disk.
    pub fn prune(&self, before: Timestamp, most: u32) -> Result<()> {
        let beyond = self.journal_end()? - i64::from(most);
        // In steps, so that the loops' own writes never wait long.
        let step = "DELETE FROM journal WHERE id IN
            (SELECT id FROM (SELECT id, at FROM journal ORDER BY id LIMIT 5000) WHERE at < ? OR id <= ?)";
        while self.write(|tx| Ok(tx.execute(step, (Millis(before), beyond))?))? > 0 {}
        self.write(|tx| Ok(tx.pragma_query(None, "incremental_vacuum", |_| Ok(()))?))
    }

    /// The id of the newest entry, or 0.
    pub fn journal_end(&self) -> Result<i64> {
        self.read(|db| Ok(db.query_row("SELECT coalesce(max(id), 0) FROM journal", [], |row| row.get(0))?))
    }

    /// The first `limit` entries after the id `after`, oldest first.
    pub fn journal_after(&self, after: i64, filter: &JournalFilter, limit: u32) -> Result<Vec<Entry>> {
        self.entries("id > ? ORDER BY id", after, filter, limit)
    }

    /// The last `limit` entries before the id `before`, or of all, oldest first.
    pub fn journal_before(
        &self,
        before: Option<i64>,
        filter: &JournalFilter,
        limit: u32,
    ) -> Result<Vec<Entry>> {
        let mut entries =
            self.entries("id < ? ORDER BY id DESC", before.unwrap_or(i64::MAX), filter, limit)?;
        entries.reverse();
        Ok(entries)
    }

    fn entries(
        &self,
        range: &'static str,
        bound: i64,
        filter: &JournalFilter,
        limit: u32,
    ) -> Result<Vec<Entry>> {
        let mut sql = String::from("SELECT * FROM journal WHERE ");
        let mut values: Vec<&dyn ToSql> = Vec::new();
        if let Some(subject) = &filter.subject {
            sql.push_str("subject = ? AND ");
            values.push(subject);
        }
        if let Some(source) = &filter.source {
            sql.push_str("source = ? AND ");
            values.push(source);
        }
        values.extend([&bound as &dyn ToSql, &limit]);
        self.read(|db| {
            let mut query = db.prepare_cached(&format!("{sql}{range} LIMIT ?"))?;
            Ok(query.query_map(&*values, Entry::from_row)?.collect::<Result<_, _>>()?)
        })
    }
}
