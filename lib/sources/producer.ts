/** What a producer's folder provides. The rest of Tailrace knows a producer by this alone. */
import type { SourceConfig } from "../config/config.ts";
import type { InputFormat, Shape } from "../model/change.ts";
import type { Row } from "../model/row.ts";
import type { Plan } from "./decoding/plan.ts";
import type { Envelope, Members } from "./json/templates.ts";
import type { Reading, ValueReader } from "./values/reader.ts";

export interface DecoderConfig extends Pick<SourceConfig, "format" | "dms" | "connector"> {
  /** Where no `connector` is configured: whether this one's records are read. Left out, all are. */
  keeps?(connector: string): boolean;
}

/** What delivery must know of whoever wrote a change. */
export interface Writer {
  valueReader(reading: Reading): ValueReader;
  semantics(dialect: Shape["dialect"]): Semantics;
}

export interface Producer extends Writer {
  readonly format: InputFormat;
  readonly decoding: Decoding;
  readonly advice: Advice;
  /** Where a record may name its database and its table, as paths of members. */
  readonly names: readonly (readonly [database: string, table: string])[];
}

export interface Decoding {
  readonly members: Members;
  recognises(envelope: Envelope): boolean;
  plan(envelope: Envelope, config: DecoderConfig): Plan;
}

/**
 * What holds for all of a producer's records. What depends on its settings (positions, transactions, whether a change
 * is a net one, watermarks, loads) is in each change's `Provenance` and kind.
 */
export interface Semantics {
  /** A key change comes as a delete and an insert, numbered as two successive steps at one position. */
  readonly splitsKeyChanges: boolean;
  /** It marks no end of a load, but holds a table's changes back until then. */
  readonly changesEndLoads?: boolean;
  /** It sends the DDL of tables whose rows it leaves out, and a snapshot describes tables that it does not read. */
  readonly sendsAllDdl?: boolean;
  /** Its scans read with `SELECT *`, and give an INVISIBLE column no value or its default. */
  readonly scansMissInvisible?: boolean;
  /** No setting makes it leave a NULL out of an inserted row. */
  readonly sendsNulls?: boolean;
  /** The settings that make it send every column of a row. */
  readonly wholeRowsAdvice: string;
  /** The settings that make it send an update's old row. */
  readonly beforeImagesAdvice: string;
  /** Where its steps can start again with each statement: how to have it count through the transaction. */
  readonly stepsAdvice?: string;
  /** Where it is asked for a scan by an insert at the source: the request in an inserted row, if that is one. */
  scanRequestIn?(row: Row): ScanRequest | undefined;
}

export interface ScanRequest {
  /** The `transaction` of the scan's reports. */
  readonly id: number;
  /** It asks for all rows of its tables. */
  readonly isWhole: boolean;
}

/** Something that a producer's records carry only with the right settings. */
export type Trait = "positions" | "transactions" | "oldImages" | "wholeRows" | "types" | "keys" | "ddl";

export interface Advice {
  readonly name: string;
  readonly settings: Readonly<Record<Trait, string>>;
  /** What no sample can show. */
  readonly always: readonly string[];
}
