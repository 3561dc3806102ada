package millrace;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import javax.management.InstanceNotFoundException;
import javax.management.JMException;
import javax.management.ObjectName;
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

  private static Object handle(Request request) throws JMException {
    return switch (request.op) {
      case "started" -> started(request.name);
      case "stored" -> counter("channel", request.name, "EventPutSuccessCount");
      case "drain" -> InspectedChannel.drain(request.name);
      default -> throw new IllegalArgumentException("unknown request " + request.op);
    };
  }

  /** A source publishes its counters once it listens. */
  private static boolean started(String source) throws JMException {
    try {
      return counter("source", source, "StartTime") > 0;
    } catch (InstanceNotFoundException e) {
      return false;
    }
  }

  private static long counter(String kind, String component, String counter) throws JMException {
    ObjectName name = new ObjectName("org.apache.flume." + kind + ":type=" + component);
    return (Long) ManagementFactory.getPlatformMBeanServer().getAttribute(name, counter);
  }
}
