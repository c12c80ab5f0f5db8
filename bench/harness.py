"""What the benchmarks share: the binary, the Sparks, timed cold processes and result tables."""

import os
import platform
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
# Shared with the tests, so that each Spark is installed once.
CACHE = Path(os.environ.get("FERRO_TEST_CACHE_DIR", PROJECT / "target/tmp/cache"))

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str


@cache
def ferro() -> Path:
    """The release binary, built now unless FERRO_BINARY names one."""
    if named := os.environ.get("FERRO_BINARY"):
        return Path(named).resolve()
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=PROJECT, check=True)
    return PROJECT / "target/release/ferro"


@cache
def spark_home(version: str) -> Path:
    env = os.environ | {"FERRO_CACHE_DIR": str(CACHE)}
    install: Command = [ferro(), "spark", "install", version]
    return Path(subprocess.check_output(install, env=env, text=True).strip())


def environment(version: str, work: Path) -> dict[str, str]:
    """The same surroundings for stock and for ferro, with a conf folder and a cache in `work`."""
    (work / "conf").mkdir(exist_ok=True)
    return os.environ | {
        "SPARK_HOME": str(spark_home(version)),
        "SPARK_CONF_DIR": str(work / "conf"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "FERRO_CACHE_DIR": str(work / "cache"),
        "FERRO_ENGINE": "native",
    }


def stock(version: str) -> Command:
    return [spark_home(version) / "bin/spark-submit"]


def run(command: Command, env: Mapping[str, str], cwd: Path | None = None) -> Run:
    """Times one cold process, which must succeed. Memory is that of its largest process."""
    with tempfile.TemporaryFile("w+") as output, tempfile.NamedTemporaryFile("r") as usage:
        # A child of Python would start with Python's own size as its peak.
        timed: Command = ["time", "-f", "%U %S %M", "-o", usage.name, *command]
        start = time.perf_counter()
        code = subprocess.call(
            timed, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
        if code != 0:
            raise SystemExit(f"{command} exited with {code}:\n{text[-3000:]}")
        user, system, kib = map(float, usage.read().split())
    return Run(seconds, user + system, kib / 1024, text)


def median(runs: Sequence[Run]) -> Run:
    """Median times, and the highest peak."""
    return Run(
        statistics.median(run.seconds for run in runs),
        statistics.median(run.cpu_seconds for run in runs),
        max(run.peak_mib for run in runs),
        runs[-1].output,
    )


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints Markdown, ready for the docs."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(f"\n{os.cpu_count()} cores, {platform.system()} {platform.machine()}\n", flush=True)
