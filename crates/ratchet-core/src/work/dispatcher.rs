//! One run: hands ready tasks to free workers and passed changes to the landing queue, until
//! nothing is left or a limit is reached. All that it decides from is in the store.

use std::thread::Scope;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, select};

use super::attempts::{Attempt, AttemptState};
use super::board::Board;
use super::events::WorkEvent;
use super::history::History;
use super::roster::{Rest, Roster};
use super::runs::{Run, StopReason};
use super::seats::{Seat, Seats};
use super::shop::Shop;
use super::view::View;
use super::worker::{self, Assignment};
use super::{lesson, queue, recovery, schedule};
use crate::driver::unpanicked;
use crate::host::Cancel;
use crate::types::{LoopKind, Outage};
use crate::{Error, ErrorKind, Result, driver};

/// How often a busy run looks for edits to the backlog and for a person's commands.
const LOOK: Duration = Duration::from_millis(500);
/// How often working time is saved, and blocked landings are looked at again.
const SAVE_EVERY: Duration = Duration::from_secs(10);

/// A thread's word that it has ended.
enum Ended {
    Agent { seat: usize, result: Result<()> },
    Worker { seat: usize, result: Result<()> },
    Queue(Result<()>),
}

pub(super) struct Dispatcher<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    shop: &'env Shop,
    roster: &'env mut Roster,
    run: &'env mut Run,
    view: &'env mut View,
    cancel: Cancel,
    ended: (Sender<Ended>, Receiver<Ended>),
    seats: Seats,
    /// The attempts that the queue is landing.
    landing: Vec<Attempt>,
    /// Since when the queue has had something to land and has held it back.
    gathering: Option<Instant>,
    gate_rest: Rest,
    /// Why nothing more is started.
    halt: Option<Error>,
}

/// Works until there is a reason to stop, which it returns.
pub(super) fn dispatch(
    shop: &Shop,
    roster: &mut Roster,
    run: &mut Run,
    view: &mut View,
    cancel: &Cancel,
) -> Result<StopReason> {
    std::thread::scope(|scope| {
        let cancel = cancel.child();
        let _ends_every_thread = cancel.on_drop();
        let seats = Seats::for_jobs(shop.project.settings.work.jobs.get());
        let ended = crossbeam_channel::unbounded();
        let (landing, gathering, gate_rest, halt) = Default::default();
        Dispatcher {
            scope,
            shop,
            roster,
            run,
            view,
            cancel,
            ended,
            seats,
            landing,
            gathering,
            gate_rest,
            halt,
        }
        .work()
    })
}

impl Dispatcher<'_, '_> {
    fn work(mut self) -> Result<StopReason> {
        if let Err(error) = lesson::pay_all(self.shop, &self.cancel)
            && *error.kind() != ErrorKind::Interrupted
        {
            return Err(error);
        }
        let mut saved = Instant::now();
        loop {
            let started = Instant::now();
            let board = self.start_what_can_start()?;
            if !self.is_busy() {
                match self.why_stop(&board)? {
                    Some(reason) => return Ok(reason),
                    None => continue,
                }
            }
            let first = select! {
                recv(self.ended.1) -> ended => ended.ok(),
                default(LOOK) => None,
            };
            let all: Vec<_> = first.into_iter().chain(self.ended.1.try_iter()).collect();
            all.into_iter().try_for_each(|ended| self.take_in(ended))?;
            self.run.worked_ms += started.elapsed().as_millis() as i64;
            if saved.elapsed() > SAVE_EVERY {
                saved = Instant::now();
                recovery::unblock(self.shop, false)?;
                self.shop.project.store.write(|tx| self.run.save(tx))?;
            }
        }
    }

    fn is_busy(&self) -> bool {
        self.seats.any_taken() || !self.landing.is_empty()
    }

    fn is_landing(&self, attempt: &Attempt) -> bool {
        self.landing.iter().any(|other| other.id == attempt.id)
    }

    fn is_in_hand(&self, attempt: &Attempt) -> bool {
        self.is_landing(attempt) || self.seats.of(attempt.id).is_some()
    }

    fn start_what_can_start(&mut self) -> Result<Board> {
        // A backlog that cannot be read may be half saved. Running work goes on, and nothing new starts.
        let readable = self.view.refresh(self.shop);
        let mut board = self.view.board(self.shop, &self.landing)?;
        match readable {
            Err(error) if !self.is_busy() => return Err(error),
            Err(_) => return Ok(board),
            Ok(()) if self.cancel.is_cancelled() => return Ok(board),
            Ok(()) => {}
        }
        if self.drop_unwanted(&board)? {
            board = self.view.board(self.shop, &self.landing)?;
        }
        if self.run.worked() >= self.shop.project.settings.work.timeout.0 {
            self.seats.taken().filter(|seat| seat.agent.is_some()).for_each(|seat| seat.cancel.cancel());
        }
        while let Some(seat) = self.seats.free(self.shop.has_cheap_slots)
            && self.halt.is_none()
            && self.start_worker(seat, &board)?
        {
            board = self.view.board(self.shop, &self.landing)?;
        }
        self.start_landing(&board);
        Ok(board)
    }

    /// Ends attempts whose task a person has ticked, skipped, reworded or removed meanwhile, and sets
    /// aside those that were made for another branch.
    fn drop_unwanted(&mut self, board: &Board) -> Result<bool> {
        let (shop, mut dropped) = (self.shop, false);
        for attempt in board.live.iter().filter(|attempt| attempt.is_ours() && !self.is_landing(attempt)) {
            if shop.owns(attempt) && board.claimed_by(attempt).is_some() {
                continue;
            }
            match self.seats.of(attempt.id) {
                Some(seat) => seat.cancel.cancel(),
                None => dropped |= recovery::set_aside(shop, attempt.clone())?,
            }
        }
        Ok(dropped)
    }

    /// Gives a seat a change that still has to be judged, or else a new attempt. Returns whether there was one.
    fn start_worker(&mut self, seat: usize, board: &Board) -> Result<bool> {
        let now = self.shop.project.now();
        if self.gate_rest.until(now).is_some() {
            return Ok(false);
        }
        let unjudged = self.unattended(board, AttemptState::Proposed).next().cloned();
        let (assignment, agent) = match unjudged {
            Some(attempt) => {
                let tasks = board.claimed_by(&attempt).expect("it is wanted");
                (Assignment::new(attempt, board, tasks), None)
            }
            None => match self.begin_attempt(seat, board)? {
                Some((assignment, agent)) => (assignment, Some(agent)),
                None => return Ok(false),
            },
        };
        let (shop, ended, cancel) = (self.shop, self.ended.0.clone(), self.cancel.child());
        self.seats.take(seat, Seat { attempt: assignment.attempt.id, agent, cancel: cancel.clone() });
        let agent = agent.map(|index| {
            self.roster.members[index].running += 1;
            self.roster.members[index].agent.clone()
        });
        self.scope.spawn(move || {
            let agent_ended = |result| drop(ended.send(Ended::Agent { seat, result }));
            let result = unpanicked(|| worker::work(shop, assignment, agent.as_ref(), agent_ended, &cancel));
            let _ = ended.send(Ended::Worker { seat, result });
        });
        Ok(true)
    }

    fn begin_attempt(&mut self, seat: usize, board: &Board) -> Result<Option<(Assignment, usize)>> {
        let project = &self.shop.project;
        // A lone worker starts from the tip that is about to exist, unless landing means a slow check.
        let to_land =
            self.unattended(board, AttemptState::Queued).next().is_some() || !self.landing.is_empty();
        if project.settings.work.jobs.get() == 1 && to_land && project.settings.quick_check.is_none() {
            return Ok(None);
        }
        if self.run.limit_reached(&project.settings.work).is_some() {
            return Ok(None);
        }
        let Some(pick) = schedule::choose(board, &project.store.read(History::read)?) else {
            return Ok(None);
        };
        let number = board.next_attempt_number(pick.named());
        let Some(agent) = self.roster.available(number, project.now()) else { return Ok(None) };
        if let Err(error) = self.shop.meter.check() {
            self.halt = Some(error);
            return Ok(None);
        }
        self.run.iterations += 1;
        let attempt = project.store.write(|tx| {
            let tasks: Vec<_> = pick.tasks.iter().map(|&at| board.task(at)).collect();
            let mut attempt = Attempt::begin(tx, &tasks, number, self.roster.members[agent].agent.name())?;
            (attempt.run, attempt.worker) = (Some(self.run.id), Some(seat as u32));
            (attempt.details.branch, attempt.details.check) =
                (self.shop.branch(), project.settings.check.clone());
            attempt.save(tx)?;
            self.run.save(tx)?;
            let (task, title) = (attempt.task.clone(), attempt.title.clone());
            tx.emit(&WorkEvent::AttemptStarted { task, attempt: attempt.id, number, title })?;
            Ok(attempt)
        })?;
        Ok(Some((Assignment::new(attempt, board, pick.tasks), agent)))
    }

    /// Wanted attempts in that state which no thread has.
    fn unattended<'b>(&self, board: &'b Board, state: AttemptState) -> impl Iterator<Item = &'b Attempt> {
        let in_state =
            board.live.iter().filter(move |attempt| attempt.state == state && self.shop.owns(attempt));
        in_state.filter(|attempt| !self.is_in_hand(attempt) && board.claimed_by(attempt).is_some())
    }

    fn start_landing(&mut self, board: &Board) {
        let (shop, now) = (self.shop, self.shop.project.now());
        let batch: Vec<_> = self.unattended(board, AttemptState::Queued).cloned().collect();
        let halted = self.halt.as_ref().is_some_and(|error| *error.kind() != ErrorKind::Limit);
        if batch.is_empty() || !self.landing.is_empty() || halted || self.gate_rest.until(now).is_some() {
            return;
        }
        // While other changes are on their way, waiting as long as the full check takes at least halves its runs.
        let patience = shop.gate.check_duration().filter(|_| shop.project.settings.quick_check.is_some());
        let waited = self.gathering.get_or_insert_with(Instant::now).elapsed();
        if self.seats.any_taken() && patience.is_some_and(|patience| waited < patience) {
            return;
        }
        (self.landing, self.gathering) = (batch.clone(), None);
        let (ended, cancel) = (self.ended.0.clone(), self.cancel.clone());
        self.scope
            .spawn(move || ended.send(Ended::Queue(unpanicked(|| queue::land_batch(shop, batch, &cancel)))));
    }

    fn take_in(&mut self, ended: Ended) -> Result<()> {
        let (result, agent) = match ended {
            Ended::Agent { seat, result } => (result, self.seats.end_agent(seat)),
            Ended::Worker { seat, result } => (result, self.seats.leave(seat)),
            Ended::Queue(result) => {
                self.landing.clear();
                self.view.invalidate();
                (result, None)
            }
        };
        if let Some(index) = agent {
            self.roster.members[index].running -= 1;
        }
        let now = self.shop.project.now();
        let Err(error) = result else {
            agent.map_or(&mut self.gate_rest, |index| &mut self.roster.members[index].rest).answered(now);
            return Ok(());
        };
        match error.kind() {
            ErrorKind::Interrupted => {}
            ErrorKind::Outage(outage) if !outage.needs_person() => self.rest(agent, outage)?,
            ErrorKind::Limit => drop(self.halt.get_or_insert(error)),
            _ => {
                self.seats.taken().for_each(|seat| seat.cancel.cancel());
                self.halt = Some(error);
            }
        }
        Ok(())
    }

    /// Pauses an agent, or with none the gate. An agent's outage gives its iteration back.
    fn rest(&mut self, agent: Option<usize>, outage: &Outage) -> Result<()> {
        let project = &self.shop.project;
        let (name, rest) = match agent.map(|index| &mut self.roster.members[index]) {
            Some(member) => (member.agent.name().to_owned(), &mut member.rest),
            None => ("the gate".to_owned(), &mut self.gate_rest),
        };
        let pause = rest.begin(outage, project.now());
        self.run.iterations -= u32::from(agent.is_some());
        project.store.write(|tx| {
            self.run.save(tx)?;
            let Some(seconds) = pause.map(|pause| pause.as_secs()) else { return Ok(()) };
            tx.emit(&WorkEvent::ProviderPaused { name, reason: outage.message.clone(), seconds })
        })
    }

    /// With nothing running: the reason to stop, or none after sleeping through an outage.
    fn why_stop(&mut self, board: &Board) -> Result<Option<StopReason>> {
        let project = &self.shop.project;
        let counts = board.counts();
        match self.halt.take() {
            _ if self.cancel.is_cancelled() => return Ok(Some(StopReason::Interrupted)),
            Some(error) if *error.kind() != ErrorKind::Limit => return Err(error),
            _ if counts.remaining() + counts.parked == 0 => return Ok(Some(StopReason::Complete)),
            Some(limit) => {
                self.run.stop_detail = Some(limit.with_its_hint());
                return Ok(Some(StopReason::Budget));
            }
            None => {}
        }
        let held_up = [AttemptState::Proposed, AttemptState::Queued]
            .into_iter()
            .any(|state| self.unattended(board, state).next().is_some());
        let rest = match board.ready().next() {
            _ if held_up => &self.gate_rest,
            None if recovery::unblock(self.shop, false)? => return Ok(None),
            None => return Ok(Some(StopReason::NothingReady)),
            Some(_) if let Some(limit) = self.run.limit_reached(&project.settings.work) => {
                return Ok(Some(limit));
            }
            Some(_) if self.gate_rest.until(project.now()).is_some() => &self.gate_rest,
            Some(_) => self.roster.shortest_rest(project.now()),
        };
        if rest.is_hopeless() {
            self.run.stop_detail = Some(rest.why.clone());
            return Ok(Some(StopReason::Outage));
        }
        let wake = rest.until(project.now()).unwrap_or_else(|| project.host.clock.after(LOOK));
        driver::show_wait(&project.store, LoopKind::Work, Some((Some(wake), rest.why.clone())))?;
        // A person may approve something meanwhile.
        let slept =
            project.host.clock.sleep_until(wake.min(project.host.clock.after(SAVE_EVERY)), &self.cancel);
        driver::show_wait(&project.store, LoopKind::Work, None)?;
        Ok(slept.err().map(|_| StopReason::Interrupted))
    }
}
