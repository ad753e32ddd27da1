/** Lanes in this process, which take shares of any size, and what a lake holds whatever its files are called. */
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { deserialize } from "node:v8";
import { gunzipSync } from "node:zlib";
import { parquetReadObjects } from "hyparquet";
import { sinkEnvironment } from "../../lib/cli/runtime.ts";
import { answerRequest } from "../../lib/delivery/lanes/lane.ts";
import { compileRules } from "../../lib/rules/compile.ts";
import { openSink } from "../../lib/sinks/open.ts";
import { objectStoreOpener } from "../../lib/stores/open.ts";
import { icebergLake, rowsIn } from "./iceberg-lake.ts";

/** In place of `run`'s threads. `around` stands between each request and its lane. */
export async function lanesHere(count, storage, changefeed, { around = (answer) => answer(), readVariable } = {}) {
  const environment = sinkEnvironment(changefeed.id, storage.runtime);
  const rules = await compileRules(changefeed.rules, { log: { warn() {} }, readVariable });
  const site = { storage, changefeed, rules, sink: await openSink(changefeed, environment) };
  const tasks = [];
  const ask = (request) => {
    const { task } = deserialize(request);
    tasks.push(task);
    return around(() => answerRequest(site, request), task);
  };
  // Chunks are read ahead, so each needs a copy. Parsing it is left to the asker.
  const parse = (_source, batch) => ({
    batch: { ...structuredClone(batch), bytes: Buffer.from(batch.bytes) },
    release() {},
  });
  return { count, minShareBytes: 1, tasks, ask, parse };
}

export const pathsIn = (folder) =>
  readdirSync(folder, { recursive: true }).filter((path) => statSync(join(folder, path)).isFile());

export const isData = (path) => /\/(CDC\d+|\d+-\d+)\.(csv|json|parquet)(\.gz)?$/.test(path);

/** Each folder's rows in the order of its files, whether its index names the last of them, and every other file. */
export async function filesLake(folder) {
  const contents = {};
  let lastData;
  for (const path of pathsIn(folder).sort((a, b) => a.localeCompare(b, "en", { numeric: true }))) {
    const bytes = readFileSync(join(folder, path));
    if (isData(path)) lastData = basename(path);
    if (isData(path)) contents[dirname(path)] = (contents[dirname(path)] ?? []).concat(await rowsOf(path, bytes));
    else if (path.includes("stale"))
      contents[path] = JSON.parse(bytes)
        .marks.map(({ cause }) => cause)
        .sort();
    else if (path.endsWith(".index")) contents[path] = bytes.toString() === `${lastData}\n`;
    else contents[path] = bytes.toString();
  }
  return contents;
}

async function rowsOf(path, bytes) {
  if (path.endsWith(".parquet")) return parquetReadObjects({ file: new Uint8Array(bytes).buffer });
  const lines = String(path.endsWith(".gz") ? gunzipSync(bytes) : bytes).split(/(?<=\n)/);
  return lines.filter((line) => !/^(ticdc-meta\$|_op,)/.test(line));
}

/** Each table's rows, history tables too. */
export async function icebergTables(folder) {
  const { catalog } = await icebergLake(objectStoreOpener(), `file://${folder}`);
  const contents = {};
  for (const name of await catalog.list()) {
    const table = await catalog.load(name);
    const rows = (await rowsIn(table)).map((row) => JSON.stringify(row)).sort();
    contents[`${name.namespace}.${name.name}`] = rows;
  }
  return contents;
}
