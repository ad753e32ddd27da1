/**
 * npm run simulate -- [--seeds 100000] [--first 1]      a failure prints its seed; --first <seed> --seeds 1 replays it
 * npm run simulate -- --safeguards [<name>...]          takes each safeguard out in turn, and expects a failure
 */
import { parseArgs } from "node:util";
import { SAFEGUARDS } from "./safeguards.ts";
import { failureWithout, takeOut } from "./take-out.ts";

const text = (fallback) => ({ type: "string", default: fallback });
const { values, positionals } = parseArgs({
  options: { seeds: text("100000"), first: text("1"), without: text(""), safeguards: { type: "boolean" } },
  allowPositionals: true,
});
const MAX_FAILURES = values.without ? 1 : 10;

async function runSeeds() {
  if (values.without) takeOut(values.without);
  const { simulate } = await import("./simulate.ts");
  let [count, failures] = [0, 0];
  for (; count < Number(values.seeds) && failures < MAX_FAILURES; count++) {
    const seed = Number(values.first) + count;
    await simulate(seed).catch((error) => {
      failures++;
      console.log(`seed ${seed}: ${values.seeds === "1" ? error.stack : String(error).split("\n")[0]}`);
    });
    if (count % 5000 === 4999) console.error(`${count + 1} seeds`);
  }
  if (!values.without) console.log(`${count} seeds, ${failures} failed`);
  if (failures > 0) process.exitCode = 1;
}

async function checkSafeguards(names) {
  for (const name of names) {
    const outcome = await failureWithout(name).catch((error) => {
      process.exitCode = 1;
      return `NOT CAUGHT. ${error.message}`;
    });
    console.log(`${name.padEnd(36)}${outcome}`);
  }
}

await (values.safeguards
  ? checkSafeguards(positionals.length > 0 ? positionals : Object.keys(SAFEGUARDS))
  : runSeeds());
