/** The tables in doubt when a statement comes after rows that were read once it had run. */
import type { LoggedChange } from "../log/logged-change.ts";
import type { Doubt } from "../ordering/late/doubts.ts";
import type { Load } from "../ordering/loads/load.ts";
import { CLOCK_SKEW_MS, mayHaveSeen } from "../ordering/loads/rank.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import { DdlType, type TableDdl } from "../schema/events.ts";
import { columnFinder, type TableName } from "../schema/table.ts";
import type { Tables } from "./tables.ts";

/** Ask before the ledger and the sink follow the effect. */
export async function overtakenByLoads(tables: Tables, statement: LoggedChange, effect: TableDdl): Promise<Doubt[]> {
  const { type, subject, renamedFrom, renamedColumns, before } = effect;
  if (!statement.hasPosition || type === DdlType.createTable) return [];
  const recentLoadOf = (table: TableName): Load | undefined => {
    const { load } = tables.loads.of(table);
    return load?.told && statement.commitMs <= load.lastMs + CLOCK_SKEW_MS ? load : undefined;
  };
  // Without a position, only the clock tells: names that change places leave no trace in the rows.
  const wasReadSince = (table: TableName) => {
    const load = recentLoadOf(table);
    return load !== undefined && mayHaveSeen(load, statement);
  };
  // The read shows that the source has a table of that name again.
  const stillThere = (table: TableName): Doubt => ({ table, isAtSource: true });

  if (type === DdlType.dropDatabase || type === DdlType.dropTable) {
    const inDatabase = () => tables.loads.entries().filter(({ table }) => table.database === subject.database);
    const dropped = type === DdlType.dropTable ? [subject] : inDatabase().map(({ table }) => table);
    return dropped.filter((table) => recentLoadOf(table)?.readAt && wasReadSince(table)).map(stillThere);
  }
  if (renamedFrom && wasReadSince(renamedFrom)) {
    if (!recentLoadOf(renamedFrom)?.readAt) return [stillThere(subject)];
    // What moves is the table that has since taken the old name, with its columns.
    return [{ ...stillThere(subject), isMisdefined: true }, stillThere(renamedFrom)];
  }

  const load = recentLoadOf(subject);
  if (!load) return [];
  const doubts = [{ table: subject, isAtSource: renamedFrom !== undefined }];
  if (load.readAt) return wasReadSince(subject) ? doubts : [];
  if (renamedFrom) return tables.isPublished(subject) || wasReadSince(subject) ? doubts : [];
  if (renamedColumns && wasReadSince(subject)) return doubts;
  const { subjects } = await reachOf(statement.ddl());
  return subjects.some(({ newColumns }) => newColumns.some(columnFinder(before?.columns ?? []))) ? doubts : [];
}
