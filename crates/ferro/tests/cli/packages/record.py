#!/usr/bin/env python3
"""Record again which jars stock resolves for each `--packages` line of stock.txt.

Usage: SPARK_HOME=DIR record.py. Each line gets a cold Ivy cache and an empty home.
"""

import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

RECORD = Path(__file__).with_name("stock.txt")


def default_repository(spark_home: Path) -> str:
    """The first of the repositories compiled into Spark 4."""
    with zipfile.ZipFile(next(spark_home.glob("jars/spark-common-utils_*.jar"))) as jar:
        constants = jar.read("org/apache/spark/util/MavenUtils$.class")
    urls: list[bytes] = re.findall(rb"https://[\w./-]+", constants)
    return urls[0].decode()


def stock_jars(spark_home: Path, packages: str) -> list[str]:
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {
            "DEFAULT_ARTIFACT_REPOSITORY": default_repository(spark_home),
            "JAVA_TOOL_OPTIONS": f"-Duser.home={home} -XX:TieredStopAtLevel=1",
        }
        # Stock prints the class path, then fails to find the class.
        arguments = ["--verbose", "--packages", packages, "--class", "None", "none.jar"]
        command = [str(spark_home / "bin/spark-submit"), *arguments]
        log = subprocess.run(command, env=env, capture_output=True, text=True, check=False).stderr
    if "Classpath elements:" not in log:
        print(f"stock could not resolve {packages}:\n{log[-1500:]}", file=sys.stderr)
        return []
    return re.findall(r"/jars/(\S+\.jar)$", log.partition("Classpath elements:")[2], re.MULTILINE)


def main() -> int:
    spark_home = Path(os.environ["SPARK_HOME"])
    wanted = [line for line in RECORD.read_text().splitlines() if line and line[0] != " "]
    found = {packages: stock_jars(spark_home, packages) for packages in wanted}
    blocks = ("\n  ".join([packages, *jars]) + "\n" for packages, jars in found.items())
    RECORD.write_text("\n".join(blocks))
    return 0 if all(found.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
