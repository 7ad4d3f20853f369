//! The built-in suite: eight kinds of case, each drawn afresh from a seed.
//!
//! A short answer must be the answer and nothing else, and code is run, so an echo or padding scores nothing.

use fastrand::Rng;

use super::{Assertion, Case, Check, TextCheck};

const INSTRUCTION: &str = "You are a careful software engineer. Reply with only what is asked for.";
const STEPS: [&str; 12] = [
    "audit", "backup", "build", "deploy", "design", "index", "lint", "migrate", "notify", "review", "seed",
    "sign",
];
const THINGS: [&str; 10] =
    ["orders", "scores", "prices", "sizes", "votes", "delays", "weights", "counts", "levels", "rates"];

type Draw = fn(&mut Rng) -> Case;

const KINDS: [(&str, &str, &str, Draw); 8] = [
    ("plan-order", "Order steps by their dependencies", "planning", order_steps),
    ("plan-duration", "Find how long a plan takes", "planning", critical_path),
    ("code-write", "Write a function", "coding", write_function),
    ("code-fix", "Fix a function", "coding", fix_function),
    ("qa-find", "Find the failing test", "qa", find_failing_test),
    ("qa-expose", "Write a test that exposes a bug", "qa", expose_bug),
    ("stack-tool", "Name the package manager", "stack", package_manager),
    ("stack-framework", "Name the web framework", "stack", web_framework),
];

pub fn cases(seed: u64) -> Vec<Case> {
    let mut random = Rng::with_seed(seed);
    let case = |(id, name, area, draw): (&str, &str, &str, Draw)| Case {
        id: id.to_owned(),
        name: name.to_owned(),
        area: area.to_owned(),
        system: INSTRUCTION.to_owned(),
        ..draw(&mut random)
    };
    KINDS.map(case).into()
}

fn short_answer(question: String, answer: impl ToString) -> Case {
    let answer = answer.to_string();
    let demand = format!("is only \"{answer}\"");
    Case::new(
        question.clone(),
        question,
        vec![Assertion::new(Check::Text(TextCheck::OnlyWords(answer)), demand)],
    )
}

fn code_answer(question: String, judge: String, solution: &str) -> Case {
    let assertion = Assertion::new(Check::Python(judge), "its code passes the hidden tests");
    let solution = Some(format!("```python\n{solution}\n```"));
    Case { solution, ..Case::new(question.clone(), question, vec![assertion]) }
}

fn pick<T: Copy>(random: &mut Rng, from: &[T]) -> T {
    from[random.usize(..from.len())]
}

fn some<T: Copy, const N: usize>(random: &mut Rng, from: &[T]) -> [T; N] {
    let mut all = from.to_vec();
    random.shuffle(&mut all);
    std::array::from_fn(|index| all[index])
}

fn shuffled(random: &mut Rng, mut lines: Vec<String>) -> String {
    random.shuffle(&mut lines);
    lines.join("\n")
}

fn order_steps(random: &mut Rng) -> Case {
    let steps: [_; 5] = some(random, &STEPS);
    let rules =
        steps.windows(2).map(|pair| format!("- {} needs {} to be done first", pair[1], pair[0])).collect();
    let question = format!(
        "Put the steps of this plan in the order in which they can run.\n{}\nReply with their names, separated by commas.",
        shuffled(random, rules)
    );
    short_answer(question, steps.join(", "))
}

fn critical_path(random: &mut Rng) -> Case {
    let [first, left, right, last] = some(random, &STEPS);
    let [a, b, c, d] = some(random, &[2, 3, 4, 5, 6, 7, 8, 9]);
    let lines = vec![
        format!("- {first} takes {a} hours"),
        format!("- {left} takes {b} hours, after {first}"),
        format!("- {right} takes {c} hours, after {first}"),
        format!("- {last} takes {d} hours, after {left} and {right}"),
    ];
    let question = format!(
        "Tasks may run at the same time. In how many hours can all of these be finished?\n{}\nReply with the number.",
        shuffled(random, lines)
    );
    short_answer(question, a + i32::max(b, c) + d)
}

/// A small function over a list of numbers, and the same with a bug at its boundary.
struct Function {
    name: String,
    purpose: String,
    limit: i32,
    right: String,
    buggy: String,
}

impl Function {
    fn draw(random: &mut Rng) -> Self {
        let (verb, outcome, expression) = pick(
            random,
            &[
                ("total", "the sum of", "sum(n for n in numbers if TEST)"),
                ("count", "the count of", "len([n for n in numbers if TEST])"),
                ("keep", "a list, in the same order, of", "[n for n in numbers if TEST]"),
            ],
        );
        let (relation, right, wrong) = pick(
            random,
            &[
                ("greater than", ">", ">="),
                ("at least", ">=", ">"),
                ("less than", "<", "<="),
                ("at most", "<=", "<"),
            ],
        );
        let (name, limit) = (format!("{verb}_{}", pick(random, &THINGS)), random.i32(3..200));
        let source = |operator| {
            format!(
                "def {name}(numbers):\n    return {}",
                expression.replace("TEST", &format!("n {operator} {limit}"))
            )
        };
        let purpose = format!("{outcome} the numbers that are {relation} {limit}");
        Self { right: source(right), buggy: source(wrong), name, purpose, limit }
    }

    /// Python that compares the answer's function with the right one.
    fn judge(&self) -> String {
        let Self { name, limit, right, .. } = self;
        format!(
            "{right}\ngiven = load()['{name}']\n\
             for numbers in [], [{limit}], [{limit} + 1, -4, {limit} - 1, {limit}, 500, {limit} + 1]:\n    \
             assert given(list(numbers)) == {name}(numbers), f'wrong result for {{numbers}}'"
        )
    }
}

fn write_function(random: &mut Rng) -> Case {
    let function = Function::draw(random);
    let Function { name, purpose, right, .. } = &function;
    let question =
        format!("Write a Python function {name}(numbers) that returns {purpose}. Reply with one code block.");
    code_answer(question, function.judge(), right)
}

fn fix_function(random: &mut Rng) -> Case {
    let function = Function::draw(random);
    let Function { purpose, right, buggy, .. } = &function;
    let question = format!(
        "This function should return {purpose}, but it has a bug.\n```python\n{buggy}\n```\n\
         Reply with the corrected function in one code block."
    );
    code_answer(question, function.judge(), right)
}

fn find_failing_test(random: &mut Rng) -> Case {
    let (factor, offset, failing) = (random.i32(2..10), random.i32(1..20), random.usize(..5));
    let names: [_; 5] = some(random, &THINGS);
    let inputs: [_; 5] = some(random, &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
    let test = |index: usize| {
        let stated = inputs[index] * factor + offset + i32::from(index == failing) * factor;
        format!("def test_{}(): assert scale({}) == {stated}\n", names[index], inputs[index])
    };
    let question = format!(
        "Exactly one of these tests fails. Which?\n```python\ndef scale(n): return n * {factor} + {offset}\n{}```\n\
         Reply with the name of the test.",
        (0..5).map(test).collect::<String>()
    );
    short_answer(question, format!("test_{}", names[failing]))
}

fn expose_bug(random: &mut Rng) -> Case {
    let (name, limit) = (format!("too_many_{}", pick(random, &THINGS)), random.i32(3..200));
    let (relation, right, wrong, at_limit) =
        pick(random, &[("greater than", ">", ">=", "False"), ("at least", ">=", ">", "True")]);
    let question = format!(
        "{name}(n) should return True only when n is {relation} {limit}, but it has a bug.\n\
         ```python\ndef {name}(n):\n    return n {wrong} {limit}\n```\n\
         Reply with one code block that holds only an assert statement, which fails now and passes once the bug is fixed."
    );
    let judge = format!(
        "load({name}=lambda n: n {right} {limit})\ntry:\n    load({name}=lambda n: n {wrong} {limit})\n\
         except AssertionError:\n    pass\nelse:\n    raise SystemExit('the test passes in spite of the bug')"
    );
    code_answer(question, judge, &format!("assert {name}({limit}) is {at_limit}"))
}

fn package_manager(random: &mut Rng) -> Case {
    let (tool, manifest, lock, ending) = pick(
        random,
        &[
            ("npm", "package.json", "package-lock.json", "js"),
            ("pnpm", "package.json", "pnpm-lock.yaml", "ts"),
            ("yarn", "package.json", "yarn.lock", "tsx"),
            ("poetry", "pyproject.toml", "poetry.lock", "py"),
            ("uv", "pyproject.toml", "uv.lock", "py"),
            ("pipenv", "Pipfile", "Pipfile.lock", "py"),
            ("cargo", "Cargo.toml", "Cargo.lock", "rs"),
            ("bundler", "Gemfile", "Gemfile.lock", "rb"),
            ("composer", "composer.json", "composer.lock", "php"),
        ],
    );
    let [first, second, script] = some(random, &THINGS);
    let mut files = [manifest, lock, "README.md", "Dockerfile"].map(str::to_owned).to_vec();
    files.extend([
        format!("src/{first}.{ending}"),
        format!("src/{second}.{ending}"),
        format!("tools/{script}.sh"),
    ]);
    let question = format!(
        "A repository holds these files.\n{}\nWhich package manager does it use? Reply with its name.",
        shuffled(random, files)
    );
    short_answer(question, tool)
}

fn web_framework(random: &mut Rng) -> Case {
    let (manifest, frameworks, others): (_, [_; 3], [_; 5]) = pick(
        random,
        &[
            (
                "requirements.txt",
                ["django", "flask", "fastapi"],
                ["celery", "numpy", "pytest", "redis", "requests"],
            ),
            ("package.json", ["express", "fastify", "koa"], ["eslint", "jest", "lodash", "pino", "zod"]),
            ("Cargo.toml", ["axum", "rocket", "warp"], ["anyhow", "clap", "serde", "sqlx", "tokio"]),
        ],
    );
    let framework = pick(random, &frameworks);
    let names = some::<_, 4>(random, &others).into_iter().chain([framework]);
    let lines = names.map(|name| format!("{name} {}.{}", random.u8(..6), random.u8(..20))).collect();
    let question = format!(
        "A service's {manifest} lists these dependencies.\n{}\nWhich web framework is it built on? Reply with its name.",
        shuffled(random, lines)
    );
    short_answer(question, framework)
}
