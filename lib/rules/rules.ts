import type { Operation } from "../model/change.ts";
import type { Value } from "../model/row.ts";
import type { DdlType } from "../schema/events.ts";
import type { Table, TableName } from "../schema/table.ts";
import type { TriedPaths } from "./idle.ts";
import type { Routing } from "./targets.ts";

/** A changefeed's filters, selectors, masks and routes, compiled. Callers ask once per table, not once per row. */
export interface Rules extends Routing {
  /** As compiled, they are the default source's. Only targets differ by source. */
  forSource(source: string, isOneOfSeveral: boolean): Rules;
  /** Some table has a selector or a mask. */
  readonly hasSecrets: boolean;
  /** An online schema change is delivered as the ALTER that it stands for. */
  readonly followsMigrations: boolean;
  /**
   * By `filter.rules`; a `name` of `""` asks about the database. System schemas are never included, nor the tables
   * that their names alone show to be part of an online schema change.
   */
  includes(table: TableName): boolean;
  ignoresRows(table: TableName, operation: Operation): boolean;
  /** By `ignore-event` and `ignore-sql`. An ignored DDL still moves the catalog. */
  ignoresDdl(table: TableName, type: DdlType, sql: string): boolean;
  /** By the `ignore-*-value-expr` keys, over the canonical values of all of `table.columns`; `undefined` if none apply. */
  rowFilter(table: Table): RowFilter | undefined;
  /** Whether a selector or a mask applies to the table. */
  covers(table: TableName): boolean;
  /** How a column of this name would fare, whether or not the table is known. */
  exposure(table: TableName, column: string): Exposure;
  /** For each column "visible", "hidden", or its mask's fingerprint. */
  treatments(table: TableName, salt: string): (column: string) => string;
  /** Whether a column would show more under its second name than under its first. */
  reveals(from: readonly [TableName, string], to: readonly [TableName, string]): boolean;
  /** Whether a column's values would be the same under both names. */
  looksAlike(from: readonly [TableName, string], to: readonly [TableName, string]): boolean;
  /** Throws a `Stop` if no usable key survives or a dispatch column is lost. */
  select(table: Table): Selection;
  /** Warns once of each selector or mask rule that matches nothing in these tables, nor in any selected so far. */
  warnOfIdleRules(known?: readonly Table[]): void;
  /** By mask. A lane tries paths with rules of its own, so it hands these to those that warn. */
  triedPaths(): TriedPaths[];
  noteTriedPaths(byMask: readonly TriedPaths[]): void;
}

export type Exposure = "visible" | "partly masked" | "masked" | "hidden";

export type RowFilter = (operation: Operation, before: Value[] | undefined, after: Value[] | undefined) => boolean;

export interface Selection {
  /** Without hidden columns and the indexes over them; masked columns have their new type and no default. */
  readonly table: Table;
  /** From canonical text to masked text, by column name. NULL stays NULL and never reaches a mask. */
  readonly masks: ReadonlyMap<string, (value: string) => string>;
}
