import java.util.ArrayDeque;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.spark.launcher.SparkAppHandle;
import org.apache.spark.launcher.SparkLauncher;

/** Arguments: the state in which to stop the job, then those of spark-submit. */
public class Launch {
  public static void main(String[] args) throws Exception {
    var words = new ArrayDeque<>(List.of(args));
    String stopAt = words.pop();
    var launcher = new SparkLauncher().redirectError().redirectOutput(ProcessBuilder.Redirect.INHERIT);
    while (words.peek().startsWith("-")) launcher.addSparkArg(words.pop(), words.pop());
    launcher.setAppResource(words.pop()).addAppArgs(words.toArray(String[]::new));

    var states = new CopyOnWriteArrayList<SparkAppHandle.State>();
    var ended = new CountDownLatch(1);
    SparkAppHandle handle = launcher.startApplication(new SparkAppHandle.Listener() {
      public void stateChanged(SparkAppHandle handle) {
        states.add(handle.getState());
        if (handle.getState().name().equals(stopAt)) handle.stop();
        if (handle.getState().isFinal()) ended.countDown();
      }

      public void infoChanged(SparkAppHandle handle) {}
    });
    if (!ended.await(5, TimeUnit.MINUTES)) handle.kill();
    // The thread that watches the process may yet overrule a final state.
    for (Thread thread : Thread.getAllStackTraces().keySet())
      if (thread.getName().startsWith("launcher-proc")) thread.join();
    System.out.println("states=" + states + " id=" + handle.getAppId());
  }
}
