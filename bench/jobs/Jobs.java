import static org.apache.spark.sql.functions.*;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/** The benchmark's Java jobs. None of them is among those that the start-up archive learns from. */
public class Jobs {
  public static void main(String[] args) {
    SparkSession spark = SparkSession.builder().getOrCreate();
    JavaSparkContext context = new JavaSparkContext(spark.sparkContext());
    switch (args[0]) {
      case "pi" -> pi(context);
      case "report" -> report(spark);
      case "heavy" -> heavy(spark, context, Integer.parseInt(args[1]));
      default -> throw new IllegalArgumentException(args[0]);
    }
    spark.stop();
  }

  static void pi(JavaSparkContext context) {
    int darts = 200_000;
    long hits = context.parallelize(Collections.nCopies(darts, 0), 2)
        .filter(dart -> Math.hypot(Math.random(), Math.random()) < 1).count();
    System.out.println("Pi is roughly " + 4.0 * hits / darts);
  }

  static void report(SparkSession spark) {
    spark.range(20_000)
        .select(col("id"), pmod(hash(col("id")), lit(12)).as("month"), rand(1).as("amount"))
        .write().mode("overwrite").json("sales");
    spark.read().json("sales").groupBy(col("id").mod(3).as("shop")).pivot("month")
        .agg(stddev("amount")).orderBy("shop").show();
  }

  /** Generated code, shuffles, sorts and plain Java, in proportion to `size`. */
  static void heavy(SparkSession spark, JavaSparkContext context, int size) {
    Dataset<Row> rows = spark.range(0, size * 1_000_000L, 1, 2 * size)
        .select(pmod(xxhash64(col("id")), lit(200_000)).as("key"), md5(col("id").cast("string")).as("text"));
    System.out.println(rows.groupBy("key").agg(max("text").as("text")).agg(min("text")).first());
    System.out.println(context.parallelize(Collections.nCopies(2 * size, 0), 2 * size)
        .flatMapToPair(part -> {
          List<Tuple2<String, Integer>> words = new ArrayList<>();
          new Random(1).ints(250_000, 0, 50_000).forEach(n -> words.add(new Tuple2<>("w" + n, 1)));
          return words.iterator();
        }).reduceByKey(Integer::sum).count());
  }
}
