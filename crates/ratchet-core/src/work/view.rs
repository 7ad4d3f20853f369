//! A run's copy of the backlog, read again only when it may have changed.

use std::sync::Arc;

use super::attempts::{self, Attempt};
use super::board::Board;
use super::record::TaskRecord;
use super::shop::Shop;
use super::target;
use crate::Result;
use crate::backlog::{self, Backlog, Stamp};

pub(super) struct View {
    backlog: Arc<Backlog>,
    /// None once it is known to be out of date.
    stamp: Option<Stamp>,
}

impl View {
    pub fn new(backlog: Arc<Backlog>) -> Self {
        Self { backlog, stamp: None }
    }

    pub fn refresh(&mut self, shop: &Shop) -> Result<()> {
        let stamp = backlog::stamp(&shop.project)?;
        if self.stamp.as_ref() != Some(&stamp) {
            self.backlog = Arc::new(self.read(shop)?);
            self.stamp = stamp.is_settled.then_some(stamp);
        }
        Ok(())
    }

    fn read(&self, shop: &Shop) -> Result<Backlog> {
        if shop.repo.target(None)? == shop.target {
            return Backlog::load(&shop.project);
        }
        // The checkout is on another branch, which may not have the backlog's files at all.
        let files = self.backlog.files.iter().map(|file| shop.repo.top().join(file)).collect();
        let project = shop.project.clone().with_settings(|settings| settings.work.backlog = files);
        target::read_from(&project, &shop.repo, &shop.tip()?)
    }

    pub fn invalidate(&mut self) {
        self.stamp = None;
    }

    /// Attempts in `landing` count as live whatever the store says by now. This copy of the backlog may
    /// be older than their ticks, and a task that has just landed must never look open.
    pub fn board(&self, shop: &Shop, landing: &[Attempt]) -> Result<Board> {
        let (records, mut live) =
            shop.project.store.read(|db| Ok((TaskRecord::all(db)?, attempts::live(db)?)))?;
        live.retain(|attempt| landing.iter().all(|other| other.id != attempt.id));
        live.extend_from_slice(landing);
        Ok(Board::new(Arc::clone(&self.backlog), records, live, true))
    }
}
