package millrace;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.protocol.HdfsConstants;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.security.UserGroupInformation;

/** Runs Hadoop's mini-cluster, and stops and starts its nodes as the Go side asks. */
public final class Cluster {
  private static final class Request {
    String op;
    int node;
    String path;
    String value;
    Layout layout;
  }

  private static final class Layout {
    String dir;
    String confDir;
    String nameservice;
    int[][] nameNodes;
    int[][] dataNodes;
    Map<String, String> client;
    Map<String, String> server;
  }

  private final Map<Integer, MiniDFSCluster.DataNodeProperties> stopped = new HashMap<>();
  private Layout layout;
  private MiniDFSCluster cluster;
  private Configuration client;

  private Cluster() {}

  /** Takes no arguments. */
  public static void main(String[] args) throws IOException {
    Requests.serve(Request.class, new Cluster()::handle);
  }

  private Object handle(Request request) throws Exception {
    switch (request.op) {
      case "start" -> start(request.layout);
      case "stopDataNode" -> stopDataNode(request.node);
      case "startDataNode" -> startDataNode(request.node);
      case "stopNameNode" -> cluster.shutdownNameNode(request.node);
      case "startNameNode" -> startNameNode(request.node);
      case "failOver" -> failOver(request.node);
      case "expireLeasesAfter" -> cluster.setLeasePeriod(Long.parseLong(request.value), 3_600_000);
      case "configure" -> configure(new Path(request.path), request.value.split(" "));
      default -> {
        return new Readers(client, new Path(request.path)).handle(request.op);
      }
    }
    return null;
  }

  private void start(Layout layout) throws IOException {
    this.layout = layout;
    writeSiteFile("core-site.xml", false);
    writeSiteFile("hdfs-site.xml", true);
    client = new HdfsConfiguration();
    layout.client.forEach(client::set);
    layout.server.forEach(client::set);
    UserGroupInformation.setConfiguration(client);

    cluster =
        new MiniDFSCluster.Builder(new HdfsConfiguration(client), new File(layout.dir))
            .nnTopology(topology())
            .numDataNodes(layout.dataNodes.length)
            .dataNodeConfOverlays(dataNodeSettings())
            .checkDataNodeAddrConfig(true)
            .build();
    if (layout.nameNodes.length > 1) {
      cluster.transitionToActive(0);
    }
    cluster.waitActive();
    // A name node may give a block's recovery to a dead data node, and then waits 30 heartbeats.
    cluster.setBlockRecoveryTimeout(8_000);
    dfs().setPermission(new Path("/"), new FsPermission("777"));
  }

  private void writeSiteFile(String name, boolean dfsKeys) throws IOException {
    Configuration site = new Configuration(false);
    layout.client.forEach(
        (key, value) -> {
          if (key.startsWith("dfs.") == dfsKeys) {
            site.set(key, value);
          }
        });
    new File(layout.confDir).mkdirs();
    try (OutputStream out = new FileOutputStream(new File(layout.confDir, name))) {
      site.writeXml(out);
    }
  }

  private MiniDFSNNTopology topology() {
    int[][] ports = layout.nameNodes;
    if (ports.length == 1) {
      return MiniDFSNNTopology.simpleSingleNN(ports[0][0], ports[0][1]);
    }
    MiniDFSNNTopology.NSConf pair = new MiniDFSNNTopology.NSConf(layout.nameservice);
    for (int i = 0; i < ports.length; i++) {
      pair.addNN(new MiniDFSNNTopology.NNConf("nn" + i).setIpcPort(ports[i][0]).setHttpPort(ports[i][1]));
    }
    return new MiniDFSNNTopology().addNameservice(pair);
  }

  private Configuration[] dataNodeSettings() {
    Configuration[] overlays = new Configuration[layout.dataNodes.length];
    for (int i = 0; i < overlays.length; i++) {
      overlays[i] = new Configuration(false);
      overlays[i].set("dfs.datanode.address", "127.0.0.1:" + layout.dataNodes[i][0]);
      overlays[i].set("dfs.datanode.ipc.address", "127.0.0.1:" + layout.dataNodes[i][1]);
      overlays[i].set("dfs.datanode.http.address", "127.0.0.1:0");
      // Or recovering a block spends ten seconds on a dead neighbour, one block after another.
      overlays[i].set("ipc.client.connect.max.retries", "0");
    }
    return overlays;
  }

  /** Finds a node by its port, because the mini-cluster renumbers those that remain. */
  private DataNode dataNode(int node) {
    return cluster.getDataNodes().stream()
        .filter(running -> running.getXferPort() == layout.dataNodes[node][0])
        .findAny()
        .orElseThrow(() -> new IllegalStateException("data node " + node + " is not running"));
  }

  private void stopDataNode(int node) {
    stopped.put(node, cluster.stopDataNode(cluster.getDataNodes().indexOf(dataNode(node))));
  }

  private void startDataNode(int node) throws Exception {
    cluster.restartDataNode(stopped.remove(node), true);
    while (!dataNode(node).isDatanodeFullyStarted() && allNameNodesRun()) {
      Thread.sleep(20);
    }
  }

  private boolean allNameNodesRun() {
    for (int i = 0; i < layout.nameNodes.length; i++) {
      if (cluster.getNameNode(i) == null) {
        return false;
      }
    }
    return true;
  }

  private void startNameNode(int node) throws Exception {
    cluster.restartNameNode(node, false);
    while (cluster.getNameNode(node).isInSafeMode()
        || cluster.getNamesystem(node).getNumLiveDataNodes() < cluster.getDataNodes().size()) {
      Thread.sleep(20);
    }
    if (layout.nameNodes.length == 1) {
      try {
        dfs().getStatus();
      } catch (IOException expected) {
        // Our client sees only now that its connection has ended, and next makes a new one.
      }
    }
  }

  private void failOver(int to) throws IOException {
    if (cluster.getNameNode(1 - to) != null) {
      cluster.transitionToStandby(1 - to);
    }
    cluster.transitionToActive(to);
  }

  private void configure(Path path, String[] setting) throws IOException {
    DistributedFileSystem dfs = dfs();
    if (!dfs.exists(path)) {
      dfs.mkdirs(path);
      dfs.setPermission(path, new FsPermission("777"));
    }
    String value = setting[1];
    switch (setting[0]) {
      case "mode" -> dfs.setPermission(path, new FsPermission(value));
      case "nameQuota" -> dfs.setQuota(path, Long.parseLong(value), HdfsConstants.QUOTA_DONT_SET);
      case "spaceQuota" -> dfs.setQuota(path, HdfsConstants.QUOTA_DONT_SET, Long.parseLong(value));
      case "erasureCoding" -> dfs.setErasureCodingPolicy(path, value);
      case "storagePolicy" -> dfs.setStoragePolicy(path, value);
      case "encryptionKey" -> dfs.createEncryptionZone(path, value);
      case "file" -> dfs.create(new Path(path, value)).close();
      case "movedTo" -> dfs.rename(path, new Path(value));
      default -> throw new IllegalArgumentException("unknown setting " + setting[0]);
    }
  }

  private DistributedFileSystem dfs() throws IOException {
    return (DistributedFileSystem) FileSystem.get(client);
  }
}
