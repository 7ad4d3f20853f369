//! The record of every attempt at a task. Its state says what happens to it next, after a crash too.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::agent::Session;
use crate::backlog::{Task, TaskRef};
use crate::gate::Evidence;
use crate::memory::InstinctId;
use crate::redact::redact;
use crate::store::{Json, Millis, Page, Paging, Tx};
use crate::types::{Candidate, Oid, Proof, TaskId, Tokens};
use crate::{Error, Project, Result, text, word_enum};

/// Stands for the agent in attempts that were handed in over MCP.
pub const AUTOPILOT: &str = "autopilot";
/// Of the paths that a change touches, this many are kept to foresee conflicts by.
pub(super) const MOST_PATHS: usize = 200;
/// The most that is kept of a prompt, of an agent's last words and of a check's output.
const LONGEST_TEXT: usize = 64 << 10;

word_enum! {
    pub enum AttemptState {
        /// The agent is at work.
        Running = "running",
        /// It has a candidate, which the gate has yet to judge.
        Proposed = "proposed",
        /// It passed, and is in line to land.
        Queued = "queued",
        /// Only a person can say whether the task is done.
        Waiting = "waiting",
        /// Landing it would touch the user's uncommitted work.
        Blocked = "blocked",
        Landed = "landed",
        Failed = "failed",
        /// It ended without a result: an outage, a stop or a change to the task.
        Undecided = "undecided",
        /// It landed, and a person took it back.
        Undone = "undone",
    }
}

word_enum! {
    /// What refused a failed attempt.
    #[schema(as = AttemptFailure)]
    pub enum Failure {
        NoChange = "no_change",
        /// The agent crashed, hung or ran out of room.
        Agent = "agent",
        /// A check, a commit hook or a reviewer.
        Gate = "gate",
        /// It conflicts with work that landed meanwhile.
        Conflict = "conflict",
        /// It passed alone, and broke a check together with other work.
        Combination = "combination",
    }
}

impl Failure {
    /// Whether other work, and not the agent, is the cause.
    pub fn is_collision(self) -> bool {
        matches!(self, Self::Conflict | Self::Combination)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Attempt {
    pub id: i64,
    pub run: Option<i64>,
    pub task: TaskId,
    pub title: String,
    /// 1 for the first since the task was opened or retried.
    pub number: u32,
    pub state: AttemptState,
    pub agent: String,
    /// From 0.
    pub worker: Option<u32>,
    pub started: Timestamp,
    /// When its worker was done with it.
    pub ended: Option<Timestamp>,
    pub proof: Option<Proof>,
    /// The commit that landed; none when only a tick outside git was needed.
    pub landed: Option<Oid>,
    pub failure: Option<Failure>,
    pub reason: Option<String>,
    pub details: Details,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Details {
    /// The tasks that it ticks: one, or a failing test's and its implementation's.
    #[schema(value_type = Vec<Object>)]
    pub tasks: Vec<Claim>,
    /// The branch that it is meant for; none for a detached HEAD.
    pub branch: Option<String>,
    /// The project's check as the run was given it, since a flag does not outlive the run.
    pub check: Option<String>,
    pub candidate: Option<Candidate>,
    #[schema(value_type = Vec<String>)]
    pub paths: Vec<PathBuf>,
    /// Tasks that the agent added and that the commit cannot hold. They are kept in the store when it lands.
    pub follow_ups: Vec<FollowUp>,
    /// The agent was cut off, so the next attempt goes on from this one's change.
    pub unfinished: bool,
    #[schema(value_type = Option<Object>)]
    pub conversation: Option<Conversation>,
    pub instincts: Vec<InstinctId>,
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    /// The project had no check when it was judged.
    pub unchecked: bool,
    /// It is blocked by something that shows only on landing, so it is not tried again within a run.
    pub hidden_obstacle: bool,
    /// A flaky test had a part in its verdict.
    pub flaky: bool,
    /// It may have waited for a person long after its worker was done.
    pub landed_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FollowUp {
    pub title: String,
    pub body: String,
}

/// A task as it read when the attempt began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub task: TaskRef,
    pub title: String,
    pub fingerprint: u64,
    pub check: Option<String>,
}

impl From<&Task> for Claim {
    fn from(task: &Task) -> Self {
        // A check that wants the new test to fail cannot hold once the implementation is there.
        let check = task.check.clone().filter(|check| !(task.test_first && check.starts_with('!')));
        Self {
            task: task.reference(),
            title: redact(&task.title).into_owned(),
            fingerprint: task.fingerprint(),
            check,
        }
    }
}

/// An agent CLI finds a conversation only from the folder in which it was held.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub session: Session,
    pub folder: PathBuf,
}

/// The long parts of an attempt.
#[derive(Debug, Clone, Default, PartialEq, Serialize, ToSchema)]
pub struct Texts {
    pub prompt: String,
    pub agent_words: String,
    pub check_output: String,
    pub evidence: Option<Evidence>,
}

impl Attempt {
    /// Records the start of an attempt at `tasks`, of which the last gives it its name.
    pub fn begin(tx: &Tx<'_>, tasks: &[&Task], number: u32, agent: &str) -> Result<Self> {
        let named = tasks.last().expect("an attempt has a task");
        let mut attempt = Self {
            id: 0,
            run: None,
            task: named.id.clone(),
            title: redact(&named.title).into_owned(),
            number,
            state: AttemptState::Running,
            agent: redact(agent).into_owned(),
            worker: None,
            started: tx.now,
            ended: None,
            proof: None,
            landed: None,
            failure: None,
            reason: None,
            details: Details { tasks: tasks.iter().map(|&task| task.into()).collect(), ..Details::default() },
        };
        let Self { task, title, state, agent, details, .. } = &attempt;
        tx.prepare_cached(
            "INSERT INTO attempts (task, title, number, state, agent, started, details) VALUES (?, ?, ?, ?, ?, ?, ?)",
        )?
        .execute((task, title, number, state, agent, Millis(tx.now), Json(details)))?;
        attempt.id = tx.last_insert_rowid();
        for companion in &tasks[..tasks.len() - 1] {
            tx.execute("INSERT INTO attempt_companions VALUES (?, ?)", (&companion.id, attempt.id))?;
        }
        Ok(attempt)
    }

    pub fn save(&self, tx: &Tx<'_>) -> Result<()> {
        let Self { id, run, state, worker, ended, proof, landed, failure, reason, details, .. } = self;
        let reason = reason.as_deref().map(redact);
        tx.prepare_cached(
            "UPDATE attempts SET run = ?, state = ?, worker = ?, ended = ?, proof = ?, landed = ?, failure = ?,
                reason = ?, details = ? WHERE id = ?",
        )?
        .execute((run, state, worker, ended.map(Millis), proof, landed, failure, reason, Json(details), id))?;
        Ok(())
    }

    pub fn save_texts(&self, tx: &Tx<'_>, texts: &Texts) -> Result<()> {
        let [prompt, words, output] = [&texts.prompt, &texts.agent_words, &texts.check_output]
            .map(|whole| text::clip(&redact(whole), LONGEST_TEXT).into_owned());
        tx.prepare_cached("REPLACE INTO attempt_texts VALUES (?, ?, ?, ?, ?)")?.execute((
            self.id,
            prompt,
            words,
            output,
            texts.evidence.as_ref().map(Json),
        ))?;
        Ok(())
    }

    pub fn texts(&self, db: &Connection) -> Result<Texts> {
        let mut query = db.prepare_cached("SELECT * FROM attempt_texts WHERE attempt = ?")?;
        let texts = query.query_row([self.id], |row| {
            Ok(Texts {
                prompt: row.get("prompt")?,
                agent_words: row.get("agent_words")?,
                check_output: row.get("check_output")?,
                evidence: row.get::<_, Option<Json<_>>>("evidence")?.map(|json| json.0),
            })
        });
        Ok(texts.optional()?.unwrap_or_default())
    }

    /// Whether the work loop made it. A change from the autopilot is in the user's checkout already.
    pub fn is_ours(&self) -> bool {
        self.agent != AUTOPILOT
    }

    /// The name of the ref that keeps its candidate.
    pub fn pin(&self) -> String {
        format!("work/{}", self.id)
    }

    /// What people type to name it.
    pub fn name(&self) -> String {
        format!("attempt-{}", self.id)
    }

    /// Where its agent's output is kept.
    pub fn output_file(&self, project: &Project) -> PathBuf {
        output_dir(project).join(format!("{}.log", self.name()))
    }

    pub fn task_ids(&self) -> impl Iterator<Item = &TaskId> {
        self.details.tasks.iter().map(|claim| &claim.task.id)
    }

    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            run: row.get("run")?,
            task: row.get("task")?,
            title: row.get("title")?,
            number: row.get("number")?,
            state: row.get("state")?,
            agent: row.get("agent")?,
            worker: row.get("worker")?,
            started: row.get::<_, Millis>("started")?.0,
            ended: row.get::<_, Option<Millis>>("ended")?.map(|millis| millis.0),
            proof: row.get("proof")?,
            landed: row.get("landed")?,
            failure: row.get("failure")?,
            reason: row.get("reason")?,
            details: row.get::<_, Json<_>>("details")?.0,
        })
    }
}

pub(super) fn output_dir(project: &Project) -> PathBuf {
    project.store.dir().join("output")
}

pub(super) fn select(db: &Connection, rest: &'static str, values: impl Params) -> Result<Vec<Attempt>> {
    let mut query = db.prepare_cached(&format!("SELECT * FROM attempts {rest}"))?;
    Ok(query.query_map(values, Attempt::from_row)?.collect::<Result<_, _>>()?)
}

pub fn get(db: &Connection, id: i64) -> Result<Attempt> {
    select(db, "WHERE id = ?", [id])?
        .pop()
        .ok_or_else(|| Error::not_found(format!("there is no attempt-{id}")))
}

/// Those that are still on their way to landing, oldest first.
pub fn live(db: &Connection) -> Result<Vec<Attempt>> {
    select(db, "WHERE state IN ('running', 'proposed', 'queued', 'waiting', 'blocked') ORDER BY +id", [])
}

/// Oldest first.
pub fn of_task(db: &Connection, task: &TaskId) -> Result<Vec<Attempt>> {
    select(
        db,
        "WHERE task = ?1 OR id IN (SELECT attempt FROM attempt_companions WHERE task = ?1) ORDER BY id",
        [task],
    )
}

/// Oldest first.
pub fn of_run(db: &Connection, run: i64) -> Result<Vec<Attempt>> {
    select(db, "WHERE run = ? ORDER BY id", [run])
}

/// Newest first.
pub fn list(db: &Connection, paging: Paging) -> Result<Page<Attempt>> {
    Ok(Page {
        items: select(db, "ORDER BY id DESC LIMIT ? OFFSET ?", [paging.limit, paging.offset])?,
        total: db.query_row("SELECT count(*) FROM attempts", [], |row| row.get(0))?,
    })
}

/// The newest attempts whose task, title, state or reason holds every word of `query`.
pub fn search(db: &Connection, query: &str, limit: u32) -> Result<Vec<Attempt>> {
    let words: Vec<_> = query.split_whitespace().collect();
    let rest = "WHERE NOT EXISTS (SELECT 1 FROM json_each(?) AS word WHERE NOT
        instr(lower(concat_ws(' ', task, title, state, reason)), lower(word.value))) ORDER BY id DESC LIMIT ?";
    select(db, rest, (Json(words), limit))
}
