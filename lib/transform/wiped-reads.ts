/**
 * A statement that removes rows may come after some that were read once it had run. It takes those with it, and the
 * stream need not bring them again. Where only clocks tell the order, neither order is safe, so the table is in doubt.
 */
import type { LoggedChange } from "../log/logged-change.ts";
import type { Doubt } from "../ordering/late/doubts.ts";
import type { LedgerEntry, LoadLedger } from "../ordering/loads/ledger.ts";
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

/** `undefined` for any statement but a DROP of a table or a database. */
export function droppedBy(loads: LoadLedger, { type, subject }: TableDdl): LedgerEntry[] | undefined {
  if (type === DdlType.dropTable) return [loads.of(subject)];
  if (type !== DdlType.dropDatabase) return undefined;
  return loads.entries().filter(({ table }) => table.database === subject.database);
}

function emptied({ loads }: Tables, statement: LoggedChange, effect: TableDdl): TableName[] {
  const { type, subject, renamedFrom } = effect;
  const entry = loads.of(subject);
  const dropped = droppedBy(loads, effect);
  if (dropped) {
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
