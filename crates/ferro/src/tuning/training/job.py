"""Loads the classes that Python jobs need: the gateway, workers, and the usual file formats."""

from operator import add

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as f

spark = SparkSession.builder.getOrCreate()
context = spark.sparkContext
shared, count = context.broadcast({"k": 1}), context.accumulator(0)
pairs = context.parallelize(range(100), 2).map(lambda n: (n % 7, shared.value["k"])).cache()
pairs.reduceByKey(add).join(pairs).sortByKey().saveAsTextFile("pairs")
context.textFile("pairs").foreach(lambda line: count.add(len(line)))

rows = spark.createDataFrame([(n, f"w{n % 5} x", n / 3) for n in range(50)], ["id", "text", "x"])
rows = rows.withColumn("day", f.to_date(f.lit("2020-01-01"))).withColumn("at", f.now())
for kind in ["parquet", "csv", "json", "orc"]:
    rows.write.mode("overwrite").option("header", True).partitionBy("text").format(kind).save(kind)
    back = spark.read.options(header=True, inferSchema=True).format(kind).load(kind)
    back.where("id > 3").groupBy("text").agg(f.sum("x"), f.countDistinct("id")).show()

words = rows.select("id", f.explode(f.split(f.regexp_replace("text", "x", "y"), " ")).alias("word"))
ranked = words.withColumn("rank", f.row_number().over(Window.partitionBy("word").orderBy("id")))
ranked.join(rows, "id", "left").select(f.udf(str.upper)("word"), "rank").distinct().collect()
rows.fillna(0).dropDuplicates(["text"]).describe().rdd.count()
rows.printSchema()
spark.stop()
