"""The server's start, its idle memory, and each page, route and button, over a new store and an old one."""

import http.client
import json
import shutil
import socket
import sqlite3
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import RATCHET, REPOSITORY, TOOLS, Workspace, print_table, workspace


@dataclass(frozen=True)
class Size:
    events: int
    lessons: int
    # Of attempts, learn cycles, evals, failures and fixes, each.
    history: int


SIZES = {"Small": Size(1_000, 20, 20), "Large": Size(1_000_000, 10_000, 10_000)}
TASKS, READS, PRESSES = 400, 40, 5
PORT = 3917
# The store after a demo, whose rows are copied to make a history.
SEED = REPOSITORY / "crates/ratchet-loop/tests/cli/faults/format-1.db"
# The first attempt after the demo's.
ATTEMPT = 8
PAGES = [
    *("/", "/work", "/work/tasks/t0", f"/work/attempts/{ATTEMPT}"),
    *("/learn", "/learn?lessons=800", "/evolve", "/evolve?fixes=800", "/evolve/fixes/fix-1"),
]
ROUTES = [
    *("/health", "/api/status", "/api/next", "/api/tasks", "/api/tasks/t0"),
    *("/api/attempts", f"/api/attempts/{ATTEMPT}", f"/api/attempts/{ATTEMPT}/output"),
    *("/api/fixes", "/api/fixes/fix-1", "/api/failures", "/api/blacklist", "/api/scores", "/api/cycles"),
    *("/api/journal", "/api/journal?after=500000", "/api/journal?loop=evolve", "/api/journal?subject=t0"),
    *("/lessons?limit=100", "/lessons?limit=100&offset=9900", "/instincts?limit=100"),
    *("/api/recall?input=word17+word230+broke", "/autonomous/status", "/eval", "/insights", "/openapi.json"),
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
days = 36500
journal_entries = 2000000
"""


def call(method: str, path: str, body: object = None) -> tuple[float, bytes]:
    """The milliseconds that a request takes, and its answer."""
    start = time.perf_counter()
    with closing(http.client.HTTPConnection("127.0.0.1", PORT)) as connection:
        connection.request(method, path, None if body is None else json.dumps(body))
        response = connection.getresponse()
        answer = response.read()
    milliseconds = (time.perf_counter() - start) * 1000
    if response.status != 200 or answer.startswith(b'{"ok":false'):
        raise RuntimeError(f"{path}: {response.status} {answer[:300]!r}")
    return milliseconds, answer


@contextmanager
def server(space: Workspace, command: str) -> Iterator[tuple[int, float]]:
    """Yields its process id, and the milliseconds from its start to its first answer."""
    start = time.perf_counter()
    argv = [RATCHET, command, "--port", str(PORT)]
    with subprocess.Popen(argv, cwd=space.root, env=space.env, stdout=subprocess.DEVNULL) as child:
        try:
            while child.poll() is None:
                try:
                    call("GET", "/health")
                    break
                except ConnectionRefusedError:
                    time.sleep(0.0005)
            yield child.pid, (time.perf_counter() - start) * 1000
        finally:
            child.terminate()


def fill(space: Workspace, size: Size) -> None:
    unproven = (f"- [ ] Notes {n}\n  - id: notes{n}\n" for n in range(PRESSES))
    tasks = [f"- [ ] Task {n}\n  - id: t{n}\n  - check: `test -f t{n}.txt`\n" for n in range(TASKS)]
    space.write("TODO.md", "".join([tasks[0], *unproven, *tasks[1:]]))
    space.write("suite.csv", "input,expected\ngrass,green\nsnow,white\n")
    space.write("ratchet.toml", SETTINGS)
    space.commit_all()
    database = space.root / ".git/ratchet/ratchet.db"
    database.parent.mkdir()
    shutil.copy(SEED, database)
    space.run([RATCHET, "work", "--max-iterations", str(1 + PRESSES)], codes=(3,))
    words = [f"word{n % 997} word{n % 1009} case{n}" for n in range(size.lessons)]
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
    with closing(sqlite3.connect(database)) as store, store:
        add_history(store, size)


def add_history(store: sqlite3.Connection, size: Size) -> None:
    now = int(time.time() * 1000)
    rows = ((now, f"old{n % 5000}", f"Entry {n}", '{"type": "remark"}') for n in range(size.events))
    store.executemany("INSERT INTO journal VALUES (NULL, ?, 'work', 'remark', ?, NULL, ?, ?)", rows)
    scores = ((now, n % 10) for n in range(size.events))
    store.executemany("INSERT INTO scores VALUES (NULL, ?, 'given', 'task', ?)", scores)
    changed_columns = {
        "attempts": {"id": "NULL", "task": "'old' || :n"},
        "learn_cycles": {"id": "NULL"},
        "eval_runs": {"id": "NULL", "results": f"iif(:n < {size.history - 100}, NULL, results)"},
        "failures": {"fingerprint": "'old' || :n", "state": "'open'"},
        "fixes": {"number": "NULL", "result": "'rejected'"},
    }
    for table, changed in changed_columns.items():
        columns = [changed.get(name, name) for _, name, *_ in store.execute(f"PRAGMA table_info({table})")]
        copy = f"INSERT INTO {table} SELECT {', '.join(columns)} FROM {table} WHERE rowid = 1"
        store.executemany(copy, ({"n": n} for n in range(size.history)))


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def starting(space: Workspace) -> dict[str, str]:
    starts = []
    for _ in range(5):
        with server(space, "serve") as (_, milliseconds):
            starts.append(milliseconds)
    with server(space, "serve") as (pid, _):
        time.sleep(3)
        idle = resident_mb(pid)
    return {"Start to first answer": f"{statistics.median(starts):.0f} ms", "Idle memory": f"{idle:.1f} MB"}


def pressing(space: Workspace) -> dict[str, str]:
    times = defaultdict(list)

    def press(method: str, route: str, name: str = "", body: object = None) -> dict[str, Any]:
        milliseconds, answer = call(method, route.replace("ID", name), body)
        times[f"`{method} {route}`"].append(milliseconds)
        value = json.loads(answer)
        return value if isinstance(value, dict) else {}

    with server(space, "serve"):
        for n in range(PRESSES):
            for verb in ("approve", "undo", "retry", "skip"):
                press("POST", f"/api/tasks/ID/{verb}", f"notes{n}")
            press("POST", "/api/scores", body={"value": 8})
            lesson = press("POST", "/lessons", body={"issue": "The tide table is stale", "fix": "Fetch it"})
            press("DELETE", "/lessons/ID", lesson["id"])
            instinct = press("POST", "/instincts", body={"pattern": "Prefer metric units"})
            press("DELETE", "/instincts/ID", instinct["id"])
            for route in ("/instincts/prune", "/instincts/evolve", "/eval", "/autonomous/run-cycle"):
                press("POST", route)
            for verb in ("start", "stop"):
                press("POST", f"/api/loops/learn/{verb}")
    return {route: f"{statistics.median(ms):.1f}" for route, ms in times.items()}


def loading(space: Workspace) -> dict[str, str]:
    script = Path(__file__).with_name("page_loads.cjs")
    addresses = [f"http://127.0.0.1:{PORT}{page}" for page in PAGES]
    argv = ["node", str(script), shutil.which("chromium") or "chromium", *addresses]
    with server(space, "serve"):
        medians = json.loads(space.run(argv, env={"NODE_PATH": str(TOOLS / "browser/node_modules")}).stdout)
    return {f"`{page}`": f"{ms:.0f}" for page, ms in zip(PAGES, medians, strict=True)}


def reading(space: Workspace) -> dict[str, str]:
    with server(space, "run"), socket.create_connection(("127.0.0.1", PORT)) as stalled:
        stalled.sendall(b"GET /api/events?after=0 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        time.sleep(2)
        times = {path: sorted(call("GET", path)[0] for _ in range(READS)) for path in PAGES + ROUTES}
    return {
        f"`{path}`": f"{ms[READS // 2]:.1f} / {ms[READS * 95 // 100 - 1]:.1f}" for path, ms in times.items()
    }


def main() -> None:
    measures = {
        "The server": starting,
        "Requests that change something: median ms": pressing,
        "Pages in Chromium: median ms until loaded": loading,
        "Reads while work and learn run and one event client stalls: median / 95th percentile, ms": reading,
    }
    columns = defaultdict(list)
    for name, size in SIZES.items():
        print(f"{name}: {size}")
        with workspace() as space:
            fill(space, size)
            for title, measure in measures.items():
                columns[title].append(measure(space))
    for title, (small, large) in columns.items():
        print_table(title, ["", *SIZES], [[row, small[row], large[row]] for row in small])


if __name__ == "__main__":
    main()
