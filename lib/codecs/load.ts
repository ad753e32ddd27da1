import type { LoadEvent } from "../schema/events.ts";

/** A load's boundary, as both JSON protocols write it. */
export function loadJson({ phase, table, beginTs, first }: LoadEvent): string {
  const head = JSON.stringify({ phase, database: table.database, table: table.name, first });
  return `${head.slice(0, -1)},"beginTs":${beginTs}}`;
}
