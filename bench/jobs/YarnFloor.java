import java.nio.file.Files;
import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * The least that a submit asks of the servers, from Hadoop's own client once it is connected and
 * compiled: an id, a folder, the files side by side, and the application until it is accepted.
 *
 * <p>Each argument is {@code RUNS:FOLDER,...}, and gets a line with the median seconds for the
 * files in those folders on HDFS.
 */
public class YarnFloor {
  static final ExecutorService pool = Executors.newCachedThreadPool();
  static final YarnClient yarn = YarnClient.createYarnClient();
  static FileSystem hdfs;

  public static void main(String[] cases) throws Exception {
    var conf = new YarnConfiguration();
    // By default it sleeps for 200 and 400 ms between its questions.
    conf.set("yarn.client.application-client-protocol.poll-interval-ms", "1");
    conf.set("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", "1");
    conf.set("dfs.client.block.write.locateFollowingBlock.retries", "20");
    hdfs = FileSystem.get(conf);
    yarn.init(conf);
    yarn.start();
    for (String each : cases) {
      String[] words = each.split("[:,]");
      var files = new ArrayList<java.nio.file.Path>();
      for (int at = 1; at < words.length; at++) download(new Path(words[at]), files);
      var seconds = new double[Integer.parseInt(words[0])];
      for (int run = 0; run < seconds.length; run++) seconds[run] = submit(files);
      Arrays.sort(seconds);
      System.out.println("floor " + seconds[seconds.length / 2]);
    }
    System.exit(0);
  }

  static void download(Path folder, List<java.nio.file.Path> files) throws Exception {
    for (var found = hdfs.listFiles(folder, true); found.hasNext(); ) {
      var copy = java.nio.file.Path.of("floor-" + UUID.randomUUID());
      try (var source = hdfs.open(found.next().getPath())) {
        Files.copy(source, copy);
      }
      files.add(copy);
    }
  }

  static double submit(List<java.nio.file.Path> files) throws Exception {
    long start = System.nanoTime();
    var context = yarn.createApplication().getApplicationSubmissionContext();
    var folder = new Path(".sparkStaging/" + context.getApplicationId());
    hdfs.mkdirs(folder, new FsPermission("700"));
    var links = new ConcurrentHashMap<String, LocalResource>();
    var uploads = new ArrayList<Future<?>>();
    for (var file : files) uploads.add(pool.submit(() -> links.put("" + file, upload(file, folder))));
    for (var upload : uploads) upload.get();
    context.setResource(Resource.newInstance(1408, 1));
    context.setAMContainerSpec(
        ContainerLaunchContext.newInstance(links, Map.of(), List.of("true"), null, null, null));
    yarn.submitApplication(context);
    var id = context.getApplicationId();
    while (yarn.getApplicationReport(id).getYarnApplicationState() != YarnApplicationState.ACCEPTED) {
      if (System.nanoTime() - start > 120e9) throw new TimeoutException(id + " was not accepted");
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    yarn.killApplication(id);
    hdfs.delete(folder, true);
    return seconds;
  }

  static LocalResource upload(java.nio.file.Path file, Path folder) throws Exception {
    var target = new Path(folder, file.toString());
    try (var out = hdfs.create(target); var in = Files.newInputStream(file)) {
      org.apache.hadoop.io.IOUtils.copyBytes(in, out, 1 << 16);
    }
    var status = hdfs.getFileStatus(target);
    return LocalResource.newInstance(
        URL.fromPath(status.getPath()),
        LocalResourceType.FILE,
        LocalResourceVisibility.PRIVATE,
        status.getLen(),
        status.getModificationTime());
  }
}
