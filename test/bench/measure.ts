import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

export const root = join(import.meta.dirname, "../..");
export const workFolder = mkdtempSync(join(tmpdir(), "tailrace-bench-"));
process.on("exit", () => rmSync(workFolder, { recursive: true, force: true }));

/** Runs a Node program, start-up included. CPU is user and system time on all threads. `read` makes `output`. */
export async function measure(argumentsFor, read = undefined, node = process.execPath) {
  const folder = mkdtempSync(join(workFolder, "out-"));
  const args = ["-r", join(import.meta.dirname, "usage.cjs"), ...argumentsFor(folder)];
  const started = performance.now();
  const child = spawn(node, args, { stdio: ["ignore", "pipe", "pipe", "pipe"] });
  const [[code], stdout, stderr, usage] = await Promise.all([once(child, "close"), ...child.stdio.slice(1).map(text)]);
  const seconds = (performance.now() - started) / 1000;
  if (code !== 0) throw new Error(`${args.join(" ")} exited with ${code}:\n${stderr}`);
  const lastLineAt = stdout.trimEnd().lastIndexOf("\n") + 1;
  const output = await read?.(folder, stdout.slice(0, lastLineAt));
  rmSync(folder, { recursive: true });
  return { ...JSON.parse(usage), seconds, output, lastLine: stdout.slice(lastLineAt) };
}

/** `sink` is a whole URI, or the options of a file sink. */
export async function measureRun(input, rows, sink, more = [], { build = root, node, nodeFlags = [], read } = {}) {
  const uri = (folder) => (sink.includes("://") ? sink : `file://${folder}?${sink}`);
  const command = [...nodeFlags, join(build, "dist/lib/cli/main.js"), "run", input];
  const result = await measure((folder) => [...command, "--sink-uri", uri(folder), "--json", ...more], read, node);
  const { delivered } = JSON.parse(result.lastLine);
  if (delivered !== rows) throw new Error(`${delivered} of ${rows} rows were delivered.`);
  return result;
}

/** Contenders take turns, so that a busy moment hits all alike. Each one's median run is kept. */
export async function medians(contenders, by = "cpuSeconds", turns = 3) {
  const runs = contenders.map(() => []);
  for (let turn = 0; turn < turns; turn++) for (const [at, run] of contenders.entries()) runs[at].push(await run());
  return runs.map((own) => own.sort((a, b) => a[by] - b[by])[turns >> 1]);
}

export async function timed(work) {
  const [started, used] = [performance.now(), process.cpuUsage()];
  await work();
  const { user, system } = process.cpuUsage(used);
  return { seconds: (performance.now() - started) / 1000, cpuSeconds: (user + system) / 1e6 };
}

export const whole = (number) => Math.round(number).toLocaleString("en-US");
export const ratio = (number) => number.toFixed(2);

/** Prints the head of a Markdown table, and returns what prints a row. */
export function table(title, columns) {
  const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
  console.log(`\n${title}\n`);
  row(...columns);
  row(...columns.map((_, at) => (at === 0 ? "---" : "---:")));
  return row;
}
