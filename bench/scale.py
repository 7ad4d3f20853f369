"""Each input at its usual size, at ten times that, and past its limit."""

import importlib
import statistics
from pathlib import Path

from harness import RATCHET, print_table, workspace
from inputs import Case

# A refusal must come within this much address space and CPU time.
CAP = ["prlimit", f"--as={2 << 30}", "--cpu=10"]
RUNS = 3


def cost(case: Case, size: int) -> tuple[float, float]:
    """The median CPU milliseconds and peak megabytes, each run in a new project."""
    samples = []
    for _ in range(RUNS):
        with workspace() as space:
            run, peak = space.run_with_peak_mb([RATCHET, *case.prepare(space, size)], codes=case.codes)
        samples.append((run.cpu_seconds * 1000, peak))
    return statistics.median(ms for ms, _ in samples), statistics.median(mb for _, mb in samples)


def refusal(case: Case) -> str:
    if case.past_limit is None:
        return "no limit"
    size, words = case.past_limit
    with workspace() as space:
        run, peak = space.run_with_peak_mb([*CAP, RATCHET, *case.prepare(space, size)], codes=range(1, 100))
    if words not in run.stdout + run.stderr:
        raise RuntimeError(f"{case.name} was not refused with {words!r}: {run.stderr[-500:]}")
    return f"{run.cpu_seconds * 1000:.0f} ms, {peak:.0f} MB"


def main() -> None:
    rows = []
    for file in sorted(Path(__file__).parent.glob("inputs_*.py")):
        for case in importlib.import_module(file.stem).cases():
            (ms, mb), (ms_10, mb_10) = cost(case, case.usual), cost(case, case.usual * 10)
            sized = f"{case.name}, {case.usual:,} {case.unit}"
            rows.append(
                [sized, f"{ms:.0f} ms, {mb:.0f} MB", f"{ms_10:.0f} ms, {mb_10:.0f} MB", refusal(case)]
            )
    print_table(
        "CPU time and peak memory", ["Input", "That size", "Ten times", "Refusal past the limit"], rows
    )


if __name__ == "__main__":
    main()
