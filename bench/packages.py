#!/usr/bin/env python3
"""Times `--packages` beside stock and coursier, and a large upload to S3.

Usage: packages.py [real] [loopback] [warm] [upload]. docs/dependencies.md has the method.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
import zipfile
from collections.abc import Callable
from functools import cached_property
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import chart
import harness
from harness import Command, Run

VERSION = "4.2.1"
PACKAGES = [
    "org.apache.spark:spark-sql-kafka-0-10_2.13:4.2.1",
    "com.google.cloud:google-cloud-bigquery:2.76.0",
]
COURSIER = "io.get-coursier:interface:1.0.30"
LATENCY = 0.03
MAVEN_UTILS = "org/apache/spark/util/MavenUtils$.class"
SOURCES = {
    "Idle": "public class Idle { public static void main(String[] args) {} }",
    "Peer": """import coursierapi.*;
public class Peer {
  public static void main(String[] args) throws Exception {
    String[] id = args[2].split(":");
    Fetch.create().withRepositories(MavenRepository.of(args[0]))
        .withCache(Cache.create().withLocation(new java.io.File(args[1])))
        .addDependencies(Dependency.of(id[0], id[1], id[2])).fetch();
  }
}""",
}


def real_repository() -> str:
    """The first of the repositories compiled into Spark."""
    with zipfile.ZipFile(
        next(harness.spark_home(VERSION).glob("jars/spark-common-utils_*"))
    ) as jar:
        urls: list[bytes] = re.findall(rb"https://[\w./-]+", jar.read(MAVEN_UTILS))
    return urls[0].decode()


class Mirror(ThreadingHTTPServer):
    """Copies from `upstream` while that is set, and then answers each request late."""

    request_queue_size = 256
    # Each copy looks up the host, and a burst of those can overrun a name server.
    copying = threading.Semaphore(6)

    def __init__(self, folder: Path, upstream: str, latency: float = LATENCY) -> None:
        super().__init__(("127.0.0.1", 0), Delayed)
        self.folder, self.upstream, self.latency = folder, upstream, latency
        self.url = f"http://127.0.0.1:{self.server_port}/"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Delayed(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Mirror

    def translate_path(self, path: str) -> str:
        file = self.server.folder / path.lstrip("/")
        if not self.server.upstream:
            time.sleep(self.server.latency)
        elif not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                with self.server.copying:
                    body = urllib.request.urlopen(self.server.upstream + path[1:]).read()
                file.write_bytes(body)
            except urllib.error.HTTPError as refusal:
                refusal.close()
        return str(file)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def no_java(work: Path) -> dict[str, str]:
    """ferro ends by becoming the driver. With this Java, only its own work is timed."""
    (work / "java/bin").mkdir(parents=True)
    (work / "java/release").write_text('JAVA_VERSION="17.0.1"\n')
    (work / "java/bin/java").symlink_to(shutil.which("true") or "true")
    return {"JAVA_HOME": str(work / "java")}


class Bench:
    def __init__(self, work: Path) -> None:
        self.work, self.home = work, work / "home"
        self.no_java = no_java(work)
        (work / "app.py").touch()

    def env(self, repository: str) -> dict[str, str]:
        return harness.environment(VERSION, self.work) | {
            "HOME": str(self.home),
            "JAVA_TOOL_OPTIONS": f"-Duser.home={self.home}",
            "FERRO_CACHE_DIR": str(self.home / "cache"),
            "FERRO_TUNING": "no-build",
            "DEFAULT_ARTIFACT_REPOSITORY": repository,
        }

    @cached_property
    def class_path(self) -> str:
        """Coursier and the two programs. It also writes idle.jar."""
        env = self.env(real_repository()) | {"FERRO_CACHE_DIR": str(self.work / "tools")}
        explain: Command = [harness.ferro(), "explain", "--json", "--packages", COURSIER, "app.py"]
        modules = json.loads(subprocess.check_output(explain, env=env, cwd=self.work))["packages"]
        path = ":".join([".", *(jar for module in modules for jar in module["jars"])])
        for name, source in SOURCES.items():
            (self.work / f"{name}.java").write_text(source)
        subprocess.run(["javac", "-cp", path, "Idle.java", "Peer.java"], cwd=self.work, check=True)
        subprocess.run(["jar", "cfe", "idle.jar", "Idle", "Idle.class"], cwd=self.work, check=True)
        return path

    def ferro(self, repository: str, package: str) -> Run:
        env = self.env(repository) | self.no_java
        options = ["--packages", package] if package else []
        return harness.run([harness.ferro(), "submit", *options, "app.py"], env, self.work)

    def stock(self, repository: str, package: str) -> Run:
        options = ["--packages", package] if package else []
        command = [*harness.stock(VERSION), *options, "idle.jar"]
        return harness.run(command, self.env(repository), self.work)

    def coursier(self, repository: str, package: str) -> Run:
        main = ["Peer", repository, str(self.home / "coursier"), package] if package else ["Idle"]
        return harness.run(["java", "-cp", self.class_path, *main], self.env(repository), self.work)

    def cold(self, tool: Callable[[str, str], Run], repository: str, package: str) -> Run:
        shutil.rmtree(self.home, ignore_errors=True)
        return tool(repository, package)

    def compare(self, label: str, repository: str) -> None:
        tools = [(self.ferro, 5), (self.coursier, 3), (self.stock, 1)]
        idle = {tool: tool(repository, "").seconds for tool, _ in tools[1:]}
        rows = []
        for package in PACKAGES:
            own = 0.0
            for tool, times in tools:
                run = harness.median([self.cold(tool, repository, package) for _ in range(times)])
                seconds = run.seconds - idle.get(tool, 0)
                own = own or seconds
                if tool == self.stock and label != "real" and package == PACKAGES[0]:
                    chart.record("--packages, 11 jars, cold", seconds, own)
                cells = [f"{seconds:.2f}", f"{seconds / own:.1f}", round(run.peak_mib)]
                rows.append([label, package.split(":")[1], tool.__name__, *cells])
        harness.print_table(["Repository", "Package", "Tool", "s", "Times ferro's", "MiB"], rows)

    def real(self) -> None:
        self.compare("real", real_repository())

    def loopback(self) -> None:
        mirror = Mirror(self.work / "mirror", real_repository())
        for package in PACKAGES:
            self.cold(self.ferro, mirror.url, package)
            self.cold(self.coursier, mirror.url, package)
        mirror.upstream = ""
        self.compare(f"loopback, {LATENCY * 1000:.0f} ms", mirror.url)

    def warm(self) -> None:
        rows, repository = [], real_repository()
        for package in ["", *PACKAGES, "org.apache.hadoop:hadoop-common:3.5.0"]:
            self.cold(self.ferro, repository, package)
            jars = len(list(self.home.glob(".ivy2*/jars/*.jar")))
            run = harness.median([self.ferro(repository, package) for _ in range(50)])
            rows.append([package or "none", jars, f"{run.seconds * 1000:.1f}"])
        harness.print_table(["Package", "Jars", "Warm, ms"], rows)

    def upload(self) -> None:
        sys.path.append(str(harness.PROJECT / "parity"))
        from mock_server import MockServer

        block, file = os.urandom(1 << 20), self.work / "large.bin"
        with file.open("wb") as out:
            out.writelines([block] * 2048)
        lab, api = harness.PROJECT / "lab/store", MockServer(self.work, VERSION)
        subprocess.run([lab, "install"], check=True)
        with subprocess.Popen([lab, "s3"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as store:
            assert store.stdout
            endpoint = f"http://{store.stdout.readline().decode().strip()}"
            settings = {
                "kubernetes.container.image": "i",
                "kubernetes.submission.waitAppCompletion": "false",
                "kubernetes.file.upload.path": "s3a://jobs/up",
                "hadoop.fs.s3a.endpoint": endpoint,
                "hadoop.fs.s3a.access.key": "ferro",
                "hadoop.fs.s3a.secret.key": "s3cret/key",
            }
            submit: Command = [
                *(harness.ferro(), "submit", "--master", f"k8s://http://{api.address}"),
                *(f"--conf=spark.{key}={value}" for key, value in settings.items()),
                *("--deploy-mode", "cluster", "--files", file, "local:///app.py"),
            ]
            curl: Command = ["curl", "-fsS", "-T", file, f"{endpoint}/public/large.bin"]
            env = self.env(endpoint) | {"KUBECONFIG": str(self.work / "none")}
            runs = {"ferro": harness.run(submit, env), "curl, unsigned": harness.run(curl, env)}
        rows = [[name, f"{run.seconds:.1f}", round(run.peak_mib)] for name, run in runs.items()]
        harness.print_table(["2 GiB to S3", "s", "MiB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        parts = {
            part.__name__: part for part in (bench.real, bench.loopback, bench.warm, bench.upload)
        }
        for name in sys.argv[1:] or parts:
            parts[name]()
