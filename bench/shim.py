#!/usr/bin/env python3
"""Times what a shim adds to a submit, and a plain PySpark program under stock and under a shim."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from harness import CACHE, PROJECT, Command, environment, ferro, print_table, run, spark_home

SESSION = """import time
from pyspark.sql import SparkSession
start = time.perf_counter()
SparkSession.builder.getOrCreate()
print("READY", time.perf_counter() - start)
"""


def overhead(shim: Path, env: Mapping[str, str], runs: int) -> None:
    """`--version` finds Spark and Java as a submit does, and starts nothing."""
    direct, shimmed = [], []
    for _ in range(runs):
        direct.append(run([ferro(), "submit", "--version"], env).seconds)
        script: Command = [shim / "bin/spark-submit", "--version"]
        shimmed.append(run(script, {**env, "SPARK_HOME": str(shim)}).seconds)
    a, b = (statistics.median(times) * 1000 for times in (direct, shimmed))
    print_table(
        ["ferro submit --version", "Through the shim", "Added"],
        [[f"{a:.1f} ms", f"{b:.1f} ms", f"{b - a:.1f} ms"]],
    )


def gateway(home: Path, shim: Path, env: Mapping[str, str], runs: int) -> None:
    # As after `pip install pyspark`, which also compiles it.
    path = [home.parent, *home.glob("python/lib/py4j*.zip")]
    env = {**env, "PYTHONPATH": os.pathsep.join(map(str, path))}
    env |= {"PYTHONPYCACHEPREFIX": str(shim.parent / "bytecode")}
    run([sys.executable, "-c", "import pyspark.sql"], env)

    def session(spark: Path) -> float:
        output = run([sys.executable, "-c", SESSION], {**env, "SPARK_HOME": str(spark)}).output
        return float(output.split("READY")[1].split()[0])

    def whole(spark: Path) -> float:
        program: Command = [sys.executable, PROJECT / "examples/pi.py"]
        return run(program, {**env, "SPARK_HOME": str(spark)}, shim.parent).seconds

    rows = []
    for name, measure in {"`getOrCreate()`": session, "`python examples/pi.py`": whole}.items():
        pairs = [(measure(home), measure(shim)) for _ in range(runs)]
        a, b = map(statistics.median, zip(*pairs, strict=True))
        rows.append([name, f"{a:.2f} s", f"{b:.2f} s", f"{a / b:.2f}x"])
    print_table(["", "Stock", "Through the shim", "Ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark", default="4.2.1")
    parser.add_argument(
        "--runs", type=int, default=3, help="of PySpark; 50 times as many of the shim"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        env = environment(options.spark, Path(work)) | {"FERRO_CACHE_DIR": str(CACHE)}
        shim = Path(work) / "shim"
        run([ferro(), "shim", shim], env)
        overhead(shim, env, 50 * options.runs)
        subprocess.run([ferro(), "cache", "warm"], env=env, check=True)
        gateway(spark_home(options.spark), shim, env, options.runs)


if __name__ == "__main__":
    main()
