import type { Runtime } from "../base/runtime.ts";
import type { FileIO } from "./file-io.ts";
import type { TableMetadata } from "./metadata.ts";
import { applyUpdates, type Update } from "./updates.ts";

export interface TableName {
  readonly namespace: string;
  readonly name: string;
}

/** A table as it was when a catalog gave it. */
export interface Table {
  readonly name: TableName;
  readonly metadata: TableMetadata;
  readonly metadataLocation: string;
  readonly io: FileIO;
}

/** Enough to read and write a table's data files, as plain data that another process can be sent. */
export type BareTable = Omit<Table, "io">;

export function bareTable({ io, metadata, ...rest }: Table): BareTable {
  return { ...rest, metadata: { ...metadata, snapshots: [], "snapshot-log": [], "metadata-log": [] } };
}

/** The table as it would be. Stage more on it, then commit all the updates to the table that it came from. */
export function draft(table: Table, updates: readonly Update[]): Table {
  return { ...table, metadata: applyUpdates(table.metadata, updates) };
}

/**
 * Is in the name of every file that Tailrace writes for the table. Orphan removal takes no others, so it is harmless
 * even in a folder that two tables share by mistake.
 */
export function filePrefix({ "table-uuid": uuid }: TableMetadata): string {
  return `${uuid.replaceAll("-", "").slice(-12)}-`;
}

export function newDataPath({ metadata }: Table, runtime: Runtime): string {
  return `${metadata.location}/data/${filePrefix(metadata)}${runtime.uniqueId()}.parquet`;
}

export function newAvroPath({ metadata }: Table, kind: "manifest" | "snapshot", runtime: Runtime): string {
  return `${metadata.location}/metadata/${filePrefix(metadata)}${runtime.uniqueId()}-${kind}.avro`;
}
