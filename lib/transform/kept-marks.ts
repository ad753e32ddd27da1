import { DEFAULT_SOURCE_NAME } from "../model/channel.ts";
import type { StaleMark } from "../model/stale.ts";
import { keepShared } from "./shared-tables.ts";
import type { Tables } from "./tables.ts";

const KEPT = "It was stale before the point from which the changefeed started afresh.";

/** Takes over those of its source's marks that were made before a replay. */
export function keepMarks(tables: Tables, marks: readonly Omit<StaleMark, "reason">[] = []): void {
  for (const { table, source = DEFAULT_SOURCE_NAME, cause, sinceMs } of marks) {
    if (source !== tables.targets.from) continue;
    // What was in quarantine then cannot be counted out again.
    Object.assign(tables.stale.mark(table, cause, KEPT), { sinceMs, discarded: true });
    if (cause === "shared") keepShared(tables, table);
  }
}
