/** What the ledger learns of a table from the rows that are delivered. */
import { hashBytes, hashText } from "../../base/hash.ts";
import type { LoggedChange } from "../../log/logged-change.ts";
import type { LoadPart, Shape } from "../../model/change.ts";
import { type Row, unpackRow } from "../../model/row.ts";
import type { Catalog } from "../../schema/catalog.ts";
import { columnFinder } from "../../schema/table.ts";
import { semanticsOf } from "../../sources/producers.ts";
import { keysOf } from "../keys.ts";
import type { LedgerEntry } from "./ledger.ts";
import { compareOffsets, type Rank } from "./rank.ts";

/** While a balance is kept, each round that changes the table stores the ledger. */
const MAX_BALANCED_CHANGES = 1000;
const MAX_BALANCED_KEYS = 32;

/** For a streamed change, or a row of a whole load. Says whether the entry has changed. */
export function noteRow(entry: LedgerEntry, change: LoggedChange, catalog: Catalog, isLate = false): boolean {
  const isFirstInsert = entry.showedAllColumns === undefined && change.kind === "insert";
  if (entry.filled && !entry.balance && !isFirstInsert) return false;
  const { sendsAllDdl = false, sendsNulls = false } = semanticsOf(change.shape);
  if (isFirstInsert) entry.showedAllColumns = sendsNulls;
  entry.hasAllDdl = sendsAllDdl;
  if (!entry.filled && !entry.inherited && entry.partlyReadMs === undefined) restartBalance(entry);
  entry.filled = true;

  const { balance } = entry;
  if (!balance) return true;
  const { before, after } = change.images();
  balance.sum = (balance.sum + hashOf(after) - hashOf(before)) | 0;
  // A late delete may be of a row that has since been inserted again.
  balance.keys = balance.keys && !isLate ? keysAfter(balance.keys, change, catalog) : undefined;
  if (++balance.changes > MAX_BALANCED_CHANGES) entry.balance = undefined;
  return true;
}

/** For a row of a snapshot. Says whether the entry has changed. */
export function noteRead(entry: LedgerEntry, row: LoggedChange, { readAt }: Rank, catalog: Catalog): boolean {
  const { readMs } = row.load as LoadPart;
  const { startMs: lastMs = 0, readAt: lastAt } = entry.lastRead ?? {};
  const isHigher = readAt !== undefined && lastAt !== undefined && compareOffsets(readAt, lastAt) > 0;
  if (readMs <= lastMs && !isHigher) return false;
  const columns = readAt ? undefined : row.shape.columns.map(({ name }) => name);
  const hasWidened = (entry.lastRead?.hasWidened && !entry.lastRead.isGone) || widens(row.shape, catalog) || undefined;
  entry.lastRead = { readAt, startMs: Math.max(readMs, lastMs), arrivalMs: row.firstArrivalMs, columns, hasWidened };
  return true;
}

function widens({ database, table, columns }: Shape, catalog: Catalog): boolean {
  const known = catalog.get(database, table)?.columns;
  const isKnown = known && columnFinder(known);
  return isKnown !== undefined && !columns.every(({ name }) => isKnown(name));
}

/** The newest read, if the table holds rows that belong to no whole load. */
export function partialReadOf({ partlyReadMs, lastRead }: LedgerEntry): Rank | undefined {
  return partlyReadMs === undefined ? undefined : lastRead;
}

/** No row can change what `noteRow` keeps. */
export function isAtRest({ filled, balance, showedAllColumns }: LedgerEntry): boolean {
  return filled === true && !balance && showedAllColumns !== undefined;
}

/** Only a snapshot that describes its tables asks whether one is empty. */
export function restartBalance(entry: LedgerEntry): void {
  entry.balance = entry.hasAllDdl ? { changes: 0, sum: 0, keys: [] } : undefined;
}

/** False once every row that was delivered has been deleted again. */
export function mayHoldRows({ filled, partlyReadMs, balance }: LedgerEntry): boolean {
  return (filled === true || partlyReadMs !== undefined) && balance?.sum !== 0 && balance?.keys?.length !== 0;
}

function keysAfter(held: readonly number[], change: LoggedChange, catalog: Catalog): number[] | undefined {
  const keys = keysOf(catalog, change.shape);
  if (keys.state !== "known") return undefined;
  const { before, after } = change.images();
  const [removed, written] = [before, after].map((row) => row && hashOfKey(row, change.shape, keys.rowKey));
  if (removed === null || written === null) return undefined;
  const left = held.filter((key) => key !== removed && key !== written).concat(written ?? []);
  return left.length > MAX_BALANCED_KEYS ? undefined : left;
}

/** `null` if the row lacks part of its key. */
function hashOfKey(row: Row, { columns }: Shape, key: readonly string[]): number | null {
  const values = unpackRow(row);
  const parts = key.map((part) => values[columns.findIndex(({ name }) => name.toLowerCase() === part.toLowerCase())]);
  return parts.includes(undefined) ? null : hashText(JSON.stringify([key, parts]));
}

function hashOf(row: Row | undefined): number {
  // Without the mixing, rows that differ in their last byte would have hashes that cancel out.
  const hash = row ? hashBytes(row.bytes, row.start, row.end) : 0;
  return Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) ^ (hash >>> 13);
}
