"""The Stop hook, `status` and the MCP tools, beside ruflo's autopilot.

Each side reads the same tasks in its own form, the first half of them done: ratchet from TODO.md, and
ruflo from its JSON checklist. Ratchet caches a summary until the backlog changes, so it is measured both
with the backlog at rest and straight after an edit, which rewords the first open task.
"""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from harness import RATCHET, TOOLS, Workspace, print_table, workspace

RUFLO = ["node", str(TOOLS / "ruflo/node_modules/@claude-flow/cli/bin/cli.js")]
RUFLO_ENV = {
    "CLAUDE_FLOW_AUTO_UPDATE": "false",
    "RUFLO_DAEMON_AUTOSTART": "0",
    "RUFLO_HELPERS_LOCKED": "1",
    "RUFLO_FUNNEL": "0",
}
SIZES = (100, 10_000, 100_000)
CALLERS = 8

Call = Callable[..., Any]


@dataclass(frozen=True)
class Side:
    server: Sequence[str]
    status: Sequence[str]
    hook: Sequence[str]
    blocks: str
    """What the hook prints when it keeps the agent going."""


OURS = Side([RATCHET, "mcp"], [RATCHET, "status"], [RATCHET, "hook", "stop"], '"block"')
THEIRS = Side(
    [*RUFLO, "mcp", "start"], [*RUFLO, "autopilot", "status"], [*RUFLO, "autopilot", "check"], "CONTINUE"
)
STOP_EVENT = json.dumps({"session_id": "bench", "hook_event_name": "Stop"})


@contextmanager
def project(size: int) -> Iterator[Workspace]:
    with workspace() as space:
        space.env.update(RUFLO_ENV)
        tasks = [(f"Handle case {n} in the importer", n < size // 2) for n in range(size)]
        space.write("TODO.md", "".join(f"- [{'x' if done else ' '}] {title}\n" for title, done in tasks))
        checklist = [
            {"id": str(n), "subject": title, "status": "completed" if done else "pending"}
            for n, (title, done) in enumerate(tasks)
        ]
        space.write(".claude-flow/data/checklist.json", json.dumps(checklist))
        space.write(".gitignore", ".claude-flow\n")
        space.commit_all()
        yield space


@contextmanager
def connect(space: Workspace, side: Side) -> Iterator[Call]:
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        side.server, cwd=space.root, env=space.env, stdin=pipe, stdout=pipe, stderr=nowhere
    ) as server:

        def send(**message: object) -> None:
            assert server.stdin
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        def request(method: str, **params: object) -> Any:
            assert server.stdout
            send(id=1, method=method, params=params)
            return next(answer for answer in map(json.loads, server.stdout) if answer.get("id") == 1)[
                "result"
            ]

        def call(tool: str, **arguments: object) -> Any:
            answer = request("tools/call", name=f"autopilot_{tool}", arguments=arguments)
            while "content" in answer:  # ruflo wraps it twice
                assert not answer.get("isError"), answer
                answer = json.loads(answer["content"][0]["text"])
            return answer

        try:
            about = {"name": "bench", "version": "1"}
            request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)
            send(method="notifications/initialized")
            call("config", maxIterations=1000)
            yield call
        finally:
            server.kill()


def call_ms(call: Call, tool: str) -> float:
    start = time.perf_counter()
    answer = call(tool)
    elapsed = time.perf_counter() - start
    assert (
        answer["action"].startswith("Work on") if tool == "predict" else answer["tasks"]["percent"] == 50
    ), answer
    return elapsed * 1000


def reword(space: Workspace) -> None:
    done, _, rest = (space.root / "TODO.md").read_text().partition("- [ ] ")
    space.write("TODO.md", f"{done}- [ ] Now: {rest}")


def measure(space: Workspace, side: Side, *, edited: bool = False) -> list[float]:
    """The median milliseconds of the hook, `status`, MCP status and MCP predict."""
    with connect(space, side) as call:

        def median(runs: int, once: Callable[[], float]) -> float:
            times = []
            for _ in range(runs + 1):
                if edited:
                    reword(space)
                times.append(once())
            return statistics.median(times[1:])

        def hook() -> float:
            call("reset")  # or both would let go, for lack of progress
            run = space.run(side.hook, stdin=STOP_EVENT)
            assert side.blocks in run.stdout, run
            return run.seconds * 1000

        call("enable")
        # MCP comes first, since ruflo's server slows with every call.
        tools = [median(15, lambda: call_ms(call, "status")), median(15, lambda: call_ms(call, "predict"))]
        return [median(4, hook), median(4, lambda: space.run(side.status).seconds * 1000), *tools]


def compare_sizes() -> None:
    rows = []
    for size in SIZES:
        with project(size) as space:
            times = zip(
                measure(space, THEIRS), measure(space, OURS), measure(space, OURS, edited=True), strict=True
            )
        for name, (theirs, ours, edited) in zip(
            ("hook", "status", "MCP status", "MCP predict"), times, strict=True
        ):
            ratios = [f"{ours:.2f}", f"{theirs / ours:.0f}x", f"{edited:.2f}", f"{theirs / edited:.1f}x"]
            rows.append([name, f"{size:,}", f"{theirs:.1f}", *ratios])
    header = ["", "Tasks", "ruflo", "ratchet", "Faster", "ratchet after an edit", "Faster"]
    print_table("Milliseconds for one call", header, sorted(rows, key=lambda row: row[0]))


def compare_ageing() -> None:
    rows = []
    for name, side, calls in (("ruflo", THEIRS, 300), ("ratchet", OURS, 10_000)):
        for tool in ("status", "predict"):
            with project(100) as space, connect(space, side) as call:
                times = []
                for number in range(calls):
                    if number % 1000 == 0:
                        call("enable")  # before the limit of iterations is reached
                    times.append(call_ms(call, tool))
            first, last = (f"{statistics.median(part):.2f}" for part in (times[:50], times[-50:]))
            rows.append([name, tool, f"{calls:,}", first, last])
    print_table("Milliseconds as one MCP server ages", ["", "Tool", "Calls", "First 50", "Last 50"], rows)


def count_in_parallel() -> None:
    with project(100) as space, connect(space, OURS) as first:

        def predict(_: int) -> None:
            with connect(space, OURS) as call:
                for _ in range(100):
                    call("predict")

        first("enable")
        with ThreadPoolExecutor(CALLERS) as pool:
            list(pool.map(predict, range(CALLERS)))
        counted = first("status")["iterations"]
    print_table(
        "Parallel callers of ratchet", ["Processes", "Calls", "Counted"], [[CALLERS, CALLERS * 100, counted]]
    )


if __name__ == "__main__":
    compare_sizes()
    compare_ageing()
    count_in_parallel()
