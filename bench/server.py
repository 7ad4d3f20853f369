"""The server's start, its idle memory, and each page and paged route over a large, busy store."""

import http.client
import json
import socket
import sqlite3
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from harness import RATCHET, Workspace, print_table, workspace

EVENTS, LESSONS, TASKS = 1_000_000, 10_000, 400
PORT = 3917
PATHS = [
    *("/", "/work", "/work/tasks/t0", "/work/attempts/1", "/learn", "/learn?lessons=800", "/evolve"),
    *(
        "/api/status",
        "/api/next",
        "/api/tasks",
        "/api/attempts",
        "/api/fixes",
        "/api/failures",
        "/api/cycles",
    ),
    *("/api/journal", "/api/journal?after=500000", "/api/journal?loop=evolve", "/api/journal?subject=t0"),
    *("/lessons?limit=100", "/lessons?limit=100&offset=9900", "/instincts?limit=100"),
    *("/api/recall?input=word17+word230+broke", "/autonomous/status", "/eval", "/insights"),
]
SETTINGS = """check = "true"
[work]
agent_cmd = 'sleep 0.1; touch "$RATCHET_TASK_ID.txt"'
max_iterations = 1000
[learn]
suite = "suite.csv"
command = "echo green"
interval = "1s"
[retention]
journal_entries = 2000000
"""


def get(path: str) -> float:
    start = time.perf_counter()
    with closing(http.client.HTTPConnection("127.0.0.1", PORT)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        body = response.read()
    if response.status != 200:
        raise RuntimeError(f"{path}: {response.status} {body[:300]!r}")
    return (time.perf_counter() - start) * 1000


@contextmanager
def server(space: Workspace, command: str) -> Iterator[tuple[int, float]]:
    """Yields its process id, and the milliseconds from its start to its first answer."""
    start = time.perf_counter()
    argv = [RATCHET, command, "--port", str(PORT)]
    with subprocess.Popen(argv, cwd=space.root, env=space.env, stdout=subprocess.DEVNULL) as child:
        try:
            while child.poll() is None:
                try:
                    get("/health")
                    break
                except ConnectionRefusedError:
                    time.sleep(0.0005)
            yield child.pid, (time.perf_counter() - start) * 1000
        finally:
            child.terminate()


def fill(space: Workspace) -> None:
    tasks = (f"- [ ] Task {n}\n  - id: t{n}\n  - check: `test -f t{n}.txt`\n" for n in range(TASKS))
    space.write("TODO.md", "".join(tasks))
    space.write("suite.csv", "input,expected\ngrass,green\nsnow,white\n")
    space.write("ratchet.toml", SETTINGS)
    space.commit_all()
    space.run([RATCHET, "work", "--max-iterations", "1"], codes=(3,))
    words = [f"word{n % 997} word{n % 1009} case{n}" for n in range(LESSONS)]
    archive = {
        "version": 1,
        "lessons": [
            {"id": f"lesson-{n + 1}", "issue": f"{w} broke", "fix": f"Mend {w}"} for n, w in enumerate(words)
        ],
        "instincts": [
            {"id": f"instinct-{n + 1}", "pattern": f"Mend {w}", "trigger": w} for n, w in enumerate(words)
        ],
        "scopes": [],
    }
    space.run([RATCHET, "lessons", "import", space.write(space.scratch / "memory.json", json.dumps(archive))])
    now = int(time.time() * 1000)
    rows = ((now, f"old{n % 5000}", f"Entry {n}", '{"type": "remark"}') for n in range(EVENTS))
    with closing(sqlite3.connect(space.root / ".git/ratchet/ratchet.db")) as store, store:
        store.executemany("INSERT INTO journal VALUES (NULL, ?, 'work', 'remark', ?, NULL, ?, ?)", rows)


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def main() -> None:
    with workspace() as space:
        fill(space)
        starts = []
        for _ in range(5):
            with server(space, "serve") as (_, milliseconds):
                starts.append(milliseconds)
        with server(space, "serve") as (pid, _):
            time.sleep(3)
            idle = resident_mb(pid)
        row = [f"{statistics.median(starts):.0f} ms", f"{idle:.1f} MB"]
        print_table("The server over a large store", ["Start to first answer", "Idle memory"], [row])

        with server(space, "run"), socket.create_connection(("127.0.0.1", PORT)) as stalled:
            stalled.sendall(b"GET /api/events?after=0 HTTP/1.1\r\nHost: localhost\r\n\r\n")
            time.sleep(2)
            times = {path: sorted(get(path) for _ in range(40)) for path in PATHS}
        rows = [[f"`{path}`", f"{ms[20]:.1f}", f"{ms[37]:.1f}"] for path, ms in times.items()]
        title = f"{EVENTS:,} events, {LESSONS:,} lessons, work and learn running, one stalled event client"
        print_table(title, ["Route", "Median, ms", "95th percentile, ms"], rows)


if __name__ == "__main__":
    main()
