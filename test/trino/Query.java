import com.fasterxml.jackson.databind.ObjectMapper;
import io.trino.plugin.hive.HivePlugin;
import io.trino.spi.type.TimeZoneKey;
import io.trino.testing.StandaloneQueryRunner;
import io.trino.testing.TestingSession;
import java.io.*;
import java.util.*;

/** Trino's Hive connector on the Glue and S3 of an emulator. Each line in is a query, and each line out its answer. */
public class Query {
  public static void main(String[] args) throws Exception {
    var out = new PrintStream(new FileOutputStream(FileDescriptor.out), true, "UTF-8");
    var session = TestingSession.testSessionBuilder().setCatalog("awsdatacatalog").setTimeZoneKey(TimeZoneKey.UTC_KEY);
    var trino = new StandaloneQueryRunner(session.build());
    trino.installPlugin(new HivePlugin());
    trino.createCatalog("awsdatacatalog", "hive", Map.of(
        "hive.metastore", "glue",
        "hive.metastore.glue.endpoint-url", args[0],
        "hive.metastore.glue.region", "us-east-1",
        "hive.partition-projection-enabled", "true",
        "fs.s3.enabled", "true",
        "s3.endpoint", args[0],
        "s3.region", "us-east-1",
        "s3.path-style-access", "true"));
    var json = new ObjectMapper();
    var in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (String sql; (sql = in.readLine()) != null; ) {
      Object answer;
      try {
        answer = Map.of("rows", trino.execute(sql).getMaterializedRows().stream().map(row -> row.getFields()).toList());
      } catch (RuntimeException error) {
        answer = Map.of("error", error + " " + error.getCause());
      }
      out.println("answer " + json.writeValueAsString(answer));
    }
    System.exit(0);
  }
}
