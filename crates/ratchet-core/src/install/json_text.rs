//! Edits JSON settings as text, so that the user's comments and layout stay and an edit can be undone exactly.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;
use serde::de::Error as _;
use serde_json::value::RawValue;
use serde_json::{Error, Result, Value, json};

static COMMENTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|(//[^\n]*|/\*.*?\*/|^\x{feff})"#).expect("it is valid")
});
static LAST_COMMAS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"|(,)\s*[\]}]"#).expect("it is valid"));

pub(super) struct JsonText(pub String);

/// An object or an array.
struct Container {
    span: Range<usize>,
    /// Each value with its key, which is empty in an array.
    items: Vec<(String, Range<usize>)>,
}

/// Overwrites what the pattern's group matches with spaces, so that offsets and lines stay.
fn blank(pattern: &Regex, text: &str) -> String {
    let blanked = pattern.replace_all(text, |found: &Captures<'_>| {
        let length = found.get(1).map_or(0, |group| group.len());
        let spaces: String =
            found[0][..length].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }).collect();
        spaces + &found[0][length..]
    });
    blanked.into_owned()
}

impl JsonText {
    fn strict(&self) -> String {
        blank(&LAST_COMMAS, &blank(&COMMENTS, &self.0))
    }

    pub fn value(&self) -> Result<Value> {
        serde_json::from_str(&self.strict())
    }

    fn container(&self, path: &[&str]) -> Result<Option<Container>> {
        let strict = self.strict();
        let span = |raw: &RawValue| {
            let start = raw.get().as_ptr().addr() - strict.as_ptr().addr();
            start..start + raw.get().len()
        };
        let members = |raw| serde_json::from_str::<BTreeMap<String, &RawValue>>(RawValue::get(raw));
        let mut raw: &RawValue = serde_json::from_str(&strict)?;
        for key in path {
            let Some(inner) = members(raw)?.remove(*key) else { return Ok(None) };
            raw = inner;
        }
        let mut items: Vec<_> = match serde_json::from_str::<Vec<&RawValue>>(raw.get()) {
            Ok(elements) => elements.into_iter().map(|element| (String::new(), span(element))).collect(),
            Err(_) => members(raw)?.into_iter().map(|(key, value)| (key, span(value))).collect(),
        };
        items.sort_by_key(|(_, span)| span.start);
        Ok(Some(Container { span: span(raw), items }))
    }

    /// Sets the member at `path`, and makes the objects on the way to it.
    pub fn set(&mut self, path: &[&str], value: &Value) -> Result<()> {
        let (key, above) = path.split_last().expect("a path has a key");
        let Some(object) = self.container(above)? else { return self.set(above, &json!({ *key: value })) };
        match object.items.iter().find(|(name, _)| name == key) {
            Some((_, old)) if serde_json::from_str::<Value>(&self.strict()[old.clone()])? == *value => {}
            Some((_, old)) => self.0.replace_range(old.clone(), &value.to_string()),
            None => self.append(&object, '{', &format!("{}: ", json!(key)), value, path.len())?,
        }
        Ok(())
    }

    /// Makes `value` the one element of the array at `path` that `is_ours`.
    pub fn put(&mut self, path: &[&str], value: &Value, is_ours: impl Fn(&Value) -> bool) -> Result<()> {
        let Some(array) = self.container(path)? else { return self.set(path, &json!([value])) };
        match self.find(&array, is_ours) {
            Some((_, old)) if old == *value => {}
            Some((at, _)) => self.0.replace_range(array.items[at].1.clone(), &value.to_string()),
            None => self.append(&array, '[', "", value, path.len() + 1)?,
        }
        Ok(())
    }

    fn find(&self, array: &Container, is_ours: impl Fn(&Value) -> bool) -> Option<(usize, Value)> {
        let strict = self.strict();
        let values = array
            .items
            .iter()
            .map(|(_, span)| serde_json::from_str(&strict[span.clone()]).unwrap_or_default());
        values.enumerate().find(|(_, value)| is_ours(value))
    }

    fn append(
        &mut self,
        to: &Container,
        opener: char,
        label: &str,
        value: &Value,
        depth: usize,
    ) -> Result<()> {
        if !self.0[to.span.start..].starts_with(opener) {
            return Err(Error::custom(format!("a setting that must start with `{opener}` does not")));
        }
        let indented = self
            .0
            .lines()
            .map(|line| &line[..line.len() - line.trim_start().len()])
            .find(|indent| !indent.is_empty());
        let step = indented.unwrap_or("  ").to_owned();
        let line_end = if self.0.contains("\r\n") { "\r\n" } else { "\n" };
        let new_line = |depth| format!("{line_end}{}", step.repeat(depth));
        let mut pretty = Vec::new();
        let formatter = serde_json::ser::PrettyFormatter::with_indent(step.as_bytes());
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut pretty, formatter))?;
        let item = format!("\n{label}{}", String::from_utf8_lossy(&pretty)).replace('\n', &new_line(depth));
        match to.items.last() {
            Some((_, last)) => self.0.insert_str(last.end, &format!(",{item}")),
            None => self.0.insert_str(to.span.start + 1, &(item + &new_line(depth - 1))),
        }
        Ok(())
    }

    /// Removes the member at `path`, and the objects that this leaves empty.
    pub fn remove(&mut self, path: &[&str]) -> Result<()> {
        let Some((key, above)) = path.split_last() else { return Ok(()) };
        let Some(object) = self.container(above)? else { return Ok(()) };
        let found = object.items.iter().position(|(name, _)| name == key);
        found.map_or(Ok(()), |at| self.cut(above, &object, at))
    }

    /// Removes the element that `is_ours` from the array at `path`, and whatever this leaves empty.
    pub fn take(&mut self, path: &[&str], is_ours: impl Fn(&Value) -> bool) -> Result<()> {
        let Some(array) = self.container(path)? else { return Ok(()) };
        self.find(&array, is_ours).map_or(Ok(()), |(at, _)| self.cut(path, &array, at))
    }

    fn cut(&mut self, path: &[&str], from: &Container, at: usize) -> Result<()> {
        let plain = blank(&COMMENTS, &self.0);
        let previous_end =
            at.checked_sub(1).map_or(from.span.start + 1, |previous| from.items[previous].1.end);
        let end = from.items[at].1.end;
        let start = end - plain[previous_end..end].trim_start_matches([',', ' ', '\t', '\r', '\n']).len();
        let before = self.0[..start].trim_end();
        // After a line comment, the line end has to stay.
        let start = if plain[..start].trim_end().len() == before.len() { before.len() } else { start };
        let comma_after =
            plain[end..].trim_start().strip_prefix(',').map(|rest| plain.len() - rest.len() - 1);
        let comma_before = plain[previous_end..start].find(',').map(|offset| previous_end + offset);
        if let (None, Some(comma)) = (comma_before, comma_after) {
            self.0.remove(comma);
        }
        self.0.replace_range(start..end, "");
        if let Some(comma) = comma_before {
            self.0.remove(comma);
        }
        let is_bare = |left: Container| self.0[left.span.start + 1..left.span.end - 1].trim().is_empty();
        if self.container(path)?.is_some_and(is_bare) { self.remove(path) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_repeatable_and_undone_byte_for_byte() {
        for original in [
            "{\"a\":1}",
            "\u{feff}{\r\n\t// é, {\r\n\t\"list\": [1, 2,], /* x */\r\n\t\"url\": \"http://a\" // last\r\n}\r\n",
            "{\n    \"servers\": {\"other\": {}},\n}",
        ] {
            let mut text = JsonText(original.to_owned());
            let mut versions = Vec::new();
            for _ in 0..2 {
                text.set(&["servers", "ours", "args"], &json!(["mcp"])).unwrap();
                text.put(&["list"], &json!("ours"), |value| value == "ours").unwrap();
                versions.push(text.0.clone());
            }
            assert_eq!(versions[0], versions[1]);
            assert_eq!(text.value().unwrap()["servers"]["ours"]["args"][0], "mcp");
            text.remove(&["servers", "ours"]).unwrap();
            text.take(&["list"], |value| value == "ours").unwrap();
            assert_eq!(text.0, original);
        }
    }

    #[test]
    fn a_first_member_is_removed_with_the_comma_after_it() {
        let mut text = JsonText("{ // note\n \"ours\": 1, \"b\": 2}".to_owned());
        text.remove(&["ours"]).unwrap();
        assert_eq!(text.value().unwrap(), json!({ "b": 2 }));
        assert!(text.0.contains("note"));
    }

    #[test]
    fn no_text_panics_and_valid_text_stays_valid() {
        let parts =
            ["{", "}", "[", "]", ",", "\"a\":", "\"b\":", "1", "\n", "//", "/*é*/", "{}", "[]", "\"", " "];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..5000 {
            let inside: String = (0..random.usize(..7)).map(|_| parts[random.usize(..parts.len())]).collect();
            let mut text = JsonText(format!("{{{inside}}}"));
            let was_valid = text.value().is_ok();
            let _ = text.put(&["a"], &json!(2), |_| false);
            let _ = text.set(&["b", "a"], &json!(2));
            let _ = text.take(&["a"], |value| value == 1);
            let _ = text.remove(&["b"]);
            assert!(!was_valid || text.value().is_ok(), "{inside:?} became {:?}", text.0);
        }
    }
}
