/** What a row is gathered under, and found by. */
import { Stop } from "../../base/errors.ts";
import { ABSENT, type Cells } from "../../model/row.ts";
import type { Target, TargetColumn } from "./target.ts";

const MAX_EXACT_DIGITS = 15;

export type Key = string | number;

/** Equal for two rows just if their keys' bytes are. */
export function keyOf({ key }: Pick<Target, "key">, cells: Cells): Key {
  const number = key.length === 1 ? wholeNumberIn(cells, (key[0] as TargetColumn).cell) : undefined;
  if (number !== undefined) return number;
  let text = "";
  for (const { cell } of key)
    text += `${cells.end(cell) - cells.start(cell)}:${cells.bytes.toString("latin1", cells.start(cell), cells.end(cell))}`;
  return text;
}

/** A minimal row image has only some of its table's columns. */
export function hasAll(columns: readonly TargetColumn[], cells: Cells): boolean {
  for (let at = 0; at < columns.length; at++)
    if (cells.tag((columns[at] as TargetColumn).cell) === ABSENT) return false;
  return true;
}

/** The key that finds an old row. It is empty for a table that has none. */
export function keyIn({ name, key, otherKeys }: Target, cells: Cells): readonly TargetColumn[] {
  const found = hasAll(key, cells) ? key : otherKeys.find((other) => hasAll(other, cells));
  if (found) return found;
  throw new Stop(
    "sink-refused",
    `A change to ${name} lacks the old values of the replica's key (${key.map((column) => column.name)}), so its row cannot be found.`,
    "Give the replica's table the source's key, and resume.",
  );
}

/** The usual key, which needs no string. */
function wholeNumberIn(cells: Cells, cell: number): number | undefined {
  const { bytes } = cells;
  const start = cells.start(cell);
  const end = cells.end(cell);
  if (end === start || end - start > MAX_EXACT_DIGITS || bytes[start] === 0x30) return undefined;
  let number = 0;
  for (let at = start; at < end; at++) {
    const digit = (bytes[at] as number) - 0x30;
    if (digit < 0 || digit > 9) return undefined;
    number = number * 10 + digit;
  }
  return number;
}
