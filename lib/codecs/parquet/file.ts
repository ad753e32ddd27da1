/** One Parquet file of changes. Rows wait in their packed form until they fill a row group. */
import type { SchemaElement } from "hyparquet";
import { ByteReader, ByteWriter } from "../../base/bytes.ts";
import type { Row } from "../../model/row.ts";
import { readRow, writeRow } from "../../model/row-bytes.ts";
import type { RowEvent, TableVersion, Transaction } from "../../schema/events.ts";
import { type Field, fieldOf, type LakeType, META_FIELDS, UNFIT_FIELD, withFields } from "../../schema/lake-types.ts";
import { OPERATION_LETTERS } from "../hive.ts";
import type { Compression } from "./chunk.ts";
import { ColumnValues } from "./column-values.ts";
import { parquetType } from "./columns.ts";
import { type CellColumn, RowColumns } from "./row-columns.ts";
import { GROUP_CELLS, ParquetWriter } from "./writer.ts";

const GROUP_BYTES = 16 << 20;
/** What a row's operation, commit-ts and number count for in the size of a file. */
const META_BYTES = 16;
const META_TYPES = ["text", "int64", "int32"] as const;
const META = META_FIELDS.map((name, at) => elementOf(name, META_TYPES[at] as LakeType, "REQUIRED"));
const UNFIT = elementOf(UNFIT_FIELD, "text");

export class ParquetFile {
  /** Before encoding. */
  size = 0;
  private readonly wanted: readonly CellColumn[];
  private readonly writer: ParquetWriter;
  private readonly groupRows: number;
  /** For each row: its operation's letter, its place in `commitTimes`, its number and its cells. */
  private readonly packed = new ByteWriter();
  private commitTimes: bigint[] = [];
  private transaction: Transaction | undefined = undefined;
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
    if (transaction !== this.transaction) this.commitTimes.push(transaction.commitTs);
    this.transaction = transaction;
    packed.byte(OPERATION_LETTERS[kind].charCodeAt(0));
    packed.varint(this.commitTimes.length - 1);
    packed.varint(seq);
    writeRow(packed, row);
    this.size += row.end - row.start + META_BYTES;
    if (++this.rows === this.groupRows || packed.length >= GROUP_BYTES) this.writeGroup();
  }

  encode(): Buffer {
    this.writeGroup();
    return this.writer.finish("root");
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
    [this.rows, this.packed.length, this.commitTimes, this.transaction] = [0, 0, [], undefined];
  }

  private unpack(meta: readonly ColumnValues[], cells: RowColumns): void {
    const reader = new ByteReader(this.packed.view());
    for (let row = 0; row < this.rows; row++) {
      meta[0]?.addBytes(reader.bytes, reader.skip(1), reader.offset);
      meta[1]?.addInt64(this.commitTimes[reader.varint()] as bigint);
      const seq = reader.varint();
      meta[2]?.addInteger(seq, seq);
      cells.add(readRow(reader) as Row);
    }
  }
}

function elementOf(name: string, type: LakeType, repetition_type: "REQUIRED" | "OPTIONAL" = "OPTIONAL"): SchemaElement {
  return { name, repetition_type, ...parquetType(type).element };
}
