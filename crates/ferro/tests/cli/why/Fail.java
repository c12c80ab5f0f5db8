package demo;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;

/** Fails in the way that its argument names. */
public class Fail {
  /** record.py leaves this class out of the jar. */
  static class Absent {}

  /** record.py marks this class as compiled for Java 99. */
  static class Newer {}

  static class Rates {
    static final int VAT = Integer.parseInt("19%");
  }

  static void signalSelf(String signal) throws Exception {
    String pid = Long.toString(ProcessHandle.current().pid());
    new ProcessBuilder("sh", "-c", "kill -" + signal + " " + pid).start().waitFor();
    Thread.sleep(600_000);
  }

  static void fillHeap() {
    List<long[]> kept = new ArrayList<>();
    while (true) kept.add(new long[1 << 22]);
  }

  static int parse(String text) {
    try {
      return Integer.parseInt(text);
    } catch (NumberFormatException cause) {
      throw new IllegalStateException("bad row", cause);
    }
  }

  static void loseShuffleFiles(TaskContext task) {
    Path folder = SparkEnv.get().blockManager().diskBlockManager().localDirs()[0].toPath();
    try (var files = Files.walk(folder)) {
      files.filter(file -> file.toString().endsWith(".data")).forEach(file -> file.toFile().delete());
    } catch (IOException error) {
      throw new IllegalStateException(error);
    }
  }

  static JavaRDD<String> rows() {
    return new JavaSparkContext(new SparkConf()).parallelize(List.of("1", "n/a"), 1);
  }

  public static void main(String[] args) throws Exception {
    Object lock = new Object();
    switch (args[0]) {
      case "absent" -> new Absent();
      case "newer" -> new Newer();
      case "count" -> rows().count();
      case "parse" -> rows().map(Fail::parse).collect();
      case "big-result" -> rows().map(row -> new byte[2 << 20]).collect();
      case "unserializable" -> rows().map(row -> lock.hashCode()).collect();
      case "executor-heap" -> rows().foreach(row -> fillHeap());
      case "direct" -> rows().foreach(row -> java.nio.ByteBuffer.allocateDirect(256 << 20));
      case "reflect" -> java.util.regex.Pattern.class.getDeclaredField("pattern").setAccessible(true);
      case "static" -> rows().map(row -> Rates.VAT).collect();
      case "spill" -> rows().mapToPair(row -> {
        byte[] noise = new byte[8 << 20];
        new java.util.Random().nextBytes(noise);
        return new Tuple2<>(row, noise);
      }).groupByKey().count();
      case "outlive-token" -> {
        var hdfs = org.apache.hadoop.fs.FileSystem.get(rows().context().hadoopConfiguration());
        // A token is checked when a connection opens, and an idle one closes after 10 s.
        while (hdfs.exists(hdfs.getHomeDirectory())) Thread.sleep(25_000);
      }
      case "halt" -> rows().foreach(row -> Runtime.getRuntime().halt(3));
      case "KILL", "STOP" -> {
        String signal = args[0];
        rows().foreach(row -> signalSelf(signal));
      }
      case "driver-heap" -> {
        rows();
        fillHeap();
      }
      case "lose-shuffle" -> rows().mapToPair(row -> {
        TaskContext.get().addTaskCompletionListener((TaskCompletionListener) Fail::loseShuffleFiles);
        return new Tuple2<>(row, 1);
      }).groupByKey().count();
      default -> throw new IllegalArgumentException("no such table: " + args[0]);
    }
  }
}
