import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { unpackAggregate } from "../../lib/sources/kpl.ts";
import { startAws } from "../support/aws.ts";
import { tailrace } from "../support/cli.ts";
import { runHere } from "../support/job.ts";
import { interceptKinesis, refuseSomeRecords } from "../support/kinesis-faults.ts";
import { canalDdl, canalRow, START_MS, tsoAt } from "../support/records.ts";
import { hiding, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const dispatcher = (settings) => `[[sink.dispatchers]]\nmatcher = ["shop.*"]\n${settings}\n`;
const order = (id, v = "a") => canalRow({ table: "orders", after: { id, v }, ms: START_MS + id });
const CREATE = canalDdl("CREATE TABLE orders (id INT PRIMARY KEY, v VARCHAR(40))", { table: "orders", ms: START_MS });

describe("dispatchers", () => {
  const sink = "stdout://main?protocol=canal-json&partition-num=1000";

  test.each([
    ["", 2818657056n],
    ['partition = "index-value"', 2842323249n],
    ['dispatcher = "rowid"\nindex = "primary"', 2842323249n],
    ['partition = "columns"\ncolumns = ["id"]', 2842323249n],
    ['partition = "ts"', tsoAt(START_MS + 7)],
  ])("%j gives TiCDC's partition", async (rule, number) => {
    const { messages } = await run([order(7)], { sink, config: dispatcher(`topic = "cdc.{schema}-{table}"\n${rule}`) });
    expect(messages).toMatchObject([{ topic: "cdc.shop-orders", partition: Number(number % 1000n), key: null }]);
  });

  test("an update that moves a row to another partition is split", async () => {
    const { messages } = await run([canalRow({ before: { id: 1, v: "a" }, after: { id: 1, v: "b" } })], {
      sink,
      config: dispatcher('partition = "columns"\ncolumns = ["v"]'),
    });
    expect(messages.map(({ value }) => value.type)).toEqual(["DELETE", "INSERT"]);
  });

  test("a selector that hides a dispatch column is refused", async () => {
    const { code, stderr, messages } = await run([order(1)], {
      sink,
      config: dispatcher('partition = "columns"\ncolumns = ["v"]') + hiding(["id"]),
    });
    expect([code, messages, stderr]).toEqual([1, [], expect.stringContaining("partitions by `v`")]);
  });

  test.each([
    ["canal-json", ["ddl shop 0", "row shop 0", "mark main 0", "mark main 1", "mark shop 0", "mark shop 1"]],
    [
      "debezium",
      ["ddl shop 0", "ddl shop 1", "row shop 0", "mark main 0", "mark main 1", "mark shop 0", "mark shop 1"],
    ],
  ])("%s sends DDL and watermarks where TiCDC does", async (protocol, expected) => {
    const { messages } = await run([CREATE, order(1)], {
      sink: `stdout://main?protocol=${protocol}&partition-num=2&enable-tidb-extension=true`,
      config: dispatcher('topic = "{schema}"'),
    });
    const kindOf = (text) => (/CREATE TABLE/.test(text) ? "ddl" : /WATERMARK|"op":"m"/.test(text) ? "mark" : "row");
    expect(
      messages.map(({ topic, partition, value }) => `${kindOf(JSON.stringify(value))} ${topic} ${partition}`),
    ).toEqual(expected);
    expect(JSON.stringify(messages.at(-1))).toContain(String(tsoAt(START_MS + 1)));
  });
});

describe("an oversized message", () => {
  const records = [order(1), order(2, "x".repeat(2000))];
  const sink = "stdout://?protocol=canal-json&max-message-bytes=1000";

  test("stops the changefeed before anything of its round is sent", async () => {
    const { code, messages, stderr } = await run(records, { sink });
    expect([code, messages, stderr]).toEqual([1, [], expect.stringContaining("max-message-bytes is 1000")]);
  });

  test("goes by claim check", async () => {
    const { messages } = await run(records, { sink: `${sink}&claim-check-storage-uri=file://${scratch()}` });
    const { data, _tidb } = messages[1].value;
    const claimed = JSON.parse(readFileSync(fileURLToPath(_tidb.claimCheckLocation)));
    expect([data, JSON.parse(Buffer.from(claimed.value, "base64")).data[0].v.length]).toEqual([[{ id: "2" }], 2000]);
  });
});

describe("Kinesis", () => {
  let aws;
  beforeAll(async () => {
    aws = await startAws(["kinesis"]);
  });
  afterAll(() => aws.stop());
  const valuesOf = (records) =>
    records.flatMap(({ data }) => unpackAggregate(data) ?? data).map((data) => JSON.parse(data));

  test.each(["", "&aggregate=true", "&partition-num=8"])(
    "keeps each partition's order through partial failures, with %j",
    async (option) => {
      const stream = await aws.createStream(2);
      const faults = refuseSomeRecords();
      const ids = Array.from({ length: 60 }, (_, at) => at + 1);
      const alter = canalDdl("ALTER TABLE orders COMMENT 'half'", { table: "orders", ms: START_MS + 30 });
      const records = [...ids.slice(0, 29).map((id) => order(id)), alter, ...ids.slice(30).map((id) => order(id))];
      const settings = { sink: { dispatchers: [{ matcher: ["*.*"], partition: "index-value" }] } };
      const { outcome } = await runHere(
        records,
        changefeedFromOptions(
          "test",
          `kinesis://${stream}?protocol=debezium&enable-tidb-extension=true${option}`,
          settings,
        ),
      );
      expect([outcome, faults.refused > 0]).toEqual(["idle", true]);

      const partitions = [...Map.groupBy(await aws.readStream(stream), ({ partitionKey }) => partitionKey).values()];
      const seen = partitions.map((own) =>
        valuesOf(own).map(({ payload }) => (payload.ddl ? 30 : (payload.after?.id ?? 99))),
      );
      expect(seen).toHaveLength(option.includes("8") ? 8 : 2);
      for (const own of seen) expect(own).toEqual([...new Set([...own, 30, 99])].sort((a, b) => a - b));
      expect(new Set(seen.flat())).toEqual(new Set([...ids, 99]));
    },
  );

  test("aggregates take one partition's messages in few requests, and in order", async () => {
    const stream = await aws.createStream(1);
    let requests = 0;
    interceptKinesis("PutRecordsCommand", (input, send) => ++requests && send(input));
    const ids = Array.from({ length: 3000 }, (_, at) => at + 1);
    const changefeed = changefeedFromOptions("test", `kinesis://${stream}?protocol=canal-json&aggregate=true`);
    await runHere(
      ids.map((id) => order(id)),
      changefeed,
    );
    expect(valuesOf(await aws.readStream(stream)).map(({ data }) => Number(data[0].id))).toEqual(ids);
    expect(requests).toBeLessThan(30);
  });

  test("a missing stream stops the changefeed", async () => {
    const { code, stderr } = await run([order(1)], { sink: "kinesis://missing?protocol=debezium" });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/sink-refused.*stream missing/)]);
  });

  test.each([[[]], [["--aggregate"]]])(
    "send %j puts records on a stream in order, where check can sample them",
    async (args) => {
      const stream = await aws.createStream(2);
      const ids = Array.from({ length: 30 }, (_, id) => id);
      await tailrace(["send", "-", "--stream", stream, ...args], { input: ids.map((id) => order(id)).join("\n") });
      expect(valuesOf(await aws.readStream(stream)).map(({ data }) => Number(data[0].id))).toEqual(ids);
      expect((await tailrace(["check", "--stream", stream])).stdout).toContain("Producer: TiCDC (canal-json), 30 rows");
    },
  );
});
