//! The agents of a run, and which of them can be used just now.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;

use crate::agent::Agent;
use crate::driver::outage_pause;
use crate::types::Outage;
use crate::{Project, Result};

/// With the driver's back-off, this many failed probes in a row are about eight hours.
const MOST_PROBES: u32 = 22;

/// The pause of something that depends on a provider.
#[derive(Debug, Default)]
pub(super) struct Rest {
    /// A clock that is set back leaves this span too, and so ends the pause early instead of stretching it.
    span: Option<Range<Timestamp>>,
    failures: u32,
    pub why: String,
}

impl Rest {
    /// Begins a pause, and returns its length. Calls that were already on their way do not lengthen it.
    pub fn begin(&mut self, outage: &Outage, now: Timestamp) -> Option<Duration> {
        if self.until(now).is_some() {
            return None;
        }
        let pause = outage_pause(outage, self.failures, now);
        let span = now.saturating_add(pause).ok().map(|until| now..until);
        *self = Self { span, failures: self.failures + 1, why: outage.message.clone() };
        Some(pause)
    }

    pub fn until(&self, now: Timestamp) -> Option<Timestamp> {
        self.span.as_ref().filter(|span| span.contains(&now)).map(|span| span.end)
    }

    /// The pause is over but the provider has not answered yet, so one call goes ahead of the others.
    pub fn is_probing(&self) -> bool {
        self.failures > 0
    }

    pub fn is_hopeless(&self) -> bool {
        self.failures >= MOST_PROBES
    }

    /// Notes an answer. One to a call from before the pause says nothing about now.
    pub fn answered(&mut self, now: Timestamp) {
        if self.until(now).is_none() {
            *self = Self::default();
        }
    }
}

pub(super) struct Member {
    pub agent: Agent,
    pub rest: Rest,
    pub running: u32,
}

/// The first agent, then its fallbacks in order, then the stronger one if there is one.
pub(super) struct Roster {
    pub members: Vec<Member>,
    stronger_from: Option<u32>,
}

impl Roster {
    pub fn resolve(project: &Project) -> Result<Self> {
        let work = &project.settings.work;
        let others = work.fallback.iter().chain(&work.stronger).map(|name| Agent::resolve(project, name));
        let agents = std::iter::once(Agent::configured(project)).chain(others);
        let members = agents.map(|agent| Ok(Member { agent: agent?, rest: Rest::default(), running: 0 }));
        let stronger_from = work.stronger.as_ref().map(|_| work.stronger_from_attempt.get());
        Ok(Self { members: members.collect::<Result<_>>()?, stronger_from })
    }

    pub fn first(&self) -> &Agent {
        &self.members[0].agent
    }

    /// The members that may take an attempt of this number, the preferred one first.
    fn eligible(&self, number: u32) -> impl Iterator<Item = usize> + use<> {
        let regular = self.members.len() - usize::from(self.stronger_from.is_some());
        self.stronger_from.filter(|from| number >= *from).map(|_| regular).into_iter().chain(0..regular)
    }

    pub fn available(&self, number: u32, now: Timestamp) -> Option<usize> {
        self.eligible(number).find(|&index| {
            let Member { rest, running, .. } = &self.members[index];
            rest.until(now).is_none() && !(rest.is_probing() && *running > 0)
        })
    }

    /// The rest that ends first, among the agents that take any attempt.
    pub fn shortest_rest(&self, now: Timestamp) -> &Rest {
        let rests = self.eligible(0).map(|index| &self.members[index].rest);
        rests.min_by_key(|rest| rest.until(now)).expect("there is a first agent")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_set_back_does_not_stretch_a_pause() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let outage =
            Outage { until: Some(at(1_000_059)), ..Outage::new(crate::types::OutageKind::RateLimit, "wait") };
        let mut rest = Rest::default();
        assert_eq!(rest.begin(&outage, at(1_000_000)), Some(Duration::from_secs(60)));
        assert_eq!(
            [0, 1_000_030, 1_000_060].map(|now| rest.until(at(now))),
            [None, Some(at(1_000_060)), None]
        );
    }
}
