//! Suites in promptfoo's shape: `prompts`, `tests[].vars` and `tests[].assert`.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::compiler::Compiler;
use super::table::Row;
use super::template::{self, Vars};
use super::{Assertion, Case, Format, MOST_CASES, Parsed, amount, document, json_lines, plain, read_file};
use crate::model::{Role, Turn};
use crate::{Context, Error, Result, text};

/// The most text that a suite's cases may come to, once its templates are filled.
const LARGEST_EXPANSION: usize = 256 << 20;

// Any other key could change what passes, so it is refused and not skipped.
const SUITE_KEYS: &str = "prompts tests defaultTest providers targets description metadata tags env sharing \
    outputPath evaluateOptions commandLineOptions writeLatestResults derivedMetrics $schema";
const TEST_KEYS: &str = "vars assert description threshold metadata options id weight area held_out";
const OPTION_KEYS: &str = "provider disableVarExpansion disableDefaultAsserts runSerially";
const ASSERTION_KEYS: &str = "type value threshold weight metric provider";

struct Message {
    role: Option<Role>,
    template: String,
}

struct Reader<'a> {
    folder: &'a Path,
    prompts: Vec<Vec<Message>>,
    defaults: Vars,
    compiler: Compiler,
    expanded: usize,
    parsed: Parsed,
}

pub(super) fn read(config: &Value, folder: &Path) -> Result<Parsed> {
    let config = fields(config, SUITE_KEYS)?;
    let mut reader = Reader {
        folder,
        prompts: Vec::new(),
        defaults: Vars::new(),
        compiler: Compiler::default(),
        expanded: 0,
        parsed: Parsed::default(),
    };
    if config.contains_key("providers") || config.contains_key("targets") {
        reader
            .parsed
            .warnings
            .push("the suite's `providers` are not used; `--model` names what is tested".to_owned());
    }
    for (number, prompt) in (1..).zip(items(config.get("prompts"))) {
        reader.add_prompt(prompt).context(|| format!("prompt {number}"))?;
    }
    if reader.prompts.is_empty() {
        return Err(
            Error::invalid("it has no `prompts`").with_hint("add one, such as prompts: ['{{input}}']")
        );
    }
    let defaults = reader.resolve(config.get("defaultTest").unwrap_or(&Value::Null))?;
    reader.defaults = fields(&defaults, TEST_KEYS).context(|| "defaultTest")?;
    let mut number = 0;
    for entry in items(config.get("tests")) {
        for test in items(Some(&reader.resolve(entry)?)) {
            number += 1;
            reader.add_test(test).context(|| format!("test {number}"))?;
        }
    }
    Ok(reader.parsed)
}

impl Reader<'_> {
    /// A value, or the content of the file that it names with `file://`.
    fn resolve(&self, value: &Value) -> Result<Value> {
        let Some(name) = value.as_str().and_then(|text| text.strip_prefix("file://")) else {
            return Ok(value.clone());
        };
        let path = self.folder.join(name);
        let is_code = [".py", ".js", ".mjs", ".cjs", ".ts"]
            .iter()
            .any(|ending| name.split(':').next().is_some_and(|file| file.ends_with(ending)));
        match Format::of(&path) {
            _ if is_code => Err(Error::invalid(format!("ratchet does not run {name} to make a value"))),
            Ok(Format::Csv) => {
                Err(Error::invalid(format!("ratchet does not read {name} from inside a suite"))
                    .with_hint("give it the columns `input` and `expected`, and name it as the suite"))
            }
            Ok(Format::JsonLines) => json_lines(&read_file(&path)?).map(|row| Ok(row?.1)).collect(),
            Ok(format) => document(&read_file(&path)?, format).context(|| name),
            Err(_) => Ok(read_file(&path)?.trim().into()),
        }
    }

    fn add_prompt(&mut self, written: &Value) -> Result<()> {
        let prompt = self.resolve(written.get("raw").or(written.get("id")).unwrap_or(written))?;
        let messages = match &prompt {
            Value::String(text) => match serde_json::from_str(text) {
                Ok(chat @ Value::Array(_)) if chat[0].get("role").is_some() => messages(&chat)?,
                _ => vec![Message { role: Some(Role::User), template: text.clone() }],
            },
            chat => messages(chat)?,
        };
        for message in &messages {
            self.parsed.common_text += &template::literal(&message.template)?;
            self.parsed.common_text.push(' ');
        }
        self.prompts.push(messages);
        Ok(())
    }

    fn add_test(&mut self, test: &Value) -> Result<()> {
        let test = fields(test, TEST_KEYS)?;
        let options = fields(&self.merged(&test, "options")?.into(), OPTION_KEYS).context(|| "options")?;
        let is_set = |option: &str| options.get(option) == Some(&Value::Bool(true));
        let inherited =
            items(self.defaults.get("assert")).iter().filter(|_| !is_set("disableDefaultAsserts"));
        let asserts: Vec<_> = inherited.chain(items(test.get("assert"))).cloned().collect();
        if asserts.is_empty() {
            return Err(Error::invalid("it has no `assert`, so any answer would pass"));
        }
        let threshold = number(&test, "threshold")?.or(number(&self.defaults, "threshold")?);
        let labels = [
            Row::from_cells(&self.defaults)?,
            Row::from_cells(&self.merged(&test, "metadata")?)?,
            Row::from_cells(&test)?,
        ];
        let written = self.merged(&test, "vars")?;
        let own_vars = test.get("vars").and_then(Value::as_object).filter(|own| !own.is_empty());
        for vars in self.combinations(&written, !is_set("disableVarExpansion"))? {
            let assertions: Vec<_> =
                asserts.iter().map(|assert| self.assertion(assert, &vars)).collect::<Result<_>>()?;
            let distinct = vars.iter().filter(|(name, _)| own_vars.is_none_or(|own| own.contains_key(*name)));
            let distinct: Vec<_> = distinct.collect();
            for prompt in &self.prompts {
                let mut case = fill(prompt, &vars, &distinct, assertions.clone())?;
                case.threshold = threshold;
                if let Some(description) = test.get("description") {
                    case.name = text::one_line(&plain(description), 80);
                }
                labels.iter().try_for_each(|row| row.label(&mut case))?;
                self.expanded += size(&case);
                if self.expanded > LARGEST_EXPANSION {
                    return Err(Error::invalid(format!(
                        "the cases are over the limit of {} MiB",
                        LARGEST_EXPANSION >> 20
                    )));
                }
                self.parsed.push(case)?;
            }
        }
        Ok(())
    }

    /// The test's own map of that name, over the default one.
    fn merged(&self, test: &Vars, name: &str) -> Result<Vars> {
        let mut merged = Vars::new();
        for written in [self.defaults.get(name), test.get(name)].into_iter().flatten() {
            match self.resolve(written)? {
                Value::Object(map) => merged.extend(map),
                Value::Null => {}
                _ => return Err(Error::invalid(format!("`{name}` is not a map of names to values"))),
            }
        }
        Ok(merged)
    }

    /// A variable that is a list of texts makes one case for each.
    fn combinations(&self, vars: &Vars, expand: bool) -> Result<impl Iterator<Item = Vars> + use<>> {
        let mut choices: Vec<(String, Vec<Value>)> = Vec::new();
        for (name, value) in vars {
            let values =
                if expand && value[0].is_string() { items(Some(value)) } else { std::slice::from_ref(value) };
            choices
                .push((name.clone(), values.iter().map(|value| self.resolve(value)).collect::<Result<_>>()?));
        }
        let count = choices.iter().fold(1usize, |count, (_, values)| count.saturating_mul(values.len()));
        if count > MOST_CASES {
            return Err(Error::invalid(format!("its lists of `vars` make more than {MOST_CASES} cases")));
        }
        Ok((0..count).map(move |index| {
            let mut stride = count;
            let pick = |(name, values): &(String, Vec<Value>)| {
                stride /= values.len();
                (name.clone(), values[index / stride % values.len()].clone())
            };
            choices.iter().map(pick).collect()
        }))
    }

    fn assertion(&mut self, written: &Value, vars: &Vars) -> Result<Assertion> {
        let kind = written["type"].as_str().ok_or_else(|| Error::invalid("an assertion has no `type`"))?;
        let filled = |value: &Value| match value.as_str() {
            // A variable would reach the shell as code.
            Some(line) if kind.ends_with("command") && line.contains("{{") => {
                Err(Error::invalid("a `command` takes no variables")
                    .with_hint("read $RATCHET_INPUT and $RATCHET_ANSWER"))
            }
            Some(text) if !text.starts_with("file://") => Ok(template::render(text, vars)?.into()),
            _ => self.resolve(value),
        };
        let value = match &written["value"] {
            Value::Array(parts) => parts.iter().map(filled).collect(),
            single => filled(single),
        };
        let keys = written.as_object().cloned().unwrap_or_default();
        let threshold = number(&keys, "threshold")?;
        // An unknown type is the cause, whatever else is odd about its value or keys.
        let assertion = self.compiler.assertion(kind, value.as_ref().unwrap_or(&"{}".into()), threshold)?;
        value?;
        fields(written, ASSERTION_KEYS)?;
        Ok(Assertion { weight: number(&keys, "weight")?.unwrap_or(1.0), ..assertion })
    }
}

fn fill(
    prompt: &[Message],
    vars: &Vars,
    distinct: &[(&String, &Value)],
    assertions: Vec<Assertion>,
) -> Result<Case> {
    let (mut system, mut history) = (Vec::new(), Vec::new());
    for Message { role, template } in prompt {
        let text = template::render(template, vars)?;
        match role {
            Some(role) => history.push(Turn { role: *role, text }),
            None => system.push(text),
        }
    }
    let input = history.pop().filter(|last| last.role == Role::User);
    let input = input.ok_or_else(|| Error::invalid("a prompt must end with a message from the user"))?.text;
    // A variable that only an assertion uses may be the answer, and must not steer recall.
    let asked = distinct
        .iter()
        .filter(|(name, _)| prompt.iter().any(|message| template::uses(&message.template, name)));
    let topic = asked.map(|(_, value)| plain(value)).collect::<Vec<_>>().join("\n");
    let topic = if topic.trim().is_empty() { input.clone() } else { topic };
    Ok(Case { system: system.join("\n\n"), history, ..Case::new(topic, input, assertions) })
}

fn size(case: &Case) -> usize {
    let demands = case.assertions.iter().map(|assertion| 2 * assertion.demand.len() + size_of::<Assertion>());
    let history = case.history.iter().map(|turn| turn.text.len() + size_of::<Turn>());
    case.system.len() + case.input.len() + case.topic.len() + demands.chain(history).sum::<usize>()
}

fn messages(chat: &Value) -> Result<Vec<Message>> {
    #[derive(Deserialize)]
    struct Written {
        role: String,
        content: String,
    }
    let written = Vec::<Written>::deserialize(chat).map_err(|cause| {
        Error::invalid("it is neither a text nor a list of messages with `role` and `content`")
            .with_cause(cause)
    })?;
    let message = |Written { role, content }| match role.as_str() {
        "system" | "developer" => Ok(Message { role: None, template: content }),
        "user" => Ok(Message { role: Some(Role::User), template: content }),
        "assistant" => Ok(Message { role: Some(Role::Assistant), template: content }),
        _ => Err(Error::invalid(format!("ratchet lacks the role `{}`", text::one_line(&role, 40)))),
    };
    written.into_iter().map(message).collect()
}

/// A list's items, or a lone value as a list of one.
fn items(value: Option<&Value>) -> &[Value] {
    match value {
        None | Some(Value::Null) => &[],
        Some(Value::Array(items)) => items,
        Some(single) => std::slice::from_ref(single),
    }
}

fn fields(value: &Value, known: &str) -> Result<Vars> {
    let map = match value {
        Value::Null => return Ok(Vars::new()),
        Value::Object(map) => map,
        _ => return Err(Error::invalid(format!("`{}` is not a map", text::one_line(&plain(value), 40)))),
    };
    // By custom, `x-` and `_` start the keys that only hold YAML anchors.
    let is_known =
        |key: &str| key.starts_with("x-") || key.starts_with('_') || known.split(' ').any(|name| name == key);
    match map.keys().find(|key| !is_known(key)) {
        None => Ok(map.clone()),
        Some(key) => Err(Error::invalid(format!("ratchet lacks `{}`", text::one_line(key, 40)))
            .with_hint(format!("the keys that it reads here are {}", known.replace(' ', ", ")))),
    }
}

fn number(map: &Vars, name: &str) -> Result<Option<f64>> {
    map.get(name).filter(|value| !value.is_null()).map(|value| amount(name, &plain(value))).transpose()
}
