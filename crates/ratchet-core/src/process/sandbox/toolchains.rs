//! Where toolchains and their package caches live.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Project;
use crate::host::Host;

/// Variables that say where a toolchain is, and the place in the home that each defaults to.
pub(super) const HOMES: [(&str, &str); 9] = [
    ("CARGO_HOME", ".cargo"),
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("PYTHONUSERBASE", ".local"),
    ("GOPATH", "go"),
    ("NVM_DIR", ".nvm"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
];

/// Of those places, all that a toolchain needs to read. Cargo's holds a registry token besides.
const INSTALLED: [(&str, &[&str]); 9] = [
    ("CARGO_HOME", &["bin", "registry", "git", "config.toml"]),
    ("RUSTUP_HOME", &[""]),
    ("PYENV_ROOT", &[""]),
    ("PYTHONUSERBASE", &["lib", "share/uv/python", "share/uv/tools", "share/pipx", "pipx"]),
    ("GOPATH", &["pkg/mod"]),
    ("NVM_DIR", &[""]),
    ("VOLTA_HOME", &[""]),
    ("ASDF_DATA_DIR", &[""]),
    ("MISE_DATA_DIR", &[""]),
];

/// Programs that need the files installed around their own folder.
const RUNTIMES: [&str; 8] = ["python3", "python", "node", "rustc", "go", "java", "ruby", "git"];

/// A tool, the variable that moves its cache, and the usual place. `~` is the home, `%` the user's
/// cache folder, and `$NAME` one of [`HOMES`].
const CACHES: [(&str, Option<&str>, &str); 26] = [
    ("cargo", None, "$CARGO_HOME/registry"),
    ("cargo", None, "$CARGO_HOME/git"),
    ("", None, "$CARGO_HOME/.package-cache"),
    ("", None, "$CARGO_HOME/.package-cache-mutate"),
    ("npm", Some("npm_config_cache"), "~/.npm"),
    ("npm", None, "%/node-gyp"),
    ("corepack", Some("COREPACK_HOME"), "%/node/corepack"),
    ("pnpm", None, "~/.local/share/pnpm/store"),
    ("pnpm", None, "%/pnpm"),
    ("yarn", Some("YARN_CACHE_FOLDER"), "%/yarn"),
    ("yarn", None, "~/.yarn/berry"),
    ("bun", None, "~/.bun/install/cache"),
    ("deno", Some("DENO_DIR"), "%/deno"),
    ("pip", Some("PIP_CACHE_DIR"), "%/pip"),
    ("uv", Some("UV_CACHE_DIR"), "~/.cache/uv"),
    ("poetry", Some("POETRY_CACHE_DIR"), "%/pypoetry"),
    ("pre-commit", Some("PRE_COMMIT_HOME"), "~/.cache/pre-commit"),
    ("go", Some("GOCACHE"), "%/go-build"),
    ("go", Some("GOMODCACHE"), "$GOPATH/pkg/mod"),
    ("go", None, "$GOPATH/pkg/sumdb"),
    ("mvn", None, "~/.m2/repository"),
    ("gradle", None, "~/.gradle/caches"),
    ("gradle", None, "~/.gradle/wrapper"),
    ("dotnet", Some("NUGET_PACKAGES"), "~/.nuget/packages"),
    ("ccache", Some("CCACHE_DIR"), "%/ccache"),
    ("sccache", Some("SCCACHE_DIR"), "%/sccache"),
];

pub(super) struct Cache {
    tool: &'static str,
    pub path: PathBuf,
}

/// The folder that one of [`HOMES`] stands for.
pub(super) fn home_of(host: &Host, variable: &str) -> Option<PathBuf> {
    let usual = HOMES.iter().find(|(name, _)| *name == variable)?.1;
    host.var(variable).map(PathBuf::from).or_else(|| Some(host.home().ok()?.join(usual)))
}

pub(super) fn caches(host: &Host) -> impl Iterator<Item = Cache> {
    CACHES.into_iter().filter_map(|(tool, variable, usual)| {
        let moved = variable.and_then(|name| host.var(name)).map(PathBuf::from);
        let path = moved.filter(|path| path.is_absolute()).or_else(|| {
            let (base, rest) = usual.split_once('/')?;
            let base = match base {
                "~" => host.home().ok()?,
                "%" if cfg!(target_os = "macos") => host.home().ok()?.join("Library/Caches"),
                "%" => host.cache_dir().ok()?.parent()?.to_owned(),
                variable => home_of(host, &variable[1..])?,
            };
            Some(base.join(rest))
        })?;
        Some(Cache { tool, path })
    })
}

/// Makes the caches of the tools that are installed. One that cannot be made shows later, as a denial.
pub(super) fn make_caches(host: &Host) {
    for cache in caches(host).filter(|cache| !cache.path.exists() && host.which(cache.tool).is_some()) {
        let _ = fs::create_dir_all(cache.path);
    }
}

/// What the strict profile may read of toolchains and virtual environments.
pub(super) fn installations(project: &Project, search_path: &[PathBuf]) -> Vec<PathBuf> {
    let host = &project.host;
    let mut found = virtual_environments(project);
    for (variable, parts) in INSTALLED {
        found
            .extend(home_of(host, variable).iter().flat_map(|home| parts.iter().map(|part| home.join(part))));
    }
    let folders = search_path.iter().cloned().chain(found.iter().map(|place| place.join("bin")));
    let runtimes: Vec<_> = folders.flat_map(|folder| RUNTIMES.map(|name| folder.join(name))).collect();
    let real = runtimes.iter().filter_map(|program| program.canonicalize().ok());
    found.extend(real.filter_map(|program| installation_of(&program, project)));
    found
}

pub(super) fn virtual_environments(project: &Project) -> Vec<PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].map(|name| project.host.var(name).map(PathBuf::from));
    let usual = [".venv", "venv"].map(|name| project.root.join(name));
    active.into_iter().flatten().chain(usual).filter(|folder| folder.join("bin").is_dir()).collect()
}

/// The folder around a program's `bin`, unless other things live there too.
fn installation_of(program: &Path, project: &Project) -> Option<PathBuf> {
    let folder = program.parent().filter(|folder| folder.ends_with("bin") || folder.ends_with("shims"))?;
    let around = folder.parent()?;
    let holds_more = project.root.starts_with(around)
        || project.host.home().is_ok_and(|home| home.starts_with(around))
        || around.ends_with(".local")
        || around.ends_with(".cargo")
        || home_of(&project.host, "CARGO_HOME").is_some_and(|cargo| cargo == around);
    (!holds_more).then(|| around.to_owned())
}
