#!/usr/bin/env python3
"""`ferro serve` on the real API server of lab/kube: bench/serve.py [SUBMITS]

Needs root. SUBMITS (default 10,000) is the length of the run for rate and memory. The floor is the
same objects, sent straight to the API server with no checks, look-ups or owners.
"""

import http.client
import json
import os
import re
import ssl
import statistics
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import harness

API = "127.0.0.1:6443"
VERSION = "4.2.1"
CALLERS = 8
KINDS = ("configmaps", "pods", "services", "networkpolicies")
MODEL = "model-job"


class Peer:
    """An HTTP server, with a lasting connection for each thread."""

    def __init__(self, connect: Callable[[], http.client.HTTPConnection], token: str = "") -> None:
        self.connect, self.local = connect, threading.local()
        self.headers = {"Content-Type": "application/json"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def post(self, path: str, body: str, status: int = 201, method: str = "POST") -> bytes:
        if not hasattr(self.local, "connection"):
            self.local.connection = self.connect()
        self.local.connection.request(method, path, body.encode(), self.headers)
        response = self.local.connection.getresponse()
        answer: bytes = response.read()
        if response.status != status:
            raise SystemExit(f"{path} answered {response.status}: {answer!r}")
        return answer


def kubectl(*words: str | Path) -> str:
    return subprocess.check_output(["kubectl", *words], text=True)


def request(name: str, *more: str) -> str:
    """What the operator sends for a small SparkApplication."""
    submission = str(uuid.uuid5(uuid.NAMESPACE_OID, name))
    conf = {
        "spark.kubernetes.namespace": "default",
        "spark.kubernetes.container.image": "spark",
        "spark.kubernetes.submission.waitAppCompletion": "false",
        "spark.kubernetes.driver.pod.name": f"{name}-driver",
        "spark.kubernetes.authenticate.driver.serviceAccountName": "spark",
        "spark.executor.instances": "2",
    }
    body: dict[str, Any] = {"submission_id": submission}
    owner = {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication"}
    for role in ("driver", "executor"):
        label = f"spark.kubernetes.{role}.label.sparkoperator.k8s.io"
        conf |= {f"{label}/app-name": name, f"{label}/submission-id": submission}
        conf |= {f"{label}/launched-by-spark-operator": "true", f"spark.{role}.memory": "1g"}
        body[f"{role}_pod_template"] = {
            "metadata": {"ownerReferences": [owner | {"name": name, "uid": submission}]},
            "spec": {"containers": [{"name": f"spark-kubernetes-{role}"}]},
        }
    words = ["--master", f"k8s://https://{API}", "--deploy-mode", "cluster", "--name", name]
    words += [word for key, value in conf.items() for word in ("--conf", f"{key}={value}")]
    words += [*more, "--class", "Job", "local:///job.jar"]
    return json.dumps(body | {"spark_submit_args": words})


@contextmanager
def serve(state: Path, token: str) -> Iterator[tuple[Peer, int]]:
    """The server as the manifest's account, and its process id."""
    work, key = state.parent, "spark.kubernetes.authenticate.submission"
    (work / "token").write_text(token)
    command: harness.Command = [
        *(harness.ferro(), "serve", "--listen=127.0.0.1:8080", "--client-timeout=10m"),
        *("-c", f"{key}.oauthTokenFile={work}/token"),
    ]
    log, env = work / "serve.log", harness.environment(VERSION, work)
    with log.open("w") as file, subprocess.Popen(command, env=env, stderr=file) as process:
        try:
            while "listening" not in log.read_text():
                if process.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.05)
            yield Peer(lambda: http.client.HTTPConnection("127.0.0.1:8080")), process.pid
        finally:
            process.terminate()


def model_objects(state: Path) -> list[tuple[str, str]]:
    """The URL and the body of each object of the first submit, as the audit log has them."""
    events = map(json.loads, (state / "logs/audit.log").read_text().splitlines())
    return [
        (event["requestURI"], json.dumps(event["requestObject"]))
        for event in events
        if event["verb"] == "create" and event["objectRef"]["resource"] in KINDS
        if event["user"]["username"] == "system:serviceaccount:ferro:ferro"
    ]


def cpu_seconds(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def timed(send: Callable[[str], None], name: str) -> float:
    start = time.perf_counter()
    send(name)
    return time.perf_counter() - start


def at_once(send: Callable[[str], None], names: Iterable[str]) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(send, names))
    return time.perf_counter() - start


def account() -> str:
    """Applies the manifest, and returns a token of its account."""
    kubectl("apply", "-f", harness.PROJECT / "deploy/serve.yaml")
    return kubectl("create", "token", "-n", "ferro", "ferro", "--duration=2h").strip()


def measure(state: Path, count: int) -> None:
    token = account()
    tls = ssl.create_default_context(cafile=state / "pki/ca.crt")
    api = Peer(lambda: http.client.HTTPSConnection(API, context=tls), token)
    with serve(state, token) as (server, pid):
        submitted: list[str] = []

        def submit(name: str, status: int = 201) -> None:
            server.post("/api/v1/spark-submit", request(name), status)
            submitted.append(name)

        def floor(name: str) -> None:
            for path, body in model:
                api.post(path, re.sub(f"{MODEL}|spark-drv", name, body))

        submit(MODEL)
        model = model_objects(state)
        senders: dict[str, Callable[[str], None]] = {"ferro": submit, "floor": floor}
        times: dict[str, list[float]] = {who: [] for who in senders}
        for number in range(min(count, 300)):
            for who, send in senders.items():
                times[who].append(timed(send, f"{who}-one-{number}"))

        # In turns, since the API server slows as it fills.
        sizes = {"ferro": count // 10, "floor": max(count // 50, CALLERS)}
        seconds, memory, cpu = dict.fromkeys(senders, 0.0), [], cpu_seconds(pid)
        for part in range(10):
            for who, send in senders.items():
                seconds[who] += at_once(send, (f"{who}-{part}-{n}" for n in range(sizes[who])))
            memory.append(f"{harness.mib(pid, 'VmRSS'):.1f}")
        cpu = (cpu_seconds(pid) - cpu) / (10 * sizes["ferro"])
        at_once(lambda name: submit(name, 200), submitted[:: max(count // 100, 1)])
        peak = harness.mib(pid, "VmHWM")

    listed = kubectl("get", "pods", "--no-headers", "-L", "spark-app-name").splitlines()
    drivers = Counter(line.split()[-1] for line in listed if not line.startswith("floor"))
    if drivers != Counter(set(submitted)):
        raise SystemExit("the submits did not make exactly one driver each")
    rows = [
        [
            who,
            f"{statistics.median(taken) * 1000:.1f}",
            f"{statistics.quantiles(taken, n=100)[98] * 1000:.1f}",
            round(10 * sizes[who] * 60 / seconds[who]),
        ]
        for who, taken in times.items()
    ]
    harness.print_table(["Sender", "Median ms", "99% ms", f"A minute, {CALLERS} at a time"], rows)
    header = ["Submits, one driver each", "MiB after each tenth", "Peak MiB", "CPU ms a submit"]
    harness.print_table(
        header, [[len(drivers), " ".join(memory), f"{peak:.1f}", f"{cpu * 1000:.1f}"]]
    )


def main(words: list[str]) -> None:
    count = int(words[0]) if words and words[0].isdigit() else 0 if words else 10_000
    if count < 10 or len(words) > 1:
        raise SystemExit(__doc__)
    if "KUBE_LAB_MASTER" in os.environ:
        measure(Path(os.environ["KUBE_LAB_STATE"]), count)
        return
    # The lab's network has no way out, so builds and installs come first.
    harness.spark_home(VERSION)
    harness.on_kube([__file__, *words], "--api-only")


if __name__ == "__main__":
    main(sys.argv[1:])
