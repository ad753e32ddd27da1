/** Cuts a round's rows into files: one table version each, and whole transactions where they fit. */
import { QuickMap } from "../../base/quick-map.ts";
import type { RowEvent, TableVersion, Transaction } from "../../schema/events.ts";
import { type TableName, tableId } from "../../schema/table.ts";
import type { Lines, LineWriter } from "../../transform/deferred/express.ts";
import type { Encoded } from "../shares.ts";
import type { FileFormat } from "./formats.ts";
import { fitsPath, tooLong } from "./names.ts";
import type { FileSinkConfig } from "./options.ts";
import type { FileBuilder, PlannedFile, PlannedFolder, RowLayout, Series, UnnamedFile } from "./plan.ts";
import { PART_BYTES } from "./text-file.ts";

/** A file is published from memory, so past this it ends even inside a transaction. */
export const CUT_TRANSACTIONS_AT_BYTES = 64 << 20;
const MAX_BUFFERED_BYTES = 16 << 20;

interface Writing {
  readonly table: TableVersion;
  readonly series: Series;
  readonly files: PlannedFile[];
  file: FileBuilder | undefined;
  /** Its share of the round's `bufferedBytes`. */
  bufferedBytes: number;
  /** Of the open file; left out until it holds a row. */
  firstTs: bigint | undefined;
  last: Transaction | undefined;
}

export class RowFiles {
  readonly lineWriter: LineWriter | undefined;
  private readonly layout: RowLayout;
  private readonly config: FileSinkConfig;
  private readonly check: FileFormat["check"];
  private readonly byVersion = new QuickMap<TableVersion, Writing>();
  private readonly byName = new Map<string, Writing>();
  private readonly folders = new Map<string, PlannedFolder>();
  private bufferedBytes = 0;

  constructor(layout: RowLayout, config: FileSinkConfig, { templateOf, check }: FileFormat) {
    this.layout = layout;
    this.config = config;
    this.check = check;
    this.lineWriter = templateOf && {
      templateOf: (table) => (fitsPath(table.table, config) ? templateOf(table) : undefined),
      roomFor: (table) => this.roomFor(table),
      lines: (table, lines) => this.lines(table, lines),
    };
  }

  row(event: RowEvent, seq: number): void {
    this.check?.(event);
    const { transaction } = event;
    const writing = this.byVersion.get(event.table) ?? this.begin(event.table, transaction.commitTs);
    const size = writing.file?.size ?? 0;
    if (size >= this.config.fileSizeBytes && (transaction !== writing.last || size >= CUT_TRANSACTIONS_AT_BYTES))
      this.closeFile(writing);
    writing.file ??= writing.series.open();
    writing.file.row(event, seq);
    writing.firstTs ??= transaction.commitTs;
    writing.last = transaction;
    this.recount(writing);
  }

  adopt({ table, firstTs, piece }: Encoded<readonly UnnamedFile[]>): void {
    const writing = this.byVersion.get(table) ?? this.begin(table, firstTs);
    this.closeFile(writing);
    for (const { firstTs, parts } of piece) writing.files.push({ key: writing.series.nextKey(firstTs), parts });
  }

  /** Many tables with a little each add up. */
  spillIfLarge(): void {
    if (this.bufferedBytes <= MAX_BUFFERED_BYTES) return;
    for (const writing of this.byName.values()) {
      writing.file?.spill();
      this.recount(writing);
    }
  }

  finish(): PlannedFolder[] {
    for (const { table } of this.byName.values()) this.end(table.table);
    return [...this.folders.values()];
  }

  private roomFor(table: TableVersion): number {
    const file = this.byVersion.get(table)?.file;
    const inFile = this.config.fileSizeBytes - (file?.size ?? 0);
    // Where a gzip member ends is part of the file's bytes, and a rerun must find the same.
    return this.config.compression === "gzip" ? Math.min(inFile, PART_BYTES - 1 - (file?.bufferedBytes ?? 0)) : inFile;
  }

  private lines(table: TableVersion, { bytes, firstTs }: Lines): void {
    const writing = this.byVersion.get(table) ?? this.begin(table, firstTs);
    writing.file ??= writing.series.open();
    (writing.file as Required<FileBuilder>).lines(bytes);
    writing.firstTs ??= firstTs;
    this.recount(writing);
  }

  private begin(table: TableVersion, firstTs: bigint): Writing {
    if (!fitsPath(table.table, this.config)) throw tooLong(table.table);
    this.end(table.table);
    const series = this.layout.series(table, firstTs);
    const writing = {
      table,
      series,
      files: [],
      file: undefined,
      bufferedBytes: 0,
      firstTs: undefined,
      last: undefined,
    };
    this.byVersion.set(table, writing);
    this.byName.set(tableId(table.table.database, table.table.name), writing);
    return writing;
  }

  /** The table's next row begins another series. */
  end({ database, name }: TableName): void {
    const writing = this.byName.get(tableId(database, name));
    if (!writing) return;
    this.closeFile(writing);
    this.byName.delete(tableId(database, name));
    this.byVersion.delete(writing.table);
    const { files, series } = writing;
    const id = series.index ?? String(this.folders.size);
    if (files.length > 0)
      this.folders.set(id, { files: [...(this.folders.get(id)?.files ?? []), ...files], index: series.index });
  }

  private closeFile(writing: Writing): void {
    const { file, firstTs, series } = writing;
    if (file && firstTs !== undefined) writing.files.push({ key: series.nextKey(firstTs), parts: file.finish() });
    writing.file = undefined;
    writing.firstTs = undefined;
    this.recount(writing);
  }

  private recount(writing: Writing): void {
    const bytes = writing.file?.bufferedBytes ?? 0;
    this.bufferedBytes += bytes - writing.bufferedBytes;
    writing.bufferedBytes = bytes;
  }
}
