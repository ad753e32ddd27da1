/** What all queues share: a round's messages go out in order, and the round is flushed once all are acknowledged. */
import { requireFormat, Stop } from "../../base/errors.ts";
import { messageCodec } from "../../codecs/open.ts";
import { withRetries } from "../retries.ts";
import type { Sink, SinkEnvironment, StoredRound } from "../sink.ts";
import type { Broker, OutgoingMessage } from "./broker.ts";
import type { QueueSinkConfig } from "./config.ts";
import { dispatching } from "./dispatch.ts";
import { openBroker } from "./open-broker.ts";
import { type Batch, FORMAT, type QueuePlan, readMessages } from "./stored.ts";
import { type QueueState, queueWriter } from "./writer.ts";

export function openSink(
  config: QueueSinkConfig,
  env: SinkEnvironment,
  connect: () => Promise<Broker> = () => openBroker(config.broker, env),
): Sink<QueuePlan, QueueState> {
  const dispatch = dispatching(config);
  let broker: Broker | undefined;
  const partitionCounts = new Map<string, number>();
  /** How far this process has come with a round, so that an outage does not make it start again. */
  let sent = { round: "", batches: 0 };

  async function close(): Promise<void> {
    const closing = broker;
    broker = undefined;
    partitionCounts.clear();
    await closing?.close();
  }

  async function send(round: StoredRound<QueuePlan>, { to, part }: Batch): Promise<void> {
    broker ??= await connect();
    const messages: OutgoingMessage[] = [];
    for (const { topic: place, number, key, value } of readMessages(await round.read(part))) {
      const topic = round.plan.topics[place] as string;
      const count = partitionCounts.get(topic) ?? (await broker.partitionsOf(topic));
      partitionCounts.set(topic, count);
      const first = Number(number % BigInt(count));
      for (let partition = first; partition < (to === "all-partitions" ? count : first + 1); partition++) {
        messages.push({ topic, partition, key, value, orderingKey: String(number) });
      }
    }
    await broker.send(messages);
  }

  return {
    family: "queue",
    splitPolicy: { movesPartition: (update) => dispatch.routeOf(update.table).moves(update) },
    takesPartialUpdates: true,
    buffersRounds: false,
    beginRound: async (round) => queueWriter(config, dispatch, await messageCodec(config, round.nowMs), round),

    async publish(round) {
      const { format, claims, batches } = round.plan;
      requireFormat(`Round ${round.number}`, format, FORMAT);
      for (const { storage, key, part } of claims) {
        if ((await env.openStore(storage).create(key, await round.read(part))) === "created") continue;
        throw new Stop(
          "sink-conflict",
          `${storage}/${key} holds something else than its message.`,
          "Remove it, and resume.",
        );
      }
      const id = `${round.incarnation}/${round.number}`;
      if (sent.round !== id) sent = { round: id, batches: 0 };
      const attempt = async () => {
        for (; sent.batches < batches.length; sent.batches++) await send(round, batches[sent.batches] as Batch);
        return { outcome: "flushed" } as const;
      };
      return withRetries(attempt, close, env);
    },
    close,
  };
}
