import { Stop } from "../../base/errors.ts";
import { splitRule, WHEN_PUBLISHING } from "../../transform/split.ts";
import type { PublishResult, Sink, SinkEnvironment } from "../sink.ts";
import { untilGivingWay } from "./give-way.ts";
import type { MysqlSinkConfig } from "./options.ts";
import type { Progress } from "./progress.ts";
import { archiveRound, feedName } from "./redo.ts";
import { Replica } from "./replica.ts";
import { APPLIED, type MysqlPlan, type MysqlState, ROUND, stepsOf } from "./stored.ts";
import { TransactionWriter } from "./writer.ts";

export function openSink(config: MysqlSinkConfig, env: SinkEnvironment): Sink<MysqlPlan, MysqlState> {
  const replica = new Replica(config, env);
  const redo = config.redoStorage && env.openStore(config.redoStorage);
  return {
    family: "mysql",
    splitPolicy: WHEN_PUBLISHING,
    takesPartialUpdates: true,
    runsDdl: true,
    createsTables: config.createTables,
    buffersRounds: true,
    encodesAhead: true,
    waitsOnServer: true,
    keepsProgress: true,
    beginRound: async (round) => new TransactionWriter(round),
    ...(redo && { archive: (round) => archiveRound(redo, round) }),

    async publish(round, thresholdTs, bookmark) {
      const { blocks, lastTs } = round.plan;
      if (blocks.length === 0 && lastTs === undefined) return { outcome: "flushed" };
      let gap: PublishResult | undefined;
      let isWhole = true;
      const splits = splitRule({ appliesRows: true }, { safeMode: config.safeMode, thresholdTs });
      const result = await replica.apply({
        name: feedName(round),
        cascades: true,
        async *steps(marks) {
          gap = gapBefore(round.plan, marks);
          if (!gap) isWhole = yield* untilGivingWay(stepsOf(round, BigInt(marks.get(APPLIED) ?? 0)), bookmark);
        },
        mannerOf: (transaction) => (splits.splitsAll(transaction) ? "split" : "strict"),
      });
      return gap ?? (result.outcome === "flushed" && !isWhole ? { outcome: "unfinished" } : result);
    },
    close: async () => replica.close(),
  };
}

/** What the replica lacks of the rounds before this one. */
function gapBefore({ followsTs }: MysqlPlan, marks: Pick<Progress, "get">): PublishResult | undefined {
  const [appliedTs, round] = [marks.get(APPLIED), marks.get(ROUND)];
  if (BigInt(appliedTs ?? 0) >= BigInt(followsTs ?? 0)) return undefined;
  const stop = new Stop(
    "sink-conflict",
    `The replica had been brought to commit-ts ${followsTs}, but its \`tailrace\` database ` +
      (appliedTs
        ? `says ${appliedTs}, and the rounds between are no longer kept.`
        : "has no record of this changefeed.") +
      " It has been restored from an older backup, or replaced.",
    "Restore a later backup or run `tailrace redo apply`, and resume. " +
      "Or start afresh with `tailrace resume --from` and the time at which the replica's rows were right, or with a new snapshot.",
  );
  return { outcome: "behind", fromRound: round === undefined ? undefined : Number(round), stop };
}
