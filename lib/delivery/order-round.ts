/** Puts a reading in order, and stops short of a late statement that would wipe newer rows. */

import { Stop } from "../base/errors.ts";
import type { ChangeId, LoggedChange } from "../log/logged-change.ts";
import type { Rules } from "../rules/rules.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import { followWraps } from "./follow-wraps.ts";
import { judgeAgainstLog } from "./history.ts";
import { planRound, type RoundPlan } from "./plan-round.ts";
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

async function isWantedWipe(change: LoggedChange, rules: Rules): Promise<boolean> {
  if (change.kind !== "ddl") return false;
  const ddl = change.ddl();
  const { emptied } = await reachOf(ddl);
  return emptied.some(
    ({ type, before, after }) => [before, after].some(rules.includes) && !rules.ignoresDdl(before, type, ddl.sql),
  );
}
