/** What is known of a table's keys at the time that a change is judged, which may be before any row of it was learnt. */

import type { LoggedChange } from "../log/logged-change.ts";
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
 * so there it takes a position, or a serial, that numbers each row.
 */
export function isDistinctive(catalog: Catalog, change: LoggedChange): boolean {
  const isNumbered = change.isNumbered || change.load?.serial !== undefined;
  return !change.isRow || isNumbered || keysOf(catalog, change.shape).state === "known";
}
