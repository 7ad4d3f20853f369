//! Lessons, instincts and their recall. Every change is recorded and can be undone.

mod changes;
mod evidence;
mod ids;
mod index;
mod instincts;
mod items;
mod lessons;
mod publish;
mod recall;
mod reflect;
mod rows;
mod scopes;
mod sentences;
#[cfg(test)]
pub(crate) mod tests;
mod transfer;
mod words;

pub use changes::{Change, ChangeDetail, ChangedItem, change, history, undo};
pub(crate) use changes::{Edit, edit, last_change};
pub use evidence::{Evidence, State};
pub use ids::{ChangeId, InstinctId, Key, LessonId};
pub use instincts::{
    Counts, InstinctFilter, NewInstinct, Pruned, add_instinct, counts, delete_instinct, instinct, instincts,
    prune_instincts, record_outcome,
};
pub use items::{Example, Instinct, InstinctKind, Lesson};
use jiff::Timestamp;
pub(crate) use lessons::Source;
pub use lessons::{NewLesson, add_lesson, delete_lesson, lesson, lessons};
pub use publish::{Published, SkillGroup, export_block, export_skill, skill_groups};
pub(crate) use recall::{Candidates, Query};
pub use recall::{Recalled, recall, recall_for_suite};
pub(crate) use reflect::{Failure, Reflection, reflect};
pub use reflect::{Retry, lesson_of_retry};
pub(crate) use scopes::{Audience, audience};
pub use scopes::{Retrieval, Scope, Style, StyleRecord, scopes};
pub(crate) use sentences::Sentences;
#[cfg(test)]
pub(crate) use transfer::import;
pub use transfer::{Archive, Imported, export, export_file, import_file};
pub(crate) use words::likeness;

use crate::store::Millis;
use crate::{Project, Result};

/// Forgets how to undo changes made before `before`, and sentence vectors and spent lessons as old.
pub fn prune(project: &Project, before: Timestamp) -> Result<()> {
    project.store.write(|tx| {
        tx.execute("DELETE FROM memory_changes WHERE at < ?", [Millis(before)])?;
        tx.execute("DELETE FROM memory_vectors WHERE at < ?", [Millis(before)])?;
        Ok(())
    })?;
    lessons::prune(project, before)
}
