/** What an operator's requests and the changefeed's filter do to its stale marks, as a round starts and ends. */

import type { StaleMark } from "../model/stale.ts";
import type { LedgerEntry } from "../ordering/loads/ledger.ts";
import { tableMatcher } from "../rules/matcher.ts";
import type { RoundStart } from "./round-start.ts";

const NEW_EPOCH = "The source's positions started again, so changes may have been lost or repeated there.";

export function clearAccepted({ state, working }: RoundStart): void {
  for (const patterns of state.accepted ?? []) working.tables.stale.clear(tableMatcher(patterns, true));
}

/** Returns all marks if the sink must be told of them anew. */
export function settleMarks({ state, working, rules, storage }: RoundStart): StaleMark[] | undefined {
  const { stale, catalog, loads } = working.tables;
  if (state.newEpoch) {
    for (const table of catalog.tables())
      if (!table.view && !wasLoadedAfterReset(loads.of(table))) stale.mark(table, "epoch", NEW_EPOCH);
    loads.forgetPositions();
    // What is in quarantine cannot be redriven into another epoch.
    stale.discarded();
  }
  stale.clear((table) => !rules.includes(table));
  return stale.endRound(storage.runtime.nowMs());
}

function wasLoadedAfterReset({ load }: LedgerEntry): boolean {
  return load?.followsReset === true && load.told?.closed === true && !load.doubtful;
}
