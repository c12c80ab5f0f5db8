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
