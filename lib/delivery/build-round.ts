/** Takes a round's changes through the pipeline and the sink's encoder, into a draft that is ready to be stored. */

import { setImmediate } from "node:timers/promises";
import type { ChangeId } from "../log/logged-change.ts";
import type { Window } from "../log/window.ts";
import type { Channel } from "../model/channel.ts";
import { CommitClock } from "../ordering/commit-clock.ts";
import { isSequenced } from "../ordering/release.ts";
import type { TableName } from "../schema/table.ts";
import { Continuity } from "../transform/continuity.ts";
import { addCounts, type Counts, noCounts } from "../transform/counts.ts";
import { Loading } from "../transform/loading.ts";
import { Output, type Tally } from "../transform/output.ts";
import { Pipeline } from "../transform/pipeline.ts";
import { Rejections } from "../transform/rejections.ts";
import { Replay } from "../transform/replay.ts";
import { openRouter } from "../transform/routing/router.ts";
import { SequencedPipeline } from "../transform/sequenced/pipeline.ts";
import { splitRule } from "../transform/split.ts";
import { openDeferral } from "./lanes/hand-out.ts";
import { followRequests, reselect, settleMarks, unfollow } from "./marking.ts";
import type { RoundPlan } from "./plan-round.ts";
import { withProgress } from "./progress.ts";
import { storeRejections } from "./quarantine.ts";
import type { Reading } from "./reading.ts";
import type { RoundStart } from "./round-start.ts";
import { type Round, RoundDraft } from "./rounds.ts";
import { runPipeline } from "./run-pipeline.ts";
import { epochOf } from "./state.ts";

export interface Outcomes {
  readonly channel: Channel;
  readonly counts: Counts;
  readonly tallies: readonly (Tally & { readonly table: TableName })[];
  readonly staleTables: number;
  readonly warning: string | undefined;
  readonly endsEpoch: boolean;
}

export interface Built extends Outcomes {
  /** Resolves once all of the round is in storage. Its larger parts have been on their way since they were made. */
  store(): Promise<Round>;
}

/** No upload is in flight when this throws. */
export async function buildRound(start: RoundStart, reading: Reading, plan: RoundPlan): Promise<Built> {
  const { storage, changefeed, sink, state } = start;
  const name = { changefeed: changefeed.id, incarnation: state.incarnation, number: state.enqueued + 1 };
  const isPublishedOnce = !start.crew && !sink.buffersRounds && !sink.keepsProgress;
  const draft = new RoundDraft(storage, name, start.memory, isPublishedOnce);
  try {
    return await fillDraft(draft, start, reading, plan);
  } catch (error) {
    await draft.ended();
    throw error;
  }
}

async function fillDraft(draft: RoundDraft, start: RoundStart, reading: Reading, plan: RoundPlan): Promise<Built> {
  const { storage, changefeed, rules, sink, working, catalogs, channel, state, progress } = start;
  const { window } = reading;
  const { name } = draft;
  const nowMs = storage.runtime.nowMs();
  const writer = await sink.beginRound({
    state: progress?.family === sink.family ? progress.sinkState : undefined,
    replayFromTs: state.startTs === undefined ? undefined : BigInt(state.startTs),
    followsOtherSink: progress !== undefined && progress.family !== sink.family,
    nowMs,
    addPart: (bytes) => draft.addPart(bytes),
  });
  const drain = async () => {
    await writer.drain?.();
    await draft.drain();
    // Uploads, and the round that is being published, move only when the event loop turns.
    await setImmediate();
  };

  for (const { tables } of catalogs.all) followRequests(state, tables);
  unfollow(start, writer.startsAfresh === true || progress?.family !== sink.family);
  const rejections = new Rejections(window, working.tables.stale, changefeed.onBadRecord === "stop");
  const { counts, freshBytes } = takeArrivals(window, plan.fresh, rejections);
  const clock = new CommitClock(BigInt(state.checkpointTs), state.startTs ? BigInt(state.startTs) : changefeed.startTs);
  const { tables, routes } = working;
  const { log } = storage.runtime;
  const isReplay = state.startTs !== undefined;
  const thresholdTs = BigInt(state.thresholdTs);
  const splitting = { ...changefeed, thresholdTs };
  const deferral = openDeferral(start, { round: { ...name, key: draft.key }, nowMs, window, writer, splitting, drain });
  const named = deferral?.guard(writer) ?? writer;
  const replay = new Replay(tables, isReplay && sink.runsDdl ? thresholdTs : undefined);
  const router = openRouter({
    writer: named,
    tables,
    allTables: catalogs.all.map((one) => one.tables),
    rules,
    clock,
    log,
    isReplay,
    replay,
    runsDdl: sink.runsDdl === true,
  });
  const routed = router ?? named;
  const output = new Output(routed, drain, splitRule(sink.splitPolicy, splitting), rejections, window);
  reselect(start, clock, routed);
  const loading = new Loading(tables, clock, routed, isReplay);
  const continuity = new Continuity({ changes: window, tables, wrappedFiles: plan.wrappedFiles, clock }, progress);
  const parts = {
    changes: window,
    tables,
    routes,
    rules,
    clock,
    epoch: start.epoch,
    output,
    router,
    deferral,
    rejections,
    loading,
    replay,
    continuity,
    sink,
    counts,
    log,
  };
  const pipeline = new Pipeline(parts);
  try {
    if (isSequenced(window, plan.released) || isSequenced(window, plan.late)) {
      await pipeline.deliverJudged(plan.unordered, new Map());
      const sequenced = new SequencedPipeline(
        { ...parts, changefeed: changefeed.id, writer: routed, isReplay },
        pipeline.rows,
      );
      await sequenced.deliver(plan.released);
      sequenced.redriven(plan.late);
    } else await runPipeline(start, reading, plan, pipeline);
  } finally {
    output.close();
  }

  const marks = settleMarks(start, plan.endsEpoch);
  if (marks) routed.stale?.(marks);
  const { plan: sinkPlan, state: sinkState } = await writer.finish(clock.last);
  const quarantine = await storeRejections(draft, window, rejections, { ...channel, epoch: epochOf(state, channel) });
  const quarantined = quarantine.reduce((sum, batch) => sum + batch.counted, 0);
  const { cursors, epoch, heldBytes } = plan;
  const storedContinuity = continuity.store(plan.endsEpoch);
  const dueMs = Math.min(continuity.dueMs, loading.scans.dueMs);
  return {
    channel,
    counts: addCounts(counts, { delivered: output.delivered, quarantined, cut: Number(plan.cut) }),
    tallies: [...output.tallies].map(([{ table }, tally]) => ({ table, ...tally })),
    endsEpoch: plan.endsEpoch,
    staleTables: catalogs.all.reduce((sum, { tables }) => sum + tables.stale.tableCount, 0),
    warning: pipeline.rows.beforeImages.warningAfter(state.warning),
    store: () =>
      draft.finish({
        ...name,
        checkpointTs: String(clock.last),
        sinceMs: reading.firstArrivalMs || storage.runtime.nowMs(),
        logBytes: Math.max(0, (progress?.heldBytes ?? 0) + freshBytes - heldBytes),
        plan: sinkPlan,
        quarantine,
        progress: withProgress(start.allProgress, channel, {
          cursors: { ...reading.allCursors, ...cursors },
          epoch,
          heldBytes,
          reachedMs: Math.max(progress?.reachedMs ?? 0, clock.sourceMs),
          continuity: storedContinuity,
          dueMs: Number.isFinite(dueMs) ? dueMs : undefined,
          family: sink.family,
          sinkState,
          dumpDigest: working.dumpDigest,
          tablesKey: catalogs.store(draft),
        }),
      }),
  };
}

/** What is counted as it is read. A redriven record gives up the outcome that it had, to be given another. */
function takeArrivals(window: Window, fresh: readonly ChangeId[], rejections: Rejections) {
  const { bytes: freshBytes, records: allRecords } = window.extentOf(fresh);
  const counts = { ...noCounts(), records: allRecords };
  for (const id of window.runsWhere(fresh, ({ isRow, isRedriven }) => !isRow || isRedriven)) {
    const change = window.at(id);
    const records = Number(change.opensRecord);
    const isControl = !change.isRow && change.kind !== "unreadable" && change.opensMessage;
    if (change.isRedriven) {
      rejections.redriven(change);
      counts.records -= records;
    }
    if (!change.isRedriven) {
      counts.control += Number(isControl);
    } else if (change.wasUnreadable) {
      counts.unreadable -= records;
      counts.quarantined -= records;
      counts.control += Number(isControl);
    } else if (change.isRow) {
      counts.rows--;
      counts.quarantined--;
    }
  }
  return { counts, freshBytes };
}
