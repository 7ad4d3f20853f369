//! The variables that a job sees.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::{Profile, toolchains};
use crate::Project;
use crate::process::Job;

const KEPT_WHEN_STRICT: [&str; 11] = [
    "PATH",
    "LANG",
    "LC_ALL",
    "TZ",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PYENV_VERSION",
    "RUSTUP_TOOLCHAIN",
    "GOROOT",
    "GOMODCACHE",
    "JAVA_HOME",
];

pub(super) fn of(
    project: &Project,
    job: &Job,
    profile: Profile,
    temp: Option<&Path>,
) -> BTreeMap<OsString, OsString> {
    let host = &project.host;
    let mut env = host.env.clone();
    // With the server's token, an agent could approve its own change.
    env.retain(|name, _| crate::git::is_safe_to_inherit(name) && name != "RATCHET_TOKEN");
    if profile == Profile::Strict {
        let kept = || KEPT_WHEN_STRICT.into_iter().chain(project.settings.sandbox.env.iter().map(|n| &**n));
        env.retain(|name, _| kept().any(|kept| name == kept));
        for (name, _) in toolchains::HOMES {
            let home = toolchains::home_of(host, name).filter(|home| home.exists());
            env.extend(home.map(|home| (name.into(), home.into())));
        }
        env.extend(temp.map(|temp| ("HOME".into(), temp.into())));
    }
    if let Some(temp) = temp {
        // The last keeps nyc from making a folder of a random name in the home.
        env.extend(["TMPDIR", "TMP", "TEMP", "SPAWN_WRAP_SHIM_ROOT"].map(|name| (name.into(), temp.into())));
    }
    env.insert("PWD".into(), job.cwd.clone().into());
    for (name, value) in &job.env {
        match value {
            Some(value) => env.insert(name.clone(), value.clone()),
            None => env.remove(name),
        };
    }
    env
}

pub(super) fn search_path<'a>(project: &'a Project, job: &'a Job) -> Option<&'a OsString> {
    let name = OsStr::new("PATH");
    job.env.get(name).map_or(project.host.env.get(name), Option::as_ref)
}
