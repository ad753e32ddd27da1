import pMap from "p-map";
import { loadObject, OVERLAP } from "../../log/log.ts";
import type { LayoutName } from "../../sinks/lake/layout.ts";
import {
  described,
  HIVE_STALE_PREFIX,
  isStaleKey,
  parseStaleFile,
  type StaleFile,
} from "../../sinks/lake/stale-file.ts";
import { type Lake, layoutOf } from "./lake.ts";

type Marked = Pick<StaleFile, "database" | "table" | "marks">;

/** Warns of each stale table of the lake that is `wanted`. The warnings in `told` are left out, and new ones are added to it. */
export async function warnOfStale(
  lake: Lake,
  wanted: (file: Marked) => boolean = () => true,
  told = new Set<string>(),
): Promise<void> {
  for (const { database, table, marks } of (await marksIn(lake)).filter(wanted))
    for (const { since, reason, cure } of marks) {
      const warning = `${database}.${table} is stale since ${since}, so it may differ from its source. ${reason} ${cure}`;
      if (!told.has(warning)) lake.log.warn(warning);
      told.add(warning);
    }
}

async function marksIn(lake: Lake): Promise<Marked[]> {
  const { store, catalog } = lake;
  if (catalog) {
    const noted = await (await import("./iceberg-tables.ts")).notedTables(catalog);
    const ofRows = noted.map(({ notes }) => notes).filter(({ table, gone }) => !table.history && !gone);
    return ofRows.map(({ table, stale = [] }) => ({
      database: table.database,
      table: table.name,
      marks: stale.map(described),
    }));
  }
  const layout = (await layoutOf(lake)) as LayoutName;
  const keys: string[] = [];
  for await (const { key } of store.list(layout === "hive" ? HIVE_STALE_PREFIX : ""))
    if (isStaleKey(key, layout)) keys.push(key);
  const load = async (key: string) => parseStaleFile(key, await loadObject(store, key));
  return pMap(keys, load, { concurrency: OVERLAP });
}
