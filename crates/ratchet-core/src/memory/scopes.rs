//! What memory knows about each suite that it learned from: who may use its instincts, and in which form.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Edit, Evidence, Key, State, rows};
use crate::{Project, Result, word_enum};

word_enum! {
    /// Which instincts a prompt gets. Paired runs choose among these for each suite and model.
    pub enum Style {
        /// The relevant rules and the nearest examples.
        Both = "both",
        /// The relevant rules, in the instruction.
        Rules = "rules",
        /// The nearest examples, as earlier turns.
        Examples = "examples",
        /// Only those near examples that give the answer which most of them give.
        Agreeing = "agreeing",
    }
}

word_enum! {
    /// How the nearest examples are found.
    #[derive(Default)]
    pub enum Retrieval {
        #[default]
        Words = "words",
        Sentences = "sentences",
    }
}

/// What a style is worth to one model: its instincts as a bundle, against proven rules alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StyleRecord {
    pub target: String,
    pub style: Style,
    pub state: State,
    pub evidence: Evidence,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Scope {
    #[serde(default, rename = "id")]
    pub(super) number: i64,
    /// The suite that began it.
    pub name: String,
    /// Its instruction. A suite with the same one sets the same task, and so shares the scope.
    pub instruction: Option<Key>,
    pub retrieval: Retrieval,
    pub styles: Vec<StyleRecord>,
}

impl Style {
    /// Whether it adds examples and nothing else, so that what it gains is theirs.
    pub fn is_of_examples(self) -> bool {
        matches!(self, Self::Examples | Self::Agreeing)
    }
}

impl Scope {
    /// Whether its examples, as a bundle, are proven to help some model.
    pub fn examples_proven(&self) -> bool {
        self.styles.iter().any(|record| record.style.is_of_examples() && record.state == State::Proven)
    }

    pub fn record(&self, target: &str, style: Style) -> StyleRecord {
        let known = self.styles.iter().find(|record| record.target == target && record.style == style);
        known.cloned().unwrap_or_else(|| StyleRecord {
            target: target.to_owned(),
            style,
            state: State::Trial,
            evidence: Evidence::default(),
        })
    }

    pub fn set_record(&mut self, new: StyleRecord) {
        self.styles.retain(|old| (&old.target, old.style) != (&new.target, new.style));
        self.styles.push(new);
    }

    /// The style that has gained most for `target`. None when all that were tried did harm.
    pub fn best_style(&self, target: &str) -> Option<Style> {
        let records = Style::ALL.iter().map(|&style| self.record(target, style));
        let tried: Vec<_> = records.filter(|record| record.evidence.pairs.pairs() > 0).collect();
        if tried.is_empty() {
            return Some(Style::Both);
        }
        let standing = tried.iter().filter(|record| record.state != State::Retired);
        let gains: Vec<_> = standing.map(|record| (record.style, record.evidence.pairs.gain())).collect();
        // Of styles that help equally the leanest wins, which is the last; while none helps, the fullest.
        let helping = gains.iter().filter(|(_, gain)| *gain > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
        helping.or_else(|| gains.iter().find(|(_, gain)| *gain == 0.0)).map(|(style, _)| *style)
    }
}

/// The scope whose instincts a suite may use.
#[derive(Debug, Clone, PartialEq)]
pub struct Audience {
    pub scope: Scope,
    /// Whether the suite is known to set that scope's task. If not, it gets only what is plainly related.
    pub same_task: bool,
}

/// Finds the scope of a suite by its name, or else by its instruction.
pub fn audience(project: &Project, name: &str, instruction: Option<Key>) -> Result<Option<Audience>> {
    let all = scopes(project)?;
    let by_name = all.iter().find(|scope| scope.name == name);
    let found = by_name.or_else(|| all.iter().rfind(|scope| scope.instruction == instruction));
    let same_task = by_name.is_some() || instruction.is_some();
    Ok(found.map(|scope| Audience { scope: scope.clone(), same_task }))
}

/// Every scope, oldest first.
pub fn scopes(project: &Project) -> Result<Vec<Scope>> {
    project.store.read(|db| rows::select(db, "ORDER BY id", []))
}

impl Edit<'_> {
    /// Changes the scope of that name, which is made if need be.
    pub fn update_scope(&mut self, name: &str, change: impl FnOnce(&mut Scope)) -> Result<Scope> {
        let old: Option<Scope> = rows::select(self.tx, "WHERE name = ?", [name])?.pop();
        let mut scope = old.clone().unwrap_or_else(|| Scope { name: name.to_owned(), ..Scope::default() });
        change(&mut scope);
        if old.as_ref() != Some(&scope) {
            scope.number = self.put(&scope)?;
        }
        Ok(scope)
    }
}
