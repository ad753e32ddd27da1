/** Feeds a round's changes to the pipeline: late ones, then those released in order, with snapshots in their places. */
import type { ChangeId, LoggedChange } from "../log/logged-change.ts";
import { assignLoads } from "../ordering/loads/assign.ts";
import { interleave } from "../ordering/loads/interleave.ts";
import { rankAboveSeen } from "../ordering/loads/seen-statements.ts";
import type { Pipeline } from "../transform/pipeline.ts";
import { isShared, noteWriter } from "../transform/shared-tables.ts";
import { markUnplaced } from "../transform/unplaced.ts";
import { judgeAgainstLog } from "./history.ts";
import type { RoundPlan } from "./plan-round.ts";
import type { Reading } from "./reading.ts";
import type { RoundStart } from "./round-start.ts";

export async function runPipeline(start: RoundStart, reading: Reading, plan: RoundPlan, pipeline: Pipeline) {
  const { window } = reading;
  const { late, unordered, released, epoch } = plan;
  const isWanted = (change: LoggedChange) => pipeline.wants(change);
  const { partialLoads } = start.source;
  const { tables } = start.working;
  const hasConnectors = reading.connectors.length > 0;
  if (hasConnectors) await noteWriter(pipeline.parts, [late, unordered, released].flat(), start.channel.connector);
  // The end of a transaction does not say whose it is, and a scan of a shared table must remove no rows.
  const isOwn = (report: LoggedChange) =>
    !hasConnectors || (report.report().says !== "transaction-ended" && !isShared(tables, report.shape));
  const isHeeded = (report: LoggedChange) => !report.isRedriven && pipeline.heeds(report) && isOwn(report);
  const reports = plan.reports.filter((id) => isHeeded(window.at(id)));
  const read = [reading.old, plan.fresh];
  pipeline.parts.continuity.heed({ reports, read, released: start.epoch.released }, plan.ripeBeforeMs);
  const { scans } = pipeline.parts.loading;
  for (const id of partialLoads ? [] : reports) scans.heed(window.at(id));
  const broughtIn = window.runsWhere(unordered, ({ isSnapshot, isRedriven }) => isSnapshot || isRedriven);
  const memberships = assignLoads(window, broughtIn, {
    ledger: tables.loads,
    epoch,
    earlier: start.epoch,
    partialLoads,
    isShared: (shape) => isShared(tables, shape),
    isWanted,
  });
  const needsVerdict = (id: ChangeId) => memberships.has(id) || (window.at(id).isRedriven && window.at(id).takesEffect);
  const sorted = late.length > 0 ? late.concat(released) : released;
  await rankAboveSeen(window, sorted, memberships);
  const interludes = interleave(window, unordered, sorted, memberships, epoch);

  // Verdicts go by each table's keys, which a snapshot's DDL may be the first to give.
  const opening = interludes[0]?.after === 0 ? interludes[0].descriptions.splice(0) : [];
  await pipeline.deliverJudged(opening, new Map());
  const verdicts = await judgeAgainstLog(start, reading, [...broughtIn.filter(needsVerdict), ...late], memberships);

  let done = 0;
  const deliverThrough = async (count: number) => {
    await pipeline.deliverJudged(late.slice(done, count), verdicts);
    const [from, to] = [Math.max(done - late.length, 0), Math.max(count - late.length, 0)];
    await pipeline.deliverSorted(to - from === released.length ? released : released.slice(from, to));
    done = count;
  };
  for (const { after, descriptions, others } of interludes) {
    await deliverThrough(after);
    await pipeline.deliverJudged(descriptions, verdicts);
    await pipeline.deliverJudged(others, verdicts);
  }
  await deliverThrough(sorted.length);
  if (plan.unplaced.length > 0) await markUnplaced(pipeline.parts, plan.unplaced);
  scans.settle(plan.settledMs);
}
