package millrace;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flume.Event;
import org.apache.flume.Transaction;
import org.apache.flume.channel.MemoryChannel;

/** Flume's memory channel, emptied on request instead of by a sink. */
public final class InspectedChannel extends MemoryChannel {
  private static final Map<String, InspectedChannel> STARTED = new ConcurrentHashMap<>();

  @Override
  public synchronized void start() {
    STARTED.put(getName(), this);
    super.start();
  }

  /** Removes and returns all that the named channel holds, oldest first. */
  static List<JsonEvent> drain(String name) {
    InspectedChannel channel = STARTED.get(name);
    if (channel == null) {
      throw new IllegalArgumentException("no inspected channel is named " + name);
    }
    List<JsonEvent> events = new ArrayList<>();
    for (Event event = channel.takeOne(); event != null; event = channel.takeOne()) {
      events.add(JsonEvent.of(event));
    }
    return events;
  }

  private Event takeOne() {
    Transaction transaction = getTransaction();
    transaction.begin();
    Event event = take();
    transaction.commit();
    transaction.close();
    return event;
  }
}
