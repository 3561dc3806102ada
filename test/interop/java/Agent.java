package millrace;

import java.io.IOException;
import org.apache.flume.instrumentation.util.JMXPollUtil;
import org.apache.flume.node.Application;

/** Runs Flume's own agent, and answers questions about what it holds. */
public final class Agent {
  private static final class Request {
    String op;
    String name;
  }

  private Agent() {}

  /** Takes the arguments of {@code flume-ng agent}. */
  public static void main(String[] args) throws IOException {
    new Thread(() -> Application.main(args)).start();
    Requests.serve(Request.class, Agent::handle);
  }

  private static Object handle(Request request) {
    return switch (request.op) {
      case "metrics" -> JMXPollUtil.getAllMBeans();
      case "drain" -> InspectedChannel.drain(request.name);
      default -> throw new IllegalArgumentException("unknown request " + request.op);
    };
  }
}
