"""Input cost of 30 tasks with the real Claude Code, three ways. The billing is simulated.

The model is a script that reads modules of Python's standard library, writes a file and runs commands.
It is the same in all three, so they differ only in how conversations and folders are arranged.
"""

import re
import sysconfig
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cache_billing import Bill, Cache, Json, blocks_of, serve
from harness import RATCHET, TOOLS, Workspace, print_table, workspace

TASKS = range(30)
CLAUDE = TOOLS / "agent-clis/node_modules/@anthropic-ai/claude-code-linux-x64/claude"
HEADLESS = ["claude", "-p", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
MODULES = [m for m in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py")) if m.stat().st_size > 8000]
# What a cache read costs, as a share of fresh input: on most models, and on Opus and Sonnet 5.5.
READ_FACTORS = (0.1, 0.05)
FILES_READ = {"small": 1, "medium": 4}


def title(task: int) -> str:
    return f"Write the summary summary_{task}.py"


def steps(task: int, files: int) -> list[Json]:
    def bash(command: str) -> Json:
        return {"name": "Bash", "input": {"command": command}}

    modules = [f"lib/{MODULES[(task * files + n) % len(MODULES)].name}" for n in range(files)]
    looks: list[Json] = []
    for module in modules:
        looks.append(bash(f"grep -n 'def ' {module} | head -20"))
        looks.append({"name": "Read", "input": {"file_path": module, "limit": 200}})
    write = {"name": "Write", "input": {"file_path": f"summary_{task}.py", "content": f"print({modules})\n"}}
    return [*looks, write, bash(f"python3 summary_{task}.py"), {"text": "The summary is written."}]


def answer(files: int, request: Json) -> Json:
    """The next step of the task that was named last."""
    taken = 0
    for message in reversed(request["messages"]):
        taken += int(message["role"] == "assistant")
        text = "".join(block.get("text", "") for block in blocks_of(message["content"]))
        if named := re.findall(r"(?:^|\n)Write the summary summary_(\d+)", text):
            return steps(int(named[-1]), files)[taken]
    raise ValueError("a request names no task")


def with_ratchet(place: Workspace) -> None:
    place.run([RATCHET, "work", "--agent", "claude", "--check", "true"])


def one_conversation(place: Workspace) -> None:
    for task in TASKS:
        place.run([*HEADLESS, *(["--continue"] if task else [])], stdin=title(task))


def new_worktrees(place: Workspace) -> None:
    for task in TASKS:
        tree = place.scratch / f"tree-{task}"
        place.run(["git", "worktree", "add", "-q", tree])
        place.run(["env", "-C", tree, *HEADLESS], stdin=title(task))
        (tree / f"summary_{task}.py").rename(place.root / f"summary_{task}.py")


def measure(way: Callable[[Workspace], None], files: int) -> Bill:
    cache = Cache()
    with workspace() as place, serve(cache, partial(answer, files)) as server:
        (place.scratch / "bin/claude").symlink_to(CLAUDE)
        place.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{server.server_port}"
        place.env["ANTHROPIC_API_KEY"] = "dummy"
        place.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        for module in MODULES:
            place.write(f"lib/{module.name}", module.read_text())
        place.write(
            "TODO.md", "".join(f"- [ ] {title(t)}\n  - check: `test -f summary_{t}.py`\n" for t in TASKS)
        )
        place.commit_all()
        way(place)
        server.shutdown()
        if len(list(place.root.glob("summary_*.py"))) != len(TASKS):
            raise RuntimeError(f"{way.__name__} left tasks undone")
    return cache.bill


def main() -> None:
    ways = {
        "ratchet": with_ratchet,
        "one long conversation": one_conversation,
        "a worktree each": new_worktrees,
    }
    rows = []
    for size, files in FILES_READ.items():
        bills = {name: measure(way, files) for name, way in ways.items()}
        for name, bill in bills.items():
            costs = (
                f"{bill.cost(f) / 1e3:,.0f}k ({bill.cost(f) / bills['ratchet'].cost(f):.2f}x)"
                for f in READ_FACTORS
            )
            rows.append([size, name, bill.requests, f"{bill.written:,}", f"{bill.read:,}", *costs])
    header = ["Tasks", "Way", "Requests", "Tokens written", "Tokens read"]
    header += [f"Cost, reads at {factor}" for factor in READ_FACTORS]
    print_table(f"Input cost of {len(TASKS)} tasks in uncached tokens (simulated billing)", header, rows)


if __name__ == "__main__":
    main()
