//! The places of a run's workers. There are two for each job, so that one change can be judged while the next is made.

use crate::host::Cancel;

pub(super) struct Seat {
    pub attempt: i64,
    /// Its place in the roster, while its agent runs.
    pub agent: Option<usize>,
    pub cancel: Cancel,
}

pub(super) struct Seats(Vec<Option<Seat>>);

impl Seats {
    pub fn for_jobs(jobs: u32) -> Self {
        Self((0..2 * jobs).map(|_| None).collect())
    }

    pub fn taken(&self) -> impl Iterator<Item = &Seat> {
        self.0.iter().flatten()
    }

    pub fn any_taken(&self) -> bool {
        self.taken().next().is_some()
    }

    pub fn of(&self, attempt: i64) -> Option<&Seat> {
        self.taken().find(|seat| seat.attempt == attempt)
    }

    /// Where another slot costs next to nothing, a worker's next agent starts while its last change is judged.
    pub fn free(&self, has_cheap_slots: bool) -> Option<usize> {
        let jobs = self.0.len() / 2;
        let may_overlap = jobs > 1 && has_cheap_slots;
        let working = self.taken().filter(|seat| seat.agent.is_some() || !may_overlap);
        self.0.iter().position(Option::is_none).filter(|_| working.count() < jobs)
    }

    pub fn take(&mut self, number: usize, seat: Seat) {
        self.0[number] = Some(seat);
    }

    /// Returns the agent that was still running there.
    pub fn end_agent(&mut self, number: usize) -> Option<usize> {
        self.0[number].as_mut()?.agent.take()
    }

    /// Returns the agent that was still running there.
    pub fn leave(&mut self, number: usize) -> Option<usize> {
        self.0[number].take()?.agent
    }
}
