package demo;

import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.SparkException;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.shuffle.FetchFailedException;
import scala.Tuple2;

/** Runs one application for each argument, such as `lz4` or `zstd-unfinished`, named after it. */
public class Logs {
  public static void main(String[] names) throws Exception {
    for (String name : names) {
      String codec = name.split("-")[0];
      SparkConf conf = new SparkConf().setAppName(name).setMaster("local[4,2]")
          .set("spark.ui.enabled", "false")
          .set("spark.eventLog.compress", "" + !codec.equals("plain"))
          .set("spark.eventLog.compression.codec", codec.equals("plain") ? "lz4" : codec)
          .set("spark.eventLog.rolling.enabled", "" + name.contains("rolled"))
          .set("spark.eventLog.rolling.maxFileSize", "10m")
          .set("spark.eventLog.logStageExecutorMetrics", "true")
          .set("spark.executor.metrics.pollingInterval", "20ms");
      if (name.contains("troubled")) {
        conf.set("spark.shuffle.spill.numElementsForceSpillThreshold", "500");
      }
      JavaSparkContext spark = new JavaSparkContext(conf);
      Tasks tasks = new Tasks(spark);
      JavaRDD<Integer> parts = spark.parallelize(List.of(0, 1, 2, 3, 4, 5, 6, 7), 8);
      JavaPairRDD<Integer, Integer> sums = pairs(parts).reduceByKey(Integer::sum, 3);
      sums.count();
      // The stage before the shuffle is skipped this time.
      sums.count();
      if (name.contains("rolled") && codec.equals("plain")) {
        spark.setLocalProperty("padding", "x".repeat(3 << 20));
        for (int job = 0; job < 2; job++) spark.parallelize(List.of(1), 1).count();
      }
      // A flush ends no block of these codecs. This keeps the first job out of the last block.
      if (name.equals("lz4") || name.equals("lzf")) {
        spark.setLocalProperty("padding", "x".repeat(1 << 17));
        spark.parallelize(List.of(1), 1).count();
      }
      if (name.contains("troubled")) {
        trouble(spark, parts);
        // The History Server counts a failed job's late tasks only if the last of them is logged.
        tasks.await(() -> tasks.ended == tasks.started);
      }
      if (name.contains("unfinished")) {
        tasks.await(() -> tasks.ended == tasks.started);
        int before = tasks.ended;
        parts.foreachAsync(part -> Thread.sleep(part < 6 ? 0 : Long.MAX_VALUE));
        tasks.await(() -> tasks.started == before + 8 && tasks.ended == before + 6);
        // The end of a job flushes the log.
        spark.parallelize(List.of(1), 1).count();
        spark.sc().listenerBus().waitUntilEmpty(300_000);
        Runtime.getRuntime().halt(0);
      }
      spark.stop();
    }
  }

  static class Tasks extends SparkListener {
    final JavaSparkContext spark;
    volatile int started, ended;

    Tasks(JavaSparkContext spark) {
      this.spark = spark;
      spark.sc().addSparkListener(this);
    }

    @Override
    public void onTaskStart(SparkListenerTaskStart event) {
      started++;
    }

    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
      ended++;
    }

    void await(BooleanSupplier condition) throws Exception {
      spark.sc().listenerBus().waitUntilEmpty(300_000);
      for (int round = 0; !condition.getAsBoolean(); round++) {
        if (round > 30_000) throw new IllegalStateException(ended + " of " + started + " tasks ended");
        Thread.sleep(10);
      }
    }
  }

  static JavaPairRDD<Integer, Integer> pairs(JavaRDD<Integer> parts) {
    return parts.flatMapToPair(part -> {
      List<Tuple2<Integer, Integer>> pairs = new ArrayList<>();
      for (int key = 0; key < 1000; key++) pairs.add(new Tuple2<>(key, part));
      return pairs.iterator();
    });
  }

  static void trouble(JavaSparkContext spark, JavaRDD<Integer> parts) {
    spark.setJobDescription("a task that passes at its second try");
    parts.foreach(part -> {
      if (part == 1 && TaskContext.get().attemptNumber() == 0) throw new Exception("not yet");
    });
    spark.setJobDescription("a fetch that fails once");
    JavaRDD<Integer> shuffled = pairs(parts).groupByKey(2).keys();
    shuffled.foreachPartition(keys -> {
      TaskContext task = TaskContext.get();
      if (task.partitionId() == 0 && task.stageAttemptNumber() == 0) {
        throw new FetchFailedException(
            SparkEnv.get().blockManager().blockManagerId(), 1, 0L, 0, 0, "gone", null);
      }
    });
    spark.setJobDescription("a failure \u001b[31m");
    try {
      parts.foreach(part -> {
        if (part == 2) throw new IllegalStateException("no row at jdbc://ann:hunter2@db/orders");
      });
    } catch (Exception expected) {
      if (!(expected instanceof SparkException)) throw expected;
    }
  }
}
