package demo;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** The first argument says what to do. The rest are printed. */
public class Job {
  public static void main(String[] args) throws Exception {
    for (String arg : args) System.out.println("arg [" + arg + "]");
    if (args[0].equals("fail")) throw new IllegalStateException("failed on purpose");
    if (args[0].equals("sleep")) Thread.sleep(600_000);
    SparkConf conf = new SparkConf();
    try (JavaSparkContext spark = new JavaSparkContext(conf)) {
      System.out.println("started as " + spark.sparkUser() + " with " + conf.get("spark.yarn.archive", "no archive"));
      while (args[0].equals("gate") && !Files.exists(Path.of(args[1]))) Thread.sleep(100);
      if (args[0].equals("scale")) scale(spark);
      // The executors read HDFS, which takes a token under Kerberos, and a file that YARN gave them.
      int sum = spark.textFile("/tmp/numbers.txt", 2)
          .map(line -> Integer.parseInt(line) * Integer.parseInt(Files.readString(Path.of("env/factor")).strip()))
          .reduce(Integer::sum);
      System.out.println("sum=" + sum);
    }
  }

  private static void scale(JavaSparkContext spark) throws Exception {
    // The tasks end by themselves: an interrupt can kill an executor that is still loading classes.
    String gate = Path.of("grown").toAbsolutePath().toString();
    var busy = spark.parallelize(List.of(1, 2, 3), 3).foreachAsync(task -> {
      while (!Files.exists(Path.of(gate))) Thread.sleep(100);
    });
    awaitExecutors(spark, 2);
    Files.createFile(Path.of(gate));
    busy.get();
    awaitExecutors(spark, 1);
  }

  private static void awaitExecutors(JavaSparkContext spark, int count) throws Exception {
    while (spark.sc().statusTracker().getExecutorInfos().length - 1 != count) Thread.sleep(100);
    System.out.println("executors=" + count);
  }
}
