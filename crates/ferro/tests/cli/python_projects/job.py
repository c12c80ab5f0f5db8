import sys
from importlib.metadata import version
from pathlib import Path

from pyspark.sql import SparkSession, functions


def compute(number):
    import my_job
    from my_job.library import total

    factor = int(Path(my_job.__file__).with_name("factor.txt").read_text())
    return int(total([number, number])) * factor


if __name__ == "__main__":
    spark = SparkSession.builder.getOrCreate()
    row = spark.range(3, 4, 1, 1).select(functions.udf(compute, "long")("id")).first()
    print("RESULT", row[0], compute(3), version("my-job"), sys.argv[1:])
