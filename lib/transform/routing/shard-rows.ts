/** Carries a shard's rows into the merged table: its name first, NULL for the columns that it lacks, wider types. */
import { ABSENT, Cells, NULL, packRow, type Row, RowBuilder } from "../../model/row.ts";
import type { Column } from "../../schema/table.ts";
import { respelling } from "./join-columns.ts";

const cells = new Cells();
const builder = new RowBuilder();

/** For each of the merged table's columns after the first: the shard's cell, or -1, and how its text changes. */
export function shardSteps(own: readonly Column[], merged: readonly Column[]) {
  const places = new Map(own.map((column, cell) => [column.name.toLowerCase(), cell]));
  return merged.slice(1).map((column) => {
    const from = places.get(column.name.toLowerCase()) ?? -1;
    const source = own[from];
    return { from, respell: source && respelling(source.type, column.type) };
  });
}

export function shardRows(shard: string, steps: ReturnType<typeof shardSteps>): (row: Row) => Row {
  const { bytes: name, start, end } = packRow([shard]);
  const isAlike = steps.every(({ from, respell }, cell) => from === cell && !respell);

  return (row) => {
    builder.cells(name, start, end);
    if (isAlike) {
      builder.cells(row.bytes, row.start, row.end);
      return builder.finish();
    }
    cells.load(row);
    for (const { from, respell } of steps) {
      if (from < 0) builder.value(null);
      else if (!respell || cells.tag(from) === NULL || cells.tag(from) === ABSENT) builder.copy(cells, from);
      else builder.value(respell(cells.value(from) as string));
    }
    return builder.finish();
  };
}
