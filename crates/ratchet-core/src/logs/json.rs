//! Lines that are JSON objects, in the shapes that common loggers write.

use serde_json::Value;

use super::classify::kind_of;
use super::line::{Level, Line};
use super::trace::Trace;

const LEVELS: [&str; 5] = ["level", "severity", "levelname", "lvl", "log.level"];
const MESSAGES: [&str; 4] = ["msg", "message", "event", "text"];
const ERRORS: [&str; 3] = ["error", "err", "exception"];
const STACKS: [&str; 7] =
    ["stack", "exc_info", "traceback", "stack_trace", "stacktrace", "exception", "error"];

/// The failure that one JSON record tells of.
pub fn failure(record: &Value, line: &Line<'_>) -> Option<Trace> {
    let error = first(record, &ERRORS);
    let error_text = error.and_then(|error| error.as_str().or_else(|| first(error, &MESSAGES)?.as_str()));
    let level = first(record, &LEVELS).and_then(level).or(error_text.map(|_| Level::Error));
    let message = first(record, &MESSAGES).or_else(|| first(record.get("fields")?, &MESSAGES));
    let message = message.and_then(Value::as_str).unwrap_or_default();
    let stack = [Some(record), error]
        .into_iter()
        .flatten()
        .flat_map(|holder| STACKS.iter().filter_map(|key| holder.get(key)?.as_str()))
        .find(|text| text.trim_end().contains('\n'));

    let mut lines = message.lines();
    let mut headline = lines.next().unwrap_or_default().to_owned();
    if let Some(error) = error_text.filter(|error| Some(*error) != stack && *error != message) {
        headline = if headline.is_empty() { error.to_owned() } else { format!("{headline}: {error}") };
    }
    if let Some(status) =
        record.get("status").and_then(Value::as_u64).filter(|code| *code == 429 || *code / 100 == 5)
    {
        headline = format!("{headline} (status {status})");
    }
    let level = if stack.is_some() && kind_of(level, &headline).is_none() && level >= Some(Level::Warn) {
        Some(Level::Error)
    } else {
        level
    };
    let pid = record.get("pid").and_then(Value::as_u64).and_then(|pid| pid.try_into().ok()).or(line.pid);
    let mut trace =
        Trace::start(&Line { whole: line.whole, body: &headline, level, pid, ..Line::default() })?;
    for text in lines.chain(stack.into_iter().flat_map(str::lines)).filter(|text| !text.trim().is_empty()) {
        trace.take(&Line { whole: text, body: text, ..Line::default() });
    }
    Some(trace)
}

fn first<'a>(record: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().filter_map(|key| record.get(key)).find(|value| !value.is_null() && *value != "")
}

/// Pino and Bunyan count levels in tens, with errors at 50.
fn level(value: &Value) -> Option<Level> {
    match value.as_u64() {
        Some(50..) => Some(Level::Error),
        Some(40..) => Some(Level::Warn),
        Some(30..) => Some(Level::Info),
        Some(_) => Some(Level::Debug),
        None => Level::named(value.as_str()?),
    }
}
