/** A table that the sink has falls behind while the filter leaves it out, so it is marked when it is let in again. */
import type { Rules } from "../rules/rules.ts";
import type { Tables } from "./tables.ts";

const FELL_BEHIND = "It was filtered out for a time, and the sink has missed whatever happened to it then.";

/** For every source, since a round of any clears the marks of what is filtered out. Says whether any table has come back. */
export function followFilter(tables: Tables, rules: Rules, isRead: boolean): boolean {
  const { catalog, following, leftOut, stale } = tables;
  const back = leftOut.values().filter((table) => rules.includes(table));
  for (const table of back) {
    leftOut.remove(table);
    // A server's table is described and loaded again, and the router marks a shard.
    const isSeenTo = isRead && (following.get(table) !== undefined || rules.isMerged(table));
    if (tables.isInSink(table) && !isSeenTo) stale.mark(table, "gap", FELL_BEHIND);
  }
  for (const table of leftOut.values())
    if (!tables.isInSink(table) && !tables.targets.parkedAt(table)) leftOut.remove(table);
  for (const table of tables.namesInSink())
    if (!rules.includes(table) && !leftOut.get(table) && !catalog.entry(table)?.table.view) leftOut.put(table);
  return back.length > 0;
}
