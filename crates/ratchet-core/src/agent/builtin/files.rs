//! Chooses the files that matter to a task.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet};

use super::Assignment;
use crate::edit::{self, Language};
use crate::redact::is_secret_file;
use crate::text::words;

const MOST_LISTED: usize = 500_000;
const MOST_WORDS: usize = 2000;
const MOST_OPENED: usize = 20_000;
/// How much is read in search of the task's words.
const MOST_SEARCHED: usize = 16 << 20;

/// The files that a model may see, the most relevant first. Never an ignored, copied or secret one.
pub struct Files<'a> {
    folder: &'a Path,
    pub paths: Vec<PathBuf>,
}

impl<'a> Files<'a> {
    pub fn rank(work: &Assignment<'a>, copied: &[String]) -> Self {
        let mut files = Self { folder: work.folder, paths: list(work.folder, copied) };
        // A word that the task writes as code says more than a word of its prose.
        let wanted: BTreeSet<_> = words(work.task).filter(|word| word.len() > 2).take(MOST_WORDS).collect();
        let weight = |word| (word, if is_written_as_code(work.task, word) { 20 } else { 1 });
        let wanted: BTreeMap<_, usize> = wanted.into_iter().map(weight).collect();
        let named: BTreeSet<_> = paths_in(work.task).map(Path::new).collect();
        let mentioned: BTreeSet<_> = work
            .prompt
            .split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))
            .map(|word| word.trim_end_matches('.'))
            .collect();
        let name_score = |path: &Path| -> usize {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let mut endings = path.ancestors().filter_map(|folder| path.strip_prefix(folder).ok());
            let signs = [
                (200, endings.any(|ending| named.contains(ending))),
                (30, mentioned.contains(&*name)),
                (10, words(name.split('.').next().unwrap_or_default()).any(|word| wanted.contains_key(word))),
                (10, Language::of_path(path).is_some()),
            ];
            signs.iter().filter(|(_, holds)| *holds).map(|(points, _)| points).sum()
        };
        let mut searched = 0;
        let mut scored: Vec<_> =
            std::mem::take(&mut files.paths).into_iter().map(|path| (name_score(&path), path)).collect();
        scored.sort_by_key(|(score, path)| (usize::MAX - score, path.components().count()));
        for (score, path) in scored.iter_mut().take(MOST_OPENED) {
            if searched < MOST_SEARCHED
                && let Some(text) = files.read(path)
            {
                searched += text.len();
                let found: BTreeMap<_, _> =
                    words(&text).filter_map(|word| wanted.get_key_value(word)).collect();
                *score += found.into_values().sum::<usize>();
            }
        }
        scored.sort_by_key(|(score, _)| usize::MAX - score);
        files.paths = scored.into_iter().map(|(_, path)| path).collect();
        files
    }

    /// None for a file that is not text, or is too large.
    pub fn read(&self, path: &Path) -> Option<String> {
        edit::read_inside(self.folder, path).ok().flatten().filter(|text| !text.contains('\0'))
    }
}

fn list(folder: &Path, copied: &[String]) -> Vec<PathBuf> {
    let patterns = copied.iter().map(|name| name.trim_start_matches("./").trim_end_matches('/'));
    let globs =
        GlobSet::new(patterns.clone().filter_map(|pattern| Glob::new(pattern).ok())).unwrap_or_default();
    let is_copied = |path: &Path| {
        path.ancestors().any(|part| globs.is_match(part) || patterns.clone().any(|name| part == name))
    };
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).filter_entry(|entry| entry.file_name() != ".git").sort_by_file_name(Ord::cmp);
    let found = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let paths = found.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()));
    paths.filter(|path| !is_copied(path) && !is_secret_file(path)).take(MOST_LISTED).collect()
}

/// The words of `text` that look like the names of files.
pub fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c));
    words.map(|word| word.trim_end_matches('.').trim_start_matches("./")).filter(|word| word.contains('.'))
}

pub fn is_written_as_code(task: &str, word: &str) -> bool {
    word.contains('_') || task.contains(&format!("`{word}")) || task.contains(&format!("{word}("))
}
