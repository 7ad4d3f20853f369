"""Reading mixed logs: ratchet on all of them, Drain3 on their start. Then the evolve loop, idle.

The logs are generated: five line formats, about 3% failure lines, and stack traces of five runtimes.
Usage: logs.py [MEGABYTES]
"""

import json
import random
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from harness import RATCHET, TOOLS, Workspace, print_table, workspace

DISTINCT_MB = 20
PEER_LINES = 200_000
CYCLES = 31_000

ORDINARY = [
    "served {word}/{n} in {ms} ms for user {id}",
    "cache hit for key {word}:{id}",
    "job {id} finished with 0 errors after {ms} ms",
    "connected to db-{n}.internal:5432 pool={n} timeout=30",
    "model call done tokens_in={ms} tokens_out={n} request={id}",
    "scheduled {word} refresh in {n} s",
    "wrote {ms} bytes to /var/data/{word}/{id}.bin",
    "session {id} opened from 10.0.{n}.7",
]
FAILURES = [
    "cannot save order {id}: constraint violated",
    "request {id} timed out after {ms} ms",
    "provider said rate limit exceeded for key {n}",
    "model gave an empty response for task {id}",
    "slow query took {ms} ms",
]
TRACES = [
    'Traceback (most recent call last):\n  File "/srv/app/main.py", line {n}, in run\n    handle(job)\n'
    "  File \"/srv/app/jobs.py\", line 40, in handle\n    return table[job.key]\nKeyError: '{id}'",
    "TypeError: Cannot read properties of undefined (reading 'id')\n    at render (/srv/web/page.js:{n}:9)\n"
    "    at process.processTicksAndRejections (node:internal/process/task_queues:95:5)",
    "thread 'worker-{n}' panicked at src/queue.rs:88:21:\n"
    "index out of bounds: the len is {n} but the index is {ms}",
    "panic: runtime error: invalid memory address or nil pointer dereference\n\ngoroutine {n} [running]:\n"
    "main.(*Store).Get(0x0, {{0x{id}, 0x3}})\n\t/srv/store/store.go:51 +0x1d\n"
    "main.main()\n\t/srv/store/main.go:9 +0x2a",
    "java.lang.IllegalStateException: cart {n} is closed\n\tat com.shop.Cart.add(Cart.java:31)\n"
    "\tat com.shop.Api.post(Api.java:{n})\n\tat java.base/java.lang.Thread.run(Thread.java:840)",
]
# The reader passes over the first of each pair by its form. The second makes it parse the line.
MENTIONS = [("0 errors", "no error"), ("timeout=30", "timeout 30")]
WORDS = ["orders", "users", "search", "billing", "reports", "inventory"]

PEER = """
import sys, time
from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig
miner = TemplateMiner(config=TemplateMinerConfig())
start = time.process_time()
for line in open(sys.argv[1]):
    miner.add_log_message(line)
print(time.process_time() - start)
"""


def record(rng: random.Random, planted: Counter[str]) -> str:
    values = {"n": rng.randrange(1, 250), "ms": rng.randrange(9000), "id": f"{rng.getrandbits(48):012x}"}
    time = f"2026-03-{rng.randrange(1, 29):02}T{rng.randrange(24):02}:{rng.randrange(60):02}:07.512Z"
    word, chance = rng.choice(WORDS), rng.random()
    template = rng.choice(TRACES if chance < 0.003 else FAILURES if chance < 0.02 else ORDINARY)
    message = template.format(word=word, **values)
    if chance < 0.02:
        planted[template] += 1
    if chance < 0.003:
        return f"{time} INFO starting {word}\n" * 2 + message
    level = "ERROR" if chance < 0.02 else "INFO"
    formats = [
        f"{time} {level} {message}",
        json.dumps({"time": time, "level": level.lower(), "pid": 412, "logger": word, "msg": message}),
        f"Mar  3 10:15:42 pi {word}[412]: {level} {message}",
        f'time={time} level={level.lower()} msg="{message}" service={word}',
        f'10.0.{values["n"]}.9 - - [03/Mar/2026:10:15:42 +0000] "GET /{word}/{values["id"]} HTTP/1.1" 200 8',
    ]
    return rng.choice(formats[:4] if level == "ERROR" else formats)


def generate(
    log: Path, megabytes: int, mentions: Sequence[tuple[str, str]] = ()
) -> tuple[list[str], int, list[int]]:
    """Repeats one block. Gives its lines, the repeats and the count of each planted failure."""
    rng, planted, records, size = random.Random(6), Counter[str](), [], 0
    while size < DISTINCT_MB * 10**6:
        records.append(record(rng, planted) + "\n")
        size += len(records[-1])
    block, repeats = "".join(records), max(1, megabytes // DISTINCT_MB)
    for passed_over, parsed in mentions:
        block = block.replace(passed_over, parsed)
    with log.open("w") as file:
        file.writelines([block] * repeats)
    return block.splitlines(keepends=True), repeats, sorted(count * repeats for count in planted.values())


def read(space: Workspace, log: Path, planted: list[int]) -> tuple[float, float]:
    """Ratchet's CPU seconds and peak megabytes."""
    run, peak = space.run_with_peak_mb([RATCHET, "evolve", "failures", log, "--json"])
    found = sorted(group["count"] for group in json.loads(run.stdout))
    if found != planted:
        raise RuntimeError(f"found groups of {found}, but planted {planted}")
    return run.cpu_seconds, peak


def main() -> None:
    with workspace() as space:
        log, megabytes = space.root / "mixed.log", int(sys.argv[1]) if sys.argv[1:] else 1000
        results = []
        for name, mentions in [("ratchet", []), ("ratchet, parsing a fifth of the healthy lines", MENTIONS)]:
            lines, repeats, planted = generate(log, megabytes, mentions)
            results.append((name, len(lines) * repeats, *read(space, log, planted)))
        sample = lines[:PEER_LINES]
        start = space.write("start.log", "".join(sample))
        peer, peer_mb = space.run_with_peak_mb([TOOLS / "drain3/bin/python", "-c", PEER, start])
        results.append(("Drain3", len(sample), float(peer.stdout), peer_mb))
        peer_rate = len(sample) / float(peer.stdout)
        print_table(
            f"Reading {log.stat().st_size / 1e6:,.0f} MB of mixed logs ({len(planted)} groups, exact counts)",
            ["", "Lines", "Lines a CPU second", "Times Drain3", "Peak MB"],
            [
                [name, f"{count:,}", f"{count / cpu:,.0f}", f"{count / cpu / peer_rate:.0f}", f"{mb:.0f}"]
                for name, count, cpu, mb in results
            ],
        )

        log.write_bytes(b"ERROR " + random.Random(6).randbytes(10**8).translate(None, b"\r\n"))
        run, peak = space.run_with_peak_mb([RATCHET, "evolve", "failures", log])
        rows = [["One 100 MB line of junk", f"{run.cpu_seconds:.2f}", f"{peak:.0f}"]]
        log.write_text("INFO all is well\n")
        space.write("ratchet.toml", '[evolve]\nlogs = ["mixed.log"]\n')
        space.commit_all()
        for cycles in (CYCLES // 10, CYCLES):
            run, peak = space.run_with_peak_mb([RATCHET, "evolve", "--cycles", str(cycles)])
            rows.append([f"{cycles:,} idle cycles", f"{run.cpu_seconds:.2f}", f"{peak:.0f}"])
        print_table("Bad input, and the idle loop", ["", "CPU seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
