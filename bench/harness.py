"""What the benchmarks share: an isolated place to run, a stopwatch and a table."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
RATCHET = os.environ.get("RATCHET_BIN", str(REPOSITORY / "target/release/ratchet"))
TOOLS = Path(os.environ.get("RATCHET_TOOLS", Path.home() / ".cache/ratchet-tools"))


@dataclass(frozen=True)
class Run:
    """One finished command. CPU time includes the children that it waited for."""

    seconds: float
    cpu_seconds: float
    code: int
    stdout: str
    stderr: str


@dataclass
class Workspace:
    """A project folder with a home of its own, and a `bin` that is first on PATH."""

    scratch: Path
    env: dict[str, str] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        return self.scratch / "project"

    def write(self, path: str | Path, text: str, *, executable: bool = False) -> Path:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        if executable:
            file.chmod(0o755)
        return file

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        codes: Sequence[int] = (0,),
    ) -> Run:
        """Runs a command, which must exit with one of `codes`."""
        with (
            tempfile.TemporaryFile("w+") as given,
            tempfile.TemporaryFile("w+", errors="replace") as out,
            tempfile.TemporaryFile("w+", errors="replace") as err,
        ):
            given.write(stdin)
            given.seek(0)
            start = time.perf_counter()
            child = subprocess.Popen(
                argv, cwd=self.root, env={**self.env, **(env or {})}, stdin=given, stdout=out, stderr=err
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            run = Run(seconds, usage.ru_utime + usage.ru_stime, child.returncode, out.read(), err.read())
        if run.code not in codes:
            raise RuntimeError(f"{argv} exited {run.code}\n{run.stdout[-2000:]}\n{run.stderr[-2000:]}")
        return run

    def run_with_peak_mb(
        self, argv: Sequence[str | Path], *, stdin: str = "", codes: Sequence[int] = (0,)
    ) -> tuple[Run, float]:
        """Also gives the largest process's peak memory, by GNU time: our own would count this script's."""
        report = self.scratch / "peak-kb"
        run = self.run(["time", "--format=%M", f"--output={report}", *argv], stdin=stdin, codes=codes)
        return run, int(report.read_text().split()[-1]) / 1024

    def median_ms(self, argv: Sequence[str | Path], *, stdin: str = "", runs: int = 9) -> float:
        """The median time of a command, after one run to warm up."""
        times = [self.run(argv, stdin=stdin).seconds for _ in range(runs + 1)]
        return statistics.median(times[1:]) * 1000

    def commit_all(self) -> None:
        for args in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--allow-empty", "-m", "Start"]):
            self.run(["git", *args])


@contextmanager
def workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="ratchet-bench-") as temp:
        scratch = Path(temp).resolve()
        for folder in ("project", "home", "bin"):
            (scratch / folder).mkdir()
        (scratch / "home/.gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n"
        )
        env = {
            "HOME": str(scratch / "home"),
            "PATH": f"{scratch / 'bin'}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            "DISABLE_TELEMETRY": "1",
        }
        yield Workspace(scratch, env)


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)
