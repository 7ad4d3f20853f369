//! All of memory as JSON, out and in.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::marker::PhantomData;
use std::path::Path;

use jiff::Timestamp;
use serde::de::{self, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::instincts::twin;
use super::{Edit, Instinct, InstinctId, Lesson, LessonId, Scope, State, edit, rows};
use crate::{Context, Error, Project, Result, text};

const FORMAT: u32 = 1;
const LARGEST_FILE: u64 = 256 << 20;
/// Of each kind. An item takes a hundred times more room in memory than its shortest JSON does.
const MOST_ITEMS: usize = 500_000;
/// The index repeats a scope's name with each term.
const LONGEST_SCOPE: usize = 1024;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Archive {
    pub version: u32,
    #[serde(deserialize_with = "bounded")]
    pub lessons: Vec<Lesson>,
    #[serde(deserialize_with = "bounded")]
    pub instincts: Vec<Instinct>,
    #[serde(deserialize_with = "bounded")]
    pub scopes: Vec<Scope>,
}

fn bounded<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    struct Items<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = list.next_element()? {
                if items.len() == MOST_ITEMS {
                    return Err(de::Error::custom(format!("a list is over the limit of {MOST_ITEMS} items")));
                }
                items.push(item);
            }
            Ok(items)
        }
    }
    from.deserialize_seq(Items(PhantomData))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct Imported {
    pub lessons: u32,
    pub instincts: u32,
    /// Those that were here already, and are left as they were.
    pub skipped: u32,
    /// Instincts that the file calls proven, though their evidence does not.
    pub unproven: u32,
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

/// Writes the export to a file, which must be new, empty or an earlier export.
pub fn export_file(project: &Project, path: &Path) -> Result<Archive> {
    let refuse = |why: &str| {
        Error::invalid(format!("{} {why}", path.display())).with_hint(
            "name a new file such as memory.json; `ratchet instincts export AGENTS.md` adds to a Markdown file",
        )
    };
    // A spreadsheet would cut what models wrote into cells, and run those that look like formulas.
    let ending = path.extension().unwrap_or_default();
    if ["csv", "tsv", "xls", "xlsx"].iter().any(|sheet| ending.eq_ignore_ascii_case(sheet)) {
        return Err(refuse("is named like a spreadsheet, but an export is JSON"));
    }
    let is_export = |text: String| {
        let parts = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(&text);
        text.is_empty()
            || parts.is_ok_and(|parts| parts.keys().eq(["instincts", "lessons", "scopes", "version"]))
    };
    if path.exists() && !(path.is_file() && text::read_text(path, LARGEST_FILE).is_ok_and(is_export)) {
        return Err(refuse("is no export of memory, so it is not replaced"));
    }
    let archive = export(project)?;
    text::write_atomically(path, &serde_json::to_vec_pretty(&archive)?)?;
    Ok(archive)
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
/// States and confidence follow from the evidence in the archive, whatever it calls them.
pub fn import(project: &Project, archive: Archive) -> Result<Imported> {
    if archive.version > FORMAT {
        let message = format!("a newer ratchet wrote this export, in version {}", archive.version);
        return Err(Error::invalid(message).with_hint("upgrade ratchet"));
    }
    edit(project, |edit| {
        let mut imported = Imported::default();
        let ids = import_lessons(edit, archive.lessons, &mut imported)?;
        let proven_bundles = import_scopes(edit, archive.scopes)?;
        for (place, instinct) in archive.instincts.into_iter().enumerate() {
            let checked =
                check_scope(instinct.scope.as_ref()).and(instinct.evidence.check()).and(instinct.checked());
            let mut instinct = checked.context(|| format!("instinct {} is unusable", place + 1))?;
            if twin(edit.tx, instinct.fingerprint())?.is_some() {
                imported.skipped += 1;
                continue;
            }
            let called = instinct.state;
            instinct.judge(instinct.scope.as_ref().is_some_and(|scope| proven_bundles.contains(scope)));
            imported.unproven += u32::from(called == State::Proven && instinct.state != called);
            instinct.id = InstinctId::default();
            instinct.lessons = instinct.lessons.iter().filter_map(|old| ids.get(old).copied()).collect();
            date(edit, [&mut instinct.created, &mut instinct.updated]);
            edit.put(&instinct)?;
            imported.instincts += 1;
        }
        let (lessons, instincts) =
            (text::count(imported.lessons, "lesson"), text::count(imported.instincts, "instinct"));
        edit.describe(format!("imported {lessons} and {instincts}"));
        Ok(imported)
    })
}

/// Returns the names of those whose examples are proven as a bundle.
fn import_scopes(edit: &mut Edit<'_>, scopes: Vec<Scope>) -> Result<HashSet<String>> {
    let mut proven = HashSet::new();
    for mut scope in scopes {
        check_scope(Some(&scope.name))?;
        for record in &mut scope.styles {
            record.evidence.check().context(|| format!("the suite {} is unusable", scope.name))?;
            record.state = record.state.after(&record.evidence.pairs);
        }
        let here = edit.update_scope(&scope.name.clone(), |here| {
            if here.number == 0 {
                *here = Scope { number: 0, ..scope };
            }
        })?;
        proven.extend(here.examples_proven().then_some(here.name));
    }
    Ok(proven)
}

fn check_scope(name: Option<&String>) -> Result<()> {
    match name.filter(|name| name.len() > LONGEST_SCOPE) {
        Some(name) => Err(Error::invalid(format!(
            "the name `{}` is over the limit of {LONGEST_SCOPE} bytes",
            text::one_line(name, 40)
        ))),
        None => Ok(()),
    }
}

/// Returns the id here of each id in the archive.
fn import_lessons(
    edit: &mut Edit<'_>,
    lessons: Vec<Lesson>,
    imported: &mut Imported,
) -> Result<HashMap<LessonId, LessonId>> {
    let mut ids = HashMap::new();
    for (place, lesson) in lessons.into_iter().enumerate() {
        let checked = check_scope(lesson.scope.as_ref()).and(lesson.checked());
        let mut lesson = checked.context(|| format!("lesson {} is unusable", place + 1))?;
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
