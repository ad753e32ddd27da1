import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { CreateTableCommand, DescribeTableCommand, DynamoDBClient } from "@aws-sdk/client-dynamodb";
import {
  CreateStreamCommand,
  DescribeStreamSummaryCommand,
  KinesisClient,
  ListShardsCommand,
  SplitShardCommand,
} from "@aws-sdk/client-kinesis";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import { vi } from "vitest";
import { sampleStream } from "../../lib/stores/aws/kinesis-source.ts";
import { freePort } from "./ports.ts";
import { setEnvironment, startServer } from "./servers.ts";

const root = join(import.meta.dirname, "../..");
const kinesisLocal = join(root, "node_modules/kinesis-local");

const SERVERS = {
  s3: async (port) => ({
    args: ["-e", `import("fauxqs").then((m) => m.startFauxqs({ port: ${port}, logger: false }))`],
  }),
  dynamodb: async (port) => ({ args: ["-e", `require("dynalite")({ createTableMs: 0 }).listen(${port})`] }),
  kinesis: async (port) => ({
    args: [join(kinesisLocal, "main.js")],
    env: {
      KINESIS_MOCK_PLAIN_PORT: String(port),
      KINESIS_MOCK_TLS_PORT: String(await freePort()),
      KINESIS_MOCK_CERT_PATH: join(kinesisLocal, "server.json"),
      CREATE_STREAM_DURATION: "1ms",
      SPLIT_SHARD_DURATION: "1ms",
      MERGE_SHARDS_DURATION: "1ms",
      SHARD_LIMIT: "1000",
      LOG_LEVEL: "ERROR",
    },
  }),
};

/**
 * Starts S3 (fauxqs), DynamoDB (dynalite) and Kinesis (kinesis-local) on loopback, and points the SDK at them, here
 * and in child processes. Tailrace keeps its clients, so call it once in a test file.
 */
export async function startAws(services = Object.keys(SERVERS)) {
  const env = {};
  const servers = await Promise.all(
    services.map(async (service) => {
      const port = await freePort();
      const { args, ...options } = await SERVERS[service](port);
      env[`AWS_ENDPOINT_URL_${service.toUpperCase()}`] = `http://127.0.0.1:${port}`;
      const preload = ["-r", join(import.meta.dirname, "loopback.cjs")];
      return startServer(process.execPath, [...preload, ...args], { port, cwd: root, ...options });
    }),
  );
  const restore = setEnvironment(env);
  return {
    env,
    ...awsResources(),
    async stop() {
      restore();
      await Promise.all(servers.map((server) => server.stop()));
    },
  };
}

/** Clients, and makers of resources that return the name, which is a fresh one unless given. */
export function awsResources() {
  const s3 = new S3Client();
  const dynamodb = new DynamoDBClient();
  const kinesis = new KinesisClient({ requestHandler: new NodeHttpHandler() });
  const fresh = () => `test-${randomUUID()}`;
  const untilActive = (status) => vi.waitUntil(async () => (await status()) === "ACTIVE", { timeout: 30_000 });
  const streamStatus = async (StreamName) =>
    (await kinesis.send(new DescribeStreamSummaryCommand({ StreamName }))).StreamDescriptionSummary.StreamStatus;

  return {
    s3,
    dynamodb,
    kinesis,
    async createBucket(Bucket = fresh()) {
      await s3.send(new CreateBucketCommand({ Bucket }));
      return Bucket;
    },
    async createTable(TableName = fresh()) {
      await dynamodb.send(
        new CreateTableCommand({
          TableName,
          BillingMode: "PAY_PER_REQUEST",
          AttributeDefinitions: ["pk", "sk"].map((AttributeName) => ({ AttributeName, AttributeType: "S" })),
          KeySchema: [
            { AttributeName: "pk", KeyType: "HASH" },
            { AttributeName: "sk", KeyType: "RANGE" },
          ],
        }),
      );
      await untilActive(async () => (await dynamodb.send(new DescribeTableCommand({ TableName }))).Table.TableStatus);
      return TableName;
    },
    async createStream(ShardCount = 1, StreamName = fresh()) {
      await kinesis.send(new CreateStreamCommand({ StreamName, ShardCount }));
      await untilActive(() => streamStatus(StreamName));
      return StreamName;
    },
    async splitShard(StreamName, ShardToSplit) {
      const { Shards } = await kinesis.send(new ListShardsCommand({ StreamName }));
      const { StartingHashKey, EndingHashKey } = Shards.find(({ ShardId }) => ShardId === ShardToSplit).HashKeyRange;
      const NewStartingHashKey = String((BigInt(StartingHashKey) + BigInt(EndingHashKey)) / 2n);
      await kinesis.send(new SplitShardCommand({ StreamName, ShardToSplit, NewStartingHashKey }));
      await untilActive(() => streamStatus(StreamName));
    },
    /** Every record, shard by shard, parents first. */
    readStream: (stream) => sampleStream(stream, { perShard: Infinity }),
  };
}
