//! Chooses the file and the failure that a cycle works on.

use serde::Serialize;
use utoipa::ToSchema;

use super::failures::FailureGroup;
use super::policy::Paths;
use super::statistics::Comparison;
use crate::config::Settings;
use crate::logs::FailureKind;

/// API failures are high at this many in two hours, if they are also this share of all failures.
const MANY_API_FAILURES: u64 = 3;
const API_SHARE: f64 = 0.25;
const SUGGESTED: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Target<'a> {
    pub group: &'a FailureGroup,
    pub file: String,
    pub why: String,
}

/// What the choice rests on. The files are those that a fix may change.
pub(super) struct Signals {
    pub cycle: u64,
    pub falling: Option<Comparison>,
    /// Recent failed API calls, and recent failures of all kinds.
    pub api_failures: (u64, u64),
    pub main_loop: Vec<String>,
    pub router: Vec<String>,
}

pub(super) fn api_failures_are_high((api, all): (u64, u64)) -> bool {
    api >= MANY_API_FAILURES && api as f64 >= API_SHARE * all as f64
}

/// `open` has the most pressing first. With no failure there is no target, whatever the scores do.
pub(super) fn choose<'a>(open: &'a [FailureGroup], signals: &Signals, paths: &Paths) -> Option<Target<'a>> {
    let in_turn = |files: &[String]| files.get(signals.cycle as usize % files.len().max(1)).cloned();
    let among = |groups: Vec<&'a FailureGroup>, files: &[String], why: String| {
        let named = |group: &&'a FailureGroup| {
            Some((*group, group.places().iter().find(|place| files.contains(&place.file))?.file.clone()))
        };
        let (group, file) =
            groups.iter().find_map(named).or_else(|| Some((*groups.first()?, in_turn(files)?)))?;
        Some(Target { group, file, why })
    };
    let for_quality = || {
        let Comparison { before, after, .. } = signals.falling?;
        let why =
            format!("quality is trending down, from {before:.1} to {after:.1}, and it is the main loop");
        among(open.iter().collect(), &signals.main_loop, why)
    };
    let for_api = || {
        let (api, all) = Some(signals.api_failures).filter(|counts| api_failures_are_high(*counts))?;
        let why = format!("API failures are high, {api} of the last {all} failures, and it is the router");
        among(
            open.iter().filter(|group| group.failure.kind == FailureKind::Api).collect(),
            &signals.router,
            why,
        )
    };
    let by_rotation = || {
        let first_allowed = |group: &'a FailureGroup| {
            Some((group, &group.places().iter().find(|place| paths.check(&place.file).is_ok())?.file))
        };
        let implicated: Vec<_> = open.iter().filter_map(first_allowed).collect();
        let mut files: Vec<_> = implicated.iter().map(|(_, file)| (*file).clone()).collect();
        files.sort();
        files.dedup();
        let file = in_turn(&files)?;
        let group = implicated.iter().find(|(_, implicated)| **implicated == file)?.0;
        let why = match files.len() {
            1 => "it is the one file that the failures implicate".to_owned(),
            count => format!(
                "its turn in the rotation through {count} implicated files, at cycle {}",
                signals.cycle
            ),
        };
        Some(Target { group, file, why })
    };
    for_quality().or_else(for_api).or_else(by_rotation)
}

/// What `init` proposes for the settings of the same names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, ToSchema)]
pub struct SuggestedTargets {
    pub main_loop: Vec<String>,
    pub router: Vec<String>,
}

/// Picks by name among a project's `files`, given from its root.
pub fn suggest_targets(files: impl IntoIterator<Item = impl AsRef<str>>) -> SuggestedTargets {
    let paths = Paths::new(&Settings::default()).expect("the defaults have no glob");
    let mut sources: Vec<_> = files.into_iter().map(|file| file.as_ref().to_owned()).collect();
    sources.retain(|file| paths.check(file).is_ok());
    sources.sort_by_key(|file| (file.matches('/').count(), file.clone()));
    let best = |tiers: &[&[&str]]| {
        let named = |file: &String, words: &[&str]| {
            let stem = file.rsplit('/').next().unwrap_or(file).to_lowercase();
            stem.split(['.', '_', '-']).any(|part| words.contains(&part))
        };
        let mut found = tiers.iter().map(|words| {
            sources.iter().filter(|file| named(file, words)).take(SUGGESTED).cloned().collect::<Vec<_>>()
        });
        found.find(|files| !files.is_empty()).unwrap_or_default()
    };
    SuggestedTargets {
        main_loop: best(&[
            &["loop", "reasoning", "reasoner", "brain", "orchestrator"],
            &["agent", "planner", "engine"],
            &["main", "app", "server", "service", "bot"],
        ]),
        router: best(&[
            &["router", "fallback", "failover"],
            &["llm", "provider", "providers", "gateway"],
            &["client", "api"],
        ]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evolve::sources::SourcePlace;
    use crate::evolve::statistics::{Outcome, judge};
    use crate::logs::digest_text;

    fn group(line: &str, file: Option<&str>) -> FailureGroup {
        let failure = digest_text(line, None).failures.remove(0);
        let places = file.map(|file| SourcePlace { file: file.into(), line: None }).into_iter().collect();
        FailureGroup {
            places: Some(places),
            ..FailureGroup::unrecorded(failure, jiff::Timestamp::UNIX_EPOCH)
        }
    }

    #[test]
    fn quality_comes_first_then_api_failures_then_rotation() {
        let open = [
            group("ERROR a broke", Some("a.py")),
            group("ERROR b broke", Some("b.py")),
            group("ERROR rate limit exceeded", None),
        ];
        let Outcome::Revert(fall) = judge(&[8.0; 8], &[5.0; 8]) else { panic!() };
        let paths = Paths::new(&Settings::default()).unwrap();
        let chosen = |open, cycle, falling, api_failures| {
            let signals = Signals {
                cycle,
                falling,
                api_failures,
                main_loop: vec!["loop.py".into()],
                router: vec!["router.py".into()],
            };
            choose(open, &signals, &paths)
                .map(|target| format!("{}: {}", target.file, target.group.failure.headline))
        };
        assert_eq!(chosen(&open, 0, Some(fall), (9, 9)).unwrap(), "loop.py: a broke");
        assert_eq!(chosen(&open, 0, None, (9, 12)).unwrap(), "router.py: rate limit exceeded");
        assert_eq!(chosen(&open, 0, None, (3, 100)).unwrap(), "a.py: a broke");
        assert_eq!(chosen(&open, 1, None, (0, 2)).unwrap(), "b.py: b broke");
        assert_eq!(chosen(&[], 0, Some(fall), (9, 9)), None);
    }

    #[test]
    fn targets_are_suggested_by_name() {
        let suggested = suggest_targets([
            "main.py",
            "agent/loop.py",
            "agent/llm_router.py",
            "tests/test_loop.py",
            "loop.md",
        ]);
        assert_eq!(
            (suggested.main_loop, suggested.router),
            (vec!["agent/loop.py".to_owned()], vec!["agent/llm_router.py".to_owned()])
        );
    }
}
