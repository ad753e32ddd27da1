import { parseArgs } from "node:util";
import { SAFEGUARDS } from "./safeguards.ts";
import { failureWithout, takeOut } from "./take-out.ts";

const USAGE = `Usage: npm run simulate -- [options]

  --seeds <n>               How many seeds to run (100000)
  --first <seed>            The first of them (1). A failure prints its seed; --first <seed> --seeds 1 replays it.
  --safeguards [<name>...]  Takes each safeguard out in turn, and expects a failure
  --without <name>          Runs the seeds without that safeguard, up to the first failure
  -h, --help                Prints this`;

const text = (fallback) => ({ type: "string", default: fallback });
const { values, positionals } = parseArgs({
  options: {
    seeds: text("100000"),
    first: text("1"),
    without: text(""),
    safeguards: { type: "boolean" },
    help: { type: "boolean", short: "h" },
  },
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

if (values.help) console.log(USAGE);
else if (values.safeguards) await checkSafeguards(positionals.length > 0 ? positionals : Object.keys(SAFEGUARDS));
else await runSeeds();
