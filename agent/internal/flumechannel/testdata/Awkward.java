import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.flume.Context;
import org.apache.flume.Transaction;
import org.apache.flume.channel.file.FileChannel;
import org.apache.flume.event.EventBuilder;

/** Leaves a file channel in the working folder, in the state that README.md describes. */
public final class Awkward {
  private static final FileChannel channel = new FileChannel();
  private static int transactions;

  public static void main(String[] args) throws Exception {
    Context keys = new Context(Map.of(
        "dataDirs", "data0,data1", "checkpointDir", "checkpoint", "capacity", "1000",
        "transactionCapacity", "500", "maxFileSize", "2000", "checkpointInterval", "1000"));
    if (args.length > 0) {
      keys.putAll(Map.of(
          "encryption.activeKey", "key", "encryption.cipherProvider", "AESCTRNOPADDING",
          "encryption.keyProvider", "JCEKSFILE", "encryption.keyProvider.keyStoreFile", args[0],
          "encryption.keyProvider.keyStorePasswordFile", args[1], "encryption.keyProvider.keys", "key"));
    }
    channel.setName("c");
    channel.configure(keys);
    channel.start();

    end(put(0, 0, 10), true);
    end(take(1, 10), true);
    end(put(1, 500, 600), false);
    end(put(0, 500, 520), false);
    for (int from = 10; from < 30; from += 5) {
      end(put(0, from, from + 5), true);
      Thread.sleep(1200);
    }
    // A transaction belongs to its thread.
    ExecutorService sink = Executors.newSingleThreadExecutor();
    ExecutorService source = Executors.newSingleThreadExecutor();
    sink.submit(() -> take(1, 8)).get();
    source.submit(() -> put(1, 600, 603)).get();
    Transaction last = put(1, 30, 33);
    Thread.sleep(1500);
    end(last, true);
    Runtime.getRuntime().halt(0);
  }

  /** Transactions go to the two folders in turn. */
  private static Transaction begin(int side) {
    Transaction tx = channel.getTransaction();
    tx.begin();
    if (transactions++ % 2 == side) {
      return tx;
    }
    end(tx, true);
    return begin(side);
  }

  private static void end(Transaction tx, boolean commit) {
    if (commit) {
      tx.commit();
    } else {
      tx.rollback();
    }
    tx.close();
  }

  private static Transaction put(int side, int from, int to) {
    Transaction tx = begin(side);
    for (int i = from; i < to; i++) {
      channel.put(EventBuilder.withBody(String.format("event %05d", i), StandardCharsets.UTF_8, Map.of("n", "" + i)));
    }
    return tx;
  }

  private static Transaction take(int side, int count) {
    Transaction tx = begin(side);
    for (int i = 0; i < count; i++) {
      channel.take();
    }
    return tx;
  }
}
