//! Finds a sandbox by trying it: an installed bubblewrap can still be blocked, and a kernel can lack Landlock.

use std::sync::Mutex;
use std::time::Duration;

use super::Backend;
use super::policy::{Access, Policy};
use crate::config::sandbox::SandboxKind;
use crate::host::Cancel;
use crate::process::{Job, watch};
use crate::{Context, Error, Project, Result};

static TRIED: Mutex<Vec<(Backend, Result<(), String>)>> = Mutex::new(Vec::new());

pub(super) fn first_working(project: &Project) -> Result<Backend> {
    let (usual, remedy): (&[_], _) = if cfg!(target_os = "macos") {
        (&[SandboxKind::SandboxExec], "run ratchet outside any other sandbox")
    } else {
        (
            &[SandboxKind::Bubblewrap, SandboxKind::Landlock],
            "install bubblewrap (such as `sudo apt install bubblewrap`)",
        )
    };
    let forced = project.settings.sandbox.kind;
    let mut reasons = Vec::new();
    for &kind in if forced.is_some() { forced.as_slice() } else { usual } {
        match working(project, kind) {
            Ok(backend) => return Ok(backend),
            Err(reason) => reasons.push(format!("{kind}: {reason}")),
        }
    }
    let remedy = if forced.is_some() { "remove `sandbox.kind` from ratchet.toml" } else { remedy };
    Err(Error::invalid(format!("no sandbox works here ({})", reasons.join("; ")))
        .with_hint(format!("{remedy}, or set `sandbox.enabled = false` to run agents and checks unconfined")))
}

fn working(project: &Project, kind: SandboxKind) -> Result<Backend, String> {
    let find = |program| project.host.which(program).ok_or_else(|| format!("`{program}` is not on PATH"));
    match kind {
        SandboxKind::SandboxExec => try_once(Backend::Seatbelt(find("sandbox-exec")?)),
        // Some systems grant user namespaces to bubblewrap alone.
        #[cfg(target_os = "linux")]
        SandboxKind::Bubblewrap => {
            let program = find("bwrap")?;
            let with = |can_layer| try_once(Backend::Bubblewrap { program: program.clone(), can_layer });
            with(true).or_else(|_| with(false))
        }
        #[cfg(target_os = "linux")]
        SandboxKind::Landlock => try_once(Backend::Landlock),
        #[cfg(not(target_os = "linux"))]
        SandboxKind::Bubblewrap | SandboxKind::Landlock => Err("it needs Linux".into()),
    }
}

fn try_once(backend: Backend) -> Result<Backend, String> {
    let mut tried = TRIED.lock().expect("no holder panics");
    if let Some((_, outcome)) = tried.iter().find(|(known, _)| *known == backend) {
        return outcome.clone().map(|()| backend);
    }
    let outcome = run_nothing(&backend).map_err(|error| error.to_string());
    tried.push((backend.clone(), outcome.clone()));
    outcome.map(|()| backend)
}

fn run_nothing(backend: &Backend) -> Result<()> {
    let job = Job::shell("exit 0", "/").timeout(Duration::from_secs(30));
    let mut policy = Policy::new(Access::Read, true);
    policy.throw_away_writes("/etc".as_ref());
    policy.limit("/etc/passwd".as_ref(), Access::Read);
    let launch = backend.launch(&job, &policy)?;
    let finished = watch::run(launch, &job, &Cancel::default(), None).context(|| "it does not start")?;
    if finished.success() { Ok(()) } else { Err(Error::system(format!("it {}", finished.summary()))) }
}
