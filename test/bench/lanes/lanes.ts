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
  const row = table(`${whole(rows)} rows of one table, by the clock`, [
    "Writer",
    "Seconds",
    "With two lanes",
    "Ratio",
    "Least that two cores allow",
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
    const [one, two] = await medians(contenders, "seconds");
    const times = [one.seconds.toFixed(1), two.seconds.toFixed(1), ratio(two.seconds / one.seconds)];
    // If sharing cost nothing, and both cores were always busy with what one lane does.
    const least = ratio(one.cpuSeconds / 2 / one.seconds);
    row(name, ...times, least, two.cpuSeconds.toFixed(1), whole(two.megabytes));
  }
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
