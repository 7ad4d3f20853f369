//! Writes the first settings, in a repository that is made if need be.

use std::path::PathBuf;

use serde::Serialize;

use super::first_commit::{self, FirstCommit};
use super::template::Found;
use crate::git::Repo;
use crate::host::{GitLocation, Host};
use crate::{Project, Result, config, text};

#[derive(Debug, Default)]
pub struct Choices {
    pub agent: Option<String>,
    pub agent_cmd: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Initialised {
    pub file: PathBuf,
    /// False when there was a file already, which is left as it was.
    pub written: bool,
    pub found: Found,
    pub first_commit: Option<FirstCommit>,
    /// Whether there is now a repository with a commit.
    pub has_commit: bool,
}

/// Overwrites nothing. A repository and a first commit are made only if `agrees` to the question.
pub fn init(host: &Host, choices: Choices, agrees: impl FnOnce(&str) -> bool) -> Result<Initialised> {
    let in_repository = GitLocation::around(&host.cwd).is_some();
    let had_commit = in_repository && Repo::open(&Project::open(host.clone())?)?.resolve("HEAD")?.is_some();
    let what =
        if in_repository { "Make the first commit" } else { "Run `git init` and make the first commit" };
    let commit = !had_commit && agrees(&format!("{what}, without secrets such as .env?"));
    if commit && !in_repository {
        first_commit::make_repository(host)?;
    }
    let project = Project::open(host.clone())?;
    let found = Found::in_project(&project, choices);
    let file = project.root.join(config::FILE_NAME);
    let written = file.symlink_metadata().is_err();
    if written {
        text::write_atomically(&file, found.settings().as_bytes())?;
    }
    let first_commit = commit.then(|| first_commit::commit(&Repo::open(&project)?)).transpose()?;
    Ok(Initialised { file, written, found, first_commit, has_commit: had_commit || commit })
}
