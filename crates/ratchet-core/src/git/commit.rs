//! Makes and reads commits. None of this moves a ref.

use super::objects::Kind;
use super::{Edit, Repo};
use crate::error::once;
use crate::types::{Candidate, Oid};
use crate::{Error, Result};

pub(crate) struct Identity {
    /// `Name <address>`.
    pub author: String,
    committer: String,
    /// Such as `+0100`.
    zone: String,
}

impl Repo {
    /// An unsigned commit of `tree` on `parent`, by the user, made now.
    pub fn commit(&self, tree: &Oid, parent: &Oid, message: &str) -> Result<Oid> {
        let Identity { author, committer, zone } = self.identity()?;
        let loaded = self.load(tree)?;
        let (tree, now) = (&loaded.0, self.0.launcher.host.clock.now().as_second());
        let text = format!(
            "tree {tree}\nparent {parent}\nauthor {author} {now} {zone}\ncommitter {committer} {now} {zone}\n\n{}",
            tidy(message)
        );
        let commit = self.write_object(Kind::Commit, text.as_bytes())?;
        self.0.trees.put(commit.clone(), loaded);
        Ok(commit)
    }

    /// The same candidate with some files changed: one commit on the same base, with the same message.
    pub fn amend(&self, candidate: &Candidate, edits: &[Edit]) -> Result<Candidate> {
        let Candidate { base, commit } = candidate;
        let tree = self.edit_tree(commit, edits)?;
        if tree == self.tree_id(commit)? {
            return Ok(candidate.clone());
        }
        Ok(Candidate { base: base.clone(), commit: self.commit(&tree, base, &self.message(commit)?)? })
    }

    pub fn message(&self, commit: &Oid) -> Result<String> {
        let bytes = self.contents(&format!("{commit}^{{commit}}"))?.1;
        Ok(String::from_utf8_lossy(&bytes).split_once("\n\n").unwrap_or_default().1.to_owned())
    }

    /// The first parent.
    pub fn parent(&self, commit: &Oid) -> Result<Option<Oid>> {
        self.resolve(&format!("{commit}^"))
    }

    /// Whether `commit` is `tip` or in its history. One that git has pruned is not.
    pub fn is_ancestor(&self, commit: &Oid, tip: &Oid) -> Result<bool> {
        if commit == tip || self.resolve(commit.as_str())?.is_none() {
            return Ok(commit == tip);
        }
        let git = self.git(["merge-base", "--is-ancestor", commit.as_str(), tip.as_str()]);
        let output = git.output()?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok(code == 0),
            _ => Err(git.failure(&output.stderr)),
        }
    }

    /// The newest commit in the history of `tip` with the trailer `name: value`. It finds a landed commit
    /// again after the user has rebased it.
    pub fn find_by_trailer(&self, tip: &Oid, name: &str, value: &str) -> Result<Option<Oid>> {
        let line = format!("{name}: {value}");
        let git = self.git(["rev-list", "--fixed-strings", &format!("--grep={line}"), tip.as_str(), "--"]);
        for commit in git.text()?.lines().map(Oid::new) {
            if self.message(&commit)?.lines().any(|found| found == line) {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    pub(crate) fn signs(&self) -> Result<bool> {
        Ok(self.config()?.is_on("commit.gpgsign"))
    }

    pub(crate) fn commit_signed(&self, tree: &Oid, parent: &Oid, message: &str) -> Result<Oid> {
        let tree = self.tree_id(tree)?;
        let git = self.git(["commit-tree", "-S", "-p", parent.as_str(), tree.as_str()]);
        git.input(tidy(message)).without_terminal().oid().map_err(|cause| {
            Error::invalid("commit.gpgSign is on, and git cannot sign unattended")
                .with_cause(cause)
                .with_hint(
                    "unlock the key in gpg-agent or ssh-agent, or run `git config commit.gpgSign false`",
                )
        })
    }

    pub(crate) fn identity(&self) -> Result<&Identity> {
        once(&self.0.identity, || {
            let listing = self.git(["var", "-l"]).output()?.stdout;
            let listing = String::from_utf8_lossy(&listing);
            let person = |variable: &str| {
                let line = listing.lines().rev().find_map(|line| line.strip_prefix(variable))?;
                let (rest, zone) = line.rsplit_once(' ')?;
                Some((rest.rsplit_once(' ')?.0.to_owned(), zone.to_owned()))
            };
            let (config, host) = (self.config()?, &self.0.launcher.host);
            // Git would make an address up from the machine's name.
            let stated = ["user.email", "author.email"].iter().any(|name| config.is_on(name))
                || ["GIT_AUTHOR_EMAIL", "EMAIL"].iter().any(|name| host.var(name).is_some());
            match (person("GIT_AUTHOR_IDENT="), person("GIT_COMMITTER_IDENT=")) {
                (Some((author, zone)), Some((committer, _))) if stated && !author.starts_with([' ', '<']) => {
                    Ok(Identity { author, committer, zone })
                }
                _ => Err(Error::invalid("git has no identity to commit with").with_hint(
                    "run `git config --global user.name \"Your Name\"` and \
                     `git config --global user.email you@example.com`",
                )),
            }
        })
    }
}

fn tidy(message: &str) -> String {
    format!("{}\n", message.trim().replace('\0', ""))
}
