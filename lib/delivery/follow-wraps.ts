/** Gives a reading's changes past a wrap at 4 GiB their true offsets, once the log has shown which are only resends. */
import type { ChangeId } from "../log/logged-change.ts";
import { type Epoch, followPositions } from "../ordering/epoch.ts";
import {
  type Brinks,
  changesPastWraps,
  findBrinks,
  isPastWrap,
  isPlacedBySending,
  isUnplaced,
  unwrapOffsets,
} from "../ordering/wrap.ts";
import { WrapResends } from "../ordering/wrap-resends.ts";
import { searchHistory } from "./history.ts";
import type { Reading } from "./reading.ts";
import type { RoundStart } from "./round-start.ts";

export interface Wraps {
  readonly brinks: Brinks;
  /** The changes read that may lie on either side of a huge transaction. */
  readonly unplaced: readonly ChangeId[];
}

export async function followWraps({ epoch, log, source }: RoundStart, whole: Reading): Promise<Wraps> {
  const { window } = whole;
  const found = findBrinks(whole, epoch.brink, epoch.released);
  if (found.size === 0) return { brinks: found, unplaced: [] };
  const reading = upToReset(whole, found, epoch);
  const brinks = reading === whole ? found : findBrinks(reading, epoch.brink, epoch.released);
  const isInDoubt = (id: ChangeId) => isUnplaced(window.at(id), brinks, source.settleMs);
  let unplaced = [reading.old, reading.fresh].flatMap((ids) => ids.filter(isInDoubt));
  let pastWraps = changesPastWraps(reading, brinks);
  const suspects = pastWraps.filter((id) => isPlacedBySending(window.at(id), brinks));
  if (suspects.length > 0) {
    const resends = new WrapResends(window, suspects, brinks, epoch);
    resends.consider(window, 0, window.count);
    await searchHistory(log, reading.shards, resends);
    pastWraps = pastWraps.filter((id) => !resends.isResend(id));
    unplaced = unplaced.filter((id) => !resends.isResend(id));
  }
  return { brinks: unwrapOffsets(window, pastWraps, brinks, epoch.released), unplaced };
}

/** The next server's files have the same numbers. A change past a wrap only looks like a reset. */
function upToReset(reading: Reading, brinks: Brinks, epoch: Epoch): Reading {
  const { window, fresh } = reading;
  const others = fresh.filter((id) => !isPastWrap(window.at(id), brinks));
  const reset = others[followPositions(window, others, epoch).count];
  return reset === undefined ? reading : { ...reading, fresh: fresh.slice(0, fresh.indexOf(reset)) };
}
