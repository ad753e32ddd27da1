/** `npm run bench [-- <part>... --chart]` prints the tables of docs/performance.md and docs/cost.md. */
import "../support/offline.ts";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { brokers } from "./brokers.ts";
import { bundles } from "./bundles.ts";
import { keyChanges, mysql } from "./mysql.ts";
import { cost, slowStores, state } from "./requests.ts";
import { formats, scale, throughput } from "./throughput.ts";

const PARTS = {
  throughput,
  formats,
  scale,
  "slow-stores": slowStores,
  state,
  cost,
  bundles,
  mysql,
  "key-changes": keyChanges,
  brokers,
};
const { values, positionals } = parseArgs({ options: { chart: { type: "boolean" } }, allowPositionals: true });
const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) {
  console.error(`There is no part "${unknown}". There are: ${Object.keys(PARTS).join(", ")}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}`);
for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) await PARTS[name](values);
