/** Puts a reading in order, and stops short of a late statement that would wipe newer rows. */

import { Stop } from "../base/errors.ts";
import type { ChangeId, LoggedChange } from "../log/logged-change.ts";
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
import type { Rules } from "../rules/rules.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import { judgeAgainstLog, searchHistory } from "./history.ts";
import { planRound, type RoundPlan, type Wraps } from "./plan-round.ts";
import { messageStart, type Reading } from "./reading.ts";
import type { RoundStart } from "./round-start.ts";

/** Everything before such a statement is delivered, and then the changefeed stops. */
export async function orderRound(start: RoundStart, reading: Reading): Promise<RoundPlan> {
  const { window } = reading;
  const wraps = await followWraps(start, reading);
  const plan = planRound(start, reading, wraps, reading.fitting);
  const statements: ChangeId[] = [];
  for (const id of plan.late) if (await isWantedWipe(window.at(id), start.rules)) statements.push(id);
  const verdicts = await judgeAgainstLog(start, reading, statements);
  const wipes = [...verdicts.values()].filter(({ wipesNewerRows, duplicate }) => wipesNewerRows && !duplicate);
  if (wipes.length === 0) return plan;

  const index = Math.min(...wipes.map(({ change }) => plan.fresh.indexOf(change.id)));
  if (messageStart(reading, index) > 0) return planRound(start, reading, wraps, messageStart(reading, index));
  throw new Stop(
    "late-truncate",
    `A statement that empties a table (${window.describe(plan.fresh[index] as ChangeId)}) arrived after newer rows of that table had been delivered.`,
    "Leave it out with an `ignore-sql` filter and resume, or apply it now, newer rows and all, with `tailrace resume --new-epoch`.",
  );
}

async function followWraps({ epoch, log, source }: RoundStart, whole: Reading): Promise<Wraps> {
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

async function isWantedWipe(change: LoggedChange, rules: Rules): Promise<boolean> {
  if (change.kind !== "ddl") return false;
  const ddl = change.ddl();
  const { emptied } = await reachOf(ddl);
  return emptied.some(
    ({ type, before, after }) => [before, after].some(rules.includes) && !rules.ignoresDdl(before, type, ddl.sql),
  );
}
