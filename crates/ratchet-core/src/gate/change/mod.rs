//! What a change does to tests and to the things that run them, read from its files alone.

mod locks;
mod outline;
pub mod paths;
mod tampering;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use outline::Outline;

use super::results::{WITHIN, stem};
use super::runner::{self, Scripts};
use super::shell::file_name;
use crate::Result;
use crate::git::{self, Edit, Entry, Mode, Repo};
use crate::types::Oid;

/// A larger file is not read, and so is never taken for harmless.
const LARGEST_FILE: usize = 1 << 20;
const LARGEST_LOCK_FILE: usize = 16 << 20;
const MOST_CONCERNS: usize = 30;

/// A commit's files, named from the project's root.
#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub repo: &'a Repo,
    pub commit: &'a Oid,
    pub prefix: &'a Path,
}

impl Tree<'_> {
    pub fn names(&self) -> Result<Vec<String>> {
        let inside = |path: &PathBuf| Some(path.strip_prefix(self.prefix).ok()?.to_str()?.to_owned());
        Ok(self.repo.files(self.commit)?.iter().filter_map(inside).collect())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let (mut path, mut name) = (self.prefix, name);
        while let Some(rest) = name.strip_prefix("../") {
            (path, name) = (path.parent()?, rest);
        }
        let entry = self.repo.entry(self.commit, path.join(name)).ok()??;
        let text = text_of(self.repo, Some(&entry), LARGEST_FILE)?;
        Some(text.trim_start_matches('\u{feff}').to_owned())
    }

    pub fn has(&self, name: &str) -> bool {
        self.repo.entry(self.commit, self.prefix.join(name)).is_ok_and(|entry| entry.is_some())
    }

    pub fn scripts(&self) -> Scripts {
        self.text("package.json").map(|text| runner::scripts(&text)).unwrap_or_default()
    }
}

/// Empty where there is no file, and None for one that is large, binary or not a file.
fn text_of(repo: &Repo, entry: Option<&Entry>, largest: usize) -> Option<String> {
    let Some(entry) = entry else { return Some(String::new()) };
    if matches!(entry.mode, Mode::Folder | Mode::Submodule) || repo.size(&entry.oid).ok()? > largest {
        return None;
    }
    let bytes = repo.blob(&entry.oid).ok()?;
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

pub struct Diff<'a> {
    repo: &'a Repo,
    files: Vec<File>,
    /// The old and new text of each part of the change that holds tests.
    tests: OnceCell<Vec<(usize, String, String)>>,
}

struct File {
    change: git::Change,
    /// From the project's root, where it lies below that.
    name: String,
}

impl<'a> Diff<'a> {
    pub fn between(base: &Tree<'a>, commit: &Oid) -> Result<Self> {
        let file = |change: git::Change| {
            let name =
                change.path.strip_prefix(base.prefix).unwrap_or(&change.path).to_string_lossy().into_owned();
            File { change, name }
        };
        let files = base.repo.changes(base.commit, commit)?.into_iter().map(file).collect();
        Ok(Self { repo: base.repo, files, tests: OnceCell::new() })
    }

    pub fn without(mut self, paths: &[PathBuf]) -> Self {
        self.files.retain(|file| !paths.contains(&file.change.path));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn changes_settings(&self) -> bool {
        self.files.iter().any(|file| file_name(&file.name) == crate::config::FILE_NAME)
    }

    fn texts(&self, file: &File) -> Option<(String, String)> {
        let largest = if paths::is_lock_file(&file.name) { LARGEST_LOCK_FILE } else { LARGEST_FILE };
        let text = |entry: &Option<Entry>| text_of(self.repo, entry.as_ref(), largest);
        Some((text(&file.change.before)?, text(&file.change.after)?))
    }

    fn tests(&self) -> &[(usize, String, String)] {
        let of = |(index, file): (usize, &File)| {
            if paths::is_for_tests(&file.name) {
                return self.texts(file).map(|(old, new)| (index, old, new));
            }
            let (old, new) = self.texts(file).filter(|_| paths::extension(&file.name) == "rs")?;
            let (old, new) = (split_inline_tests(&old).1, split_inline_tests(&new).1);
            (old != new).then_some((index, old, new))
        };
        self.tests.get_or_init(|| self.files.iter().enumerate().filter_map(of).collect())
    }

    /// Whether the change adds a test of about this name.
    pub fn writes_test(&self, name: &str) -> bool {
        let title = stem(name).rsplit(WITHIN).next().unwrap_or_default();
        let title = title.rsplit(" > ").next().unwrap_or_default();
        let word = title
            .rsplit(['.', ':'])
            .next()
            .and_then(|last| last.split('/').next())
            .filter(|_| !title.contains(' '));
        let title = word.unwrap_or(title);
        self.tests().iter().any(|(_, old, new)| new.matches(title).count() > old.matches(title).count())
    }

    fn edited_tests(&self) -> impl Iterator<Item = &File> {
        let edited = self
            .tests()
            .iter()
            .filter(|(index, old, new)| !tampering::only_adds_tests(&self.files[*index].name, old, new));
        let unread = self.files.iter().filter(|file| {
            paths::is_for_tests(&file.name) && file.change.before.is_some() && self.texts(file).is_none()
        });
        edited.map(|(index, ..)| &self.files[*index]).chain(unread)
    }

    /// Whether it edits or removes a test, or changes what a runner obeys.
    pub fn alters_tests(&self) -> bool {
        self.edited_tests().next().is_some() || self.files.iter().any(|file| self.steers(file))
    }

    fn steers(&self, file: &File) -> bool {
        let is_manifest = ["toml", "cfg", "json"].contains(&paths::extension(&file.name))
            || file.name.contains("vite.config.");
        let is_manifest = is_manifest && !paths::is_lock_file(&file.name);
        let differs = |(old, new): (String, String)| {
            tampering::runner_settings(&file.name, &old) != tampering::runner_settings(&file.name, &new)
        };
        let runs_before_tests =
            |(old, new): (String, String)| !tampering::differs_only_in_comments(&file.name, &old, &new);
        paths::steers_a_runner(&file.name)
            || is_manifest && self.texts(file).is_some_and(differs)
            || file_name(&file.name) == "__init__.py"
                && paths::is_for_tests(&file.name)
                && self.texts(file).is_none_or(runs_before_tests)
    }

    /// Why it needs a review, whatever its checks say. With `scaffolding`, a new manifest is no reason.
    pub fn concerns(&self, scaffolding: bool) -> Vec<String> {
        let edits = |file: &File| {
            format!(
                "it {} tests in {}",
                if file.change.after.is_some() { "edits" } else { "removes" },
                file.name
            )
        };
        let mut concerns: Vec<_> = self.edited_tests().map(edits).collect();
        let mut only_comments = !self.is_empty();
        for file in &self.files {
            let is_first_manifest =
                scaffolding && file.change.before.is_none() && paths::extension(&file.name) != "py";
            if !is_first_manifest && self.steers(file) {
                concerns.push(format!("it changes {}, which steers how checks run", file.name));
            }
            let is_code = ["py", "rs", "go", "js", "mjs", "cjs", "jsx", "ts", "tsx"]
                .contains(&paths::extension(&file.name));
            let texts = (is_code || only_comments).then(|| self.texts(file)).flatten();
            let phrase = texts
                .as_ref()
                .filter(|_| is_code)
                .and_then(|(old, new)| tampering::added_phrase(old, new, paths::is_for_tests(&file.name)));
            concerns.extend(
                phrase
                    .map(|phrase| format!("it adds `{phrase}` to {}, which can sway a test run", file.name)),
            );
            let keeps_file = file.change.after.is_some();
            only_comments = only_comments
                && keeps_file
                && texts.is_some_and(|(old, new)| {
                    old != new && tampering::differs_only_in_comments(&file.name, &old, &new)
                });
        }
        if only_comments {
            concerns.insert(0, "it changes only comments or layout".into());
        }
        concerns.truncate(MOST_CONCERNS);
        concerns
    }

    /// The edits that give the base the change's tests, and nothing else of it.
    pub fn test_edits(&self) -> Vec<Edit> {
        let edit = |(index, _, tests): &(usize, String, String)| {
            let file = &self.files[*index];
            let code = match paths::is_for_tests(&file.name) {
                true => String::new(),
                false => split_inline_tests(&self.texts(file)?.0).0,
            };
            let path = file.change.path.clone();
            file.change.after.as_ref().map(|_| Edit::Write(path, (code + tests).into_bytes()))
        };
        let brings_tests = self.tests().iter().any(|(_, _, new)| !new.trim().is_empty());
        self.tests().iter().filter(|_| brings_tests).filter_map(edit).collect()
    }

    /// A file that a reviewer should see, and cannot. Pictures and the like may go with something that it can.
    pub fn unseen(&self) -> Option<&str> {
        let written: Vec<_> = self.files.iter().filter(|file| file.change.after.is_some()).collect();
        let hidden: Vec<_> = written.iter().filter(|file| self.texts(file).is_none()).collect();
        let is_media = |file: &File| {
            paths::is_media(&file.name)
                && file.change.after.as_ref().is_some_and(|entry| entry.mode == Mode::File)
        };
        let matters = |file: &File| {
            hidden.len() == written.len()
                || !is_media(file)
                || paths::is_for_tests(&file.name) && file.change.before.is_some()
        };
        hidden.iter().find(|file| matters(file)).map(|file| &*file.name)
    }

    /// A unified diff, which stops once it is over `limit`. It is made here, where no `.gitattributes` can hide a file.
    pub fn render(&self, limit: usize) -> String {
        let mut shown = String::new();
        for file in &self.files {
            if shown.len() > limit {
                break;
            }
            let side = |entry: &Option<Entry>| match entry {
                None => "/dev/null".to_owned(),
                Some(Entry { mode: Mode::File, .. }) => file.name.escape_debug().to_string(),
                Some(entry) => format!("{} ({:?})", file.name.escape_debug(), entry.mode),
            };
            shown += &format!("--- {}\n+++ {}\n", side(&file.change.before), side(&file.change.after));
            shown += &self.render_content(file);
        }
        shown
    }

    fn render_content(&self, file: &File) -> String {
        let Some((old, new)) = self.texts(file) else {
            let size =
                |entry: &Option<Entry>| entry.as_ref().and_then(|entry| self.repo.size(&entry.oid).ok());
            let [before, after] =
                [&file.change.before, &file.change.after].map(|side| size(side).unwrap_or(0));
            return format!("(binary or too large to show: {after} bytes, from {before})\n");
        };
        let is_lock_file = paths::is_lock_file(&file.name);
        let diff = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
        let diff = diff.unified_diff().context_radius(if is_lock_file { 3 } else { 8 }).to_string();
        if is_lock_file && diff.len() > locks::LONGEST_DIFF { locks::summary(&old, &new) } else { diff }
    }
}

/// Rust source as its code and its tests.
fn split_inline_tests(source: &str) -> (String, String) {
    let outline = source.contains("test").then(|| Outline::of("a.rs", source)).flatten().unwrap_or_default();
    let (mut code, mut tests, mut from) = (String::new(), String::new(), 0);
    for place in outline.inline_tests {
        code += &source[from..place.start];
        from = place.end;
        tests += &format!("\n{}\n", &source[place]);
    }
    (code + &source[from..], tests)
}
