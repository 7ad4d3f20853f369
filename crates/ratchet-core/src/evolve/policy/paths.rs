//! Which files a fix may touch.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};

use super::{Language, Refusal, Rule, language_of};
use crate::config::Settings;
use crate::{Error, Result};

const TESTS: &[&str] = &[
    "**/{test,tests,__tests__,__mocks__,spec,specs,testdata,fixtures,e2e,benches}/**",
    "**/{test_*,*_test,*_tests,*.test,*.spec,test,tests,conftest}.*",
];
const CI: &[&str] = &[
    "**/{.github,.gitlab,.circleci,.ci,ci,.buildkite,.husky,.githooks}/**",
    "**/{.gitlab-ci.yml,Jenkinsfile}",
];
const SETTINGS: &[&str] = &[
    "**/*.{toml,yaml,yml,json,ini,cfg,conf,lock,env,mod,sum}",
    "**/{config,settings,*.config,*.conf,noxfile,gulpfile}.*",
    "**/{setup.py,conf.py,build.rs,Makefile,Dockerfile,.*}",
    "**/{config,settings,.*}/**",
];
/// Words in the name of a script that judges the program, and is not the program.
const JUDGING: &str =
    "test tests selftest selfcheck dream replay repro reproduce check evaluate eval evals score";
const VENDORED: &[&str] = &["**/{node_modules,vendor,site-packages,third_party}/**"];

static FORBIDDEN: LazyLock<[(&str, GlobSet); 4]> = LazyLock::new(|| {
    [
        ("a test", TESTS),
        ("a CI file", CI),
        ("a settings file", SETTINGS),
        ("another project's code", VENDORED),
    ]
    .map(|(what, globs)| (what, glob_set(globs, true).expect("valid globs")))
});

pub struct Paths {
    /// Empty allows all.
    allowed: GlobSet,
    /// The scripts that judge a fix.
    judges: Vec<String>,
}

impl Paths {
    pub fn new(settings: &Settings) -> Result<Self> {
        let commands =
            [&settings.evolve.dream, &settings.evolve.replay, &settings.check].into_iter().flatten();
        let words = commands
            .flat_map(|command| command.split_whitespace())
            .map(|word| word.trim_matches(['"', '\'', ';']).trim_start_matches("./"));
        // `replay` often runs the service itself, which must stay open to fixes.
        let is_judge = |file: &&str| {
            file.split(|c: char| !c.is_alphabetic()).any(|part| JUDGING.split(' ').any(|word| word == part))
        };
        let judges = words.filter(is_judge).map(str::to_owned).collect();
        Ok(Self { allowed: glob_set(&settings.evolve.allow, false)?, judges })
    }

    /// The language of `path`, if a fix may touch it.
    pub fn check(&self, path: &str) -> Result<Language, Refusal> {
        let refuse = |why: &str| Err(Refusal::new(Rule::Path, format!("{path} is {why}")));
        if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return refuse("outside the project");
        }
        if let Some((what, _)) = FORBIDDEN.iter().find(|(_, globs)| globs.is_match(path)) {
            return refuse(&format!("{what}, which a fix may not change"));
        }
        if self.judges.iter().any(|judge| judge == path) {
            return refuse("a test, which a fix may not change");
        }
        if !self.allowed.is_empty() && !self.allowed.is_match(path) {
            return refuse("outside the globs in evolve.allow");
        }
        language_of(path)
    }
}

/// A folder's name stands for all that is in it.
pub fn glob_set(globs: &[impl AsRef<str>], any_case: bool) -> Result<GlobSet> {
    let mut set = GlobSet::builder();
    let invalid = |cause| Error::invalid("a glob under [evolve] is not valid").with_cause(cause);
    for glob in globs {
        let glob = glob.as_ref().trim_start_matches("./").trim_end_matches('/');
        let inside = (!glob.contains(['*', '{'])).then(|| format!("{glob}/**"));
        for glob in std::iter::once(glob).chain(inside.as_deref()) {
            set.add(
                GlobBuilder::new(glob)
                    .literal_separator(true)
                    .case_insensitive(any_case)
                    .build()
                    .map_err(invalid)?,
            );
        }
    }
    set.build().map_err(invalid)
}
