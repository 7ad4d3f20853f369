//! What memory has to say to each case of a suite.

use super::Runner;
use crate::memory::{self, Audience, Candidates, InstinctId, Query, Recalled, Retrieval, Sentences, Style};
use crate::suite::Suite;
use crate::{ErrorKind, Project, Result};

pub struct Briefing<'a> {
    project: &'a Project,
    suite: &'a Suite,
    audience: Option<Audience>,
    /// The style that has worked best for the target.
    pub style: Option<Style>,
    /// For each case, its nearest examples by the sentence model, where that is in use.
    nearest: Option<Vec<Vec<(InstinctId, f32)>>>,
    /// Why words stand in for the sentence model.
    pub warning: Option<String>,
}

impl<'a> Briefing<'a> {
    /// With the retrieval that has measured best.
    pub fn new(runner: &Runner<'a>) -> Result<Self> {
        let by_words = Self::by_words(runner)?;
        match &by_words.audience {
            Some(Audience { scope, same_task: true }) if scope.retrieval == Retrieval::Sentences => {
                by_words.by_sentences(runner)
            }
            _ => Ok(by_words),
        }
    }

    pub fn by_words(runner: &Runner<'a>) -> Result<Self> {
        let Runner { project, suite, .. } = *runner;
        let audience = memory::audience(project, &suite.name, suite.instruction)?;
        let style =
            audience.as_ref().map_or(Some(Style::Both), |known| known.scope.best_style(&runner.target_name));
        Ok(Self { project, suite, audience, style, nearest: None, warning: None })
    }

    /// Stays with words when the sentence model cannot be had.
    pub fn by_sentences(mut self, runner: &Runner<'a>) -> Result<Self> {
        if let (Some(audience), Some(mut sentences)) =
            (&self.audience, Sentences::new(self.project, runner.cancel))
        {
            let topics: Vec<_> = self.suite.cases.iter().map(|case| case.topic.as_str()).collect();
            match sentences.nearest(&audience.scope.name, &topics) {
                Ok(nearest) => self.nearest = Some(nearest),
                Err(error) if *error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => self.warning = Some(format!("examples are found by words alone: {error}")),
            }
        }
        Ok(self)
    }

    pub fn retrieval(&self) -> Retrieval {
        if self.nearest.is_some() { Retrieval::Sentences } else { Retrieval::Words }
    }

    /// What could go into the prompt of the case at `place`. Nothing that came from the case is among it.
    pub fn candidates(&self, place: usize) -> Result<Candidates> {
        let case = &self.suite.cases[place];
        let nearest = self.nearest.as_ref().map(|nearest| &nearest[place][..]);
        let query =
            Query { input: &case.topic, case: Some(case.key()), audience: self.audience.as_ref(), nearest };
        self.project.store.read(|db| Candidates::find(db, &query))
    }

    pub fn recall(&self, place: usize) -> Result<Recalled> {
        Ok(self.candidates(place)?.select(self.style, self.project.settings.learn.recall_tokens))
    }
}
