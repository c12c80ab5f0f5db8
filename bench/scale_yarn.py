"""The rows of bench/scale.py that need YARN. Its node is stopped, so no driver starts."""

import http.client
import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import scale_inputs as inputs
import serve
import yarn
from harness import Command, ferro
from scale_table import Table

APPS = "/ws/v1/cluster/apps"
KEEP_ALL = "yarn.resourcemanager.max-completed-applications=20000"


class Bench:
    def __init__(self, table: Table) -> None:
        shown = subprocess.check_output([yarn.LAB, "exec", "env", "-0"], env=table.env, text=True)
        table.env = dict(pair.split("=", 1) for pair in shown.split("\0") if pair)
        site = ElementTree.parse(Path(table.env["HADOOP_CONF_DIR"], "yarn-site.xml"))
        address = site.findtext("property[name='yarn.resourcemanager.webapp.address']/value", "")
        self.manager, self.count = serve.Peer(lambda: http.client.HTTPConnection(address)), 0

    def submits(self, table: Table) -> None:
        size = 200 * table.scale
        submit: Command = [ferro(), "submit", *yarn.NO_WAIT, "--class=Job"]
        # The first one uploads Spark's jars.
        table.repeat([*submit, inputs.job_jar(table.work)], {}, lambda: None)
        table.time("`submit`", f"{size:,} jars", [*submit, *inputs.libraries(table.work, size)])
        table.time("`submit`", f"{size:,} MB jar", [*submit, inputs.job_jar(table.work, size)])
        table.beside("`hdfs dfs -put`", ["hdfs", "dfs", "-put", "-f", "job.jar", "/tmp"])

    def create(self, name: str) -> None:
        """An application that fails at once, for want of its queue."""
        new = json.loads(self.manager.post(f"{APPS}/new-application?user.name=alice", "", 200))
        application = {
            "application-id": new["application-id"],
            "application-name": name,
            "application-type": "SPARK",
            "queue": "absent",
            "am-container-spec": {"commands": {"command": "true"}},
            "resource": {"memory": 1024, "vCores": 1},
        }
        self.manager.post(f"{APPS}?user.name=alice", json.dumps(application), 202)

    def applications(self, table: Table) -> None:
        count = 1000 * table.scale
        serve.at_once(self.create, (f"job-{number}" for number in range(self.count, count)))
        self.count, given = count, f"{count:,} applications"
        table.time("`list`", given, [ferro(), "list", "--master=yarn"], expect="job-0 ")
        table.beside("`yarn`", ["yarn", "application", "-list", "-appStates", "ALL"])
        status: Command = [ferro(), "status", "--master=yarn", "job-0"]
        table.time("`status NAME`", given, status, expect="failed")


def measure(table: Table) -> None:
    os.environ["YARN_LAB_STATE"] = table.env["YARN_LAB_STATE"] = str(table.work / "lab")
    try:
        subprocess.check_call([yarn.LAB, "up", KEEP_ALL])
        subprocess.check_call([yarn.LAB, "stop-node"])
        bench = Bench(table)
        table.fill(bench.submits)
        table.fill(bench.applications)
    finally:
        subprocess.check_call([yarn.LAB, "down"])
