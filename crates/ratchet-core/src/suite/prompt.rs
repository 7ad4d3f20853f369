//! A prompt: a text, or a list of messages.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::files::{self, Format};
use super::{Assertion, Case};
use crate::model::{Role, Turn};
use crate::{Error, Result, text};

const TEXT_ENDINGS: [&str; 3] = [".txt", ".md", ".j2"];

pub(super) struct Message {
    /// None for the instruction.
    pub role: Option<Role>,
    pub text: String,
}

/// The prompts that one entry under `prompts` stands for.
pub(super) fn read(written: &Value, folder: &Path) -> Result<Vec<Vec<Message>>> {
    let Some(name) = files::linked(written).or(written.as_str().filter(|text| names_file(text, folder)))
    else {
        return Ok(vec![messages(written)?]);
    };
    if name.contains("://") || name.starts_with("exec:") || Format::of(Path::new(name)) == Some(Format::Csv) {
        return Err(Error::invalid(format!("ratchet does not take prompts from {name}")));
    }
    match files::load(folder, name)? {
        Value::String(text) if name.ends_with(".txt") => {
            let lines: Vec<_> = text.lines().collect();
            let parts = lines.split(|line| line.trim() == "---").map(|lines| lines.join("\n"));
            parts.filter(|part| !part.trim().is_empty()).map(|part| messages(&part.trim().into())).collect()
        }
        whole => Ok(vec![messages(&whole)?]),
    }
}

/// promptfoo takes a file's name without `file://` too.
fn names_file(text: &str, folder: &Path) -> bool {
    let has_ending = files::is_code(text)
        || Format::of(Path::new(text)).is_some()
        || TEXT_ENDINGS.iter().any(|ending| text.ends_with(ending));
    let is_one_word = !text.contains(char::is_whitespace) && !text.contains("{{");
    text.starts_with("exec:")
        || (is_one_word && (has_ending || text.contains("://")))
        || (has_ending && folder.join(text).is_file())
}

pub(super) fn is_chat(value: &Value) -> bool {
    value[0].get("role").is_some()
}

fn messages(prompt: &Value) -> Result<Vec<Message>> {
    let Value::String(text) = prompt else { return chat(prompt) };
    match serde_json::from_str(text) {
        Ok(listed) if is_chat(&listed) => chat(&listed),
        _ if text.trim_start().starts_with("- role:") => chat(&files::yaml(text)?),
        _ => Ok(vec![Message { role: Some(Role::User), text: text.clone() }]),
    }
}

pub(super) fn chat(listed: &Value) -> Result<Vec<Message>> {
    #[derive(Deserialize)]
    struct Written {
        role: String,
        content: String,
    }
    let written = Vec::<Written>::deserialize(listed).map_err(|cause| {
        Error::invalid("it is neither a text nor a list of messages with `role` and `content`")
            .with_cause(cause)
    })?;
    let message = |Written { role, content }| match role.as_str() {
        "system" | "developer" => Ok(Message { role: None, text: content }),
        "user" => Ok(Message { role: Some(Role::User), text: content }),
        "assistant" => Ok(Message { role: Some(Role::Assistant), text: content }),
        _ => Err(Error::invalid(format!("ratchet lacks the role `{}`", text::one_line(&role, 40)))),
    };
    written.into_iter().map(message).collect()
}

/// The case that asks these messages. With a blank `topic`, the turns are its topic.
pub(super) fn case(messages: Vec<Message>, mut topic: String, assertions: Vec<Assertion>) -> Result<Case> {
    let (mut system, mut history) = (Vec::new(), Vec::new());
    for Message { role, text } in messages {
        match role {
            Some(role) => history.push(Turn { role, text }),
            None => system.push(text),
        }
    }
    if topic.trim().is_empty() {
        topic = history.iter().map(|turn| turn.text.as_str()).collect::<Vec<_>>().join("\n");
    }
    let input = history.pop().filter(|last| last.role == Role::User);
    let input = input.ok_or_else(|| Error::invalid("a prompt must end with a message from the user"))?.text;
    Ok(Case { system: system.join("\n\n"), history, ..Case::new(topic, input, assertions) })
}
