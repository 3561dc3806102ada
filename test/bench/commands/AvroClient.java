package millrace;

import java.io.IOException;
import org.apache.flume.client.avro.AvroCLIClient;

/** Runs {@code flume-ng avro-client} on the arguments in each request. */
public final class AvroClient {
  private AvroClient() {}

  public static void main(String[] args) throws IOException {
    Requests.serve(
        String[].class,
        request -> {
          AvroCLIClient.main(request);
          return null;
        });
  }
}
