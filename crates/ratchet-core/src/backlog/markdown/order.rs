//! The order that spec-kit, Kiro and OpenSpec mean without writing it down.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::scan::Outline;
use crate::Result;
use crate::backlog::sheet::{Order, Sheet, Stage, fault, with_children};

/// A run of stages, each of which opens when all before it are finished.
struct Chain<'a> {
    order: &'a mut Order,
    current: Option<u32>,
    /// Where the tasks that the next stage will need begin.
    gathered_from: u32,
}

impl<'a> Chain<'a> {
    fn new(order: &'a mut Order) -> Self {
        Self { current: None, gathered_from: order.needed.len() as u32, order }
    }

    fn next_stage(&mut self) {
        let needs = self.gathered_from..self.order.needed.len() as u32;
        if !needs.is_empty() {
            self.gathered_from = needs.end;
            self.order.stages.push(Stage { needs, previous: self.current });
            self.current = Some(self.order.stages.len() as u32 - 1);
        }
    }

    fn wait(&mut self, task: u32) {
        self.order.waits.extend(self.current.map(|stage| (task, stage)));
    }

    fn hold_later_stages(&mut self, task: u32) {
        self.order.needed.push(task);
    }
}

/// Puts tasks one after another, but for neighbours of one phase that are all marked parallel.
/// A task in `waves` follows the waves before its own instead.
pub(super) fn arrange(sheet: &mut Sheet, parallel_in_phase: &[Option<u32>], waves: &[Vec<u32>]) {
    let Sheet { tasks, order, .. } = sheet;
    let has_children = with_children(tasks);
    let is_step = |task: u32| tasks[task as usize].is_required() && !has_children[task as usize];
    let mut in_wave = vec![false; tasks.len()];
    let mut chain = Chain::new(order);
    for wave in waves {
        chain.next_stage();
        for &task in wave {
            if !std::mem::replace(&mut in_wave[task as usize], true) {
                chain.wait(task);
                if is_step(task) {
                    chain.hold_later_stages(task);
                }
            }
        }
    }
    let mut chain = Chain::new(order);
    let mut group = None;
    for (task, &parallel) in (0..).zip(parallel_in_phase) {
        if has_children[task as usize] {
            continue;
        }
        if !in_wave[task as usize] {
            if parallel.is_none() || parallel != group {
                chain.next_stage();
            }
            chain.wait(task);
        }
        group = parallel;
        if is_step(task) {
            chain.hold_later_stages(task);
        }
    }
}

/// The tasks of each wave in the JSON that ends a newer Kiro file.
pub(super) fn waves(sheet: &Sheet, outline: &Outline<'_>) -> Result<Vec<Vec<u32>>> {
    #[derive(Deserialize)]
    struct Graph {
        waves: Vec<Wave>,
    }
    #[derive(Deserialize)]
    struct Wave {
        tasks: Vec<serde_json::Value>,
    }

    let is_graph = |(_, info, json): &&(u32, &str, &str)| *info == "json" && json.contains("\"waves\"");
    let Some((line, _, json)) = outline.blocks.iter().rfind(is_graph) else { return Ok(Vec::new()) };
    let graph: Graph = serde_json::from_str(json).map_err(|cause| {
        fault(&sheet.place, line + cause.line() as u32, "the waves are malformed")
            .with_cause(cause)
            .with_hint("mend the JSON, or delete it to work the tasks in order")
    })?;
    let leaves = sheet.tasks.iter().zip(0..).filter(|(task, _)| !task.is_parent);
    let positions: FxHashMap<&str, u32> = leaves.map(|(task, index)| (task.id.as_str(), index)).collect();
    let position = |id: &serde_json::Value| positions.get(id.to_string().trim_matches('"')).copied();
    Ok(graph.waves.iter().map(|wave| wave.tasks.iter().filter_map(position).collect()).collect())
}
