#!/usr/bin/env python3
"""Times `ferro pack` beside venv-pack, and what a Python project adds to a submit.

Usage: bench/pack.py [--runs N] [PACKAGE...]

Both sides install the same downloaded wheels with the same installer, whose own cache is warm, and
neither compiles bytecode.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import Command, Run, environment, ferro, median, print_table, run

SPARK = "4.2.1"
MODULES = 200


class Bench:
    def __init__(self, work: Path, packages: list[str], runs: int) -> None:
        self.work, self.packages, self.runs = work, packages, runs
        self.project, self.tools = work / "job", work / "tools/bin"
        self.ours, self.theirs = work / "ferro.tar.gz", work / "venv.tar.gz"
        run([sys.executable, "-m", "venv", work / "tools"], os.environ)
        pip = self.tools / "pip"
        # venv-pack imports pkg_resources, which later releases of setuptools lack.
        run([pip, "install", "uv", "venv-pack", "setuptools<80"], os.environ)
        run([pip, "download", "--dest", work / "wheels", *packages], os.environ)
        (work / "uv.toml").write_text("no-index = true\n")
        self.env = environment(SPARK, work) | {
            "PATH": f"{self.tools}:{os.environ['PATH']}",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(work / "wheels"),
            "UV_CONFIG_FILE": str(work / "uv.toml"),
            "UV_FIND_LINKS": str(work / "wheels"),
            "UV_CACHE_DIR": str(work / "uv"),
        }
        code = self.project / "src/job"
        code.mkdir(parents=True)
        declared = f"[project]\nname = 'job'\nversion = '1'\ndependencies = {packages}\n"
        (self.project / "pyproject.toml").write_text(declared)
        for name in ["__init__", "__main__", *(f"part{at}" for at in range(MODULES))]:
            (code / f"{name}.py").write_text("VALUE = 1\n" * 300)

    def time(self, command: Command, before: Callable[[], object] = lambda: None) -> Run:
        """The first run only warms the caches."""
        runs = []
        for _ in range(self.runs + 1):
            before()
            runs.append(run(command, self.env, self.work))
        return median(runs[1:])

    def forget(self) -> None:
        for folder in ["cache", "venv"]:
            shutil.rmtree(self.work / folder, ignore_errors=True)
        self.edit()

    def edit(self) -> None:
        self.ours.unlink(missing_ok=True)
        with (self.project / "src/job/part0.py").open("a") as module:
            module.write("VALUE += 1\n")

    def row(self, name: str, theirs: Run, ours: Run) -> list[str]:
        def cell(timed: Run, archive: Path) -> str:
            mib = archive.stat().st_size / 2**20
            return f"{timed.seconds:.2f} s, {timed.cpu_seconds:.1f} s of CPU, {mib:.0f} MiB"

        faster = f"{theirs.seconds / ours.seconds:.1f}x"
        return [name, cell(theirs, self.theirs), cell(ours, self.ours), faster]

    def packing(self) -> None:
        wanted, rows = " ".join(self.packages), []
        venv_pack = f"venv-pack --quiet --force --prefix venv --output {self.theirs.name}"
        pack: Command = [ferro(), "pack", self.project, "--output", self.ours, "--installer"]
        for installer, install in [
            ("pip", "python3 -m venv --without-pip venv && pip --python venv install --no-compile"),
            ("uv", "uv venv --python python3 venv && uv pip install --python venv"),
        ]:
            theirs = self.time(["sh", "-c", f"{install} {wanted} && {venv_pack}"], self.forget)
            ours = self.time([*pack, installer], self.forget)
            rows.append(self.row(f"From requirements to archive, {installer}", theirs, ours))
        ours = self.time([*pack, "uv"], self.edit)
        run(["sh", "-c", f"{install} {wanted}"], self.env, self.work)
        rows.append(self.row("Packing alone", self.time(venv_pack.split()), ours))
        print_table(["", "venv-pack", "ferro", "Faster"], rows)

    def submitting(self) -> None:
        """`explain` does all that a submit does before it starts the driver."""
        self.runs *= 5
        explain: Command = [ferro(), "explain", "--master", "spark://127.0.0.1:1"]
        plain = self.time([*explain, self.project / "src/job/part0.py"]).seconds
        rows = []
        for name, before in [("Nothing changed", lambda: None), ("The code changed", self.edit)]:
            added = self.time([*explain, self.project], before).seconds - plain
            rows.append([name, f"{added * 1000:.0f} ms"])
        print_table([f"A project of {MODULES} modules", "Added to a submit"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("packages", nargs="*", default=["numpy", "pandas", "pyarrow"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work), options.packages, options.runs)
        bench.packing()
        bench.submitting()


if __name__ == "__main__":
    main()
