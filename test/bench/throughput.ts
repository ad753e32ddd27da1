/** The whole of `tailrace run` against the script that it replaces. */
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { drawChart } from "./chart.ts";
import { createTable, writeInput } from "./inputs.ts";
import { FORMATS, sinkOptions, THROUGHPUT } from "./jobs.ts";
import { measure, measureRun, medians, ratio, root, table, whole, workFolder } from "./measure.ts";

const ROWS = 500_000;
const input = join(workFolder, "input.jsonl");
const script = (name) => join(import.meta.dirname, name);

export async function throughput({ chart }) {
  const row = table("Rows per CPU second", ["Job", "Bytes a record", "Baseline", "Tailrace", "Ratio", "Peak MB"]);
  const schema = join(workFolder, "schema.sql");
  writeFileSync(schema, createTable("orders"));
  const ratios = {};
  for (const [name, job] of Object.entries(THROUGHPUT)) {
    const { form = "canal-json", protocol = "csv", shareOfRows = 1, needsTypes } = job;
    const rows = ROWS * shareOfRows;
    writeInput(input, { ...job, rows });
    const [baseline, own] = await medians([
      () => measure((folder) => [script("baseline.mjs"), input, form, protocol, folder]),
      () => measureRun(input, rows, sinkOptions(job), needsTypes ? ["--schema", schema] : []),
    ]);
    ratios[name] = baseline.cpuSeconds / own.cpuSeconds;
    const speeds = [baseline, own].map(({ cpuSeconds }) => whole(rows / cpuSeconds));
    row(name, whole(statSync(input).size / rows), ...speeds, ratio(ratios[name]), whole(own.megabytes));
  }
  if (chart) writeFileSync(join(root, "docs/throughput.svg"), drawChart(ratios));
}

export async function formats() {
  writeInput(input, { rows: ROWS });
  const contenders = {
    Baseline: () => measure((folder) => [script("baseline.mjs"), input, "canal-json", "csv", folder]),
    "DuckDB, one thread": () => measure((folder) => [script("duckdb.mjs"), input, folder]),
    "Tailrace, CSV": () => measureRun(input, ROWS, "protocol=csv"),
    ...Object.fromEntries(
      Object.entries(FORMATS).map(([name, job]) => [
        `Tailrace, ${name}`,
        () => measureRun(input, ROWS, sinkOptions(job)),
      ]),
    ),
  };
  const results = await medians(Object.values(contenders));
  const row = table("The canal-json file", ["Writer", "Rows a second", "Rows a CPU second", "To baseline", "Peak MB"]);
  for (const [at, name] of Object.keys(contenders).entries()) {
    const { seconds, cpuSeconds, megabytes } = results[at];
    const speeds = [whole(ROWS / seconds), whole(ROWS / cpuSeconds)];
    row(name, ...speeds, ratio(results[0].cpuSeconds / cpuSeconds), whole(megabytes));
  }
}

export async function scale() {
  const row = table("Growth", ["Job", "CPU seconds", "Peak MB"]);
  const jobs = {
    "500,000 rows": { rows: ROWS },
    "5,000,000 rows": { rows: ROWS * 10 },
    "One transaction of 100,000 rows": { rows: 1e5, transactionRows: 1e5 },
    "One transaction of 1,000,000 rows": { rows: 1e6, transactionRows: 1e6 },
  };
  for (const [name, shape] of Object.entries(jobs)) {
    const { cpuSeconds, megabytes } = await measureRun(writeInput(input, shape), shape.rows, "protocol=csv");
    row(name, cpuSeconds.toFixed(1), whole(megabytes));
  }
}
