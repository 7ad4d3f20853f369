//! Loads boards for a long-lived process, and reads the backlog again only when it may have changed.

use std::sync::{Arc, Mutex, PoisonError};

use super::board::Board;
use crate::backlog::{self, Backlog, Stamp};
use crate::{Project, Result};

#[derive(Default)]
pub struct BoardReader(Mutex<Option<(Stamp, Arc<Backlog>)>>);

impl BoardReader {
    pub fn load(&self, project: &Project) -> Result<Board> {
        let stamp = backlog::stamp(project)?;
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, backlog)) = kept.as_ref().filter(|(then, _)| *then == stamp) {
            return Board::over(project, Arc::clone(backlog));
        }
        let board = Board::load(project)?;
        // Ticks on a branch that is not checked out change no file's time.
        let shows_changes = stamp.is_settled && project.settings.work.branch.is_none();
        *kept = shows_changes.then(|| (stamp, Arc::clone(&board.backlog)));
        Ok(board)
    }
}
