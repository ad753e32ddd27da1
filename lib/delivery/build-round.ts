/** Builds and stores the next round. It has no effect until the caller commits it. */
import { Stop } from "../base/errors.ts";
import type { ChangefeedConfig, SourceConfig } from "../config/config.ts";
import { type Entries, Flag } from "../log/entries.ts";
import type { ChangeLog, Storage } from "../log/log.ts";
import { CommitClock } from "../ordering/commit-clock.ts";
import { NEW_EPOCH } from "../ordering/epoch.ts";
import { LateJudge } from "../ordering/late.ts";
import type { Rules } from "../rules/rules.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import type { TableName } from "../schema/table.ts";
import type { Sink } from "../sinks/sink.ts";
import { addCounts, type Counts, noCounts } from "../transform/counts.ts";
import { Output, splitRule } from "../transform/output.ts";
import { Pipeline, type Tally } from "../transform/pipeline.ts";
import { describeOrigin, Rejections } from "../transform/rejections.ts";
import { cursorsIn, reads, requireRetained } from "./cursors.ts";
import type { Frontier } from "./frontier.ts";
import { searchHistory } from "./history.ts";
import { messageStart, planRound, type RoundPlan, type Situation } from "./plan-round.ts";
import { storeRejections } from "./quarantine.ts";
import { planRead } from "./read-plan.ts";
import { countWithin, read } from "./reading.ts";
import { type Progress, type Round, RoundDraft } from "./rounds.ts";
import type { ChangefeedState } from "./state.ts";
import type { WorkingTables } from "./working-tables.ts";

export interface RoundInputs {
  readonly storage: Storage;
  readonly log: ChangeLog;
  readonly source: SourceConfig;
  readonly changefeed: ChangefeedConfig;
  readonly rules: Rules;
  readonly sink: Sink;
  readonly working: WorkingTables;
  readonly state: ChangefeedState;
  readonly progress: Progress | undefined;
  readonly frontier: Frontier;
}

export interface Built {
  readonly round: Round;
  readonly counts: Counts;
  readonly tallies: readonly (Tally & { readonly table: TableName })[];
}

export interface Attempt extends Pick<RoundPlan, "cutShort" | "waitingSinceMs"> {
  /** Left out where there was nothing to read and nothing to release. */
  readonly built?: Built | undefined;
}

export async function buildRound(inputs: RoundInputs): Promise<Attempt> {
  const { log, changefeed, source, state, progress, frontier } = inputs;
  const shards = (await log.shards())
    .filter(({ id }) => reads(state.incarnation, id))
    .map((shard) => {
      const cursors = cursorsIn(shard, progress?.cursors);
      requireRetained(shard, cursors);
      return { id: shard.id, cursors };
    });
  // What is held is read again by each round. Reading as much again that is new keeps a huge transaction linear.
  const heldBytes = progress?.heldBytes ?? 0;
  const budgetBytes = Math.max(changefeed.maxRoundBytes, heldBytes);
  const readPlan = await planRead(log, shards, frontier.completeMs, budgetBytes);
  const reading = await read(log, readPlan, frontier.completeMs, heldBytes);
  try {
    const epoch = progress?.epoch ?? NEW_EPOCH;
    const endsEpoch = state.newEpoch === true;
    const situation = {
      changefeed,
      settleMs: source.settleMs,
      frontier,
      shards: readPlan.shards,
      reading,
      epoch,
      endsEpoch,
    };
    const plan = await planShortOfLateWipe(
      inputs,
      situation,
      countWithin(reading.window.entries, reading.fresh, budgetBytes),
    );
    const idle = plan.fresh.length === 0 && plan.released.length === 0 && !endsEpoch;
    const built = idle ? undefined : await encode(inputs, situation, plan);
    return { built, cutShort: plan.cutShort, waitingSinceMs: plan.waitingSinceMs };
  } finally {
    reading.window.close();
  }
}

/** A late TRUNCATE would wipe newer rows. Everything before it is delivered, and then the changefeed stops. */
async function planShortOfLateWipe(inputs: RoundInputs, situation: Situation, limit: number): Promise<RoundPlan> {
  const { reading } = situation;
  const { window } = reading;
  const plan = planRound(situation, limit);
  const wipes: number[] = [];
  for (const entry of plan.arrivals.late) {
    if (window.entries.kind(entry) !== "ddl") continue;
    const change = window.ddl(entry);
    const table = { database: change.database, name: change.table };
    const reach = await reachOf(change);
    const ignored =
      (change.table !== "" && !inputs.rules.includes(table)) ||
      reach.types.every((type) => inputs.rules.ignoresDdl(table, type, change.sql));
    if (reach.wipes && !ignored) wipes.push(entry);
  }
  const judge = await judgeAgainstLog(inputs, situation, wipes);
  const index = plan.fresh.findIndex(
    (entry) => judge?.verdict(entry)?.wipesNewerRows && !judge.verdict(entry)?.duplicate,
  );
  if (index < 0) return plan;
  if (messageStart(reading, index) > 0) return planRound(situation, messageStart(reading, index));
  throw new Stop(
    "late-truncate",
    `A statement that empties a table (${describeOrigin(window, plan.fresh[index] as number)}) arrived after newer rows of that table had been delivered.`,
    "Leave it out with an `ignore-sql` filter and resume, or apply it now, newer rows and all, with `tailrace resume --new-epoch`.",
  );
}

async function judgeAgainstLog({ log, working }: RoundInputs, situation: Situation, suspects: readonly number[]) {
  if (suspects.length === 0) return undefined;
  const judge = new LateJudge(situation.reading.window, suspects, working.tables.catalog, situation.epoch);
  await searchHistory(log, situation.shards, judge);
  return judge;
}

async function encode(inputs: RoundInputs, situation: Situation, plan: RoundPlan): Promise<Built> {
  const { storage, changefeed, rules, sink, working, state, progress } = inputs;
  const { window, old, fresh } = situation.reading;
  const { incarnation } = state;
  const number = state.enqueued + 1;
  const draft = new RoundDraft(storage, changefeed.id, incarnation, number);
  if (!window.fitsInMemory) draft.keepNothing();
  const writer = await sink.beginRound({
    state: progress?.family === sink.family ? progress.sinkState : undefined,
    replayFromTs: state.startTs === undefined ? undefined : BigInt(state.startTs),
    nowMs: storage.runtime.nowMs(),
    addPart: (bytes) => draft.addPart(bytes),
  });

  const counts = countArrivals(window.entries, plan.fresh);
  const rejections = new Rejections(window, changefeed.onBadRecord === "stop");
  const drain = async () => {
    await writer.drain?.();
    await draft.drain();
  };
  const output = new Output(
    { row: writer.row.bind(writer), ddl: writer.ddl.bind(writer), drain },
    splitRule(changefeed, sink, BigInt(state.thresholdTs)),
    rejections,
  );
  const clock = new CommitClock(BigInt(state.checkpointTs), state.startTs ? BigInt(state.startTs) : changefeed.startTs);
  const { tables, routes } = working;
  const { takesPartialUpdates } = sink;
  const { log } = storage.runtime;
  const outcomes = noCounts();
  const pipeline = new Pipeline({
    window,
    tables,
    routes,
    rules,
    clock,
    output,
    rejections,
    takesPartialUpdates,
    counts: outcomes,
    log,
  });
  try {
    const { descriptions, suspects, unordered, late } = plan.arrivals;
    await pipeline.deliverJudged(descriptions, undefined);
    const judge = await judgeAgainstLog(inputs, situation, suspects);
    await pipeline.deliverJudged(unordered, judge);
    await pipeline.deliverJudged(late, judge);
    await pipeline.deliverSorted(plan.released);
  } finally {
    output.close();
  }

  const { plan: sinkPlan, state: sinkState } = await writer.finish(clock.last);
  const quarantine = await storeRejections(draft, window, rejections, state.epoch);
  outcomes.quarantined = quarantine.reduce((sum, batch) => sum + batch.counted, 0);
  outcomes.delivered =
    outcomes.rows + outcomes.unreadable - outcomes.filtered - outcomes.duplicates - outcomes.quarantined;
  outcomes.cut = Number(plan.cut);

  const { cursors, epoch, heldBytes } = plan;
  const round = await draft.finish({
    changefeed: changefeed.id,
    incarnation,
    number,
    checkpointTs: String(clock.last),
    sinceMs: window.entries.arrivalMs(old[0] ?? fresh[0] ?? 0) || storage.runtime.nowMs(),
    plan: sinkPlan,
    quarantine,
    progress: { cursors, epoch, heldBytes, family: sink.family, sinkState, ...working.store(draft) },
  });
  const tallies = [...pipeline.tallies].map(([{ version }, tally]) => ({ table: version.table, ...tally }));
  return { round, counts: addCounts(counts, outcomes), tallies };
}

/** What is counted as it is read. A redriven record gives up the outcome that it had, to be given another. */
function countArrivals(entries: Entries, fresh: readonly number[]): Counts {
  const counts = noCounts();
  for (const entry of fresh) {
    const opensRecord = entries.has(entry, Flag.opensRecord);
    const isControl = !entries.isRow(entry) && entries.kind(entry) !== "unreadable";
    if (!entries.has(entry, Flag.redriven)) {
      counts.records += Number(opensRecord);
      counts.control += Number(isControl);
    } else if (entries.has(entry, Flag.reread)) {
      counts.unreadable -= Number(opensRecord);
      counts.quarantined -= Number(opensRecord);
      counts.control += Number(isControl);
    } else if (!isControl) {
      counts.rows--;
      counts.quarantined--;
    }
  }
  return counts;
}
