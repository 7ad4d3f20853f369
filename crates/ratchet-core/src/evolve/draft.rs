//! Turns a proposed edit into a candidate, through the gates that cost nothing.

use std::path::{Path, PathBuf};

use super::blacklist;
use super::fix::{Fix, FixGate, GateVerdict};
use super::policy::Patch;
use super::sources::Sources;
use super::workshop::Workshop;
use crate::edit::{self, Proposal};
use crate::git::Edit;
use crate::redact::redact;
use crate::types::Candidate;
use crate::{Error, ErrorKind, Result, text};

const LONGEST_DIFF: usize = 16 << 10;

impl Workshop {
    /// Fills in `fix` from what was proposed. It ends rejected, or with a candidate.
    pub(super) fn draft(
        &self,
        fix: &mut Fix,
        proposal: Result<Proposal>,
        shown: &[&str],
        sources: &Sources,
    ) -> Result<()> {
        let describe = |description: &str| text::one_line(&redact(description), 200);
        let patch = proposal.and_then(|proposal| {
            let named = proposal.edits.iter().find_map(|edit| edit.file.as_ref()?.to_str());
            fix.file = describe(named.or(shown.first().copied()).unwrap_or_default());
            let patch = one_patch(&proposal, shown, sources);
            let described = proposal.description.or_else(|| patch.as_ref().ok().map(in_words));
            fix.description = described.map_or_else(|| fix.description.clone(), |words| describe(&words));
            patch
        });
        let patch = match patch {
            Ok(patch) => patch,
            Err(error) if *error.kind() == ErrorKind::Invalid => {
                fix.note(FixGate::Edit.gives(GateVerdict::Failed, error.to_string()));
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        let key = patch.key();
        fix.file.clone_from(&patch.path);
        fix.diff = text::clip(&redact(&patch.diff()), LONGEST_DIFF).into_owned();
        fix.note(FixGate::Edit.gives(GateVerdict::Passed, "it matches in one place"));
        // A change that is refused only for its description may come back once that is lifted.
        if let Some(objection) =
            self.project.store.read(|db| blacklist::objection(db, &key, &fix.description))?
        {
            fix.note(FixGate::History.gives(GateVerdict::Failed, objection));
            return Ok(());
        }
        fix.key = Some(key);
        fix.note(FixGate::History.gives(GateVerdict::Passed, "it was not tried before"));
        let crashed = fix.failure.frames.iter().any(|frame| frame.quoted.is_some())
            || fix.failure.kind == crate::logs::FailureKind::Crash;
        let crashing_line = fix.failure.site().filter(|_| crashed).map(|site| site.line);
        let score_field = self.project.settings.evolve.score_field.as_deref().filter(|name| !name.is_empty());
        let scoring = || score_field.map_or(Ok(()), |name| patch.check_scoring(name, crashing_line));
        if let Err(refusal) = patch.check(&self.paths, crashed).and_then(|()| scoring()) {
            fix.note(FixGate::Policy.gives(GateVerdict::Failed, refusal.why));
            return Ok(());
        }
        fix.note(
            FixGate::Policy.gives(
                GateVerdict::Passed,
                format!("{} changed", text::count(patch.lines().changed, "line")),
            ),
        );
        let tree = self.repo.edit_tree(
            &sources.tip,
            &[Edit::Write(sources.in_tree(&patch.path), patch.after.into_bytes())],
        )?;
        let commit = self.repo.commit(&tree, &sources.tip, &fix.description)?;
        fix.candidate = Some(Candidate { base: sources.tip.clone(), commit });
        Ok(())
    }

    /// The fix's file on either side of its candidate.
    pub(super) fn patch(&self, fix: &Fix, candidate: &Candidate) -> Result<Patch> {
        let read = |commit| -> Result<String> {
            let bytes = self.repo.read(commit, self.project.prefix().join(&fix.file))?;
            Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
        };
        Ok(Patch { path: fix.file.clone(), before: read(&candidate.base)?, after: read(&candidate.commit)? })
    }
}

fn one_patch(proposal: &Proposal, shown: &[&str], sources: &Sources) -> Result<Patch> {
    let shown: Vec<_> = shown.iter().map(PathBuf::from).collect();
    let mut changes = edit::changes(proposal, &shown, |path: &Path| sources.read(&path.to_string_lossy()))?;
    let change = changes.pop().ok_or_else(|| Error::invalid("the edit changes nothing"))?;
    match (change.before, change.after) {
        _ if !changes.is_empty() => Err(Error::invalid("a fix may change only one file")),
        (Some(before), Some(after)) => {
            Ok(Patch { path: change.path.to_string_lossy().into_owned(), before, after })
        }
        _ => Err(Error::invalid("a fix may change only a tracked file, and may not add or delete one")),
    }
}

/// A description for a fix that came without one.
fn in_words(patch: &Patch) -> String {
    let lines = patch.lines();
    let (old, new) =
        (lines.removed.join(" "), lines.added.iter().map(|(_, line)| *line).collect::<Vec<_>>().join(" "));
    let only_in = |these: &str, those: &str| {
        let words =
            these.split_whitespace().filter(|word| !those.split_whitespace().any(|other| other == *word));
        text::one_line(&words.collect::<Vec<_>>().join(" "), 60)
    };
    match (only_in(&old, &new), only_in(&new, &old)) {
        (old, new) if old.is_empty() && new.is_empty() => format!("Rearrange lines of {}", patch.path),
        (old, new) if old.is_empty() => format!("Add `{new}`"),
        (old, new) if new.is_empty() => format!("Remove `{old}`"),
        (old, new) => format!("Use `{new}` for `{old}`"),
    }
}
