"""`ratchet eval` beside promptfoo on one suite against a mock model, and recall from a large memory."""

import asyncio
import itertools
import json
import random
import statistics
import threading
from collections.abc import Callable
from typing import Any

from harness import RATCHET, TOOLS, Workspace, print_table, workspace

CASES, AT_ONCE, INSTINCTS = 1000, 4, 100_000
PROMPTFOO = [f"{TOOLS}/promptfoo/node_modules/.bin/promptfoo"]

# Each makes an assertion for the case whose answer is {"id": N, "word": "Item N"}. Some hold and some do not.
ASSERTIONS: list[Callable[[int], dict[str, Any]]] = [
    lambda n: {"type": "equals", "value": {"word": f"Item {n}", "id": n - n % 2}},
    lambda n: {"type": "contains", "value": f"Item {n - n % 3}"},
    lambda n: {"type": "icontains-any", "value": "item 1, item 3"},
    lambda n: {"type": "not-contains-all", "value": ["Item", "7"]},
    lambda n: {"type": "starts-with", "value": '{"id": 2'},
    lambda n: {"type": "regex", "value": r"\b\d{2}[0-4]\b"},
    lambda n: {"type": "is-json", "value": {"properties": {"id": {"maximum": 500}}}},
    lambda n: {"type": "not-contains-json", "value": {"properties": {"id": {"multipleOf": 2}}}},
    lambda n: {"type": "levenshtein", "value": '{"id": 100, "word": "Item 100"}', "threshold": 4},
    lambda n: {"type": "icontains", "value": "ITEM {{n}}"},
    lambda n: {"type": "latency", "threshold": 60_000},
]


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Speaks just enough of the OpenAI protocol, streamed or not, to cost little beside its clients."""
    try:
        while head := (await reader.readuntil(b"\r\n\r\n")).lower():
            length = int(head.split(b"content-length:")[1].split(b"\r")[0])
            request = json.loads(await reader.readexactly(length))
            number = int(request["messages"][-1]["content"].split()[-1])
            message = {"role": "assistant", "content": json.dumps({"id": number, "word": f"Item {number}"})}
            streamed = request.get("stream", False)
            choice = {"index": 0, "delta" if streamed else "message": message, "finish_reason": "stop"}
            usage = {"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18}
            body = json.dumps({"id": "1", "model": "mock", "choices": [choice], "usage": usage})
            body = f"data: {body}\n\ndata: [DONE]\n\n" if streamed else body
            kind = "text/event-stream" if streamed else "application/json"
            headers = f"content-type: {kind}\r\ncontent-length: {len(body)}"
            writer.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}".encode())
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


def start_mock() -> str:
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"


def compare_evals(space: Workspace) -> None:
    url = start_mock()
    tests = [{"vars": {"n": n}, "assert": [ASSERTIONS[n % len(ASSERTIONS)](n)]} for n in range(CASES)]
    provider = {"id": "openai:chat:mock", "config": {"apiBaseUrl": url, "apiKey": "none"}}
    space.write(
        "suite.json", json.dumps({"prompts": ["Look up {{n}}"], "providers": [provider], "tests": tests})
    )
    space.write("ratchet.toml", f'[models.main]\nprovider = "openai"\nmodel = "mock"\nbase_url = "{url}"\n')
    space.env |= {f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING")}
    jobs = ["-j", str(AT_ONCE)]
    ours, our_mb = space.run_with_peak_mb([RATCHET, "eval", "suite.json", "--json", *jobs], codes=(1,))
    flags = ["-c", "suite.json", "--no-cache", "--no-table", "--no-progress-bar", *jobs]
    peer = [*map(str, PROMPTFOO), "eval", *flags]
    theirs, their_mb = space.run_with_peak_mb(peer, codes=(100,))

    # Writing its verdicts would slow promptfoo, so they come from its store afterwards.
    space.run([*PROMPTFOO, "export", "eval", "latest", "-o", "verdicts.json"])
    exported = json.loads((space.root / "verdicts.json").read_text())["results"]["results"]
    their_verdicts = [row["success"] for row in sorted(exported, key=lambda row: row["testIdx"])]
    our_verdicts = [row["outcome"] == "passed" for row in json.loads(ours.stdout)["results"]]
    differing = [n for n, (a, b) in enumerate(zip(our_verdicts, their_verdicts, strict=True)) if a != b]
    if differing:
        raise RuntimeError(f"the verdicts differ on {[tests[n] for n in differing[:5]]}")

    def row(name: str, mine: float, peers: float) -> list[str]:
        return [name, f"{mine:.2f}", f"{peers:.2f}", f"{peers / mine:.1f}x"]

    rows = [
        row("Seconds", ours.seconds, theirs.seconds),
        row("CPU seconds", ours.cpu_seconds, theirs.cpu_seconds),
        row("Peak MB", our_mb, their_mb),
        ["Cases passed", str(sum(our_verdicts)), str(sum(their_verdicts)), "same verdicts"],
    ]
    print_table(
        f"{CASES:,} cases against a mock, {AT_ONCE} at once", ["", "ratchet", "promptfoo", "Ratio"], rows
    )


def time_recall(space: Workspace) -> None:
    """Words follow Zipf's law, as in real text, so that each query holds some that most instincts have."""
    rng = random.Random(1)
    vocabulary = [f"w{rank}" for rank in range(20_000)]
    weights = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(vocabulary))))

    def sentence(words: int) -> str:
        return " ".join(rng.choices(vocabulary, cum_weights=weights, k=words))

    instincts = [{"pattern": sentence(12), "trigger": sentence(8)} for _ in range(INSTINCTS)]
    space.write("memory.json", json.dumps({"instincts": instincts}))
    imported = space.run([RATCHET, "instincts", "import", "memory.json"])
    rows = []
    for length, padding in (("12 words", 0), ("100 words", 88)):
        wanted = [instinct["pattern"] for instinct in rng.sample(instincts, 30)]
        runs = [
            space.run([RATCHET, "instincts", "recall", f"{it} {sentence(padding)}", "--json"])
            for it in wanted
        ]
        recalled = [[instinct["pattern"] for instinct in json.loads(run.stdout)] for run in runs]
        found = sum(pattern in patterns for pattern, patterns in zip(wanted, recalled, strict=True))
        wall, cpu = (
            statistics.median(times) for times in ([r.seconds for r in runs], [r.cpu_seconds for r in runs])
        )
        rows.append([length, f"{wall * 1000:.1f}", f"{cpu * 1000:.1f}", f"{found} of {len(wanted)}"])
    title = f"Recall from {INSTINCTS:,} instincts, in a fresh process (imported in {imported.seconds:.1f} s)"
    print_table(title, ["Query", "Median ms", "Median CPU ms", "Found the instinct that it quotes"], rows)


def main() -> None:
    for measure in (compare_evals, time_recall):
        with workspace() as space:
            measure(space)


if __name__ == "__main__":
    main()
