//! The files of a suite as values: the suite itself, and those that it names with `file://`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::{Context, Error, Result, text};

pub(super) const LARGEST_FILE: u64 = 32 << 20;
/// With aliases written out. It allows the most cases 40 each.
const MOST_YAML_NODES: usize = 4_000_000;
const CODE_ENDINGS: [&str; 9] = [".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".rb", ".sh"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Csv,
    JsonLines,
    Json,
    Yaml,
}

impl Format {
    pub(super) fn of(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_string_lossy().to_lowercase() {
            "csv" | "tsv" => Some(Self::Csv),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "json" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }
}

/// Line ends inside a value would otherwise differ with the editor that saved the file.
pub(super) fn read_file(path: &Path) -> Result<String> {
    Ok(text::read_text(path, LARGEST_FILE)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The name of the file that a value stands for.
pub(super) fn linked(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix("file://")
}

/// A value, or the content of the file that it names.
pub(super) fn resolve(folder: &Path, value: &Value) -> Result<Value> {
    linked(value).map_or_else(|| Ok(value.clone()), |name| load(folder, name))
}

/// The data in a JSON or YAML file, or the text of any other.
pub(super) fn load(folder: &Path, name: &str) -> Result<Value> {
    if is_code(name) {
        return Err(Error::invalid(format!("ratchet does not run {name} to make a value")));
    }
    let path = folder.join(name);
    let text = read_file(&path)?;
    match Format::of(&path) {
        Some(Format::JsonLines) => json_lines(&text).map(|row| Ok(row?.1)).collect(),
        Some(Format::Json) => json(&text),
        Some(Format::Yaml) => yaml(&text),
        Some(Format::Csv) | None => Ok(text.trim().into()),
    }
    .context(|| name)
}

/// Such as `prompts.py` or `prompts.py:make`.
pub(super) fn is_code(name: &str) -> bool {
    CODE_ENDINGS.iter().any(|ending| name.split(':').next().is_some_and(|file| file.ends_with(ending)))
}

pub(super) fn json(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|cause| Error::invalid("it is not valid JSON").with_cause(cause))
}

/// Each value with the number of its line.
pub(super) fn json_lines(text: &str) -> impl Iterator<Item = Result<(usize, Value)>> {
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).map(|(number, line)| {
        let broken = |cause| Error::invalid(format!("line {number} is not valid JSON")).with_cause(cause);
        Ok((number, serde_json::from_str(line).map_err(broken)?))
    })
}

pub(super) fn yaml<T: DeserializeOwned>(text: &str) -> Result<T> {
    // One anchor may well serve every test.
    let budget = serde_saphyr::budget! {
        enforce_alias_anchor_ratio: false,
        max_events: 2 * MOST_YAML_NODES,
        max_nodes: MOST_YAML_NODES,
        max_aliases: MOST_YAML_NODES,
        max_merge_keys: MOST_YAML_NODES,
    };
    // As in promptfoo, `yes` and `no` are words. So are `007` and `1_000`.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        with_snippet: false,
        budget: budget,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MOST_YAML_NODES },
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|cause| Error::invalid("it cannot be read as YAML").with_cause(cause.to_string()))
}

/// Gives the cells of a YAML table their own spelling back: `1.10`, `+44` and `True` are not `1.1`, `44` and `true`.
pub(super) fn respell(rows: &mut [Value], text: &str) -> Result<()> {
    let is_converted = |cell: &Value| cell.is_number() || cell.is_boolean();
    let Some(mut rows) = rows.iter_mut().map(Value::as_object_mut).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    if !rows.iter().any(|row| row.values().any(is_converted)) {
        return Ok(());
    }
    let placed: Vec<BTreeMap<String, Spanned<Value>>> = yaml(text)?;
    for (row, cells) in rows.iter_mut().zip(placed) {
        for (title, cell) in cells.into_iter().filter(|(_, cell)| is_converted(&cell.value)) {
            let span = cell.defined.span();
            let place = span.byte_offset().zip(span.byte_len());
            if let Some(spelling) =
                place.and_then(|(start, length)| text.get(start as usize..)?.get(..length as usize))
            {
                row.insert(title, spelling.into());
            }
        }
    }
    Ok(())
}
