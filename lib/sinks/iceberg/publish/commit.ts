/**
 * Takes a step exactly once. Its commit also records the step in the table, and lands only on the table that it was
 * built on. So whoever repeats it, after a kill or a lost reply, finds that it is done.
 */
import type { Runtime } from "../../../base/runtime.ts";
import { qualifiedName } from "../../../schema/table.ts";
import type { StoredRound } from "../../sink.ts";
import type { IcebergPlan, Outline, PlannedTable, Step } from "../plan.ts";
import type { Definition } from "../properties.ts";
import { cellsOf } from "./data-files.ts";
import type { Base, Draft } from "./draft.ts";
import { footingOf } from "./footing.ts";
import { park, unpark } from "./parking.ts";
import { partitionFields } from "./partitioning.ts";
import type { RoundProgress } from "./progress.ts";
import { beginStep, formerNamesAfter, lackedInAfter, notesAfter, shardRenamesAfter } from "./step.ts";
import type { OwnTable, RoundTables } from "./tables.ts";

const MOST_ATTEMPTS = 10;
/** About this much of a long step is repeated after a crash. */
const PARK_EVERY_MS = 10_000;

export interface Publishing {
  readonly round: StoredRound<IcebergPlan>;
  readonly tables: RoundTables;
  readonly progress: RoundProgress;
  readonly runtime: Runtime;
}

/** `at` is the step's place in the plan. One that is "parked" has run out of time, and goes on when it is taken again. */
export async function takeStep(publishing: Publishing, at: number): Promise<"done before" | "committed" | "parked"> {
  const { round, tables } = publishing;
  const planned = round.plan.steps[at] as Step;
  for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
    const own = await tables.find(planned.table);
    if (own?.notes.progress.roundId === round.plan.id && own.notes.progress.step >= at) return "done before";
    const source = planned.kind === "copy" ? await baseOf(await tables.require(planned.from)) : undefined;
    const step = { ...planned, outline: planned.outline ?? (source && outlineOf(source.notes.definition)) };
    if (!own) await tables.create(step.table, step.outline);
    const outcome = own && (await attemptStep(publishing, at, step, await baseOf(own), source));
    if (outcome) return outcome;
  }
  const { subject } = tables.planned(planned.table);
  throw new Error(`The catalog did not take a commit to ${qualifiedName(subject)} in ${MOST_ATTEMPTS} attempts.`);
}

/** `undefined` if the commit lost a race, or its outcome is not known. */
async function attemptStep(publishing: Publishing, at: number, step: Step, base: Base, source: Base | undefined) {
  const { round, tables, progress, runtime } = publishing;
  const { steps, compression } = round.plan;
  const planned = tables.planned(step.table);
  const bases = source ? [base, source] : [base];
  const earlier = progress.parkedAt(at);
  const parked = earlier && (await unpark(earlier, bases, runtime.nowMs()));
  const beganMs = parked ? earlier.beganMs : runtime.nowMs();
  const settings = { partitionBy: planned.partitionBy, compression, runtime };
  const { draft, passes } = beginStep(step, { ...settings, base, source, parked, round });

  const parkings = earlier ? [earlier.path] : [];
  let parkedMs = runtime.nowMs();
  for await (const _ of passes) {
    if ((await progress.advance()) && runtime.nowMs() - parkedMs < PARK_EVERY_MS) continue;
    const parking = await park(draft.work, bases, beganMs, runtime);
    parkings.push(parking.path);
    if (!(await progress.park(at, parking))) return "parked";
    parkedMs = runtime.nowMs();
  }

  const isLast = !steps.some(({ table }, later) => later > at && table === step.table);
  const updates = await draft.stage({
    ...base.notes,
    ...notesAfter(step, base),
    ...(source && { formerNames: formerNamesAfter(step, source) }),
    shardRenames: shardRenamesAfter(step, base),
    lackedIn: draft.work.lacksRows ? round.plan.id : lackedInAfter(step, base, source),
    progress: tables.progressAt(at, step.commitTs ?? base.notes.progress.commitTs),
    stale: isLast ? planned.marksAfter : planned.marksDuring,
  });
  if (!(await tables.commit(step.table, base.table, updates))) return undefined;
  if (base.notes.progress.step < 0 || updates.some(({ action }) => action === "set-current-schema"))
    warnOfUnfitTerms(draft, planned);
  if (parkings.length > 0) {
    await progress.park(at, undefined);
    await base.table.io.delete(parkings);
  }
  return "committed";
}

const baseOf = ({ table, notes }: OwnTable) => footingOf(table, notes);

function outlineOf(definition: Definition): Outline {
  const columns = definition.columns.map(({ name, type }) => ({ name, type }));
  return { columns, keyCells: cellsOf(definition, definition.key) };
}

function warnOfUnfitTerms({ definition, runtime }: Draft, { subject, partitionBy }: PlannedTable): void {
  partitionFields(definition, partitionBy, ({ column, transform }) =>
    runtime.log.warn(
      `${qualifiedName(subject)} is not partitioned by ${column}: it has no such column that takes ${transform}.`,
    ),
  );
}
