#!/usr/bin/env python3
"""Times YARN submits, `status` and `logs` beside stock and Hadoop's `yarn`, on lab/yarn.

bench/yarn.py [submit] [running] [manage]
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import chart
from harness import (
    PROJECT,
    Command,
    Run,
    environment,
    ferro,
    median,
    print_table,
    run,
    spark_home,
    stock,
)

VERSION = "4.2.1"
LAB = PROJECT / "lab/yarn"
CLUSTER = ["--master", "yarn", "--deploy-mode", "cluster"]
NO_WAIT = [*CLUSTER, "--conf", "spark.yarn.submit.waitAppCompletion=false"]
ARCHIVE = ["--conf", "spark.yarn.archive=hdfs:///tmp/spark.zip"]
WARM_UP = 200
JOB = """
public class Job {
  public static void main(String[] args) throws Exception {
    new org.apache.spark.SparkContext(new org.apache.spark.SparkConf());
    var out = new java.io.PrintStream(new java.io.BufferedOutputStream(System.out));
    for (long n = Long.parseLong(args[0]); n > 0; n--) out.println("x".repeat(127));
    out.flush();
  }
}
"""


class Bench:
    def __init__(self, work: Path) -> None:
        self.work = work
        listed = subprocess.check_output([LAB, "exec", "env", "-0"], text=True)
        lab = dict(pair.split("=", 1) for pair in listed.split("\0") if pair)
        ours = environment(VERSION, work)
        self.env = lab | {key: ours[key] for key in ours if key.startswith(("SPARK", "FERRO"))}
        self.ferro: Command = [ferro(), "submit"]
        jars = spark_home(VERSION) / "jars"
        (work / "Job.java").write_text(JOB)
        self.run(["javac", "-proc:none", "-cp", jars / "*", "Job.java"])
        self.run(["jar", "cfe", "job.jar", "Job", "Job.class"])
        shutil.copy(PROJECT / "examples/pi.py", work)
        settings = (f"spark.x.key{n} value-{n}\n" for n in range(5000))
        (work / "large.conf").write_text("".join(settings))
        (work / "data.bin").write_bytes(os.urandom(200 << 20))
        with zipfile.ZipFile(work / "spark.zip", "w") as archive:
            for jar in jars.glob("*.jar"):
                archive.write(jar, jar.name)
        self.run(["hdfs", "dfs", "-put", "-f", "spark.zip", "/tmp"])

    def run(self, command: Command) -> Run:
        return run(command, self.env, self.work)

    def submit_and_kill(self, command: Command) -> Run:
        timed = self.run(command)
        self.run([ferro(), "kill", application(timed.output)])
        return timed

    def first_submit(self) -> Run:
        self.run(["hdfs", "dfs", "-rm", "-r", "-f", "/user/alice/.ferro"])
        shutil.rmtree(self.work / "cache", ignore_errors=True)
        return self.submit_and_kill([*self.ferro, *NO_WAIT, "job.jar"])

    def staged(self, *words: str) -> str:
        """The folder on HDFS with the files that ferro uploads for this job."""
        keep = "--conf=spark.yarn.preserve.staging.files=true"
        output = self.submit_and_kill([*self.ferro, *NO_WAIT, keep, *words]).output
        return f".sparkStaging/{application(output)}"

    def floors(self, cases: list[tuple[int, str]]) -> list[float]:
        """For so many runs with the files of these folders, plus a process that does nothing."""
        class_path = f"{self.env['HADOOP_CONF_DIR']}:{spark_home(VERSION)}/jars/*"
        java: Command = ["java", "-cp", class_path, PROJECT / "bench/jobs/YarnFloor.java"]
        output = self.run([*java, *(f"{runs}:{folders}" for runs, folders in cases)]).output
        empty = median([self.run(["true"]) for _ in range(21)]).seconds
        return [float(seconds) + empty for seconds in re.findall(r"(?m)^floor (.+)", output)]

    def submit(self) -> None:
        """With no node, so that no driver starts and competes for the processor."""
        subprocess.check_call([LAB, "stop-node"])

        def timed(command: Command, count: int, *words: str) -> Run:
            return median(
                [self.submit_and_kill([*command, *NO_WAIT, *words]) for _ in range(count)]
            )

        jobs = [
            ("Repeat, stock with `spark.yarn.archive`", 21, ["job.jar"]),
            ("The same, Python", 21, ["pi.py"]),
            ("The same, 5,000 settings", 21, ["--properties-file", "large.conf", "job.jar"]),
            ("The same, with a 200 MiB file", 5, ["--files", "data.bin", "job.jar"]),
        ]
        cases = [(runs, self.staged(*words)) for _, runs, words in jobs]
        small = cases[0][1]
        # The first case warms the servers too, as those of a cluster in service are.
        _, *floors, with_jars = self.floors([(WARM_UP, small), *cases, (5, f"{small},.ferro")])
        first = median([self.first_submit() for _ in range(5)])
        ours = [timed(self.ferro, runs, *words) for _, runs, words in jobs]
        default = timed(stock(VERSION), 3, "job.jar")
        rows = [("First submit", default, first, with_jars)]
        rows.append(("Repeat submit", default, ours[0], floors[0]))
        chart.record("YARN submit, repeated", default.seconds, ours[0].seconds)
        for (name, _, words), own, floor in zip(jobs, ours, floors, strict=True):
            rows.append((name, timed(stock(VERSION), 3, *ARCHIVE, *words), own, floor))
        print_table(
            ["", "stock", "ferro", "Faster", "Floor", "ferro / floor"],
            [
                [*cells(name, theirs, own), f"{floor * 1000:,.0f} ms", f"{own.seconds / floor:.2f}"]
                for name, theirs, own, floor in rows
            ],
        )
        subprocess.check_call([LAB, "start-node"])

    def until_running(self, command: Command) -> float:
        words = [*command, *CLUSTER, "--conf", "spark.yarn.report.interval=100ms", "job.jar", "0"]
        start = time.perf_counter()
        with subprocess.Popen(
            words, env=self.env, cwd=self.work, stderr=subprocess.PIPE, text=True
        ) as submit:
            assert submit.stderr
            line = next(line for line in submit.stderr if "(state: RUNNING)" in line)
            seconds = time.perf_counter() - start
            self.run([ferro(), "kill", application(line)])
            submit.stderr.read()
        return seconds

    def running(self) -> None:
        logger = "rootLogger.level=info\nrootLogger.appenderRef.a.ref=a\nappender.a.name=a\n"
        (self.work / "conf/log4j2.properties").write_text(
            logger + "appender.a.type=Console\nappender.a.target=SYSTEM_ERR\n"
        )
        # The node fetches the shared jars and the archive once. That is not timed.
        commands = [self.ferro, [*stock(VERSION), *ARCHIVE], stock(VERSION)]
        for command in commands[:2]:
            self.until_running(command)
        times = [statistics.median(self.until_running(it) for _ in range(3)) for it in commands]
        print_table(
            ["", "ferro", "stock with `spark.yarn.archive`", "stock"],
            [["Submit to RUNNING", *(f"{seconds:.1f} s" for seconds in times)]],
        )

    def manage(self) -> None:
        def both(theirs: list[str], ours: list[str]) -> tuple[Run, Run]:
            yarn = median([self.run(["yarn", *theirs]) for _ in range(3)])
            return yarn, median([self.run([ferro(), *ours]) for _ in range(5)])

        rows = []
        for name, lines in (("a short job", 0), ("256 MiB", 2 << 20)):
            app = application(self.run([*self.ferro, *CLUSTER, "job.jar", str(lines)]).output)
            self.run([ferro(), "logs", app])  # waits for aggregation
            times = both(["logs", "-applicationId", app], ["logs", "--executors", app])
            rows.append((f"`logs`, {name}", *times))
        rows.insert(0, ("`status`", *both(["application", "-status", app], ["status", app])))
        print_table(["", "`yarn`", "ferro", "Faster"], [cells(*row) for row in rows])


def application(output: str) -> str:
    return str(re.findall(r"application_\d+_\d+", output)[-1])


def cells(name: str, theirs: Run, ours: Run) -> list[str]:
    both = (f"{it.seconds * 1000:,.0f} ms, {it.peak_mib:.0f} MiB" for it in (theirs, ours))
    return [name, *both, f"{theirs.seconds / ours.seconds:.1f}x"]


def main() -> None:
    """Uses the lab that is up in YARN_LAB_STATE, or else starts one for itself."""
    with tempfile.TemporaryDirectory() as work:
        is_own = "YARN_LAB_STATE" not in os.environ
        os.environ.setdefault("YARN_LAB_STATE", f"{work}/lab")
        try:
            subprocess.check_call([LAB, "up"])
            bench = Bench(Path(work))
            parts = {"submit": bench.submit, "running": bench.running, "manage": bench.manage}
            for name in sys.argv[1:] or parts:
                parts[name]()
        finally:
            if is_own:
                subprocess.check_call([LAB, "down"])


if __name__ == "__main__":
    main()
