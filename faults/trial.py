"""One submit under one fault, and the verdict on it. A cluster manager adds how to see its state."""

import os
import re
import secrets
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from proxy import SIGNALS, Fault, Proxy

SILENCE = 45
"""Seconds without an answer by which ferro must have ended, or said what it waits for."""
OUTAGE = 75
"""Seconds until a lasting fault is lifted."""
HANG = 240
"""Seconds that ferro gets to end once nothing is wrong."""
STARTS = threading.Semaphore(os.cpu_count() or 1)
"""Starting takes the processor. Waiting out a fault does not."""

MAY_LIVE = re.compile(
    "the job goes on|may have the job|may have run|may still be running|not known whether|the job may run"
)


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    """`live`, `succeeded` or `failed`."""
    lacks: tuple[str, ...] = ()
    """What it needs in order to run, and does not have."""


@dataclass(frozen=True)
class State:
    jobs: list[Job]
    leftovers: list[str]
    """Each by the name that ferro would give it."""


@dataclass
class Verdict:
    ending: str = ""
    breaches: list[str] = field(default_factory=list)
    was_pruned: bool = False
    output: str = ""


class Trial:
    """Each has a folder, a proxy and a corner of the cluster to itself."""

    shapes: ClassVar[list[str]]
    """Kinds of job. Each is a set of words, of which `waits` means the same everywhere."""
    commits: ClassVar[list[str]]
    """The steps that create the job."""
    sampled: ClassVar[tuple[str, ...]]
    """The others of a quick campaign. No timing decides whether a kind of job has them."""
    accepted: ClassVar[str]
    """In ferro's output once it has submitted."""
    cleans_with: ClassVar[tuple[str, ...]] = ()
    """The steps without which ferro cannot remove a job's files, or learn that it should."""

    def __init__(self, ferro: Path, root: Path, shape: str, fault: Fault) -> None:
        self.name = f"faults-{secrets.token_hex(4)}"
        self.ferro, self.root, self.folder = ferro, root, root / self.name
        self.shape, self.fault, self.proxy = shape.split(), fault, Proxy(fault)
        self.settings = {"spark.ferro.why.timeout": "3s"}
        for name in ["conf", "home", "tmp"]:
            (self.folder / name).mkdir(parents=True)
        self.env = {name: os.environ[name] for name in ["PATH", "SPARK_HOME"]} | {
            "HOME": str(self.folder / "home"),
            "TMPDIR": str(self.folder / "tmp"),
            "SPARK_CONF_DIR": str(self.folder / "conf"),
            "FERRO_CACHE_DIR": str(self.folder / "cache"),
            "FERRO_ENGINE": "native",
            "FERRO_TUNING": "off",
        }

    def prepare(self) -> list[str]:
        """Starts the proxy, adds to `settings` and `env`, and gives the job's options and file."""
        raise NotImplementedError

    def end_job(self, last_words: str = "") -> None:
        """Has the cluster end the job, if there is one and it will not end by itself."""
        raise NotImplementedError

    def state(self) -> State:
        raise NotImplementedError

    def add_bystander(self) -> Callable[[], bool]:
        """Creates something like a leftover, but not ferro's. The result tells if it is there."""
        return lambda: True

    def exposed(self) -> dict[str, bytes]:
        """All of the job on the cluster that others than its owner may read."""
        raise NotImplementedError

    def sent(self) -> bytes:
        """All that the cluster was sent, but for the header in which a user signs in."""
        return re.sub(rb"(?im)^authorization: .*", b"", b"".join(self.proxy.heard))

    def write(self, name: str, text: str) -> str:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    def save_settings(self) -> None:
        lines = (f"{key} {value}\n" for key, value in self.settings.items())
        self.write("conf/spark-defaults.conf", "".join(lines))

    def command(self, *words: str) -> subprocess.CompletedProcess[str]:
        with STARTS:
            return subprocess.run(
                [self.ferro, *words],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=HANG,
                check=False,
            )

    def run(self) -> Verdict:
        verdict = Verdict()
        try:
            code = self.submit(verdict)
            self.proxy.settle()
            state = self.state()
            self.judge(code, state, verdict)
            if state.leftovers or self.fault.kind == "SIGKILL":
                self.prune(state, verdict)
            self.end_job()
        finally:
            self.proxy.close()
        return verdict

    def submit(self, verdict: Verdict) -> int:
        log, proxy = self.folder / "output", self.proxy
        with STARTS, log.open("w") as output:
            words = ["submit", "--deploy-mode", "cluster", *self.prepare()]
            self.save_settings()
            with proxy.lock:
                process = subprocess.Popen(
                    [self.ferro, *words],
                    env=self.env,
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                )
                proxy.victim = process.pid
            proxy.struck.wait(0.3)
        try:
            self.attend(process, log, verdict)
        finally:
            proxy.victim = 0
            process.kill()
        code = process.wait()
        verdict.output = log.read_text()
        return code

    def attend(self, process: subprocess.Popen[bytes], log: Path, verdict: Verdict) -> None:
        """Watches the clock, and ends the job that ferro waits for."""
        began = time.monotonic()
        struck = accepted = said_before = 0.0
        is_ended = is_heard = False
        while process.poll() is None:
            now, text = time.monotonic(), log.read_text()
            said = len(re.findall("^(?:note|warning): ", text, re.MULTILINE))
            if not self.proxy.struck.is_set():
                said_before = said
            elif not struck:
                struck = now
            elif (
                now > max(struck, self.proxy.last_answer) + SILENCE
                and self.fault.lasts
                and not is_heard
            ):
                is_heard = True
                # On a busy machine, that note may come before the fault does.
                if said == said_before and "note: still waiting" not in text:
                    verdict.breaches.append("waited in silence")
            if struck and now > struck + OUTAGE:
                self.proxy.lifted.set()
            if now > began + OUTAGE + HANG:
                verdict.breaches.append("never ended")
                return
            accepted = accepted or now * (self.accepted in text)
            # The job lasts until the wait has gone through its steps, or has met the fault.
            is_due = now > accepted + 4 or (struck and now > struck + 0.5)
            # After a signal it is ferro that must end, and a job that it leaves has to keep its files.
            is_left = self.fault.kind in SIGNALS and self.proxy.struck.is_set()
            if accepted and is_due and not (is_ended or is_left) and "waits" in self.shape:
                is_ended = True
                self.end_job()
            time.sleep(min(0.5, 0.05 + (now - began) / 20))

    def judge(self, code: int, state: State, verdict: Verdict) -> None:
        jobs, output, fault = state.jobs, verdict.output, self.fault
        is_killed, is_told = code == -9, bool(MAY_LIVE.search(output))
        has_job = any(job.state != "failed" for job in jobs)
        is_whole = len(jobs) == 1 and not jobs[0].lacks
        has_succeeded = is_whole and ("waits" not in self.shape or jobs[0].state == "succeeded")
        # Nothing can be removed from a cluster that does not answer again.
        is_barred = fault.span == "step" and fault.step.startswith(self.cleans_with)
        is_barred |= fault.span == "outage" or self.proxy.was_sluggish
        left = [] if is_killed else state.leftovers
        told = "".join(line for line in output.splitlines() if re.search("left|leaves", line))
        hidden = [name for name in left if name not in told]
        rules = {
            "doubled the job": len(jobs) > 1,
            "reported a success that was none": code == 0 and not has_succeeded,
            "failed, and hid a job": code != 0 and has_job and not (is_told or is_killed),
            f"left {left}": left and not is_barred,
            f"did not name {hidden}": hidden,
            "did not say how to remove what it left": left and not self.advice(output),
            "failed with no reason": code > 0 and "error: " not in output,
            "panicked": "panicked" in output,
        }
        verdict.breaches += [rule for rule, is_broken in rules.items() if is_broken]
        if is_killed:
            verdict.ending = "killed"
        elif code == 0 or (jobs and re.search(" (failed|was killed)$", output, re.MULTILINE)):
            verdict.ending = "went through"
        else:
            verdict.ending = "said a job may run" if is_told else "left no job"

    @staticmethod
    def advice(output: str) -> list[str]:
        """The arguments of the command that ferro gave for its leftovers."""
        found = re.search("`ferro (cache prune[^`]*)`", output)
        return found[1].split() if found else []

    def prune(self, before: State, verdict: Verdict) -> None:
        is_spared, words = self.add_bystander(), self.advice(verdict.output) or ["cache", "prune"]
        verdict.output += self.command(*words).stdout
        if self.state().leftovers != before.leftovers:
            verdict.breaches.append("prune took what a live submit could need")
        for _ in range(3):
            verdict.output += (said := self.command(*words, "--older-than", "0s").stdout)
            # It has little patience, and the machine may be busy.
            if "left out" not in said:
                break
        after = self.state()
        verdict.was_pruned = bool(before.leftovers)
        if after.leftovers:
            verdict.breaches.append(f"prune left {after.leftovers}")
        kept = {job.id: job.lacks for job in before.jobs if job.id not in before.leftovers}
        if any(
            lacks != {at.id: at.lacks for at in after.jobs}.get(job) for job, lacks in kept.items()
        ):
            verdict.breaches.append("prune harmed a job")
        if not is_spared():
            verdict.breaches.append("prune took what is not ferro's")
