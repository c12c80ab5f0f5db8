#!/usr/bin/env python3
"""Times `ferro history` on a large event log, beside the History Server's first load of it.

The log is that of a real SQL job, with its queries repeated under new ids. It is timed plain, and
compressed by Spark's own codec.
"""

import argparse
import contextlib
import json
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

import harness

VERSION = "4.2.1"
QUERY = """
SELECT key % 100, count(*), sum(total) FROM (
  SELECT id % 5000 AS key, sum(id) AS total FROM range(0, 200000, 1, 100) GROUP BY 1
) GROUP BY 1
"""
SETTINGS = {
    "spark.eventLog.enabled": "true",
    "spark.eventLog.compress": "false",
    "spark.eventLog.rolling.enabled": "false",
    "spark.sql.adaptive.coalescePartitions.enabled": "false",
    "spark.sql.catalogImplementation": "in-memory",
    "spark.sql.shuffle.partitions": "50",
    "spark.ui.enabled": "false",
}
IDS = re.compile(r'("(?:Task ID|Stage ID|Job ID|executionId|spark.sql.execution.id)":"?)(\d+)')
ID_LISTS = re.compile(r'("Stage IDs":\[)([\d,]+)')


def record(work: Path) -> Path:
    folder = work / "seed"
    folder.mkdir()
    script = work / "query.py"
    script.write_text(
        "from pyspark.sql import SparkSession\n"
        f"spark = SparkSession.builder.getOrCreate()\nspark.sql({QUERY!r}).collect()\nspark.stop()\n"
    )
    settings = SETTINGS | {"spark.eventLog.dir": str(folder)}
    flags = [word for pair in settings.items() for word in ("-c", "=".join(pair))]
    env = harness.environment(VERSION, work) | {"FERRO_TUNING": "no-build"}
    harness.run([harness.ferro(), "submit", *flags, script], env, work)
    return next(folder.glob("local-*"))


def repeat(seed: Path, log: Path, size: int) -> None:
    lines = seed.read_text().splitlines(keepends=True)
    start = next(at for at, line in enumerate(lines) if "SparkListenerApplicationStart" in line) + 1
    # Each id gets a place for the copy's number in front of it.
    body = IDS.sub(lambda found: f"{found[1]}\0{found[2]:0>4}", "".join(lines[start:-1]))
    body = ID_LISTS.sub(
        lambda found: found[1] + ",".join(f"\0{id:0>4}" for id in found[2].split(",")), body
    )
    log.parent.mkdir()
    with log.open("w") as out:
        out.writelines(lines[:start])
        for copy in range(1, size // len(body) + 2):
            out.write(body.replace("\0", str(copy)))
        out.write(lines[-1])


def compress(log: Path, codec: str) -> Path:
    packed = log.parent.with_name(codec) / f"{log.name}.{codec}"
    packed.parent.mkdir()
    jars, source = (
        harness.spark_home(VERSION) / "jars/*",
        harness.PROJECT / "bench/jobs/Compress.java",
    )
    subprocess.run(
        ["java", "-cp", str(jars), str(source), codec, str(log), str(packed)], check=True
    )
    return packed


def first_load(log: Path, work: Path) -> tuple[float, float, Any]:
    """Seconds for a server that is already up to answer, its peak MiB, and its executors."""
    port = harness.free_port()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path: str) -> Any:
        with opener.open(f"http://127.0.0.1:{port}/api/v1/applications{path}") as answer:
            return json.load(answer)

    env = harness.environment(VERSION, work) | {"SPARK_DAEMON_MEMORY": "4g"}
    serve: harness.Command = [harness.ferro(), "history", "--serve", "--port", str(port), log]
    with subprocess.Popen(serve, env=env, stderr=subprocess.DEVNULL) as server:
        try:
            applications: list[Any] = []
            deadline = time.monotonic() + 120
            while not applications:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit("the History Server did not start")
                time.sleep(0.2)
                # While it starts, the server answers with a line of text.
                with contextlib.suppress(OSError, ValueError):
                    applications = ask("")
            start = time.perf_counter()
            executors = ask(f"/{applications[0]['id']}/allexecutors")
            seconds = time.perf_counter() - start
            return seconds, harness.mib(server.pid, "VmHWM"), executors
        finally:
            server.kill()


def compare(label: str, log: Path, work: Path) -> list[str]:
    env = harness.environment(VERSION, work)
    history: harness.Command = [harness.ferro(), "history"]
    ours = harness.median([harness.run([*history, log], env) for _ in range(3)])
    report = json.loads(harness.run([*history, "--json", log], env).output)
    seconds, peak_mib, executors = first_load(log, work)
    for key in ("completedTasks", "totalDuration", "totalShuffleRead"):
        if report["executors"][0][key] != executors[0][key]:
            raise SystemExit(f"the two disagree on {key}")
    print(f"{label}: {len(report['stages'])} stages, {executors[0]['completedTasks']} tasks")
    return [
        f"{label}, {log.stat().st_size / 1e6:.0f} MB",
        f"{seconds:.2f} s, {peak_mib:.0f} MiB",
        f"{ours.seconds:.2f} s, {ours.peak_mib:.0f} MiB",
        f"{seconds / ours.seconds:.0f}x",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--seed", type=Path, help="a plain log to repeat, in place of the job's")
    codecs = ["zstd", "lz4", "snappy", "lzf"]
    parser.add_argument("--codecs", nargs="*", choices=codecs, default=["zstd"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        seed = options.seed or record(work)
        log = work / "logs" / seed.name
        repeat(seed, log, options.megabytes * 1_000_000)
        rows = [compare("Plain", log, work)]
        rows += [compare(codec, compress(log, codec), work) for codec in options.codecs]
        harness.print_table(
            ["Log", "History Server, first load", "`ferro history`", "Faster"], rows
        )
        env = harness.environment(VERSION, work)
        small = harness.median(
            [harness.run([harness.ferro(), "history", seed], env) for _ in range(3)]
        )
        print(
            f"{seed.stat().st_size / 1e6:.1f} MB: {small.seconds:.3f} s, {small.peak_mib:.0f} MiB"
        )


if __name__ == "__main__":
    main()
