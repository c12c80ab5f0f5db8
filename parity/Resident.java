import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.lang.reflect.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import org.apache.spark.deploy.*;
import scala.collection.JavaConverters;

/**
 * Plays every JVM of many submits, one after another. Each request is the arguments and the
 * environment of a call of `java`. A submit in cluster mode runs to its end. One in client mode
 * stops before the application, and prints what the application would have been given.
 */
public class Resident {
  static final String LAUNCHER = "org.apache.spark.launcher.Main";
  static final String SUBMIT = "org.apache.spark.deploy.SparkSubmit";

  public static void main(String[] words) throws Exception {
    Path folder = Path.of(words[0]);
    while (true) {
      String request;
      try (InputStream pipe = new FileInputStream(folder.resolve("request").toFile())) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        pipe.transferTo(bytes);
        request = bytes.toString(StandardCharsets.UTF_8);
      }
      List<String> parts = List.of(request.split("\0"));
      int end = 1 + Integer.parseInt(parts.get(0));
      setEnvironment(parts.subList(end, parts.size()));
      int code = serve(parts.subList(1, end), folder);
      Files.writeString(folder.resolve("reply"), code + "\n");
    }
  }

  static int serve(List<String> command, Path folder) throws IOException {
    Properties properties = (Properties) System.getProperties().clone();
    ClassLoader loader = Thread.currentThread().getContextClassLoader();
    try (PrintStream out = new PrintStream(folder.resolve("out").toFile(), StandardCharsets.UTF_8);
        PrintStream err = new PrintStream(folder.resolve("err").toFile(), StandardCharsets.UTF_8)) {
      System.setOut(out);
      try {
        run(command);
        return 0;
      } catch (Throwable error) {
        err.println(error instanceof InvocationTargetException ? error.getCause() : error);
        return 1;
      }
    } finally {
      System.setProperties(properties);
      Thread.currentThread().setContextClassLoader(loader);
    }
  }

  static void run(List<String> command) throws Exception {
    int main = command.contains(LAUNCHER) ? command.indexOf(LAUNCHER) : command.indexOf(SUBMIT);
    List<String> options = command.subList(0, main);
    List<String> words = command.subList(main + 1, command.size());
    if (command.get(main).equals(LAUNCHER)) {
      Method launcher = Class.forName(LAUNCHER).getMethod("main", String[].class);
      launcher.setAccessible(true);
      launcher.invoke(null, (Object) words.toArray(String[]::new));
      return;
    }
    // The launcher has refused the command line, and Spark would print its help and exit.
    if (words.contains("--usage-error")) throw new IllegalArgumentException("usage error");
    for (String option : options) {
      String[] pair = (option + (option.contains("=") ? "" : "=")).split("=", 2);
      if (option.startsWith("-D")) System.setProperty(pair[0].substring(2), pair[1]);
    }
    SparkSubmitArguments arguments =
        new SparkSubmitArguments(
            JavaConverters.asScalaBuffer(words).toList(), scala.sys.package$.MODULE$.env());
    if ("cluster".equals(arguments.deployMode())) {
      new SparkSubmit().doSubmit(words.toArray(String[]::new));
    } else {
      System.out.println(new ObjectMapper().writeValueAsString(driver(options, arguments)));
    }
  }

  static Map<String, Object> driver(List<String> options, SparkSubmitArguments arguments) {
    var prepared = new SparkSubmit().prepareSubmitEnvironment(arguments, scala.Option.empty());
    Map<String, String> settings = new TreeMap<>();
    for (var pair : prepared._3().getAll()) settings.put(pair._1(), pair._2());
    return Map.of(
        "options", options,
        "env", System.getenv(),
        "arguments", JavaConverters.seqAsJavaList(prepared._1()),
        "jars", JavaConverters.seqAsJavaList(prepared._2()),
        "settings", settings,
        "main", prepared._4(),
        "user", String.valueOf(arguments.proxyUser()));
  }

  static void setEnvironment(List<String> pairs) throws ReflectiveOperationException {
    Map<String, String> variables = new HashMap<>();
    for (String pair : pairs) variables.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
    Field inner = System.getenv().getClass().getDeclaredField("m");
    inner.setAccessible(true);
    @SuppressWarnings("unchecked")
    Map<String, String> environment = (Map<String, String>) inner.get(System.getenv());
    environment.clear();
    environment.putAll(variables);
  }
}
