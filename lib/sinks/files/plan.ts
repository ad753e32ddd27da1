/** What a file sink stores with a round, and what its parts have in common. */
import type { StaleMark } from "../../model/stale.ts";
import type { DdlEvent, LoadEvent, RowEvent, TableVersion } from "../../schema/events.ts";
import type { Field } from "../../schema/lake-types.ts";
import type { Part } from "../sink.ts";

export const FORMAT = 1;

export interface PlannedFile {
  readonly key: string;
  readonly parts: readonly Part[];
}

/** As a lane makes it. */
export interface UnnamedFile {
  readonly firstTs: bigint;
  readonly parts: readonly Part[];
}

export interface PlannedFolder {
  readonly files: readonly PlannedFile[];
  /** The index that must come to name the last of them. */
  readonly index?: string | undefined;
}

export interface FilePlan {
  readonly format: number;
  /** Left out for a lake's first round, which goes wherever the sink now points: a mistyped bucket can be mended. */
  readonly location?: string | undefined;
  readonly schemas: readonly PlannedFile[];
  /** The descriptions of a hive lake's tables. */
  readonly descriptions: readonly PlannedFile[];
  readonly folders: readonly PlannedFolder[];
  /** Descriptions that leave out the rows from before a load, so they go after its last rows. */
  readonly loaded?: readonly PlannedFile[] | undefined;
  /** Stale files: those with marks go before the rows, and those without after them. */
  readonly marked?: readonly PlannedFile[];
  readonly cleared?: readonly PlannedFile[];
}

export interface FileState {
  readonly format: number;
  readonly location: string;
  /** Layout and extension. One prefix holds one kind. */
  readonly kind: string;
  /** The latest date folder, which never goes backwards even if the clock does. */
  readonly date: string;
  /** A file that has been published, by which the lake is recognised under another name. */
  readonly witness?: string | undefined;
  readonly tables: unknown;
  /** What the lake must still be like. Release 0.1 stored neither. */
  readonly checkpointTs?: string | undefined;
  readonly encoding?: Readonly<Record<string, unknown>> | undefined;
  /** The changefeed's marks, and the version of the last stale file. */
  readonly stale?: { readonly version: number; readonly marks: readonly StaleMark[] } | undefined;
  /** See `Footing`. */
  readonly foundTs?: string | undefined;
  readonly adopted?: boolean | undefined;
}

export interface FileBuilder {
  /** Before compression. */
  readonly size: number;
  /** What `spill` would free. */
  readonly bufferedBytes: number;
  row(event: RowEvent, seq: number): void;
  /** For a format that has templates. */
  lines?(bytes: Buffer): void;
  spill(): void;
  finish(): Part[];
}

/** The files of one table version in one round. */
export interface Series {
  readonly index?: string | undefined;
  open(): FileBuilder;
  /** Names the next file, whose first row has this commit-ts. */
  nextKey(firstTs: bigint): string;
}

export interface RowLayout {
  series(table: TableVersion, firstTs: bigint): Series;
}

/** Decides, for one round, where rows go and what describes them. */
export interface Layout extends RowLayout {
  /** Those that the table's next series will give its files, where files of many versions must agree. */
  fieldsOf?(table: TableVersion): readonly Field[];
  ddl(event: DdlEvent): void;
  load(event: LoadEvent): void;
  redefine(table: TableVersion): void;
  finish(): Pick<FilePlan, "schemas" | "descriptions" | "loaded"> & Pick<FileState, "tables">;
}
