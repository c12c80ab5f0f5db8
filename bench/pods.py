#!/usr/bin/env python3
"""Times a small job's pods on lab/kube, from a plain image and from one with a start-up archive.

Needs root. It starts a cluster of its own and stops it.
"""

import os
import statistics
import subprocess
import tempfile
from datetime import datetime
from pathlib import Path

import harness
from harness import Command
from kubernetes import SERVER, VERSIONS

KUBE = harness.PROJECT / "lab/kube"
RUNS = 3
JOBS = {
    "Java": ["--class", "Job", "local:///opt/jobs/job.jar"],
    "Python": ["local:///opt/jobs/job.py"],
}
# Each JVM's first line of output, which also says whether it has Spark's classes from an archive.
FIRST_LINE = "-XX:+PrintCommandLineFlags"


def span(log: str, last: str) -> float:
    """Seconds from a log's first line to the one with that text."""
    lines = log.splitlines()
    ends = lines[0], next(line for line in lines if last in line)
    start, end = (datetime.fromisoformat(line.split()[0]) for line in ends)
    return (end - start).total_seconds()


def job(image: str, words: list[str], env: dict[str, str]) -> list[float]:
    settings = {
        "kubernetes.container.image": image,
        "kubernetes.authenticate.driver.serviceAccountName": "spark",
        "kubernetes.driver.request.cores": "100m",
        "kubernetes.executor.request.cores": "100m",
        "kubernetes.executor.deleteOnTermination": "false",
        "executor.instances": "1",
        "driver.extraJavaOptions": FIRST_LINE,
        "executor.extraJavaOptions": FIRST_LINE,
    }
    submit: Command = [
        *(KUBE, "exec", harness.ferro(), "submit", "--master", f"k8s://{SERVER}"),
        *("--deploy-mode", "cluster", *(f"--conf=spark.{k}={v}" for k, v in settings.items())),
    ]
    whole = harness.run([*submit, *words], env).seconds
    kubectl: Command = [KUBE, "exec", "kubectl"]
    driver, executor = (
        harness.run(
            [*kubectl, "logs", "--timestamps", "--tail=-1", f"-lspark-role={role}"], env
        ).output
        for role in ("driver", "executor")
    )
    harness.run([*kubectl, "delete", "pods", "--all", "--grace-period=1"], env)
    if any(("SharedArchiveFile" in log) != (image == "spark:tuned") for log in (driver, executor)):
        raise SystemExit(f"{image} did not start as meant:\n{driver[:2000]}\n{executor[:2000]}")
    asks, registers = "Going to request", "Successfully registered with driver"
    return [span(driver, asks), span(executor, registers), span(driver, "RESULT"), whole]


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as work:
        env = harness.environment(VERSIONS[0], Path(work)) | {"KUBE_LAB_STATE": f"{work}/lab"}
        image: Command = [KUBE, "image", harness.spark_home(VERSIONS[0])]
        try:
            subprocess.run([KUBE, "up"], env=env, check=True)
            subprocess.run([*image, "spark:plain"], env=env, check=True)
            subprocess.run([*image, "spark:tuned", harness.ferro()], env=env, check=True)
            os.sync()
            for name, words in JOBS.items():
                runs = [
                    [job(f"spark:{tag}", words, env) for tag in ("plain", "tuned")]
                    for _ in range(RUNS)
                ]
                plain, tuned = (map(statistics.median, zip(*side)) for side in zip(*runs))
                rows.append(
                    [name, *(f"{a:.1f} / {b:.1f} s, {a / b:.1f}x" for a, b in zip(plain, tuned))]
                )
        finally:
            subprocess.run([KUBE, "down"], env=env, check=True)
    stages = [
        "Driver asks for executors",
        "Executor registers",
        "Driver has the result",
        "Whole submit",
    ]
    harness.print_table(["Job, plain / tuned", *stages], rows)


if __name__ == "__main__":
    main()
