#!/usr/bin/env python3
"""What an unchanged project adds to a submit: bench/projects.py [SOURCES...]

Each project goes through `ferro explain`, which does all of a submit but the start. The baseline
names the same jars by hand. The last column is the tool's own run on the same unchanged project.
Needs sbt, mvn and gradle on PATH; BENCH_TOOLS=mvn,gradle takes only some.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness

VERSION = "4.2.1"
RUNS = 31
GRADLE = f"""plugins {{ id 'java' }}
repositories {{ mavenCentral() }}
dependencies {{ compileOnly 'org.apache.spark:spark-sql_2.13:{VERSION}' }}
"""
# Each tool's template, and its own way to make the jar.
TOOLS = {
    "sbt": ("scala", ["assembly"]),
    "mvn": ("java", ["--batch-mode", "-DskipTests", "package"]),
    "gradle": ("java", ["--no-daemon", "jar"]),
}


def write_project(tool: str, folder: Path, sources: int, env: dict[str, str]) -> None:
    harness.run([harness.ferro(), "init", TOOLS[tool][0], folder], env)
    if tool == "gradle":
        (folder / "pom.xml").unlink()
        (folder / "build.gradle").write_text(GRADLE)
    for n in range(sources):
        source = folder / f"src/main/java/org/example/p{n // 20}/C{n}.java"
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(f"package org.example.p{n // 20}; class C{n} {{}}")


def milliseconds(commands: list[harness.Command], env: dict[str, str]) -> list[float]:
    """The commands take turns, so that a change of load reaches all alike."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(RUNS):
        for command, own in zip(commands, times, strict=True):
            start = time.perf_counter()
            done = subprocess.run(command, env=env, check=True, capture_output=True)
            own.append(time.perf_counter() - start)
            if b"building" in done.stderr:
                raise SystemExit(f"an unchanged project was built: {done.stderr.decode()}")
    return [statistics.median(own) * 1000 for own in times]


def measure(tool: str, sources: int, work: Path) -> list[object]:
    env = harness.environment(VERSION, work) | {"GRADLE_OPTS": "-Dorg.gradle.daemon=false"}
    folder = work / f"{tool} {sources}"
    write_project(tool, folder, sources, env)
    explain: harness.Command = [harness.ferro(), "explain", "--json"]
    job = json.loads(subprocess.check_output([*explain, folder], env=env))["job"]
    by_hand = [*explain, "--class", job["main_class"], job["file"]]
    jar, project = milliseconds([by_hand, [*explain, folder]], env)
    own = harness.run([tool, *TOOLS[tool][1]], env, folder).seconds
    figures = [f"{ms:.1f} ms" for ms in (jar, project, project - jar)]
    return [tool, f"{sources:,}", *figures, f"{own:.1f} s"]


def main() -> None:
    sizes = [int(word) for word in sys.argv[1:]] or [10, 1000, 10_000]
    tools = os.environ.get("BENCH_TOOLS", ",".join(TOOLS)).split(",")
    with tempfile.TemporaryDirectory() as work:
        rows = [measure(tool, size, Path(work)) for tool in tools for size in sizes]
    harness.print_table(["Tool", "Sources", "The jar", "The folder", "Added", "The tool"], rows)


if __name__ == "__main__":
    main()
