//! The strict profile's list of programs. It hides the folders of programs, and shows single files again.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::policy::{Access, Policy};
use super::toolchains;
use crate::Project;
use crate::process::Job;

const SYSTEM_FOLDERS: [&str; 6] =
    ["/usr/bin", "/usr/sbin", "/bin", "/sbin", "/usr/local/bin", "/usr/local/sbin"];

const ALWAYS: &str = "sh env git";
const C_TOOLS: &str = "cc c++ gcc g++ clang clang++ as ar ranlib ld ld.bfd ld.gold ld.lld mold pkg-config";
/// What shell scripts take for granted. None of them reaches the network or another process.
const SCRIPT_TOOLS: &str = "bash awk basename cat chmod cmp cp cut date diff dirname echo expr false find grep \
    head ln ls mkdir mktemp mv printf readlink realpath rm sed sleep sort tail tee test touch tr true uname \
    uniq wc xargs";

/// The programs that another one runs.
fn companions(program: &str) -> &'static [&'static str] {
    match program {
        "cargo" | "rustc" => &["cargo rustc rustdoc rustup", C_TOOLS],
        "go" => &["gofmt", C_TOOLS],
        "make" => &[C_TOOLS, SCRIPT_TOOLS],
        "npm" | "npx" | "pnpm" | "yarn" => &["node npm npx", SCRIPT_TOOLS],
        "python" | "python3" | "pytest" | "uv" | "poetry" | "tox" => &["python python3"],
        "bash" => &[SCRIPT_TOOLS],
        script if script.ends_with(".sh") => &[SCRIPT_TOOLS],
        _ => &[],
    }
}

pub(super) fn apply(project: &Project, job: &Job, search_path: &[PathBuf], policy: &mut Policy) {
    let search_path = search_path.iter().filter(|folder| folder.is_absolute());
    let Some(commands) = &job.commands else {
        let apart = |folder: &&PathBuf| {
            !project.root.starts_with(folder)
                && !project.host.home().is_ok_and(|home| home.starts_with(folder))
        };
        return search_path.filter(apart).for_each(|folder| policy.allow(folder, Access::Read));
    };
    let mut folders: Vec<PathBuf> = search_path.cloned().chain(SYSTEM_FOLDERS.map(PathBuf::from)).collect();
    folders.sort();
    folders.dedup();
    let environments = toolchains::virtual_environments(project);
    let installed = |folder: &&PathBuf| !environments.iter().any(|own| folder.starts_with(own));
    folders.iter().filter(installed).for_each(|folder| policy.limit(folder, Access::Hidden));

    let configured = commands.iter().chain(&project.settings.sandbox.programs);
    let mut wanted: Vec<String> = configured.map(String::as_str).chain([ALWAYS]).flat_map(words).collect();
    let mut seen = BTreeSet::new();
    while let Some(name) = wanted.pop() {
        if !seen.insert(name.clone()) {
            continue;
        }
        wanted.extend(companions(name.rsplit('/').next().unwrap_or(&name)).iter().copied().flat_map(words));
        let places = if name.contains('/') { std::slice::from_ref(&job.cwd) } else { &folders };
        for program in places.iter().map(|folder| folder.join(&name)).filter(|path| is_program(path)) {
            // What a link in the slot points at is the slot's choice, and no reason to show it.
            if !program.starts_with(&job.cwd) {
                policy.allow(&program, Access::Read);
                wanted.extend(interpreter(&program));
            } else if !program.is_symlink() {
                wanted.extend(interpreter(&program).into_iter().filter(|name| is_interpreter(name)));
            }
        }
    }
}

/// Every word of a shell line that could name a program.
fn words(line: &str) -> impl Iterator<Item = String> {
    let words = line.split(|c: char| c.is_whitespace() || ";&|()<>`'\"=$".contains(c));
    words.filter(|word| !word.is_empty() && !word.starts_with('-')).map(str::to_owned)
}

fn is_program(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn is_interpreter(name: &str) -> bool {
    ["bash", "python", "python3", "node"].contains(&name)
}

/// What a script's first line names. A script for `sh` is taken to need what one for `bash` does.
fn interpreter(program: &Path) -> Vec<String> {
    let mut start = Vec::new();
    let _ = File::open(program).and_then(|file| file.take(256).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let line = start.strip_prefix("#!").and_then(|script| script.lines().next()).unwrap_or("");
    let name_of = |word: &str| match word.rsplit('/').next().unwrap_or(word) {
        "sh" => "bash".to_owned(),
        name => name.to_owned(),
    };
    words(line).flat_map(|word| [name_of(&word), word]).collect()
}
