/** Tailrace into real brokers, against each bare client with its messages ready in memory. */
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { ProduceAcks, Producer } from "@platformatic/kafka";
import { WebSocket } from "ws";
import { startKafka } from "../brokers/start-kafka.ts";
import { startPulsar } from "../brokers/start-pulsar.ts";
import { engine } from "./engine.ts";
import { changes, FORMS, writeInput } from "./inputs.ts";
import { measureRun, medians, ratio, table, timed, whole, workFolder } from "./measure.ts";

/** A broker's JVM is still compiling during the first two. */
const TURNS = 5;

async function bareKafka({ port }, values) {
  const options = { clientId: "bare", bootstrapBrokers: [`127.0.0.1:${port}`], retries: 2 };
  const producer = new Producer({ ...options, idempotent: true, acks: ProduceAcks.ALL });
  for (let at = 0; at < values.length; at += 1400) {
    const messages = values.slice(at, at + 1400).map((value) => ({ topic: "bench", partition: 0, value }));
    await producer.send({ messages });
  }
  await producer.close();
}

async function barePulsar({ web, token }, values) {
  const path = "ws/v2/producer/persistent/public/default/bench?batchingEnabled=true&batchingMaxPublishDelay=1";
  const socket = new WebSocket(`${web.replace("http", "ws")}/${path}`, {
    headers: { Authorization: `Bearer ${token}` },
    perMessageDeflate: false,
  });
  await once(socket, "open");
  let [sent, acknowledged] = [0, 0];
  const send = () => sent < values.length && socket.send(`{"payload":"${values[sent++].toString("base64")}"}`);
  while (sent < 500) send();
  await new Promise((resolve) => socket.on("message", () => (++acknowledged === values.length ? resolve() : send())));
  socket.close();
}

/** Times `deliver` on a log that is already written. */
async function deliverOnly(sinkUri, rows) {
  const world = await engine({ shards: 4, tables: 1, sinkUri });
  for (let done = 0; done < rows; done += 20_000) for (const ingest of world.arrive(20_000, 1000)) await ingest();
  world.nowMs += 60_000;
  const time = await timed(async () => {
    if ((await world.deliver()) !== rows) throw new Error("Not all rows were delivered.");
  });
  await world.close();
  return time;
}

export async function brokers() {
  const row = table("Messages a second", [
    "Broker",
    "Bare client",
    "All of `deliver`",
    "All of `run`",
    "The client's CPU, of `deliver`'s",
  ]);
  for (const [name, start, bare, rows] of [
    ["Kafka", startKafka, bareKafka, 300_000],
    ["Pulsar", startPulsar, barePulsar, 100_000],
  ]) {
    const input = writeInput(join(workFolder, "input.jsonl"), { rows: rows });
    const values = Array.from(changes({ rows: rows }), (change) => Buffer.from(FORMS["canal-json"](change)));
    const broker = await start(mkdtempSync(join(workFolder, name)));
    try {
      await broker.create?.("bench");
      const uri = broker.uri("bench", "protocol=canal-json&partition-num=1");
      const [run, deliver, client] = await medians(
        [() => measureRun(input, rows, uri), () => deliverOnly(uri, rows), () => timed(() => bare(broker, values))],
        "seconds",
        TURNS,
      );
      const speed = (seconds) => `${whole(rows / seconds)} (${ratio(client.seconds / seconds)})`;
      row(
        name,
        whole(rows / client.seconds),
        ...[deliver.seconds, run.seconds].map(speed),
        ratio(client.cpuSeconds / deliver.cpuSeconds),
      );
    } finally {
      await broker.stop();
    }
  }
}
