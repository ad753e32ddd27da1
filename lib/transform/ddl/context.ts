import type { Log } from "../../base/runtime.ts";
import type { Position } from "../../model/position.ts";
import type { StaleCause } from "../../model/stale.ts";
import type { Rules } from "../../rules/rules.ts";
import type { Catalog } from "../../schema/catalog.ts";
import type { TableName } from "../../schema/table.ts";
import type { TableMap } from "../../schema/table-map.ts";

export interface DdlContext {
  readonly catalog: Catalog;
  readonly rules: Rules;
  readonly log: Log;
  /** The sink runs the statement on the same rows as the source did. */
  readonly runsDdl?: boolean | undefined;
  /** Whether the sink has missed statements on a table, or has never been given it. */
  isBehind?(table: TableName): boolean;
  /** Tables that the sink has, that the filter now leaves out, and that may come back. */
  readonly leftOut?: TableMap<TableName>;
  /** Where the statement is in a binlog, and up to where no transaction can lie between it and the next statement. */
  readonly place?: { readonly position: Position; readonly noRowBelow: Position } | undefined;
}

/** A table that a statement leaves stale. */
export interface Staleness {
  readonly table: TableName;
  readonly cause: StaleCause;
  readonly reason: string;
  /** It holds only if the producer may have sent this table's DDL without its rows. */
  readonly ifFiltered?: TableName;
}
