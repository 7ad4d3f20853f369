//! Suites that are a table with the columns `input` and `expected`.

use serde_json::Value;

use super::{Assertion, Case, Check, Parsed, TextCheck, amount, plain, prompt, promptfoo_sheet, sheet};
use crate::{Context, Error, Result, text};

/// A row's cells by the column that they belong to.
#[derive(Default)]
pub(super) struct Row {
    input: Option<Value>,
    expected: Option<Value>,
    id: Option<String>,
    name: Option<String>,
    area: Option<String>,
    weight: Option<String>,
    held_out: Option<String>,
}

impl Row {
    /// Columns that mean nothing here are the user's own notes.
    pub(super) fn from_cells<'a>(cells: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Result<Self> {
        let mut row = Self::default();
        for (title, cell) in cells {
            if cell.is_null() || cell.as_str().is_some_and(|text| text.trim().is_empty()) {
                continue;
            }
            let text = || plain(cell).trim().to_owned();
            let value = || if cell.is_string() || cell.is_boolean() { text().into() } else { cell.clone() };
            let taken = match &*column(title) {
                "input" => row.input.replace(value()).is_some(),
                "expected" => row.expected.replace(value()).is_some(),
                "id" => row.id.replace(text()).is_some(),
                "name" => row.name.replace(text()).is_some(),
                "area" => row.area.replace(text()).is_some(),
                "weight" => row.weight.replace(text()).is_some(),
                "heldout" | "holdout" => row.held_out.replace(text()).is_some(),
                _ => false,
            };
            if taken {
                return Err(Error::invalid(format!("it has `{}` twice", title.trim())));
            }
        }
        Ok(row)
    }

    /// Gives a case the labels in this row.
    pub(super) fn label(&self, case: &mut Case) -> Result<()> {
        for (label, field) in
            [(&self.id, &mut case.id), (&self.name, &mut case.name), (&self.area, &mut case.area)]
        {
            if let Some(label) = label {
                *field = text::one_line(label, 80);
            }
        }
        if let Some(weight) = &self.weight {
            case.weight = amount("weight", weight)?;
        }
        match self.held_out.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("false" | "no" | "n" | "0") => {}
            Some("true" | "yes" | "y" | "1" | "x") => case.held_out = true,
            Some(other) => {
                return Err(Error::invalid(format!(
                    "held_out is `{}`, not yes or no",
                    text::one_line(other, 40)
                )));
            }
        }
        Ok(())
    }

    fn into_case(mut self) -> Result<Case> {
        let input = self.input.take().ok_or_else(|| Error::invalid("it has no `input`"))?;
        let expected = self.expected.take().ok_or_else(|| {
            Error::invalid("it has no `expected`").with_hint("fill it in, or remove the row if it is a note")
        })?;
        let demand = format!("equals {expected}");
        let check = match expected {
            Value::String(text) => TextCheck::EqualsTrimmed(text),
            structured => TextCheck::EqualsJson(structured),
        };
        let assertions = vec![Assertion::new(Check::Text(check), demand)];
        let mut case = if prompt::is_chat(&input) {
            prompt::case(prompt::chat(&input)?, String::new(), assertions)?
        } else {
            Case::new(plain(&input), plain(&input), assertions)
        };
        self.label(&mut case)?;
        Ok(case)
    }
}

/// "Held out", "held_out" and " HELD-OUT " are one column.
fn column(title: &str) -> String {
    title.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn from_objects(unit: &str, rows: impl Iterator<Item = Result<(usize, Value)>>) -> Result<Parsed> {
    let mut parsed = Parsed::default();
    for row in rows {
        let (number, row) = row?;
        let cells =
            row.as_object().ok_or_else(|| Error::invalid("it is not an object with `input` and `expected`"));
        parsed.push(
            cells
                .and_then(Row::from_cells)
                .and_then(Row::into_case)
                .context(|| format!("{unit} {number}"))?,
        )?;
    }
    Ok(parsed)
}

pub(super) fn from_csv(text: &str) -> Result<Parsed> {
    let is_header = |cells: &[String]| {
        promptfoo_sheet::has_assertions(cells)
            || ["input", "expected"].iter().all(|wanted| cells.iter().any(|title| column(title) == *wanted))
    };
    let (header, rows) = sheet::find(text, is_header).ok_or_else(|| {
        let first = text::one_line(text.trim_start().lines().next().unwrap_or_default(), 80);
        Error::invalid(format!("no row names the columns `input` and `expected`; the first is `{first}`"))
            .with_hint("name them so in a header row, with commas, semicolons or tabs between columns")
    })?;
    if promptfoo_sheet::has_assertions(&header) {
        return Err(Error::invalid("`__expected` marks it as promptfoo's tests, which need a prompt")
            .with_hint("name it under `tests` in a YAML suite that has `prompts`"));
    }
    let mut parsed = Parsed::default();
    for row in rows {
        let (line, cells) = row?;
        let cells: Vec<Value> = cells.into_iter().map(Value::from).collect();
        let case = Row::from_cells(header.iter().zip(&cells)).and_then(Row::into_case);
        parsed.push(case.context(|| format!("line {line}"))?)?;
    }
    Ok(parsed)
}
