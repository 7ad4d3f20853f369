//! Where a project's tasks are kept at present, and the reading of all of them.

use std::path::{Path, PathBuf};

use super::document::Document;
use super::{Backlog, LARGEST_FILE, Place, Source, find, server, sources, stored, team};
use crate::text::read_bytes;
use crate::{Project, Result};

pub(crate) struct Places {
    pub sources: Vec<Source>,
    pub(super) files: Vec<PathBuf>,
    pub(super) team_list: Option<PathBuf>,
}

impl Places {
    pub fn find(project: &Project) -> Result<Self> {
        let sources = sources(project)?;
        Ok(Self {
            files: if sources.contains(&Source::Files) { find::files(project)? } else { Vec::new() },
            team_list: sources.contains(&Source::Team).then(|| team::list(project)).flatten(),
            sources,
        })
    }

    /// A file's content is what `committed` gives for its path, if anything.
    pub fn read(
        &self,
        project: &Project,
        committed: impl Fn(&Path) -> Result<Option<Vec<u8>>>,
    ) -> Result<Backlog> {
        let mut sheets = Vec::new();
        for path in &self.files {
            let bytes = match if path.is_relative() { committed(path)? } else { None } {
                Some(bytes) => bytes,
                None => read_bytes(&find::top(project).join(path), LARGEST_FILE).map_err(|error| {
                    let hint = error.hint().unwrap_or("check the names given, and `work.backlog`").to_owned();
                    error.with_hint(hint)
                })?,
            };
            let mut sheet = Document::decode(path, &bytes)?.read()?;
            if matches!(*sheet.place, Place::Beads(_)) && project.host.which("bd").is_none() {
                sheet.warn(1, "`bd` is not on PATH, so finished issues cannot be closed until it is");
            }
            sheets.push(sheet);
        }
        sheets.extend(self.team_list.as_deref().map(team::read).transpose()?);
        if self.sources.contains(&Source::Swarm) {
            sheets.push(stored::read(project)?);
            for name in project.settings.tasks.servers.keys() {
                sheets.push(server::read(project, name)?);
            }
        }
        let mut backlog = Backlog::join(sheets, self.files.clone())?;
        for source in project.settings.tasks.sources.iter().filter(|source| !self.sources.contains(source)) {
            let why =
                format!("`{source}` is not read, since `autopilot_config` left it out of `taskSources`");
            backlog.warnings.push(why);
        }
        Ok(backlog)
    }
}
