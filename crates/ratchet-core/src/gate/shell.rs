//! Finds the simple commands in a shell line. It never runs or expands anything.

use std::ops::Range;

/// Words that run the command after them.
const WRAPPERS: [&str; 12] =
    ["env", "exec", "time", "nice", "npx", "bunx", "!", "if", "then", "do", "{", "xvfb-run"];
const ENVIRONMENTS: [&str; 5] = ["uv", "poetry", "pipenv", "pdm", "hatch"];

#[derive(Debug)]
pub struct Command {
    /// Each word without its quotes, and where it stands in the line. Redirections are left out.
    words: Vec<(String, Range<usize>)>,
    /// The index of the program, after variables and wrappers.
    program: usize,
    /// Its output goes to another command, which is what judges it.
    pub feeds_another: bool,
}

impl Command {
    pub fn path(&self) -> &str {
        self.words.get(self.program).map_or("", |(word, _)| word)
    }

    pub fn program(&self) -> &str {
        file_name(self.path())
    }

    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(self.program + 1).map(|(word, _)| word.as_str())
    }

    pub fn has(&self, wanted: &str) -> bool {
        self.args().any(|arg| arg == wanted)
    }

    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.args().filter(|arg| !arg.starts_with(['-', '+']))
    }

    pub fn is_python(&self) -> bool {
        self.program().starts_with("python")
    }

    /// The argument after `flag`.
    pub fn value_of(&self, flag: &str) -> Option<&str> {
        self.args().skip_while(|arg| *arg != flag).nth(1)
    }

    /// Where an argument stands in the line.
    pub fn place_of(&self, wanted: &str) -> Option<Range<usize>> {
        self.words
            .iter()
            .skip(self.program + 1)
            .find(|(word, _)| word == wanted)
            .map(|(_, place)| place.clone())
    }

    /// The variables and wrappers before the program, as they are written.
    pub fn lead<'a>(&self, line: &'a str) -> &'a str {
        self.words.get(self.program).map_or("", |(_, place)| &line[self.words[0].1.start..place.start])
    }

    pub fn end(&self) -> usize {
        self.words.last().map_or(0, |(_, place)| place.end)
    }

    fn new(words: Vec<(String, Range<usize>)>, feeds_another: bool) -> Self {
        let word = |index: usize| words.get(index).map_or("", |(word, _)| word.as_str());
        let mut program = 0;
        while program < words.len() {
            program += match (word(program), word(program + 1)) {
                (tool, "run") if ENVIRONMENTS.contains(&tool) => 2,
                ("pnpm" | "npm" | "yarn", "exec") | ("timeout", _) => 2,
                (first, _) if WRAPPERS.contains(&first) || first.contains('=') || first.starts_with('-') => 1,
                _ => break,
            };
        }
        Self { words, program, feeds_another }
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

pub fn commands(line: &str) -> Vec<Command> {
    let (mut found, mut words) = (Vec::new(), Vec::new());
    let (mut start, mut quote, mut escaped, mut comment, mut redirected) = (None, None, false, false, false);
    let mut previous = ' ';
    for (at, c) in line.char_indices().chain([(line.len(), '\n')]) {
        let before = std::mem::replace(&mut previous, c);
        comment = c != '\n' && (comment || c == '#' && start.is_none());
        if comment || std::mem::take(&mut escaped) && at < line.len() {
            continue;
        }
        let ends_command = "\n;|()`".contains(c) || c == '&' && before != '>';
        if at < line.len() && (quote.is_some() || !(ends_command || c.is_whitespace())) {
            start.get_or_insert(at);
            match (quote, c) {
                (None, '\'' | '"') => quote = Some(c),
                (Some(open), _) if open == c => quote = None,
                (None | Some('"'), '\\') => escaped = true,
                _ => {}
            }
            continue;
        }
        if let Some(place) = start.take().map(|start| start..at) {
            let written = &line[place.clone()];
            let redirects = written.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['<', '>']);
            if !std::mem::replace(&mut redirected, redirects && written.ends_with(['<', '>'])) && !redirects {
                words.extend(
                    shlex::split(written).and_then(|mut parts| parts.pop()).map(|word| (word, place)),
                );
            }
        }
        if ends_command && !words.is_empty() {
            let piped = c == '|' && !line[at..].starts_with("||");
            let substituted = words.first().is_some_and(|(_, place): &(_, Range<usize>)| {
                line[..place.start].ends_with("$(") || line[..place.start].ends_with('`')
            });
            found.push(Command::new(std::mem::take(&mut words), piped || substituted));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Vec<String> {
        let shown =
            |command: &Command| format!("{} {:?}", command.program(), command.args().collect::<Vec<_>>());
        commands(line).iter().map(shown).collect()
    }

    #[test]
    fn programs_are_found_behind_variables_wrappers_and_quotes() {
        assert_eq!(
            read("A=1 uv run --frozen pytest -k 'a; b' > out 2>&1 && ./x.sh \"c d\" # no; more"),
            [r#"pytest ["-k", "a; b"]"#, r#"x.sh ["c d"]"#]
        );
    }

    #[test]
    fn a_pipe_is_told_from_an_or() {
        let fed: Vec<_> = commands("a | b || c $(d)").iter().map(|command| command.feeds_another).collect();
        assert_eq!(fed, [true, false, false, true]);
    }

    #[test]
    fn no_line_makes_it_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces =
            ["a", " ", "'", "\"", "\\", "|", "&", ">", "é", "#", "\n", "$(", ")", "timeout", "=", "uv run"];
        for _ in 0..5000 {
            let line: String = (0..random.usize(..12)).filter_map(|_| random.choice(pieces)).collect();
            for command in commands(&line) {
                assert!(command.lead(&line).len() <= command.end());
            }
        }
    }
}
