import java.lang.reflect.InvocationTargetException;
import org.apache.spark.util.DependencyUtils;

/** Prints stock's jars for each argument after the Ivy home, one line each. */
public class Resolve {
  public static void main(String[] args) throws ReflectiveOperationException {
    // Its return type differs between Scala 2.12 and 2.13.
    var resolve = DependencyUtils.class.getMethod("resolveMavenDependencies",
        boolean.class, String.class, String.class, String.class, String.class, scala.Option.class);
    for (int at = 1; at < args.length; at++) {
      String jars;
      try {
        jars = resolve.invoke(null, true, "", args[at], null, args[0], scala.Option.empty()).toString();
      } catch (InvocationTargetException failure) {
        jars = failure.getCause().toString().replace('\n', ' ');
      }
      jars = jars.replace(args[0] + "/jars/", "").replaceAll("^\\w+\\(|\\.jar,?|\\)$", "");
      System.out.println("jars: " + jars);
    }
  }
}
