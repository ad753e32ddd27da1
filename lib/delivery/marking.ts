/** What an operator's requests and the changefeed's rules do to its stale marks, as a round starts and ends. */

import { sourcesOf } from "../config/sources.ts";
import { DEFAULT_SOURCE_NAME } from "../model/channel.ts";
import type { StaleMark } from "../model/stale.ts";
import type { CommitClock } from "../ordering/commit-clock.ts";
import type { LedgerEntry } from "../ordering/loads/ledger.ts";
import { tableMatcher } from "../rules/matcher.ts";
import type { RoundWriter } from "../sinks/sink.ts";
import { keepMarks } from "../transform/kept-marks.ts";
import { outOfReach } from "../transform/reselection.ts";
import { markShared, unshare } from "../transform/shared-tables.ts";
import type { Tables } from "../transform/tables.ts";
import type { RoundStart } from "./round-start.ts";
import { type ChangefeedState, isAskedToEndEpoch } from "./state.ts";

const NEW_EPOCH = "The source's positions started again, so changes may have been lost or repeated there.";
const LACKING = "An update that lacks columns was of a row that the sink does not have, so the row is missing.";

export function followRequests(state: ChangefeedState, tables: Tables): void {
  const { stale, targets } = tables;
  const { keptMarks, lacking = [], accepted = [] } = state;
  keepMarks(tables, keptMarks);
  for (const { table, sinceMs } of lacking) {
    const unrouted = sourcesOf(state).includes(targets.from) ? [table] : [];
    const sources = targets.isTaken(table) ? targets.claimsTo(table).map(({ source }) => source) : unrouted;
    for (const source of sources) stale.mark(source, "gap", LACKING).sinceMs ??= sinceMs;
  }
  for (const request of accepted) {
    const { source, patterns } = "source" in request ? request : { source: targets.from, patterns: request };
    if (source !== targets.from) continue;
    const matches = targets.byEitherName(tableMatcher(patterns, true));
    stale.clear(matches);
    unshare(tables, matches);
  }
}

/** A new sink has none of the tables, and one that the filter leaves out falls behind. Capture loads them when they are wanted. */
export function unfollow({ catalogs, changefeed, rules }: RoundStart, isNewSink: boolean): void {
  for (const { source, tables } of catalogs.all) {
    // Capture logs only what its readers want, so a source that is not read is as good as filtered out.
    const isRead = sourcesOf(changefeed).includes(source);
    for (const state of tables.following.values()) {
      if (isNewSink) tables.following.remove(state);
      else if (!state.lapsed && !(isRead && rules.includes(state)))
        tables.following.put({ ...state, lapsed: true, load: undefined });
    }
  }
}

/** A newly hidden column leaves the sink's table at once. Any other change of selector or mask leaves it stale. */
export function reselect(
  { working, rules }: RoundStart,
  clock: CommitClock,
  writer: Pick<RoundWriter<unknown, unknown>, "redefine">,
): void {
  const { tables } = working;
  // All before the first is redefined, which gives other shards a place in their merged table.
  const reselected = working.reselected.splice(0).map((one) => outOfReach(tables, one) ?? one);
  for (const { table, hidesMore, reason } of reselected) {
    if (reason) tables.stale.mark(table, "settings", reason);
    if (hidesMore) writer.redefine?.(tables.redefine(rules.select(table).table, clock.next()));
  }
}

/** Returns all marks if the sink must be told of them anew. */
export function settleMarks(
  { state, channel, catalogs, working, rules, storage }: RoundStart,
  endsEpoch: boolean,
): StaleMark[] | undefined {
  const { stale, catalog, loads } = working.tables;
  if (isAskedToEndEpoch(state, channel)) {
    for (const table of catalog.tables())
      if (!table.view && !wasLoadedAfterReset(loads.of(table))) stale.mark(table, "epoch", NEW_EPOCH);
  }
  if (endsEpoch) {
    loads.forgetPositions();
    // What is in quarantine cannot be redriven into another epoch.
    stale.discarded();
  }
  markShared(working.tables);
  const changed = catalogs.all.filter((one) => {
    one.hasNewMarks = false;
    one.tables.stale.clear((table) => !rules.includes(table));
    return one.tables.stale.endRound(storage.runtime.nowMs());
  });
  return changed.length > 0 ? catalogs.all.flatMap(({ tables }) => marksIn(tables)) : undefined;
}

/** With the name of their source. */
export function marksIn({ stale, targets: { from } }: Tables): StaleMark[] {
  return from === DEFAULT_SOURCE_NAME ? stale.list() : stale.list().map((mark) => ({ ...mark, source: from }));
}

function wasLoadedAfterReset({ load }: LedgerEntry): boolean {
  return load?.followsReset === true && load.told?.closed === true && !load.doubtful;
}
