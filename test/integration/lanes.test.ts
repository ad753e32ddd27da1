import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { listQuarantine } from "../../lib/delivery/quarantine.ts";
import { Overtaken } from "../../lib/delivery/state.ts";
import { fileIO, MissingFile } from "../../lib/iceberg/file-io.ts";
import { removeFlushedRounds } from "../../lib/ops/erase/rounds.ts";
import { staleTablesOf } from "../../lib/ops/stale.ts";
import { changefeedFromOptions, DEFAULT_SOURCE } from "../../lib/setup/load.ts";
import { compactionShare } from "../../lib/sinks/iceberg/publish/compaction-share.ts";
import { objectStoreOpener } from "../../lib/stores/open.ts";
import { memoryStorage, runHere } from "../support/job.ts";
import { filesLake, icebergTables, isData, lanesHere, pathsIn } from "../support/lanes.ts";
import { seeded, seeds } from "../support/random.ts";
import { canalDdl, canalRow, debeziumDdl, debeziumRow, recordsOf, START_MS } from "../support/records.ts";
import { brief, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";
import { workload } from "../support/workload.ts";

const SEEDS = Number(process.env.TAILRACE_SEEDS ?? 5);
const CSV = "protocol=csv&include-commit-ts=true";
const ICEBERG = "protocol=iceberg&history=true";
const SINKS = [
  `${CSV}&output-field-header=true&compression=gzip`,
  "protocol=canal-json&enable-tidb-extension=true&file-size=1024",
  "protocol=debezium",
  "protocol=csv&layout=hive",
  "protocol=canal-json&layout=hive",
  "protocol=parquet&layout=hive",
  ICEBERG,
];
const SETTINGS = [
  {},
  { sink: { "column-selectors": [{ matcher: ["*.*"], columns: ["*", "!note"] }] } },
  {
    filter: {
      rules: ["*.*", "!*.b"],
      "event-filters": [{ matcher: ["*.*"], "ignore-insert-value-expr": "v % 3 = 0" }],
    },
    sink: { "column-masks": [{ matcher: ["*.*"], columns: ["secret"], method: "redact" }] },
  },
  { sink: { dispatchers: [{ matcher: ["*.*"], "target-schema": "all", "target-table": "{table}", merge: true }] } },
  { "safe-mode": true, sink: { dispatchers: [{ matcher: ["shop.*"], "target-schema": "copy" }] } },
];

/** Gives all that a user can tell apart, and the lanes. */
async function deliver(
  records,
  options,
  { count = 1, settings = {}, storage = memoryStorage(), job, ...laneOptions } = {},
) {
  const lake = scratch();
  const changefeed = changefeedFromOptions("feed", `file://${lake}?${options}`, settings);
  const warnings = [];
  storage.runtime = {
    ...storage.runtime,
    nowMs: () => START_MS,
    log: { info() {}, warn: (text) => warnings.push(text) },
  };
  const threads = count > 1 ? await lanesHere(count, storage, changefeed, laneOptions) : undefined;
  const { outcome, state } = await runHere(records, changefeed, storage, { threads, ...job });
  const quarantine = await Array.fromAsync(listQuarantine(storage, "feed"));
  const result = {
    outcome,
    stop: state.stop?.code,
    counts: state.counts,
    warning: state.warning,
    stale: (await staleTablesOf(storage, state)).map(({ table, causes }) => `${table} ${causes.toSorted()}`).sort(),
    quarantine: quarantine.map(({ origin, reason }) => `${origin.replace(/.*, line/, "")} ${reason}`).sort(),
    lake: await (options.includes("iceberg") ? icebergTables : filesLake)(lake),
  };
  return { result, lake, storage, warnings, tasks: threads?.tasks };
}

/** Two databases, with values that are refused, lost ALTERs and resends. */
function history(seed) {
  const random = seeded(seed);
  const producer = ["ticdc", "debezium", "maxwell", "canal"][seed % 4];
  const [first, second] = ["shop", "more"].map(
    (database) => workload(random, { database, length: 25, keyless: true, renames: false }).history,
  );
  const entries = first.flatMap((entry, at) => [entry, ...second.slice(at, at + 1)]);
  const kept = entries.filter(({ sql }) => !/ADD/.test(sql) || random.chance(0.7));
  return recordsOf(kept, producer, random).flatMap((record) => {
    if (random.chance(0.02)) return record.replace(/"v":"?\d+"?/, '"v":"many"');
    if (random.chance(0.02)) return record.replace(/"u":"?\d+"?,/, "");
    return random.chance(0.03) ? [record, record] : record;
  });
}

const inserts = (count, tableOf = () => "t", note = "x") =>
  Array.from({ length: count }, (_, id) =>
    canalRow({ table: tableOf(id), after: { id, note }, ms: START_MS + id, types: { id: "int", note: "text" } }),
  );
const dataFiles = ({ lake }) => pathsIn(lake).filter(isData);

test.each(SINKS)(
  "any number of lanes gives the same rows, order, counts, marks and quarantine: %s",
  async (options) => {
    const kinds = new Set();
    for (const seed of seeds(SEEDS, SINKS.indexOf(options) * SEEDS)) {
      const settings = { ...SETTINGS[seed % 5], ...(seed % 3 === 0 && { "max-round-bytes": 9000 }) };
      if (!/hive|iceberg/.test(options) && seed % 5 === 3) settings.sink = { "output-raw-change-event": true };
      const one = await deliver(history(seed), options, { settings });
      const many = await deliver(history(seed), options, { settings, count: 2 + (seed % 3) });
      expect(many.result, `seed ${seed}`).toEqual(one.result);
      expect(many.warnings, `seed ${seed}`).toEqual(one.warnings);
      for (const { kind } of many.tasks) kinds.add(kind);
    }
    expect([...kinds].sort()).toEqual(["encode", "publish"]);
  },
);

test.each([
  ["an earlier load is cleared by the next", 0, []],
  ["the last load stays", 1, ["shop.t quarantine"]],
])("the mark for a row that a lane has refused in %s", async (_, badLoad, stale) => {
  const load = (at) =>
    ["first", true, "last"].map((snapshot, id) => {
      const after = { id, v: at === badLoad && id === 1 ? "many" : id };
      return debeziumRow({ after, snapshot, pos: 100 + at, ms: START_MS + at * 200_000 });
    });
  const records = [debeziumDdl("CREATE TABLE t (id int PRIMARY KEY, v int)", { pos: 10 }), ...load(0), ...load(1)];
  const [one, two] = await Promise.all([1, 2].map((count) => deliver(records, ICEBERG, { count })));
  expect(two.result.stale).toEqual(stale);
  expect(two.result).toEqual(one.result);
});

test("a mask's JSON path is warned of just if it has selected nothing in any lane", async () => {
  const documentOf = (id) => JSON.stringify(id === 300 ? { phone: "1" } : { email: "a@b" });
  const types = { id: "int", p: "json" };
  const records = Array.from({ length: 400 }, (_, id) =>
    canalRow({ after: { id, p: documentOf(id) }, ms: START_MS + id, types }),
  );
  const mask = { matcher: ["*.*"], columns: ["p.$.Email", "p.$.phone"], method: "redact" };
  const { warnings } = await deliver(records, CSV, { count: 4, settings: { sink: { "column-masks": [mask] } } });
  expect(warnings).toEqual(['The mask rule "p.$.Email" has matched no JSON value so far. Letter case counts.']);
});

describe("handing out", () => {
  test("one hot table is cut into equal ranges, and so are the keys of an Iceberg table", async () => {
    const files = await deliver(inserts(400), CSV, { count: 4 });
    const lines = dataFiles(files).map((path) => readFileSync(join(files.lake, path), "utf8").split("\n").length - 1);
    expect(lines).toEqual(Array(4).fill(expect.closeTo(100, -1)));
    const iceberg = await deliver(inserts(400), "protocol=iceberg", { count: 4 });
    expect(iceberg.tasks.filter(({ kind }) => kind === "publish")).toHaveLength(4);
    expect(iceberg.result.lake["shop.t"]).toHaveLength(400);
  });

  test("many tables are handed out whole, so that lanes add hardly any files", async () => {
    const delivered = await deliver(
      inserts(1000, (id) => `t${id % 100}`),
      CSV,
      { count: 8 },
    );
    expect(delivered.tasks.filter(({ kind }) => kind === "encode")).toHaveLength(8);
    expect(dataFiles(delivered).length).toBeLessThan(100 + 8);
  });

  test("the lanes write the indexes of small tables, and leave that of a table whose files they share", async () => {
    const records = inserts(1000, (id) => (id % 10 === 0 ? `t${id % 100}` : "hot"), "x".repeat(20_000));
    const { tasks, result } = await deliver(records, CSV, { count: 8 });
    const queues = tasks.flatMap(({ job }) => job?.queues ?? []);
    const listed = queues.flatMap(({ index }) => index?.split("/")[1] ?? []);
    expect(listed.toSorted()).toEqual(Array.from({ length: 10 }, (_, at) => `t${at * 10}`));
    const indexes = Object.entries(result.lake).filter(([path]) => path.endsWith(".index"));
    expect(indexes.map(([, namesLastFile]) => namesLastFile)).toEqual(Array(11).fill(true));
  });

  test("a bad record stops the changefeed from a lane too, and names its line", async () => {
    const records = inserts(50).with(40, inserts(50)[40].replace('"id":"40"', '"id":"forty"'));
    const { result, storage } = await deliver(records, CSV, { count: 2, settings: { "on-bad-record": "stop" } });
    expect([result.stop, result.lake]).toEqual(["bad-record", {}]);
    expect(JSON.stringify(await storage.items.query("changefeeds"))).toContain("line 41");
  });
});

describe("Iceberg's shares of keys", () => {
  const types = { id: "int", day: "date", note: "text" };
  const change = (ms, before, after) => canalRow({ before, after, types, ms: START_MS + ms });
  const row = (id) => ({ id, day: id === 70 ? "0000-00-00" : `2026-01-0${1 + (id % 3)}`, note: "kept" });
  const filling = seeds(80).map((id) => change(id, undefined, row(id)));
  const both = async (records, settings) =>
    Promise.all([1, 3].map((count) => deliver(records, "protocol=iceberg", { settings, count })));

  test("are partitioned, take a value that does not fit, and remove rows of earlier rounds", async () => {
    const removals = seeds(40).map((id) => change(100 + id, row(id * 2 - 1), undefined));
    const settings = { "max-round-bytes": 8000, partitions: [{ matcher: ["*.*"], by: ["day", "bucket(2, id)"] }] };
    const [one, many] = await both([...filling, ...removals], settings);
    expect([many.result, many.warnings]).toEqual([one.result, []]);
    expect(many.result.lake["shop.t"]).toHaveLength(40);
    expect(many.result.lake["shop.t"].filter((line) => line.includes("0000-00-00"))).toHaveLength(1);
  });

  test("give way where a partial update moves a row from one to another", async () => {
    const [one, many] = await both([...filling, change(100, { id: 1 }, { id: 99 })], {});
    expect(many.result).toEqual(one.result);
    expect(many.result.lake["shop.t"].map((line) => JSON.parse(line))).toContainEqual({
      ...row(1),
      id: "99",
      _unfit: null,
    });
    expect(pathsIn(many.lake).filter((path) => path.endsWith(".parquet"))).toHaveLength(1);
  });
});

describe("compaction on a lane", () => {
  const types = { id: "int", note: "text" };
  const records = seeds(400).map((_, at) => {
    const row = { id: at % 300, note: "x" };
    const images = at < 300 ? { after: row } : { before: row, after: { ...row, note: "lost" } };
    return canalRow({ ...images, types, ms: START_MS + at });
  });
  const settings = { "max-round-bytes": 5000, partitions: [{ matcher: ["*.*"], by: ["bucket(2, id)"] }] };
  // Each round then releases rows, and makes files.
  const job = { source: { ...DEFAULT_SOURCE, settleMs: 0 }, batchSize: 20 };
  const forCompaction = (around) => (answer, task) => (task.job?.merged ? around(answer) : answer());
  const deliverWith = (around) =>
    deliver(records, "protocol=iceberg", { settings, job, count: 2, around: forCompaction(around) });

  test.each([
    ["answers", (answer) => answer(), 0],
    ["does it twice", (answer) => answer().then(answer), 0],
    ["dies after its work", (answer) => answer().then(() => Promise.reject(new Error("gone"))), 1],
  ])("keeps the rows if the lane %s", async (_, around, warnings) => {
    const many = await deliverWith(around);
    expect(many.tasks.some(({ job }) => job?.merged)).toBe(true);
    expect(many.result).toEqual((await deliver(records, "protocol=iceberg", { settings, job })).result);
    expect(many.result.lake["shop.t"].filter((row) => row.includes("lost"))).toHaveLength(100);
    expect(many.warnings).toHaveLength(warnings);
  });

  test("leaves no file behind if the lane wakes up after the round", async () => {
    const late = [];
    const { lake } = await deliverWith((answer) => late.push(answer) && answer());
    const before = pathsIn(lake).sort();
    await expect(late.at(-1)()).rejects.toThrow(Overtaken);
    expect(pathsIn(lake).sort()).toEqual(before);
  });

  test("leaves no file behind if one that it has yet to read is erased", async () => {
    const { lake, tasks, storage } = await deliverWith((answer) => answer());
    const { job } = tasks.findLast(({ job }) => job?.merged);
    const files = job.merged.map(({ file }) => file).sort((a, b) => a.sequenceNumber - b.sequenceNumber);
    const keepApart = files.map(({ sequenceNumber }) => sequenceNumber);
    const io = fileIO(objectStoreOpener(), `file://${lake}`);
    const before = pathsIn(lake);
    const write = (path, bytes) => io.write(path, bytes).then(() => io.delete(files.map(({ path }) => path)));
    const share = compactionShare({ ...job, keepApart }, {}, { ...io, write }, storage.runtime);
    await expect(share).rejects.toThrow(MissingFile);
    expect(before).toEqual(expect.arrayContaining(pathsIn(lake)));
  });
});

describe.each([CSV, ICEBERG])("a lane's faults change nothing: %s", (options) => {
  const records = [canalDdl("CREATE TABLE t (id int PRIMARY KEY, note text)", { ms: START_MS - 1 }), ...inserts(60)];
  const keysIn = async ({ objects }) => (await Array.fromAsync(objects.list("rounds/"))).map(({ key }) => key);

  test.each(["encode", "publish"])("if it dies after its work, or does it twice, in a task to %s", async (kind) => {
    const expected = (await deliver(records, options)).result;
    const dies = (answer, task) =>
      task.kind === kind ? answer().then(() => Promise.reject(new Error("gone"))) : answer();
    const repeats = (answer, task) => (task.kind === kind ? answer().then(answer) : answer());
    const died = await deliver(records, options, { count: 3, around: dies });
    expect([died.result, died.warnings]).toEqual([expected, [expect.stringContaining("A lane has failed")]]);
    expect((await deliver(records, options, { count: 3, around: repeats })).result).toEqual(expected);
  });

  test("if it wakes up after the round, it leaves no row behind for an erasure to miss", async () => {
    const late = [];
    const around = (answer) => late.push(answer) && answer();
    const { storage, lake } = await deliver(records, options, { count: 3, around });
    const before = [await keysIn(storage), pathsIn(lake).sort()];
    await Promise.allSettled(late.map((answer) => answer()));
    expect([await keysIn(storage), pathsIn(lake).sort()]).toEqual(before);
    expect(String(before[0])).toContain(".lane-");
    await removeFlushedRounds(storage, "feed");
    expect(String(await keysIn(storage))).not.toContain(".lane-");
  });

  test("if it has another key for a mask, it declines", async () => {
    vi.stubEnv("TAILRACE_MASK_KEY", "the key of the present deployment");
    const settings = { sink: { "column-masks": [{ matcher: ["*.*"], columns: ["note"], method: "hash" }] } };
    const many = await deliver(records, options, {
      settings,
      count: 2,
      readVariable: () => "a key that has been rotated",
    });
    expect(many.result).toEqual((await deliver(records, options, { settings })).result);
    expect(many.warnings).toHaveLength(1);
  });
});

describe("run --lanes", () => {
  test("parses and encodes on threads, with or without a state, and writes the same rows", async () => {
    const records = inserts(4000, (id) => `t${id % 3}`, "wide ".repeat(200));
    const args = (...more) => ({ options: `${CSV}&date-separator=none`, args: ["--batch-size", "300", ...more] });
    const one = await run(records, args());
    for (const more of [[], ["--state", scratch(), "--shards", "2"]]) {
      const two = await run(records, args("--lanes", "2", ...more));
      expect([two.code, two.counts, two.stderr]).toEqual([0, one.counts, one.stderr]);
      expect(await filesLake(two.lake)).toEqual(await filesLake(one.lake));
      expect(dataFiles(two)).toHaveLength(dataFiles(one).length + 1);
    }
  });

  test.each(["", '[source]\nconnector = "west"'])("tells connectors apart as one lane does: %j", async (config) => {
    const records = seeds(40).map((id) => {
      const name = id % 3 === 0 ? "west" : "east";
      return debeziumRow({ name, table: name, after: { id }, pos: id * 100 });
    });
    const [one, two] = await Promise.all(
      ["1", "2"].map((lanes) => run(records, { config, args: ["--batch-size", "2", "--lanes", lanes] })),
    );
    expect([two.counts, brief(two.files)]).toEqual([one.counts, brief(one.files)]);
    expect(two.counts.delivered).toBe(config ? 13 : 40);
  });

  test("is refused for a sink that cannot share its work, as is a changefeed's own setting", async () => {
    const { code, stderr } = await run([], { sink: "stdout://?protocol=canal-json", args: ["--lanes", "2"] });
    expect([code, stderr]).toEqual([2, expect.stringContaining("--lanes: only files and Iceberg")]);
    expect(() => changefeedFromOptions("feed", "mysql://root@db/", { lanes: 2 })).toThrow("lanes: only files and");
    expect(() => changefeedFromOptions("feed", `file:///lake?${CSV}`, { lanes: 65 })).toThrow("lanes");
  });
});
