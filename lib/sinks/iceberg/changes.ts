/** A table's changes as a round stores them: a flag and two images each. */
import { ByteReader, type ByteWriter } from "../../base/bytes.ts";
import { forEachKind, type LineTemplate, NO_TEXT, packedTemplate } from "../../codecs/lines.ts";
import { ABSENT, Cells, type Row, RowBuilder } from "../../model/row.ts";
import { readRow, writeRow } from "../../model/row-bytes.ts";
import type { TableVersion } from "../../schema/events.ts";
import { ICEBERG_RANGES } from "./values.ts";

export interface Change {
  /** The row to remove. In a table with a key, it is left out where `after` has the same key. */
  readonly before: Row | undefined;
  readonly after: Row | undefined;
  /** The cells that `after` lacks keep their values. */
  readonly partial: boolean;
}

export function writeChange(out: ByteWriter, { before, after, partial }: Change): void {
  out.byte(Number(partial));
  writeRow(out, before);
  writeRow(out, after);
}

const [WHOLE, NO_ROW] = [0, 0];
const FRAME = {
  openings: { ...forEachKind(Buffer.of(WHOLE, NO_ROW)), delete: Buffer.of(WHOLE) },
  closings: { ...forEachKind(NO_TEXT), delete: Buffer.of(NO_ROW) },
};

/** What `writeChange` writes for whole rows that keep their key. Without a key, an update needs both of its rows. */
export function changeTemplate(table: TableVersion): LineTemplate | undefined {
  return table.keyCells.length > 0 ? packedTemplate(table, FRAME, ICEBERG_RANGES.guards(table)) : undefined;
}

/** Those that start within the first `limit` bytes. */
export function readChanges(bytes: Buffer, limit = bytes.length): Change[] {
  const changes: Change[] = [];
  for (const reader = new ByteReader(bytes); reader.offset < Math.min(limit, bytes.length); )
    changes.push({ partial: reader.byte() === 1, before: readRow(reader), after: readRow(reader) });
  return changes;
}

const [upper, lower, builder] = [new Cells(), new Cells(), new RowBuilder()];

/** `row`, with the cells that it lacks taken from `older`: all of them, or `only` those. */
export function completed(row: Row, older: Row, only?: readonly number[]): Row {
  const count = Math.max(upper.load(row).count, lower.load(older).count);
  for (let cell = 0; cell < count; cell++)
    builder.copy(upper.tag(cell) === ABSENT && (!only || only.includes(cell)) ? lower : upper, cell);
  return builder.finish();
}

export function hasCells(row: Row, wanted: readonly number[]): boolean {
  upper.load(row);
  for (const cell of wanted) if (upper.tag(cell) === ABSENT) return false;
  return true;
}

export function sameCells(a: Row, b: Row, wanted: readonly number[]): boolean {
  upper.load(a);
  lower.load(b);
  for (const cell of wanted) if (!upper.equals(cell, lower)) return false;
  return true;
}
