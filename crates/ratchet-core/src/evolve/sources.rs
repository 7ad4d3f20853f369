//! Maps a failure to the project's own source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::policy::{glob_set, language_of};
use crate::git::{Mode, Repo};
use crate::logs::{Failure, Frame};
use crate::types::Oid;
use crate::{Context, Project, Result};

const LARGEST_FILE: usize = 1 << 20;
/// How much source is searched for the words of a message.
const SEARCHED: usize = 32 << 20;
/// Shorter runs of words are in any program.
const SHORTEST_PHRASE: usize = 10;
const MOST_PLACES: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SourcePlace {
    /// From the project's root.
    pub file: String,
    pub line: Option<u32>,
}

/// The project's tracked files at one commit.
pub(super) struct Sources {
    repo: Repo,
    prefix: PathBuf,
    pub tip: Oid,
    files: Vec<(String, Oid)>,
}

impl Sources {
    pub fn at(project: &Project, repo: &Repo, tip: &Oid) -> Result<Self> {
        let prefix = project.prefix().to_owned();
        let regular = repo
            .entries(tip)?
            .into_iter()
            .filter(|(_, entry)| matches!(entry.mode, Mode::File | Mode::Executable));
        let files = regular.filter_map(|(path, entry)| {
            Some((path.strip_prefix(&prefix).ok()?.to_str()?.to_owned(), entry.oid))
        });
        Ok(Self { repo: repo.clone(), files: files.collect(), prefix, tip: tip.clone() })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|(name, _)| name.as_str())
    }

    /// As git names it, from the top of the working tree.
    pub fn in_tree(&self, file: &str) -> PathBuf {
        self.prefix.join(file)
    }

    /// None unless it is a tracked UTF-8 file of at most 1 MiB.
    pub fn read(&self, file: &str) -> Result<Option<String>> {
        match self.files.iter().find(|(name, _)| name == file) {
            Some((_, blob)) => self.text(blob),
            None => Ok(None),
        }
    }

    fn text(&self, blob: &Oid) -> Result<Option<String>> {
        if self.repo.size(blob)? > LARGEST_FILE {
            return Ok(None);
        }
        Ok(String::from_utf8(self.repo.blob(blob)?).ok())
    }

    pub fn matching(&self, globs: &[String]) -> Result<Vec<String>> {
        let globs = glob_set(globs, false)?;
        Ok(self.names().filter(|name| globs.is_match(name)).map(str::to_owned).collect())
    }

    /// The file that a path from another folder or machine stands for, if one fits best.
    pub fn resolve(&self, path: &str) -> Option<&str> {
        let fit = |name: &str| {
            let shared = name.rsplit('/').zip(path.rsplit('/')).take_while(|(a, b)| a == b).count();
            (shared, shared == name.split('/').count())
        };
        let file_name = path.rsplit('/').next()?;
        let namesakes: Vec<_> = self.names().filter(|name| name.ends_with(file_name)).collect();
        let best = namesakes.iter().map(|name| fit(name)).max().filter(|(shared, _)| *shared > 0)?;
        let mut fitting = namesakes.into_iter().filter(|name| fit(name) == best);
        fitting.next().filter(|_| fitting.next().is_none())
    }

    /// Gives each failure its places: those of its trace, or else where its message is written.
    pub fn locate(&self, failures: &[&Failure]) -> Result<Vec<Vec<SourcePlace>>> {
        let mut located: Vec<_> = failures.iter().map(|failure| self.by_trace(failure)).collect();
        let mut wanted = BTreeMap::<String, Vec<usize>>::new();
        for (index, failure) in failures.iter().enumerate().filter(|(index, _)| located[*index].is_empty()) {
            phrases(&failure.headline)
                .into_iter()
                .for_each(|phrase| wanted.entry(phrase).or_default().push(index));
        }
        let finder = AhoCorasick::new(wanted.keys()).context(|| "cannot search the source for a message")?;
        // A phrase's failures are taken from it where it is first found.
        let mut owners: Vec<_> = wanted.into_values().collect();
        let (mut searched, mut longest) = (0, vec![0; failures.len()]);
        let code: Vec<_> = self
            .files
            .iter()
            .filter(|(name, _)| language_of(name).is_ok() && subject_of_test(name).is_none())
            .collect();
        for (file, blob) in &code {
            if owners.is_empty() || searched > SEARCHED {
                break;
            }
            let text = self.text(blob)?.unwrap_or_default();
            searched += text.len();
            for found in finder.find_overlapping_iter(&text) {
                for index in std::mem::take(&mut owners[found.pattern().as_usize()]) {
                    if found.len() > longest[index] {
                        let line = Some(text[..found.start()].matches('\n').count() as u32 + 1);
                        (located[index], longest[index]) =
                            (vec![SourcePlace { file: file.clone(), line }], found.len());
                    }
                }
            }
        }
        if let [(only, _)] = code[..] {
            let unplaced = located
                .iter_mut()
                .zip(failures)
                .filter(|(places, failure)| places.is_empty() && failure.frames.is_empty());
            unplaced.for_each(|(places, _)| places.push(SourcePlace { file: only.clone(), line: None }));
        }
        Ok(located)
    }

    fn by_trace(&self, failure: &Failure) -> Vec<SourcePlace> {
        let place = |path: &str, line| Some(SourcePlace { file: self.resolve(path)?.to_owned(), line });
        let own = failure.frames.iter().filter(|frame| !frame.is_library());
        let mut places: Vec<_> =
            own.filter_map(|frame: &Frame| place(&frame.path, Some(frame.line))).collect();
        places.extend(failure.test.as_deref().and_then(|test| place(test.split_once("::")?.0, None)));
        // A failed assertion's trace never leaves the test, whose name says what it tests.
        let subjects: Vec<_> =
            places.iter().filter_map(|test| place(&subject_of_test(&test.file)?, None)).collect();
        let mut distinct = Vec::<SourcePlace>::new();
        for place in places.into_iter().chain(subjects) {
            if distinct.len() < MOST_PLACES && distinct.iter().all(|known| known.file != place.file) {
                distinct.push(place);
            }
        }
        distinct
    }
}

/// `cart.py` for `tests/test_cart.py`.
fn subject_of_test(path: &str) -> Option<String> {
    let name = Path::new(path).file_name()?.to_str()?;
    let subject =
        name.trim_start_matches("test_").replace("_test.", ".").replace(".test.", ".").replace(".spec.", ".");
    (subject != name).then_some(subject)
}

/// The runs of plain words in a message, one of which its format string may hold.
fn phrases(headline: &str) -> Vec<String> {
    let words: Vec<_> = headline.split(' ').take(16).collect();
    let mut phrases = Vec::new();
    for run in words.split(|word| word.contains(|c: char| c.is_ascii_digit() || "=/'\"".contains(c))) {
        for length in 2..=run.len().min(6) {
            phrases.extend(
                run.windows(length).map(|words| words.join(" ").trim_end_matches([':', ',']).to_owned()),
            );
        }
    }
    phrases.retain(|phrase| phrase.len() >= SHORTEST_PHRASE);
    phrases
}
