"""Estimates pi by adding up the area under a quarter circle, in slices, on Spark."""

import math

from pyspark.sql import SparkSession

SLICES = 200_000

spark = SparkSession.builder.appName("pi").getOrCreate()
middles = spark.sparkContext.range(SLICES).map(lambda index: (index + 0.5) / SLICES)
area = middles.map(lambda x: math.sqrt(1 - x * x)).sum() / SLICES
print(f"Pi is roughly {4 * area:.6f}")
spark.stop()
