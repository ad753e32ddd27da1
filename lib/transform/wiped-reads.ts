/**
 * A statement that empties a table may come after rows that were read once it had run. It takes those with it, and the
 * stream need not bring them again. Where only clocks tell the order, neither order is safe, so the table is in doubt.
 */
import type { LoggedChange } from "../log/logged-change.ts";
import type { Doubt } from "../ordering/late/doubts.ts";
import type { LedgerEntry, LoadLedger } from "../ordering/loads/ledger.ts";
import { CLOCK_SKEW_MS, mayHaveSeen } from "../ordering/loads/rank.ts";
import { DdlType, type TableDdl } from "../schema/events.ts";

const REMOVING = new Set<DdlType>([DdlType.truncateTable, DdlType.truncatePartition, DdlType.dropPartition]);

/** Ask before the ledger follows the effect. */
export function wipedReads(ledger: LoadLedger, statement: LoggedChange, effect: TableDdl): Doubt[] {
  const { type, subject, renamedFrom } = effect;
  const { commitMs, isSnapshot } = statement;
  if (isSnapshot || commitMs === 0) return [];
  const mayBeReadSince = ({ lastRead }: LedgerEntry) =>
    lastRead !== undefined && commitMs <= lastRead.startMs + CLOCK_SKEW_MS && mayHaveSeen(lastRead, statement);

  if (type === DdlType.dropTable || type === DdlType.dropDatabase) {
    const inDatabase = ({ table }: LedgerEntry) => table.database === subject.database;
    const dropped = type === DdlType.dropTable ? [ledger.of(subject)] : ledger.entries().filter(inDatabase);
    // Within the read's own second, the table may rightly be gone. If it is not, the statement that brings it back tells.
    const isClear = ({ lastRead }: LedgerEntry) =>
      Math.floor(commitMs / 1000) * 1000 + 1000 <= (lastRead?.startMs ?? 0);
    return dropped
      .filter((one) => mayBeReadSince(one) && isClear(one))
      .map(({ table }) => ({ table, isAtSource: true }));
  }
  const entry = ledger.of(subject);
  const bringsBack = type === DdlType.createTable && entry.lastRead?.isGone === true;
  const emptied = renamedFrom ? [ledger.of(renamedFrom), entry] : bringsBack || REMOVING.has(type) ? [entry] : [];
  return emptied.some(mayBeReadSince) ? [{ table: subject, isAtSource: true }] : [];
}
