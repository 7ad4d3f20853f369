//! Joins the tasks of all places into one graph, with one id for each.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::sheet::{Naming, Rigour, Sheet, with_children};
use super::{Mark, Task};
use crate::text::{nearest, one_line};
use crate::types::TaskId;
use crate::{Error, Result};

/// Of a stage that many tasks wait for, this many are named to each.
const NAMED_OF_STAGE: usize = 100;
/// An unknown id is cut to this before it is shown, and compared with every known one.
pub(super) const LONGEST_QUOTED_ID: usize = 200;

/// What waits for what. Tasks are the first nodes. The others are gates, which open when all that
/// they wait for is finished, so that N tasks after M others take N + M edges.
#[derive(Debug, Clone, Default)]
pub(super) struct Graph {
    /// Node `n` waits for `targets[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    targets: Vec<u32>,
    /// The nodes that wait for any, each after those that it waits for.
    sorted: Vec<u32>,
}

pub(super) struct Joined {
    pub tasks: Vec<Task>,
    pub graph: Graph,
    pub warnings: Vec<String>,
}

pub(super) fn join(mut sheets: Vec<Sheet>) -> Result<Joined> {
    let total: u32 = sheets.iter().map(|sheet| sheet.tasks.len() as u32).sum();
    let mut warnings: Vec<String> = sheets.iter_mut().flat_map(|sheet| sheet.warnings.drain(..)).collect();
    let scopes = make_ids_unique(&mut sheets)?;
    let mut tasks: Vec<Task> = Vec::new();
    let (mut edges, mut links, mut nodes) = (Vec::new(), Vec::new(), total);
    for (mut sheet, scope) in sheets.into_iter().zip(&scopes) {
        let first = tasks.len() as u32;
        let order = &sheet.order;
        for (gate, stage) in (nodes..).zip(&order.stages) {
            edges.extend(stage.needs.clone().map(|at| (gate, first + order.needed[at as usize])));
            edges.extend(stage.previous.map(|previous| (gate, nodes + previous)));
        }
        edges.extend(order.waits.iter().map(|(task, stage)| (first + task, nodes + stage)));
        nodes += order.stages.len() as u32;
        links.extend(sheet.links.into_iter().map(|link| (first + link.task, link, scope)));
        if tasks.is_empty() {
            tasks = sheet.tasks;
        } else {
            sheet
                .tasks
                .iter_mut()
                .filter_map(|task| task.parent.as_mut())
                .for_each(|parent| *parent += first);
            tasks.append(&mut sheet.tasks);
        }
    }

    let mut positions: FxHashMap<&str, u32> = FxHashMap::default();
    let mut has_children = Vec::new();
    if !links.is_empty() {
        has_children = with_children(&tasks);
        positions.extend(tasks.iter().map(|task| task.id.as_str()).zip(0..));
    }
    let mut loose = FxHashSet::default();
    // What a parent waits for, its children wait for too, through one gate.
    let mut entrances: FxHashMap<u32, u32> = FxHashMap::default();
    for (index, link, scope) in links {
        let task = &tasks[index as usize];
        let scoped =
            scope.as_ref().and_then(|scope| positions.get(format!("{scope}:{}", link.target).as_str()));
        let Some(&target) = scoped.or_else(|| positions.get(link.target.as_str())) else {
            let wanted = one_line(&link.target, LONGEST_QUOTED_ID);
            let message = format!("{}: no task has the id `{wanted}`", task.origin());
            if link.rigour != Rigour::Strict {
                warnings.push(format!("{message}, so nothing is waited for"));
                continue;
            }
            let likely = nearest(&wanted, positions.keys().copied()).unwrap_or_default();
            return Err(Error::invalid(message).with_hint(format!(
                "give the earlier task that id, or correct it; the nearest is `{likely}`"
            )));
        };
        if link.rigour == Rigour::Loose {
            loose.insert(index);
            if tasks[target as usize].mark == Mark::Cancelled {
                continue;
            }
        }
        edges.push((index, target));
        if has_children[index as usize] {
            let fresh = nodes + entrances.len() as u32;
            edges.push((*entrances.entry(index).or_insert(fresh), target));
        }
    }
    for (child, task) in (0..).zip(&tasks) {
        edges.extend(task.parent.filter(|_| task.is_required()).map(|parent| (parent, child)));
        let ancestors = std::iter::successors(task.parent, |&parent| tasks[parent as usize].parent);
        edges.extend(ancestors.filter_map(|ancestor| Some((child, *entrances.get(&ancestor)?))));
    }

    let mut graph = Graph::new(nodes as usize + entrances.len(), &edges);
    graph.sort(|cycle| {
        let members = || cycle.iter().filter_map(|&node| tasks.get(node as usize));
        let first = members().next().expect("gates alone form no cycle");
        let ids: Vec<&str> = members().take(12).chain([first]).map(|task| task.id.as_str()).collect();
        let message =
            format!("{}: tasks wait for each other in a cycle: {}", first.origin(), ids.join(" -> "));
        if !cycle.iter().take(12).any(|node| loose.contains(node)) {
            return Err(Error::invalid(message).with_hint("remove one of these dependencies"));
        }
        warnings.push(message);
        Ok(())
    })?;
    Ok(Joined { tasks, graph, warnings })
}

/// Where two places use one id, puts `SCOPE:` before the ids of both, but never before an explicit one.
/// Returns each sheet's scope, if it needed one.
fn make_ids_unique(sheets: &mut [Sheet]) -> Result<Vec<Option<String>>> {
    if are_surely_unique(sheets) {
        return Ok(vec![None; sheets.len()]);
    }
    let mut first_use: FxHashMap<&str, (u32, u32)> = FxHashMap::default();
    first_use.reserve(sheets.iter().map(|sheet| sheet.tasks.len()).sum());
    let mut clashes = Vec::new();
    for (number, sheet) in (0..).zip(&*sheets) {
        for (index, task) in (0..).zip(&sheet.tasks) {
            match first_use.entry(task.id.as_str()) {
                Entry::Vacant(unused) => drop(unused.insert((number, index))),
                Entry::Occupied(mut used) => {
                    let (other_number, other_index) = *used.get();
                    let other = &sheets[other_number as usize];
                    let explicit =
                        |sheet: &Sheet, at: u32| sheet.spots[at as usize].naming == Naming::Explicit;
                    if other_number == number || explicit(sheet, index) && explicit(other, other_index) {
                        let earlier = other.tasks[other_index as usize].origin();
                        let message =
                            format!("{}: the id `{}` is used at {earlier} too", task.origin(), task.id);
                        return Err(Error::invalid(message).with_hint("give one of them another id"));
                    }
                    clashes.extend([(number, index), (other_number, other_index)]);
                    if !explicit(other, other_index) {
                        used.insert((number, index));
                    }
                }
            }
        }
    }
    let clashes: FxHashSet<(u32, u32)> = clashes.into_iter().collect();
    let mut taken = FxHashSet::default();
    let mut scopes = Vec::new();
    for (number, sheet) in (0..).zip(sheets) {
        let clashing = |index: u32| clashes.contains(&(number, index));
        let spots = || (0..).zip(&sheet.spots).filter(|(_, spot)| spot.naming != Naming::Explicit);
        if clashes.is_empty() || !spots().any(|(index, _)| clashing(index)) {
            scopes.push(None);
            continue;
        }
        let mut scope = sheet.place.scope();
        while !taken.insert(scope.clone()) {
            scope.push('_');
        }
        for (index, _) in spots().filter(|(index, spot)| spot.naming == Naming::Native || clashing(*index)) {
            let task = &mut sheet.tasks[index as usize];
            task.id = TaskId::new(format!("{scope}:{}", task.id));
        }
        scopes.push(Some(scope));
    }
    Ok(scopes)
}

/// Most tasks are in one file as a rule, whose ids then need not be gathered again.
fn are_surely_unique(sheets: &[Sheet]) -> bool {
    let largest = (0..sheets.len()).max_by_key(|&at| sheets[at].tasks.len());
    let Some(largest) = largest.filter(|&at| sheets[at].has_unique_ids) else { return false };
    let mut others = sheets[..largest].iter().chain(&sheets[largest + 1..]).flat_map(|sheet| &sheet.tasks);
    let mut seen = FxHashSet::default();
    others.all(|task| seen.insert(&task.id))
        && (seen.is_empty() || !sheets[largest].tasks.iter().any(|task| seen.contains(&task.id)))
}

impl Graph {
    fn new(nodes: usize, edges: &[(u32, u32)]) -> Self {
        let mut starts = vec![0; nodes + 1];
        edges.iter().for_each(|&(from, _)| starts[from as usize] += 1);
        for node in 1..=nodes {
            starts[node] += starts[node - 1];
        }
        let mut targets = vec![0; edges.len()];
        for &(from, to) in edges.iter().rev() {
            starts[from as usize] -= 1;
            targets[starts[from as usize] as usize] = to;
        }
        Self { starts, targets, sorted: Vec::new() }
    }

    fn waits_for(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// A depth-first search with a stack of its own, since a chain can be as long as the backlog.
    fn sort(&mut self, mut on_cycle: impl FnMut(&[u32]) -> Result<()>) -> Result<()> {
        #[derive(Clone, Copy)]
        enum Visit {
            Never,
            OnPath { depth: u32 },
            Finished,
        }
        let nodes = self.starts.len() - 1;
        let mut visits = vec![Visit::Never; nodes];
        let (mut path, mut followed) = (Vec::new(), Vec::new());
        for root in 0..nodes as u32 {
            let mut next = Some(root);
            loop {
                match next.map(|node| (node, visits[node as usize])) {
                    Some((node, Visit::Never)) if !self.waits_for(node).is_empty() => {
                        visits[node as usize] = Visit::OnPath { depth: path.len() as u32 };
                        path.push(node);
                        followed.push(0);
                    }
                    Some((_, Visit::OnPath { depth })) => on_cycle(&path[depth as usize..])?,
                    _ => {}
                }
                let (Some(&node), Some(count)) = (path.last(), followed.last_mut()) else { break };
                next = self.waits_for(node).get(*count).copied();
                *count += 1;
                if next.is_none() {
                    visits[node as usize] = Visit::Finished;
                    self.sorted.push(node);
                    path.pop();
                    followed.pop();
                }
            }
        }
        Ok(())
    }

    pub fn blockers(&self, tasks: &[Task], finished: impl Fn(usize) -> bool) -> Vec<Option<u32>> {
        let mut blockers = vec![None; self.starts.len().saturating_sub(1)];
        for &node in &self.sorted {
            blockers[node as usize] =
                self.waits_for(node).iter().find_map(|&target| match tasks.get(target as usize) {
                    Some(_) if finished(target as usize) => None,
                    Some(task) if !task.is_parent => Some(target),
                    _ => blockers[target as usize],
                });
        }
        blockers.truncate(tasks.len());
        blockers
    }

    pub fn chain_lengths(&self, tasks: &[Task]) -> Vec<u32> {
        let mut lengths = vec![0; self.starts.len().saturating_sub(1)];
        for &node in self.sorted.iter().rev() {
            let is_work = tasks.get(node as usize).is_some_and(Task::is_workable);
            let length = lengths[node as usize] + u32::from(is_work);
            for &target in self.waits_for(node) {
                lengths[target as usize] = lengths[target as usize].max(length);
            }
        }
        lengths.truncate(tasks.len());
        lengths
    }

    /// The tasks that one waits for directly, or through one gate.
    pub fn direct(&self, task: u32, task_count: u32) -> Vec<u32> {
        let mut found = Vec::new();
        for &target in self.waits_for(task) {
            if target < task_count {
                found.push(target);
            } else {
                found.extend(
                    self.waits_for(target).iter().take(NAMED_OF_STAGE).filter(|&&node| node < task_count),
                );
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
