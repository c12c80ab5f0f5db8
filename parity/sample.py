#!/usr/bin/env python3
"""Compare ferro with stock on seeded random submits. README.md describes the method."""

import argparse
import contextlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.dont_write_bytecode = True

import generate
from casefile import Case
from differ import HERE, prepare
from fixtures import java_tool, write_file
from generate import Piece
from normalise import IGNORED_ENV, Facts, differences, facts
from sandbox import DEFAULT_FILES, Record, Sandbox, Setup
from vocabulary import KINDS

JAVA = r"""#!/usr/bin/env bash
folder=${0%/bin/java}
{ printf '%s\0' $# "$@"; env -0; } >"$folder/request"
read -r code <"$folder/reply"
cat "$folder/out"
cat "$folder/err" >&2
exit "$code"
"""
OPENED = ("java.lang", "java.net", "java.nio", "java.util", "sun.nio.ch")
# To Spark, an empty list is the same as none.
EMPTY_LIST = re.compile(r'> spark\.yarn\.dist\.\w+=""$')
OWN_ENV = {"FERRO_ENGINE": "native", "FERRO_TUNING": "off"}


class SharedJvm(Sandbox):
    """A sandbox whose `java` hands each call to one JVM, `Resident.java`."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._submitted = self._mock.yarn

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        folder = self._root / "java"
        write_file(folder / "bin/java", "", {"text": JAVA, "mode": 0o755}, Path(), str)
        java = Path(shutil.which(java_tool("java")) or "java").resolve()
        shutil.copy(java.parents[1] / "release", folder)
        os.mkfifo(folder / "request")
        os.mkfifo(folder / "reply")
        self._work.mkdir()
        command = [str(java), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g"]
        command += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED]
        command += ["-cp", f"{self._setup.spark_home}/jars/*", str(HERE / "Resident.java")]
        env = super()._environment(Case("", "", ""))
        with (self._root / "log").open("wb") as log:
            jvm = subprocess.Popen([*command, folder], cwd=self._work, env=env, stderr=log)
        try:
            yield
        finally:
            jvm.kill()
            jvm.wait()

    def _populate(self, case: Case) -> None:
        # Hadoop keeps its connection from one submit to the next, and that adds to the first list.
        self._mock.yarn = self._submitted
        self._submitted.clear()
        # The folder itself stays, since a JVM cannot change to another.
        for old in self._work.iterdir():
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        (self._work / "conf").mkdir()
        for name, spec in (DEFAULT_FILES | case.files).items():
            write_file(self._work / name, name, spec, self._setup.probe_jar, self._fill)

    def _environment(self, case: Case) -> dict[str, str]:
        return super()._environment(case) | {"JAVA_HOME": str(self._root / "java")}

    def compare(self, ferro: str, case: Case) -> tuple[bool, list[str]]:
        """Whether stock accepts the submit, and how ferro differs."""
        stock = self.run([f"{self._setup.spark_home}/bin/spark-submit"], case, {})
        ours = self.run([ferro, "submit"], case, OWN_ENV)
        if None in (stock.exit, ours.exit):
            sys.exit(f"no answer to {case.args!r}:\n{(self._root / 'log').read_text()[-2000:]}")
        if not stock.exit and not ours.exit:
            return True, differences(_facts(case, stock), _facts(case, ours))
        if stock.exit and ours.exit and "panicked" not in ours.stderr:
            return False, []
        sides = (("stock", stock), ("ferro", ours))
        return not stock.exit, [f"{who} exits {it.exit}: {it.stderr[-300:]!r}" for who, it in sides]


def _facts(case: Case, record: Record) -> Facts:
    seen = {k: v for k, v in facts(case, record).items() if not EMPTY_LIST.search(f"{k}={v}")}
    if not record.stdout.startswith("{"):
        return seen
    driver = json.loads(record.stdout)
    del driver["settings"]["spark.app.submitTime"]
    options = driver.pop("options")
    _, class_path = options.pop(at := options.index("-cp")), options.pop(at)
    driver["class path"] = [entry.rstrip("/") for entry in class_path.split(":")]
    driver["options"] = [re.sub(r"(?i)(?<=^-Xmx)(\d+)([kmg])$", _bytes, word) for word in options]
    env = {k: v for k, v in driver.pop("env").items() if not IGNORED_ENV.fullmatch(k)}
    return seen | {k: repr(v) for k, v in (env | driver.pop("settings") | driver).items()}


def _bytes(size: re.Match[str]) -> str:
    return str(int(size[1]) << 10 * "bkmg".index(size[2].lower()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark-home", required=True, type=Path, metavar="DIR")
    parser.add_argument("--ferro", required=True, type=os.path.abspath, metavar="BINARY")
    parser.add_argument("--seed", type=int, default=0, help="that of the first submit")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--kind", action="append", choices=KINDS, help="only this (repeatable)")
    options = parser.parse_args()
    kinds = options.kind or list(KINDS)
    tally: Counter[str] = Counter()
    causes: list[tuple[str, set[Piece]]] = []
    with SharedJvm(prepare(options.spark_home, 120)[0]) as sandbox, sandbox.running():
        for seed in range(options.seed, options.seed + options.count):
            kind = kinds[seed % len(kinds)]
            needed, rest = generate.pieces(kind, random.Random(seed))
            accepted, lines = sandbox.compare(options.ferro, generate.case(kind, needed + rest))
            tally["differ" if lines else "accepted" if accepted else "refused"] += 1
            if not lines or any(of == kind and cause <= {*needed, *rest} for of, cause in causes):
                continue
            for piece in list(rest):
                fewer = [other for other in rest if other is not piece]
                if left := sandbox.compare(options.ferro, generate.case(kind, needed + fewer))[1]:
                    rest, lines = fewer, left
            causes.append((kind, set(rest or needed)))
            shown = [f"{piece.place}: {piece.text!r}" for piece in needed + rest]
            print(f"FAIL seed {seed}, {kind}", *shown, *lines[:15], sep="\n    ", flush=True)
    print("{accepted} accepted alike, {refused} refused alike, {differ} differ".format_map(tally))
    # If stock accepts nothing, the fault is in the set-up.
    return int(bool(tally["differ"]) or not tally["accepted"])


if __name__ == "__main__":
    sys.exit(main())
