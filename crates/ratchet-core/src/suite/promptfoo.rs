//! Suites in promptfoo's shape: `prompts`, `tests[].vars` and `tests[].assert`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::Value;

use super::compiler::Compiler;
use super::files::{self, Format, resolve};
use super::prompt::{self, Message};
use super::table::Row;
use super::template::{self, Vars};
use super::{Assertion, Case, MOST_CASES, Parsed, amount, plain, promptfoo_sheet, too_many_cases};
use crate::model::Turn;
use crate::{Context, Error, Result, text};

/// The most text that a suite's cases may come to, once its templates are filled.
const LARGEST_EXPANSION: usize = 256 << 20;
/// What is only copied on the way, such as a variable that no prompt uses, counts for this much less.
const COPY_DISCOUNT: usize = 16;
/// A variable may name another, which names another, this deep.
const DEEPEST_VARIABLE: usize = 5;

// Any other key could change what passes, so it is refused and not skipped.
const SUITE_KEYS: &str = "prompts tests defaultTest providers targets description metadata tags env sharing \
    outputPath evaluateOptions commandLineOptions writeLatestResults derivedMetrics $schema";
const TEST_KEYS: &str = "vars assert description threshold metadata options id weight area held_out";
const OPTION_KEYS: &str = "provider disableVarExpansion disableDefaultAsserts runSerially";
const ASSERTION_KEYS: &str = "type value threshold weight metric provider";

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
        reader.warn("the suite's `providers` are not used; `--model` names what is tested");
    }
    for (number, prompt) in (1..).zip(items(config.get("prompts"))) {
        reader.add_prompt(prompt).context(|| format!("prompt {number}"))?;
    }
    if reader.prompts.is_empty() {
        return Err(
            Error::invalid("it has no `prompts`").with_hint("add one, such as prompts: ['{{input}}']")
        );
    }
    let defaults = resolve(folder, config.get("defaultTest").unwrap_or(&Value::Null))?;
    reader.defaults.clone_from(fields(&defaults, TEST_KEYS).context(|| "defaultTest")?);
    let mut number = 0;
    for entry in listed_tests(config.get("tests"))? {
        let from_file = entry.as_str().map(|name| tests_in(folder, files::linked(entry).unwrap_or(name)));
        for test in listed_tests(Some(from_file.transpose()?.as_ref().unwrap_or(entry)))? {
            number += 1;
            reader.add_test(test).context(|| format!("test {number}"))?;
        }
    }
    Ok(reader.parsed)
}

fn listed_tests(value: Option<&Value>) -> Result<&[Value]> {
    Some(items(value)).filter(|tests| tests.len() <= MOST_CASES).ok_or_else(too_many_cases)
}

fn tests_in(folder: &Path, name: &str) -> Result<Value> {
    let path = folder.join(name);
    if Format::of(&path) != Some(Format::Csv) {
        return files::load(folder, name);
    }
    Ok(promptfoo_sheet::tests(&files::read_file(&path)?).context(|| name)?.into())
}

impl Reader<'_> {
    fn warn(&mut self, warning: &str) {
        if !self.parsed.warnings.iter().any(|known| known == warning) {
            self.parsed.warnings.push(warning.to_owned());
        }
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.expanded += bytes;
        if self.expanded <= LARGEST_EXPANSION {
            return Ok(());
        }
        let limit = LARGEST_EXPANSION >> 20;
        Err(Error::invalid(format!(
            "with their variables and defaults, the cases are over the limit of {limit} MiB"
        )))
    }

    fn add_prompt(&mut self, written: &Value) -> Result<()> {
        if written.get("config").is_some() {
            self.warn("a prompt's `config` is not used");
        }
        for messages in
            prompt::read(written.get("raw").or(written.get("id")).unwrap_or(written), self.folder)?
        {
            for message in &messages {
                self.spend(message.text.len() + size_of::<Message>())?;
                self.parsed.common_text += &template::literal(&message.text)?;
                self.parsed.common_text.push(' ');
            }
            self.prompts.push(messages);
        }
        Ok(())
    }

    fn add_test(&mut self, test: &Value) -> Result<()> {
        let test = fields(test, TEST_KEYS)?;
        let options = Value::from(self.merged(test, "options")?);
        let options = fields(&options, OPTION_KEYS).context(|| "options")?;
        let is_set = |option: &str| options.get(option) == Some(&Value::Bool(true));
        let inherited =
            items(self.defaults.get("assert")).iter().filter(|_| !is_set("disableDefaultAsserts"));
        let asserts: Vec<_> = inherited.chain(items(test.get("assert"))).cloned().collect();
        if options.contains_key("provider") || asserts.iter().any(|assert| assert.get("provider").is_some()) {
            self.warn("a grading `provider` is not used; `learn.grader` names the grader");
        }
        let threshold = number(test, "threshold")?.or(number(&self.defaults, "threshold")?);
        if let Some(threshold) = threshold.filter(|threshold| *threshold > 1.0) {
            return Err(Error::invalid(format!(
                "no answer can reach its threshold {threshold}; scores are from 0 to 1"
            )));
        }
        let labels = [
            Row::from_cells(&self.defaults)?,
            Row::from_cells(&self.merged(test, "metadata")?)?,
            Row::from_cells(test)?,
        ];
        let written = self.merged(test, "vars")?;
        let own_vars = test.get("vars").and_then(Value::as_object).filter(|own| !own.is_empty());
        for mut vars in self.combinations(&written, !is_set("disableVarExpansion"))? {
            self.settle(&mut vars)?;
            let mut assertions = Vec::new();
            for assert in &asserts {
                let assertion = self.assertion(assert, &vars)?;
                self.spend(assertion.demand.len() / COPY_DISCOUNT)?;
                assertions.push(assertion);
            }
            if assertions.iter().all(|assertion| assertion.weight == 0.0) {
                return Err(Error::invalid("it has no `assert` with any weight, so any answer would pass"));
            }
            let distinct = vars.iter().filter(|(name, _)| own_vars.is_none_or(|own| own.contains_key(*name)));
            let distinct: Vec<_> = distinct.collect();
            for place in 0..self.prompts.len() {
                let mut case = fill(&self.prompts[place], &vars, &distinct, assertions.clone())?;
                case.threshold = threshold;
                if let Some(description) = test.get("description") {
                    case.name = text::one_line(&plain(description), 80);
                }
                labels.iter().try_for_each(|row| row.label(&mut case))?;
                self.spend(size(&case))?;
                self.parsed.push(case)?;
            }
        }
        Ok(())
    }

    /// The test's own map of that name, over the default one.
    fn merged(&mut self, test: &Vars, name: &str) -> Result<Vars> {
        let mut merged = Vars::new();
        for written in [self.defaults.get(name), test.get(name)].into_iter().flatten() {
            match resolve(self.folder, written)? {
                Value::Object(map) => merged.extend(map),
                Value::Null => {}
                _ => return Err(Error::invalid(format!("`{name}` is not a map of names to values"))),
            }
        }
        self.spend(map_size(&merged) / COPY_DISCOUNT)?;
        Ok(merged)
    }

    /// As in promptfoo, a text loses its last line end, and is filled in if it names other variables only.
    fn settle(&mut self, vars: &mut Vars) -> Result<()> {
        self.spend(map_size(vars) / COPY_DISCOUNT)?;
        for value in vars.values_mut() {
            if let Value::String(text) = value
                && text.ends_with('\n')
            {
                text.pop();
            }
        }
        for _ in 0..DEEPEST_VARIABLE {
            let mut filled = Vec::new();
            for (name, text) in vars.iter().filter_map(|(name, value)| Some((name, value.as_str()?))) {
                if text.contains("{{")
                    && template::names(text).all(|other| other != name && vars.contains_key(other))
                    && template::literal(text).is_ok()
                {
                    let text = template::render(text, vars)?;
                    self.spend(text.len())?;
                    filled.push((name.clone(), text.into()));
                }
            }
            vars.extend(filled);
        }
        Ok(())
    }

    /// A variable that is a list of texts makes one case for each.
    fn combinations(&self, vars: &Vars, expand: bool) -> Result<impl Iterator<Item = Vars> + use<>> {
        let mut choices: Vec<(String, Vec<Value>)> = Vec::new();
        for (name, value) in vars {
            let values =
                if expand && value[0].is_string() { items(Some(value)) } else { std::slice::from_ref(value) };
            choices.push((
                name.clone(),
                values.iter().map(|value| resolve(self.folder, value)).collect::<Result<_>>()?,
            ));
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
            _ => resolve(self.folder, value),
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
    let filled =
        |Message { role, text }: &Message| Ok(Message { role: *role, text: template::render(text, vars)? });
    // A variable that only an assertion uses may be the answer, and must not steer recall.
    let used: HashSet<_> = prompt.iter().flat_map(|message| template::names(&message.text)).collect();
    let asked = distinct.iter().filter(|(name, _)| used.contains(name.as_str()));
    let topic = asked.map(|(_, value)| plain(value)).collect::<Vec<_>>().join("\n");
    prompt::case(prompt.iter().map(filled).collect::<Result<_>>()?, topic, assertions)
}

fn size(case: &Case) -> usize {
    let demands = case.assertions.iter().map(|assertion| 2 * assertion.demand.len() + size_of::<Assertion>());
    let history = case.history.iter().map(|turn| turn.text.len() + size_of::<Turn>());
    case.system.len() + case.input.len() + case.topic.len() + demands.chain(history).sum::<usize>()
}

fn map_size(map: &Vars) -> usize {
    fn value_size(value: &Value) -> usize {
        size_of::<Value>()
            + match value {
                Value::String(text) => text.len(),
                Value::Array(items) => items.iter().map(value_size).sum(),
                Value::Object(map) => map_size(map),
                _ => 0,
            }
    }
    map.iter().map(|(name, value)| name.len() + value_size(value)).sum()
}

/// A list's items, or a lone value as a list of one.
fn items(value: Option<&Value>) -> &[Value] {
    match value {
        None | Some(Value::Null) => &[],
        Some(Value::Array(items)) => items,
        Some(single) => std::slice::from_ref(single),
    }
}

fn fields<'a>(value: &'a Value, known: &str) -> Result<&'a Vars> {
    static NONE: LazyLock<Vars> = LazyLock::new(Vars::new);
    let map = match value {
        Value::Null => return Ok(&NONE),
        Value::Object(map) => map,
        _ => return Err(Error::invalid(format!("`{}` is not a map", text::one_line(&plain(value), 40)))),
    };
    // By custom, `x-` and `_` start the keys that only hold YAML anchors.
    let is_known =
        |key: &str| key.starts_with("x-") || key.starts_with('_') || known.split(' ').any(|name| name == key);
    match map.keys().find(|key| !is_known(key)) {
        None => Ok(map),
        Some(key) => Err(Error::invalid(format!("ratchet lacks `{}`", text::one_line(key, 40)))
            .with_hint(format!("the keys that it reads here are {}", known.replace(' ', ", ")))),
    }
}

fn number(map: &Vars, name: &str) -> Result<Option<f64>> {
    map.get(name).filter(|value| !value.is_null()).map(|value| amount(name, &plain(value))).transpose()
}
