import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.ha.HAServiceProtocol.RequestSource;
import org.apache.hadoop.ha.HAServiceProtocol.StateChangeRequestInfo;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/**
 * Hadoop's own daemons in one JVM. Arguments: the state directory, then the options of `yarn up`.
 * It obeys an order left in the file `order`, and removes the file when that is done.
 */
public final class Cluster {
  private static final StateChangeRequestInfo BY_HAND = new StateChangeRequestInfo(RequestSource.REQUEST_BY_USER);

  private final List<NameNode> nameNodes = new ArrayList<>();
  private final List<ResourceManager> managers = new ArrayList<>();
  private NodeManager node;
  private int active;

  public static void main(String[] arguments) {
    try {
      Path state = Path.of(arguments[0]);
      List<String> options = List.of(arguments).subList(1, arguments.length);
      Site.write(state, options);
      Cluster cluster = new Cluster();
      cluster.start(state, options.contains("--ha"));
      Files.createFile(state.resolve("ready"));
      for (Path order = state.resolve("order"); ; Files.delete(order)) {
        await(() -> Files.exists(state.resolve("order")));
        cluster.obey(Files.readString(order).strip());
      }
    } catch (Throwable error) {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private void start(Path state, boolean ha) throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    startNameNodes(state, ha);
    DataNode.createDataNode(null, new HdfsConfiguration());
    for (int index = 1; index <= (ha ? 2 : 1); index++) {
      Configuration conf = new YarnConfiguration();
      if (ha) conf.set(YarnConfiguration.RM_HA_ID, "rm" + index);
      ResourceManager manager = new ResourceManager();
      manager.init(conf);
      manager.start();
      managers.add(manager);
    }
    if (ha) activate();
    makeFolders();
    startNode();
    await(() -> nameNodes.get(0).getNamesystem().getNumLiveDataNodes() > 0);
  }

  private void startNameNodes(Path state, boolean ha) throws Exception {
    for (int index = 1; index <= (ha ? 2 : 1); index++) {
      Configuration conf = new HdfsConfiguration();
      if (ha) conf.set("dfs.ha.namenode.id", "nn" + index);
      if (index == 1) {
        NameNode.format(new Configuration(conf));
      } else {
        Path data = state.resolve("data");
        FileSystem local = FileSystem.getLocal(conf).getRawFileSystem();
        FileUtil.copy(data.resolve("nn1/current").toFile(), local, path(data + "/nn2/current"), false, conf);
      }
      nameNodes.add(new NameNode(conf));
    }
  }

  /** carol has no home, for tests of an unusable staging directory. */
  private void makeFolders() throws Exception {
    FileSystem hdfs = FileSystem.get(new HdfsConfiguration());
    for (String user : List.of("alice", "bob")) {
      hdfs.mkdirs(path("/user/" + user));
      hdfs.setOwner(path("/user/" + user), user, "users");
    }
    for (String shared : List.of("/tmp", "/tmp/logs")) {
      FileSystem.mkdirs(hdfs, path(shared), new FsPermission((short) 01777));
    }
  }

  private void startNode() throws Exception {
    node = new NodeManager();
    node.init(new YarnConfiguration());
    node.start();
    awaitNodes(1);
  }

  private void activate() throws Exception {
    nameNodes.get(active).getRpcServer().transitionToActive(BY_HAND);
    managers.get(active).getRMContext().getRMAdminService().transitionToActive(BY_HAND);
  }

  private void obey(String order) throws Exception {
    switch (order) {
      case "failover" -> {
        managers.get(active).getRMContext().getRMAdminService().transitionToStandby(BY_HAND);
        nameNodes.get(active).getRpcServer().transitionToStandby(BY_HAND);
        active = 1 - active;
        activate();
        awaitNodes(1);
      }
      case "stop-node" -> {
        node.stop();
        awaitNodes(0);
      }
      case "start-node" -> startNode();
      default -> throw new IllegalArgumentException(order);
    }
  }

  private void awaitNodes(int count) throws Exception {
    await(() -> managers.get(active).getResourceScheduler().getNumClusterNodes() == count);
  }

  private static void await(Callable<Boolean> condition) throws Exception {
    while (!condition.call()) Thread.sleep(50);
  }

  private static org.apache.hadoop.fs.Path path(String name) {
    return new org.apache.hadoop.fs.Path(name);
  }
}
