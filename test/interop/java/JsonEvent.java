package millrace;

import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.apache.flume.Event;
import org.apache.flume.event.EventBuilder;

/** An event as it travels to and from the Go side, with its body in base64. */
final class JsonEvent {
  private Map<String, String> headers;
  private String body;

  static JsonEvent of(Event event) {
    JsonEvent json = new JsonEvent();
    json.headers = event.getHeaders();
    json.body = Base64.getEncoder().encodeToString(event.getBody());
    return json;
  }

  static List<Event> toEvents(List<JsonEvent> events) {
    return events.stream()
        .map(json -> EventBuilder.withBody(Base64.getDecoder().decode(json.body), json.headers))
        .toList();
  }
}
