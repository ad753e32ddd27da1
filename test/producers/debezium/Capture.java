import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.io.PrintStream;
import java.util.Properties;

/** Prints each value that Debezium Server would put on Kinesis, one to a line. A tombstone is `null`. */
public class Capture {
  public static void main(String[] args) throws Exception {
    Properties settings = new Properties();
    settings.load(new FileReader(args[0]));
    PrintStream out = new PrintStream(System.out, true, "UTF-8");
    DebeziumEngine.create(Json.class).using(settings).notifying(event -> out.println(event.value())).build().run();
  }
}
