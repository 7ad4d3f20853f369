"""Logs. None is refused for its size: past each limit of the reader, the excess is dropped."""

from collections.abc import Callable, Sequence

from harness import Workspace
from inputs import Case


def log_of(text: Callable[[int], str]) -> Callable[[Workspace, int], Sequence[str]]:
    def prepare(space: Workspace, size: int) -> Sequence[str]:
        space.write("app.log", text(size))
        return ["evolve", "failures", "app.log"]

    return prepare


def served(lines: int) -> str:
    levels = ["ERROR", *["INFO"] * 49]
    return "".join(
        f"2026-03-01T10:00:00Z {levels[n % 50]} order {n} took {n % 900} ms\n" for n in range(lines)
    )


def distinct(lines: int) -> str:
    letters = str.maketrans("0123456789", "ghijklmnop")
    return "".join(f"ERROR {str(n).translate(letters)} broke\n" for n in range(lines))


def deep_trace(frames: int) -> str:
    frame = '  File "app.py", line 2, in walk\n    walk(node)\n'
    return f"Traceback (most recent call last):\n{frame * frames}RecursionError: too deep\n"


def nested(levels: int) -> str:
    return '{"level":"error","msg":"it broke","body":' + "[" * levels + "]" * levels + "}\n"


def many_files(space: Workspace, files: int) -> Sequence[str]:
    for n in range(files):
        space.write(f"logs/{n}.log", f"INFO worker {n} is up\n")
    space.write("ratchet.toml", '[evolve]\nlogs = ["logs/*.log"]\n')
    space.write(".gitignore", "logs\n")
    space.commit_all()
    return ["evolve", "--cycles", "2"]


def cases() -> list[Case]:
    return [
        Case("A log", 100_000, "lines", log_of(served)),
        Case("A flood of errors", 10_000, "distinct messages", log_of(distinct)),
        Case("One log line", 1_000_000, "bytes", log_of(lambda size: "ERROR " + "x" * size)),
        Case("A stack trace", 1000, "frames", log_of(deep_trace)),
        Case("A JSON log line", 100, "levels", log_of(nested)),
        Case("Log files", 300, "files", many_files),
    ]
