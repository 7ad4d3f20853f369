#!/usr/bin/env python3
"""Ratchet's own time per landed task, through `ratchet work` with the sandbox on.

The agent writes one file and the checks are `test` and `true`, so the whole time is counted as ratchet's.
A first run makes the slot. The time per task is the difference between a long run and a run of one task,
which leaves out the start of a run; that is shown beside it.
"""

import json

from harness import RATCHET, Run, Workspace, print_table, workspace

SETTINGS = """check = "true"
[work]
agent_cmd = 'sleep {pause}; echo done > "$RATCHET_TASK_ID.txt"'
"""


def start_project(space: Workspace, files: int, pause: float = 0) -> None:
    for number in range(files):
        space.write(f"src/{number // 1000}/{number // 25 % 40}/file{number}.txt", f"{number}\n" * 20)
    space.write("ratchet.toml", SETTINGS.format(pause=pause))
    space.run(["git", "config", "--global", "gc.autoDetach", "false"])
    space.commit_all()


def work(space: Workspace, name: str, tasks: int, jobs: int = 1) -> Run:
    ids = [f"{name}{number}" for number in range(tasks)]
    space.write(
        "TODO.md", "".join(f"- [ ] Make {i}\n  - id: {i}\n  - check: `test -f {i}.txt`\n" for i in ids)
    )
    space.commit_all()
    run = space.run([RATCHET, "work", "--json", "-j", str(jobs)])
    if json.loads(run.stdout)["landed"] != tasks:
        raise RuntimeError(f"not every task landed: {run.stdout}")
    return run


def per_task(files: int, tasks: int, target_ms: int) -> list[object]:
    with workspace() as space:
        start_project(space, files)
        work(space, "cold", 1)
        one, many = work(space, "one", 1), work(space, "many", tasks + 1)
    wall, cpu = (many.seconds - one.seconds) / tasks, (many.cpu_seconds - one.cpu_seconds) / tasks
    return [f"{files:,}", f"{wall * 1000:.0f}", f"{cpu * 1000:.0f}", target_ms, f"{one.seconds * 1000:.0f}"]


def side_by_side(tasks: int, jobs: int, pause: float) -> list[object]:
    with workspace() as space:
        start_project(space, 50, pause)
        run = work(space, "task", tasks, jobs)
    agents = tasks / jobs * pause
    return [
        tasks,
        jobs,
        f"{agents:.2f}",
        f"{run.seconds:.2f}",
        f"{run.seconds - agents:.2f}",
        f"{run.cpu_seconds:.2f}",
    ]


def main() -> None:
    print_table(
        "Own time per landed task (scripted agent)",
        ["Files", "ms per task", "CPU ms per task", "Target, ms", "A whole run of one task, ms"],
        [per_task(50, 30, 100), per_task(50_000, 8, 1000)],
    )
    print_table(
        "Own time with parallel workers (scripted agent, new slots)",
        ["Tasks", "Workers", "Agents alone, s", "Whole run, s", "Ratchet's share, s", "CPU, s"],
        [side_by_side(32, 8, 1.0)],
    )


if __name__ == "__main__":
    main()
