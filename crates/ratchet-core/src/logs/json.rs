//! Lines that are JSON objects, in the shapes that common loggers write.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::classify::kind_of;
use super::line::{Level, Line};
use super::trace::{PYTHON_HEADER, Trace};

const LEVELS: [&str; 5] = ["level", "severity", "levelname", "lvl", "log.level"];
const MESSAGES: [&str; 4] = ["msg", "message", "event", "text"];
const ERRORS: [&str; 3] = ["error", "err", "exception"];
const STACKS: [&str; 7] =
    ["stack", "exc_info", "traceback", "stack_trace", "stacktrace", "exception", "error"];

/// The fields of the object with which `text` starts, as far as they can be read: a long line is cut short.
pub fn record(text: &str) -> Value {
    let mut fields = Map::new();
    let mut read =
        |text: &str| serde_json::Deserializer::from_str(text).deserialize_map(Fields(&mut fields)).is_ok();
    if !read(text) {
        read(&format!("{text}\""));
    }
    fields.into()
}

struct Fields<'a>(&'a mut Map<String, Value>);

impl<'de> Visitor<'de> for Fields<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((name, value)) = object.next_entry()? {
            self.0.insert(name, value);
        }
        Ok(())
    }
}

/// The failure that one JSON record tells of.
pub fn failure(record: &Value, line: &Line<'_>) -> Option<Trace> {
    let error = first(record, &ERRORS);
    let error_text = error.and_then(|error| error.as_str().or_else(|| first(error, &MESSAGES)?.as_str()));
    let nested = || record["log"].get("level").or_else(|| record["record"]["level"].get("name"));
    let level = first(record, &LEVELS).or_else(nested).and_then(level).or(line.level);
    let level = level.or(error_text.map(|_| Level::Error));
    let message = first(record, &MESSAGES).or_else(|| first(record.get("fields")?, &MESSAGES));
    let message = message.and_then(Value::as_str).unwrap_or_default();
    let stack = [Some(record), error]
        .into_iter()
        .flatten()
        .flat_map(|holder| STACKS.iter().filter_map(|key| holder.get(key)?.as_str()))
        .find(|text| text.trim_end().contains('\n'));
    let listed = listed_traceback(record);
    let stack = stack.or(listed.as_deref());

    let (headline, rest) = message.split_once('\n').unwrap_or((message, ""));
    let mut headline = headline.trim_end().to_owned();
    if let Some(error) = error_text.filter(|error| Some(*error) != stack && *error != message) {
        headline = if headline.is_empty() { error.to_owned() } else { format!("{headline}: {error}") };
    }
    if let Some(status) =
        record.get("status").and_then(Value::as_u64).filter(|code| *code == 429 || *code / 100 == 5)
    {
        headline = format!("{headline} (status {status})");
    }
    let level =
        if stack.is_some() && kind_of(level, &headline).is_none() && level.is_none_or(|it| it >= Level::Warn)
        {
            Some(Level::Error)
        } else {
            level
        };
    let pid = record.get("pid").and_then(Value::as_u64).and_then(|pid| pid.try_into().ok()).or(line.pid);
    let mut trace =
        Trace::start(&Line { whole: line.whole, body: &headline, level, pid, ..Line::default() })?;
    trace.take_text(rest);
    trace.take_text(stack.unwrap_or_default());
    Some(trace)
}

/// The trace that a line of another format holds as a quoted string.
pub fn quoted_trace(line: &str) -> Option<String> {
    let before = &line[..line.find("\\n  ").or_else(|| line.find("\\n\\t"))?];
    let (start, _) = before.rmatch_indices('"').find(|(at, _)| !before[..*at].ends_with('\\'))?;
    String::deserialize(&mut serde_json::Deserializer::from_str(&line[start..])).ok()
}

/// Structlog gives an exception as data. This spells it as Python does.
fn listed_traceback(record: &Value) -> Option<String> {
    let exception = record["exception"].get(0)?;
    let frames = exception["frames"].as_array()?.iter().filter_map(|frame| {
        let (file, name) = (frame["filename"].as_str()?, frame["name"].as_str()?);
        Some(format!("  File \"{file}\", line {}, in {name}\n", frame["lineno"]))
    });
    let (name, message) = (exception["exc_type"].as_str()?, exception["exc_value"].as_str()?);
    Some(format!("{PYTHON_HEADER}\n{}{name}: {message}", frames.collect::<String>()))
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
