/** What no design can save, and where the rest of a run's CPU goes. */
import { mkdirSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createTable, writeInput } from "./inputs.ts";
import { measure, measureRun, medians, ratio, table, whole, workFolder } from "./measure.ts";

const ROWS = 500_000;
const STAGES = { start: "Node alone", read: "and reading", scan: "and scanning", write: "and writing" };
/** A sample belongs to the first of these that names a function on its stack, and otherwise to delivery. */
const PARTS = {
  "Garbage collection": /^\(garbage collector\)$/,
  Ingest: /^(?:deal|hand|readInPlace|chunksOf|split|ingestBatch|logOnce|addBatch)$/,
  Idle: /^\(idle\)$/,
};
const script = (name) => join(import.meta.dirname, name);

/** Maxwell's records are the shortest, so what a run pays once weighs most there. */
export async function floor({ node }) {
  const schema = join(workFolder, "schema.sql");
  writeFileSync(schema, createTable("orders"));
  await floorOf("canal-json", [], node);
  await floorOf("maxwell", ["--schema", schema], node);
}

async function floorOf(form, flags, node) {
  const input = writeInput(join(workFolder, "input.jsonl"), { form, rows: ROWS });
  const one = writeInput(join(workFolder, "one.jsonl"), { form, rows: 1 });
  const profile = join(workFolder, "run.cpuprofile");
  const nodeFlags = ["--cpu-prof", `--cpu-prof-dir=${workFolder}`, "--cpu-prof-name=run.cpuprofile"];
  const { output } = await measureRun(input, ROWS, "protocol=csv", flags, { node, nodeFlags, read: bytesIn });
  const outputShare = String(output / statSync(input).size);

  const contenders = {
    ...Object.fromEntries(
      Object.entries(STAGES).map(([stage, name]) => [
        name,
        () => measure((folder) => [script("floor.mjs"), input, stage, outputShare, folder], undefined, node),
      ]),
    ),
    "Tailrace, on one record": () => measureRun(one, 1, "protocol=csv", flags, { node }),
    Tailrace: () => measureRun(input, ROWS, "protocol=csv", flags, { node }),
    Baseline: () => measure((folder) => [script("baseline.mjs"), input, form, "csv", folder], undefined, node),
    "DuckDB, one thread": () =>
      measure((folder) => [script("duckdb.mjs"), input, folder, "csv", form], undefined, node),
  };
  const results = await medians(Object.values(contenders));
  const row = table(`500,000 ${form} rows to CSV, in CPU seconds`, ["Work", "All", "System", "Off the main thread"]);
  for (const [at, name] of Object.keys(contenders).entries()) {
    const { cpuSeconds, systemSeconds, mainSeconds = cpuSeconds } = results[at];
    row(name, ...[cpuSeconds, systemSeconds, Math.max(cpuSeconds - mainSeconds, 0)].map(ratio));
  }

  const [startUp, main] = results.slice(-4, -2).map(({ mainSeconds, cpuSeconds }) => mainSeconds ?? cpuSeconds);
  const shares = sharesIn(JSON.parse(readFileSync(profile, "utf8")));
  const part = table("Tailrace's main thread, by the shares of a profile", ["Part", "CPU seconds"]);
  const [ingest, garbage] = [shares.Ingest * main, shares["Garbage collection"] * main];
  const seconds = { "Start-up": startUp, Ingest: ingest, Deliver: main - startUp - ingest - garbage };
  for (const [name, own] of Object.entries({ ...seconds, "Garbage collection": garbage })) part(name, ratio(own));
}

/** Where the files are many, making them is a floor of its own. */
export async function tablesFloor() {
  const [one, many] = [1, 1000].map((tables) =>
    writeInput(join(workFolder, `${tables}.jsonl`), { rows: ROWS, tables }),
  );
  const listing = join(workFolder, "listing.json");
  const { output } = await measureRun(many, ROWS, "protocol=csv", [], { read: (folder) => filesIn(keep(folder)) });
  writeFileSync(listing, JSON.stringify(output));
  const bare =
    (name, ...args) =>
    () =>
      measure((folder) => [script(name), ...args, folder], keep);
  const contenders = {
    "Node alone, reading and scanning": bare("floor.mjs", many, "scan", "0"),
    [`Node alone, publishing ${whole(output.length)} files`]: bare("floor-files.mjs", listing),
    "Tailrace, with the rows in one table": () => measureRun(one, ROWS, "protocol=csv", [], { read: keep }),
    Tailrace: () => measureRun(many, ROWS, "protocol=csv", [], { read: keep }),
    Baseline: bare("baseline.mjs", many, "canal-json", "csv"),
    "DuckDB, one thread": bare("duckdb.mjs", many),
  };
  const results = await medians(Object.values(contenders));
  const row = table("500,000 rows of 1,000 tables to CSV, in CPU seconds", ["Work", "All", "System"]);
  for (const [at, name] of Object.keys(contenders).entries())
    row(name, ratio(results[at].cpuSeconds), ratio(results[at].systemSeconds));
}

/** Puts off removing a run's output, since making files soon after thousands were removed can cost three times as much. */
function keep(folder) {
  renameSync(folder, `${folder}-kept`);
  mkdirSync(folder);
  return `${folder}-kept`;
}

function filesIn(folder) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) => statSync(join(folder, path)).isFile());
  return paths.map((path) => ({ path, size: statSync(join(folder, path)).size }));
}

function bytesIn(folder) {
  return filesIn(folder).reduce((sum, { size }) => sum + size, 0);
}

/** Of the samples in which the thread was not idle. */
function sharesIn({ nodes }) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const samples = {};
  function count({ callFrame, hitCount, children = [] }, outer) {
    const part = outer ?? Object.keys(PARTS).find((name) => PARTS[name].test(callFrame.functionName));
    samples[part ?? "Other"] = (samples[part ?? "Other"] ?? 0) + hitCount;
    for (const id of children) count(byId.get(id), part);
  }
  count(nodes[0]);
  const { Idle: _, ...busy } = samples;
  const all = Object.values(busy).reduce((sum, own) => sum + own);
  return Object.fromEntries(Object.entries(busy).map(([name, own]) => [name, own / all]));
}
