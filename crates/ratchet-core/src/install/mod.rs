//! Registers the MCP server, the Stop hook and the skills with an agent, and takes them out again.

mod json_text;
mod layout;
mod skills;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

use self::json_text::JsonText;
use self::layout::{Entry, TOOL_SECONDS};
use self::skills::{MANIFEST_FILE, SKILL_FILE, SKILLS, manifest};
use crate::host::Host;
use crate::text::{read_text, rewrite, write_atomically};
use crate::{Context, Error, Result, word_enum};

const SERVER: &str = "ratchet";
const LARGEST_SETTINGS: u64 = 64 << 20;

type Cause = Box<dyn std::error::Error + Send + Sync>;

word_enum! {
    /// An agent that ratchet can run inside.
    pub enum HostAgent {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
        OpenCode = "opencode",
    }
}

pub enum Scope {
    /// The settings in this folder.
    Project(PathBuf),
    User,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Install,
    Undo,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub written: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    /// Skills that the user wrote or changed, which are left as they are.
    pub kept: Vec<PathBuf>,
    pub next_step: Option<&'static str>,
}

/// `program` is how the agent is to start ratchet. Nothing is written unless every file can be merged.
pub fn apply(
    host: &Host,
    agent: HostAgent,
    scope: &Scope,
    program: &str,
    direction: Direction,
) -> Result<Report> {
    let layout = layout::layout(host, agent, scope, program)?;
    let installs = direction == Direction::Install;
    let mut report = Report { next_step: installs.then_some(layout.next_step), ..Report::default() };
    let merged = |file: &Path| {
        let mut entries = layout.entries.iter().filter(|(of, _)| of == file);
        entries.try_fold(read(file)?, |text, (_, entry)| merge(&text, entry, program, direction)).map_err(
            |cause| {
                Error::invalid(format!("cannot merge into {}", file.display()))
                    .with_cause(cause)
                    .with_hint("mend that file and run this again; nothing was changed")
            },
        )
    };
    // What each file is to hold; nothing, for one that is to go.
    let mut wanted: BTreeMap<PathBuf, String> = BTreeMap::new();
    for (file, _) in &layout.entries {
        wanted.insert(file.clone(), merged(file)?);
    }
    for (name, text) in SKILLS {
        let [skill, its_manifest] =
            [SKILL_FILE, MANIFEST_FILE].map(|file| layout.skills.join(name).join(file));
        // A copy from an older ratchet still matches the manifest that came with it.
        let present = read(&skill)?;
        if !present.is_empty() && present != text && manifest(&present) != Some(read(&its_manifest)?) {
            report.kept.push(skill);
            continue;
        }
        let contents =
            [(skill, text.to_owned()), (its_manifest, manifest(text).expect("a test generates it"))];
        wanted.extend(contents.map(|(file, content)| (file, if installs { content } else { String::new() })));
    }
    for (file, content) in wanted {
        if read(&file)? == content {
            continue;
        } else if content.is_empty() && !file.is_symlink() {
            fs::remove_file(&file).context(|| format!("cannot remove {}", file.display()))?;
            let own_folder = layout.skills.parent().unwrap_or(&layout.skills);
            let mut emptied = file.ancestors().skip(1).take_while(|folder| folder.starts_with(own_folder));
            let _ = emptied.try_for_each(fs::remove_dir);
            report.removed.push(file);
        } else {
            let is_json = file.extension().is_some_and(|extension| extension != "toml");
            let bytes =
                |text: String| if text.is_empty() && is_json { b"{}\n".into() } else { text.into_bytes() };
            if file.exists() && layout.entries.iter().any(|(of, _)| *of == file) {
                // An agent that is running saves its settings often.
                rewrite(&file, LARGEST_SETTINGS, |_| merged(&file).map(bytes))?;
            } else {
                write_atomically(&file, &bytes(content))?;
            }
            report.written.push(file);
        }
    }
    Ok(report)
}

fn read(file: &Path) -> Result<String> {
    if file.exists() { read_text(file, LARGEST_SETTINGS) } else { Ok(String::new()) }
}

fn merge(before: &str, entry: &Entry, program: &str, direction: Direction) -> Result<String, Cause> {
    let mut text = JsonText(if before.trim().is_empty() { "{}\n" } else { before }.to_owned());
    let untouched = text.0.clone();
    match (entry, direction) {
        (Entry::CodexServer, _) => return merge_codex(before, program, direction),
        (Entry::Server(key, members), Direction::Install) => {
            for (name, value) in members.as_object().into_iter().flatten() {
                text.set(&[key, SERVER, name], value)?;
            }
        }
        (Entry::Server(key, _), Direction::Undo) => text.remove(&[key, SERVER])?,
        (Entry::Element(path, ours), Direction::Install) => {
            text.put(path, ours, |other| is_like(ours, other))?
        }
        (Entry::Element(path, ours), Direction::Undo) => text.take(path, |other| is_like(ours, other))?,
    }
    text.value()?;
    Ok(match text.0 {
        after if after == untouched => before.to_owned(),
        after if after.split_whitespace().eq(["{", "}"]) => String::new(),
        after => after,
    })
}

/// Whether an element is ours, though ratchet may have been somewhere else when it was written.
fn is_like(ours: &Value, other: &Value) -> bool {
    let runs_our_hook = |hook: &Value| {
        let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
        matches!(&words[..], [program, hook, stop] if Path::new(program).ends_with(SERVER) && hook == "hook" && stop == "stop")
    };
    ours == other
        || other["hooks"].as_array().is_some_and(|hooks| matches!(&hooks[..], [only] if runs_our_hook(only)))
}

fn merge_codex(before: &str, program: &str, direction: Direction) -> Result<String, Cause> {
    let mut document: DocumentMut = before.parse()?;
    let mut unnamed = Table::new();
    unnamed.set_implicit(true);
    let servers = document.entry("mcp_servers").or_insert(Item::Table(unnamed));
    let servers = servers.as_table_like_mut().ok_or("`mcp_servers` is not a table")?;
    if direction == Direction::Install {
        let ours = servers.entry(SERVER).or_insert(toml_edit::table());
        let ours = ours.as_table_like_mut().ok_or("`mcp_servers.ratchet` is not a table")?;
        ours.insert("command", toml_edit::value(program));
        ours.insert("args", toml_edit::value(toml_edit::Array::from_iter(["mcp"])));
        // Without it, `codex exec` cancels every call.
        ours.insert("default_tools_approval_mode", toml_edit::value("approve"));
        ours.insert("tool_timeout_sec", toml_edit::value(TOOL_SECONDS));
    } else if servers.remove(SERVER).is_none() {
        return Ok(before.to_owned());
    }
    let after = document.to_string();
    Ok(if before.contains("\r\n") { after.replace("\r\n", "\n").replace('\n', "\r\n") } else { after })
}
