/** How rows go into a table that is being loaded, where any row may be missing, outdated or in the way. */
import { Cells } from "../../model/row.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import { qualifiedName, quoteName } from "../../schema/table.ts";
import type { Session } from "../../stores/mysql/session.ts";
import type { Batch } from "./batch.ts";
import type { Load } from "./loads.ts";
import { hasAll } from "./row-key.ts";
import { shadowColumns, shadowTable } from "./shadow.ts";
import { describeTarget, type Target } from "./target.ts";

const cells = new Cells();

export interface Destination {
  readonly target: Target;
  readonly load?: Load;
  readonly shadow?: Target;
  /** Set for a merged table of which some shards are being loaded. It holds those that have had a row. */
  readonly shards?: Map<string, Destination>;
}

/** It has no `shadow` where the load has none, or one that rows of this version cannot be matched with. */
export async function loadingDestination(
  session: Session,
  version: TableVersion,
  target: Target,
  load: Load,
): Promise<Destination> {
  if (!load.shadow) return { target, load };
  const table = shadowTable(load.shadow);
  if (load.shadow.holds === "rows") {
    const shadow = await describeTarget(session, { ...version, table: { ...version.table, ...table } }, true);
    return { target, load, shadow };
  }
  const key = (await shadowColumns(session, load.shadow)).map((name) => quoteName(name).toLowerCase());
  const isSameKey = String(key) === String(target.key.map(({ name }) => name.toLowerCase()));
  return { target, load, ...(isSameKey && { shadow: { ...target, name: qualifiedName(table) } }) };
}

export function writeLoading(batch: Batch, event: RowEvent, destination: Destination, isCascade: boolean): void {
  const { target, load, shadow } = destination;
  const { transaction, before, after } = event;
  if (shadow && load?.shadow?.holds === "rows") {
    // What a net transaction holds back is released to the table itself.
    batch.add(
      transaction.net ? { ...event, transaction: { ...transaction, net: false } } : event,
      shadow,
      "split",
      false,
    );
    // Beside the old rows, readers would see it twice.
    if (transaction.snapshot) return;
  } else if (shadow && load?.shadow) {
    // A shadow has no other columns to find a row by.
    if (before && hasAll(shadow.key, cells.load(before))) batch.delete(shadow, before);
    if (after && hasAll(shadow.key, cells.load(after))) batch.delete(shadow, after);
  }
  batch.add(event, target, "split", isCascade);
}
