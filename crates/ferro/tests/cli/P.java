package demo;

import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

public class P {
  public static void main(String[] args) {
    PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    out.println("args=" + Arrays.toString(args));
    out.println("jvm=" + ManagementFactory.getRuntimeMXBean().getInputArguments());
    System.getProperties().forEach((key, value) -> {
      if (key.toString().startsWith("spark.")) out.println(key + "=" + value);
    });
  }
}
