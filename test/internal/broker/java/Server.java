package millrace;

import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.common.utils.Time;

/** Runs Kafka's broker. Its one request holds the settings, and is answered once it serves. */
public final class Server {
  private static final String CLUSTER_ID = "bWlsbHJhY2UtaW50ZXJvcA";

  private Server() {}

  /** Takes the name and the password of the SCRAM user. */
  public static void main(String[] args) throws IOException {
    Requests.serve(
        Properties.class,
        settings -> {
          Path log = Path.of(settings.getProperty("log.dirs"));
          if (!Files.exists(log)) {
            format(settings, log.resolveSibling("server.properties"), args[0], args[1]);
          }
          new KafkaRaftServer(KafkaConfig.fromProps(settings, false), Time.SYSTEM).startup();
          return null;
        });
  }

  private static void format(Properties settings, Path file, String user, String password) throws IOException {
    try (Writer out = Files.newBufferedWriter(file)) {
      settings.store(out, null);
    }
    String login = "=[name=" + user + ",password=" + password + "]";
    String[] args = {
      "format", "--cluster-id", CLUSTER_ID, "--config", file.toString(),
      "--add-scram", "SCRAM-SHA-256" + login, "--add-scram", "SCRAM-SHA-512" + login
    };
    if (StorageTool.execute(args, System.err) != 0) {
      throw new IOException("formatting failed");
    }
  }
}
