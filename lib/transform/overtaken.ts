/** The tables in doubt when a statement comes after rows that were read once it had run. */
import { isDeepStrictEqual } from "node:util";
import type { LoggedChange } from "../log/logged-change.ts";
import type { Doubt } from "../ordering/late/doubts.ts";
import { partialReadOf } from "../ordering/loads/contents.ts";
import type { Load } from "../ordering/loads/load.ts";
import { CLOCK_SKEW_MS, mayComeAfter, mayHaveSeen } from "../ordering/loads/rank.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import { DdlType, type TableDdl } from "../schema/events.ts";
import { columnFinder, type TableName } from "../schema/table.ts";
import { staysTheSame } from "./ddl/harmless.ts";
import type { Tables } from "./tables.ts";
import { droppedBy } from "./wiped-reads.ts";

/** Ask before the ledger and the sink follow the effect. */
export async function overtakenByLoads(tables: Tables, statement: LoggedChange, effect: TableDdl): Promise<Doubt[]> {
  const { type, subject, renamedFrom, before } = effect;
  if (!statement.hasPosition || type === DdlType.createTable) return [];
  // Wider than `mayComeAfter`, which counts from when the read began.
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

  const dropped = droppedBy(tables.loads, effect)?.map(({ table }) => table);
  if (dropped) return dropped.filter((table) => recentLoadOf(table)?.readAt && wasReadSince(table)).map(stillThere);
  const lastRead = renamedFrom && tables.loads.of(renamedFrom).lastRead;
  // The columns that the read has added may be those of the next table of that name.
  if (lastRead?.hasWidened && !lastRead.isGone && mayComeAfter(lastRead, statement))
    return [{ ...stillThere(subject), isMisdefined: true }];
  if (renamedFrom && wasReadSince(renamedFrom)) {
    if (!recentLoadOf(renamedFrom)?.readAt) return [stillThere(subject)];
    // What moves is the table that has since taken the old name, with its columns.
    return [{ ...stillThere(subject), isMisdefined: true }, stillThere(renamedFrom)];
  }

  const load = recentLoadOf(subject);
  const doubts = [{ table: subject, isAtSource: renamedFrom !== undefined }];
  if (load?.readAt && wasReadSince(subject)) return doubts;
  const isUnplaced = load !== undefined && !load.readAt;
  if (renamedFrom) return isUnplaced && (tables.isPublished(subject) || wasReadSince(subject)) ? doubts : [];

  const entry = tables.loads.of(subject);
  const partialRead = partialReadOf(entry);
  const wasPartlyReadSince = mayComeAfter(partialRead, statement);
  if (wasPartlyReadSince && partialRead.readAt) return doubts;
  const mayBeSeen = wasPartlyReadSince || wasReadSince(subject);
  if (!mayBeSeen && !isUnplaced) return [];
  const { subjects } = await reachOf(statement.ddl());
  if (subjects.some(({ newColumns }) => newColumns.some(columnFinder(before?.columns ?? [])))) return doubts;
  if (!mayBeSeen) return [];
  // An older statement may have taken the column from the catalog since the read brought it.
  const wasRead = columnFinder((entry.lastRead?.columns ?? []).map((name) => ({ name })));
  return changesValues(effect) || subjects.some(({ givenNames }) => givenNames.some(wasRead)) ? doubts : [];
}

/** A snapshot's CREATE gives the catalog the new columns, so the ALTER seems to change nothing. A replica has the old ones. */
export async function mayBeForeseen(statement: LoggedChange, { subject, before, after }: TableDdl): Promise<boolean> {
  if (!isDeepStrictEqual(before?.columns, after?.columns)) return false;
  return (await reachOf(statement.ddl())).rewrites({ database: subject.database, table: subject.name });
}

/** Whether rows that were read after it end up wrong, if they are written before it runs. */
function changesValues({ before, after, renamedColumns, replacedColumns }: TableDdl): boolean {
  if (renamedColumns || replacedColumns) return true;
  const find = columnFinder(before?.columns ?? []);
  return (after?.columns ?? []).some((column) => {
    const old = find(column.name);
    return old !== undefined && !staysTheSame(old, column);
  });
}
