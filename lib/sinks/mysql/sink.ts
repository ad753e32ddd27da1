import { splitRule, WHEN_PUBLISHING } from "../../transform/split.ts";
import type { Sink, SinkEnvironment } from "../sink.ts";
import type { MysqlSinkConfig } from "./options.ts";
import { archiveRound, feedName } from "./redo.ts";
import { Replica } from "./replica.ts";
import { APPLIED, type MysqlPlan, type MysqlState, stepsOf, transactionWriter } from "./stored.ts";

export function openSink(config: MysqlSinkConfig, env: SinkEnvironment): Sink<MysqlPlan, MysqlState> {
  const replica = new Replica(config, env);
  const redo = config.redoStorage && env.openStore(config.redoStorage);
  return {
    family: "mysql",
    splitPolicy: WHEN_PUBLISHING,
    takesPartialUpdates: true,
    runsDdl: true,
    buffersRounds: true,
    beginRound: async (round) => transactionWriter(round),
    ...(redo && { archive: (round) => archiveRound(redo, round) }),

    async publish(round, thresholdTs) {
      if (round.plan.blocks.length === 0) return { outcome: "flushed" };
      const { splitsAll } = splitRule({ appliesRows: true }, { safeMode: config.safeMode, thresholdTs });
      return replica.apply({
        name: feedName(round),
        cascades: true,
        steps: (marks) => stepsOf(round, BigInt(marks.get(APPLIED) ?? 0)),
        mannerOf: (transaction) => (splitsAll(transaction) ? "split" : "strict"),
      });
    },
    close: async () => replica.close(),
  };
}
