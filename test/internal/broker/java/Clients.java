package millrace;

import static java.util.stream.Collectors.toMap;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ConsumerGroupDescription;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.GroupIdNotFoundException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Makes calls on Kafka's own clients, as the Go side asks. */
public final class Clients {
  private static final class Request {
    String op;
    String topic;
    String group;
    int partitions;
    Map<String, String> settings = Map.of();
    List<JsonRecord> records = List.of();
  }

  private final Map<String, Object> connection;
  private final Admin admin;

  private Clients(String broker) {
    connection = Map.of("bootstrap.servers", broker, "reconnect.backoff.max.ms", 200, "enable.metrics.push", false);
    admin = Admin.create(connection);
  }

  /** Takes the address of the broker. */
  public static void main(String[] args) throws IOException {
    Requests.serve(Request.class, new Clients(args[0])::handle);
  }

  private Object handle(Request request) throws Exception {
    return switch (request.op) {
      case "createTopic" -> createTopic(request);
      case "deleteTopic" -> admin.deleteTopics(List.of(request.topic)).all().get();
      case "write" -> write(request);
      case "read" -> read(request.topic);
      case "count" -> ends(request.topic).values().stream().mapToLong(Long::longValue).sum();
      case "committed" -> committed(request.group);
      case "shares" -> shares(request.group);
      default -> throw new IllegalArgumentException("unknown request " + request.op);
    };
  }

  private Object createTopic(Request request) throws Exception {
    NewTopic topic = new NewTopic(request.topic, request.partitions, (short) 1).configs(request.settings);
    admin.createTopics(List.of(topic)).all().get();
    // The controller answers before the broker has heard of the topic.
    while (true) {
      try {
        ends(request.topic);
        return null;
      } catch (ExecutionException e) {
        if (!(e.getCause() instanceof UnknownTopicOrPartitionException)) {
          throw e;
        }
        Thread.sleep(10);
      }
    }
  }

  private Map<TopicPartition, Long> ends(String topic) throws Exception {
    Map<TopicPartition, OffsetSpec> latest =
        admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().stream()
            .collect(toMap(info -> new TopicPartition(topic, info.partition()), info -> OffsetSpec.latest()));
    return admin.listOffsets(latest).all().get().entrySet().stream()
        .collect(toMap(Map.Entry::getKey, end -> end.getValue().offset()));
  }

  private List<Integer> write(Request request) throws Exception {
    Map<String, Object> settings = new HashMap<>(connection);
    settings.putAll(request.settings);
    try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
      List<Future<RecordMetadata>> sent =
          request.records.stream().map(record -> producer.send(record.to(request.topic))).toList();
      List<Integer> partitions = new ArrayList<>();
      for (Future<RecordMetadata> result : sent) {
        partitions.add(result.get().partition());
      }
      return partitions;
    }
  }

  private List<JsonRecord> read(String topic) throws Exception {
    Map<TopicPartition, Long> ends = ends(topic);
    Map<String, Object> settings = new HashMap<>(connection);
    settings.put("fetch.max.wait.ms", 10); // closing waits for the last fetch
    List<JsonRecord> records = new ArrayList<>();
    try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      consumer.assign(ends.keySet());
      consumer.seekToBeginning(ends.keySet());
      while (ends.entrySet().stream().anyMatch(end -> consumer.position(end.getKey()) < end.getValue())) {
        consumer.poll(Duration.ofMillis(100)).forEach(record -> records.add(JsonRecord.of(record)));
      }
    }
    records.sort(Comparator.comparing(record -> record.partition));
    return records;
  }

  private long committed(String group) throws Exception {
    return admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get().values().stream()
        .mapToLong(committed -> committed == null ? 0 : committed.offset())
        .sum();
  }

  private List<Integer> shares(String group) throws Exception {
    try {
      ConsumerGroupDescription found = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
      if (found.groupState() != GroupState.STABLE) {
        return null;
      }
      return found.members().stream().map(member -> member.assignment().topicPartitions().size()).sorted().toList();
    } catch (ExecutionException e) {
      if (e.getCause() instanceof GroupIdNotFoundException) {
        return null;
      }
      throw e;
    }
  }
}
