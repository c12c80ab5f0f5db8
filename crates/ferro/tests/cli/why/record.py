#!/usr/bin/env python3
"""Causes failures on real Spark, and records what they leave in logs/.

    record.py local|yarn|token|kube|standalone [CASE...]

A cluster's cases run under its lab's `exec`; docs/why.md has the commands. FERRO_BINARY names
ferro, and SPARK_HOME a Spark 4. The cases `scala`, `guava` and `old-…` also need a Spark 3.5 in
OLD_SPARK_HOME, `python-version` a Python of another minor version in OTHER_PYTHON, and `disk-full`
the right to mount in a namespace of its own. The untrimmed logs stay in target/why-logs.
"""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import time
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[4]
WORK = PROJECT / "target/why-logs"
FERRO = os.environ.get("FERRO_BINARY", str(PROJECT / "target/debug/ferro"))
SPARK = os.environ["SPARK_HOME"]
JAVA = f"--class demo.Fail {WORK}/fail.jar"
PYTHON = f"{HERE}/fail.py"
COMMON = "-c spark.ui.enabled=false -c spark.task.maxFailures=1 --driver-memory 512m"
UNCHECKED = "-c spark.ferro.checks.skip=java-version,scala-version,python-version"
CLUSTER = "--deploy-mode cluster --executor-memory 512m -c spark.executor.instances=1"
QUICK = "-XX:TieredStopAtLevel=1"
KEPT_INFO = re.compile(
    r"Running Spark version|Default ResourceProfile|ApplicationAttemptId|(Start|Finish)\w+ task|"
    r"Final app status|MemoryStore started|Will (request|allo)"
    r"|Executor updated|removed:|exitCode|Successfully stopped|Job \d+ (failed|finished)"
    r"|Starting executor ID|Client: $|Adding task set|Driver terminated"
)


def run(line, stdin=None, **variables):
    output = subprocess.run(
        shlex.split(line),
        input=stdin,
        cwd=WORK,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return output.stdout


def build():
    if (WORK / "fail.jar").exists():
        return
    print(run(f"javac -J{QUICK} -proc:none -cp {SPARK}/jars/* -d classes {HERE}/Fail.java"), end="")
    with zipfile.ZipFile(WORK / "fail.jar", "w") as jar:
        for file in (WORK / "classes/demo").iterdir():
            code = file.read_bytes()
            if "Newer" in file.name:
                code = code[:7] + bytes([44 + 99]) + code[8:]
            if "Absent" not in file.name:
                jar.writestr(f"demo/{file.name}", code)


def trim(log):
    """Drops most INFO lines and Spark's deeper frames, and this machine's names."""
    lines, depth = [], 0
    log = re.sub(r"(?s)={79}\n[^\n]*executor launch context.*?={79}", "", log)
    for line in log.splitlines():
        depth = depth + 1 if re.match(r"(\[[^]]*\] )?\s+at ", line) else 0
        is_chatter = " INFO " in line and not KEPT_INFO.search(line)
        if not is_chatter and (depth <= 3 or "demo." in line) and "Picked up JAVA" not in line:
            lines.append(line.rstrip()[:1500])
    text = "\n".join(lines) + "\n"
    places = {HERE: "/jobs", WORK: "/jobs", PROJECT: "/project", Path.home(): "/home/alice"}
    for home in [SPARK, os.environ.get("OLD_SPARK_HOME", SPARK)]:
        places |= {Path(home).resolve(): "/opt/spark", home: "/opt/spark"}
    for name in ["YARN_LAB_STATE", "KUBE_LAB_STATE", "STANDALONE_LAB_STATE", "FERRO_CACHE_DIR"]:
        places |= {os.environ[name]: "/lab"} if name in os.environ else {}
    for path, stand_in in places.items():
        text = text.replace(str(path), stand_in)
    return re.sub(rf"\b{re.escape(socket.gethostname())}\b", "host", text)


def save(name, log):
    (WORK / f"{name}.log").write_text(log)
    (HERE / f"logs/{name}.log").write_text(trim(log))


def until(text, read):
    for _ in range(300):
        if re.search(text, read()):
            return
        time.sleep(2)
    sys.exit(f"never saw {text!r} in:\n{read()[-3000:]}")


def local(words, **variables):
    return run(f"{FERRO} submit --master local[1] {COMMON} {UNCHECKED} {words}", **variables)


def old(words):
    return local(words, SPARK_HOME=os.environ["OLD_SPARK_HOME"])


def guava():
    call = "com.google.common.base.Objects.toStringHelper(a);"
    source = (
        f"package demo; public class Dated {{ public static void main(String[] a) {{ {call} }} }}"
    )
    (WORK / "Dated.java").write_text(source)
    run(f"javac -J{QUICK} -proc:none -cp {os.environ['OLD_SPARK_HOME']}/jars/* -d dated Dated.java")
    run("jar cf dated.jar -C dated .")
    return local("--class demo.Dated dated.jar")


def disk_full():
    (WORK / "small").mkdir(exist_ok=True)
    submit = f"{FERRO} submit --master local[1] {COMMON} -c spark.local.dir=small {JAVA} spill"
    return run(f"unshare -rm sh -c 'mount -t tmpfs -o size=4m none small && exec {submit}'")


def scala():
    source = "package demo\nobject Old { def main(a: Array[String]) = println(a.mkString) }\n"
    (WORK / "Old.scala").write_text(source)
    jars = f"{os.environ['OLD_SPARK_HOME']}/jars"
    compiler = ":".join(map(str, Path(jars).glob("scala-*.jar")))
    run(f"java {QUICK} -cp {compiler} scala.tools.nsc.Main -usejavacp -d old.jar Old.scala")
    return local("--class demo.Old old.jar")


LOCAL = {
    "java-exception": lambda: local(f"{JAVA} parse"),
    "python-exception": lambda: local(f"{PYTHON} divide"),
    "missing-class": lambda: local(f"{JAVA} absent"),
    "java-version": lambda: local(f"{JAVA} newer"),
    "driver-heap": lambda: local(f"{JAVA} driver-heap"),
    "result-size": lambda: local(f"-c spark.driver.maxResultSize=1m {JAVA} big-result"),
    "fetch": lambda: local(f"-c spark.stage.maxConsecutiveAttempts=2 {JAVA} lose-shuffle"),
    "python-module": lambda: local(f"{PYTHON} module"),
    "python-version": lambda: local(
        f"{PYTHON} count",
        PYSPARK_DRIVER_PYTHON=sys.executable,
        PYSPARK_PYTHON=os.environ["OTHER_PYTHON"],
    ),
    "s3a": lambda: local(f"{PYTHON} text s3a://bucket/key"),
    "kafka": lambda: local(f"{PYTHON} format kafka"),
    "scala": scala,
    "recovered": lambda: local(f"{PYTHON} recover"),
    "success": lambda: local(f"{JAVA} count"),
    "column": lambda: local(f"{PYTHON} column"),
    "gs": lambda: local(f"{PYTHON} text gs://bucket/key"),
    "delta": lambda: local(f"{PYTHON} format delta"),
    "jdbc": lambda: local(f"{PYTHON} jdbc"),
    "unserializable": lambda: local(f"{JAVA} unserializable"),
    "direct-memory": lambda: local(
        f"--driver-java-options -XX:MaxDirectMemorySize=64m {JAVA} direct"
    ),
    "metaspace": lambda: local(f"--driver-java-options -XX:MaxMetaspaceSize=24m {JAVA} count"),
    "broadcast": lambda: local(f"{PYTHON} broadcast 900000"),
    "broadcast-timeout": lambda: local(
        f"-c spark.sql.adaptive.enabled=false -c spark.sql.broadcastTimeout=1 {PYTHON} broadcast 9000000"
    ),
    "disk-full": disk_full,
    "python-missing": lambda: local(
        f"{PYTHON} count",
        PYSPARK_DRIVER_PYTHON=sys.executable,
        PYSPARK_PYTHON="./environment/bin/python",
    ),
    "java-modules": lambda: local(f"{JAVA} reflect"),
    "guava": guava,
    "output-exists": lambda: local(f"{PYTHON} write-twice"),
    "static": lambda: local(f"--master local[1,2] {JAVA} static"),
    "old-java-exception": lambda: old(f"{JAVA} parse"),
    "old-python-exception": lambda: old(f"{PYTHON} divide"),
    "old-driver-heap": lambda: old(f"{JAVA} driver-heap"),
    "old-s3a": lambda: old(f"{PYTHON} text s3a://bucket/key"),
    "old-kafka": lambda: old(f"{PYTHON} format kafka"),
    "old-column": lambda: old(f"{PYTHON} column"),
}


def logs(app="last"):
    return run(f"{FERRO} logs --executors {app}")


def status(app="last"):
    return run(f"{FERRO} status {app}")


def yarn(words, attempts=1, wait=True):
    options = (
        f"-c spark.yarn.maxAppAttempts={attempts} -c spark.yarn.submit.waitAppCompletion={wait}"
    )
    report = run(f"{FERRO} submit --master yarn {CLUSTER} {COMMON} {options} {words}")
    # What follows the last report is ferro's own account, which must not be the evidence.
    return report.split("\nerror: ")[0] + "\n" + (logs() if wait else "")


def yarn_report(text):
    """The scheduler's diagnostics, as Hadoop's command line prints them."""
    until(text, status)
    return run(f"yarn application -status {status().split()[1]}")


def yarn_full_queue():
    yarn(f"--name first --driver-memory 3g {PYTHON} sleep", wait=False)
    yarn(f"--name second --driver-memory 3g {PYTHON} sleep", wait=False)
    log = yarn_report("used up")
    run(f"{FERRO} kill second")
    run(f"{FERRO} kill first")
    return log


def yarn_lost_node():
    yarn(f"{PYTHON} sleep", wait=False)
    until("Prepar|ApplicationAttemptId", logs)
    run(f"{PROJECT}/lab/yarn stop-node")
    return yarn_report("failed")


def yarn_no_nodes():
    yarn(f"{PYTHON} sleep", wait=False)
    log = yarn_report("NodeManagers")
    run(f"{FERRO} kill last")
    run(f"{PROJECT}/lab/yarn start-node")
    return log


def yarn_client():
    run(
        f"{FERRO} submit --master yarn {COMMON} --num-executors 1 --executor-memory 512m {JAVA} parse"
    )
    app = json.loads(run(f"{FERRO} list --master yarn --json"))[0]["id"]
    until("Final app status", lambda: logs(app))
    return logs(app)


YARN = {
    "yarn-client": yarn_client,
    "yarn-executor-physical": lambda: yarn(f"{PYTHON} grow-worker"),
    "yarn-driver-physical": lambda: yarn(f"{PYTHON} grow"),
    "yarn-driver-virtual": lambda: yarn(f"{PYTHON} reserve"),
    "yarn-attempts": lambda: yarn(f"{JAVA} orders", attempts=2),
    "yarn-no-context": lambda: yarn(f"{PYTHON} nothing"),
    "yarn-kerberos": lambda: local(f"{PYTHON} text /user/alice", KRB5CCNAME=f"FILE:{WORK}/none"),
    "yarn-full-queue": yarn_full_queue,
    "yarn-lost-node": yarn_lost_node,
    "yarn-no-nodes": yarn_no_nodes,
}


# YARN cannot keep the logs with an expired token, so only the report is left.
TOKEN = {"yarn-token": lambda: yarn(f"{JAVA} outlive-token").split("\nerror: ")[0]}


def kube(name, words, sign="Status: +Failed", setup=None):
    """Records `kubectl describe` and the log, once they show the sign."""
    if setup:
        run(f"kubectl {setup}")
    settings = {
        "container.image": "spark:test",
        "driver.pod.name": name,
        "authenticate.driver.serviceAccountName": "spark",
        "driver.request.cores": "500m",
        "executor.request.cores": "500m",
        "submission.waitAppCompletion": "false",
        "file.upload.path": f"file://{os.environ['KUBE_LAB_SHARE']}",
    }
    options = " ".join(f"-c spark.kubernetes.{key}={value}" for key, value in settings.items())
    options += "".join(f" -c spark.{it}.extraJavaOptions={QUICK}" for it in ["driver", "executor"])
    master = os.environ["KUBE_LAB_MASTER"]
    run(f"{FERRO} submit --master {master} {CLUSTER} {COMMON} {options} {words}")

    def read():
        return run(f"kubectl describe pod {name}") + run(f"kubectl logs {name}")

    until(sign, read)
    return read()


def kube_preempted():
    cores = f"{K}driver.request.cores={os.cpu_count() * 700}m"
    kube("preempted", f"{cores} {PYTHON} sleep", "Status: +Running")
    run("kubectl create priorityclass urgent --value=1000")
    container = {"name": "urgent", "image": "spark:test", "command": ["sleep", "600"]}
    container["resources"] = {"requests": {"cpu": f"{os.cpu_count() * 700}m"}}
    spec = {"priorityClassName": "urgent", "containers": [container]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "urgent"}, "spec": spec}
    run("kubectl create -f -", json.dumps(pod))
    events = "kubectl get events --field-selector involvedObject.name=preempted"
    until("Preempted", lambda: run(events))
    run("kubectl delete pod urgent --wait=false")
    return run(events)


def kube_drained():
    """Asks for an eviction as `kubectl drain` does. A finalizer keeps the pod."""
    kube("drained", f"{PYTHON} sleep", "Status: +Running")
    run("""kubectl patch pod drained -p '{"metadata": {"finalizers": ["example.org/keep"]}}'""")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "drained"}}
    path = "/api/v1/namespaces/default/pods/drained/eviction"
    run(f"kubectl create --raw {path} -f -", json.dumps(eviction))
    until("Terminated", lambda: run("kubectl describe pod drained"))
    return run("kubectl get pod drained -o jsonpath-as-json={.status}")


K = "-c spark.kubernetes."
TOUCH_HEAP = "-Xms512m -XX:+AlwaysPreTouch"
SCRATCH = f"{K}driver.volumes.emptyDir.scratch"
KUBE = {
    "kube-image": lambda: kube(
        "image",
        f"{K}container.image=127.0.0.1:1/spark:typo {K}driver.request.cores=1m {JAVA} count",
        "ErrImagePull",
    ),
    "kube-cpu": lambda: kube("cpu", f"{K}driver.request.cores=640 {JAVA} count", "Insufficient"),
    "kube-selector": lambda: kube("selector", f"{K}node.selector.pool=gpu {JAVA} count", "didn't"),
    "kube-mount": lambda: kube(
        "mount",
        f"{K}driver.secrets.absent=/keys {K}driver.request.cores=1m {JAVA} count",
        "FailedMount",
    ),
    "kube-driver-memory": lambda: kube("driver-memory", f"{PYTHON} grow"),
    # Under cgroup v1 the kernel kills the largest process alone, so the executor lives on.
    "kube-worker-killed": lambda: kube("executor-memory", f"{PYTHON} grow-worker"),
    "kube-executor-memory": lambda: kube(
        "small-overhead",
        f"-c spark.executor.memoryOverhead=16m -c 'spark.executor.extraJavaOptions={TOUCH_HEAP}' "
        f"-c spark.executor.maxNumFailures=1 {JAVA} count",
    ),
    "kube-rbac": lambda: kube(
        "rbac", f"{K}authenticate.driver.serviceAccountName=default {JAVA} count"
    ),
    "kube-evicted": lambda: kube(
        "evicted",
        f"{SCRATCH}.mount.path=/scratch {SCRATCH}.options.sizeLimit=1Mi {PYTHON} fill-disk",
    ),
    "kube-preempted": kube_preempted,
    "kube-drained": kube_drained,
    "kube-quota": lambda: kube("quota", f"{JAVA} count", setup="create quota team --hard=pods=5"),
}


def standalone(words, sign="state +failed"):
    master = os.environ["STANDALONE_LAB_MASTER"]
    run(f"{FERRO} submit --master {master} {CLUSTER} {COMMON} --total-executor-cores 1 {words}")
    until(sign, lambda: status() + logs())
    return logs()


def standalone_no_room():
    log = standalone(f"--executor-memory 64g {JAVA} count", "has not accepted")
    run(f"{FERRO} kill last")
    return log


def standalone_late_executors():
    """A job that logs only warnings waits for another job's cores, and then succeeds."""
    standalone(f"--name first --total-executor-cores 7 {JAVA} STOP", "Running task")
    submit = f"{FERRO} submit --master {os.environ['STANDALONE_LAB_MASTER']} {COMMON}"
    log = WORK / "late.out"
    with log.open("w") as out:
        words = shlex.split(f"{submit} --total-executor-cores 1 {PYTHON} quietly")
        with subprocess.Popen(words, stdout=out, stderr=out, cwd=WORK):
            until("has not accepted", log.read_text)
            run(f"{FERRO} kill first")
    return log.read_text()


IMPATIENT = "-c spark.network.timeout=20s -c spark.network.timeoutInterval=5s"
STANDALONE = {
    "standalone-killed": lambda: standalone(f"{JAVA} KILL"),
    "standalone-halted": lambda: standalone(f"{JAVA} halt"),
    "standalone-frozen": lambda: standalone(f"{IMPATIENT} {JAVA} STOP"),
    "standalone-late-executors": standalone_late_executors,
    "standalone-executor-heap": lambda: standalone(f"{JAVA} executor-heap"),
    "standalone-no-room": standalone_no_room,
}

if __name__ == "__main__":
    groups = {"local": LOCAL, "yarn": YARN, "token": TOKEN, "kube": KUBE, "standalone": STANDALONE}
    cases = groups[sys.argv[1]]
    WORK.mkdir(parents=True, exist_ok=True)
    build()
    for case in sys.argv[2:] or cases:
        save(case, cases[case]())
        print(case, flush=True)
