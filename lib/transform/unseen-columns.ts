/** Columns whose values the stream does not show. */
import type { LoggedChange } from "../log/logged-change.ts";
import type { Shape } from "../model/change.ts";
import { familyOf } from "../model/column-type.ts";
import { keepsValues } from "../schema/conversions.ts";
import { type Column, columnFinder, quoteName, type Table } from "../schema/table.ts";
import { semanticsOf } from "../sources/producers.ts";
import type { PipelineParts } from "./pipeline-parts.ts";

/** For a row of a snapshot. */
export function markUnreadColumns({ tables, rules }: PipelineParts, { shape, load }: LoggedChange): void {
  if (load?.role !== "partial" || !semanticsOf(shape).scansMissInvisible) return;
  const entry = tables.catalog.entry({ database: shape.database, name: shape.table });
  const invisible = entry?.constraints.find(({ kind }) => kind === "invisible")?.columns;
  if (!entry || !invisible) return;
  const isLost = ({ name, generated }: Column) =>
    invisible.includes(name) && generated !== "virtual" && rules.exposure(entry.table, name) !== "hidden";
  const lost = entry.table.columns.find(isLost);
  if (!lost) return;
  const reason = `An incremental snapshot has overwritten ${quoteName(lost.name)}, which it cannot read since it is INVISIBLE. Use a blocking one.`;
  tables.stale.mark(entry.table, "gap", reason);
}

/**
 * For a column that turns up or changes without its ALTER: only that would have told what the table's older rows were given.
 * `before` is the table as it was known until `shape`, of a row or a definition, was taken in.
 */
export function markUnseenAlters(parts: PipelineParts, before: Table | undefined, shape: Shape): void {
  const { tables, rules, sink } = parts;
  const after = before && tables.catalog.entry(before)?.table;
  if (!before || !after || after === before || !tables.loads.of(before).filled) return;
  if (sink.runsDdl && !rules.isMerged(after)) return;
  const isVisible = ({ name }: Column) => rules.exposure(before, name) !== "hidden";
  const added = addedColumns(before, after, tables.loads.of(before).showedAllColumns === true).find(isVisible);
  const column = added ?? convertedColumns(before, after, shape).find(isVisible);
  if (!column) return;
  const what = added ? "came" : "changed its type";
  const reason = `Column ${quoteName(column.name)} ${what} without its ALTER, so the values of older rows are not known.`;
  tables.stale.mark(before, "ddl", reason);
}

function addedColumns(before: Table, after: Table, showedAllColumns: boolean): Column[] {
  const known = columnFinder(before.columns);
  // Where only rows have described a table, the producer may merely have left a NULL out until now.
  // Inferred types come from a producer's description of the table, which lists every column.
  const wasDescribed = before.origin === "ddl" || before.columns.some(({ inferred }) => inferred);
  return after.columns.filter(({ name, nullable }) => !known(name) && (wasDescribed || showedAllColumns || !nullable));
}

/** A producer names some types otherwise than DDL does, so its words are compared only with its own. */
function convertedColumns(before: Table, after: Table, shape: Shape): Column[] {
  if (before.origin === "ddl") return [];
  const [sentAs, now] = [columnFinder(shape.columns), columnFinder(after.columns)];
  return before.columns.filter((column) => {
    const { type, inferred } = sentAs(column.name) ?? {};
    if (!type || Boolean(inferred) !== Boolean(column.inferred)) return false;
    // One that has been widened already goes on differing from its rows.
    if (now(column.name)?.type.name === column.type.name) return false;
    const [from, to] = [familyOf(column.type), familyOf(type)];
    return from !== to && from !== "unknown" && to !== "unknown" && !keepsValues(column, { type });
  });
}
