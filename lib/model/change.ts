/** The one model that every producer's records are decoded to, and that the log stores. */
import type { ColumnType } from "./column-type.ts";
import type { Position } from "./position.ts";
import type { Row } from "./row.ts";
import type { StaleCause } from "./stale.ts";

export const INPUT_FORMATS = ["canal-json", "debezium", "maxwell", "dms"] as const;
export type InputFormat = (typeof INPUT_FORMATS)[number];
export const OPERATIONS = ["insert", "update", "delete"] as const;
export type Operation = (typeof OPERATIONS)[number];

/**
 * What a record says about its own table, and how its cells are laid out. Plain JSON data.
 * Decoders hand out one object for each distinct shape, so that later stages do per-table work once.
 */
export interface Shape {
  /** "mysql" for what Tailrace has read from the server itself. */
  readonly format: InputFormat | "mysql";
  /** Set where the writer departs from the format's origin. */
  readonly dialect?: "ticdc" | "tailrace";
  readonly database: string;
  readonly table: string;
  readonly columns: readonly ShapeColumn[];
  /** Left out where the record does not say; empty where it says there is none. */
  readonly primaryKey?: readonly string[];
  /** The changefeeds that a load is for. The others pass over it. */
  readonly audience?: readonly string[];
}

export interface ShapeColumn {
  readonly name: string;
  readonly type?: ColumnType;
  /** The type was worked out from a wire type (a Connect or DMS type), so one from DDL overrules it. */
  readonly inferred?: boolean;
  readonly nullable?: boolean;
  /** How the record says that its cells are encoded: a Connect schema's type, logical name and parameters. */
  readonly wire?: { readonly type: string; readonly name?: string; readonly parameters?: Record<string, string> };
}

/** Where and when the source made a change. */
export interface Provenance {
  /** Left out by producers that give none, and for snapshots. */
  readonly position: Position | undefined;
  /** `position` is a TSO. With an UNNUMBERED step, that makes the change a net one. */
  readonly tso: boolean;
  /** Equal for the changes of one transaction; a number, or an id to hash. Without it, the record is the transaction. */
  readonly transaction: number | string | undefined;
  /** The source's commit time, or 0 where unknown. */
  readonly commitMs: number;
  /** 0 where unknown. */
  readonly serverId: number;
  /** Part of an initial load: a row that was read, or a DDL that describes what exists and must drop nothing. */
  readonly snapshot: boolean;
  /** For a snapshot. Without it, nothing is known of the read but its `commitMs`. */
  readonly load?: LoadPart | undefined;
  /** For a change from a binlog. */
  readonly numbering?: Numbering | undefined;
  /**
   * Set where one writer has put the log in its final order, loads included, so that nothing is late or comes twice.
   * `position` is then the place in the log. What is "continued" goes out in one round with what follows it.
   */
  readonly sequenced?: "continued" | "complete" | undefined;
}

/** What a record says of its place in the source, besides its position. */
export interface Numbering {
  /** `transaction` is a `Gtid`. */
  readonly hasGtid: boolean;
  /** The producer sent a change of this transaction at the step before; and one at a later step. */
  readonly hasPrevious: boolean;
  readonly hasNext: boolean;
  /** Its place among the transaction's changes to its own table, from 0. */
  readonly tableStep?: number | undefined;
  /**
   * Set in place of `tableStep` where steps only number the rows of a statement, two steps to a row: when the producer
   * sent it, in microseconds, or 0.
   */
  readonly sentUs?: number | undefined;
}

/** What a record says of the read that it is part of. */
export interface LoadPart {
  /**
   * "end-of-all" also ends the loads of other tables that were read at the same position.
   * "partial" is a row from a read that need not cover its table, such as an incremental snapshot.
   */
  readonly role: "partial" | "begin" | "within" | "end" | "end-of-all";
  /** The read saw every change below this position, and no other. */
  readonly readAt: Position | undefined;
  /** By the producer's clock; 0 where unknown. */
  readonly readMs: number;
  /** Rises from row to row, also from one load to the next. It does not differ between a record and its resend. */
  readonly serial?: number | undefined;
}

/**
 * Cells follow `shape.columns` and hold the producer's own encoding, since types may be known only later.
 * An old image that lists just the changed columns has been overlaid on the new one.
 */
export interface Images {
  /** For a delete, and for an update unless the producer sends no old image. */
  readonly before: Row | undefined;
  readonly after: Row | undefined;
}

export type Image = keyof Images;

export interface RowChange extends Provenance, Images {
  readonly kind: Operation;
  readonly shape: Shape;
  /** Set once its images have been blanked: the hash by which a resend of it is still known. */
  readonly erasedAs?: number | undefined;
}

/** A truncate is a DDL too; a decoder writes the statement where the producer sends none. */
export interface DdlChange extends Provenance {
  readonly kind: "ddl";
  /** The database in which unqualified names resolve. */
  readonly database: string;
  /** The producer's word on which table is meant, or `""`. */
  readonly table: string;
  readonly sql: string;
}

/** A whole table described without SQL, as DMS does. */
export interface Definition extends Provenance {
  readonly kind: "definition";
  readonly shape: Shape;
}

/** The beginning or end of a load, where that is a record of its own. Its shape has no columns. */
export interface LoadMarker extends Provenance {
  readonly kind: "load-marker";
  readonly shape: Shape;
}

/** TiCDC's promise that everything up to `position` has been sent on this partition. */
export interface Watermark extends Provenance {
  readonly kind: "watermark";
  readonly position: Position;
}

/**
 * What a producer says about its other records of one table. It takes no effect itself, and its shape has no columns.
 * `transaction` names the transaction or the scan, and `position` is where a transaction began.
 */
export interface Report extends Provenance {
  readonly kind: "report";
  readonly shape: Shape;
  readonly says: "transaction-ended" | "scan-started" | "scan-finished" | "scan-failed";
  /** How many changes the transaction made to the table, or how many rows a finished scan has read. */
  readonly rows: number;
}

/** The source's own word that changes to a table are missing from the log. Its shape has no columns. */
export interface Notice extends Provenance {
  readonly kind: "notice";
  readonly shape: Shape;
  readonly cause: StaleCause;
  readonly reason: string;
  /** Later ones will be missing too, until the table is described again. */
  readonly lapses: boolean;
}

export type Change = RowChange | DdlChange | Definition | LoadMarker | Watermark | Report | Notice;

/** A record that could not be decoded, kept as it came. */
export interface Unreadable {
  readonly kind: "unreadable";
  readonly reason: string;
  readonly bytes: Buffer;
}
