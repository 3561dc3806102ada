package millrace;

import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import org.apache.flume.Event;
import org.apache.flume.EventDeliveryException;
import org.apache.flume.api.RpcClient;
import org.apache.flume.api.RpcClientFactory;

/** A load generator. Its fields, and its report's, mirror the Go side's. Times are nanoseconds. */
final class Load {
  private int batch;
  private int callers;
  private boolean clientPerCaller;
  private long duration;
  private long pause;
  private long slow;

  private static final class Report {
    long events;
    long unmeasured;
    long errors;
    String lastError;
    long elapsed;
    long cpu;
    long p50;
    long p99;
    final List<SlowCall> slowCalls = new ArrayList<>();
  }

  private static final class SlowCall {
    int caller;
    long start;
    long wait;
  }

  /** Sends the events over and over, until the duration has passed. */
  Object run(Properties properties, List<Event> events)
      throws EventDeliveryException, InterruptedException {
    List<RpcClient> clients = new ArrayList<>();
    try {
      Report report = new Report();
      for (int i = 0; i < (clientPerCaller ? callers : 1); i++) {
        RpcClient client = RpcClientFactory.getInstance(properties);
        clients.add(client);
        client.append(events.get(0)); // connects and shakes hands before the clock starts
        report.unmeasured++;
      }
      new Run(report, events).measure(clients);
      return report;
    } finally {
      clients.forEach(RpcClient::close);
    }
  }

  private final class Run {
    private final Report report; // locked while callers run
    private final List<List<Event>> batches = new ArrayList<>();
    private final CountDownLatch begin = new CountDownLatch(1);
    private long origin; // set before begin opens

    Run(Report report, List<Event> events) {
      this.report = report;
      for (int i = 0; i + batch <= events.size(); i += batch) {
        batches.add(new ArrayList<>(events.subList(i, i + batch)));
      }
    }

    void measure(List<RpcClient> clients) throws InterruptedException {
      List<Caller> threads = new ArrayList<>();
      for (int i = 0; i < callers; i++) {
        threads.add(new Caller(i, clients.get(i % clients.size())));
      }
      threads.forEach(Thread::start);

      long cpuBefore = cpuTime();
      origin = System.nanoTime();
      begin.countDown();
      for (Caller caller : threads) {
        caller.join();
      }
      report.elapsed = System.nanoTime() - origin;
      report.cpu = cpuTime() - cpuBefore;

      long[] sorted = threads.stream().flatMapToLong(c -> c.latencies.build()).sorted().toArray();
      report.events = (long) sorted.length * batch;
      if (sorted.length > 0) {
        report.p50 = sorted[sorted.length / 2];
        report.p99 = sorted[(int) (sorted.length * 0.99)];
      }
    }

    private final class Caller extends Thread {
      private final LongStream.Builder latencies = LongStream.builder(); // of acknowledged calls
      private final int number;
      private final RpcClient client;

      Caller(int number, RpcClient client) {
        this.number = number;
        this.client = client;
      }

      @Override
      public void run() {
        try {
          begin.await();
        } catch (InterruptedException e) {
          failed(e);
          return;
        }
        // Callers start far apart, so that a compressor does not see one batch twice in a row.
        for (int i = number * batches.size() / callers; now() < duration; i++) {
          call(batches.get(i % batches.size()));
          if (pause > 0) {
            LockSupport.parkNanos(pause);
          }
        }
      }

      private void call(List<Event> events) {
        long start = now();
        try {
          if (batch == 1) {
            client.append(events.get(0));
          } else {
            client.appendBatch(events);
          }
          latencies.add(now() - start);
        } catch (EventDeliveryException | RuntimeException e) {
          failed(e);
        }
        if (slow > 0 && now() - start > slow) {
          SlowCall call = new SlowCall();
          call.caller = number;
          call.start = start;
          call.wait = now() - start;
          synchronized (report) {
            report.slowCalls.add(call);
          }
        }
      }

      private void failed(Exception e) {
        synchronized (report) {
          report.errors++;
          report.lastError = Requests.describe(e);
        }
      }

      private long now() {
        return System.nanoTime() - origin;
      }
    }
  }

  private static long cpuTime() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }
}
