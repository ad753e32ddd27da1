/** What lanes gain in `run` on this machine, and what the one process that orders would allow on a larger one. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { localStorage } from "../../../lib/cli/local-state.ts";
import { ingestion } from "../../../lib/cli/run/intake.ts";
import { Journal } from "../../../lib/cli/run/journal.ts";
import { DEFAULT_SOURCE } from "../../../lib/setup/load.ts";
import { writeInput } from "../inputs.ts";
import { measure, measureRun, medians, ratio, table, whole, workFolder } from "../measure.ts";

const ROWS = 2_000_000;
const SINKS = {
  CSV: "protocol=csv",
  "CSV with gzip": "protocol=csv&compression=gzip",
  Parquet: "protocol=parquet",
  Iceberg: "protocol=iceberg",
};
const input = join(workFolder, "input.jsonl");
const script = (name) => join(import.meta.dirname, name);

export async function lanes({ size = 1 }) {
  const rows = ROWS * size;
  writeInput(input, { rows });
  const half = writeInput(join(workFolder, "half.jsonl"), { rows: rows / 2 });
  const row = table(`${whole(rows)} rows of one table, by the clock`, [
    "Writer",
    "Seconds",
    "With two lanes",
    "Ratio",
    "Two runs on halves",
    "CPU seconds with two",
    "Peak MB with two",
  ]);
  const others = {
    "Baseline, to CSV": (folder) => [script("../baseline.mjs"), input, "canal-json", "csv", folder],
    "DuckDB, one thread, to CSV": (folder) => [script("../duckdb.mjs"), input, folder],
  };
  for (const [name, command] of Object.entries(others))
    row(name, (await measure(command)).seconds.toFixed(1), "", "", "", "", "");
  for (const [name, sink] of Object.entries(SINKS)) {
    const contenders = ["1", "2"].map((count) => () => measureRun(input, rows, sink, ["--lanes", count]));
    const [one, two, apart] = await medians([...contenders, () => sideBySide(half, rows / 2, sink)], "seconds");
    const ratios = [two, apart].map(({ seconds }) => ratio(seconds / one.seconds));
    row(
      name,
      one.seconds.toFixed(1),
      two.seconds.toFixed(1),
      ...ratios,
      two.cpuSeconds.toFixed(1),
      whole(two.megabytes),
    );
  }
}

/** The floor for two lanes: two processes that share nothing, keep no common order and never wait for each other. */
async function sideBySide(path, rows, sink) {
  // Removing the first one's lake would hold up the second's clock.
  const ends = [Promise.withResolvers(), Promise.withResolvers()];
  const bothEnded = Promise.all(ends.map(({ promise }) => promise));
  const runs = ends.map(({ resolve }) => measureRun(path, rows, sink, [], { read: () => resolve() ?? bothEnded }));
  return { seconds: Math.max(...(await Promise.all(runs)).map(({ seconds }) => seconds)) };
}

export async function coordinator({ size = 1 }) {
  const rows = ROWS * size * 0.75;
  const row = table("Rows a CPU second of `deliver` alone", ["Job", "One lane", "Four lanes, in other processes"]);
  const inputs = {
    "one table": { sinks: ["CSV", "Parquet", "Iceberg"] },
    "1,000 tables": { tables: 1000, sinks: ["CSV"] },
  };
  for (const [name, { sinks, ...shape }] of Object.entries(inputs)) {
    const state = join(workFolder, "state");
    await fillLog(state, writeInput(input, { rows, ...shape }));
    for (const sink of sinks) {
      const speeds = [];
      for (const count of ["1", "4"]) {
        const { lastLine } = await measure((lake) => [
          script("coordinator.ts"),
          state,
          `file://${lake}?${SINKS[sink]}`,
          count,
        ]);
        const { delivered, measured, cpuSeconds } = JSON.parse(lastLine);
        if (delivered !== rows) throw new Error(`${delivered} of ${rows} rows were delivered.`);
        speeds.push(whole(measured / cpuSeconds));
      }
      row(`${sink}, ${name}`, ...speeds);
    }
    rmSync(state, { recursive: true });
  }
}

async function fillLog(folder, path) {
  const storage = localStorage(folder, { durable: false });
  const journal = await Journal.open(storage, { shards: 1, batchSize: 10_000, durable: false, onRead() {} });
  await Array.fromAsync(
    journal.deal(
      path,
      ingestion({ storage, source: DEFAULT_SOURCE }, () => {}),
    ),
  );
}
