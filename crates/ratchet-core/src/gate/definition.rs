//! What a check consists of: the scripts, package.json entries and Makefile rules that it runs.

use std::collections::{BTreeMap, HashSet};

use super::change::{Tree, paths};
use super::runner::{self, Runner};
use super::shell::{self, Command};

pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", ".", "source"];
const INTERPRETERS: [&str; 9] = ["node", "ruby", "perl", "php", "deno", "bun", "tsx", "ts-node", "bats"];
const MOST_PARTS: usize = 200;

#[derive(Default)]
pub struct Definition(BTreeMap<String, Part>);

struct Part {
    text: String,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A script of package.json or a rule of a Makefile.
    Entry,
    /// A file that is there to check.
    Script,
    /// A file that may be the product itself.
    Program,
}

pub struct Edit {
    pub name: String,
    /// A script or rule that package.json or the Makefile did not have.
    pub is_new_entry: bool,
    pub may_weaken: bool,
    /// Every old line is still there.
    pub only_adds: bool,
}

impl Definition {
    pub fn of(command: &str, tree: &Tree<'_>) -> Self {
        let mut definition = Self::default();
        definition.follow(command, "", tree);
        definition
    }

    pub fn edits(&self, new: &Self) -> Vec<Edit> {
        let mut parts: BTreeMap<_, _> = new.0.iter().collect();
        parts.extend(&self.0);
        let edit = |(name, part): (&String, &Part)| {
            let [old, new] = [self, new].map(|side| side.0.get(name).map(|part| &*part.text));
            let lines: HashSet<_> = new.unwrap_or_default().lines().map(str::trim).collect();
            let is_kept =
                |line: &str| new.is_some_and(|new| lines.contains(line.trim()) || new.contains(line.trim()));
            (old != new).then(|| Edit {
                name: name.clone(),
                is_new_entry: old.is_none() && part.kind == Kind::Entry,
                may_weaken: part.kind != Kind::Program,
                only_adds: old.unwrap_or_default().lines().all(is_kept)
                    && new.is_none_or(|new| escapes(new) <= escapes(old.unwrap_or_default())),
            })
        };
        parts.into_iter().filter_map(edit).collect()
    }

    fn follow(&mut self, line: &str, folder: &str, tree: &Tree<'_>) {
        let mut folder = folder.to_owned();
        for command in shell::commands(line) {
            match command.program() {
                "cd" => folder = join(&folder, command.operands().next().unwrap_or_default()),
                "make" | "gmake" => {
                    let folder = join(&folder, command.value_of("-C").unwrap_or_default());
                    let names = command.value_of("-f").map_or(MAKEFILES.to_vec(), |name| vec![name]);
                    let makefile =
                        names.iter().find_map(|name| tree.text(&join(&folder, name))).unwrap_or_default();
                    let first = makefile
                        .lines()
                        .find_map(|line| rule_head(line)?.0.split(' ').find(|name| !name.starts_with('.')));
                    let named: Vec<_> = command.operands().collect();
                    named
                        .iter()
                        .chain(first.iter().filter(|_| named.is_empty()))
                        .for_each(|target| self.rule(&makefile, target, true, &folder, tree));
                }
                _ => match runner::script_name(&command) {
                    Some(name) => self.script(name, &folder, tree),
                    None => self.file(&command, &folder, tree),
                },
            }
        }
    }

    fn add(&mut self, name: String, text: &str, kind: Kind) -> bool {
        let is_new = self.0.len() < MOST_PARTS && !self.0.contains_key(&name);
        if is_new {
            self.0.insert(name, Part { text: text.to_owned(), kind });
        }
        is_new
    }

    fn script(&mut self, name: &str, folder: &str, tree: &Tree<'_>) {
        let manifest = join(folder, "package.json");
        let scripts = runner::scripts(&tree.text(&manifest).unwrap_or_default());
        for name in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
            if let Some(text) = scripts.get(&name)
                && self.add(format!("the script `{name}` of {manifest}"), text, Kind::Entry)
            {
                self.follow(text, folder, tree);
            }
        }
    }

    /// A prerequisite is followed only if it checks: the rules that build change with every new file.
    fn rule(&mut self, makefile: &str, target: &str, is_named: bool, folder: &str, tree: &Tree<'_>) {
        let Some((needs, recipe)) =
            make_rule(makefile, target).filter(|_| is_named || paths::sounds_like_a_check(target))
        else {
            return;
        };
        let checks: Vec<_> =
            needs.split_whitespace().filter(|need| paths::sounds_like_a_check(need)).collect();
        let is_used = |line: &&str| {
            let name = line
                .trim_start_matches("override ")
                .split([' ', ':', '?', '+', '='])
                .next()
                .unwrap_or_default();
            let uses = |open, close| recipe.contains(&format!("${open}{name}{close}"));
            ["SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".IGNORE"].contains(&name)
                || uses('(', ')')
                || uses('{', '}')
        };
        let lines: Vec<_> =
            makefile.lines().filter(is_used).chain(checks.iter().copied()).chain([&*recipe]).collect();
        if self.add(
            format!("the rule `{target}` of {}", join(folder, "Makefile")),
            &lines.join("\n"),
            Kind::Entry,
        ) {
            self.follow(&recipe.replace("$(MAKE)", "make").replace("\n@", "\n"), folder, tree);
            checks.iter().for_each(|need| self.rule(makefile, need, false, folder, tree));
        }
    }

    fn file(&mut self, command: &Command, folder: &str, tree: &Tree<'_>) {
        let is_shell = SHELLS.contains(&command.program());
        let names = match (command.value_of("-c"), command.value_of("-m")) {
            (Some(line), _) if is_shell => return self.follow(line, folder, tree),
            // A file of the runner's name would run in its place.
            (_, Some(module)) if command.is_python() => {
                [".py", "/__main__.py"].map(|ending| module.replace('.', "/") + ending).to_vec()
            }
            _ if Runner::of(command).is_some() => return,
            _ if is_shell || command.is_python() || INTERPRETERS.contains(&command.program()) => {
                command.operands().take(1).map(str::to_owned).collect()
            }
            _ if command.path().contains('/') => vec![command.path().to_owned()],
            _ => return,
        };
        for name in names {
            let path = join(folder, &name);
            let Some(text) = tree.text(&path) else { continue };
            let is_shell = is_shell
                || path.ends_with(".sh")
                || text.lines().next().is_some_and(|line| line.starts_with("#!") && line.ends_with("sh"));
            let kind =
                match paths::sounds_like_a_check(&path) && (is_shell || !paths::is_named_as_test(&path)) {
                    true => Kind::Script,
                    false if command.feeds_another => continue,
                    false if is_shell => Kind::Script,
                    false => Kind::Program,
                };
            if self.add(path, &text, kind) && is_shell {
                self.follow(&text, folder, tree);
            }
        }
    }
}

/// How many ways it has to hide a failure.
fn escapes(text: &str) -> usize {
    ["||", "exit", "set +e", ";", "#", "\n-", "IGNORE", "SHELL"]
        .iter()
        .map(|way| text.matches(way).count())
        .sum()
}

fn join(folder: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')).filter(|part| !["", "."].contains(part)) {
        if parts.pop_if(|last| part == ".." && *last != "..").is_none() {
            parts.push(part);
        }
    }
    parts.join("/")
}

/// The targets and prerequisites on a line that starts a rule.
fn rule_head(line: &str) -> Option<(&str, &str)> {
    let (targets, needs) = line.split_once(':')?;
    let needs = needs.trim_start_matches(':');
    (!line.starts_with(['\t', '#']) && !targets.contains('=') && !needs.starts_with('='))
        .then_some((targets, needs))
}

/// A target's prerequisites and recipe, over all its rules.
pub fn make_rule(makefile: &str, target: &str) -> Option<(String, String)> {
    let (mut found, mut inside) = (None::<(String, String)>, false);
    for line in makefile.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let (needs, step) = match (line.strip_prefix('\t'), rule_head(line)) {
            (Some(step), _) => ("", step),
            (None, head) => {
                inside =
                    head.is_some_and(|(targets, _)| targets.split_whitespace().any(|name| name == target));
                head.map_or(("", ""), |(_, needs)| needs.split_once(';').unwrap_or((needs, "")))
            }
        };
        if inside {
            let rule = found.get_or_insert_default();
            rule.0 += &format!("{needs} ");
            rule.1 += &format!("\n{step}");
        }
    }
    found
}
