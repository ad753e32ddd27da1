/**
 * A statement that removes rows may come after some that were read once it had run. It takes those with it, and the
 * stream need not bring them again. Where only clocks tell the order, neither order is safe, so the table is in doubt.
 */
import type { LoggedChange } from "../log/logged-change.ts";
import type { Doubt } from "../ordering/late/doubts.ts";
import type { LedgerEntry } from "../ordering/loads/ledger.ts";
import { mayComeAfter } from "../ordering/loads/rank.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import { DdlType, type TableDdl } from "../schema/events.ts";
import type { TableName } from "../schema/table.ts";
import type { Tables } from "./tables.ts";

const REMOVING = new Set<DdlType>([DdlType.truncateTable, DdlType.truncatePartition, DdlType.dropPartition]);

/** Ask before the ledger follows the effect. */
export async function wipedReads(tables: Tables, statement: LoggedChange, effect: TableDdl): Promise<Doubt[]> {
  if (statement.isSnapshot || statement.commitMs === 0) return [];
  const isExchange = effect.type === DdlType.exchangePartition;
  const wiped = isExchange ? await exchangedBack(tables, statement) : emptied(tables, statement, effect);
  return wiped.map((table) => ({ table, isAtSource: true }));
}

function emptied({ loads }: Tables, statement: LoggedChange, { type, subject, renamedFrom }: TableDdl): TableName[] {
  const entry = loads.of(subject);
  if (type === DdlType.dropTable || type === DdlType.dropDatabase) {
    const inDatabase = ({ table }: LedgerEntry) => table.database === subject.database;
    const dropped = type === DdlType.dropTable ? [entry] : loads.entries().filter(inDatabase);
    // Within the read's own second, the table may rightly be gone. If it is not, the statement that brings it back tells.
    const nextSecondMs = Math.floor(statement.commitMs / 1000) * 1000 + 1000;
    return dropped
      .filter(({ lastRead }) => mayComeAfter(lastRead, statement) && lastRead.startMs >= nextSecondMs)
      .map(({ table }) => table);
  }
  const wasRead = ({ lastRead }: LedgerEntry) => mayComeAfter(lastRead, statement);
  if (renamedFrom) return wasRead(loads.of(renamedFrom)) || wasRead(entry) ? [subject] : [];
  const bringsBack = type === DdlType.createTable && entry.lastRead?.isGone === true;
  return (bringsBack || REMOVING.has(type)) && wasRead(entry) ? [subject] : [];
}

/** A replica repeats an exchange, so a read of either table that has seen it leaves both with the other's rows. */
async function exchangedBack({ loads }: Tables, statement: LoggedChange): Promise<TableName[]> {
  const both = (await reachOf(statement.ddl())).movedTo.map((table) => loads.of(table));
  const wasRead = ({ lastRead, load }: LedgerEntry) =>
    mayComeAfter(lastRead, statement) || (load?.readAt && load.told && mayComeAfter(load, statement));
  return both.some(wasRead) ? both.map(({ table }) => table) : [];
}
