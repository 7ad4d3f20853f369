"""How often a slow full check runs for 20 tasks, when a quick one gates each attempt."""

import json

from harness import RATCHET, print_table, workspace

TASKS = 20
FULL_CHECK_SECONDS = 3
AGENT = 'sleep 0.2; echo done > "$RATCHET_TASK_ID.txt"'


def measure(jobs: int, bad: int | None, names_file: bool) -> list[object]:
    with workspace() as space:
        tally = space.write(space.scratch / "tally/runs", "")
        verdict = f"! ls t{bad}.txt" if names_file else f"test ! -e t{bad}.txt"
        check = f"echo >> {tally}; sleep {FULL_CHECK_SECONDS}; {verdict}"
        space.write(
            "ratchet.toml",
            f"check = {json.dumps(check)}\nquick_check = 'true'\n[sandbox]\nwrite = ['{tally.parent}']\n",
        )
        tasks = (f"- [ ] Task {n}\n  - id: t{n}\n  - check: `test -f t{n}.txt`\n" for n in range(TASKS))
        space.write("TODO.md", "".join(tasks))
        space.commit_all()
        flags = ["--json", "-j", str(jobs), "--max-attempts", "1", "--agent-cmd", AGENT]
        run = space.run([RATCHET, "work", *flags], codes=(0, 1))
        summary = json.loads(run.stdout)
        parked = ", ".join(task["id"] for task in summary["needs_person"]) or "none"
        runs = tally.read_text().count("\n")
        told = "its file" if names_file else "nothing"
        return [jobs, "none" if bad is None else f"t{bad}", told, summary["landed"], parked, runs]


def main() -> None:
    rows = [measure(jobs, None, False) for jobs in (1, 4)]
    rows += [measure(4, bad, names_file) for names_file in (True, False) for bad in (2, 13)]
    header = ["Workers", "Bad change", "A failure names", "Landed", "Parked", "Runs, with the baseline"]
    print_table(f"{TASKS} tasks and a full check of {FULL_CHECK_SECONDS} s", header, rows)


if __name__ == "__main__":
    main()
