#!/usr/bin/env python3
"""Times local jobs under stock and under ferro, in turns."""

import argparse
import statistics
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import chart
from harness import CACHE, Command, Run, environment, ferro, median, print_table, run, spark_home

JOBS = Path(__file__).resolve().parent / "jobs"
PARTS = ["short", "first", "overhead", "long"]
# The sizes at which stock takes about 20 seconds and 150 seconds on two cores.
HEAVY = {"CPU-heavy, 20 s": 8, "CPU-heavy, minutes": 200}

HEADER = ["Job", "Stock", "ferro", "Ratio", "Single pairs", "CPU ratio", "Peak, stock / ferro"]


class Bench:
    def __init__(self, version: str, work: Path) -> None:
        self.home, self.work = spark_home(version), work
        self.env = environment(version, work) | {"FERRO_CACHE_DIR": str(CACHE)}
        javac: Command = ["javac", "-proc:none", "-cp", self.home / "jars/*", "-d", "classes"]
        subprocess.run([*javac, JOBS / "Jobs.java"], cwd=work, check=True)
        subprocess.run(
            ["jar", "cfe", "jobs.jar", "Jobs", "-C", "classes", "."], cwd=work, check=True
        )
        subprocess.run([ferro(), "cache", "warm"], env=self.env, check=True)

    def short_jobs(self) -> dict[str, Command]:
        examples = self.home / "examples/src/main/python"
        return {
            "Java, pi": ["jobs.jar", "pi"],
            "Java, JSON and pivot": ["jobs.jar", "report"],
            "Python, Spark's pi.py": [examples / "pi.py"],
            "Python, Spark's wordcount.py": [examples / "wordcount.py", examples / "als.py"],
            "Python, Parquet": [JOBS / "orders.py"],
            "SQL shell": ["-f", JOBS / "visits.sql"],
        }

    def pair(self, words: Command, *, cold: bool) -> tuple[Run, Run]:
        script, command = ("spark-sql", "sql") if words[0] == "-f" else ("spark-submit", "submit")
        stock = run([self.home / "bin" / script, *words], self.env, self.work)
        # Deleting the empty cache also ends the builder that the run leaves behind.
        with tempfile.TemporaryDirectory() as empty:
            env = self.env | ({"FERRO_CACHE_DIR": empty} if cold else {})
            return stock, run([ferro(), command, *words], env, self.work)

    def compare(self, jobs: Mapping[str, Command], runs: int, *, cold: bool = False) -> list[float]:
        """Prints a table, and returns the geometric means of stock's and ferro's seconds."""
        rows, medians = [], []
        for name, words in jobs.items():
            pairs = [self.pair(words, cold=cold) for _ in range(runs)]
            ratios = [a.seconds / b.seconds for a, b in pairs]
            a, b = map(median, zip(*pairs, strict=True))
            medians.append((a.seconds, b.seconds))
            rows.append(
                [name, f"{a.seconds:.2f} s", f"{b.seconds:.2f} s", f"{a.seconds / b.seconds:.2f}x"]
                + [f"{min(ratios):.2f} to {max(ratios):.2f}"]
                + [f"{a.cpu_seconds / b.cpu_seconds:.2f}x"]
                + [f"{a.peak_mib:.0f} / {b.peak_mib:.0f} MiB"]
            )
        means = [statistics.geometric_mean(side) for side in zip(*medians, strict=True)]
        rows.append(["Geometric mean", "", "", f"{means[0] / means[1]:.2f}x", "", "", ""])
        print_table(HEADER, rows)
        return means

    def overhead(self) -> None:
        """`explain` does all that `submit` does before its exec, and then prints it."""
        rows = []
        for name, words in list(self.short_jobs().items())[:3:2]:
            runs = [run([ferro(), "explain", *words], self.env, self.work) for _ in range(50)]
            rows.append([name, f"{median(runs).seconds * 1000:.1f} ms"])
        print_table(["Job", "ferro's own time"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spark", nargs="+", default=["4.2.1", "3.5.10"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for version in options.spark:
        with tempfile.TemporaryDirectory() as work:
            bench = Bench(version, Path(work))
            for part in options.parts:
                print(f"Spark {version}, {part}\n")
                if part == "short":
                    means = bench.compare(bench.short_jobs(), options.runs)
                    if version == chart.SPARK:
                        chart.record("Short local jobs, whole run", *means)
                elif part == "first":
                    jobs = dict(list(bench.short_jobs().items())[:3:2])
                    bench.compare(jobs, options.runs, cold=True)
                elif part == "overhead":
                    bench.overhead()
                else:
                    heavy = {k: ["jobs.jar", "heavy", str(n)] for k, n in HEAVY.items()}
                    bench.compare(heavy, options.runs)


if __name__ == "__main__":
    main()
