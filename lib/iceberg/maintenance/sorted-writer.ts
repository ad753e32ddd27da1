/**
 * Writes rows as data files of the table's current schema and spec. As many rows as memory allows are sorted by the
 * table's key at a time. So a few sorted inputs give sorted files, and any others give sorted runs of row groups.
 */
import type { Runtime } from "../../base/runtime.ts";
import { ColumnValues } from "../../codecs/parquet/column-values.ts";
import { sortedRows } from "../../codecs/parquet/statistics.ts";
import { type DataFile, dataFile, sumOf } from "../data-file.ts";
import { currentSchema, currentSpec, keyFields } from "../metadata.ts";
import { type Compression, elementOf, ParquetFileWriter } from "../parquet/writer.ts";
import { type Partition, partitionKey, partitionRows } from "../partition.ts";
import { newDataPath, type Table } from "../table.ts";
import { type Columns, compareValues, type Field, type Value } from "../types.ts";

/** Iceberg's own property. */
const COMPRESSION_PROPERTY = "write.parquet.compression-codec";
const FILE_BYTES = 32 << 20;
const FILE_VALUES = 8 << 20;
/** These two count what values take in memory. Sorting holds them twice. */
const SORTED_BYTES = 36 << 20;
/** A merge holds a row group of each file. */
const GROUP_BYTES = SORTED_BYTES / 6;
const GROUP_ROWS = 1 << 16;

/** 1 for a full file. That is as much as can be written again in a few seconds, however well it compresses. */
export const fullness = (bytes: number, values: number) => Math.max(bytes / FILE_BYTES, values / FILE_VALUES);

interface Share {
  readonly partition: Partition;
  waiting: ColumnValues[][];
  waitingBytes: number;
  file?: ParquetFileWriter | undefined;
}

export class SortedWriter {
  private readonly table: Table;
  private readonly runtime: Runtime;
  private readonly fields: readonly Field[];
  private readonly compression: Compression;
  private readonly shares = new Map<string, Share>();
  private readonly written: DataFile[] = [];

  constructor(table: Table, runtime: Runtime) {
    this.table = table;
    this.runtime = runtime;
    this.fields = currentSchema(table.metadata).fields;
    const codec = table.metadata.properties[COMPRESSION_PROPERTY];
    this.compression = codec === "gzip" ? "gzip" : codec === "uncompressed" ? "none" : "snappy";
  }

  /** `floor` promises that no later row has less in the key's first field. Rows at or above it are kept back if they fit. */
  async add(rows: Columns, floor: Value = null): Promise<void> {
    for (const { partition, columns } of partitionRows(currentSpec(this.table.metadata), this.fields, rows)) {
      const key = partitionKey(0, partition);
      const share = this.shares.get(key) ?? { partition, waiting: [], waitingBytes: 0 };
      this.shares.set(key, share);
      const encoded = this.fields.map((field, at) => ColumnValues.of(elementOf(field), columns[at] as Value[]));
      share.waiting.push(encoded);
      share.waitingBytes += sumOf(encoded, memoryOf);
    }
    const shares = [...this.shares.values()];
    if (sumOf(shares, (share) => share.waitingBytes) < SORTED_BYTES) return;
    for (const share of shares) await this.encode(share, floor);
    if (sumOf(shares, (share) => share.file?.size ?? 0) < 2 * FILE_BYTES) return;
    for (const share of shares) await this.close(share);
  }

  async finish(): Promise<DataFile[]> {
    for (const share of this.shares.values()) {
      await this.encode(share);
      await this.close(share);
    }
    return this.written;
  }

  private async encode(share: Share, floor: Value = null): Promise<void> {
    const { waiting, waitingBytes } = share;
    if (waiting.length === 0) return;
    [share.waiting, share.waitingBytes] = [[], 0];
    const columns = this.fields.map((_, at) => ColumnValues.concat(waiting.map((some) => some[at] as ColumnValues)));
    waiting.length = 0;
    const pick = (rows: readonly number[]) => columns.map((column) => column.pick(rows));
    const keys = keyFields(this.table.metadata).map((field) => columns[this.fields.indexOf(field)] as ColumnValues);
    const order = sortedRows(keys, columns[0]?.rows ?? 0);
    const rowBytes = waitingBytes / order.length;
    const ready =
      floor === null ? -1 : order.findIndex((row) => compareValues(keys[0]?.valueAt(row) ?? null, floor) >= 0);
    if (ready > order.length / 4) {
      const later = order.splice(ready);
      [share.waiting, share.waitingBytes] = [[pick(later)], later.length * rowBytes];
    }
    const groups = Math.max(Math.ceil((order.length * rowBytes) / GROUP_BYTES), Math.ceil(order.length / GROUP_ROWS));
    for (let from = 0, rows = Math.ceil(order.length / groups); from < order.length; from += rows) {
      share.file ??= new ParquetFileWriter(this.fields, this.compression);
      share.file.writeGroup(pick(order.slice(from, from + rows)));
      if (fullness(share.file.size, share.file.rows * this.fields.length) >= 1) await this.close(share);
    }
  }

  private async close(share: Share): Promise<void> {
    if (!share.file) return;
    const [path, { bytes, metrics }] = [newDataPath(this.table, this.runtime), share.file.finish()];
    share.file = undefined;
    await this.table.io.write(path, bytes);
    this.written.push(dataFile(path, metrics, this.table.metadata["default-spec-id"], share.partition));
  }
}

/** Its objects count too, where there are many partitions. */
const memoryOf = ({ size, offsets }: ColumnValues) => 500 + size + offsets.byteLength;
