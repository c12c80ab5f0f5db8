"""The table of bench/scale.py: each command on the usual input, and on ten times that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import harness
from harness import Command, Run

VERSION = "4.2.1"
USUAL, TENFOLD = 1, 10
RUNS = 7
# No further run starts once a command has had this many seconds.
PATIENCE = 0.5
HEADER = ["Command", "Input", "Usual", "Tenfold", "Growth: CPU, memory", "Peer, tenfold", "Faster"]


@dataclass
class Row:
    command: str
    inputs: list[str] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    peer: tuple[str, Run] | None = None

    def cells(self) -> list[str]:
        usual, last = self.runs[0], self.runs[-1]
        cells = [self.command, " → ".join(self.inputs), cell(usual), "", "", "", ""]
        if len(self.runs) > 1:
            cpu, memory = last.cpu_seconds / usual.cpu_seconds, last.peak_mib / usual.peak_mib
            cells[3:5] = cell(last), f"{cpu:.1f}x, {memory:.1f}x"
        if self.peer:
            name, run = self.peer
            cells[5:] = f"{name}: {cell(run)}", f"{run.seconds / last.seconds:.1f}x"
        return cells


def cell(run: Run) -> str:
    return f"{run.seconds * 1000:,.0f} ({run.cpu_seconds * 1000:,.0f}) ms, {run.peak_mib:.0f} MiB"


def counted(command: Command) -> Command:
    """Sends a large output down a pipe, and prints its length."""
    return ["bash", "-o", "pipefail", "-c", '"$@" | wc -c', "bash", *command]


class Table:
    """A section goes through the same rows twice: with `scale` at USUAL, and then at TENFOLD."""

    def __init__(self, work: Path) -> None:
        self.work, self.scale = work, USUAL
        self.env = harness.environment(VERSION, work) | {"FERRO_TUNING": "no-build"}
        self.rows: list[Row] = []
        self.next_row = 0

    def fill(self, section: Callable[["Table"], None]) -> None:
        first = len(self.rows)
        for self.scale in (USUAL, TENFOLD):
            self.next_row = first
            section(self)

    def add(self, command: str, given: str, run: Run) -> None:
        if self.next_row == len(self.rows):
            self.rows.append(Row(command))
        self.rows[self.next_row].inputs.append(given)
        self.rows[self.next_row].runs.append(run)
        self.next_row += 1

    def time(
        self,
        name: str,
        given: str,
        command: Command,
        *,
        expect: str = "",
        env: Mapping[str, str] = {},
        before: Callable[[], object] = lambda: None,
    ) -> Run:
        """Adds a row. `expect` is in the right answer."""
        run = self.repeat(command, env, before)
        if expect not in run.output:
            raise SystemExit(f"{command} did not print {expect!r}:\n{run.output[-3000:]}")
        self.add(name, given, run)
        return run

    def beside(
        self, name: str, command: Command, before: Callable[[], object] = lambda: None
    ) -> None:
        """Gives the last row its peer, on the tenfold input alone: peers are slow."""
        if self.scale == TENFOLD:
            self.rows[self.next_row - 1].peer = name, self.repeat(command, {}, before)

    def repeat(self, command: Command, env: Mapping[str, str], before: Callable[[], object]) -> Run:
        runs: list[Run] = []
        while len(runs) < RUNS and sum(run.seconds for run in runs) < PATIENCE:
            before()
            runs.append(harness.run(command, {**self.env, **env}, self.work))
        return harness.median(runs)

    def print(self) -> None:
        harness.print_table(HEADER, [row.cells() for row in self.rows])
