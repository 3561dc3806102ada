package millrace;

import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Properties;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/** Runs ZooKeeper and a broker. Its one request holds the settings, and is answered once it serves. */
public final class Server {
  private Server() {}

  /** Takes ZooKeeper's directory and port. */
  public static void main(String[] args) throws IOException {
    Requests.serve(
        Properties.class,
        settings -> {
          File dir = new File(args[0]);
          ServerCnxnFactory.createFactory(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[1])), 0)
              .startup(new ZooKeeperServer(dir, dir, 2000));
          kafka.server.KafkaServerStartable.fromProps(settings).startup();
          return null;
        });
  }
}
