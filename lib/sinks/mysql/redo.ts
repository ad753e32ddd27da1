/**
 * The redo log: a copy of each committed round, in storage of the user's choice, that is enough to bring a replica
 * up to date. `<changefeed>/<incarnation>/<round>-<checkpoint>.redo` is written after the blocks that it lists.
 */
import pMap from "p-map";
import { Stop, UsageError } from "../../base/errors.ts";
import type { Log } from "../../base/runtime.ts";
import { loadEnvelope, seal } from "../../log/envelope.ts";
import { sortKey } from "../../log/log.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import type { StoredRound } from "../sink.ts";
import type { Feed } from "./feed.ts";
import { APPLIED, type MysqlPlan, stepsOf } from "./stored.ts";

const ROUND_KEY = /^([\w-]+)\/([\w-]+)\/(\d+)-(\d+)\.redo$/;
const STARTED_AFRESH =
  "The changefeed has been started afresh, and only its log since then is applied. " +
  "If the replica lacks changes from before that start, load its tables again.";

export interface RedoLog {
  readonly changefeed: string;
  readonly incarnation: string;
  readonly modifiedMs: number;
  /** The storage also holds a log from before the changefeed was started afresh. */
  readonly hasEarlier?: boolean;
  readonly rounds: readonly { readonly key: string; readonly number: number; readonly checkpointTs: bigint }[];
}

export function feedName({ changefeed, incarnation }: Pick<RedoLog, "changefeed" | "incarnation">): string {
  return `${changefeed}/${incarnation}`;
}

export async function archiveRound(store: ObjectStore, round: StoredRound<MysqlPlan>): Promise<void> {
  const { plan } = round;
  const key = `${feedName(round)}/${sortKey(round.number)}-${round.checkpointTs}.redo`;
  if (await store.get(key)) return;
  const copy = async (part: MysqlPlan["blocks"][number], index: number) =>
    store.create(`${key}.${index}`, seal(null, [await round.read(part)]));
  await pMap(plan.blocks, copy, { concurrency: 8 });
  await store.create(key, seal({ ...plan, blocks: plan.blocks.map(([, , length], index) => [index, 0, length]) }));
}

/** Of a changefeed that has been started afresh, the log that was written to last. */
export async function findRedoLog(store: ObjectStore, wanted: string | undefined): Promise<RedoLog> {
  const logs = new Map<string, RedoLog & { modifiedMs: number; rounds: RedoLog["rounds"][number][] }>();
  for await (const { key, modifiedMs } of store.list(wanted ? `${wanted}/` : "")) {
    const [, changefeed, incarnation, number, checkpointTs] = ROUND_KEY.exec(key) ?? [];
    if (!changefeed || !incarnation) continue;
    const log = logs.get(`${changefeed}/${incarnation}`) ?? { changefeed, incarnation, modifiedMs, rounds: [] };
    log.modifiedMs = Math.max(log.modifiedMs, modifiedMs);
    log.rounds.push({ key, number: Number(number), checkpointTs: BigInt(checkpointTs as string) });
    logs.set(feedName(log), log);
  }
  const changefeeds = new Set([...logs.values()].map(({ changefeed }) => changefeed));
  if (changefeeds.size > 1)
    throw new UsageError(
      `The storage holds the redo logs of ${[...changefeeds].join(", ")}. Choose one with --changefeed.`,
    );
  const latest = [...logs.values()].sort((a, b) => b.modifiedMs - a.modifiedMs)[0];
  if (!latest) throw new Error("The storage holds no redo log. Give the one that `storage` under [consistent] names.");
  return { ...latest, hasEarlier: logs.size > 1 };
}

export async function loadPlan(store: ObjectStore, key: string): Promise<MysqlPlan> {
  return (await loadEnvelope<MysqlPlan>(store, key)).head;
}

/** It shares its progress with the changefeed's own sink, so either goes on where the other stopped. */
export function redoFeed(store: ObjectStore, log: RedoLog, { warn }: Pick<Log, "warn">): Feed {
  return {
    name: feedName(log),
    cascades: true,
    mannerOf: () => "split",
    async *steps(marks) {
      const appliedTs = BigInt(marks.get(APPLIED) ?? 0);
      if (appliedTs === 0n && log.hasEarlier) warn(STARTED_AFRESH);
      const start = log.rounds.findIndex(({ checkpointTs }) => checkpointTs > appliedTs);
      for (const [index, { key, number }] of log.rounds.entries()) {
        if (start < 0 || index < start) continue;
        const plan = await loadPlan(store, key);
        const follows =
          log.rounds[index - 1]?.number === number - 1 || BigInt(plan.followsTs ?? plan.afterTs) <= appliedTs;
        if (!follows) {
          throw new Stop(
            "log-missing",
            `The redo log lacks round ${number - 1}, up to commit-ts ${plan.afterTs}, which the replica has not had.`,
            "Restore it, or load the replica from a backup that includes its `tailrace` database.",
          );
        }
        yield* stepsOf(
          { number, plan, read: async ([block]) => (await loadEnvelope(store, `${key}.${block}`)).bytes },
          appliedTs,
        );
      }
    },
  };
}
