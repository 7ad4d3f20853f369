//! Suites that are a table with the columns `input` and `expected`.

use serde_json::Value;

use super::{Assertion, Case, Check, Parsed, TextCheck, amount, plain};
use crate::{Context, Error, Result, text};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header is looked for this far down, below any title.
const HEADER_WITHIN: usize = 50;

/// A row's cells by the column that they belong to.
#[derive(Default)]
pub(super) struct Row {
    input: Option<String>,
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
            let text = Some(plain(cell).trim().to_owned()).filter(|text| !text.is_empty());
            let Some(text) = text else { continue };
            let taken = match &*column(title) {
                "input" => row.input.replace(text).is_some(),
                "expected" if cell.is_array() || cell.is_object() => {
                    row.expected.replace(cell.clone()).is_some()
                }
                "expected" => row.expected.replace(text.into()).is_some(),
                "id" => row.id.replace(text).is_some(),
                "name" => row.name.replace(text).is_some(),
                "area" => row.area.replace(text).is_some(),
                "weight" => row.weight.replace(text).is_some(),
                "heldout" => row.held_out.replace(text).is_some(),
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
        let mut case = Case::new(input.clone(), input, vec![Assertion::new(Check::Text(check), demand)]);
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
        ["input", "expected"].iter().all(|wanted| cells.iter().any(|title| column(title) == *wanted))
    };
    let (header, rows) = DELIMITERS
        .into_iter()
        .find_map(|delimiter| {
            let mut rows = records(text, delimiter);
            let (_, header) = rows.by_ref().take(HEADER_WITHIN).find(|(_, cells)| is_header(cells))?;
            Some((header, rows))
        })
        .ok_or_else(|| {
            let first = text::one_line(text.trim_start().lines().next().unwrap_or_default(), 80);
            Error::invalid(format!("no row names the columns `input` and `expected`; the first is `{first}`"))
                .with_hint("name them so in a header row, with commas, semicolons or tabs between columns")
        })?;
    let mut parsed = Parsed::default();
    for (line, cells) in rows.filter(|(_, cells)| *cells != header) {
        parsed.push(csv_case(&header, cells).context(|| format!("line {line}"))?)?;
    }
    Ok(parsed)
}

fn csv_case(header: &[String], cells: Vec<String>) -> Result<Case> {
    let titled = header.iter().rposition(|title| !title.trim().is_empty()).map_or(0, |last| last + 1);
    if cells.iter().skip(titled).any(|cell| !cell.trim().is_empty()) {
        return Err(Error::invalid("it has more cells than the header").with_hint(
            "put double quotes around a cell that holds the separator, with no space before them",
        ));
    }
    let cells: Vec<Value> = cells.into_iter().map(Value::from).collect();
    Row::from_cells(header.iter().zip(&cells))?.into_case()
}

/// The rows that hold anything, each with the number of its line.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, Vec<String>)> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Text in memory with rows of any length cannot fail to be read.
    let rows = reader.into_records().flatten().filter(|row| row.iter().any(|cell| !cell.trim().is_empty()));
    rows.map(|row| {
        // A record's position is where the one before it ended, which is above any blank lines.
        let line = row.position().map_or(0, |start| {
            let blank = text.as_bytes()[start.byte() as usize..].iter().take_while(|byte| **byte == b'\n');
            start.line() + blank.count() as u64
        });
        (line, row.iter().map(str::to_owned).collect())
    })
}
