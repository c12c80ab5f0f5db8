"""Trials on `lab/yarn`, without Kerberos and with its node stopped, so that no job starts."""

import json
import os
import threading
import zipfile
from collections.abc import Callable
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar
from urllib.request import urlopen
from xml.etree import ElementTree

from trial import Job, State, Trial
from wires import Address, DataTransfer, HadoopRpc, fetch

USER = "alice"
BYSTANDER = "application_1_0001"
BUILDING = threading.Lock()


@cache
def address(key: str) -> Address:
    for file in Path(os.environ["HADOOP_CONF_DIR"]).glob("*-site.xml"):
        if value := ElementTree.parse(file).findtext(f"property[name='{key}']/value"):
            return "127.0.0.1", int(value.rsplit(":", 1)[1])
    raise KeyError(key)


def manager(method: str, path: str, body: bytes | None = None) -> Any:
    server = address("yarn.resourcemanager.webapp.address")
    code, reply = fetch(server, method, f"/ws/v1/cluster/{path}user.name={USER}", body)
    if code >= 400:
        raise OSError(f"{method} {path}: {reply!r}")
    return json.loads(reply)


def listing(folder: str) -> dict[str, Any]:
    path = f"/webhdfs/v1{folder}?op=LISTSTATUS&user.name={USER}"
    code, reply = fetch(address("dfs.namenode.http-address"), "GET", path)
    entries = [] if code == 404 else json.loads(reply)["FileStatuses"]["FileStatus"]
    return {entry["pathSuffix"]: entry for entry in entries}


@cache
def slim_spark(home: Path) -> Path:
    """The installed Spark with only what a submit reads, so that each trial can upload its jars."""
    (home / "jars").mkdir(parents=True)
    for name in ["bin", "python"]:
        (home / name).symlink_to(Path(os.environ["SPARK_HOME"]) / name)
    for prefix in [
        "spark-core_",
        "spark-yarn_",
        "spark-launcher_",
        "spark-common-utils_",
        "hadoop-client-api-",
    ]:
        (jar,) = Path(os.environ["SPARK_HOME"]).glob(f"jars/{prefix}*")
        with (
            zipfile.ZipFile(jar) as whole,
            zipfile.ZipFile(home / "jars" / jar.name, "w", zipfile.ZIP_DEFLATED) as slim,
        ):
            for name in whole.namelist():
                if "/" not in name or any(
                    part in name for part in ["JavaModuleOptions", "Utils$.class"]
                ):
                    slim.writestr(name, whole.read(name))
    return home


class Yarn(Trial):
    shapes: ClassVar = ["plain", "waits", "shares"]
    commits: ClassVar = ["submitApplication"]
    accepted = "Submitted application"
    sampled = ("mkdirs .ferro-v1-ID", "create job.jar", "getApplicationReport", "delete ID")
    cleans_with = ("delete", "getApplicationReport")

    def prepare(self) -> list[str]:
        listen, node = self.proxy.listen, address("dfs.datanode.address")
        ports = node[1], listen(lambda: DataTransfer(node))
        files = listen(lambda: HadoopRpc(address("dfs.namenode.rpc-address"), ports))
        yarn = listen(lambda: HadoopRpc(address("yarn.resourcemanager.address")))
        site = {
            "fs.defaultFS": f"hdfs://127.0.0.1:{files}",
            "yarn.resourcemanager.address": f"127.0.0.1:{yarn}",
            "yarn.resourcemanager.connect.max-wait.ms": 9000,
            "ipc.client.rpc-timeout.ms": self.fault.timeout * 1000,
            "dfs.client.socket-timeout": self.fault.timeout * 1000,
            "dfs.client.failover.max.attempts": 3,
        }
        properties = (f"<property name='{key}' value='{value}'/>" for key, value in site.items())
        self.write("hadoop/yarn-site.xml", f"<configuration>{''.join(properties)}</configuration>")
        with BUILDING:
            self.env["SPARK_HOME"] = str(slim_spark(self.root / "slim-spark"))
        self.env |= {"HADOOP_CONF_DIR": str(self.folder / "hadoop"), "HADOOP_USER_NAME": USER}
        self.settings |= {
            "spark.master": "yarn",
            "spark.yarn.tags": self.name,
            "spark.yarn.stagingDir": f"/tmp/{self.name}",
            "spark.yarn.submit.waitAppCompletion": str("waits" in self.shape),
            "spark.ferro.checks.skip": "main-class,yarn-nodes",
        }
        if "shares" not in self.shape:
            self.settings["spark.yarn.jars"] = "local:/jars/*"
        zipfile.ZipFile(self.folder / "job.jar", "w").close()
        return ["--class", "Job", "job.jar"]

    def applications(self) -> list[Any]:
        return list(
            (manager("GET", f"apps?applicationTags={self.name}&")["apps"] or {}).get("app", [])
        )

    def end_job(self, last_words: str = "") -> None:
        order = json.dumps({"state": "KILLED", "diagnostics": last_words})
        for application in self.applications():
            manager("PUT", f"apps/{application['id']}/state?", order.encode())

    def staged(self, name: str = "") -> dict[str, Any]:
        return listing(f"/tmp/{self.name}/{USER}/.sparkStaging/{name}")

    def state(self) -> State:
        jobs = []
        for application in self.applications():
            state = "live" if application["finalStatus"] == "UNDEFINED" else "failed"
            files = self.staged(application["id"])
            needs = ["job.jar", "__spark_conf__.zip"] * (state == "live")
            lacks = [name for name in needs if not files.get(name, {}).get("length")]
            if "shares" in self.shape and state == "live" and not self.has_jars(files):
                lacks.append("Spark's jars")
            jobs.append(Job(application["id"], state, tuple(lacks)))
        live = [job.id for job in jobs if job.state == "live"]
        return State(jobs, [name for name in self.staged() if name not in [*live, BYSTANDER]])

    def has_jars(self, staged: dict[str, Any]) -> bool:
        """Whether their archive is whole, in the shared place or among the staged files."""
        store = f"/tmp/{self.name}/{USER}/.ferro/jars-v1"
        folders = [
            f"{store}/{at}/{entry}" for at in listing(store) for entry in listing(f"{store}/{at}")
        ]
        size = sum(jar.stat().st_size for jar in self.root.glob("slim-spark/jars/*"))
        places = [staged, *map(listing, folders)]
        return any(at.get("__spark_libs__.tar", {}).get("length", 0) > size for at in places)

    def add_bystander(self) -> Callable[[], bool]:
        folder = f"/tmp/{self.name}/{USER}/.sparkStaging/{BYSTANDER}"
        path = f"/webhdfs/v1{folder}?op=MKDIRS&user.name={USER}"
        fetch(address("dfs.namenode.http-address"), "PUT", path)
        return lambda: BYSTANDER in self.staged()

    def sent(self) -> bytes:
        host, port = address("dfs.namenode.http-address")
        (folder,) = self.staged()
        path = f"/tmp/{self.name}/{USER}/.sparkStaging/{folder}/__spark_conf__.zip"
        url = f"http://{host}:{port}/webhdfs/v1{path}?op=OPEN&user.name={USER}"
        with urlopen(url) as reply, zipfile.ZipFile(BytesIO(reply.read())) as archive:
            return super().sent() + b"".join(map(archive.read, archive.namelist()))

    def exposed(self) -> dict[str, bytes]:
        """The staged files are their owner's alone."""
        if open_ones := [name for name, at in self.staged().items() if at["permission"] != "700"]:
            raise PermissionError(f"others may read {open_ones}")
        return {"the application's report": json.dumps(self.applications()).encode()}
