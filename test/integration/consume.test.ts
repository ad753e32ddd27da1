import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { beforeEach, describe, expect, test } from "vitest";
import { startTailrace, tailrace } from "../support/cli.ts";
import { contentsOf, mysqlForTests } from "../support/databases.ts";
import { captured } from "../support/fixtures.ts";
import { seeded, seeds } from "../support/random.ts";
import { canalDdl, canalRow, recordsOf, START_MS } from "../support/records.ts";
import { CSV, run } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";
import { VIEW_HISTORIES } from "../support/view-histories.ts";
import { sqlOf, workload } from "../support/workload.ts";

const server = mysqlForTests();
const clear = () =>
  server.sql.query(["shop", "lab", "tailrace"].map((name) => `DROP DATABASE IF EXISTS ${name}`).join(";"));
beforeEach(clear);

const STATE = ["--state", "state"];
const consume = (lake, ...args) =>
  tailrace(["consume", "--upstream-uri", lake, "--downstream-uri", `${server.uri}?create-tables=true`, ...args]);
const ask = async (sql) => (await server.sql.query({ sql, rowsAsArray: true }))[0];

describe.each(["csv", "parquet"])("a hive lake of %s", (protocol) => {
  const options = `protocol=${protocol}&layout=hive`;

  test.each(seeds(Number(process.env.TAILRACE_SEEDS ?? 1), protocol.length))(
    "that is consumed as it grows ends equal to the source, seed %i",
    async (seed) => {
      const random = seeded(seed);
      const { history } = workload(random, { length: 90, keyless: true });
      await server.sql.query(sqlOf(history));
      const source = await contentsOf(server.sql, "shop");
      await clear();
      const folder = scratch();
      for (const end of [40, history.length - 3, history.length]) {
        const { lake } = await run(recordsOf(history.slice(0, end), "maxwell"), { options, folder, args: STATE });
        expect(await consume(lake)).toMatchObject({ code: 0 });
      }
      expect(await contentsOf(server.sql, "shop")).toEqual(source);
    },
  );

  test("keeps every digit and byte, and zero dates", async () => {
    const zeros = VIEW_HISTORIES.find(({ table }) => table === "zeros").records;
    const { lake } = await run([...captured("debezium"), ...zeros], { options });
    expect(await consume(lake)).toMatchObject({ code: 0 });
    expect(await ask("SELECT day FROM shop.zeros ORDER BY v")).toEqual([["0000-00-00"], ["2026-02-30"]]);
    expect(await ask("SELECT u64, big, dt6, ts6, t6, hex(vb) FROM lab.kinds WHERE u8 = 255")).toContainEqual([
      ...["18446744073709551615", "1234567890123456789012345.12345", "9999-12-31 23:59:59.999999"],
      ...["2024-05-25 05:09:29.500000", "12:34:56.789000", "00225C0A2CFF"],
    ]);
  });
});

describe.each(["protocol=csv", "protocol=csv&layout=hive"])("%s", (options) => {
  const rows = (...ids) => ids.map((id) => canalRow({ after: { id }, pkNames: [], ms: START_MS + id * 1000 }));
  const ids = async () => (await ask("SELECT id FROM shop.t ORDER BY id")).flat();

  test("a lake that has been moved is not applied twice", async () => {
    const { lake, folder } = await run(rows(1, 2), { options, args: STATE });
    await consume(lake);
    const moved = `${folder}/moved`;
    renameSync(lake, moved);
    await run(rows(1, 2, 3), { folder, sink: `file://${moved}?${options}`, args: STATE });
    expect(await consume(moved)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`--progress-of file://${lake}`),
    });
    for (const args of [["--progress-of", `file://${lake}`], []]) expect((await consume(moved, ...args)).code).toBe(0);
    expect(await ids()).toEqual([1, 2, 3]);
  });

  test("another lake, with later changes of the same table, is applied", async () => {
    for (const id of [1, 2]) expect((await consume((await run(rows(id), { options })).lake)).code).toBe(0);
    expect(await ids()).toEqual([1, 2]);
  });
});

const keyless = (...ids) => ids.map((id) => canalRow({ after: { id }, pkNames: [], ms: START_MS + id * 1000 }));
const idsOf = async (table) => (await ask(`SELECT id FROM shop.${table} ORDER BY id`)).flat();

describe("a lake that is written anew in its place", () => {
  /** It is consumed with two files, and then has one. */
  async function rewritten(options, laterOptions = options) {
    const folder = scratch();
    const uri = `file://${folder}/lake?${options}`;
    for (const records of [keyless(1), keyless(1, 2)]) await run(records, { options, folder, args: STATE });
    expect((await consume(uri)).code).toBe(0);
    rmSync(`${folder}/lake`, { recursive: true });
    await run(keyless(1, 2, 3), { options: laterOptions, folder });
    return uri;
  }

  test("is taken up at the commit-ts that the replica has reached", async () => {
    const uri = await rewritten(CSV);
    for (let pass = 0; pass < 2; pass++) expect((await consume(uri)).code).toBe(0);
    expect(await idsOf("t")).toEqual([1, 2, 3]);
  });

  test("does not repeat the last transaction from a later date's folder", async () => {
    const uri = await rewritten(CSV, CSV.replace("date-separator=none", "date-separator=day"));
    expect((await consume(uri)).code).toBe(0);
    expect(await idsOf("t")).toEqual([1, 2, 3]);
  });

  test("does not bring back the last rows from before a TRUNCATE", async () => {
    const folder = scratch();
    const uri = `file://${folder}/lake?${CSV}`;
    const records = [
      canalDdl("CREATE TABLE t (id INT PRIMARY KEY)", { ms: START_MS }),
      ...[1, 2].map((id) => canalRow({ after: { id }, ms: START_MS + id * 1000 })),
      canalDdl("TRUNCATE TABLE t", { ms: START_MS + 3000 }),
    ];
    for (const end of [2, 4]) await run(records.slice(0, end), { options: CSV, folder, args: STATE });
    expect((await consume(uri)).code).toBe(0);
    rmSync(`${folder}/lake`, { recursive: true });
    await run(records, { options: CSV, folder });
    expect((await consume(uri)).code).toBe(0);
    expect(await idsOf("t")).toEqual([]);
  });

  test("is refused without commit-ts", async () => {
    expect(await consume(await rewritten("protocol=csv&date-separator=none"))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("not those that the replica has had"),
    });
  });
});

test.each([true, false])(
  "a hive table that the replica's owner renames too is refilled (create-tables=%s)",
  async (creates) => {
    const [folder, options] = [scratch(), "protocol=csv&layout=hive"];
    const create = "CREATE TABLE t (id INT)";
    await server.sql.query(`CREATE DATABASE shop; USE shop; ${create}`);
    const follow = async (records) => {
      const { lake } = await run(records, { options, folder, args: STATE });
      const replica = `${server.uri}?create-tables=${creates}`;
      expect(await tailrace(["consume", "--upstream-uri", lake, "--downstream-uri", replica])).toMatchObject({
        code: 0,
      });
    };
    const first = [canalDdl(create, { ms: START_MS }), ...keyless(1, 2)];
    await follow(first);
    await server.sql.query("RENAME TABLE t TO u");
    await follow([
      ...first,
      canalRow({ before: { id: 1 }, pkNames: [], ms: START_MS + 3000 }),
      canalDdl("RENAME TABLE t TO u", { table: "u", ms: START_MS + 4000 }),
    ]);
    expect(await idsOf("u")).toEqual([2]);
  },
);

test.each(["NULL", ""])(
  "the null marker %j is not taken for text when the reader is not told of it",
  async (marker) => {
    const options = `protocol=csv&null=${marker}`;
    const { lake } = await run([canalRow({ after: { id: 1, v: null }, ms: START_MS })], { options });
    expect(await consume(lake)).toMatchObject({ code: 1, stderr: expect.stringContaining("null marker") });
    expect((await consume(`file://${lake}?${options}`)).code).toBe(0);
    expect(await ask("SELECT id, v FROM shop.t ORDER BY id")).toEqual([[1, null]]);
  },
);

test("an event filter for a source's table does not hold back the statements of a target of that name", async () => {
  const config = `[[sink.dispatchers]]\nmatcher = ["lab.*"]\ntarget-schema = "shop"
[[filter.event-filters]]\nmatcher = ["shop.*"]\nignore-event = ["truncate table"]`;
  const at = (second) => ({ database: "lab", ms: START_MS + second * 1000 });
  const records = [
    canalDdl("CREATE TABLE t (id INT PRIMARY KEY)", at(0)),
    canalRow({ after: { id: 1 }, ...at(1) }),
    canalDdl("TRUNCATE TABLE t", at(2)),
    canalRow({ after: { id: 2 }, ...at(3) }),
  ];
  const { lake, folder } = await run(records, { config });
  expect((await consume(`file://${lake}?${CSV}`, "--config", `${folder}/changefeed.toml`)).code).toBe(0);
  expect(await idsOf("t")).toEqual([2]);
});

test("a restart's repeats are skipped when a pass ends among them", async () => {
  const { lake } = await run(keyless(1, 2), { options: CSV });
  const find = (pattern) => `${lake}/${readdirSync(lake, { recursive: true }).find((key) => pattern.test(key))}`;
  const [first, index] = [find(/CDC0*1\.csv$/), find(/\.index$/)];
  const [header, ...lines] = readFileSync(first, "utf8").split(/(?<=\n)/);
  for (const [at, line] of lines.entries()) {
    const path = first.replace(/1\.csv$/, `${at + 2}.csv`);
    writeFileSync(path, header + line);
    writeFileSync(index, `${path.split("/").at(-1)}\n`);
    expect(await consume(`file://${lake}?${CSV}`)).toMatchObject({ code: 0 });
  }
  expect(await idsOf("t")).toEqual([1, 2]);
});

test("a header whose first name is quoted may have bare ones", async () => {
  const config = `[sink.csv]\ndelimiter = "$"`;
  const { lake, folder } = await run(keyless(1), { config });
  expect(await consume(`file://${lake}?${CSV}`, "--config", `${folder}/changefeed.toml`)).toMatchObject({ code: 0 });
  expect(await idsOf("t")).toEqual([1]);
});

test.each([
  ["PRIMARY KEY", ["id"], "(1), (2), (3)"],
  ["", [], "(1), (2), (2), (3)"],
])("a hive lake's first pass deletes from a replica that began as a dump (%s)", async (key, pkNames, dump) => {
  await server.sql.query(`CREATE DATABASE shop; CREATE TABLE shop.t (id INT ${key}); INSERT shop.t VALUES ${dump}`);
  const changes = [{ before: { id: 1 } }, { before: { id: 2 } }, { after: { id: 1 } }, { after: { id: 4 } }];
  const records = changes.map((change, at) => canalRow({ ...change, pkNames, ms: START_MS + at * 1000 }));
  const { lake } = await run(records, { options: "protocol=csv&layout=hive" });
  expect((await tailrace(["consume", "--upstream-uri", lake, "--downstream-uri", server.uri])).code).toBe(0);
  if (key) expect(await idsOf("t")).toEqual([1, 3, 4]);
  else expect(await idsOf("t")).toEqual([1, 2, 3, 4]);
});

test("--follow warns of a stale table while it runs", async () => {
  const { lake } = await run(
    [
      canalDdl("CREATE TABLE t (id INT PRIMARY KEY)", { ms: START_MS }),
      canalRow({ after: { id: 1 }, ms: START_MS + 1000 }),
      canalDdl("ALTER TABLE t DROP PARTITION p0", { ms: START_MS + 2000 }),
    ],
    { options: "protocol=csv&layout=hive" },
  );
  const replica = `${server.uri}?create-tables=true`;
  const { child, done } = startTailrace(["consume", "--follow", "--upstream-uri", lake, "--downstream-uri", replica]);
  let said = "";
  child.stderr.on("data", (chunk) => {
    said += chunk;
  });
  try {
    await expect.poll(() => said, { timeout: 10_000 }).toContain("shop.t is stale since");
  } finally {
    child.kill();
    await done;
  }
});

test("a hive table keeps its dump's rows if its former name was consumed only after the rename", async () => {
  const [folder, options] = [scratch(), "protocol=csv&layout=hive"];
  const create = "CREATE TABLE t (id INT)";
  await server.sql.query(`CREATE DATABASE shop; USE shop; ${create}; CREATE TABLE u (id INT); INSERT u VALUES (7)`);
  const records = [
    canalDdl(create, { ms: START_MS }),
    canalDdl("RENAME TABLE t TO u", { table: "u", ms: START_MS + 1000 }),
    canalDdl(create, { ms: START_MS + 2000 }),
    ...[3, 4].map((id) => canalRow({ after: { id }, pkNames: [], ms: START_MS + id * 1000 })),
  ];
  for (const end of [4, 5]) {
    const { lake } = await run(records.slice(0, end), { options, folder, args: STATE });
    expect((await tailrace(["consume", "--upstream-uri", lake, "--downstream-uri", server.uri])).code).toBe(0);
  }
  expect([await idsOf("t"), await idsOf("u")]).toEqual([[3, 4], [7]]);
});
