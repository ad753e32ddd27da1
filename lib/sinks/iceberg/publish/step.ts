/** What each kind of step does to a table. */
import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { specById } from "../../../iceberg/metadata.ts";
import { openParquet } from "../../../iceberg/parquet/reader.ts";
import type { ScanTask } from "../../../iceberg/scan.ts";
import { REQUESTS_AT_ONCE } from "../../../iceberg/snapshot.ts";

import type { Step } from "../plan.ts";
import type { Notes, OpenLoad } from "../properties.ts";
import { applyChanges, type RoundParts } from "./applying.ts";
import { rowEdit } from "./assigning.ts";
import { type Base, Draft, newWork, type Settings, type Work } from "./draft.ts";
import { removeRows, rewrite } from "./passes.ts";
import { fieldOf, originsOf, type Reshaped, reshape, unfitField } from "./reshape.ts";

export interface StepInputs extends Settings {
  readonly base: Base;
  /** The table that a `copy` reads. */
  readonly source: Base | undefined;
  /** What an earlier invocation did of this step, on these very tables. */
  readonly parked: Work | undefined;
  readonly round: RoundParts;
}

/** The draft is complete when `passes` has ended. */
export function beginStep(step: Step, inputs: StepInputs): { draft: Draft; passes: AsyncIterable<undefined> } {
  const { base, source, parked, round } = inputs;
  const { definition, rows, table: subject, loads } = base.notes;
  const table = { lastFieldId: base.table.metadata["last-column-id"], isHistory: subject.history === true };
  const reshaped = reshape(definition, step, table);
  // An empty table has no value that needs the column.
  const next = { ...reshaped.definition, ...(emptiesAll(step) && { unfit: undefined }) };
  const draft = new Draft(base, inputs, parked ?? newWork(next, rows));
  if (emptiesAll(step) && !parked) draft.removeAll();

  async function* passes(): AsyncGenerator<undefined> {
    const outdated = emptiesAll(step) ? [] : await outdatedFiles(base, reshaped);
    if (outdated.length > 0) yield* rewrite(draft, base, outdated, reshaped.origins);
    if (step.kind === "change") yield* applyChanges(draft, step.parts, round);
    if (step.kind === "empty" && step.scope) yield* removeRows(draft, base.scan.tasks, step.scope);
    if (step.kind === "assign") {
      const { columns } = definition;
      yield* rewrite(draft, base, base.scan.tasks, columns, rowEdit(columns, step.scope, step.assignments));
    }
    if (source && step.outline)
      yield* rewrite(
        draft,
        source,
        source.scan.tasks,
        originsOf(source.notes.definition, step.outline, step.alteration),
      );
    const ending = step.kind === "end-load" && loads?.find(({ beginTs }) => beginTs === step.beginTs);
    if (!ending) return;
    const older = base.scan.tasks.filter(({ file }) => file.sequenceNumber <= ending.sequenceNumber);
    yield* removeRows(draft, older, ending.scope);
  }
  return { draft, passes: passes() };
}

/** The notes that a step changes, apart from those that its draft knows. */
export function notesAfter(step: Step, { notes, table }: Base): Pick<Notes, "gone" | "loads"> {
  const gone = step.kind === "empty" && step.dropped ? true : undefined;
  if (emptiesAll(step)) return { gone, loads: undefined };
  if (step.kind === "describe" || step.kind === "change") return { gone, loads: notes.loads };
  // Only a shard that is renamed loses its load.
  if (step.kind === "assign" && step.assignments[0]?.column !== step.scope.column) return { gone, loads: notes.loads };
  const { scope } = step as Pick<OpenLoad, "scope">;
  const loads = notes.loads?.filter((load) => !isDeepStrictEqual(load.scope, scope)) ?? [];
  if (step.kind !== "begin-load") return { gone, loads };
  const sequenceNumber = table.metadata["last-sequence-number"];
  return { gone, loads: [...loads, { beginTs: step.beginTs, sequenceNumber, scope }] };
}

/** For a `copy`. An erasure finds earlier versions of the rows by them. */
export function formerNamesAfter({ commitTs = "0" }: Step, { notes }: Base): Notes["formerNames"] {
  return [...(notes.formerNames ?? []), { database: notes.table.database, name: notes.table.name, beforeTs: commitTs }];
}

/** An erasure finds earlier versions of a shard's rows by them. */
export function shardRenamesAfter(step: Step, { notes, table }: Base): Notes["shardRenames"] {
  if (step.kind !== "assign") return notes.shardRenames;
  const { scope, assignments, commitTs: beforeTs = "0" } = step;
  const [to] = assignments.flatMap((one) => ("value" in one && one.column === scope.column ? (one.value ?? []) : []));
  const columns = assignments.flatMap((one) => ("from" in one ? [[one.from, one.column] as const] : []));
  if (to === undefined && columns.length === 0) return notes.shardRenames;
  const sequenceNumber = table.metadata["last-sequence-number"];
  const rename = { shard: scope.value, ...(to === undefined ? { columns } : { to }), beforeTs, sequenceNumber };
  return [...(notes.shardRenames ?? []), rename];
}

/** Rows that were missing stay so through a rename, but not once the table is emptied or a load of it has begun. */
export function lackedInAfter(step: Step, base: Base, source: Base | undefined): Notes["lackedIn"] {
  const isRenewed = (step.kind === "empty" || step.kind === "begin-load") && !step.scope;
  return isRenewed ? undefined : (source ?? base).notes.lackedIn;
}

function emptiesAll(step: Step): boolean {
  return step.kind === "copy" || (step.kind === "empty" && !step.scope);
}

async function outdatedFiles({ table, notes, scan }: Base, { definition, rewrites }: Reshaped) {
  if (rewrites === "all") return scan.tasks;
  // A manifest's partition values are read in the types of their columns, so those must be as they were.
  const types = new Map(definition.columns.map((column) => [column.id, fieldOf(column).type]));
  const retyped = notes.definition.columns.flatMap((old) => (types.get(old.id) === fieldOf(old).type ? [] : old.id));
  if (rewrites === "none" && retyped.length === 0) return [];

  async function isOutdated({ file }: ScanTask): Promise<boolean> {
    if (specById(table.metadata, file.specId).fields.some((field) => retyped.includes(field["source-id"]))) return true;
    const unfit = rewrites === "unfit" && unfitField(notes.definition);
    // The footer is asked, since other engines' manifests have bounds only for a table's first columns.
    return !!unfit && (await openParquet(table.io, file)).groups.some((group) => group.bounds(unfit));
  }
  const verdicts = await pMap(scan.tasks, isOutdated, { concurrency: REQUESTS_AT_ONCE });
  return scan.tasks.filter((_, at) => verdicts[at]);
}
