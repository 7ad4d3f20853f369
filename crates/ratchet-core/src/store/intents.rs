//! Intent, act, record: how every write to git or a backlog survives a crash.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Json, Millis, Store, Tx};
use crate::Result;
use crate::host::crash_point;

/// A write that was begun and not recorded. Whoever owns its kind reconciles it on start.
pub struct Intent<P> {
    id: i64,
    kind: &'static str,
    pub plan: P,
}

impl Store {
    /// Stores `plan`, runs `act`, then runs `record` and drops the plan in one transaction.
    ///
    /// The crash points are `KIND.intended`, `KIND.acted` and `KIND.recorded`. If `act` fails, the
    /// intent stays, as after a crash.
    pub fn intend<P: Serialize, T>(
        &self,
        kind: &'static str,
        plan: P,
        act: impl FnOnce(&P) -> Result<T>,
        record: impl FnOnce(&Tx<'_>, &P, &T) -> Result<()>,
    ) -> Result<T> {
        let id = self.write_with(true, |tx| {
            tx.prepare_cached("INSERT INTO intents (at, kind, plan) VALUES (?, ?, ?)")?.execute((
                Millis(tx.now),
                kind,
                Json(&plan),
            ))?;
            Ok(tx.last_insert_rowid())
        })?;
        crash_point(&format!("{kind}.intended"));
        self.carry_out(Intent { id, kind, plan }, act, record)
    }

    /// The unfinished intents of one kind, oldest first. Hold the lock of that kind's owner.
    pub fn unfinished<P: DeserializeOwned>(&self, kind: &'static str) -> Result<Vec<Intent<P>>> {
        self.read(|db| {
            let mut query = db.prepare_cached("SELECT id, plan FROM intents WHERE kind = ? ORDER BY id")?;
            let rows = query.query_map([kind], |row| {
                Ok(Intent { id: row.get(0)?, kind, plan: row.get::<_, Json<P>>(1)?.0 })
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// Finishes an intent. After a crash, `act` must find out how much was done already.
    pub fn carry_out<P, T>(
        &self,
        intent: Intent<P>,
        act: impl FnOnce(&P) -> Result<T>,
        record: impl FnOnce(&Tx<'_>, &P, &T) -> Result<()>,
    ) -> Result<T> {
        let outcome = act(&intent.plan)?;
        crash_point(&format!("{}.acted", intent.kind));
        self.write(|tx| {
            tx.prepare_cached("DELETE FROM intents WHERE id = ?")?.execute([intent.id])?;
            record(tx, &intent.plan, &outcome)
        })?;
        crash_point(&format!("{}.recorded", intent.kind));
        Ok(outcome)
    }
}
