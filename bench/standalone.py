#!/usr/bin/env python3
"""Times a cluster-mode submit to a real master: standalone.py [VERSION...]

Each submit starts a real driver, which ends before the next one. curl is the floor for REST.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import harness
from harness import Command, Run

LAB = harness.PROJECT / "lab/standalone"
STOCK_RUNS, FAST_RUNS, WARM_UP = 3, 5, 20
LARGE_SETTINGS, LARGE_ARGUMENTS = 5000, 1000
SEEN: set[str] = set()


def build_jar(work: Path) -> Path:
    (work / "A.java").write_text("public class A { public static void main(String[] a) {} }")
    subprocess.run(["javac", "A.java"], cwd=work, check=True)
    subprocess.run(["jar", "cf", "a.jar", "A.class"], cwd=work, check=True)
    return work / "a.jar"


def measure(command: Command, env: Mapping[str, str], runs: int) -> Run:
    timed = []
    master = ["--master", env["STANDALONE_LAB_MASTER"]]
    for _ in range(runs):
        timed.append(harness.run(command, env))
        # Stock prints no id, and exits with 0 even if no driver was made.
        listed = harness.run([harness.ferro(), "list", "--json", *master], env)
        driver = json.loads(listed.output)[0]["id"]
        if driver in SEEN:
            raise SystemExit(f"{command} made no driver:\n{timed[-1].output}")
        SEEN.add(driver)
        harness.run([harness.ferro(), "wait", *master, driver], env)
    return harness.median(timed)


def curl(version: str, jar: Path, env: Mapping[str, str]) -> Command:
    request = {
        "action": "CreateSubmissionRequest",
        "clientSparkVersion": version,
        "appResource": jar.as_uri(),
        "mainClass": "A",
        "appArgs": [],
        "sparkProperties": {"spark.app.name": "A"},
        "environmentVariables": {},
    }
    url = env["STANDALONE_LAB_REST"].replace("spark:", "http:") + "/v1/submissions/create"
    return ["curl", "-sf", "--noproxy", "*", "--json", json.dumps(request), url]


def compare(version: str, work: Path, env: Mapping[str, str]) -> list[list[str]]:
    jar, large = build_jar(work), work / "large.conf"
    large.write_text("".join(f"spark.x.key{n} value-{n}\n" for n in range(LARGE_SETTINGS)))
    ferro: Command = [harness.ferro(), "submit"]
    rest = [env["STANDALONE_LAB_REST"], "-c", "spark.master.rest.enabled=true"]
    rows = []
    for protocol, master in ("RPC", [env["STANDALONE_LAB_MASTER"]]), ("REST", rest):
        options = ["--master", *master, "--deploy-mode", "cluster", "--class", "A"]
        # A master in service has its code compiled. No worker takes these drivers.
        for _ in range(WARM_UP):
            harness.run([*ferro, *options, "--driver-cores", "99", jar], env)
        small: Command = [*options, jar]
        big: Command = [*options, "--properties-file", large, jar]
        big = [*big, *map(str, range(LARGE_ARGUMENTS))]
        for size, words, runs in ("small", small, STOCK_RUNS), ("large", big, 1):
            stock = measure([*harness.stock(version), *words], env, runs)
            own = measure([*ferro, *words], env, FAST_RUNS if size == "small" else STOCK_RUNS)
            has_peer = (protocol, size) == ("REST", "small")
            peer = show(measure(curl(version, jar, env), env, FAST_RUNS)) if has_peer else ""
            ratio = f"{stock.seconds / own.seconds:.0f}x"
            rows.append([version, protocol, size, show(stock), show(own), ratio, peer])
    return rows


def show(run: Run) -> str:
    return f"{run.seconds * 1000:.0f} ms, {run.peak_mib:.0f} MiB"


def main() -> None:
    rows = []
    for version in sys.argv[1:] or ["4.2.1", "3.5.10"]:
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            env = harness.environment(version, work) | {"STANDALONE_LAB_STATE": f"{work}/lab"}
            subprocess.run([LAB, "up"], env=env, check=True)
            try:
                lines = (work / "lab/env").read_text().splitlines()
                rows += compare(version, work, env | dict(line.split("=", 1) for line in lines))
            finally:
                subprocess.run([LAB, "down"], env=env, check=True)
    harness.print_table(["Spark", "Protocol", "Input", "Stock", "ferro", "Ratio", "curl"], rows)


if __name__ == "__main__":
    main()
