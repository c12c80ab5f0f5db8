"""Trials on `lab/kube`. No scheduler takes the pods, and the trial writes how they end."""

import json
import os
import ssl
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from trial import Job, State, Trial
from wires import Http, fetch

API = ("127.0.0.1", 6443)
KINDS = ["pods", "configmaps", "secrets", "persistentvolumeclaims", "services", "networkpolicies"]
CLAIM = "spark.kubernetes.driver.volumes.persistentVolumeClaim.data"


@cache
def administrator() -> ssl.SSLContext:
    keys = Path(os.environ["KUBE_LAB_STATE"]) / "pki"
    tls = ssl.create_default_context(cafile=keys / "ca.crt")
    tls.load_cert_chain(keys / "admin.crt", keys / "admin.key")
    return tls


def call(method: str, path: str, body: object = None) -> Any:
    headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
    data = json.dumps(body).encode() if body else None
    code, reply = fetch(API, method, path, data, headers, administrator())
    if code >= 400 and code not in [404, 409]:
        raise OSError(f"{method} {path}: {reply!r}")
    return json.loads(reply)


def step(method: str, path: str) -> str:
    parts = path.split("?")[0].split("/")
    kind = parts[parts.index("namespaces") + 2] if "namespaces" in parts[:-2] else parts[-1]
    return f"{'WATCH' if 'watch=true' in path else method} {kind}"


def owner(item: Any) -> Any:
    return item["metadata"].get("ownerReferences", [{}])[0].get("uid")


class Kubernetes(Trial):
    shapes: ClassVar = ["plain", "waits succeeds named", "waits secret claim upload"]
    commits: ClassVar = ["POST pods"]
    accepted = "pod name: "
    sampled = ("POST configmaps", "POST secrets", "POST services", "PATCH configmaps")

    def prepare(self) -> list[str]:
        call("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})
        call("POST", self.path("serviceaccounts"), {"metadata": {"name": "default"}})
        port = self.proxy.listen(lambda: Http(API, step, administrator()))
        self.settings |= {
            "spark.master": f"k8s://http://127.0.0.1:{port}",
            "spark.kubernetes.namespace": self.name,
            "spark.kubernetes.container.image": "none",
            "spark.kubernetes.scheduler.name": "none",
            "spark.kubernetes.submission.requestTimeout": str(self.fault.timeout * 1000),
            "spark.kubernetes.submission.waitAppCompletion": str("waits" in self.shape),
            "spark.kubernetes.file.upload.path": str(self.folder / "uploads"),
        }
        if "named" in self.shape:
            self.settings["spark.kubernetes.driver.pod.name"] = "driver"
        if "secret" in self.shape:
            self.settings["spark.app.password"] = "x"
        if "claim" in self.shape:
            options = {"claimName": "OnDemand", "storageClass": "none", "sizeLimit": "1Gi"}
            self.settings |= {f"{CLAIM}.options.{key}": value for key, value in options.items()}
            self.settings[f"{CLAIM}.mount.path"] = "/data"
        if "upload" in self.shape:
            self.settings["spark.files"] = self.write("data.txt", "1")
        return ["--class", "Job", "local:///job.jar"]

    def path(self, kind: str) -> str:
        group = "apis/networking.k8s.io" if kind == "networkpolicies" else "api"
        return f"/{group}/v1/namespaces/{self.name}/{kind}"

    def objects(self, kinds: list[str]) -> dict[str, Any]:
        """By `kind/name`. One that awaits only a controller's finalizer counts as deleted."""
        return {
            f"{kind}/{item['metadata']['name']}": item
            for kind in kinds
            for item in call("GET", self.path(kind))["items"]
            if "deletionTimestamp" not in item["metadata"]
            and item["metadata"]["name"] not in ["kube-root-ca.crt", "bystander"]
        }

    def end_job(self, last_words: str = "") -> None:
        code, phase = (0, "Succeeded") if "succeeds" in self.shape else (7, "Failed")
        for pod in self.objects(["pods"]).values():
            container = {"name": pod["spec"]["containers"][0]["name"], "image": "none"}
            container["state"] = {"terminated": {"exitCode": code, "message": last_words}}
            status = {"status": {"phase": phase, "containerStatuses": [container]}}
            call("PATCH", f"{self.path('pods')}/{pod['metadata']['name']}/status", status)

    def state(self) -> State:
        objects = self.objects(KINDS)
        pods = [objects.pop(name) for name in list(objects) if name.startswith("pods/")]
        # What has lost its owner is the garbage collector's, whether or not the lab runs one.
        owners = [None, *(pod["metadata"]["uid"] for pod in pods)]
        objects = {name: item for name, item in objects.items() if owner(item) in owners}
        uploads = [path.name for path in self.folder.glob("uploads/*")]
        leftovers = [item["metadata"]["name"] for item in objects.values() if not owner(item)]
        needs = {"services", "secrets" if "secret" in self.shape else "configmaps"}
        needs |= {"persistentvolumeclaims"} if "claim" in self.shape else set()
        lacks = sorted(needs - {name.split("/")[0] for name in objects})
        lacks += ["its upload"] * ("upload" in self.shape and not uploads)
        states = {"Succeeded": "succeeded", "Failed": "failed"}
        jobs = [
            Job(pod["metadata"]["name"], states.get(pod["status"]["phase"], "live"), tuple(lacks))
            for pod in pods
        ]
        leftovers += [job.id for job in jobs if job.state == "live" and "services" in job.lacks]
        return State(jobs, leftovers + ([] if pods else uploads))

    def add_bystander(self) -> Callable[[], bool]:
        call("POST", self.path("configmaps"), {"metadata": {"name": "bystander"}})
        return lambda: call("GET", self.path("configmaps") + "/bystander")["kind"] == "ConfigMap"

    def exposed(self) -> dict[str, bytes]:
        objects = self.objects([*KINDS, "events"])
        for name, item in objects.items():
            if name.startswith("secrets/"):
                del item["data"]
        return {name: json.dumps(item).encode() for name, item in objects.items()}
