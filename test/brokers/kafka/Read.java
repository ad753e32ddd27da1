import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints a topic as partition, key and value. What has a schema must first pass Kafka Connect's JsonConverter. */
public class Read {
  public static void main(String[] args) {
    var converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", "true"), false);
    Map<String, Object> settings = Map.of("bootstrap.servers", args[0]);
    try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      var partitions = consumer.partitionsFor(args[1]).stream().map(p -> new TopicPartition(p.topic(), p.partition())).toList();
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      var ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        for (var record : consumer.poll(Duration.ofMillis(200))) {
          if (text(record.value()).contains("\"payload\":")) {
            converter.toConnectData(record.topic(), record.key());
            converter.toConnectData(record.topic(), record.value());
          }
          System.out.println(record.partition() + "\t" + text(record.key()) + "\t" + text(record.value()));
        }
      }
    }
  }

  static String text(byte[] bytes) {
    return bytes == null ? "null" : new String(bytes, StandardCharsets.UTF_8);
  }
}
