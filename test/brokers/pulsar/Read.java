import java.nio.charset.StandardCharsets;
import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.MessageId;
import org.apache.pulsar.client.api.PulsarClient;

/** Prints a topic as partition, key and value. */
public class Read {
  public static void main(String[] args) throws Exception {
    try (var client = PulsarClient.builder().serviceUrl(args[0]).authentication(AuthenticationFactory.token(args[2])).build()) {
      var partitions = client.getPartitionsForTopic(args[1], false).get();
      for (int partition = 0; partition < partitions.size(); partition++) {
        var reader = client.newReader().topic(partitions.get(partition)).startMessageId(MessageId.earliest).create();
        while (reader.hasMessageAvailable()) {
          var message = reader.readNext(30, TimeUnit.SECONDS);
          System.out.println(partition + "\t" + message.getKey() + "\t" + new String(message.getData(), StandardCharsets.UTF_8));
        }
      }
    }
  }
}
