//! The lesson of a task that was refused and then passed. It is owed from the pass on, so no stop or kill loses it.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::attempts::{self, Attempt, Failure};
use super::shop::Shop;
use crate::host::{Cancel, crash_point};
use crate::memory::{self, NewLesson, Retry};
use crate::model::Model;
use crate::store::{self, Tx};
use crate::{ErrorKind, Result};

const OWED: &str = "work.lessons_owed";

/// Two attempts at one task.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Debt {
    refused: i64,
    passed: i64,
}

impl Debt {
    /// Only a refusal that was the agent's own doing teaches anything.
    pub fn after(last: &Attempt, passed: i64) -> Option<Self> {
        (last.failure == Some(Failure::Gate) && !last.details.flaky)
            .then_some(Self { refused: last.id, passed })
    }

    pub fn record(self, tx: &Tx<'_>) -> Result<()> {
        tx.set_state(OWED, &[owed(tx)?, vec![self]].concat())
    }

    pub fn pay(self, shop: &Shop, cancel: &Cancel) -> Result<()> {
        let project = &shop.project;
        crash_point("work.lesson_owed");
        let written = self.draw(shop, cancel).and_then(|lesson| {
            memory::edit(project, |edit| edit.write_lesson(lesson, None).and_then(|_| self.clear(edit.tx)))
        });
        match written {
            Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound) => {
                shop.remark(format!("no lesson was drawn from attempt-{}: {error}", self.refused))?;
                project.store.write(|tx| self.clear(tx))
            }
            written => written,
        }
    }

    fn draw(self, shop: &Shop, cancel: &Cancel) -> Result<NewLesson> {
        let project = &shop.project;
        let (refused, passed) = project
            .store
            .read(|db| Ok((attempts::get(db, self.refused)?, attempts::get(db, self.passed)?)))?;
        let change = passed.details.candidate.as_ref();
        let retry = Retry {
            task: &passed.title,
            reason: refused.reason.as_deref().unwrap_or_default(),
            output: &project.store.read(|db| refused.texts(db))?.check_output,
            // Git may have pruned a very old change.
            diff: &change
                .and_then(|change| shop.repo.diff(&change.base, &change.commit).ok())
                .unwrap_or_default(),
        };
        let settings = &project.settings.learn;
        let name = settings.reflector.as_ref().or(settings.model.as_ref());
        let reflector = name.and_then(|name| Model::resolve(project, name).ok());
        memory::lesson_of_retry(reflector.as_ref(), &retry, &shop.meter.for_subject(&passed.task), cancel)
    }

    fn clear(self, tx: &Tx<'_>) -> Result<()> {
        tx.set_state(OWED, &owed(tx)?.into_iter().filter(|other| *other != self).collect::<Vec<_>>())
    }
}

/// Writes the lessons that an earlier run left owed.
pub(super) fn pay_all(shop: &Shop, cancel: &Cancel) -> Result<()> {
    shop.project.store.read(owed)?.into_iter().try_for_each(|debt| debt.pay(shop, cancel))
}

fn owed(db: &Connection) -> Result<Vec<Debt>> {
    Ok(store::state(db, OWED)?.unwrap_or_default())
}
