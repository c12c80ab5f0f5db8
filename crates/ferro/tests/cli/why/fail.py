"""Fails in the way that its argument names."""

import importlib
import mmap
import os
import sys
import time

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext
from pyspark.sql import SparkSession


def rows():
    return SparkContext().parallelize([1, 0], 1)


def sql():
    return SparkSession.builder.getOrCreate()


def ratio(count):
    return 100 / count


def grow(_=None):
    kept = []
    for _ in range(30):
        kept.append(b"x" * (50 << 20))
        time.sleep(0.1)
    time.sleep(60)


def reserve():
    with mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, prot=0):
        time.sleep(60)


def fill_disk():
    with open("/scratch/spill", "wb") as file:
        file.write(b"x" * (20 << 20))
    time.sleep(600)


def broadcast(rows):
    spark = sql()
    large = spark.range(0, rows, 1, 20).selectExpr("id", "repeat('x', 1000 + id % 2) AS text")
    spark.range(10).join(large.hint("broadcast"), "id").collect()


def write_twice():
    for _ in range(2):
        sql().range(1).write.csv(f"out-{os.getpid()}")


def quietly():
    numbers = rows()
    numbers.context.setLogLevel("WARN")
    print("rows:", numbers.count(), flush=True)


def recover():
    numbers = rows()
    try:
        numbers.map(lambda _: importlib.import_module("absent")).collect()
    except Py4JJavaError:
        numbers.count()
    return {}["region"]


{
    "count": lambda: rows().map(str).count(),
    "divide": lambda: rows().map(ratio).collect(),
    "module": lambda: rows().map(lambda _: importlib.import_module("sklearn.svm")).collect(),
    "recover": recover,
    "text": lambda: SparkContext().textFile(sys.argv[2]).count(),
    "format": lambda: sql().read.format(sys.argv[2]).load(),
    "jdbc": lambda: sql().read.jdbc("jdbc:postgresql://127.0.0.1:1/shop", "orders"),
    "column": lambda: sql().range(1).select("idd"),
    "grow-worker": lambda: rows().foreach(grow),
    "broadcast": lambda: broadcast(int(sys.argv[2])),
    "write-twice": write_twice,
    "quietly": quietly,
    "grow": grow,
    "reserve": reserve,
    "fill-disk": fill_disk,
    "sleep": lambda: time.sleep(600),
    "nothing": lambda: None,
}[sys.argv[1]]()
