/** The differences that a changefeed's event filters explain: a change that they dropped would have left just those. */
import type { Value } from "../../model/row.ts";
import type { Rules } from "../../rules/rules.ts";
import type { Column, Table } from "../../schema/table.ts";
import type { Copy } from "./source-rows.ts";

/** Filters can read hidden and masked columns, so what they make of a source's row is noted as it is copied. */
export const DROPPED: Column = { name: "tailrace$dropped", type: { name: "char", length: 6 }, nullable: false };

/** A row's values by column name, in canonical text. */
export type Named = Readonly<Record<string, Value>>;

export interface Leeway extends NonNullable<Copy["extra"]> {
  /** The two rows have one key. Either may be missing. */
  explains(source: Named | undefined, sink: Named | undefined): boolean;
}

/** `undefined` where no filter applies to the table's rows. */
export function leewayOf(table: Table, rules: Rules): Leeway | undefined {
  const operations = ["insert", "update", "delete"] as const;
  const [noInserts, noUpdates, noDeletes] = operations.map((operation) => rules.ignoresRows(table, operation));
  const filter = rules.rowFilter(table);
  if (!filter && !noInserts && !noUpdates && !noDeletes) return undefined;
  const drops = filter ?? (() => false);
  const cellsOf = (row: Named) => table.columns.map(({ name }) => row[name]);

  return {
    column: DROPPED,
    valueOf: (row) =>
      drops("update", undefined, row) ? "update" : noInserts || drops("insert", undefined, row) ? "insert" : "none",
    explains(source, sink) {
      const dropped = source?.[DROPPED.name];
      const [old, current] = [sink && cellsOf(sink), source && cellsOf(source)];
      const mayBeUnwritten = dropped !== "none";
      const mayBeDeleted = noDeletes || drops("delete", old, undefined);
      if (!old) return mayBeUnwritten;
      if (!current) return mayBeDeleted || drops("update", old, undefined);
      return noUpdates || dropped === "update" || drops("update", old, current) || (mayBeDeleted && mayBeUnwritten);
    },
  };
}
