#!/usr/bin/env python3
"""Times every command on its usual input and on ten times that: bench/scale.py [SECTION...]

Sections: fixed settings jars graph python logs kubernetes yarn. The last two need root.
docs/speed.md has the method.
"""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import harness
import history
import packages
import scale_inputs as inputs
import scale_kubernetes
import scale_yarn
import why
from harness import Command, ferro
from scale_table import TENFOLD, VERSION, Table


def remover(*folders: Path) -> Callable[[], object]:
    return lambda: subprocess.check_call(["rm", "-rf", *folders])


def fixed(table: Table) -> None:
    """The commands that have no input to grow."""
    table.scale, stock, new = TENFOLD, harness.stock(VERSION), table.work / "new"
    for words in ["--version", "--help", "completions bash", "spark list"]:
        table.time(f"`{words}`", "", [ferro(), *words.split()])
    for flag in ["--version", "--help"]:
        table.time(f"`submit {flag}`", "", [ferro(), "submit", flag])
        table.beside("stock", [*stock, flag])
    for words in ["init python", "init scala", "shim", "man"]:
        table.time(f"`{words}`", "", [ferro(), *words.split(), new], before=remover(new))


@functools.cache
def shimmed(work: Path) -> dict[str, str]:
    harness.run([ferro(), "shim", work / "shim"], harness.environment(VERSION, work))
    return packages.no_java(work) | {"SPARK_HOME": str(work / "shim")}


def submits(table: Table, given: str, job: Command) -> None:
    words, env = ["--class", "Job", *job], shimmed(table.work)
    table.time("`explain`", given, [ferro(), "explain", *words])
    shim: Command = [table.work / "shim/bin/spark-submit", *words]
    table.time("The shim, up to the driver", given, shim, env=env)
    table.time("`submit`, with the driver", given, [ferro(), "submit", *words])
    table.beside("stock", [*harness.stock(VERSION), *words])


def settings(table: Table) -> None:
    count, jar = 500 * table.scale, inputs.job_jar(table.work)
    submits(table, f"{count:,} settings", [*inputs.properties(table.work, count), jar])
    flags = [f"--conf={setting}" for setting in inputs.settings(count)]
    table.time("`explain`", f"{count:,} flags", [ferro(), "explain", *flags, "--class=Job", jar])


def jars(table: Table) -> None:
    count = 200 * table.scale
    submits(table, f"{count:,} jars", inputs.libraries(table.work, count))
    submits(table, f"{count:,} MB jar", [inputs.job_jar(table.work, count)])


def graph(table: Table) -> None:
    work, count = table.work, 50 * table.scale
    given, cache, ivy = f"{count} modules", work / "cache", work / "ivy"
    top = inputs.graph(work / "repository", count)
    with packages.Mirror(work / "repository", "", latency=0.002) as mirror:
        table.env["DEFAULT_ARTIFACT_REPOSITORY"] = mirror.url
        words: Command = ["--packages", top, f"--conf=spark.jars.ivy={ivy}", "--class=Job"]
        words = [*words, inputs.job_jar(work)]
        submit: Command = [ferro(), "submit", *words]
        no_java, forget = {"JAVA_HOME": shimmed(work)["JAVA_HOME"]}, remover(cache, ivy)
        table.time("`submit`, cold, up to the driver", given, submit, env=no_java, before=forget)
        table.beside("stock, with the driver", [*harness.stock(VERSION), *words], remover(ivy))
        table.time("`submit`, warm, up to the driver", given, submit, env=no_java)
        table.time("`explain`, warm", given, [ferro(), "explain", *words], expect=inputs.GROUP)
        mirror.shutdown()

    full = work / f"cache-{count}"
    shutil.copytree(cache, full)
    refill = functools.partial(shutil.copytree, full, cache, dirs_exist_ok=True)
    table.time("`cache list`", given, [ferro(), "cache", "list"], expect="POMs and jars")
    table.beside("`du`", ["du", "-s", cache])
    table.time("`cache prune`", given, [ferro(), "cache", "prune"], before=refill)
    table.beside("`rm -r`", ["rm", "-r", cache], refill)


def python(table: Table) -> None:
    work, count = table.work, 200 * table.scale
    project, forget = inputs.python_project(work, count), remover(work / "cache")
    table.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(work)}
    pack: Command = [ferro(), "pack", project, "--installer=pip", "--output", f"{count}.tar.gz"]
    table.time("`pack`, with pip's install", f"{5 * count:,} files", pack, before=forget)
    table.time("`pack`, unchanged", f"{5 * count:,} files", pack)
    explain: Command = [ferro(), "explain", "--conf=spark.ferro.python.installer=pip"]
    explain = [*explain, "--master=spark://127.0.0.1:1", project]
    table.time("`explain`, a project", f"{count:,} modules", explain)


def logs(table: Table) -> None:
    work, size, count = table.work, 500 * table.scale, 1000 * table.scale
    given, log = f"{size:,} MB", work / "driver.log"
    why.write_log(log, why.chatter(), size)
    table.time("`why FILE`", given, [ferro(), "why", log], expect=why.ANSWER)
    table.beside("`grep`", ["env", "LC_ALL=C", "grep", "-cE", "ERROR|Exception", log])
    log.unlink()

    seed = next(work.glob("seed/local-*"), None) or history.record(work)
    log = work / "large" / seed.name
    history.repeat(seed, log, size * 10**6)
    table.time("`history FILE`", given, [ferro(), "history", log], expect=seed.name)
    table.beside("`grep`", ["env", "LC_ALL=C", "grep", "-c", "SparkListenerTaskEnd", log])
    shutil.rmtree(log.parent)

    inputs.large_events(seed, work / seed.name, table.scale)
    given = f"{table.scale} × 100 MB event"
    table.time("`history FILE`", given, [ferro(), "history", work / seed.name], expect=seed.name)

    inputs.event_logs(seed, work / "many", count)
    for words, newest in [("", count - 1), ("--all", 0), ("local-0", 0), ("job-0", 0)]:
        name = f"`history {words}`".replace("local-0", "ID").replace("job-0", "NAME")
        command: Command = [ferro(), "history", "--dir=many", *words.split()]
        table.time(name.replace(" `", "`"), f"{count:,} logs", command, expect=f"local-{newest}")
    table.beside("`grep`", ["grep", "-rlF", '"App Name":"job-0"', "many"])


def growing(section: Callable[[Table], None]) -> Callable[[Table], None]:
    return lambda table: table.fill(section)


SECTIONS = {
    "fixed": fixed,
    **{it.__name__: growing(it) for it in (settings, jars, graph, python, logs)},
    "kubernetes": scale_kubernetes.measure,
    "yarn": scale_yarn.measure,
}


def main(names: list[str]) -> None:
    if not set(names) <= set(SECTIONS):
        raise SystemExit(__doc__)
    harness.spark_home(VERSION)
    for name in names or SECTIONS:
        if name == "kubernetes" and "KUBE_LAB_MASTER" not in os.environ:
            harness.on_kube([__file__, name], "--api-only")
            continue
        with tempfile.TemporaryDirectory() as work:
            table = Table(Path(work))
            SECTIONS[name](table)
            print(f"### {name}\n")
            table.print()


if __name__ == "__main__":
    main(sys.argv[1:])
