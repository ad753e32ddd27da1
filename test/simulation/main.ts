/**
 * npm run simulate -- [--seeds 100000] [--first 1]      a failure prints its seed; --first <seed> --seeds 1 replays it
 * npm run simulate -- --safeguards                      takes each safeguard out in turn, and expects a failure
 */
import { spawnSync } from "node:child_process";
import { registerHooks } from "node:module";
import { parseArgs } from "node:util";
import { SAFEGUARDS } from "./safeguards.ts";

const text = (fallback) => ({ type: "string", default: fallback });
const { values } = parseArgs({
  options: { seeds: text("100000"), first: text("1"), without: text(""), safeguards: { type: "boolean" } },
});
const MAX_FAILURES = values.without ? 1 : 10;

function takeOut([file, before, after]) {
  registerHooks({
    load(url, context, next) {
      const loaded = next(url, context);
      if (!url.endsWith(`/lib/${file}`)) return loaded;
      if (!String(loaded.source).includes(before)) throw new Error(`${file} no longer holds: ${before}`);
      return { ...loaded, source: String(loaded.source).replace(before, () => after) };
    },
  });
}

async function runSeeds() {
  const { simulate } = await import("./simulate.ts");
  let [count, failures] = [0, 0];
  for (; count < Number(values.seeds) && failures < MAX_FAILURES; count++) {
    const seed = Number(values.first) + count;
    await simulate(seed).catch((error) => {
      failures++;
      console.log(`seed ${seed}: ${values.seeds === "1" ? error.stack : error.message.split("\n")[0]}`);
    });
    if (count % 5000 === 4999) console.error(`${count + 1} seeds`);
  }
  if (!values.without) console.log(`${count} seeds, ${failures} failed`);
  return failures === 0;
}

function isCaught(name) {
  const { stdout, stderr } = spawnSync(process.execPath, [import.meta.filename, "--without", name, "--seeds", "3000"], {
    encoding: "utf8",
  });
  const caught = stdout.startsWith("seed") && !stdout.includes("no longer holds");
  console.log(`${name.padEnd(32)}${caught ? stdout.trim() : `NOT CAUGHT ${stdout}${stderr}`}`);
  return caught;
}

if (values.without) takeOut(SAFEGUARDS[values.without]);
const passed = values.safeguards ? Object.keys(SAFEGUARDS).map(isCaught).every(Boolean) : await runSeeds();
process.exitCode = passed ? 0 : 1;
