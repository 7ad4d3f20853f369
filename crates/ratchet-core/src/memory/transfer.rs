//! All of memory as JSON, out and in.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::instincts::twin;
use super::{Edit, Instinct, InstinctId, Lesson, LessonId, Scope, edit, rows};
use crate::{Context, Error, Project, Result, text};

const FORMAT: u32 = 1;
const LARGEST_FILE: u64 = 256 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Archive {
    pub version: u32,
    pub lessons: Vec<Lesson>,
    pub instincts: Vec<Instinct>,
    pub scopes: Vec<Scope>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct Imported {
    pub lessons: u32,
    pub instincts: u32,
    /// Those that were here already, and are left as they were.
    pub skipped: u32,
}

pub fn export(project: &Project) -> Result<Archive> {
    project.store.read(|db| {
        Ok(Archive {
            version: FORMAT,
            lessons: rows::select(db, "ORDER BY id", [])?,
            instincts: rows::select(db, "ORDER BY id", [])?,
            scopes: rows::select(db, "ORDER BY id", [])?,
        })
    })
}

pub fn import_file(project: &Project, path: &Path) -> Result<Imported> {
    let archive = serde_json::from_str(&text::read_text(path, LARGEST_FILE)?).map_err(|cause| {
        Error::invalid(format!("{} is not an export of memory", path.display()))
            .with_cause(cause)
            .with_hint("make one with `ratchet instincts export`")
    })?;
    import(project, archive)
}

/// Adds what is not here yet, under new ids, as one change. A fault anywhere in it adds nothing.
pub fn import(project: &Project, archive: Archive) -> Result<Imported> {
    if archive.version > FORMAT {
        let message = format!("a newer ratchet wrote this export, in version {}", archive.version);
        return Err(Error::invalid(message).with_hint("upgrade ratchet"));
    }
    let imported = edit(project, |edit| {
        let mut imported = Imported::default();
        let ids = import_lessons(edit, archive.lessons, &mut imported)?;
        for (place, instinct) in archive.instincts.into_iter().enumerate() {
            let mut instinct =
                instinct.checked().context(|| format!("instinct {} is unusable", place + 1))?;
            if twin(edit.tx, instinct.fingerprint())?.is_some() {
                imported.skipped += 1;
                continue;
            }
            instinct.id = InstinctId::default();
            instinct.lessons = instinct.lessons.iter().filter_map(|old| ids.get(old).copied()).collect();
            date(edit, [&mut instinct.created, &mut instinct.updated]);
            edit.put(&instinct)?;
            imported.instincts += 1;
        }
        for scope in archive.scopes {
            edit.update_scope(&scope.name.clone(), |here| {
                if here.number == 0 {
                    *here = Scope { number: 0, ..scope };
                }
            })?;
        }
        let (lessons, instincts) =
            (text::count(imported.lessons, "lesson"), text::count(imported.instincts, "instinct"));
        edit.describe(format!("imported {lessons} and {instincts}"));
        Ok(imported)
    })?;
    Ok(imported)
}

/// Returns the id here of each id in the archive.
fn import_lessons(
    edit: &mut Edit<'_>,
    lessons: Vec<Lesson>,
    imported: &mut Imported,
) -> Result<HashMap<LessonId, LessonId>> {
    let mut ids = HashMap::new();
    for (place, lesson) in lessons.into_iter().enumerate() {
        let mut lesson = lesson.checked().context(|| format!("lesson {} is unusable", place + 1))?;
        let old_id = std::mem::take(&mut lesson.id);
        if let Some(here) =
            rows::select::<Lesson>(edit.tx, "WHERE fingerprint = ?", [lesson.fingerprint()])?.pop()
        {
            ids.insert(old_id, here.id);
            imported.skipped += 1;
        } else {
            date(edit, [&mut lesson.created, &mut lesson.updated]);
            ids.insert(old_id, LessonId(edit.put(&lesson)?));
            imported.lessons += 1;
        }
    }
    Ok(ids)
}

/// What has no date is new, not ripe for pruning.
fn date(edit: &Edit<'_>, times: [&mut Timestamp; 2]) {
    times.into_iter().filter(|time| **time == Timestamp::UNIX_EPOCH).for_each(|time| *time = edit.tx.now);
}
