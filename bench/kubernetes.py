#!/usr/bin/env python3
"""Submits to the real API server of lab/kube: bench/kubernetes.py [submit] [rate] [start] [wait]

Needs root. Each part starts a cluster of its own and stops it.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import chart
import harness
from harness import Command, Run

SERVER = "https://127.0.0.1:6443"
VERSIONS = ("4.2.1", "3.5.10")
NO_WAIT = ("--conf", "spark.kubernetes.submission.waitAppCompletion=false")


def job(*more: str) -> list[str]:
    return [
        *("--master", f"k8s://{SERVER}", "--deploy-mode", "cluster", "--class", "Job"),
        *("--conf", "spark.kubernetes.container.image=localhost/pause:1"),
        *("--conf", "spark.kubernetes.authenticate.driver.serviceAccountName=spark"),
        *("--conf", "spark.kubernetes.driver.request.cores=10m"),
        *more,
        "local:///opt/jobs/job.jar",
    ]


def submitters(version: str) -> dict[str, Command]:
    return {"stock": harness.stock(version), "ferro": [harness.ferro(), "submit"]}


def items(what: str) -> list[Any]:
    listed = subprocess.check_output(["kubectl", "get", what, "-o", "json"])
    return list(json.loads(listed)["items"])


def objects(arguments: list[str], env: dict[str, str], work: Path) -> dict[Path, str]:
    """A submit's objects as files, each with its URL. The names are new at each call."""
    skip = ("--conf", "spark.ferro.checks.skip=cluster")
    explain: Command = [harness.ferro(), "explain", "--json", *skip, *arguments]
    files = {}
    for item in json.loads(subprocess.check_output(explain, env=env))["objects"]:
        for name, shown in item.get("data", {}).items():
            item["data"][name] = "x" * int(re.sub(r"\D", "", shown))
        path = work / f"{item['kind']}.json"
        path.write_text(json.dumps(item))
        root = "apis" if "/" in item["apiVersion"] else "api"
        plural = re.sub("y$", "ie", item["kind"].lower()) + "s"
        files[path] = f"{SERVER}/{root}/{item['apiVersion']}/namespaces/default/{plural}"
    return files


def curl(files: dict[Path, str]) -> Command:
    """One POST for each object on one connection, with no checks and no owners."""
    keys = Path(os.environ["KUBE_LAB_STATE"]) / "pki"
    words: list[str | Path] = ["curl"]
    for path, url in files.items():
        words += ["-fsS", "--cacert", keys / "ca.crt", "--cert", keys / "admin.crt"]
        words += ["--key", keys / "admin.key", "--json", f"@{path}", url, "--next"]
    return words[:-1]


def submit(work: Path) -> None:
    large = work / "large.conf"
    large.write_text("".join(f"spark.app.setting{n} value-{n}-{'x' * 30}\n" for n in range(5000)))
    cases = [(version, version, job(*NO_WAIT)) for version in VERSIONS]
    more = ("--properties-file", str(large))
    cases.append((f"{VERSIONS[0]}, 5,000 settings", VERSIONS[0], job(*NO_WAIT, *more)))
    rows = []
    for label, version, arguments in cases:
        env = harness.environment(version, work)
        runs: dict[str, list[Run]] = {"stock": [], "kubectl": [], "curl": [], "ferro": []}
        for turn in range(30):
            for name, program in submitters(version).items():
                if name == "ferro" or turn % 6 == 0:
                    runs[name].append(harness.run([*program, *arguments], env))
            runs["curl"].append(harness.run(curl(objects(arguments, env, work)), env))
            if turn % 6 == 0:
                paths = [f"--filename={path}" for path in objects(arguments, env, work)]
                create = ["kubectl", "create", "--validate=false", *paths]
                runs["kubectl"].append(harness.run(create, env))
        own, floor = (harness.median(runs[name]).seconds for name in ("ferro", "curl"))
        if label == VERSIONS[0]:
            chart.record("Kubernetes submit", harness.median(runs["stock"]).seconds, own)
        for name, run in ((name, harness.median(taken)) for name, taken in runs.items()):
            wall, cpu = f"{run.seconds * 1000:.1f}", f"{run.cpu_seconds * 1000:.0f}"
            ratios = (f"{run.seconds / other:.2f}" for other in (own, floor))
            rows.append([label, name, wall, *ratios, cpu, round(run.peak_mib)])
    header = ["Spark", "Submitter", "ms", "Times ferro's", "Times the floor", "CPU ms", "MiB"]
    harness.print_table(header, rows)


def rate(work: Path) -> None:
    env, rows = harness.environment(VERSIONS[0], work), []
    for name, program in submitters(VERSIONS[0]).items():
        names = [f"{name}-{number}" for number in range(1000 if name == "ferro" else 8)]
        began = time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            commands = ([*program, *job(*NO_WAIT, "--name", each)] for each in names)
            list(pool.map(lambda command: harness.run(command, env), commands))
        seconds = time.perf_counter() - began
        drivers = Counter(pod["metadata"]["labels"]["spark-app-name"] for pod in items("pods"))
        if any(drivers[each] != 1 for each in names):
            raise SystemExit(f"{name} did not make exactly one driver for each submit")
        rows.append([name, len(names), round(len(names) * 60 / seconds)])
    harness.print_table(["Submitter", "Submits, one driver each", "A minute, 8 at a time"], rows)


def sleeper(work: Path, seconds: int) -> tuple[str, str]:
    """A driver that is no JVM, so that it takes no CPU from what is timed."""
    container = {"name": "main", "command": ["/usr/bin/bash", "-c", f"/usr/bin/sleep {seconds}"]}
    path = work / "sleeper.json"
    path.write_text(json.dumps({"kind": "Pod", "spec": {"containers": [container]}}))
    return "--conf", f"spark.kubernetes.driver.podTemplateFile={path}"


def start(work: Path) -> None:
    env, rows = harness.environment(VERSIONS[0], work), []
    shown = r'jsonpath={.metadata.name} {.status.phase}{"\n"}'
    for name, program in submitters(VERSIONS[0]).items():
        times = []
        for pod in (f"{name}-{number}" for number in range(5)):
            named = ("--conf", f"spark.kubernetes.driver.pod.name={pod}")
            watching = ["kubectl", "get", "pods", "--watch-only", "-o", shown]
            with subprocess.Popen(watching, stdout=subprocess.PIPE, text=True) as watch:
                time.sleep(0.5)
                with ThreadPoolExecutor(1) as pool:
                    began = time.perf_counter()
                    command = [*program, *job(*NO_WAIT, *named, *sleeper(work, 600))]
                    done = pool.submit(harness.run, command, env)
                    done.add_done_callback(lambda it: watch.kill() if it.exception() else None)
                    any(line == f"{pod} Running\n" for line in watch.stdout or ())
                    times.append(time.perf_counter() - began)
                watch.kill()
                done.result()
        failed = [event for event in items("events") if event["reason"] == "FailedMount"]
        hit = {it["involvedObject"]["name"] for it in failed}
        count = sum(pod.startswith(name) for pod in hit)
        rows.append([name, f"{statistics.median(times):.2f}", f"{count} of {len(times)}"])
    harness.print_table(["Submitter", "Seconds to Running", "Pods with FailedMount"], rows)


def wait(work: Path) -> None:
    """Long enough for a watch to be renewed."""
    env, arguments = harness.environment(VERSIONS[0], work), job(*sleeper(work, 40))
    rows = []
    for name, program in submitters(VERSIONS[0]).items():
        run = harness.run([*program, *arguments], env)
        rows.append([name, f"{run.cpu_seconds:.2f}", round(run.peak_mib)])
    harness.print_table(["Waiting 40 s", "CPU seconds", "MiB"], rows)


PARTS = {"submit": submit, "rate": rate, "start": start, "wait": wait}


def main(parts: list[str]) -> None:
    if not set(parts) <= set(PARTS):
        raise SystemExit(__doc__)
    if "KUBE_LAB_MASTER" in os.environ:
        PARTS[parts[0]](Path(os.environ["KUBE_LAB_STATE"]).parent)
        return
    # The lab's network has no way out, so builds and installs come first.
    list(map(harness.spark_home, VERSIONS))
    for part in parts or PARTS:
        # Without a node, the hundreds of drivers do not start.
        mode = ["--api-only"] if part in ("submit", "rate") else []
        harness.on_kube([__file__, part], *mode)


if __name__ == "__main__":
    main(sys.argv[1:])
