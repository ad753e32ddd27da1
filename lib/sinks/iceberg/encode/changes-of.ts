/** What a row event asks of the table of current rows, and of the table of its history. */
import { Refusal } from "../../../base/errors.ts";
import { OPERATION_LETTERS } from "../../../codecs/hive.ts";
import { type Row, RowBuilder } from "../../../model/row.ts";
import type { RowEvent } from "../../../schema/events.ts";
import { qualifiedName } from "../../../schema/table.ts";
import { type Change, completed, hasCells, sameCells } from "../changes.ts";
import { ICEBERG_RANGES } from "../values.ts";

const builder = new RowBuilder();

/** Throws a `Refusal` for an event that does not say which row it means, or whose numbers the table cannot hold. */
export function changeOf(event: RowEvent): Change {
  ICEBERG_RANGES.check(event);
  const { kind, table, partial } = event;
  const { keyCells } = table;
  let { before, after } = event;
  if (keyCells.length === 0) {
    if (kind === "insert" || before) return event;
    throw new Refusal(
      `An update of ${qualifiedName(table.table)} has no old row, and no key of the table is known. ` +
        "Have the producer send before images, or give a schema dump.",
    );
  }
  if (before && after) {
    if (partial) after = completed(after, before, keyCells);
    if (!hasCells(before, keyCells)) before = completed(before, after, keyCells);
    if (!partial && sameCells(before, after, keyCells)) before = undefined;
  }
  if ((before && !hasCells(before, keyCells)) || (after && !hasCells(after, keyCells))) {
    throw new Refusal(
      `A change to ${qualifiedName(table.table)} lacks part of its key. Have the producer send whole rows.`,
    );
  }
  return { before, after, partial };
}

/** An update that reaches the sink whole, and whose old row is needed, is a delete and an insert. */
export function historyOf({ kind, transaction, table }: RowEvent, change: Change, seq: number): Change[] {
  const { before, after, partial } = change;
  const entry = (letter: string, row: Row | undefined) => historyEntry(letter, transaction.commitTs, seq, row);
  const letter = partial ? "P" : OPERATION_LETTERS[kind];
  const moves = before && after && (table.keyCells.length === 0 || !sameCells(before, after, table.keyCells));
  if (!moves) return [entry(letter, after ?? before)];
  return [entry(OPERATION_LETTERS.delete, before), entry(partial ? letter : OPERATION_LETTERS.insert, after)];
}

export function historyEntry(letter: string, commitTs: bigint, seq: number, row?: Row): Change {
  for (const value of [letter, commitTs, seq]) builder.value(String(value));
  if (row) builder.cells(row.bytes, row.start, row.end);
  return { before: undefined, after: builder.finish(), partial: false };
}
