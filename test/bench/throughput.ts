/** The whole of `tailrace run` against the script that it replaces. */
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { drawChart } from "./chart.ts";
import { createTable, writeInput } from "./inputs.ts";
import { FORMATS, sinkOptions, THROUGHPUT } from "./jobs.ts";
import { measure, measureRun, medians, ratio, root, table, whole, workFolder } from "./measure.ts";

const ROWS = 500_000;
/** Several of these jobs lie near their targets. */
const TURNS = 5;
const input = join(workFolder, "input.jsonl");
const script = (name) => join(import.meta.dirname, name);

export async function throughput({ chart, node, size = 1 }) {
  const columns = ["Job", "Bytes a record", "Baseline", "DuckDB", "Tailrace", "To baseline", "To DuckDB", "Peak MB"];
  const row = table("Rows per CPU second", columns);
  const schema = join(workFolder, "schema.sql");
  writeFileSync(schema, createTable("orders"));
  const ratios = {};
  let written;
  for (const [name, job] of Object.entries(THROUGHPUT)) {
    const { protocol = "csv", options: _, shareOfRows = 1, needsTypes, ...shape } = job;
    const { form = "canal-json" } = shape;
    const rows = Math.round(ROWS * shareOfRows * size);
    if (!isDeepStrictEqual(shape, written)) writeInput(input, { ...shape, rows });
    written = shape;
    const results = await medians(
      [
        () => measure((folder) => [script("baseline.mjs"), input, form, protocol, folder], undefined, node),
        () => measure((folder) => [script("duckdb.mjs"), input, folder, protocol, form], undefined, node),
        () => measureRun(input, rows, sinkOptions(job), needsTypes ? ["--schema", schema] : [], { node }),
      ],
      "cpuSeconds",
      TURNS,
    );
    const [baseline, duckdb, own] = results.map(({ cpuSeconds }) => rows / cpuSeconds);
    ratios[name] = own / baseline;
    const figures = [statSync(input).size / rows, baseline, duckdb, own].map(whole);
    row(name, ...figures, ratio(own / baseline), ratio(own / duckdb), whole(results[2].megabytes));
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
  const row = table("Growth, in CPU seconds", ["Job", "Baseline", "DuckDB", "Tailrace", "To baseline", "Peak MB"]);
  const jobs = {
    "500,000 rows": { rows: ROWS },
    "5,000,000 rows": { rows: ROWS * 10 },
    "One transaction of 100,000 rows": { rows: 1e5, transactionRows: 1e5 },
    "One transaction of 1,000,000 rows": { rows: 1e6, transactionRows: 1e6 },
  };
  for (const [name, shape] of Object.entries(jobs)) {
    const { cpuSeconds, megabytes } = await measureRun(writeInput(input, shape), shape.rows, "protocol=csv");
    const baseline = await measure((folder) => [script("baseline.mjs"), input, "canal-json", "csv", folder]);
    const duckdb = await measure((folder) => [script("duckdb.mjs"), input, folder]);
    const seconds = [baseline.cpuSeconds, duckdb.cpuSeconds, cpuSeconds].map((own) => own.toFixed(1));
    row(name, ...seconds, ratio(baseline.cpuSeconds / cpuSeconds), whole(megabytes));
  }
}
