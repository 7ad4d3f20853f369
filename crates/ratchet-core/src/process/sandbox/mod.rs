//! The two profiles, on whichever sandbox this machine has.
//!
//! A profile becomes a [`policy::Policy`], which each kind of sandbox enforces in its own way.

#[cfg(target_os = "linux")]
mod bubblewrap;
mod denial;
mod environment;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod layers;
#[cfg(target_os = "linux")]
mod namespace;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only bubblewrap uses all of it"))]
mod policy;
mod probe;
mod profiles;
mod programs;
mod seatbelt;
#[cfg(target_os = "linux")]
mod seccomp;
mod temp;
mod toolchains;

use std::path::PathBuf;

pub use denial::Denial;
pub use temp::prune;

use self::policy::Policy;
use super::watch::{self, Launch, OnLine};
use super::{Finished, Flow, Job, Line};
use crate::config::sandbox::SandboxKind;
use crate::host::Cancel;
use crate::{Context, Error, Project, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    /// For agents, `setup`, work's checks and hooks: reads all, writes little, has the network.
    Standard,
    /// For model-written code: no network beyond its own, no environment, no home, capped time and memory.
    Strict,
}

#[derive(Debug, Clone, PartialEq)]
enum Backend {
    #[cfg(target_os = "linux")]
    Bubblewrap {
        program: PathBuf,
        can_layer: bool,
    },
    #[cfg(target_os = "linux")]
    Landlock,
    Seatbelt(PathBuf),
}

/// Runs jobs. Cheap to clone.
#[derive(Clone)]
pub struct Sandbox {
    project: Project,
    backend: Option<Backend>,
}

impl Sandbox {
    /// The first sandbox that proves to work, or a refusal that says how to get one.
    pub fn probe(project: &Project) -> Result<Self> {
        if !project.settings.sandbox.enabled {
            return Ok(Self::unconfined(project));
        }
        let backend = probe::first_working(project)?;
        profiles::make_writable_folders(project)?;
        Ok(Self { project: project.clone(), backend: Some(backend) })
    }

    /// For the user's own commands, such as reload and notify. They are watched, but not confined.
    pub fn unconfined(project: &Project) -> Self {
        Self { project: project.clone(), backend: None }
    }

    /// `None` when nothing is confined.
    pub fn kind(&self) -> Option<SandboxKind> {
        self.backend.as_ref().map(|backend| match backend {
            #[cfg(target_os = "linux")]
            Backend::Bubblewrap { .. } => SandboxKind::Bubblewrap,
            #[cfg(target_os = "linux")]
            Backend::Landlock => SandboxKind::Landlock,
            Backend::Seatbelt(_) => SandboxKind::SandboxExec,
        })
    }

    /// Runs a job to its end. It is an error only if the job cannot start or `cancel` ends it.
    pub fn run(&self, job: &Job, profile: Profile, cancel: &Cancel) -> Result<Finished> {
        self.execute(job, profile, cancel, None)
    }

    /// Like [`Sandbox::run`], and shows each line to `on_line` as it comes.
    pub fn stream(
        &self,
        job: &Job,
        profile: Profile,
        cancel: &Cancel,
        mut on_line: impl FnMut(Line<'_>) -> Flow,
    ) -> Result<Finished> {
        self.execute(job, profile, cancel, Some(&mut on_line))
    }

    /// What in a failed job's output looks like this sandbox's doing, and the setting that lifts it.
    pub fn denial(&self, output: &str, profile: Profile) -> Option<Denial> {
        self.backend.as_ref().and_then(|_| denial::find(output, profile, &self.project))
    }

    fn execute(
        &self,
        job: &Job,
        profile: Profile,
        cancel: &Cancel,
        on_line: Option<OnLine<'_>>,
    ) -> Result<Finished> {
        cancel.check()?;
        let job = &self.complete(job, profile)?;
        let needs_temp = self.backend.is_some() || profile == Profile::Strict;
        let temp = needs_temp.then(|| temp::PrivateTemp::new(&self.project.host)).transpose()?;
        let temp = temp.as_ref().map(temp::PrivateTemp::path);
        let mut launch = match self.backend.as_ref().zip(temp) {
            Some((backend, temp)) => {
                backend.launch(job, &profiles::policy(&self.project, job, profile, temp))?
            }
            None => Launch::plain(job),
        };
        launch.command.env_clear().envs(environment::of(&self.project, job, profile, temp));
        let finished = watch::run(launch, job, cancel, on_line)
            .context(|| format!("cannot run {} in {}", job.program.display(), job.cwd.display()))?;
        cancel.check()?;
        Ok(finished)
    }

    /// Finds the job's program, so that a missing one is the same error under every sandbox, and adds the profile's caps.
    fn complete(&self, job: &Job, profile: Profile) -> Result<Job> {
        let mut job = job.clone();
        let search_path = environment::search_path(&self.project, &job);
        let program = which::which_in(&job.program, search_path, &job.cwd).map_err(|_| {
            Error::not_found(format!("cannot find the program `{}`", job.program.display()))
                .with_hint("install it, or add its folder to PATH")
        })?;
        job.program = program.into();
        if profile == Profile::Strict {
            let settings = &self.project.settings.sandbox;
            job.timeout.get_or_insert(settings.timeout.0);
            job.memory.get_or_insert(u64::from(settings.memory_mb.get()) << 20);
        }
        Ok(job)
    }
}

impl Backend {
    fn launch(&self, job: &Job, policy: &Policy) -> Result<Launch> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Bubblewrap { program, can_layer } => {
                Ok(bubblewrap::launch(program, *can_layer, job, policy))
            }
            #[cfg(target_os = "linux")]
            Self::Landlock => landlock::launch(job, policy),
            Self::Seatbelt(program) => Ok(seatbelt::launch(program, job, policy)),
        }
    }
}
