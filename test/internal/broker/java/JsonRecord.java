package millrace;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;

/** A record as it travels to and from the Go side, with its key and value in base64. */
final class JsonRecord {
  private static final class Header {
    String key;
    String value;
  }

  int partition;
  private long offset;
  private long timestamp;
  private String key;
  private String value;
  private List<Header> headers;

  static JsonRecord of(ConsumerRecord<byte[], byte[]> record) {
    JsonRecord json = new JsonRecord();
    json.partition = record.partition();
    json.offset = record.offset();
    json.timestamp = record.timestamp();
    json.key = encode(record.key());
    json.value = encode(record.value());
    json.headers = Arrays.stream(record.headers().toArray()).map(JsonRecord::headerOf).toList();
    return json;
  }

  ProducerRecord<byte[], byte[]> to(String topic) {
    ProducerRecord<byte[], byte[]> record =
        new ProducerRecord<>(topic, null, timestamp == 0 ? null : timestamp, decode(key), decode(value));
    if (headers != null) {
      headers.forEach(header -> record.headers().add(header.key, header.value.getBytes(UTF_8)));
    }
    return record;
  }

  private static Header headerOf(org.apache.kafka.common.header.Header header) {
    Header json = new Header();
    json.key = header.key();
    json.value = header.value() == null ? null : new String(header.value(), UTF_8);
    return json;
  }

  private static String encode(byte[] bytes) {
    return bytes == null ? null : Base64.getEncoder().encodeToString(bytes);
  }

  private static byte[] decode(String text) {
    return text == null ? null : Base64.getDecoder().decode(text);
  }
}
