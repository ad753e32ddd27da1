/** For tests that take one input by a quick way and by the ordinary one. */
import { listQuarantine } from "../../lib/delivery/quarantine.ts";
import { staleTablesOf } from "../../lib/ops/stale.ts";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { directoryObjects } from "../../lib/stores/directory-objects.ts";
import { commitTsOf, icebergLake, rowsIn } from "./iceberg-lake.ts";
import { memoryStorage, runHere } from "./job.ts";
import { seeded } from "./random.ts";
import { recordsOf, START_MS } from "./records.ts";
import { filesIn } from "./run.ts";
import { scratch } from "./scratch.ts";
import { workload } from "./workload.ts";

/** All that a run shows. An Iceberg lake's files have random names, so its tables stand for them. */
export async function deliver(records, options, settings = {}, job = {}) {
  const [lake, storage] = [scratch(), memoryStorage()];
  storage.runtime = { ...storage.runtime, nowMs: () => START_MS, log: { info() {}, warn() {} } };
  const changefeed = changefeedFromOptions("feed", `file://${lake}?${options}`, settings);
  const { outcome, state } = await runHere(records, changefeed, storage, job);
  const quarantine = await Array.fromAsync(listQuarantine(storage, "feed"));
  return {
    ...{ outcome, stop: state.stop?.code, counts: state.counts, warning: state.warning },
    files: options.includes("iceberg")
      ? await tablesIn(lake)
      : filesIn(lake, options.includes("parquet") ? "latin1" : "utf8"),
    stale: (await staleTablesOf(storage, state)).map(({ table, causes }) => `${table} ${causes.toSorted()}`),
    quarantine: quarantine.map(({ origin, reason }) => `${origin.replace(/.*, line/, "")} ${reason}`).sort(),
  };
}

async function tablesIn(folder) {
  const tables = await (await icebergLake(() => directoryObjects(folder), `file://${folder}`)).tables();
  const contentsOf = async (table) => ({
    commits: table.metadata.snapshots.map(commitTsOf),
    rows: (await rowsIn(table)).map((row) => JSON.stringify(row)).sort(),
  });
  const entries = tables.map(async (table) => [JSON.stringify(table.notes.table), await contentsOf(table)]);
  return Object.fromEntries((await Promise.all(entries)).sort(([a], [b]) => a.localeCompare(b)));
}

/** Two databases, with values that are refused, columns that are left out, lost ALTERs and resends. */
export function history(seed) {
  const random = seeded(seed);
  const [first, second] = ["shop", "more"].map(
    (database) => workload(random, { database, length: 40, keyless: true, renames: false }).history,
  );
  const entries = first.flatMap((entry, at) => [entry, ...second.slice(at, at + 1)]);
  const kept = entries.filter(({ sql }) => !/ADD/.test(sql) || random.chance(0.7));
  return recordsOf(kept, ["ticdc", "debezium", "maxwell", "canal"][seed % 4], random).flatMap((record) => {
    if (random.chance(0.01)) return record.replace(/"v":"?\d+"?/, '"v":"many"');
    if (random.chance(0.01)) return record.replace(/"u":"?\d+"?,/, "");
    return random.chance(0.03) ? [record, record] : record;
  });
}
