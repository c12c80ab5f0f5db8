"""The rows of bench/scale.py that need the real API server. They run inside lab/kube."""

import http.client
import json
import os
import shutil
import ssl
import statistics
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import harness
import kubernetes
import scale_inputs as inputs
import serve
import why
from harness import Command, Run, ferro
from scale_table import Table, counted

PODS = "/api/v1/namespaces/default/pods"
MODEL = "model"


class Kubelet(ThreadingHTTPServer):
    """Serves `megabytes` of log for any pod. A real kubelet keeps only the last 10 MiB."""

    megabytes = 0

    def __init__(self, keys: Path) -> None:
        super().__init__(("127.0.0.1", 0), Log)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(keys / "server.crt", keys / "server.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.text = why.chatter().encode()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Log(BaseHTTPRequestHandler):
    server: Kubelet

    def do_GET(self) -> None:
        has_stamps = "timestamps" in parse_qs(urlsplit(self.path).query)
        stamp = datetime.now(UTC).strftime("%FT%T.%f000Z ").encode() * has_stamps
        piece, ending = (
            b"".join(stamp + line for line in text.splitlines(keepends=True))
            for text in (self.server.text, (why.RECORDED / why.ENDING).read_bytes())
        )
        self.send_response(200)
        self.end_headers()
        for _ in range(self.server.megabytes * 10**6 // len(self.server.text)):
            self.wfile.write(piece)
        self.wfile.write(ending)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Bench:
    def __init__(self, table: Table) -> None:
        self.state, self.token = Path(os.environ["KUBE_LAB_STATE"]), serve.account()
        keys = self.state / "pki"
        tls = ssl.create_default_context(cafile=keys / "ca.crt")
        tls.load_cert_chain(keys / "admin.crt", keys / "admin.key")
        self.api = serve.Peer(lambda: http.client.HTTPSConnection(serve.API, context=tls))
        self.kubelet, self.count = Kubelet(keys), 0
        reach = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.kubelet.server_port}},
        }
        self.api.post("/api/v1/nodes", json.dumps({"metadata": {"name": "n"}, "status": reach}))
        self.submit: Command = [ferro(), "submit", *kubernetes.job(*kubernetes.NO_WAIT)]
        self.record = table.work / "cache/submits-v1/recent.jsonl"
        named = ["--name", MODEL, f"--conf=spark.kubernetes.driver.pod.name={MODEL}-driver"]
        harness.run([*self.submit[:-1], *named, self.submit[-1]], table.env)
        self.model_line = self.record.read_text()
        pod = kubernetes.items("pods")[0]
        self.model_id = pod["metadata"]["labels"]["spark-app-selector"]
        metadata = {key: pod["metadata"][key] for key in ("name", "labels")}
        self.model = json.dumps({"metadata": metadata, "spec": pod["spec"] | {"nodeName": "n"}})

    def copy(self, text: str, number: int) -> str:
        return text.replace(MODEL, f"job-{number}").replace(self.model_id, f"spark-{number:032x}")

    def create(self, number: int) -> Any:
        return json.loads(self.api.post(PODS, self.copy(self.model, number)))

    def end(self, number: str) -> None:
        """The driver exits with its own number."""
        path, code = f"{PODS}/job-{number}-driver", int(number)
        pod = json.loads(self.api.post(path, "", 200, "GET"))
        container = {key: pod["spec"]["containers"][0][key] for key in ("name", "image")}
        container["state"] = {"terminated": {"exitCode": code}}
        phase = "Failed" if code else "Succeeded"
        pod["status"] |= {"phase": phase, "containerStatuses": [container]}
        self.api.post(f"{path}/status", json.dumps(pod), 200, "PUT")

    def submits(self, table: Table) -> None:
        work, count, size = table.work, 500 * table.scale, 200 * table.scale
        start = self.submit[:-1]
        job = [*inputs.properties(work, count), self.submit[-1]]
        table.time("`submit`", f"{count:,} settings", [*start, *job])
        table.add("`serve`, one request", f"{count:,} settings", self.request(count))

        def empty() -> None:
            shutil.rmtree(work / "up", ignore_errors=True)
            (work / "up").mkdir()

        upload = f"--conf=spark.kubernetes.file.upload.path=file://{work}/up"
        job = [upload, *inputs.libraries(work, size)]
        table.time("`submit`, uploading", f"{size:,} jars", [*start, *job], before=empty)
        table.beside("`cp`", ["cp", "-r", "lib", "up"], empty)
        job = [upload, inputs.job_jar(work, size)]
        table.time("`submit`, uploading", f"{size:,} MB jar", [*start, *job], before=empty)
        table.beside("`cp`", ["cp", job[1], "up"], empty)
        empty()

    def request(self, settings: int) -> Run:
        flags = [f"--conf={setting}" for setting in inputs.settings(settings)]
        with serve.serve(self.state, self.token) as (server, pid):

            def send(name: str) -> None:
                server.post("/api/v1/spark-submit", serve.request(name, *flags))

            cpu, names = serve.cpu_seconds(pid), [f"served-{settings}-{n}" for n in range(20)]
            seconds = statistics.median(serve.timed(send, name) for name in names)
            cpu = (serve.cpu_seconds(pid) - cpu) / len(names)
            return Run(seconds, cpu, harness.mib(pid, "VmHWM"), "")

    def applications(self, table: Table) -> None:
        """Copies of a real submit's driver, and of its line in ferro's record."""
        count = 1000 * table.scale
        numbers = range(self.count, count)
        serve.at_once(lambda number: self.create(int(number)), map(str, numbers))
        with self.record.open("a") as record:
            record.writelines(self.copy(self.model_line, number) for number in numbers)
        self.count, given = count, f"{count:,} applications"
        serve.at_once(self.end, ["0", "1"])
        self.kubelet.megabytes = 0

        def time(name: str, words: str, expect: str = "") -> None:
            table.time(f"`{name}`", given, [ferro(), *words.split()], expect=expect)

        def kubectl(words: str) -> None:
            table.beside("`kubectl`", ["kubectl", *words.split()])

        time("list", "list", "job-0-driver")
        kubectl("get pods -l spark-role=driver")
        time("list --json", "list --json", "job-0-driver")
        time("status last", "status last", f"job-{count - 1}-driver")
        time("status NAME", "status job-0", "succeeded")
        kubectl("get pod job-0-driver")
        time("wait NAME", "wait job-0")
        kubectl("wait --for=jsonpath={.status.phase}=Succeeded pod/job-0-driver")
        time("logs NAME", "logs job-1", "Exception")
        kubectl("logs job-1-driver")
        time("why NAME", "why job-1", why.ANSWER)
        time("cache prune", "cache prune")
        table.time("`kill NAME`", given, [ferro(), "kill", "job-2"])
        table.beside("`kubectl`", ["kubectl", "delete", "--wait=false", "pod", "job-3-driver"])
        others = {"FERRO_CACHE_DIR": str(table.work / "other")}
        table.time("`status spark-…`", given, [ferro(), "status", f"spark-{0:032x}"], env=others)
        kubectl(f"get pods -l spark-app-selector=spark-{0:032x}")
        table.time("`submit`", given, self.submit, env=others)

    def log(self, table: Table) -> None:
        pod = "job-1-driver"

        def logs(megabytes: int, *flags: str) -> None:
            self.kubelet.megabytes, name = megabytes, " ".join(["logs", *flags])
            run = table.time(
                f"`{name}`", f"{megabytes:,} MB", counted([ferro(), *name.split(), pod])
            )
            if int(run.output) < megabytes * 10**6 - len(self.kubelet.text):
                raise SystemExit(f"{name} printed only {run.output} bytes")

        size = 50 * table.scale
        logs(10 * size)
        logs(size, "-f", "--executors")
        table.beside("`kubectl`", counted(["kubectl", "logs", "-f", "--prefix", pod]))
        table.time("`why APP`", f"{size:,} MB", [ferro(), "why", pod], expect=why.ANSWER)


def measure(table: Table) -> None:
    bench = Bench(table)
    for section in (bench.submits, bench.applications, bench.log):
        table.fill(section)
