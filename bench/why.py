#!/usr/bin/env python3
"""Times `ferro why FILE` on large logs, beside grep. Usage: why.py [MEGABYTES]"""

import random
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import harness

RECORDED = harness.PROJECT / "crates/ferro/tests/cli/why/logs"
ENDING = "yarn-executor-physical.log"
ANSWER = "an executor for going over its physical memory"
RUNS = 3


def chatter() -> str:
    """A busy driver at Spark's default level."""
    lines = []
    for task in range(5000):
        start, where = "27/01/02 05:00:00 INFO", f"task {task}.0 in stage 3.0 (TID {task})"
        node, size = f"node-{random.randrange(99)}.example", random.randrange(9999)
        lines += [
            (
                f"{start} TaskSetManager: Starting {where} ({node}, executor 7, partition {task}, "
                f"PROCESS_LOCAL, {size} bytes)"
            ),
            (
                f"{start} BlockManagerInfo: Added rdd_9_{task} in memory on {node}:40211 "
                f"(size: {size}.1 KiB, free: 4.1 GiB)"
            ),
            f"{start} TaskSetManager: Finished {where} in {size} ms on {node} (executor 7)",
        ]
    return "\n".join(lines) + "\n"


def failures() -> str:
    """Nothing but failures, with few frames between them: the most work for each byte."""
    logs = sorted(RECORDED.glob("*.log"))
    return "".join(log.read_text() for log in logs if not log.name.startswith(("kube", "yarn")))


def rows() -> str:
    """What a job prints with `show`."""
    cells = ([f"{random.getrandbits(40):12x}" for _ in range(4)] for _ in range(20000))
    return "".join(f"|{'|'.join(row)}|\n" for row in cells)


def one_line() -> str:
    return rows().replace("\n", "")


def write_log(log: Path, text: str, megabytes: int) -> None:
    """`text` over and over, and then a failure."""
    piece = text.encode()
    with log.open("wb") as file:
        while file.tell() < megabytes * 10**6:
            file.write(piece)
        file.write(b"\n" + (RECORDED / ENDING).read_bytes())


def main() -> None:
    megabytes = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    kinds: list[tuple[str, Callable[[], str], int]] = [
        ("One failed job", str, 0),
        ("A driver's INFO lines", chatter, megabytes // 10),
        ("A driver's INFO lines", chatter, megabytes),
        ("Only stack traces", failures, megabytes),
        ("Printed rows", rows, megabytes),
        ("One line", one_line, megabytes),
    ]
    random.seed(1)
    table = []
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "big.log")
        env = {"PATH": "/usr/bin:/bin", "FERRO_CACHE_DIR": folder, "LC_ALL": "C"}
        why: harness.Command = [harness.ferro(), "why", log]
        grep: harness.Command = [shutil.which("grep") or "grep", "-cE", "ERROR|Exception", log]
        for name, make, size in kinds:
            write_log(log, make(), size)
            ours = harness.median([harness.run(why, env) for _ in range(RUNS)])
            theirs = harness.run(grep, env)
            if make is not failures and ANSWER not in ours.output:
                raise SystemExit(f"wrong answer:\n{ours.output}")
            mb = log.stat().st_size / 1e6
            speeds = [f"{mb / run.seconds:.0f}" for run in (ours, theirs)]
            times = [f"{ours.seconds:.3f}", speeds[0], f"{ours.peak_mib:.0f}"]
            table.append([name, f"{mb:.2f}", *times, speeds[1]])
    harness.print_table(["Log", "MB", "Seconds", "MB/s", "Peak MiB", "grep, MB/s"], table)


if __name__ == "__main__":
    main()
