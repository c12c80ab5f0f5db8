// Loads the classes that Scala and Java jobs need: RDDs, typed datasets, and SQL.
import org.apache.spark.sql.functions._
case class Item(id: Long, name: String, price: Double, tags: Seq[String]);
{
  val pairs = sc.parallelize(1 to 100, 2).map(n => (n % 7, n.toString)).cache()
  pairs.reduceByKey(_ + _).join(pairs.groupByKey()).sortByKey().saveAsTextFile("pairs")
  sc.textFile("pairs").flatMap(_.split(",")).distinct().toJavaRDD.collect()
  val numbers = new org.apache.spark.api.java.JavaSparkContext(sc).parallelize(java.util.Arrays.asList(1, 2))
  numbers.mapToPair(n => (n, n)).reduceByKey(_ + _).values.reduce(_ + _)

  val items = (1 to 50).map(n => Item(n, s"n${n % 5}", n / 3.0, Seq("a", "b"))).toDS.repartition(2).cache()
  items.filter(_.id > 1).map(_.name).groupByKey(identity).count().collect()
  items.withColumn("twice", udf((n: Long) => n * 2).apply($"id")).write.parquet("items")
  spark.read.parquet("items").createOrReplaceTempView("items")
  spark.sql("""
    with totals as (
      select name, sum(cast(price as decimal(10, 2))) total, avg(price) mean, min(id) low, max(id) high,
        collect_list(id) ids
      from items where name like 'n%' and id between 1 and 40 group by name having count(*) > 1)
    select /*+ merge(t) */ upper(i.name), round(mean, 1), coalesce(total, 0), size(ids),
      case when low > 2 then concat(i.name, '!') else substr(i.name, 1, 1) end,
      date_format(date_add(current_date(), int(id)), 'yyyy-MM'), to_json(struct(id, tags)),
      rank() over (partition by i.name order by price desc), sum(price) over (order by id)
    from items i join totals t on i.name = t.name
    where id in (select id from range(30)) and price > (select min(price) from items)
    order by 1, 2 limit 10""").show()
  items.union(items).rollup("name").count().orderBy("count").collect()
}
