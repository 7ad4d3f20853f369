//! Forgets old attempts, and keeps agents' output within its share of the disk.

use std::cmp::Reverse;
use std::fs;

use jiff::Timestamp;

use super::attempts;
use crate::store::Millis;
use crate::types::Oid;
use crate::{Context, Project, Result};

/// Returns the candidates that are still needed, whose refs must stay.
pub fn prune(project: &Project, before: Timestamp) -> Result<Vec<Oid>> {
    let live = project.store.write(|tx| {
        tx.execute(
            "DELETE FROM attempts WHERE coalesce(unixepoch(details ->> 'landed_at') * 1000, ended, started) < ?
             AND state IN ('landed', 'failed', 'undecided', 'undone')",
            [Millis(before)],
        )?;
        tx.execute(
            "DELETE FROM runs WHERE started < ? AND id < (SELECT max(id) FROM runs)",
            [Millis(before)],
        )?;
        // What a person said of a task, and why it is parked, stay: it may only be on another branch.
        tx.execute_batch(
            "UPDATE task_records SET record = json_remove(record, '$.paths')
             WHERE record ->> 'last_attempt' NOT IN (SELECT id FROM attempts) AND record ->> 'paths' IS NOT NULL;
             DELETE FROM task_records WHERE record ->> 'paths' IS NULL AND record ->> 'hold' IS NULL
             AND record ->> 'note' IS NULL AND record ->> 'released' IS NOT TRUE",
        )?;
        attempts::live(tx)
    })?;
    prune_output(project, before)?;
    Ok(live.into_iter().filter_map(|attempt| Some(attempt.details.candidate?.commit)).collect())
}

fn prune_output(project: &Project, before: Timestamp) -> Result<()> {
    let entries = fs::read_dir(attempts::output_dir(project)).into_iter().flatten().flatten();
    let described = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((Reverse(Timestamp::try_from(metadata.modified().ok()?).ok()?), metadata.len(), entry.path()))
    };
    let mut newest_first: Vec<_> = entries.filter_map(described).collect();
    newest_first.sort();
    let mut kept = 0;
    for (Reverse(modified), size, path) in newest_first {
        kept += size;
        if modified < before || kept > u64::from(project.settings.retention.output_mb) << 20 {
            fs::remove_file(&path).context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}
