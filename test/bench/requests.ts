/** What depends on the stores: speed when they are slow, the size of items, and the bill. */
import { engine } from "./engine.ts";
import { table, timed, whole } from "./measure.ts";

const DELAY_MS = 30;
const MINUTES_A_MONTH = 730 * 60;
/** List prices in us-east-1, in dollars. */
const PRICES = { s3Put: 0.005 / 1e3, s3Get: 0.0004 / 1e3, itemWriteUnits: 0.625 / 1e6, itemReadUnits: 0.125 / 1e6 };
const [INVOCATION, GB_SECOND, SHARD_MONTH, PUT_UNIT] = [0.2 / 1e6, 0.0000133334, 0.015 * 730, 0.014 / 1e6];
const [INGEST_GB, DELIVER_GB] = [1769 / 1024, 3008 / 1024];

export async function slowStores() {
  const rows = 1_200_000;
  const world = await engine({ shards: 32, tables: 100 });
  // 50,000 rows a second, in batches of Lambda's default window here, six seconds.
  for (let done = 0; done < rows; done += 300_000) for (const ingest of world.arrive(300_000, 6000)) await ingest();
  Object.assign(world, { nowMs: world.nowMs + 60_000, delayMs: DELAY_MS });
  const { seconds } = await timed(async () => {
    if ((await world.deliver()) !== rows) throw new Error("Not all rows were delivered.");
  });
  const { s3Put, s3Get, itemWrite, itemRead } = world.calls;
  const columns = ["Rows a second", "S3 PUT and LIST", "S3 GET", "DynamoDB writes", "DynamoDB reads"];
  const row = table(`32 shards, 100 tables, ${DELAY_MS} ms a call; requests are per million rows`, columns);
  row(whole(rows / seconds), ...[s3Put, s3Get, itemWrite, itemRead].map((calls) => whole((calls * 1e6) / rows)));
}

export async function state() {
  const world = await engine({ shards: 500, tables: 10_000 });
  for (const ingest of world.arrive(200_000, 6000)) await ingest();
  world.nowMs += 60_000;
  table("10,000 tables and 500 shards", ["Rows", "Largest item, bytes"])(
    whole(await world.deliver()),
    whole(world.largestItem),
  );
}

export async function cost() {
  const row = table("Ten busy tables to CSV on one shard: an average minute, and dollars a month", [
    ...["Rows a second", "S3 PUT and LIST", "S3 GET", "Write units", "Read units", "Lambda GB-s"],
    ...["S3 $", "DynamoDB $", "Lambda $", "Kinesis $"],
  ]);
  for (const rate of [0, 100, 1000]) {
    // Once the shortest retention has passed, the sweep has as much to remove as it has in a steady state.
    const world = await engine({ shards: 1, tables: 10, logRetentionMs: 60 * 60_000 });
    let [gbSeconds, invocations] = [0, 0];
    const invoke = async (work, gigabytes) => {
      invocations++;
      const { seconds } = await timed(work);
      gbSeconds += seconds * gigabytes;
    };
    const minutes = 10;
    for (let minute = -70; minute < minutes; minute++) {
      if (minute === 0) [world.calls, world.delayMs, gbSeconds, invocations] = [{}, DELAY_MS, 0, 0];
      for (let batch = 0; batch < 10; batch++)
        for (const ingest of world.arrive(rate * 6, 6000)) await invoke(ingest, INGEST_GB);
      await invoke(world.deliver, DELIVER_GB);
    }
    const each = (kind) => (world.calls[kind] ?? 0) / minutes;
    const bill = (...kinds) => kinds.reduce((sum, kind) => sum + each(kind) * PRICES[kind] * MINUTES_A_MONTH, 0);
    const lambda = ((gbSeconds * GB_SECOND + invocations * INVOCATION) / minutes) * MINUTES_A_MONTH;
    const flushStream = SHARD_MONTH + (invocations / minutes) * PUT_UNIT * MINUTES_A_MONTH;
    const dollars = [bill("s3Put", "s3Get"), bill("itemWriteUnits", "itemReadUnits"), lambda, flushStream];
    const amounts = [...Object.keys(PRICES).map(each), gbSeconds / minutes];
    row(whole(rate), ...amounts.map((amount) => amount.toFixed(1)), ...dollars.map((amount) => amount.toFixed(2)));
  }
}
