//! JUnit XML files, read as a stream.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use quick_xml::events::{BytesStart, Event};

use super::{Outcome, Pending, Results, WITHIN};
use crate::{Context, Error, Result};

const LARGEST_FILE: u64 = 64 << 20;

/// The files under `folder` that match. A link that leads out of it is passed over.
pub fn files(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let folder = folder.canonicalize().context(|| format!("cannot open {}", folder.display()))?;
    let whole = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    let matches = glob::glob(&whole).map_err(|cause| {
        Error::invalid(format!("`junit = \"{pattern}\"` is not a glob: {}", cause.msg))
            .with_hint("name the reports from the project's folder, as in `reports/*.xml`")
    })?;
    let real = matches.flatten().filter_map(|path| path.canonicalize().ok());
    Ok(real.filter(|path| path.starts_with(&folder) && path.is_file()).collect())
}

pub fn read(paths: &[PathBuf]) -> Result<Results> {
    let (mut tests, mut ran) = (Pending::default(), 0);
    for path in paths {
        let mut read = || {
            let file = File::open(path).context(|| "cannot open it")?;
            if file.metadata().is_ok_and(|about| about.len() > LARGEST_FILE) {
                return Err(Error::invalid(format!("it is over the limit of {} MiB", LARGEST_FILE >> 20)));
            }
            cases(BufReader::new(file.take(LARGEST_FILE)), &mut tests)
        };
        ran += read().context(|| format!("cannot read {} as JUnit XML in UTF-8", path.display()))?;
    }
    let mut results = Results::default();
    tests.commit("", &mut results);
    results.summary(ran);
    Ok(results.settle())
}

/// Returns how many ran, which can be more than are named.
fn cases(source: impl BufRead, tests: &mut Pending) -> Result<usize> {
    let mut reader = quick_xml::Reader::from_reader(source);
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut case, mut depth, mut whole) = (Vec::new(), None, 0_usize, false);
    let mut ran = 0;
    loop {
        match reader.read_event_into(&mut buffer).context(|| "it is malformed")? {
            Event::Start(element) => {
                depth += 1;
                match (element.local_name().as_ref(), &mut case) {
                    ("testcase", _) => case = Some(begin(&element)),
                    ("failure" | "error", Some((_, outcome))) => *outcome = Outcome::Failed,
                    ("skipped", Some((_, outcome @ Outcome::Passed))) => *outcome = Outcome::Skipped,
                    _ => {}
                }
            }
            Event::End(element) => {
                depth = depth.saturating_sub(1);
                whole = depth == 0;
                if let Some((name, outcome)) = case.take_if(|_| element.local_name().as_ref() == "testcase") {
                    tests.push(&name, outcome);
                    ran += usize::from(outcome != Outcome::Skipped);
                }
            }
            Event::Eof if whole && depth == 0 => return Ok(ran),
            Event::Eof => return Err(Error::invalid("it ends too soon")),
            _ => {}
        }
        buffer.clear();
    }
}

/// A case's name, and its outcome unless an element inside it says otherwise.
fn begin(case: &BytesStart<'_>) -> (String, Outcome) {
    let attribute = |key| {
        let value = case.try_get_attribute(key).ok()??;
        Some(value.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok()?.into_owned())
    };
    let parts: Vec<_> =
        ["classname", "name"].into_iter().filter_map(attribute).filter(|part| !part.is_empty()).collect();
    // CTest and GoogleTest mark a test that is switched off in this way alone.
    let is_off = attribute("status").is_some_and(|status| ["disabled", "notrun"].contains(&&*status));
    (parts.join(WITHIN), if is_off { Outcome::Skipped } else { Outcome::Passed })
}
