"""The generated inputs of bench/scale.py."""

import functools
import hashlib
import os
import random
import shutil
import subprocess
import zipfile
from pathlib import Path

import harness
from scale_table import VERSION

# It names a class of Spark's and one of the last library's, so the checks have to look for both.
JOB = """public class Job { public static void main(String[] words) {
  if (words.length > 0) { new org.apache.spark.SparkConf(); new zeta.Last(); }
} }"""
GROUP = "org.example.scale"
LEVELS = 10


@functools.cache
def classes(work: Path) -> Path:
    (work / "Job.java").write_text(JOB)
    (work / "Last.java").write_text("package zeta; public class Last {}")
    jars = harness.spark_home(VERSION) / "jars/*"
    javac: harness.Command = ["javac", "-proc:none", "--release", "17", "-cp", jars]
    subprocess.run([*javac, "-d", "classes", "Job.java", "Last.java"], cwd=work, check=True)
    return work / "classes"


def jar(path: Path, entries: int, size: int, *last: str, work: Path) -> Path:
    """`entries` classes of `size` bytes, and then the compiled classes named."""
    path.parent.mkdir(parents=True, exist_ok=True)
    filler, package = os.urandom(size), path.stem.replace("-", "").replace(".", "")
    with zipfile.ZipFile(path, "w") as archive:
        for n in range(entries):
            archive.writestr(f"com/{package}/s{n // 40}/model/Request{n}.class", filler)
        for name in last:
            archive.write(classes(work) / f"{name}.class", f"{name}.class")
    return path


def job_jar(work: Path, megabytes: int = 0) -> Path:
    return jar(work / "job.jar", megabytes * 100, 9850, "zeta/Last", "Job", work=work)


def libraries(work: Path, count: int) -> list[str | Path]:
    """The words of a job whose own jar needs the last of `count` jars in a glob."""
    folder = work / "lib"
    shutil.rmtree(folder, ignore_errors=True)
    usual = jar(folder / "lib-0.jar", 200, 100, work=work)
    for n in range(1, count - 1):
        shutil.copy(usual, folder / f"lib-{n}.jar")
    jar(folder / "z.jar", 200, 100, "zeta/Last", work=work)
    return ["--jars", folder / "*.jar", jar(work / "thin.jar", 0, 0, "Job", work=work)]


def settings(count: int) -> list[str]:
    return [f"spark.app.setting{n}=value-{n}-{'x' * 30}" for n in range(count)]


def properties(work: Path, count: int) -> list[str | Path]:
    (work / "job.conf").write_text("\n".join(settings(count)))
    return ["--properties-file", work / "job.conf"]


def graph(repository: Path, modules: int) -> str:
    """Publishes modules in levels, and returns the top one. Each needs some from lower levels,
    a tenth of them in an older version and a tenth with an exclusion."""
    rng, width = random.Random(1), modules // LEVELS

    def coordinate(name: str) -> str:
        return f"<groupId>{GROUP}</groupId><artifactId>{name}</artifactId>"

    def dependency(n: int) -> str:
        unwanted = f"<exclusion>{coordinate(f'm{rng.randrange(modules)}')}</exclusion>"
        version, scope = rng.choices("12", [1, 9])[0], rng.choices(["compile", "runtime"], [4, 1])
        return (
            f"<dependency>{coordinate(f'm{n}')}<version>{version}</version><scope>{scope[0]}</scope>"
            f"<exclusions>{unwanted if rng.random() < 0.1 else ''}</exclusions></dependency>"
        )

    def publish(name: str, version: str, needs: list[int]) -> None:
        folder = repository / GROUP.replace(".", "/") / name / version
        archive = jar(folder / f"{name}-{version}.jar", 20, 500, work=repository)
        archive.with_suffix(".pom").write_text(
            f"<project><modelVersion>4.0.0</modelVersion>{coordinate(name)}"
            f"<version>{version}</version>"
            f"<dependencies>{''.join(map(dependency, needs))}</dependencies></project>"
        )
        for file in (archive, archive.with_suffix(".pom")):
            Path(f"{file}.sha1").write_text(hashlib.sha1(file.read_bytes()).hexdigest())

    shutil.rmtree(repository, ignore_errors=True)
    publish("top", "1", list(range(width)))
    for n in range(modules):
        below = range((n // width + 1) * width, modules)
        needs = [n + width, *rng.sample(below, 5)] if below else []
        for version in "12":
            publish(f"m{n}", version, list(dict.fromkeys(needs)))
    return f"{GROUP}:top:1"


def python_project(work: Path, modules: int) -> Path:
    """A project of `modules` files, which needs a wheel in `work` of five times as many."""
    text = "".join(f"VALUE_{n} = {random.getrandbits(64)}\n" for n in range(300))
    with zipfile.ZipFile(work / "big-1-py3-none-any.whl", "w") as wheel:
        for n in range(5 * modules):
            wheel.writestr(f"big/p{n // 50}/m{n}.py", text)
        wheel.writestr("big-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: big\nVersion: 1\n")
        wheel.writestr("big-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("big-1.dist-info/RECORD", "")
    code = work / "project/src/job"
    code.mkdir(parents=True, exist_ok=True)
    declared = "[project]\nname = 'job'\nversion = '1'\ndependencies = ['big']\n"
    (work / "project/pyproject.toml").write_text(declared)
    for name in ["__init__", "__main__", *(f"part{n}" for n in range(modules))]:
        (code / f"{name}.py").write_text(text)
    return work / "project"


def event_logs(seed: Path, folder: Path, count: int) -> None:
    """Logs with the two ends of `seed`. The oldest is named `job-0`."""
    folder.mkdir(exist_ok=True)
    lines = seed.read_text().splitlines(keepends=True)
    start = next(at for at, line in enumerate(lines) if "SparkListenerApplicationStart" in line)
    for n in range(count):
        own = lines[start].replace(seed.name, f"local-{n}").replace("query.py", f"job-{n}")
        (folder / f"local-{n}").write_text("".join([*lines[:start], own, lines[-1]]))


def large_events(seed: Path, log: Path, count: int) -> None:
    """`seed`, with its first tasks' ends padded to 100 MB each."""
    with log.open("w") as out:
        for line in seed.read_text().splitlines(keepends=True):
            is_padded = count > 0 and "SparkListenerTaskEnd" in line
            out.write(line[:-2] + " " * 10**8 * is_padded + line[-2:])
            count -= is_padded
