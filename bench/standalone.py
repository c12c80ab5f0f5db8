#!/usr/bin/env python3
"""Times a cluster-mode submit to a real master: standalone.py [VERSION...]

Each submit starts a real driver, which has ended before the next. The floor is a replay of ferro's
own bytes, plus the time of a process that does nothing.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import chart
import harness
import replay
from harness import Command, Run

LAB = harness.PROJECT / "lab/standalone"
RUNS, WARM_UP = 15, 30
LARGE_SETTINGS, LARGE_ARGUMENTS = 5000, 1000
HEADER = [
    "Spark",
    "Protocol",
    "Input",
    "Stock",
    "ferro",
    "Faster",
    "curl",
    "Floor",
    "ferro / floor",
]


class Bench:
    def __init__(self, version: str, work: Path, env: Mapping[str, str]) -> None:
        self.version, self.work, self.env = version, work, env
        self.seen: set[str] = set()
        (work / "A.java").write_text("public class A { public static void main(String[] a) {} }")
        self.run(["javac", "A.java"])
        self.run(["jar", "cf", "a.jar", "A.class"])
        settings = (f"spark.x.key{n} value-{n}\n" for n in range(LARGE_SETTINGS))
        (work / "large.conf").write_text("".join(settings))

    def run(self, command: Command) -> Run:
        return harness.run(command, self.env, self.work)

    def manage(self, *words: str) -> Command:
        return [harness.ferro(), *words, "--master", self.env["STANDALONE_LAB_MASTER"]]

    def end(self, driver: str) -> None:
        self.seen.add(driver)
        for verb in "kill", "wait":
            subprocess.run(
                self.manage(verb, driver), env=self.env, capture_output=True, check=False
            )

    def submit(self, command: Command) -> Run:
        timed = self.run(command)
        self.end(replay.DRIVER.findall(timed.output.encode())[0].decode())
        return timed

    def submit_with_stock(self, words: Command) -> Run:
        timed = self.run([*harness.stock(self.version), *words])
        # Stock prints no id, and exits with 0 even if no driver was made.
        driver = json.loads(self.run(self.manage("list", "--json")).output)[0]["id"]
        if driver in self.seen:
            raise SystemExit(f"stock made no driver:\n{timed.output}")
        self.end(driver)
        return timed

    def floor(self, recording: replay.Recording) -> float:
        seconds, driver = recording.play()
        self.end(driver)
        return seconds + self.run(["true"]).seconds

    def curl(self, recording: replay.Recording) -> Command:
        (self.work / "body.json").write_bytes(recording.submit.split(b"\r\n\r\n", 1)[1])
        url = "http://{}:{}/v1/submissions/create".format(*recording.master)
        return ["curl", "-sf", "--noproxy", "*", "--json", "@body.json", url]

    def compare(self, protocol: str, size: str) -> list[str]:
        is_rest = protocol == "REST"
        url = self.env["STANDALONE_LAB_REST" if is_rest else "STANDALONE_LAB_MASTER"]
        job = [
            "-c",
            f"spark.master.rest.enabled={json.dumps(is_rest)}",
            "--deploy-mode=cluster",
            "--class=A",
        ]
        large = ["--properties-file", "large.conf", "a.jar", *map(str, range(LARGE_ARGUMENTS))]
        job += large if size == "large" else ["a.jar"]

        def ferro(master: str, *more: str) -> Run:
            return self.submit([harness.ferro(), "submit", "--master", master, *more, *job])

        # A master in service has its code compiled. No worker takes these drivers.
        for _ in range(WARM_UP):
            ferro(url, "--driver-cores", "99")
        host, port = url.removeprefix("spark://").split(":")
        recording = replay.record((host, int(port)), ferro)
        ours, floors, curls = [], [], []
        for _ in range(RUNS):
            ours.append(ferro(url))
            floors.append(self.floor(recording))
            curls += [self.submit(self.curl(recording))] if is_rest else []
        # Over RPC it sleeps for 5 s, so one run tells enough.
        theirs = [self.submit_with_stock(["--master", url, *job]) for _ in range(1 + 2 * is_rest)]
        own, stock, floor = harness.median(ours), harness.median(theirs), statistics.median(floors)
        if (self.version, size) == (chart.SPARK, "small"):
            chart.record(f"Standalone submit, {protocol}", stock.seconds, own.seconds)
        return [
            *(self.version, protocol, size, show(stock), show(own)),
            f"{stock.seconds / own.seconds:.0f}x",
            show(harness.median(curls)) if curls else "",
            f"{floor * 1000:.1f} ms",
            f"{own.seconds / floor:.2f}",
        ]


def show(run: Run) -> str:
    return f"{run.seconds * 1000:,.{int(run.seconds < 0.1)}f} ms, {run.peak_mib:.0f} MiB"


def main() -> None:
    rows = []
    for version in sys.argv[1:] or ["4.2.1", "3.5.10"]:
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            env = harness.environment(version, work) | {"STANDALONE_LAB_STATE": f"{work}/lab"}
            subprocess.run([LAB, "up"], env=env, check=True)
            try:
                lines = (work / "lab/env").read_text().splitlines()
                bench = Bench(version, work, env | dict(line.split("=", 1) for line in lines))
                for protocol in "RPC", "REST":
                    rows += [bench.compare(protocol, size) for size in ("small", "large")]
            finally:
                subprocess.run([LAB, "down"], env=env, check=True)
    harness.print_table(HEADER, rows)


if __name__ == "__main__":
    main()
