/** Marks for what has arrived in the place of a schema change. */
import type { LoggedChange } from "../log/logged-change.ts";
import type { Doubt } from "../ordering/late/doubts.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import { isAlike, type TableName } from "../schema/table.ts";
import type { Tables } from "./tables.ts";

const CROSSED = "A schema change and another change to it arrived out of order.";
const MISDEFINED = "Two schema changes arrived out of order, so its columns or keys may differ from the source's.";
const MISCOPIED = "It was created LIKE a table whose columns or keys may differ from the source's.";

export function markCrossed({ catalog, stale }: Tables, doubts: readonly Doubt[]): void {
  for (const { table, isAtSource, isMisdefined } of doubts) {
    const known = catalog.get(table.database, table.name);
    if (known || (isAtSource && table.name !== "")) stale.mark(table, "gap", CROSSED);
    if (known && !known.view && isMisdefined) stale.mark(table, "definition", MISDEFINED);
  }
}

/** For a CREATE that has taken effect. One that `isCurrent` ends a doubt, unless it copies a table that is in doubt. */
export async function followCreation({ stale }: Tables, statement: LoggedChange, table: TableName, isCurrent: boolean) {
  if (isCurrent && stale.has(table, "definition")) {
    stale.unmark(table, "definition");
    // Rows may have been written under the other definition.
    stale.mark(table, "gap", CROSSED);
  }
  const misdefined = stale.toJSON().filter(({ cause }) => cause === "definition");
  if (misdefined.length === 0) return;
  const { subjects } = await reachOf(statement.ddl());
  const model = subjects.find(({ after }) => isAlike(after, table))?.model;
  if (model && misdefined.some((mark) => isAlike(mark.table, model))) stale.mark(table, "definition", MISCOPIED);
}
