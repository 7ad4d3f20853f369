"""What `ratchet learn` teaches a real, very small model, beside plain baselines with the same model.

The data is Banking77 by PolyAI (CC BY 4.0), labelled by its authors: train.csv and test.csv in
$RATCHET_SAMPLES/banking77. The embedded SmolLM2-360M-Instruct is downloaded on first use.

    bench/banking77.py [SEED ...]        one random set of 8 intents for each seed; 1 2 3 by default
"""

import csv
import io
import json
import os
import random
import re
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness import RATCHET, TOOLS, Workspace, print_table, workspace

INTENTS, TRAINING_EACH, TEST_EACH = 8, 12, 10
CYCLES = 2
MOST_CALLS, TARGET_SCORE = 400, 75
LEARNED, NEAREST = "ratchet learn, then ratchet eval", "The 3 nearest examples by shared words, as turns"


class Message(NamedTuple):
    text: str
    intent: str


@dataclass(frozen=True)
class Task:
    instruction: str
    training: list[Message]
    test: list[Message]


def read(path: Path) -> list[Message]:
    with path.open(newline="") as file:
        return [Message(row["text"].strip(), row["category"]) for row in csv.DictReader(file)]


def draw(folder: Path, seed: int) -> Task:
    rng = random.Random(seed)
    training, test = read(folder / "train.csv"), read(folder / "test.csv")
    intents = sorted(rng.sample(sorted({message.intent for message in training}), INTENTS))

    def sample(messages: list[Message], each: int) -> list[Message]:
        groups = ([message for message in messages if message.intent == intent] for intent in intents)
        drawn = [message for group in groups for message in rng.sample(group, each)]
        return rng.sample(drawn, len(drawn))

    instruction = f"Classify the bank customer's message. Reply with only one of: {', '.join(intents)}."
    return Task(instruction, sample(training, TRAINING_EACH), sample(test, TEST_EACH))


def nearest(task: Task, message: Message, count: int) -> list[Message]:
    """By the share of words in common, the nearest last."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.lower()))

    ours = words(message.text)
    ranked = sorted(task.training, key=lambda it: len(ours & words(it.text)) / len(ours | words(it.text)))
    return ranked[-count:]


def ratchet(space: Workspace, *args: str) -> Any:
    env = {name: value for name, value in os.environ.items() if name.startswith(("HF_HUB_", "SSL_CERT_"))}
    env["HF_HOME"] = str(TOOLS / "huggingface")
    return json.loads(space.run([RATCHET, *args, "--model", "local", "--json"], env=env, codes=(0, 1)).stdout)


def score(report: Any) -> float:
    if report["errors"]:
        raise RuntimeError(f"{report['errors']} cases could not run: {report['results'][0]}")
    return float(report["score"])


def write_table(space: Workspace, name: str, messages: Sequence[Message]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([("input", "expected"), *messages])
    space.write(name, text.getvalue())


def learned(task: Task) -> tuple[float, int, str]:
    """The test score, the model calls that learning took, and what it chose. Settings are the defaults."""
    with workspace() as space:
        write_table(space, "train.csv", task.training)
        cycles = ratchet(space, "learn", "train.csv", "--system", task.instruction, "--cycles", str(CYCLES))
        extras = ("lessons_added", "lessons_merged", "reflections_dropped", "trial_runs")
        calls = sum(cycle["run"]["total"] + sum(cycle[key] for key in extras) for cycle in cycles)
        write_table(space, "test.csv", task.test)
        report = ratchet(space, "eval", "test.csv", "--system", task.instruction)
        return score(report), calls, f"{report['style']}, by {report['retrieval']}"


def with_examples(task: Task, examples_for: Callable[[Message], Sequence[Message]]) -> float:
    """The test score with these examples as earlier turns, and no memory."""
    prompt = [{"role": "system", "content": task.instruction}]
    for index in range(len(examples_for(task.test[0]))):
        prompt.append({"role": "user", "content": f"{{{{text{index}}}}}"})
        prompt.append({"role": "assistant", "content": f"{{{{intent{index}}}}}"})
    prompt.append({"role": "user", "content": "{{text}}"})
    tests = []
    for message in task.test:
        variables = {"text": message.text}
        for index, example in enumerate(examples_for(message)):
            variables |= {f"text{index}": example.text, f"intent{index}": example.intent}
        tests.append({"vars": variables, "assert": [{"type": "equals", "value": message.intent}]})
    with workspace() as space:
        space.write("suite.json", json.dumps({"prompts": [json.dumps(prompt)], "tests": tests}))
        return score(ratchet(space, "eval", "suite.json", "--no-memory"))


def without_model(task: Task) -> float:
    return 100 * statistics.mean(nearest(task, it, 1)[0].intent == it.intent for it in task.test)


def two_of_each(task: Task) -> list[Message]:
    """The first two training messages of each intent, in their random order."""
    training = task.training
    return [it for at, it in enumerate(training) if sum(it.intent == old.intent for old in training[:at]) < 2]


BASELINES: dict[str, Callable[[Task], float]] = {
    NEAREST: lambda task: with_examples(task, lambda message: nearest(task, message, 3)),
    "No model: the label of the nearest example": without_model,
    "16 fixed examples as turns": lambda task: with_examples(task, lambda _: two_of_each(task)),
    "The instruction alone": lambda task: with_examples(task, lambda _: []),
}


def noted(what: str, result: Any) -> Any:
    print(f"{what}: {result}", file=sys.stderr, flush=True)
    return result


def main() -> int:
    samples = os.environ.get("RATCHET_SAMPLES")
    if not samples or not Path(samples, "banking77").is_dir():
        print("Set RATCHET_SAMPLES to a folder that holds banking77/train.csv and test.csv.", file=sys.stderr)
        return 2
    seeds = [int(seed) for seed in sys.argv[1:]] or [1, 2, 3]
    tasks = [draw(Path(samples, "banking77"), seed) for seed in seeds]
    ours, calls, chosen = zip(*(noted(LEARNED, learned(task)) for task in tasks), strict=True)
    scores = {LEARNED: list(ours)}
    for name, baseline in BASELINES.items():
        scores[name] = [noted(name, baseline(task)) for task in tasks]
    rows = [[name, *(f"{it:.1f}" for it in (*row, statistics.mean(row)))] for name, row in scores.items()]
    rows += [["Model calls spent on learning", *calls, ""], ["What the loop chose", *chosen, ""]]
    header = ["Percent right of 80 unseen messages", *(f"Set {seed}" for seed in seeds), "Mean"]
    print_table("Banking77 with the real SmolLM2-360M-Instruct", header, rows)
    ahead = all(mine > theirs for mine, theirs in zip(ours, scores[NEAREST], strict=True))
    return 0 if ahead and statistics.mean(ours) >= TARGET_SCORE and max(calls) <= MOST_CALLS else 1


if __name__ == "__main__":
    sys.exit(main())
