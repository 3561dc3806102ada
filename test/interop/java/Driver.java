package millrace;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.flume.api.RpcClient;
import org.apache.flume.api.RpcClientFactory;

/** Makes calls on Flume's own client, as the Go side asks. */
public final class Driver {
  private static final class Request {
    String op;
    Properties properties;
    int client;
    List<JsonEvent> events;
    Load load;
    String path;
  }

  private final List<RpcClient> clients = new ArrayList<>();

  private Driver() {}

  /** Takes no arguments. */
  public static void main(String[] args) throws IOException {
    Requests.serve(Request.class, new Driver()::handle);
  }

  private Object handle(Request request) throws Exception {
    switch (request.op) {
      case "connect" -> {
        clients.add(RpcClientFactory.getInstance(request.properties));
        return clients.size() - 1;
      }
      case "load" -> {
        return request.load.run(request.properties, JsonEvent.toEvents(request.events));
      }
      case "readProperties" -> {
        return readProperties(Path.of(request.path));
      }
      case "append" -> clients.get(request.client).append(JsonEvent.toEvents(request.events).get(0));
      case "appendBatch" -> clients.get(request.client).appendBatch(JsonEvent.toEvents(request.events));
      case "close" -> clients.get(request.client).close();
      default -> throw new IllegalArgumentException("unknown request " + request.op);
    }
    return null;
  }

  private static Properties readProperties(Path path) throws IOException {
    try (Reader reader = Files.newBufferedReader(path, UTF_8)) {
      Properties properties = new Properties();
      properties.load(reader);
      return properties;
    }
  }
}
