"""Runs the trials of one cluster manager, inside its lab. README.md describes them."""

import argparse
import random
import re
import resource
import signal
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from on_kubernetes import Kubernetes
from on_standalone import Standalone
from on_yarn import Yarn
from proxy import ERRORS, NETWORK, SIGNALS, SLOW, Fault
from trial import Trial, Verdict

MANAGERS: dict[str, type[Trial]] = {
    "kubernetes": Kubernetes,
    "yarn": Yarn,
    "standalone": Standalone,
}
ENDINGS = ["went through", "left no job", "said a job may run", "killed"]
SPANS = ["once", "once", "step", "outage"]
AT_ONCE = 40
AT_ONCE_IF_QUICK = 4
"""No run waits out a fault then, so more would only slow the servers."""

Case = tuple[str, Fault]


class Campaign:
    def __init__(self, options: argparse.Namespace, root: Path) -> None:
        self.options, self.root = options, root
        self.manager = MANAGERS[options.manager]
        self.pool = ThreadPoolExecutor(AT_ONCE_IF_QUICK if options.quick else AT_ONCE)
        self.shapes_of: dict[str, list[str]] = {}
        self.has_errors: dict[str, bool] = {}

    def run(self, case: Case) -> tuple[Trial, Verdict]:
        trial = self.manager(self.options.ferro, self.root, *case)
        verdict = trial.run()
        if verdict.breaches or self.options.only:
            print(f"\n{case[0]}: {case[1]}: {verdict.breaches or verdict.ending}")
            print("    " + verdict.output[-3000:].replace("\n", "\n    "), flush=True)
        return trial, verdict

    def learn_steps(self) -> None:
        """From runs without a fault, so that a new request is covered with no change here."""
        cases = [(shape, Fault()) for shape in self.manager.shapes]
        for (shape, _), (trial, verdict) in zip(cases, self.pool.map(self.run, cases), strict=True):
            if verdict.breaches or verdict.ending != "went through":
                raise SystemExit(f"`{shape}` fails without a fault:\n{verdict.output}")
            self.has_errors |= trial.proxy.steps
            for step in trial.proxy.steps:
                if not self.options.quick or step in [*trial.commits, *trial.sampled]:
                    self.shapes_of.setdefault(step, []).append(shape)

    def cells(self) -> list[tuple[str, str]]:
        kinds = [at for at in NETWORK + SIGNALS if not (self.options.quick and at in SLOW)]
        return [
            (step, kind)
            for step in self.shapes_of
            for kind in kinds
            if kind not in ERRORS or self.has_errors[step]
            if re.search(self.options.only, f"{kind} at {step}")
        ]

    def cases(self) -> Iterator[Case]:
        """Rounds of every fault at every step. A case's details follow from its name and the seed."""
        for number in range(self.options.runs):
            dice = {at: random.Random(f"{self.options.seed} {number} {at}") for at in self.cells()}
            # A quick campaign ends within its first round, so what matters most comes first.
            order = {
                at: (at[0] not in self.manager.commits, die.random()) for at, die in dice.items()
            }
            for step, kind in sorted(dice, key=order.__getitem__):
                yield from self.variants(step, kind, dice[step, kind])

    def variants(self, step: str, kind: str, die: random.Random) -> list[Case]:
        is_full = not self.options.quick
        shape, after = die.choice(self.shapes_of[step]), die.random() < 0.5
        if kind not in SIGNALS:
            span = die.choice(SPANS) if is_full and kind != "late" else "once"
            return [(shape, Fault(step, kind, span, after and kind in ["stall", "500"]))]
        echo = die.random() < 0.3 and is_full
        moments = [False, True] if step in self.manager.commits else [after]
        return [(shape, Fault(step, kind, after=after, echo=echo)) for after in moments]

    def go(self) -> bool:
        """Some steps depend on timing. A run that does not come to its fault is not counted."""
        self.learn_steps()
        cases, runs = self.cases(), self.options.runs
        a_round = sum(len(self.variants(*cell, random.Random())) for cell in self.cells())
        wanted = runs if self.options.quick else max(runs, a_round)
        counts, breaches = Counter[str](), 0
        while batch := list(islice(cases, wanted - counts["runs"])):
            for trial, verdict in self.pool.map(self.run, batch):
                breaches += bool(verdict.breaches)
                if trial.proxy.struck.is_set():
                    counts.update(["runs", verdict.ending] + ["pruned"] * verdict.was_pruned)
        if self.options.only:
            print(*sorted(self.shapes_of), sep=", ")
        figures = [f"{counts[name]} {name}" for name in ["runs", *ENDINGS, "pruned"]]
        figures = [f"{len(self.shapes_of)} steps", *figures, f"{breaches} broke a rule"]
        print(f"{self.options.manager}: {', '.join(figures)}")
        return not breaches and counts["runs"] >= runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manager", choices=MANAGERS)
    parser.add_argument("ferro", type=lambda path: Path(path).resolve(), help="the binary")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=200, help="the least number of runs")
    parser.add_argument("--quick", action="store_true", help="fixed steps, and no waiting")
    parser.add_argument("--only", default="", help="a pattern for cases: 'lose at POST pods'")
    options = parser.parse_args()
    # A caught signal is back to its default in a child. One that the caller ignores would not be.
    for number in [signal.SIGINT, signal.SIGHUP]:
        signal.signal(number, signal.default_int_handler)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory(prefix="ferro-faults-") as root:
        raise SystemExit(not Campaign(options, Path(root)).go())


if __name__ == "__main__":
    main()
