//! Claude Code's task list: a folder with one JSON file for each task.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::document::Document;
use super::find::children;
use super::json::{Source, Word};
use super::sheet::{Rigour, Sheet, Spot, span};
use super::{Mark, Place, Task};
use crate::text::read_bytes;
use crate::types::TaskId;
use crate::{Project, Result};

const LARGEST_TASK: u64 = 1 << 20;
const LIST_VARIABLE: &str = "CLAUDE_CODE_TASK_LIST_ID";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    id: Word,
    subject: String,
    description: Option<String>,
    blocked_by: Option<Vec<Word>>,
    #[serde(borrow)]
    status: &'a RawValue,
}

/// The list that is named, or else the newest one of a conversation in this project.
pub(super) fn list(project: &Project) -> Option<PathBuf> {
    let claude = project.host.var("CLAUDE_CONFIG_DIR").map(PathBuf::from);
    let claude = claude.or_else(|| Some(project.host.home().ok()?.join(".claude")))?;
    let lists = claude.join("tasks");
    if let Some(name) = named_list(project) {
        let folder = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        return Some(lists.join(folder)).filter(|list| list.is_dir());
    }
    let slug = project.root.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let transcripts = Some(claude.join("projects").join(slug)).filter(|folder| folder.is_dir())?;
    let transcript = |list: &Path| Some(transcripts.join(list.file_name()?).with_extension("jsonl"));
    let mut ours = children(&lists, |name| transcripts.join(format!("{name}.jsonl")).exists());
    ours.sort_by_cached_key(|list| list.metadata().and_then(|about| about.modified()).ok());
    ours.into_iter().rfind(|list| {
        !files(list).is_empty() && transcript(list).is_some_and(|file| !began_elsewhere(&file, &project.root))
    })
}

fn named_list(project: &Project) -> Option<String> {
    let in_claude_settings = |file: &str| {
        let bytes = std::fs::read(project.root.join(file)).ok()?;
        let settings: serde_json::Value = serde_json::from_slice(&bytes).ok()?;
        Some(settings["env"][LIST_VARIABLE].as_str()?.to_owned())
    };
    let named = project.settings.tasks.team_list.as_deref().or(project.host.var(LIST_VARIABLE));
    named.map(str::to_owned).or_else(|| {
        [".claude/settings.local.json", ".claude/settings.json"].into_iter().find_map(in_claude_settings)
    })
}

/// `/a/b-c` and `/a/b/c` share a folder of transcripts, so the transcript itself has the last word.
fn began_elsewhere(transcript: &Path, root: &Path) -> bool {
    #[derive(Deserialize)]
    struct Line {
        cwd: Option<PathBuf>,
    }
    let Ok(file) = std::fs::File::open(transcript) else { return true };
    let lines = serde_json::Deserializer::from_reader(std::io::BufReader::new(file.take(LARGEST_TASK)));
    lines.into_iter::<Line>().map_while(Result::ok).find_map(|line| line.cwd).is_some_and(|cwd| cwd != root)
}

pub(super) fn files(list: &Path) -> Vec<PathBuf> {
    let mut files = children(list, |name| name.ends_with(".json") && !name.starts_with('.'));
    files.sort_by_key(|file| file.as_os_str().len());
    files
}

pub(super) fn read(list: &Path) -> Result<Sheet> {
    let mut sheet = Sheet::new(Place::Team(list.to_owned()));
    for file in files(list) {
        let bytes = read_bytes(&file, LARGEST_TASK)?;
        let document = Document::decode(&file, &bytes)?;
        let mut source = Source::new(&file.display(), &document.text);
        let item: Item<'_> = source.parse(&document.text)?;
        let mark = Mark::from_status(&source.parse::<String>(item.status.get())?);
        let mut task = Task::new(&sheet.place, 0, item.id.0, item.subject, mark);
        task.body = item.description.unwrap_or_default();
        let index = sheet.push(task, Spot::ELSEWHERE)?;
        item.blocked_by
            .into_iter()
            .flatten()
            .for_each(|target| sheet.link(index, target.0, Rigour::MayDangle));
    }
    Ok(sheet)
}

pub(super) fn file_of(list: &Path, id: &TaskId) -> PathBuf {
    let name = id.as_str().rsplit([':', '/']).next().unwrap_or_default();
    list.join(format!("{name}.json"))
}

pub(super) fn set_status(file: &Path, bytes: &[u8], done: bool) -> Result<Vec<u8>> {
    let document = Document::decode(file, bytes)?;
    let mut source = Source::new(&file.display(), &document.text);
    let item: Item<'_> = source.parse(&document.text)?;
    let mut text = document.text.to_string();
    text.replace_range(
        span(&source.span(item.status.get())),
        if done { "\"completed\"" } else { "\"pending\"" },
    );
    Ok(document.encode(&text))
}
