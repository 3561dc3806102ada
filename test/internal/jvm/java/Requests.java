package millrace;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Map;
import java.util.StringJoiner;

/** Answers the Go side: a line of JSON on standard input gets a line on standard output. */
final class Requests {
  /** Runs one request and returns its result, or null if it has none. */
  interface Handler<R> {
    Object handle(R request) throws Exception;
  }

  private Requests() {}

  /** Serves until standard input ends, and then ends the JVM, which so dies with its parent. */
  static <R> void serve(Class<R> type, Handler<R> handler) throws IOException {
    PrintStream out = new PrintStream(System.out, true, UTF_8);
    System.setOut(System.err); // a library's chatter must not pass for an answer
    // A long request does not read its input, and so would not see it end.
    ProcessHandle.current().parent().ifPresent(parent -> parent.onExit().thenRun(Requests::halt));

    Gson gson = new Gson();
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    try {
      for (String line = in.readLine(); line != null; line = in.readLine()) {
        Object answer;
        try {
          Object result = handler.handle(gson.fromJson(line, type));
          answer = result == null ? Map.of() : Map.of("result", result);
        } catch (Exception e) {
          answer = Map.of("error", describe(e));
        }
        out.println(gson.toJson(answer));
      }
    } catch (Error e) {
      e.printStackTrace();
    } finally {
      halt();
    }
  }

  /** Returns an exception and all its causes as one line. */
  static String describe(Throwable failure) {
    StringJoiner causes = new StringJoiner(": ");
    for (Throwable t = failure; t != null; t = t.getCause()) {
      causes.add(t.toString());
    }
    return causes.toString();
  }

  private static void halt() {
    Runtime.getRuntime().halt(0);
  }
}
