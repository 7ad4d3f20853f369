"""Backlogs in each format, and in the shapes that are hardest to order."""

import json
from collections.abc import Callable, Sequence

from harness import Workspace
from inputs import Case

TOO_MANY = (200_001, "over 200,000 tasks")


def plain(size: int) -> str:
    return "".join(f"- [ ] Handle case {n}\n" for n in range(size))


def chained(size: int) -> str:
    fields = "  - id: t{0}\n  - check: `make t{0}`\n  - after: t{1}\n"
    later = (f"- [ ] Handle case {n}\n{fields.format(n, n - 1)}" for n in range(1, size))
    return "- [ ] Begin\n  - id: t0\n" + "".join(later)


def sections(size: int) -> str:
    return "".join(f"## Part {n}\n- [ ] Add tests\n" for n in range(size))


def spec_kit(size: int) -> str:
    """Two phases, the second of which waits for all of the first."""
    tasks = [f"- [ ] T{n:03} [P] Handle case {n}\n" for n in range(size)]
    return "".join(["## Phase 1\n", *tasks[: size // 2], "## Phase 2\n", *tasks[size // 2 :]])


def nested(depth: int) -> str:
    return "".join(f"{'  ' * n}- [ ] Level {n}\n" for n in range(depth))


def described(kilobytes: int) -> str:
    return "- [ ] Read this\n" + f"  {'word ' * 204}.\n" * kilobytes


def prd(size: int) -> str:
    stories = [{"id": f"US-{n}", "title": f"Handle case {n}", "passes": False} for n in range(size)]
    return json.dumps({"userStories": stories}, indent=2)


def task_master(size: int) -> str:
    tasks = [
        {"id": n, "title": f"Handle case {n}", "status": "pending", "dependencies": [n - 1] if n else []}
        for n in range(size)
    ]
    return json.dumps({"master": {"tasks": tasks}}, indent=2)


def beads(size: int) -> str:
    issues = ({"id": f"b-{n}", "title": f"Handle case {n}", "status": "open"} for n in range(size))
    return "".join(json.dumps(issue) + "\n" for issue in issues)


def saved_as(path: str, text: Callable[[int], str]) -> Callable[[Workspace, int], Sequence[str]]:
    def prepare(space: Workspace, size: int) -> Sequence[str]:
        space.write(path, text(size))
        return ["next"]

    return prepare


def cases() -> list[Case]:
    lists = [
        ("Markdown list", "TODO.md", plain),
        ("Markdown chain with fields", "TODO.md", chained),
        ("One title in every section", "TODO.md", sections),
        ("spec-kit phases", "specs/001-import/tasks.md", spec_kit),
        ("prd.json", "prd.json", prd),
        ("Task Master chain", ".taskmaster/tasks/tasks.json", task_master),
        ("beads export", ".beads/issues.jsonl", beads),
    ]
    return [
        *(Case(name, 1000, "tasks", saved_as(path, text), TOO_MANY) for name, path, text in lists),
        Case("Subtasks", 3, "levels", saved_as("TODO.md", nested), (33, "nest more than 32")),
        Case("One task's text", 100, "KiB", saved_as("TODO.md", described), (66_000, "limit of 64 MiB")),
    ]
