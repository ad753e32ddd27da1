import type { Feed } from "../sinks/mysql/feed.ts";
import type { MysqlSinkConfig } from "../sinks/mysql/options.ts";
import { progressBar } from "./progress.ts";
import { cliRuntime, sinkEnvironment } from "./runtime.ts";

/** Applies all that a feed has, and returns how many rows that was. With `again`, it goes on while that says so. */
export async function applyToReplica(
  config: MysqlSinkConfig,
  feed: Feed,
  again?: () => Promise<boolean>,
): Promise<number> {
  const { Replica } = await import("../sinks/mysql/replica.ts");
  const runtime = cliRuntime();
  const replica = new Replica(config, sinkEnvironment(feed.name, runtime));
  const bar = progressBar("Applying", undefined, "rows");
  let rows = 0;
  const onCommit = (count: number) => {
    rows += count;
    bar.add(count);
  };
  try {
    do {
      const result = await replica.apply({ ...feed, onCommit });
      if (result.outcome === "restart") {
        throw new Error(
          `An update up to commit-ts ${result.failedTs} met a duplicate key. ` +
            "Bring the replica's unique keys in line with the source's, and write lakes without output-raw-change-event.",
        );
      }
      if (result.outcome === "unavailable" && !again) throw new Error(result.reason);
      if (result.outcome === "unavailable") runtime.log.warn(result.reason);
    } while (await again?.());
    return rows;
  } finally {
    bar.stop();
    replica.close();
  }
}
