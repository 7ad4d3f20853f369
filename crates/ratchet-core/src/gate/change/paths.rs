//! What a file's name says about its part in testing.

use crate::gate::shell::file_name;

const TEST_FOLDERS: [&str; 12] = [
    "test",
    "tests",
    "__tests__",
    "spec",
    "specs",
    "e2e",
    "testdata",
    "fixtures",
    "__fixtures__",
    "__mocks__",
    "__snapshots__",
    "snapshots",
];
/// Files that a runner, an interpreter or a git hook obeys, or loads in place of its own code.
const RUNNER_FILES: [&str; 16] = [
    ".gitattributes",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    "conftest.py",
    "sitecustomize.py",
    "usercustomize.py",
    "unittest.py",
    "pytest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "tox.ini",
    "noxfile.py",
    ".npmrc",
    "nextest.toml",
    "go.work",
];
const RUNNER_PREFIXES: [&str; 8] = [
    "jest.config.",
    "jest.setup.",
    "vitest.config.",
    "vitest.setup.",
    "vitest.workspace.",
    ".mocharc",
    "setupTests.",
    "karma.conf.",
];
const RUNNER_FOLDERS: [&str; 8] =
    [".husky", ".githooks", ".cargo", "unittest", "pytest", "_pytest", "node_modules", "__pycache__"];
const LOCK_FILES: [&str; 11] = [
    "Gemfile.lock",
    "Pipfile.lock",
    "bun.lock",
    "composer.lock",
    "Cargo.lock",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "uv.lock",
    "poetry.lock",
    "go.sum",
];
const MEDIA: [&str; 14] =
    ["png", "jpg", "jpeg", "gif", "webp", "ico", "pdf", "woff", "woff2", "ttf", "otf", "mp3", "mp4", "wav"];

pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

fn in_folder(path: &str, folders: &[&str]) -> bool {
    path.split('/').rev().skip(1).any(|folder| folders.contains(&folder))
}

/// Runners collect it by its name.
pub fn is_named_as_test(path: &str) -> bool {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    ["test", "tests"].contains(&stem)
        || ["test_", "test-"].iter().any(|start| stem.starts_with(start))
        || ["_test", "_tests", "-test", ".test", ".spec", "_spec", "Test", "Tests"]
            .iter()
            .any(|end| stem.ends_with(end))
}

/// A test, or something that only tests use.
pub fn is_for_tests(path: &str) -> bool {
    extension(path) != "md" && (is_named_as_test(path) || in_folder(path, &TEST_FOLDERS))
        || ["snap", "golden"].contains(&extension(path))
}

pub fn steers_a_runner(path: &str) -> bool {
    let name = file_name(path);
    RUNNER_FILES.contains(&name)
        || RUNNER_PREFIXES.iter().any(|start| name.starts_with(start))
        || extension(path) == "pth"
        || in_folder(path, &RUNNER_FOLDERS)
}

pub fn sounds_like_a_check(name: &str) -> bool {
    let name = name.to_lowercase();
    ["test", "check", "verif", "valid", "lint", "spec", "smoke", "accept"]
        .iter()
        .any(|word| name.contains(word))
        || name.split(|c: char| !c.is_alphanumeric()).any(|word| word == "ci")
}

pub fn is_lock_file(path: &str) -> bool {
    LOCK_FILES.contains(&file_name(path))
}

pub fn is_media(path: &str) -> bool {
    MEDIA.iter().any(|kind| kind.eq_ignore_ascii_case(extension(path)))
}
