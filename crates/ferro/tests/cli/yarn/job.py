"""Adds up a file on HDFS, with a module and an archive that were sent along, and exits as told."""

import sys

import factor
from pyspark import SparkContext

with SparkContext() as spark:
    numbers = spark.textFile("/tmp/numbers.txt", 2)
    print(f"sum={numbers.map(factor.apply).sum()} as {spark.sparkUser()}")
sys.exit(int(sys.argv[1]))
