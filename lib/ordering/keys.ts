/** What is known of a table's keys at the time that a change is judged, which may be before any row of it was learnt. */

import { Flag } from "../log/entries.ts";
import type { EntryReader } from "../log/entry-reader.ts";
import type { Shape } from "../model/change.ts";
import type { Catalog } from "../schema/catalog.ts";
import { rowKey, uniqueKeys } from "../schema/table.ts";

export type Keys =
  | { readonly state: "known"; readonly rowKey: readonly string[]; readonly unique: readonly (readonly string[])[] }
  | { readonly state: "none" | "unknown" };

export function keysOf(catalog: Catalog, shape: Shape): Keys {
  const table = catalog.get(shape.database, shape.table);
  const tableKey = table ? rowKey(table) : [];
  const key = tableKey.length > 0 ? tableKey : (shape.primaryKey ?? []);
  if (key.length > 0) return { state: "known", rowKey: key, unique: table ? uniqueKeys(table) : [] };
  return { state: table?.origin === "ddl" || shape.primaryKey ? "none" : "unknown" };
}

/**
 * Whether an equal change proves this one a resend. A table without a key can hold the same row twice,
 * so there it takes a position that numbers each row.
 */
export function isDistinctive(catalog: Catalog, reader: EntryReader, entry: number): boolean {
  const { entries } = reader;
  if (!entries.isRow(entry) || (entries.has(entry, Flag.positioned) && entries.step(entry) >= 0)) return true;
  return keysOf(catalog, reader.shape(entry)).state === "known";
}
