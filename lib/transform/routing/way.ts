import type { Row } from "../../model/row.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import { shardRows, shardSteps } from "./shard-rows.ts";

/** How the rows of one source version reach the sink. */
export interface Way {
  readonly table: TableVersion;
  /** Set where `table` is merged. */
  readonly shard?: string | undefined;
  readonly convert?: ((row: Row) => Row) | undefined;
  /** Set where `convert` only moves cells: the source of each after the shard's name, or -1 for NULL. */
  readonly shardCells?: readonly number[] | undefined;
}

export function wayTo({ table, shard }: Pick<Way, "table" | "shard">, from: TableVersion): Way {
  if (shard === undefined) return { table, shard, convert: undefined, shardCells: undefined };
  const steps = shardSteps(from.columns, table.columns);
  const shardCells = steps.some(({ respell }) => respell) ? undefined : steps.map(({ from }) => from);
  return { table, shard, convert: shardRows(shard, steps), shardCells };
}

export function onWay(event: RowEvent, { table, convert }: Way): RowEvent {
  if (table === event.table) return event;
  const { kind, transaction, partial, split } = event;
  const before = convert && event.before ? convert(event.before) : event.before;
  const after = convert && event.after ? convert(event.after) : event.after;
  return { kind, table, transaction, before, after, partial, split };
}
