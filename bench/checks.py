#!/usr/bin/env python3
"""The time that the checks add to a submit: bench/checks.py [BINARY WITHOUT THE CHECKS]

Each job goes through `ferro explain`, which runs the checks and starts nothing. The baseline is a
job that gives the checks nothing to read, or the same job on the binary named.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path

import harness

VERSION = "4.2.1"
RUNS = 15
SOURCE = """package demo;
public class Job { public static void main(String[] words) {
  org.slf4j.LoggerFactory.getLogger("job").info("" + new org.apache.hadoop.fs.Path(words[0]));
  org.apache.spark.sql.SparkSession.builder().getOrCreate().range(1).rdd().count();
} }"""
SETTINGS = [
    "--conf=spark.sql.shuffle.partitions=400",
    "--conf=spark.network.timeout=300s",
    "--conf=spark.hadoop.fs.s3a.path.style.access=true",
    "--conf=spark.acme.day=2026-01-01",
]


def write_inputs(work: Path) -> None:
    (work / "Job.java").write_text(SOURCE)
    jars = harness.spark_home(VERSION) / "jars/*"
    javac: harness.Command = ["javac", "-proc:none", "--release", "17", "-cp", jars, "-d", "."]
    subprocess.run([*javac, "Job.java"], cwd=work, check=True)
    # As many classes to the megabyte as a bundle of cloud libraries has, and the job's own last.
    filler = os.urandom(1800)
    for name, count in [("thin.jar", 0), ("fat.jar", 250_000)]:
        with zipfile.ZipFile(work / name, "w") as jar:
            for n in range(count):
                jar.writestr(f"com/vendor/services/s{n // 40}/model/Request{n}.class", filler)
            jar.write(work / "demo/Job.class", "demo/Job.class")
    (work / "job.py").touch()
    with tarfile.open(work / "env.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(harness.spark_home(VERSION) / "sql", "lib")


def milliseconds(command: harness.Command, work: Path, first: bool) -> float:
    env = harness.environment(VERSION, work)
    times = []
    for _ in range(RUNS):
        if first:
            shutil.rmtree(work / "cache/facts-v2", ignore_errors=True)
        start = time.perf_counter()
        subprocess.run(command, env=env, cwd=work, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        write_inputs(work)
        size = (work / "fat.jar").stat().st_size // 10**6
        python = ["--master=spark://127.0.0.1:1", "--archives=env.tar.gz", "job.py"]
        jobs = [
            ("A thin jar", ["--class=demo.Job", "thin.jar"], False),
            ("The same, on a first run", ["--class=demo.Job", "thin.jar"], True),
            (f"A {size} MB jar of 250,000 classes", ["--class=demo.Job", "fat.jar"], False),
            ("A Python job", ["job.py"], False),
            ("The same, with a packed environment", python, False),
        ]
        rows = []
        for name, words, first in jobs:
            explain = ["explain", *SETTINGS, *words]
            empty: harness.Command = [harness.ferro(), "explain", "--class=A", "spark-internal"]
            before = milliseconds([sys.argv[1], *explain] if sys.argv[1:] else empty, work, False)
            after = milliseconds([harness.ferro(), *explain], work, first)
            rows.append([name, f"{before:.1f} ms", f"{after:.1f} ms", f"{after - before:.1f} ms"])
        harness.print_table(["Job", "Baseline", "With checks", "Added"], rows)


if __name__ == "__main__":
    main()
