/** Where a shard's older rows cannot follow what happens to their merged table, the shard is marked stale. */
import { familyOf } from "../../model/column-type.ts";
import type { Assignment } from "../../schema/events.ts";
import { type Column, columnFinder, type Table, type TableName } from "../../schema/table.ts";
import { typeText } from "../../schema/type-text.ts";
import { isRespelt, joinColumns } from "./join-columns.ts";
import type { MergedTable } from "./merged-table.ts";
import type { RouterParts } from "./parts.ts";
import type { Layout } from "./union.ts";

const UNMOVED = "Its columns were renamed in a way that its older rows in the merged table could not follow.";
const RESPELT = "A column of the merged table changed its type, and this shard's older rows keep their former digits.";
const FORGOTTEN =
  "The changefeed started afresh and met other shards first, so the merged table may have lost columns or digits that this one has.";

interface Change {
  readonly name: string;
  readonly had: Layout | undefined;
  readonly isEmpty: boolean;
}

/** `assignments` is left out where none would do. */
export function markAssigned(parts: RouterParts, source: TableName, assignments: readonly Assignment[] | undefined) {
  if (!assignments) parts.tables.stale.mark(source, "ddl", UNMOVED);
  else if (assignments.some((assignment) => "from" in assignment)) parts.replay.shardMoved(source, parts.clock.last);
}

/** For a shard that is met for the first time, and that the sink may have rows of all the same. */
export function markIfForgotten(parts: RouterParts, into: MergedTable, { columns }: Layout, source: TableName) {
  if (!parts.isReplay || !into.table) return;
  const atFirst = columnFinder(into.firstColumns ?? into.table.columns);
  const wasHeld = (column: Column) => {
    const first = atFirst(column.name);
    const joined = first && joinColumns(first, column);
    return joined && typeText(joined.type) === typeText(first.type) && joined.charset === first.charset;
  };
  if (!columns.every(wasHeld)) parts.tables.stale.mark(source, "settings", FORGOTTEN);
}

/** Call it before the table becomes `union`. */
export function noteRespelt({ runsDdl }: RouterParts, into: MergedTable, union: Table, changes: readonly Change[]) {
  const [held, next] = [columnFinder(into.table?.columns ?? []), columnFinder(union.columns)];
  const isTouched = ({ name, type }: Column) => {
    const [from, to] = [held(name)?.type, next(name)?.type];
    // A replica converts these itself.
    if (!from || !to || (runsDdl && ["time", "decimal"].includes(familyOf(to)))) return false;
    return isRespelt(type, from, to);
  };
  for (const shard of into.shardsWith(isTouched)) into.respelt.add(shard);
  for (const { name, had, isEmpty } of changes) {
    if (!isEmpty && had?.columns.some(isTouched)) into.respelt.add(name);
    else if (!had || isEmpty) into.respelt.delete(name);
  }
}

/** Its values are equal, so this can wait for its next change, which might not find the older row. */
export function markIfRespelt({ tables }: RouterParts, into: MergedTable, shard: string, source: TableName) {
  if (!into.respelt.delete(shard)) return;
  tables.stale.mark(source, "ddl", RESPELT);
  tables.targets.revision++;
}
