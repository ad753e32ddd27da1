/** `run` reads on while a sink works, and that must change nothing but the time. */
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Pacer } from "../../lib/cli/run/pacer.ts";
import { canalRow, START_MS } from "../support/records.ts";
import { run, runArguments } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";

const entry = join(import.meta.dirname, "../../dist/lib/cli/main.js");
const STDOUT = "stdout://?protocol=canal-json";
const SMALL_ROUNDS = 'max-round-bytes = 20000\n[source]\nsettle = "10ms"\n';
const insert = (id, v = "x") => canalRow({ after: { id, v }, ms: START_MS + id });
const idsIn = (output) => output.match(/(?<="data":\[\{"id":")\d+/g).map(Number);

test("a slow sink gets the same rows in the same order as a fast one, late ones too", async () => {
  const records = Array.from({ length: 3000 }, (_, at) =>
    insert(at % 37 === 0 ? Math.max(at - 250, 0) * 2 + 1 : at * 2),
  );
  async function deliver(pauseMs) {
    const args = runArguments(records, {
      folder: scratch(),
      sink: STDOUT,
      config: SMALL_ROUNDS,
      args: ["--batch-size", "50"],
    });
    let output = "";
    for await (const chunk of spawn(process.execPath, [entry, ...args]).stdout) {
      output += chunk;
      await sleep(pauseMs);
    }
    return { ids: idsIn(output), counts: JSON.parse(output.trimEnd().split("\n").at(-1)) };
  }
  const fast = await deliver(0);
  expect(fast.counts.late).toBeGreaterThan(10);
  expect(await deliver(60)).toEqual(fast);
});

test("a stop ends a run whose standard input stays open", async () => {
  const sink = `${STDOUT}&max-message-bytes=400`;
  const args = runArguments("-", { folder: scratch(), sink, config: SMALL_ROUNDS, args: ["--batch-size", "50"] });
  const child = spawn(process.execPath, [entry, ...args]);
  child.stdin.write(Array.from({ length: 60 }, (_, id) => `${insert(id, "x".repeat(500))}\n`).join(""));
  child.stdin.write(Array.from({ length: 200 }, (_, id) => `${insert(60 + id, "x".repeat(500))}\n`).join(""));
  child.stdin.on("error", () => {});
  const [[code], stderr] = await Promise.all([once(child, "exit"), text(child.stderr)]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("message-too-large")]);
});

test("so does a round that cannot be published, if no input follows it", async () => {
  const config = SMALL_ROUNDS.replace("10ms", "1ms");
  const args = runArguments("-", { folder: scratch(), sink: STDOUT, config, args: ["--batch-size", "50"] });
  const child = spawn(process.execPath, [entry, ...args]);
  child.stdout.destroy();
  child.stdin.on("error", () => {});
  child.stdin.write(Array.from({ length: 300 }, (_, id) => `${insert(id)}\n`).join(""));
  const [[code], stderr] = await Promise.all([once(child, "exit"), text(child.stderr)]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("closed before all was written")]);
});

test("a file that takes only part of the last messages stops the run, and the next sends them", () => {
  const [folder, records] = [scratch(), Array.from({ length: 10 }, (_, id) => insert(id))];
  const args = runArguments(records, { folder, sink: STDOUT, args: ["--state", join(folder, "state")] });
  const command = [process.execPath, entry, ...args.filter((arg) => arg !== "--json")];
  // The limit is on every file, so this one starts just below it.
  const script = 'truncate -s 1023K out; ulimit -f 1024; exec "$@" >> out';
  const { status, stderr } = spawnSync("bash", ["-c", script, "bash", ...command], { cwd: folder, encoding: "utf8" });
  expect([status, stderr]).toEqual([1, expect.stringContaining("cannot be written (EFBIG)")]);
  expect(idsIn(readFileSync(join(folder, "out"), "utf8")).length).toBeLessThan(10);
  expect(idsIn(String(execFileSync(command[0], command.slice(1), { stdio: "pipe" })))).toEqual([...records.keys()]);
});

test("a query whose rows do not all fit in its file fails", async () => {
  const { lake } = await run([insert(1)], { options: "protocol=parquet&layout=hive" });
  const command = [process.execPath, entry, "query", "SELECT * FROM range(1000)", "--lake", lake, "--json"];
  const script = 'truncate -s 1023K out; ulimit -f 1024; exec "$@" >> out';
  const { status, stderr } = spawnSync("bash", ["-c", script, "bash", ...command], {
    cwd: scratch(),
    encoding: "utf8",
  });
  expect([status, stderr]).toEqual([1, expect.stringContaining("cannot be written (EFBIG)")]);
});

test("a backlog is delivered in full rounds, without being offered again", async () => {
  const calls = [];
  const pacer = new Pacer({
    maxRoundBytes: 100,
    completeMs: () => 0,
    endsRun: () => false,
    async deliver(_, holdsFullRound) {
      let rounds = 0;
      for (; holdsFullRound(); rounds++) pacer.committed(0);
      calls.push(rounds);
      await sleep(20);
    },
  });
  for (const bytes of [99, 1, 150, 150, 50]) {
    pacer.logged(bytes);
    await pacer.offer(8);
    await sleep(0);
  }
  await expect.poll(() => calls).toEqual([1, 3]);
});
