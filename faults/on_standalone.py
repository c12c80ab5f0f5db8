"""Trials on `lab/standalone`. A driver fits no worker, or its JVM ends before it loads a class."""

import itertools
import json
import os
import random
import time
import zipfile
from typing import Any, ClassVar

from trial import HANG, Job, State, Trial, Verdict
from wires import Address, Http, SparkRpc, fetch

# A client looks for the web UI on the master's host, so each trial has a loopback address.
HOSTS = itertools.count(random.randrange(1 << 16))
STATES = {"FINISHED": "succeeded", "FAILED": "failed", "KILLED": "failed", "ERROR": "failed"}


def address(variable: str) -> Address:
    host, port = os.environ[variable].removeprefix("spark://").split(":")
    return host, int(port)


def web_ui() -> Address:
    return address("STANDALONE_LAB_MASTER")[0], int(os.environ["SPARK_MASTER_WEBUI_PORT"])


def step(method: str, path: str) -> str:
    parts = path.split("/")
    return f"{method} {parts[3] if parts[1] == 'v1' else parts[1]}" + " none" * (
        parts[-1] == "none"
    )


class Standalone(Trial):
    shapes: ClassVar = [
        f"{protocol} {job}"
        for protocol in ["rpc", "rest"]
        for job in ["queued", "waits queued upload", "waits succeeds", "waits fails"]
    ]
    commits: ClassVar = ["RequestSubmitDriver", "POST create"]
    sampled = ("RequestDriverStatus", "GET status")
    accepted = "Driver successfully submitted"

    def prepare(self) -> list[str]:
        number, is_rest = next(HOSTS), "rest" in self.shape
        host = f"127.251.{number // 250 % 250}.{number % 250 + 1}"
        self.proxy.listen(lambda: Http(web_ui(), step), (host, web_ui()[1]))
        rest, rpc = address("STANDALONE_LAB_REST"), address("STANDALONE_LAB_MASTER")
        port = self.proxy.listen(lambda: Http(rest, step) if is_rest else SparkRpc(rpc), (host, 0))
        self.settings |= {
            "spark.master": f"spark://{host}:{port}",
            "spark.master.rest.enabled": str(is_rest),
            "spark.master.ui.port": str(web_ui()[1]),
            "spark.rpc.askTimeout": f"{self.fault.timeout}s",
            "spark.ferro.standalone.leaderTimeout": "9s",
            "spark.standalone.submit.waitAppCompletion": str("waits" in self.shape),
            "spark.driver.cores": "999" if "queued" in self.shape else "1",
            "spark.driver.memory": "512m",
            "spark.driver.extraJavaOptions": "-version" if "succeeds" in self.shape else "-Xss1",
            "spark.ferro.checks.skip": "main-class,local-path",
        }
        if "upload" in self.shape:
            self.settings["spark.ferro.standalone.uploadPath"] = str(self.folder / "uploads")
        zipfile.ZipFile(self.folder / "job.jar", "w").close()
        return ["--class", self.name, "job.jar"]

    def drivers(self) -> list[Any]:
        overview = json.loads(fetch(web_ui(), "GET", "/json/")[1])
        drivers = overview["activedrivers"] + overview["completeddrivers"]
        return [driver for driver in drivers if driver["mainclass"] == self.name]

    def end_job(self, last_words: str = "") -> None:
        for driver in self.drivers() if "queued" in self.shape else []:
            fetch(
                address("STANDALONE_LAB_REST"), "POST", f"/v1/submissions/kill/{driver['id']}", b""
            )

    def state(self) -> State:
        deadline = time.monotonic() + HANG
        while True:
            jobs = [Job(at["id"], STATES.get(at["state"], "live")) for at in self.drivers()]
            # A worker takes a moment to obey a kill.
            is_settled = "queued" in self.shape or all(job.state != "live" for job in jobs)
            if is_settled or time.monotonic() > deadline:
                return State(jobs, [])
            time.sleep(0.3)

    def judge(self, code: int, state: State, verdict: Verdict) -> None:
        """Uploads stay whenever a driver may have them, so they count only if ferro says none has."""
        super().judge(code, state, verdict)
        uploads = [path.name for path in self.folder.glob("uploads/*")]
        has_uploads = bool(uploads)
        if has_uploads and verdict.ending == "left no job":
            verdict.breaches.append("left its uploads")
        if not state.jobs and code != -9 and any(at not in verdict.output for at in uploads):
            verdict.breaches.append("did not name its uploads")
        if (
            "upload" in self.shape
            and not has_uploads
            and any(at.state == "live" for at in state.jobs)
        ):
            verdict.breaches.append("removed a live job's uploads")

    def exposed(self) -> dict[str, bytes]:
        return {"the master's list": json.dumps(self.drivers()).encode()}
