"""Suites in each shape, scored against a mock model, and an import of memory."""

import json
from collections.abc import Callable, Sequence
from functools import cache

from eval import start_mock
from harness import Workspace
from inputs import Case

mock_url = cache(start_mock)


def table(cases: int) -> str:
    return "input,expected\n" + "".join(f"Where is order {n},shipping\n" for n in range(cases))


def json_lines(cases: int) -> str:
    rows = ({"input": f"Where is order {n}", "expected": "shipping"} for n in range(cases))
    return "\n".join(map(json.dumps, rows))


def promptfoo(cases: int) -> str:
    tests = (f"- vars: {{n: {n}}}\n  assert: [{{type: regex, value: 'Item {n}\\b'}}]\n" for n in range(cases))
    return "prompts: ['Look up {{n}}']\ntests:\n" + "".join(tests)


def suite(
    command: Sequence[str], name: str, text: Callable[[int], str]
) -> Callable[[Workspace, int], list[str]]:
    def prepare(space: Workspace, cases: int) -> list[str]:
        model = f'provider = "openai"\nmodel = "mock"\nbase_url = "{mock_url()}"\n'
        space.write(
            "ratchet.toml", f'[learn]\nsentence_model = ""\nreflections_per_cycle = 0\n[models.main]\n{model}'
        )
        space.write(name, text(cases))
        return [*command, name]

    return prepare


def memory(space: Workspace, instincts: int) -> list[str]:
    rules = [{"pattern": f"Check rule {n} before topic {n % 97}"} for n in range(instincts)]
    space.write("memory.json", json.dumps({"instincts": rules}))
    return ["instincts", "import", "memory.json"]


def cases() -> list[Case]:
    too_many = (100_001, "limit of 100000 cases")
    cycle = ["learn", "--cycles", "1"]
    return [
        Case("A suite as CSV", 500, "cases", suite(["eval"], "s.csv", table), too_many, (1,)),
        Case("A suite as JSON Lines", 500, "cases", suite(["eval"], "s.jsonl", json_lines), too_many, (1,)),
        Case("A suite as YAML", 500, "cases", suite(["eval"], "s.yaml", promptfoo), too_many),
        Case("A learn cycle", 50, "cases", suite(cycle, "s.csv", table), too_many, (1,)),
        Case("An import of memory", 2000, "instincts", memory, (500_001, "limit of 500000 items")),
    ]
