/** The whole of `tailrace run` into real brokers, against each bare client with its messages ready in memory. */
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { ProduceAcks, Producer } from "@platformatic/kafka";
import { WebSocket } from "ws";
import { startKafka } from "../brokers/start-kafka.ts";
import { startPulsar } from "../brokers/start-pulsar.ts";
import { changes, FORMS, writeInput } from "./inputs.ts";
import { measureRun, medians, ratio, table, timed, whole, workFolder } from "./measure.ts";

const ROWS = 300_000;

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
  });
  await once(socket, "open");
  let [sent, acknowledged] = [0, 0];
  const send = () => sent < values.length && socket.send(`{"payload":"${values[sent++].toString("base64")}"}`);
  while (sent < 500) send();
  await new Promise((resolve) => socket.on("message", () => (++acknowledged === values.length ? resolve() : send())));
  socket.close();
}

export async function brokers() {
  const row = table("Messages a second", ["Broker", "Bare client", "Tailrace", "Ratio"]);
  const input = writeInput(join(workFolder, "input.jsonl"), { rows: ROWS });
  const values = Array.from(changes({ rows: ROWS }), (change) => Buffer.from(FORMS["canal-json"](change)));
  for (const [name, start, bare] of [
    ["Kafka", startKafka, bareKafka],
    ["Pulsar", startPulsar, barePulsar],
  ]) {
    const broker = await start(mkdtempSync(join(workFolder, name)));
    try {
      await broker.create?.("bench");
      const uri = broker.uri("bench", "protocol=canal-json&partition-num=1");
      const [own, other] = await medians(
        [() => measureRun(input, ROWS, uri), () => timed(() => bare(broker, values))],
        "seconds",
      );
      row(name, whole(ROWS / other.seconds), whole(ROWS / own.seconds), ratio(other.seconds / own.seconds));
    } finally {
      await broker.stop();
    }
  }
}
