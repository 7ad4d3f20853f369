//! Proven instincts for other agents to read: a block in AGENTS.md or CLAUDE.md, or a skill.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use utoipa::ToSchema;

use super::recall::line;
use super::words::{is_filler, words};
use super::{Instinct, InstinctFilter, InstinctId, State, instincts, rows};
use crate::store::Paging;
use crate::{Error, Project, Result, text};

const BEGIN: &str = "<!-- ratchet:instincts:begin -->";
const END: &str = "<!-- ratchet:instincts:end -->";
const LARGEST_FILE: u64 = 8 << 20;
/// Agents read the file with every prompt, and Codex only its first 32 KiB.
const LARGEST_BLOCK: usize = 16 << 10;
const SMALLEST_GROUP: usize = 3;
/// Groups are looked for among this many of the most confident instincts.
const GROUPED: u32 = 2000;

/// Instincts on one theme, which could become a skill.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct SkillGroup {
    pub theme: String,
    pub instincts: Vec<InstinctId>,
    pub suggested_skill_name: String,
    pub avg_confidence: f64,
}

/// How many proven instincts a block holds, and how many more did not fit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Published {
    pub written: usize,
    pub left_out: usize,
}

/// Groups of three or more instincts in use, none under 0.5 confidence, the most confident group first.
pub fn skill_groups(project: &Project) -> Result<Vec<SkillGroup>> {
    let mut by_theme: BTreeMap<String, Vec<Instinct>> = BTreeMap::new();
    for instinct in instincts(project, InstinctFilter::default(), Paging::first(GROUPED))?.items {
        if instinct.state != State::Retired && instinct.confidence >= 0.5 {
            by_theme.entry(theme(&instinct)).or_default().push(instinct);
        }
    }
    let large_enough = by_theme.into_iter().filter(|(_, members)| members.len() >= SMALLEST_GROUP);
    let mut groups: Vec<_> = large_enough
        .map(|(theme, members)| SkillGroup {
            suggested_skill_name: skill_name(&format!("{} patterns", text::one_line(&theme, 40))),
            theme,
            avg_confidence: members.iter().map(|member| member.confidence).sum::<f64>()
                / members.len() as f64,
            instincts: members.iter().map(|member| member.id).collect(),
        })
        .collect();
    groups.sort_by(|a, b| b.avg_confidence.total_cmp(&a.avg_confidence));
    Ok(groups)
}

fn theme(instinct: &Instinct) -> String {
    let named = instinct.tags.first().or(instinct.scope.as_ref()).map(|name| name.to_lowercase());
    named.unwrap_or_else(|| {
        let text = format!("{} {}", instinct.trigger, instinct.pattern).to_lowercase();
        words(&text).find(|word| !is_filler(word)).unwrap_or("general").to_owned()
    })
}

fn skill_name(text: &str) -> String {
    let text = text.to_lowercase();
    let parts: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    parts.join("-")
}

/// Writes the proven instincts between ratchet's markers in a Markdown file, and leaves the rest of it as it is.
pub fn export_block(project: &Project, path: &Path, theme: Option<&str>) -> Result<Published> {
    let (lines, published) = proven_lines(project, theme)?;
    let old = read_markdown(path)?;
    // With none left, a block from earlier must still be emptied.
    if !lines.is_empty() || old.contains(BEGIN) {
        text::write_atomically(path, with_block(path, &old, &lines)?.as_bytes())?;
    }
    Ok(published)
}

/// Writes the proven instincts as `SKILL.md` in `folder`, whose name is the skill's.
pub fn export_skill(project: &Project, folder: &Path, theme: Option<&str>) -> Result<Published> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    if name.is_empty() || name.len() > 64 || name != skill_name(&name) {
        return Err(Error::invalid(format!("`{name}` cannot be the name of a skill")).with_hint(
            "name the folder with lower-case letters, digits and hyphens, such as project-instincts",
        ));
    }
    let path = folder.join("SKILL.md");
    if path.exists() {
        return export_block(project, &path, theme);
    }
    let (lines, published) = proven_lines(project, theme)?;
    if !lines.is_empty() {
        let about =
            theme.map_or_else(|| "this project".to_owned(), |theme| skill_name(theme).replace('-', " "));
        let head = format!(
            "---\nname: \"{name}\"\ndescription: Rules and worked examples that measurably improved answers. \
             Use when working on {about}.\n---\n"
        );
        text::write_atomically(&path, with_block(&path, &head, &lines)?.as_bytes())?;
    }
    Ok(published)
}

/// Rules before examples and the most confident first, as many as fit.
fn proven_lines(project: &Project, wanted: Option<&str>) -> Result<(String, Published)> {
    let clause = "WHERE state = 'proven' ORDER BY kind DESC, confidence DESC, id";
    let mut proven: Vec<Instinct> = project.store.read(|db| rows::select(db, clause, []))?;
    proven.retain(|instinct| wanted.is_none_or(|wanted| theme(instinct) == wanted.to_lowercase()));
    let (mut lines, mut published) = (String::new(), Published::default());
    for line in proven.iter().map(|instinct| inert(&line(instinct)) + "\n") {
        if lines.len() + line.len() <= LARGEST_BLOCK {
            lines += &line;
            published.written += 1;
        } else {
            published.left_out += 1;
        }
    }
    Ok((lines, published))
}

/// A model wrote the line. It must not end the block, nor make an agent import a file, as `@path` does,
/// nor make a skill run a command, as an exclamation mark beside backticks does.
fn inert(line: &str) -> String {
    static IMPORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|[^\p{L}\p{N}\\])@").expect("a valid pattern"));
    let line = IMPORT.replace_all(line, r"$1\@");
    line.replace("<!--", "&lt;!--").replace("!`", "!\\`").replace("`!", "`\\!")
}

/// Not `read_text`: a byte order mark has to be written back.
fn read_markdown(path: &Path) -> Result<String> {
    let bytes = if path.exists() { text::read_bytes(path, LARGEST_FILE)? } else { Vec::new() };
    String::from_utf8(bytes).map_err(|_| {
        Error::invalid(format!("{} is not UTF-8 text", path.display())).with_hint("save it as UTF-8")
    })
}

fn with_block(path: &Path, old: &str, lines: &str) -> Result<String> {
    let newline = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let block = format!("{BEGIN}\n## Proven instincts\n\n{lines}{END}").replace('\n', newline);
    match (&old.match_indices(BEGIN).collect::<Vec<_>>()[..], &old.match_indices(END).collect::<Vec<_>>()[..])
    {
        ([], []) if old.is_empty() => Ok(block + newline),
        ([], []) => {
            let gap = newline.repeat(if old.ends_with('\n') { 1 } else { 2 });
            Ok(format!("{old}{gap}{block}{newline}"))
        }
        ([(begin, _)], [(end, _)]) if begin < end => {
            Ok([&old[..*begin], &block, &old[end + END.len()..]].concat())
        }
        _ => Err(Error::invalid(format!("ratchet's markers in {} do not form one pair", path.display()))
            .with_hint(format!("leave one {BEGIN} and one {END} after it, or remove them all"))),
    }
}
