/** Whether a statement comes after rows that were read from its table once it had run. */
import type { LoggedChange } from "../log/logged-change.ts";
import type { Load } from "../ordering/loads/load.ts";
import { CLOCK_SKEW_MS, mayBeOlder, precedes } from "../ordering/loads/rank.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import type { TableDdl } from "../schema/events.ts";
import { columnFinder, type TableName } from "../schema/table.ts";
import type { Tables } from "./tables.ts";

export async function isOvertakenByLoad(tables: Tables, statement: LoggedChange, effect: TableDdl): Promise<boolean> {
  if (!statement.hasPosition) return false;
  const recentLoadOf = (table: TableName): Load | undefined => {
    const { load } = tables.loads.of(table);
    return load?.told && statement.commitMs <= load.lastMs + CLOCK_SKEW_MS ? load : undefined;
  };
  const { subject, renamedFrom, renamedColumns, before } = effect;
  const load = recentLoadOf(subject);
  if (load?.readAt) return precedes(statement, load);

  // Names that change places leave no trace in the rows, so only the clock tells.
  const mayHaveSeen = (one: Load | undefined) => one !== undefined && !one.readAt && mayBeOlder(statement, one.startMs);
  if (renamedFrom) return (load && tables.isPublished(subject)) || [load, recentLoadOf(renamedFrom)].some(mayHaveSeen);
  if (!load) return false;
  if (renamedColumns && mayHaveSeen(load)) return true;
  const { subjects } = await reachOf(statement.ddl());
  return subjects.some(({ newColumns }) => newColumns.some(columnFinder(before?.columns ?? [])));
}
