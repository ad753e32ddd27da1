import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { startAws } from "../support/aws.ts";
import { deploy, put } from "../support/deploy.ts";
import { captured } from "../support/fixtures.ts";
import { memoryStorage, runHere } from "../support/job.ts";
import { kinesisEvent } from "../support/lambda.ts";
import { startMoto } from "../support/moto.ts";
import { canalRow, START_MS } from "../support/records.ts";
import { exactJson, run } from "../support/run.ts";
import { startKafka } from "./start-kafka.ts";
import { startPulsar } from "./start-pulsar.ts";

const afterSending = vi.hoisted(() => vi.fn());
vi.mock(import("../../lib/sinks/queue/open-broker.ts"), async (original) => {
  const { openBroker } = await original();
  return {
    async openBroker(...args) {
      const broker = await openBroker(...args);
      return { ...broker, send: (messages) => broker.send(messages).then(afterSending) };
    },
  };
});

const BY_KEY = '[[sink.dispatchers]]\nmatcher = ["*.*"]\npartition = "index-value"';
const CANAL = "protocol=canal-json";
const rows = (count, v = "a") =>
  Array.from({ length: count }, (_, id) => canalRow({ after: { id, v }, ms: START_MS + id }));
const idsOf = (messages) => messages.map(({ value }) => Number(JSON.parse(value).data[0].id));
const byPartition = (messages) => Object.groupBy(messages, ({ partition }) => partition);

let [aws, moto] = [];
beforeAll(async () => {
  aws = await startAws();
  moto = await startMoto();
});
afterAll(async () => {
  await moto.stop();
  await aws.stop();
});

describe.each([
  {
    name: "Kafka",
    start: startKafka,
    compressions: ["gzip", "snappy", "lz4", "zstd"].map((name) => `compression=${name}`),
    signIn: (password) => `sasl-password=${password}`,
    trust: "ca",
    missing: "auto-create-topic=false",
  },
  {
    name: "Pulsar",
    start: startPulsar,
    compressions: ["lz4", "zlib", "zstd", "snappy"].map((name) => `compression-type=${name}`),
    signIn: (token) => `authentication-token=${token}`,
    trust: "tls-trust-certs-file-path",
    missing: "",
  },
])("$name", ({ name, start, compressions, signIn, trust, missing }) => {
  const folder = mkdtempSync(join(tmpdir(), "tailrace-broker-"));
  let broker;
  let topics = 0;
  beforeAll(async () => {
    broker = await start(folder);
  });
  afterAll(async () => {
    await broker?.stop();
    rmSync(folder, { recursive: true });
  });
  /** The Kafka sink makes its own topics. */
  async function newTopic(partitions) {
    const topic = `topic${++topics}`;
    await broker.create?.(topic, partitions);
    return topic;
  }

  test.each([
    ["debezium", "protocol=debezium"],
    ["debezium", "protocol=debezium&decimal-handling=double"],
    ["debezium-schema-changes", "protocol=debezium&decimal-handling=string"],
    ["debezium", CANAL],
  ])("its Java client reads %s, sent with %s, as stdout shows it", async (fixture, protocol) => {
    const [topic, records] = [await newTopic(4), captured(fixture)];
    const options = `${protocol}&enable-tidb-extension=true&partition-num=4`;
    const sent = await run(records, { sink: broker.uri(topic, options), config: BY_KEY });
    expect(sent.code, sent.stderr).toBe(0);
    const { messages } = await run(records, { sink: `stdout://?${options}`, config: BY_KEY });
    const timeless = ({ partition, key, value }) => ({
      partition,
      // Pulsar keeps order by key, so there a message without one is given its dispatch number.
      key: typeof key === "object" ? key : null,
      value: JSON.stringify(value, (member, inner) => (/^(ts|ts_ms)$/.test(member) ? 0 : inner)),
    });
    const read = (await broker.read(topic)).map(({ partition, key, value }) => ({
      partition,
      key: exactJson(key),
      value: exactJson(value),
    }));
    expect(byPartition(read.map(timeless))).toEqual(byPartition(messages.map(timeless)));
  });

  test.each(compressions)("%s", async (option) => {
    const topic = await newTopic();
    await run(rows(3), { sink: broker.uri(topic, `${CANAL}&${option}`) });
    expect(idsOf(await broker.read(topic))).toEqual([0, 1, 2]);
  });

  test("signs in over TLS, and stops for wrong credentials, an unknown authority or a missing topic", async () => {
    const topic = await newTopic();
    const [trusting, right] = [`${CANAL}&${trust}=${broker.cert}`, signIn(broker.token ?? "right")];
    for (const [sink, reason] of [
      [broker.secureUri(topic, `${trusting}&${signIn("wrong-hush")}`), /sink-refused.*(SASL_AUTH|refused the token)/],
      [broker.secureUri(topic, `${CANAL}&${right}`), /sink-refused.*certificate is not trusted/],
      [broker.uri("absent", `${CANAL}&${missing}`), /sink-refused.*has no topic absent/],
    ]) {
      const { code, stderr } = await run(rows(1), { sink });
      expect([code, stderr]).toEqual([1, expect.stringMatching(reason)]);
      expect(stderr).not.toContain("hush");
    }
    const { stderr } = await run(rows(2), { sink: broker.secureUri(topic, `${trusting}&${right}`) });
    expect([idsOf(await broker.read(topic)), stderr]).toEqual([[0, 1], expect.not.stringContaining("Warning")]);
  });

  test("a message just within the default limit is taken", async () => {
    const topic = await newTopic();
    const { stderr } = await run(rows(1, "x".repeat(6 << 20)), { sink: broker.uri(topic, CANAL) });
    const limit = Number(/max-message-bytes is (\d+)/.exec(stderr)[1]);
    const sent = await run(rows(2, "x".repeat(limit - 400)), { sink: broker.uri(topic, CANAL) });
    expect(idsOf(await broker.read(topic)), sent.stderr).toEqual([0, 1]);
  });

  test("the Lambda bundle delivers to it, with credentials from Secrets Manager", async () => {
    const topic = await newTopic();
    const secret = await moto.createSecret(JSON.stringify({ username: "cdc", password: "right", token: broker.token }));
    const uri = broker.secureUri(topic, `${CANAL}&${trust}=${broker.cert}&secret=${secret}&${compressions[2]}`);
    const { start, named, refused } = await deploy(
      aws,
      `source = { shards = 1, settle = "0" }\nchangefeeds.out.sink-uri = "${uri}"`,
    );
    await put(aws, named("::Stream", "Source"), rows(3));
    await (await start("Ingest")).invoke(kinesisEvent(await aws.readStream(named("::Stream", "Source"))));
    const deliver = await start("Deliverout");
    await deliver.invoke();
    expect([idsOf(await broker.read(topic)), refused], deliver.output()).toEqual([[0, 1, 2], []]);
  });

  test(`when ${name} is killed in mid-round, first occurrences are complete and in order`, async () => {
    const [topic, records, storage] = [await newTopic(3), rows(40_000, "x".repeat(300)), memoryStorage()];
    const dispatchers = [{ matcher: ["*.*"], partition: "index-value" }];
    const changefeed = changefeedFromOptions("test", broker.uri(topic, CANAL), { sink: { dispatchers } });
    afterSending
      .mockImplementationOnce(() => {})
      .mockImplementationOnce(async () => {
        await broker.stop();
        throw new Error("It died before it answered.");
      });
    expect(await runHere(records, changefeed, storage)).toMatchObject({
      outcome: "unavailable",
      state: { enqueued: 1, flushed: 0 },
    });
    await broker.start();
    await vi.waitUntil(async () => (await runHere([], changefeed, storage)).outcome === "idle", { timeout: 200_000 });

    const read = await broker.read(topic);
    expect(read.length).toBeGreaterThan(records.length);
    expect(new Set(read.map(({ value }) => value)).size).toBe(records.length);
    const firsts = Object.values(byPartition(read)).map((own) => [...new Set(idsOf(own))]);
    expect(firsts).toEqual(firsts.map((ids) => ids.toSorted((a, b) => a - b)));
    expect(firsts.flat()).toHaveLength(records.length);
  });
});
