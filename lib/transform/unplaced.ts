/** Marks the tables of changes that may lie on either side of a transaction that carries its binlog file past 2 GiB. */
import type { ChangeId } from "../log/logged-change.ts";
import { reachOf } from "../schema/ddl/reach.ts";
import type { PipelineParts } from "./pipeline-parts.ts";

const UNPLACED = "Without GTIDs, a change to it could not be placed before or after a transaction of gigabytes.";

/** Call it after they are delivered, since one may be a TRUNCATE, which clears marks. */
export async function markUnplaced({ changes, tables, rules, clock }: PipelineParts, ids: readonly ChangeId[]) {
  for (const id of ids) {
    const change = changes.at(id);
    if (clock.precedesStart(change)) continue;
    const names =
      change.kind === "ddl"
        ? (await reachOf(change.ddl())).subjects.flatMap(({ before, after }) => [before, after])
        : [{ database: change.shape.database, name: change.shape.table }];
    for (const table of names)
      if (rules.includes(table) && (change.isRow || tables.catalog.get(table.database, table.name)))
        tables.stale.mark(table, "gap", UNPLACED);
  }
}
