"""32 tasks of uneven length on 8 workers, with a scripted agent: ratchet beside ralphy and ralph-tui."""

import heapq
import json
import random
import sys
from collections.abc import Callable, Sequence

from harness import RATCHET, TOOLS, Workspace, print_table, workspace

TASKS, WORKERS = 32, 8
PEERS = TOOLS / "loop-runners/node_modules"

# The peers run it as `claude`, with the task in its arguments or on its input, and leave committing to it.
PEER_AGENT = """#!/bin/sh
[ "$1" = --version ] && { echo "2.1.361 (Claude Code)"; exit; }
job=$({ echo "$*"; timeout 0.05 cat; } | grep -o -m1 'job-[0-9]* for [0-9.]*' | head -1)
if [ -n "$job" ]; then
  sleep "${job##* }"
  echo done > "${job%% *}.txt"
  git add "${job%% *}.txt" && git commit -q -m "$job"
fi
echo '{"type":"result","subtype":"success","is_error":false,"result":"<promise>COMPLETE</promise>"}'
"""
OUR_AGENT = 'sleep "${RATCHET_TASK_TITLE##* }"; echo done > "${RATCHET_TASK_TITLE%% *}.txt"'


def titles(lengths: Sequence[float]) -> list[str]:
    return [f"job-{number} for {length}" for number, length in enumerate(lengths)]


def require_all_done(space: Workspace) -> None:
    """A time counts only if every task's file reached some branch."""
    branches = space.run(["git", "for-each-ref", "--format=%(refname)", "refs/heads"]).stdout.split()
    listings = [space.run(["git", "ls-tree", "--name-only", branch]).stdout for branch in branches]
    done = max(listing.count("job-") for listing in listings)
    if done != TASKS:
        raise RuntimeError(f"only {done} of {TASKS} tasks were done")


def ratchet(space: Workspace, lengths: Sequence[float], check: str = "true") -> float:
    tasks = (f"- [ ] {title}\n  - check: `test -f {title.split()[0]}.txt`\n" for title in titles(lengths))
    space.write("TODO.md", "".join(tasks))
    space.commit_all()
    return space.run(
        [RATCHET, "work", "-j", str(WORKERS), "--agent-cmd", OUR_AGENT, "--check", check]
    ).seconds


def prepare_peer(space: Workspace) -> None:
    space.write(space.scratch / "bin/claude", PEER_AGENT, executable=True)
    space.env["PATH"] += f":{PEERS}/.bin:{PEERS}/@oven/bun-linux-x64/bin"
    space.commit_all()


def ralphy(space: Workspace, lengths: Sequence[float]) -> float:
    tasks = [{"title": title, "completed": False, "parallel_group": 1} for title in titles(lengths)]
    space.write("tasks.yaml", json.dumps({"tasks": tasks}))
    prepare_peer(space)
    flags = f"--yaml tasks.yaml --parallel --max-parallel {WORKERS} --no-browser"
    return space.run(["ralphy", *flags.split()]).seconds


def ralph_tui(space: Workspace, lengths: Sequence[float]) -> float:
    stories = [
        {"id": f"US-{number:03}", "title": title, "description": title, "priority": 1, "passes": False}
        for number, title in enumerate(titles(lengths))
    ]
    space.write("prd.json", json.dumps({"name": "bench", "userStories": stories}))
    settings = 'configVersion = "2.1"\nautoCommit = true\nagent = "claude"\ntracker = "json"\n'
    space.write(".ralph-tui/config.toml", settings)
    prepare_peer(space)
    flags = f"--prd prd.json --headless --no-setup --no-notify --delay 0 --parallel {WORKERS} --iterations 99"
    return space.run(["ralph-tui", "run", *flags.split()]).seconds


def timed(runner: Callable[[Workspace, Sequence[float]], float], lengths: Sequence[float]) -> float:
    with workspace() as space:
        seconds = runner(space, lengths)
        require_all_done(space)
        return seconds


def ideal(lengths: Sequence[float]) -> float:
    """How long it takes to start each task in turn on the first free worker, with no overhead."""
    free_at = [0.0] * WORKERS
    for length in lengths:
        heapq.heappush(free_at, heapq.heappop(free_at) + length)
    return max(free_at)


def main() -> None:
    against_peers, against_ideal = [], []
    for seed in map(int, sys.argv[1:] or ["1", "2", "3"]):
        draw = random.Random(seed)
        lengths = [round(min(12, draw.lognormvariate(0.5, 0.9)), 2) for _ in range(TASKS)]
        ours = timed(ratchet, lengths)
        peers = [timed(peer, lengths) for peer in (ralphy, ralph_tui)]
        times = [f"{seconds:.1f} s" for seconds in (ideal(lengths), ours, *peers)]
        against_peers.append(
            [seed, *times, f"{min(peers) / ours:.2f}x", f"{min(peers) / ideal(lengths):.2f}x"]
        )

        checked = timed(lambda space, lengths: ratchet(space, lengths, "sleep 1"), lengths)
        no_queue = ideal([length + 1 for length in lengths])
        against_ideal.append(
            [seed, f"{no_queue:.1f} s", f"{checked:.1f} s", f"{checked / no_queue - 1:+.0%}"]
        )
    header = ["Seed", "No overhead", "ratchet", "ralphy", "ralph-tui", "Best peer / ratchet", "Most possible"]
    print_table("32 uneven tasks, 8 workers", header, against_peers)
    print_table(
        "With a check of 1 s", ["Seed", "One check a task, no queue", "ratchet", "Over"], against_ideal
    )


if __name__ == "__main__":
    main()
