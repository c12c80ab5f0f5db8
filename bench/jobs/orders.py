"""A small Parquet job."""

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

spark = SparkSession.builder.getOrCreate()
orders = spark.range(50_000).select(
    (f.col("id") % 100).alias("customer"), (f.rand(1) * 50).alias("price")
)
orders.write.mode("overwrite").parquet("orders")
totals = spark.read.parquet("orders").groupBy("customer").agg(f.avg("price").alias("mean"))
print(totals.orderBy(f.desc("mean")).take(3))
spark.stop()
