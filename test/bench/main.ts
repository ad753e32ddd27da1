/**
 * `npm run bench [-- <part>... --chart --small --size <share> --node <program>]` prints the measured tables of docs/.
 * `--small` shrinks Iceberg's, and `--size` capture's, throughput's and the lanes'.
 * `--node` is another Node, such as version 20, to run the contenders of parts `throughput` and `floor`.
 */
import "../support/offline.ts";
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { brokers } from "./brokers.ts";
import { bundles } from "./bundles.ts";
import { capture } from "./capture/capture.ts";
import { databaseCost } from "./database-cost.ts";
import { floor, tablesFloor } from "./floor.ts";
import { churn } from "./iceberg/running.ts";
import { firstLoad, updates } from "./iceberg/speed.ts";
import { coordinator, lanes } from "./lanes/lanes.ts";
import { keyChanges, mysql } from "./mysql.ts";
import { parquet } from "./parquet.ts";
import { cost, slowStores, state } from "./requests.ts";
import { shards } from "./shards.ts";
import { formats, scale, throughput } from "./throughput.ts";

const ICEBERG = {
  "iceberg-load": firstLoad,
  "iceberg-updates": updates,
  "iceberg-churn": churn,
  "database-cost": databaseCost,
};
const PARTS = {
  throughput,
  floor,
  "tables-floor": tablesFloor,
  formats,
  parquet,
  lanes,
  coordinator,
  scale,
  shards,
  "slow-stores": slowStores,
  state,
  cost,
  bundles,
  mysql,
  "key-changes": keyChanges,
  brokers,
  capture,
  ...ICEBERG,
};
const flag = { type: "boolean" };
const { values, positionals: given } = parseArgs({
  options: { chart: flag, small: flag, size: { type: "string" }, node: { type: "string" } },
  allowPositionals: true,
});
const positionals = given.flatMap((name) => (name === "iceberg" ? Object.keys(ICEBERG) : name));
const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) {
  console.error(`There is no part "${unknown}". There are: ${Object.keys(PARTS).join(", ")}.`);
  process.exit(2);
}

const version = execFileSync(values.node ?? process.execPath, ["--version"], { encoding: "utf8" }).trim();
console.log(`Node ${version}, ${cpus().length} × ${cpus()[0].model}`);
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) await PARTS[name](values);
