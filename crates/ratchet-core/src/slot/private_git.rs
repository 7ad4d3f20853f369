//! Ratchet's own git commands on a slot: the user's git directory and settings, and an index of ours.

use std::path::Path;

use crate::git::{Git, Repo};
use crate::{Error, Result};

/// The user's settings must not make git trust a file's times or skip a file in a slot.
const EXACT: [&str; 8] = [
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustCtime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "index.skipHash=true",
];

pub(super) fn in_tree<'a>(repo: &'a Repo, top: &'a Path, index: &Path, args: &[&str]) -> Result<Git<'a>> {
    let git = repo.git(args).settings(EXACT).settings(filters_from_checkout(repo)?).folder(top).index(index);
    Ok(git
        .env("GIT_DIR", &repo.location().git_dir)
        .env("GIT_WORK_TREE", top)
        .env("RATCHET_CHECKOUT", repo.top()))
}

/// A filter such as `./scripts/clean` would be the agent's version of that script, run outside the sandbox,
/// so filters start in the user's checkout. Git LFS is an installed program, and must see the slot's files.
fn filters_from_checkout(repo: &Repo) -> Result<Vec<String>> {
    let config = repo.config()?;
    let is_filter = |name: &&str| {
        name.starts_with("filter.") && [".clean", ".smudge", ".process"].iter().any(|key| name.ends_with(key))
    };
    let commands = config
        .all()
        .map(|(name, _)| name)
        .filter(is_filter)
        .filter_map(|name| Some((name, config.get(name)?)));
    commands
        .filter(|(_, command)| {
            !command.is_empty() && !["git-lfs ", "git lfs "].iter().any(|lfs| command.starts_with(lfs))
        })
        .map(|(name, command)| match name.contains('=') {
            true => Err(Error::invalid(format!("git's setting {name} has `=` in its name"))
                .with_hint("rename that filter")),
            false => Ok(format!(r#"{name}=cd "$RATCHET_CHECKOUT" || exit; GIT_WORK_TREE=$PWD; {command}"#)),
        })
        .collect()
}
