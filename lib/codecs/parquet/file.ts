/** One Parquet file of changes. Rows wait in their packed form until they fill a row group. */
import type { SchemaElement } from "hyparquet";
import { ByteReader, ByteWriter } from "../../base/bytes.ts";
import type { Row } from "../../model/row.ts";
import { readRow, writeRow } from "../../model/row-bytes.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import {
  type Field,
  fieldOf,
  type LakeType,
  lakeTypeOf,
  META_FIELDS,
  UNFIT_FIELD,
  withFields,
} from "../../schema/lake-types.ts";
import { COMMIT_TS_BYTES, SEQ_BYTES } from "../field-styles.ts";
import { OPERATION_LETTERS } from "../hive.ts";
import { forEachKind, type LineTemplate, NO_TEXT, packedTemplate } from "../lines.ts";
import type { Compression } from "./chunk.ts";
import { ColumnValues } from "./column-values.ts";
import { parquetType } from "./columns.ts";
import { NumberRanges } from "./ranges.ts";
import { type CellColumn, RowColumns } from "./row-columns.ts";
import { GROUP_CELLS, ParquetWriter } from "./writer.ts";

const GROUP_BYTES = 16 << 20;
/** What a row's operation, commit-ts and number count for in the size of a file. */
const META_BYTES = 16;
const META_TYPES = ["text", "int64", "int32"] as const;
const META = META_FIELDS.map((name, at) => elementOf(name, META_TYPES[at] as LakeType, "REQUIRED"));
const UNFIT = elementOf(UNFIT_FIELD, "text");

/** A row waits as a line: its operation's letter, its commit-ts, its number and its cells. */
const [COMMIT_TS_AT, SEQ_AT, ROW_AT] = [1, 9, 17];
const LETTERS = {
  insert: Buffer.from(OPERATION_LETTERS.insert),
  update: Buffer.from(OPERATION_LETTERS.update),
  delete: Buffer.from(OPERATION_LETTERS.delete),
};

export const PARQUET_RANGES = new NumberRanges(lakeTypeOf);

export function parquetTemplate(table: TableVersion): LineTemplate {
  const frame = { openings: LETTERS, closings: forEachKind(NO_TEXT) };
  return packedTemplate(table, frame, [
    ...PARQUET_RANGES.guards(table),
    { style: COMMIT_TS_BYTES },
    { style: SEQ_BYTES },
  ]);
}

export class ParquetFile {
  /** Before encoding. A row adds less to it than its line is long. */
  size = 0;
  private readonly wanted: readonly CellColumn[];
  private readonly writer: ParquetWriter;
  private readonly groupRows: number;
  private readonly packed = new ByteWriter();
  private rows = 0;
  private hasUnfit = false;

  /** `known` are the fields that the table's files have had so far, where they must agree. */
  constructor({ columns }: TableVersion, known: readonly Field[] | undefined, compression: Compression) {
    const all = known ?? withFields([], columns, true);
    this.wanted = columns.map((column, cell) => {
      const { name, type } = fieldOf(all, column, true) as Field;
      return { cell, type, element: elementOf(name, type) };
    });
    this.writer = new ParquetWriter([...META, ...this.wanted.map(({ element }) => element)], compression);
    this.groupRows = Math.ceil(GROUP_CELLS / (META.length + columns.length));
  }

  row({ kind, transaction, before, after }: RowEvent, seq: number): void {
    const { packed } = this;
    const row = (after ?? before) as Row;
    packed.reserve(ROW_AT);
    packed.bytes[packed.length] = LETTERS[kind][0] as number;
    packed.words.setBigUint64(packed.length + COMMIT_TS_AT, transaction.commitTs, true);
    packed.words.setUint32(packed.length + SEQ_AT, seq, true);
    packed.length += ROW_AT;
    writeRow(packed, row);
    if (this.fillsGroup(row.end - row.start, packed.length)) this.writeGroup();
  }

  /** They follow `parquetTemplate`. */
  lines(bytes: Buffer): void {
    const { packed } = this;
    const reader = new ByteReader(bytes);
    let start = 0;
    while (reader.offset < bytes.length) {
      reader.skip(ROW_AT);
      const rowBytes = reader.varint() - 1;
      reader.skip(rowBytes);
      if (!this.fillsGroup(rowBytes, packed.length + reader.offset - start)) continue;
      packed.range(bytes, start, reader.offset);
      start = reader.offset;
      this.writeGroup();
    }
    packed.range(bytes, start, bytes.length);
  }

  encode(): Buffer {
    this.writeGroup();
    return this.writer.finish("root");
  }

  /** Counts a row in. With it, so many bytes wait. */
  private fillsGroup(rowBytes: number, waitingBytes: number): boolean {
    this.size += rowBytes + META_BYTES;
    return ++this.rows === this.groupRows || waitingBytes >= GROUP_BYTES;
  }

  private writeGroup(): void {
    const { rows, writer } = this;
    const meta = META.map((element) => new ColumnValues(element, rows));
    const cells = new RowColumns(this.wanted, rows);
    this.unpack(meta, cells);
    if (cells.unfit && !this.hasUnfit) writer.addColumn(UNFIT);
    this.hasUnfit ||= cells.unfit !== undefined;
    const unfit = this.hasUnfit ? [ColumnValues.of(UNFIT, cells.unfit ?? Array(rows).fill(null))] : [];
    writer.writeGroup([...meta, ...cells.columns, ...unfit]);
    [this.rows, this.packed.length] = [0, 0];
  }

  private unpack([letters, commitTimes, seqs]: readonly ColumnValues[], cells: RowColumns): void {
    const { bytes, words } = this.packed;
    const reader = new ByteReader(bytes);
    for (let row = 0; row < this.rows; row++) {
      const line = reader.skip(ROW_AT);
      const seq = words.getUint32(line + SEQ_AT, true);
      letters?.addBytes(bytes, line, line + COMMIT_TS_AT);
      commitTimes?.addWords(words.getInt32(line + COMMIT_TS_AT, true), words.getInt32(line + COMMIT_TS_AT + 4, true));
      seqs?.addInteger(seq, seq);
      cells.add(readRow(reader) as Row);
    }
  }
}

function elementOf(name: string, type: LakeType, repetition_type: "REQUIRED" | "OPTIONAL" = "OPTIONAL"): SchemaElement {
  return { name, repetition_type, ...parquetType(type).element };
}
