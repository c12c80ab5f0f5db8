package demo;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

public class Job {
  public static void main(String[] args) throws Exception {
    switch (args[0]) {
      case "sum" -> {
        try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
          var numbers = spark.parallelize(IntStream.rangeClosed(1, 1000).boxed().toList(), 2);
          System.out.println("RESULT " + numbers.map(n -> n * n).reduce(Integer::sum));
        }
      }
      case "echo" -> {
        System.out.println("ECHO args=" + Arrays.toString(args));
        new TreeMap<>(System.getProperties()).forEach((key, value) -> {
          if (key.toString().matches("spark\\..*|x\\..*|java\\.(class|library)\\.path"))
            System.out.println("ECHO " + key + "=" + value);
        });
        new TreeMap<>(System.getenv()).forEach((name, value) -> {
          if (name.matches("MY_.*|SPARK_(HOME|CONF_DIR)")) System.out.println("ECHO $" + name + "=" + value);
        });
        System.out.println("ECHO heap=" + (Runtime.getRuntime().maxMemory() >> 20));
      }
      case "noisy" -> System.out.print(("测".repeat(33) + "\n").repeat(50_000) + "last");
      // Notes its process id in NAME.pids, and runs until the file NAME exists.
      case "hold" -> {
        Files.writeString(Path.of(args[1] + ".pids"), ProcessHandle.current().pid() + "\n",
            StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        while (!Files.exists(Path.of(args[1]))) Thread.sleep(50);
        System.out.println("released");
      }
      default -> throw new IllegalStateException("told to fail");
    }
  }
}
