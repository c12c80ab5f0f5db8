"""What the benchmarks share: the binary, the Sparks, timed cold processes and result tables."""

import os
import platform
import statistics
import subprocess
import sys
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
        # A benchmark uses the machine's Java, and never downloads one.
        "FERRO_JAVA_DOWNLOAD_URL": "http://127.0.0.1:1",
    }


def stock(version: str) -> Command:
    return [spark_home(version) / "bin/spark-submit"]


def run(command: Command, env: Mapping[str, str], cwd: Path | None = None) -> Run:
    """Times one cold process, which must succeed. Memory is that of its largest process."""
    with tempfile.TemporaryFile("w+") as output, tempfile.NamedTemporaryFile("r") as usage:
        # A child of Python would start with Python's own size as its peak.
        timed: Command = ["time", "-f", "%M", "-o", usage.name, *command]
        start = time.perf_counter()
        process = subprocess.Popen(
            timed, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        # `time` would round the CPU time to 10 ms.
        _, status, used = os.wait4(process.pid, 0)
        code = process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
        if code != 0:
            raise SystemExit(f"{command} exited with {code}:\n{text[-3000:]}")
        return Run(seconds, used.ru_utime + used.ru_stime, int(usage.read()) / 1024, text)


def mib(pid: int, field: str) -> float:
    """A live process's memory: `VmRSS` now, or `VmHWM` at its peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def free_port() -> int:
    return int(subprocess.check_output([PROJECT / "lab/ports", "1"]))


def on_kube(script: Command, *mode: str) -> None:
    """Runs a Python script inside a new cluster of lab/kube, whose network has no way out."""
    lab = PROJECT / "lab/kube"
    with tempfile.TemporaryDirectory() as work:
        env = os.environ | {"KUBE_LAB_STATE": f"{work}/lab", "FERRO_BINARY": str(ferro())}
        try:
            subprocess.run([lab, "up", *mode], env=env, check=True)
            subprocess.run([lab, "exec", sys.executable, *script], env=env, check=True)
        finally:
            subprocess.run([lab, "down"], env=env, check=True)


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
