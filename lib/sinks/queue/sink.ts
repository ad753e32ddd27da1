/** What all queues share: a round's messages go out in order, and the round is flushed once all are acknowledged. */
import { requireFormat, Stop } from "../../base/errors.ts";
import { messageCodec } from "../../codecs/open.ts";
import { withRetries } from "../retries.ts";
import type { Bookmark, Sink, SinkEnvironment, StoredRound } from "../sink.ts";
import type { Broker } from "./broker.ts";
import type { QueueSinkConfig } from "./config.ts";
import { dispatching } from "./dispatch.ts";
import { openBroker } from "./open-broker.ts";
import { Sender } from "./sender.ts";
import { type Claim, FORMAT, type QueueMark, type QueuePlan } from "./stored.ts";
import { type QueueState, QueueWriter } from "./writer.ts";

export function openSink(
  config: QueueSinkConfig,
  env: SinkEnvironment,
  connect: () => Promise<Broker> = () => openBroker(config.broker, env),
): Sink<QueuePlan, QueueState> {
  const dispatch = dispatching(config);
  const sender = new Sender(connect, env.runtime);
  const close = () => sender.close();

  async function storeClaim(round: StoredRound<QueuePlan>, { storage, key, part }: Claim): Promise<void> {
    if ((await env.openStore(storage).create(key, await round.read(part))) === "created") return;
    throw new Stop(
      "sink-conflict",
      `${storage}/${key} holds something else than its message.`,
      "Remove it, and resume.",
    );
  }

  return {
    family: "queue",
    splitPolicy: {
      newRowOnly: config.protocol === "debezium" && !config.debezium.outputOldValue,
      movesPartition: (update) => dispatch.routeOf(update.table).moves(update),
      keepsPartitions: (table) => dispatch.partitionedBy(table) !== "columns",
    },
    takesPartialUpdates: true,
    buffersRounds: false,
    encodesAhead: true,
    waitsOnServer: true,
    beginRound: async (round) => new QueueWriter(config, dispatch, await messageCodec(config, round.nowMs), round),

    async publish(round, _thresholdTs, bookmark: Bookmark<QueueMark>) {
      const { format, claims } = round.plan;
      requireFormat(`Round ${round.number}`, format, FORMAT);
      for (let claim = bookmark.mark?.claim ?? 0; claim < claims.length; ) {
        await storeClaim(round, claims[claim] as Claim);
        if (!(await bookmark.advance({ claim: ++claim, batch: 0, message: 0 }))) return { outcome: "unfinished" };
      }
      return withRetries(() => sender.send(round, bookmark), close, env);
    },
    close,
  };
}
