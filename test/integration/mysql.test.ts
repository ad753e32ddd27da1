import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { Replica } from "../../lib/sinks/mysql/replica.ts";
import { selfSigned } from "../support/certificates.ts";
import { startTailrace, tailrace } from "../support/cli.ts";
import { contentsOf, mysqlForTests } from "../support/databases.ts";
import { flakyUri } from "../support/flaky-mysql.ts";
import { freePort } from "../support/ports.ts";
import { seeded, seeds } from "../support/random.ts";
import { canalDdl, canalRow, debeziumRow, recordsOf, START_MS, tsoAt } from "../support/records.ts";
import { CSV, hiding, run, runArguments } from "../support/run.ts";
import { scratch } from "../support/scratch.ts";
import { sqlOf, stateOf, workload } from "../support/workload.ts";

const server = mysqlForTests();
const STRICT = ["--threshold-ts", "0"];
const DECIMALS = '[source.debezium]\ndecimal-handling = "string"\n';
const rowsOf = async (table) =>
  (await server.sql.query({ sql: `SELECT * FROM shop.${table} ORDER BY 1`, rowsAsArray: true }))[0];
const prepare = (sql) => server.sql.query(`CREATE DATABASE shop; USE shop; ${sql}`);
const empty = () => server.sql.query("DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace");
beforeEach(empty);

/** Kills the command a few times in the middle of its work, and then lets it finish. */
async function despiteKills(args, random) {
  const revision = async () =>
    JSON.stringify(
      await server.sql.query("SELECT position FROM tailrace.progress").then(
        ([rows]) => rows,
        () => [],
      ),
    );
  for (let tries = 0; tries < 12; tries++) {
    const [before, { child, done }] = [await revision(), startTailrace(args)];
    if (tries < 3) {
      await vi.waitUntil(async () => child.exitCode !== null || (await revision()) !== before, {
        timeout: 60_000,
        interval: 5,
      });
      await sleep(random.below(80));
      child.kill("SIGKILL");
    }
    const { code, stderr } = await done;
    if (code === 0) return;
    if (code !== null) expect(stderr).toContain("MySQL failed");
  }
  throw new Error("It never finished.");
}

describe.each(["ticdc", "debezium", "maxwell"])(
  "random workloads from %s, with kills and dropped connections",
  (producer) => {
    test.each(seeds(Number(process.env.TAILRACE_SEEDS ?? 1), producer.length))(
      "leave the replica equal to the source by all three ways in, seed %i",
      async (seed) => {
        const [random, folder] = [seeded(seed), scratch()];
        const { history, tables } = workload(random, { length: 120, keyless: true });
        const records = recordsOf(history, producer, random);
        await server.sql.query(sqlOf(history));
        const source = await contentsOf(server.sql, "shop");
        expect(source).toEqual(stateOf(tables));
        const uri = await flakyUri(server, () => random.chance(0.002));
        const config = `max-round-bytes = 8000\n${DECIMALS}[consistent]\nlevel = "eventual"\nstorage = "file://${folder}/redo"`;
        const protocol = random.pick(["csv&include-commit-ts=true", "csv", "canal-json&enable-tidb-extension=true"]);
        const { lake } = await run(records, { options: `protocol=${protocol}`, config: DECIMALS });

        for (const args of [
          runArguments(records, {
            folder,
            sink: uri,
            config,
            args: ["--state", join(folder, "state"), "--shards", "2", ...STRICT],
          }),
          ["redo", "apply", "--storage", `file://${folder}/redo`, "--sink-uri", uri],
          ["consume", "--upstream-uri", `file://${lake}?protocol=${protocol}`, "--downstream-uri", uri],
        ]) {
          await empty();
          await despiteKills(args, random);
          expect(await contentsOf(server.sql, "shop"), args[0]).toEqual(source);
        }
      },
    );
  },
);

describe("the threshold", () => {
  const chain = [1, 2].map((id) =>
    canalRow({ before: { id, v: `was ${id}` }, after: { id: id + 1, v: `was ${id}` }, ms: START_MS }),
  );

  test.each([
    ["above", tsoAt(START_MS) + 1n, 0],
    ["at", tsoAt(START_MS), 1],
  ])("1→2, 2→3 ends as rows 2 and 3 with the threshold %s it", async (_, threshold, restarts) => {
    await prepare("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'was 1'), (2, 'was 2')");
    const { counts, stderr } = await run(chain, {
      sink: server.uri,
      args: ["--threshold-ts", String(threshold), "--shards", "2", "--batch-size", "1"],
    });
    expect(await rowsOf("t")).toEqual([
      [2, "was 1"],
      [3, "was 2"],
    ]);
    expect([counts.restarts, stderr.includes("restarted the changefeed")]).toEqual([restarts, restarts > 0]);
  });

  test("a chain of key changes that is read in several groups loses no row", async () => {
    await prepare("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)");
    const ids = Array.from({ length: 200 }, (_, id) => id);
    const text = (id) => String(id).padEnd(500, "x");
    const records = [0, 1, 2].flatMap((step) =>
      ids.map((id) => {
        const before = step > 0 ? { id: id + step - 1, v: text(id) } : undefined;
        return canalRow({ before, after: { id: id + step, v: text(id) }, ms: START_MS + step });
      }),
    );
    const { code, counts } = await run(records, { sink: `${server.uri}?max-txn-row=1`, args: STRICT });
    expect([code, counts.restarts, await rowsOf("t")]).toEqual([0, 1, ids.map((id) => [id + 2, text(id)])]);
  });

  test.each([
    [STRICT, "UPDATE"],
    [[], "REPLACE"],
  ])("with %j an update runs as %s", async (args, verb) => {
    await prepare(
      "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'); SET GLOBAL log_output = 'TABLE', general_log = 1; TRUNCATE mysql.general_log",
    );
    await run([canalRow({ before: { id: 1, v: "a" }, after: { id: 1, v: "b" } })], { sink: server.uri, args });
    const [[, seen]] = await server.sql.query(
      "SET GLOBAL general_log = 0; SELECT CAST(argument AS CHAR) AS text FROM mysql.general_log WHERE argument LIKE '%`shop`.`t`%'",
    );
    expect([seen[0].text.split(" ")[0], await rowsOf("t")]).toEqual([verb, [[1, "b"]]]);
  });
});

test("a reader of the replica never sees half a transfer", async () => {
  await prepare(
    "CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE u LIKE t; INSERT INTO t VALUES (0, 0); INSERT INTO u VALUES (0, 0)",
  );
  const move = (table, from, to, ms) => canalRow({ table, before: { id: 0, v: from }, after: { id: 0, v: to }, ms });
  const records = Array.from({ length: 1500 }, (_, at) => [
    move("t", at, at + 1, START_MS + at),
    move("u", -at, -at - 1, START_MS + at),
  ]).flat();
  const { child, done } = startTailrace(
    runArguments(records, { folder: scratch(), sink: `${server.uri}?max-txn-row=3`, args: ["--shards", "2"] }),
  );
  const seen = new Map();
  while (child.exitCode === null) {
    const [[{ t, u }]] = await server.sql.query("SELECT (SELECT v FROM shop.t) AS t, (SELECT v FROM shop.u) AS u");
    seen.set(t, t + u);
  }
  expect([(await done).code, new Set(seen.values())]).toEqual([0, new Set([0])]);
  expect(seen.size).toBeGreaterThan(10);
});

test.each([[STRICT], [[]]])("foreign keys cascade as they did at the source, with %j", async (args) => {
  const schema = `CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE kid (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE);`;
  await prepare(`${schema} INSERT INTO t VALUES (1), (2); INSERT INTO kid VALUES (10, 1), (20, 2)`);
  const keyChange = [{ before: { id: 1 } }, { after: { id: 5 } }].map((half) => debeziumRow({ ...half, pos: 100 }));
  await run([...keyChange, debeziumRow({ before: { id: 2 }, pos: 200 })], {
    sink: server.uri,
    schema: `USE shop; ${schema}`,
    args,
  });
  expect([await rowsOf("t"), await rowsOf("kid")]).toEqual([[[5]], [[10, 5]]]);
});

test("generated columns, zero dates, an invalid ENUM, time zones and odd identifiers", async () => {
  const table = "we`ird; ?table";
  const ddl =
    "CREATE TABLE `we``ird; ?table` (id INT PRIMARY KEY AUTO_INCREMENT, `a'b?` INT, twice INT AS (`a'b?` * 2) STORED, day DATE, e ENUM('x'), at TIMESTAMP NULL)";
  const after = { id: 0, "a'b?": 4, twice: 8, day: "0000-00-00", e: 0, at: "2024-05-25 09:00:00" };
  const types = { id: "int", "a'b?": "int", twice: "int", day: "date", e: "enum", at: "timestamp" };
  const { stderr } = await run([canalDdl(ddl, { table }), canalRow({ table, after, types })], {
    sink: server.uri,
    config: '[source]\ntime-zone = "Asia/Tokyo"',
  });
  expect(await rowsOf("`we``ird; ?table`"), stderr).toEqual([[0, 4, 8, "0000-00-00", "", "2024-05-25 00:00:00"]]);
});

test("a hidden column never reaches the replica", async () => {
  const random = seeded(3);
  const { history, tables } = workload(random, { length: 80 });
  const { code, stderr } = await run(recordsOf(history, "ticdc", random), {
    sink: server.uri,
    config: hiding(["*", "!secret"]),
  });
  expect(code, stderr).toBe(0);
  expect(await contentsOf(server.sql, "shop")).toEqual(stateOf(tables, ["secret"]));
});

describe("what cannot succeed stops the changefeed with the reason, and no row value", () => {
  const records = [canalRow({ after: { id: 1, v: "private" } })];

  test.each([
    ["a missing table", "DO 0", "", "no table `shop`.`t`"],
    ["a value that does not fit", "CREATE TABLE t (id INT PRIMARY KEY, v INT)", "", "ER_TRUNCATED_WRONG_VALUE"],
    ["a wrong password", "DO 0", ":private", "Access denied"],
  ])("%s", async (_, sql, password, reason) => {
    await prepare(sql);
    const { code, stderr } = await run(records, { sink: server.uri.replace("root", `root${password}`) });
    expect([code, stderr]).toEqual([1, expect.stringContaining(reason)]);
    expect(stderr).not.toContain("private");
  });

  test("unless create-tables mends it", async () => {
    await run([...records, canalRow({ after: { id: 2, v: "b", w: "c" } })], {
      sink: `${server.uri}?create-tables=true`,
    });
    expect(await rowsOf("t")).toEqual([
      [1, "private", null],
      [2, "b", "c"],
    ]);
  });
});

test("a refusal that comes while the input is being read on ends the run, and the next loses nothing", async () => {
  await prepare("CREATE TABLE t (id INT PRIMARY KEY, v INT)");
  const rows = Array.from({ length: 60 }, (_, id) => [id, id === 20 ? "x" : "1"]);
  const records = rows.map(([id, v]) =>
    JSON.stringify({ database: "shop", table: "t", type: "insert", ts: START_MS / 1000 + id, data: { id, v } }),
  );
  const folder = scratch();
  const args = ["--batch-size", "2", "--state", join(folder, "state")];
  const settings = { folder, args, sink: `${server.uri}?max-round-bytes=500`, config: '[source]\nsettle = "1ms"\n' };
  const stopped = await run(records, settings);
  expect([stopped.code, stopped.stderr]).toEqual([1, expect.stringContaining("sink-refused")]);
  expect(stopped.counts.records).toBeLessThan(rows.length);
  await server.sql.query("ALTER TABLE shop.t MODIFY v TEXT");
  expect((await run(records, settings)).code).toBe(0);
  expect(await rowsOf("t")).toEqual(rows);
});

test("a server that is out of room is an outage, and no refusal", async () => {
  await prepare(`SET max_heap_table_size = 16384; CREATE TABLE t (id INT PRIMARY KEY, v CHAR(255)) ENGINE=MEMORY`);
  const runtime = { sleep: async () => {} };
  const replica = new Replica(changefeedFromOptions("f", server.uri).sink, { runtime });
  onTestFinished(() => replica.close());
  const sql = "INSERT INTO t SELECT ROW_NUMBER() OVER (), 'private' FROM information_schema.columns";
  const ddl = { subject: { database: "shop", name: "t" }, sql, commitTs: 1n };
  expect(await replica.apply({ name: "f", steps: () => [[{ ddl, marks: new Map() }]] })).toEqual({
    outcome: "unavailable",
    reason: expect.stringContaining("ER_RECORD_FILE_FULL (1114). Look at the server's disk"),
  });
});

test.skipIf(inject("mariadb"))("a connection that is lost in the TLS handshake is tried again", async () => {
  await prepare("CREATE TABLE t (id int PRIMARY KEY)");
  let handshakes = 0;
  const sink = await flakyUri(server, (data) => data.includes("\x16\x03\x03") && ++handshakes === 1);
  expect((await run([canalRow({ after: { id: 1 } })], { sink })).code).toBe(0);
  expect([await rowsOf("t"), handshakes > 1]).toEqual([[[1]], true]);
});

// MariaDB cannot be given a certificate while it runs.
test.skipIf(inject("mariadb"))("TLS is verified, and is used when asked for", async () => {
  const { key, cert } = selfSigned("DNS:localhost");
  await prepare(`CREATE TABLE t (id INT PRIMARY KEY, v TEXT); CREATE USER secure REQUIRE SSL; GRANT ALL ON *.* TO secure;
    SET GLOBAL ssl_ca = '${cert}', GLOBAL ssl_cert = '${cert}', GLOBAL ssl_key = '${key}'; ALTER INSTANCE RELOAD TLS`);
  const codeWith = async (query) =>
    (await run([canalRow({ after: { id: 1, v: "a" } })], { sink: `mysql://secure@localhost:${server.port}/?${query}` }))
      .code;
  expect([
    await codeWith("tls=false"),
    await codeWith("tls=true"),
    await codeWith(""),
    await codeWith(`ssl-ca=${cert}`),
  ]).toEqual([1, 1, 0, 0]);
});

test("the redo log grows while MySQL is down, and recovers a transaction too large to hold in memory", async () => {
  const [folder, temporary] = [scratch(), scratch()];
  const ids = Array.from({ length: 300 }, (_, id) => id);
  const records = [
    canalDdl("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", { ms: START_MS }),
    ...ids.map((id) => canalRow({ after: { id, v: id }, ms: START_MS + 1 })),
    ...ids.map((id) => canalRow({ before: { id, v: id }, after: { id: id + 1, v: id }, ms: START_MS + 2 })),
  ];
  const storage = `file://${folder}/redo`;
  const down = await run(records, {
    folder,
    sink: `mysql://root@127.0.0.1:${await freePort()}/`,
    config: `max-round-bytes = 20000\n[source]\nsettle = "1ms"\n[consistent]\nstorage = "${storage}"`,
  });
  expect([down.code, down.stderr]).toEqual([1, expect.stringContaining("unavailable")]);
  expect((await tailrace(["redo", "meta", "--storage", storage])).stdout).toContain(
    `checkpoint-ts:0, resolved-ts:${tsoAt(START_MS + 2)}`,
  );

  const apply = () =>
    tailrace(["redo", "apply", "--storage", storage, "--sink-uri", server.uri], { env: { TMPDIR: temporary } });
  expect([(await apply()).stderr, (await apply()).stderr]).toEqual([
    expect.stringContaining("600 rows"),
    expect.stringContaining(" 0 rows"),
  ]);
  expect([await rowsOf("t"), readdirSync(temporary)]).toEqual([ids.map((id) => [id + 1, String(id)]), []]);

  await empty();
  const rounds = readdirSync(join(folder, "redo"), { recursive: true })
    .filter((name) => name.endsWith(".redo"))
    .sort();
  rmSync(join(folder, "redo", rounds[0]));
  expect((await apply()).stderr).toContain("lacks round 1");
});

describe("consume", () => {
  const create = canalDdl("CREATE TABLE t (id INT PRIMARY KEY, v TEXT, ssn TEXT)", { ms: START_MS });
  const insert = (id) => canalRow({ after: { id, v: "a", ssn: "hush" }, ms: START_MS + id });
  const consume = (lake, ...args) => [
    "consume",
    "--upstream-uri",
    `file://${lake}?${CSV}`,
    "--downstream-uri",
    server.uri,
    ...args,
  ];

  test("--follow applies files as they come", async () => {
    const stateful = { args: ["--state", "state"] };
    const { folder, lake } = await run([create, insert(1)], stateful);
    const { child, done } = startTailrace(consume(lake, "--follow"));
    onTestFinished(() => child.kill("SIGKILL"));
    await run([create, insert(1), insert(2)], { folder, ...stateful });
    await vi.waitFor(async () => expect(await rowsOf("t")).toHaveLength(2), { timeout: 30_000 });
    child.kill("SIGINT");
    expect(await done).toMatchObject({ code: 0, stderr: expect.stringContaining("Applied 2 rows") });
  });

  test("reads a lake whose schema files list hidden columns, as TiCDC's do, and checks its headers", async () => {
    const [whole, selected] = [await run([create]), await run([create, insert(1)], { config: hiding(["*", "!ssn"]) })];
    rmSync(join(selected.lake, "shop/t/meta"), { recursive: true });
    cpSync(join(whole.lake, "shop/t/meta"), join(selected.lake, "shop/t/meta"), { recursive: true });
    expect(await tailrace(consume(selected.lake))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("header does not list"),
    });
    await empty();
    await tailrace(consume(selected.lake, "--config", join(selected.folder, "changefeed.toml")));
    expect(await rowsOf("t")).toEqual([[1, "a"]]);
  });
});
