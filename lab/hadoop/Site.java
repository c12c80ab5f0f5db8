import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;

/** Writes the lab's site files. Every address is a free port on loopback. */
final class Site {
  private static final String QUEUES = "yarn.scheduler.capacity.";

  private final Path state;
  private final Map<String, String> settings = new TreeMap<>();
  private final Iterator<String> ports = List.of(System.getProperty("lab.ports").split(" ")).iterator();

  private Site(Path state) {
    this.state = state;
  }

  /** Options are --ha, --kerberos and KEY=VALUE. */
  static void write(Path state, List<String> options) throws IOException {
    Site site = new Site(state);
    site.hdfs(options.contains("--ha"));
    site.resourceManager(options.contains("--ha"));
    site.nodeManager();
    site.queues();
    if (options.contains("--kerberos")) site.kerberos();
    options.stream().filter(option -> option.contains("=")).forEach(site::set);
    site.save();
  }

  /** Takes KEY=VALUE lines, in which @STATE@ is the state directory and @FREE@ a new address. */
  private void set(String lines) {
    for (String line : lines.split("\n")) {
      String[] pair = line.replace("@STATE@", state.toString()).split("=", 2);
      settings.put(pair[0], pair[1].equals("@FREE@") ? "localhost:" + ports.next() : pair[1]);
    }
  }

  private void hdfs(boolean ha) {
    set("""
        hadoop.tmp.dir=@STATE@/data
        hadoop.user.group.static.mapping.overrides=hadoop=supergroup;alice=users;bob=users;carol=users;root=root;dr.who=
        hadoop.proxyuser.alice.hosts=*
        hadoop.proxyuser.alice.users=bob
        dfs.replication=1
        dfs.heartbeat.interval=1s
        dfs.namenode.safemode.extension=0
        dfs.namenode.edits.noeditlogchannelflush=true
        dfs.datanode.hostname=localhost
        dfs.datanode.address=@FREE@
        dfs.datanode.ipc.address=@FREE@
        dfs.datanode.http.address=@FREE@""");
    if (!ha) {
      set("dfs.namenode.rpc-address=@FREE@\ndfs.namenode.http-address=@FREE@");
      set("fs.defaultFS=hdfs://" + settings.get("dfs.namenode.rpc-address"));
      return;
    }
    set("""
        fs.defaultFS=hdfs://lab
        dfs.nameservices=lab
        dfs.ha.namenodes.lab=nn1,nn2
        dfs.namenode.shared.edits.dir=file://@STATE@/data/edits
        dfs.client.failover.proxy.provider.lab=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider""");
    for (String id : List.of("nn1", "nn2")) {
      set("""
          dfs.namenode.rpc-address.lab.ID=@FREE@
          dfs.namenode.http-address.lab.ID=@FREE@
          dfs.namenode.name.dir.lab.ID=file://@STATE@/data/ID""".replace("ID", id));
    }
  }

  private void resourceManager(boolean ha) {
    set("""
        yarn.acl.enable=true
        yarn.admin.acl=hadoop
        yarn.cluster.max-application-priority=10
        yarn.scheduler.minimum-allocation-mb=512
        yarn.scheduler.maximum-allocation-mb=4096
        yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=100
        yarn.resourcemanager.connect.retry-interval.ms=200""");
    for (String suffix : ha ? List.of(".rm1", ".rm2") : List.of("")) {
      for (String service : List.of("", "scheduler.", "resource-tracker.", "admin.", "webapp.")) {
        set("yarn.resourcemanager." + service + "address" + suffix + "=@FREE@");
      }
    }
    if (!ha) return;
    set("""
        yarn.resourcemanager.ha.enabled=true
        yarn.resourcemanager.ha.rm-ids=rm1,rm2
        yarn.resourcemanager.ha.automatic-failover.enabled=false
        yarn.resourcemanager.cluster-id=lab
        yarn.resourcemanager.recovery.enabled=true
        yarn.resourcemanager.fs.state-store.uri=file://@STATE@/data/rm-state
        yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms=500""");
  }

  private void nodeManager() {
    set("""
        yarn.nodemanager.hostname=localhost
        yarn.nodemanager.address=@FREE@
        yarn.nodemanager.localizer.address=@FREE@
        yarn.nodemanager.webapp.address=@FREE@
        yarn.nodemanager.log-dirs=@STATE@/logs/containers
        yarn.nodemanager.resource.memory-mb=8192
        yarn.nodemanager.resource.cpu-vcores=8
        yarn.nodemanager.container-monitor.enabled=false
        yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage=100
        yarn.nodemanager.env-whitelist=JAVA_HOME,PATH,LANG,SPARK_LOCAL_IP,JAVA_TOOL_OPTIONS
        yarn.log-aggregation-enable=true""");
  }

  /** `default` is open to all. `ops` is bob's alone, and has room for one application master. */
  private void queues() {
    set("""
        maximum-am-resource-percent=0.5
        root.queues=default,ops
        root.acl_submit_applications=hadoop
        root.acl_administer_queue=hadoop
        root.default.capacity=75
        root.default.user-limit-factor=2
        root.default.acl_submit_applications=*
        root.ops.capacity=25
        root.ops.maximum-capacity=50
        root.ops.user-limit-factor=2
        root.ops.maximum-am-resource-percent=0.1
        root.ops.acl_submit_applications=bob""".replaceAll("(?m)^", QUEUES));
  }

  /** The daemons share a JVM, and so a principal. */
  private void kerberos() {
    set("""
        hadoop.security.authentication=kerberos
        hadoop.rpc.protection=privacy
        hadoop.http.filter.initializers=org.apache.hadoop.security.AuthenticationFilterInitializer
        hadoop.http.authentication.type=kerberos
        hadoop.http.authentication.kerberos.principal=HTTP/localhost@LAB
        hadoop.http.authentication.kerberos.keytab=@STATE@/hadoop.keytab
        dfs.block.access.token.enable=true
        dfs.data.transfer.protection=authentication
        ignore.secure.ports.for.testing=true""");
    for (String daemon : List.of("dfs.namenode", "dfs.datanode")) {
      set(daemon + ".kerberos.principal=hadoop/_HOST@LAB\n" + daemon + ".keytab.file=@STATE@/hadoop.keytab");
    }
    for (String daemon : List.of("yarn.resourcemanager", "yarn.nodemanager")) {
      set(daemon + ".principal=hadoop/_HOST@LAB\n" + daemon + ".keytab=@STATE@/hadoop.keytab");
    }
  }

  private static String fileOf(String key) {
    if (key.startsWith(QUEUES)) return "capacity-scheduler.xml";
    if (key.startsWith("yarn.")) return "yarn-site.xml";
    return key.startsWith("dfs.") ? "hdfs-site.xml" : "core-site.xml";
  }

  private void save() throws IOException {
    Map<String, Configuration> files = new TreeMap<>();
    settings.forEach((key, value) -> files.computeIfAbsent(fileOf(key), name -> new Configuration(false)).set(key, value));
    for (Map.Entry<String, Configuration> file : files.entrySet()) {
      try (OutputStream out = Files.newOutputStream(state.resolve("conf").resolve(file.getKey()))) {
        file.getValue().writeXml(out);
      }
    }
  }
}
