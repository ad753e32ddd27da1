/** Sends a stored round's messages in slices of a few seconds' worth, and moves the bookmark after each. */
import type { Runtime } from "../../base/runtime.ts";
import type { Bookmark, PublishResult, StoredRound } from "../sink.ts";
import { readBatches } from "./batches.ts";
import type { Broker, OutgoingMessage } from "./broker.ts";
import type { Batch, QueueMark, QueuePlan, StoredMessage } from "./stored.ts";

/** Nothing is assumed of a new connection, so that even a very slow queue gets through its first slice. */
const FIRST_SLICE = 16;
const MAX_GROWTH = 4;
const SLICE_MS = 2000;

export class Sender {
  private readonly connect: () => Promise<Broker>;
  private readonly runtime: Runtime;
  private readonly partitionCounts = new Map<string, number>();
  private broker: Broker | undefined;
  private sliceLength = FIRST_SLICE;

  constructor(connect: () => Promise<Broker>, runtime: Runtime) {
    this.connect = connect;
    this.runtime = runtime;
  }

  async send(round: StoredRound<QueuePlan>, bookmark: Bookmark<QueueMark>): Promise<PublishResult> {
    const { batches, claims, topics } = round.plan;
    let mayGoOn = true;
    let { batch, message } = bookmark.mark ?? { batch: 0, message: 0 };
    for await (const messages of readBatches(round, batch)) {
      const { to } = batches[batch] as Batch;
      while (message < messages.length) {
        if (!mayGoOn) return { outcome: "unfinished" };
        const slice = messages.slice(message, message + this.sliceLength);
        await this.sendTimed(await this.addressed(slice, to, topics), slice.length);
        message += slice.length;
        mayGoOn = await bookmark.advance({ claim: claims.length, batch, message });
      }
      batch++;
      message = 0;
    }
    return { outcome: "flushed" };
  }

  async close(): Promise<void> {
    const closing = this.broker;
    this.broker = undefined;
    this.partitionCounts.clear();
    this.sliceLength = FIRST_SLICE;
    await closing?.close();
  }

  private async sendTimed(messages: readonly OutgoingMessage[], length: number): Promise<void> {
    const broker = await this.connected();
    const startMs = this.runtime.nowMs();
    await broker.send(messages);
    const tookMs = Math.max(1, this.runtime.nowMs() - startMs);
    if (length < this.sliceLength && tookMs <= SLICE_MS) return;
    this.sliceLength = Math.ceil(length * Math.min(SLICE_MS / tookMs, MAX_GROWTH));
  }

  private async addressed(slice: readonly StoredMessage[], to: Batch["to"], topics: readonly string[]) {
    const broker = await this.connected();
    for (const place of new Set(slice.map(({ topic }) => topic))) {
      const topic = topics[place] as string;
      if (!this.partitionCounts.has(topic)) this.partitionCounts.set(topic, await broker.partitionsOf(topic));
    }
    return outgoing(slice, to, topics, this.partitionCounts);
  }

  private async connected(): Promise<Broker> {
    this.broker ??= await this.connect();
    return this.broker;
  }
}

function outgoing(
  slice: readonly StoredMessage[],
  to: Batch["to"],
  topics: readonly string[],
  partitionCounts: ReadonlyMap<string, number>,
): OutgoingMessage[] {
  const messages: OutgoingMessage[] = [];
  for (const { topic: place, number, key, value } of slice) {
    const topic = topics[place] as string;
    const count = partitionCounts.get(topic) as number;
    const first = count === 1 ? 0 : Number(number % BigInt(count));
    for (let partition = first; partition < (to === "all-partitions" ? count : first + 1); partition++) {
      messages.push({ topic, partition, key, value, orderingKey: number });
    }
  }
  return messages;
}
