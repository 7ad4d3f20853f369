//! Moves a change onto another commit, without a working tree.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use super::tree::Tree;
use super::{Mode, Repo, nul_split};
use crate::types::{Candidate, Oid};
use crate::{Result, text};

const LONGEST_CONFLICT_TEXT: usize = 12_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rebased {
    /// The id of the merged tree.
    Merged(Oid),
    Conflict(Conflict),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conflict {
    pub paths: Vec<PathBuf>,
    /// Git's account of it and the conflicting lines, for an agent or a person.
    pub text: String,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "conflicts in {}", super::list_paths(&self.paths))
    }
}

impl Repo {
    /// Applies the difference between the candidate's base and commit to `onto`, whatever their histories.
    pub fn rebase(&self, candidate: &Candidate, onto: &Oid) -> Result<Rebased> {
        let Candidate { base, commit } = candidate;
        if self.tree_id(base)? == self.tree_id(onto)? {
            return Ok(Rebased::Merged(self.tree_id(commit)?));
        }
        match self.merge_apart(&self.load(base)?.1, &self.load(onto)?.1, &self.load(commit)?.1)? {
            Some(tree) => Ok(Rebased::Merged(self.write_tree(tree)?)),
            None => self.merge_contents(base, onto, commit),
        }
    }

    /// The merge of two sides that changed different files, or None if they met in one.
    fn merge_apart(&self, base: &Tree, ours: &Tree, theirs: &Tree) -> Result<Option<Tree>> {
        let mut merged = ours.clone();
        for name in base.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let [old, our, their] = [base, ours, theirs].map(|tree| tree.get(name));
            if their == old || their == our {
                continue;
            }
            if our == old {
                match their {
                    Some(entry) => merged.insert(name.clone(), entry.clone()),
                    None => merged.remove(name),
                };
                continue;
            }
            let all_folders =
                [old.or(our), our, their].iter().all(|e| e.is_some_and(|e| e.mode == Mode::Folder));
            if !all_folders {
                return Ok(None);
            }
            match self.merge_apart(&*self.children(old)?, &*self.children(our)?, &*self.children(their)?)? {
                Some(folder) => self.put_folder(&mut merged, name, folder)?,
                None => return Ok(None),
            }
        }
        Ok(Some(merged))
    }

    fn merge_contents(&self, base: &Oid, onto: &Oid, change: &Oid) -> Result<Rebased> {
        // Git 2.39 cannot be told the merge base, so both sides are made children of it.
        let (ours, theirs) = (self.commit(onto, base, "ours")?, self.commit(change, base, "theirs")?);
        let git =
            self.git(["merge-tree", "--write-tree", "--name-only", "-z", ours.as_str(), theirs.as_str()]);
        let output = git.output()?;
        let end_of_paths = memchr::memmem::find(&output.stdout, b"\0\0").unwrap_or(output.stdout.len());
        let (names, notes) = output.stdout.split_at(end_of_paths);
        let mut names = nul_split(names);
        let tree = names.next().map(|id| Oid::new(id.to_string_lossy()));
        match (output.status.code(), tree) {
            (Some(0), Some(tree)) => Ok(Rebased::Merged(tree)),
            (Some(1), Some(tree)) => {
                let paths: Vec<_> = names.map(PathBuf::from).collect();
                let notes = nul_split(notes).map(|note| note.to_string_lossy());
                let mut text: String =
                    notes.filter(|note| note.starts_with("CONFLICT") && note.ends_with('\n')).collect();
                for path in paths.iter().take(20) {
                    let marked = self.read(&tree, path)?.unwrap_or_default();
                    text += &format!(
                        "\n{}:\n{}",
                        path.display(),
                        marked_lines(&String::from_utf8_lossy(&marked))
                    );
                }
                let text = text.replace(ours.as_str(), "the branch").replace(theirs.as_str(), "this change");
                Ok(Rebased::Conflict(Conflict {
                    paths,
                    text: text::clip(&text, LONGEST_CONFLICT_TEXT).into(),
                }))
            }
            _ => Err(git.failure(&output.stderr)),
        }
    }
}

/// The lines from each opening conflict marker to its closing one.
fn marked_lines(text: &str) -> String {
    let mut inside = false;
    let marked = text.split_inclusive('\n').filter(|line| {
        let keep = inside || line.starts_with("<<<<<<< ");
        inside = keep && !line.starts_with(">>>>>>> ");
        keep
    });
    marked.collect()
}
