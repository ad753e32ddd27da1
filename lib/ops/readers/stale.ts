import pMap from "p-map";
import { loadObject, OVERLAP } from "../../log/log.ts";
import { HIVE_STALE_PREFIX, isStaleKey, parseStaleFile, type StaleFile } from "../../sinks/lake/stale-file.ts";
import { type Lake, layoutOf } from "./lake.ts";

/** Warns of each stale table of the lake that is `wanted`. */
export async function warnOfStale(lake: Lake, wanted: (file: StaleFile) => boolean = () => true): Promise<void> {
  const { store, log } = lake;
  const layout = await layoutOf(lake);
  const keys: string[] = [];
  for await (const { key } of store.list(layout === "hive" ? HIVE_STALE_PREFIX : ""))
    if (isStaleKey(key, layout)) keys.push(key);
  const load = async (key: string) => parseStaleFile(key, await loadObject(store, key));
  for (const { database, table, marks } of (await pMap(keys, load, { concurrency: OVERLAP })).filter(wanted))
    for (const { since, reason, cure } of marks)
      log.warn(`${database}.${table} is stale since ${since}, so it may differ from its source. ${reason} ${cure}`);
}
