/** Columns whose values the stream does not show. */
import type { LoggedChange } from "../log/logged-change.ts";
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
 * For a column that turns up without its ALTER: only that would have told what the table's older rows were given.
 * `before` is the table as it was known until a row or a definition was taken in.
 */
export function markUnseenColumns({ tables, rules, sink }: PipelineParts, before: Table | undefined): void {
  const after = before && tables.catalog.entry(before)?.table;
  if (!before || !after || after === before || !tables.loads.of(before).filled) return;
  if (sink.runsDdl && !rules.isMerged(after)) return;
  const known = columnFinder(before.columns);
  // Where only rows have described a table, the producer may merely have left a NULL out until now.
  // Inferred types come from a producer's description of the table, which lists every column.
  const wasDescribed = before.origin === "ddl" || before.columns.some(({ inferred }) => inferred);
  const wasComplete = wasDescribed || tables.loads.of(before).showedAllColumns === true;
  const isAdded = ({ name, nullable }: Column) =>
    !known(name) && (wasComplete || !nullable) && rules.exposure(before, name) !== "hidden";
  const added = after.columns.find(isAdded);
  if (!added) return;
  const reason = `Column ${quoteName(added.name)} came without its ALTER, so the values of older rows are not known.`;
  tables.stale.mark(before, "ddl", reason);
}
