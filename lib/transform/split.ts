/** Turning an update into a delete of the old row and an insert of the new one. */
import { ABSENT, Cells } from "../model/row.ts";
import type { RowEvent } from "../schema/events.ts";

export { NetOrder } from "./net-order.ts";

const oldCells = new Cells();
const newCells = new Cells();

/** Without an old image there is nothing to delete, and from a partial new one nothing whole to insert. */
export function canSplit(event: RowEvent): boolean {
  return event.kind === "update" && event.before !== undefined && !event.partial;
}

/** Whether an update is seen to change a column of the primary key or of a unique index. */
export function changesKey({ kind, table, before, after }: RowEvent): boolean {
  if (kind !== "update" || !before || !after || table.uniqueCells.length === 0) return false;
  oldCells.load(before);
  newCells.load(after);
  for (const cell of table.uniqueCells) {
    const known = oldCells.tag(cell) !== ABSENT && newCells.tag(cell) !== ABSENT;
    if (known && !oldCells.equals(cell, newCells)) return true;
  }
  return false;
}

/** For an update that `canSplit`. */
export function splitUpdate({ table, transaction, before, after }: RowEvent): [RowEvent, RowEvent] {
  return [
    { kind: "delete", table, transaction, before, after: undefined, partial: false, split: true },
    { kind: "insert", table, transaction, before: undefined, after, partial: false, split: true },
  ];
}
