//! CSV and TSV as spreadsheets save them and people type them.

use crate::{Context, Error, Result, text};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header is looked for this far down, below any title.
const HEADER_WITHIN: usize = 50;

type Cells = Vec<String>;

/// The first row that `is_header` accepts, and the rows below it, each with the number of its line.
pub(super) fn find(
    text: &str,
    is_header: impl Fn(&[String]) -> bool,
) -> Option<(Cells, impl Iterator<Item = Result<(u64, Cells)>>)> {
    let (header, rows) = DELIMITERS.into_iter().find_map(|delimiter| {
        let mut rows = records(text, delimiter);
        let mut first = rows.by_ref().take(HEADER_WITHIN).filter_map(|(_, cells)| cells.ok());
        Some((first.find(|cells| is_header(cells))?, rows))
    })?;
    let titles = header.clone();
    let titled = titles.iter().rposition(|title| !title.trim().is_empty()).map_or(0, |last| last + 1);
    let fitting = move |cells: Cells| {
        if cells.iter().skip(titled).all(|cell| cell.trim().is_empty()) {
            return Ok(cells);
        }
        Err(Error::invalid("it has more cells than the header")
            .with_hint("put double quotes around a cell that holds the separator, with no space before them"))
    };
    let rows = rows.filter(move |(_, cells)| !cells.as_ref().is_ok_and(|cells| *cells == titles));
    Some((
        header,
        rows.map(move |(line, cells)| {
            Ok((line, cells.and_then(fitting).context(|| format!("line {line}"))?))
        }),
    ))
}

/// The rows that hold anything.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, Result<Cells>)> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Text in memory with rows of any length cannot fail to be read.
    let rows = reader.into_records().flatten().filter(|row| row.iter().any(|cell| !cell.trim().is_empty()));
    rows.map(|row| {
        // A record's position is where the one before it ended, which is above any blank lines.
        let (line, start) = row.position().map_or((0, 0), |start| (start.line(), start.byte() as usize));
        let from_there = text.get(start..).unwrap_or_default();
        let mut written = from_there.trim_start_matches('\n');
        let line = line + (from_there.len() - written.len()) as u64;
        (line, row.iter().map(|cell| take_cell(cell, &mut written)).collect())
    })
}

/// Holds a cell against how it is written. The reader never refuses: it drops a stray quote, and lets an
/// open one swallow the rows below.
fn take_cell(cell: &str, written: &mut &str) -> Result<String> {
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let stray = || {
        let start = text::one_line(written.lines().next().unwrap_or_default(), 40);
        Error::invalid(format!("the quote that opens `{start}` is not closed at the end of its cell"))
            .with_hint("put the whole cell in double quotes, with no space before them, and double each one inside it")
    };
    let (length, read) = if written.starts_with('"') {
        let is_whole = written.starts_with(&quoted(cell)) || written.starts_with(&quoted(cell.trim_end()));
        (is_whole.then(|| quoted(cell).len()).ok_or_else(stray)?, cell.to_owned())
    } else if let Some(open) = cell.trim().strip_prefix('"') {
        // Typed with a space after the separator.
        let inside = open.strip_suffix('"').map(|inside| inside.replace("\"\"", "\""));
        (cell.len(), inside.filter(|inside| quoted(inside) == cell.trim()).ok_or_else(stray)?)
    } else {
        (cell.len(), cell.to_owned())
    };
    *written = written.get(length + 1..).unwrap_or_default();
    Ok(read)
}
