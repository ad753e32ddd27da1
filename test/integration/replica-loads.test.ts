/** Loads are handed to the sink as the pipeline would hand them, so that every boundary can be put anywhere. */
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { packRow } from "../../lib/model/row.ts";
import { loadSchemaDump } from "../../lib/schema/dump.ts";
import { DdlType, tableVersion } from "../../lib/schema/events.ts";
import { changefeedFromOptions } from "../../lib/setup/changefeed.ts";
import { openSink } from "../../lib/sinks/mysql/sink.ts";
import { NO_BOOKMARK } from "../../lib/sinks/sink.ts";
import { objectStoreOpener } from "../../lib/stores/open.ts";
import { tailrace } from "../support/cli.ts";
import { mysqlForTests } from "../support/databases.ts";
import { flakyUri } from "../support/flaky-mysql.ts";
import { seeded, seeds } from "../support/random.ts";
import { scratch } from "../support/scratch.ts";

const server = mysqlForTests();
const empty = () => server.sql.query("DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS tailrace");
beforeEach(empty);

const list = async (sql) =>
  (await server.sql.query({ sql, rowsAsArray: true }))[0].map((row) => row.map(String).join(" ")).sort();
const rowsOf = (table = "t") => list(`SELECT * FROM shop.${table}`);
const leftovers = async () => [
  ...(await list("SHOW TABLES FROM tailrace LIKE 'load%'")),
  ...(await list("SELECT name FROM tailrace.progress WHERE name LIKE 'load %'")),
];

const begin = (name = "t") => ({ name, phase: "begin" });
const end = (name = "t") => ({ name, phase: "end" });
const read = (after, name = "t") => ({ name, after, snapshot: true });
const change = (before, after, name = "t") => ({ name, before, after });
const ddl = (type, sql, name = "t") => ({ name, type, sql });

/** Makes the tables, and gives a function that publishes its arguments as one round, each time from a new process's view. */
async function replica(schema, rows, { uri = server.uri, redo = "" } = {}) {
  await server.sql.query(`CREATE DATABASE shop; USE shop; ${schema}; ${rows}`);
  const catalog = await loadSchemaDump(`USE shop; ${schema}`);
  const config = changefeedFromOptions("f", `${uri}${redo && `&redo-storage=${redo}`}`).sink;
  const runtime = { nowMs: Date.now, sleep: async () => {}, log: { info() {}, warn() {} } };
  const env = { runtime, openStore: objectStoreOpener() };
  let [commitTs, number, state] = [0n, 0, undefined];

  return async (...events) => {
    const [sink, parts] = [openSink(config, env), []];
    onTestFinished(() => sink.close());
    const writer = await sink.beginRound({ state, addPart: (bytes) => [parts.push(bytes) - 1, 0, bytes.length] });
    const versions = new Map(catalog.tables().map((table) => [table.name, tableVersion(table, 0n)]));
    const packed = (values) => values && packRow(values.map((value) => (value === null ? null : String(value))));
    for (const { name, phase, endless, type, sql, before, after, snapshot = false } of events) {
      const table = { database: "shop", name };
      const transaction = { commitTs: ++commitTs, net: false, snapshot, late: false };
      const kind = before ? (after ? "update" : "delete") : "insert";
      if (phase) writer.load({ phase, endless, table, commitTs });
      else if (sql) writer.ddl({ type, subject: table, sql, commitTs });
      else
        writer.row({
          kind,
          table: versions.get(name),
          transaction,
          before: packed(before),
          after: packed(after),
          partial: false,
          split: false,
        });
    }
    const finished = await writer.finish(commitTs);
    state = finished.state;
    const round = {
      changefeed: "f",
      incarnation: "i",
      number: ++number,
      checkpointTs: commitTs,
      plan: finished.plan,
      read: async ([at]) => parts[at],
    };
    await sink.archive?.(round);
    let result;
    do result = await sink.publish(round, 0n, NO_BOOKMARK);
    while (result.outcome === "unavailable");
    expect([result, await sink.publish(round, 0n, NO_BOOKMARK)].map(({ outcome }) => outcome)).not.toContain("restart");
    await sink.close();
  };
}

describe("a table with a key", () => {
  const KEYED = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), UNIQUE (v))";
  const OLD = "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')";

  test("keeps its old rows until the end, and then only what the load or a change wrote", async () => {
    const publish = await replica(KEYED, OLD);
    await publish(begin(), read([1, "b"]), change([3, "x"], [3, "y"]), change([7, "e"], [7, "f"]));
    expect(await rowsOf()).toEqual(["1 b", "3 y", "4 d", "7 f"]);
    await publish(read([2, "a"]), change(undefined, [8, "g"]), change([1, "b"], [9, "b"]), end());
    expect([await rowsOf(), await leftovers()]).toEqual([["2 a", "3 y", "7 f", "8 g", "9 b"], []]);
  });

  test.each([
    ["id VARCHAR(9) COLLATE utf8mb4_general_ci, v INT, PRIMARY KEY (id)", "('a', 1), ('b', 1)", ["Á", 2]],
    ["id VARCHAR(9) COLLATE utf8mb4_bin, v INT, PRIMARY KEY (id)", "('a', 1), ('A', 1)", ["A", 2]],
    ["id VARCHAR(9) CHARACTER SET latin1, v INT, PRIMARY KEY (id)", "('é', 1), ('b', 1)", ["é", 2]],
    ["id VARBINARY(9), v INT, PRIMARY KEY (id)", "('a', 1), (x'6100', 1), ('A', 1)", ["a\0", 2]],
    ["id TEXT, v INT, PRIMARY KEY (id(2))", "('abc', 1), ('xyz', 1)", ["abd", 2]],
    ["id ENUM('2', '1'), v INT, PRIMARY KEY (v, id)", "('1', 1), ('2', 1), ('1', 2)", ["1", 1]],
    ["id DOUBLE NOT NULL, v INT, UNIQUE (id)", "(0.1, 1), (0.2, 1)", [0.1, 2]],
  ])("%s", async (definition, old, row) => {
    const publish = await replica(`CREATE TABLE t (${definition})`, `INSERT INTO t VALUES ${old}`);
    await publish(begin(), read(row), end());
    expect(await rowsOf()).toEqual([row.join(" ")]);
  });

  test("a new beginning forgets the load before it, and a load without rows empties the table", async () => {
    const publish = await replica(KEYED, OLD);
    await publish(begin(), read([1, "a"]), read([5, "e"]), begin(), read([2, "b"]), end());
    expect(await rowsOf()).toEqual(["2 b"]);
    await publish(begin(), end());
    expect([await rowsOf(), await leftovers()]).toEqual([[], []]);
  });

  test("one that is empty gets no shadow", async () => {
    const publish = await replica(KEYED, "DO 0");
    await publish(begin(), read([1, "a"]), change([2, "b"], [2, "c"]));
    expect([await rowsOf(), await list("SHOW TABLES FROM tailrace")]).toEqual([["1 a", "2 c"], ["progress"]]);
  });

  test.each([
    [DdlType.addIndex, "ALTER TABLE t ADD KEY extra (v)", 4],
    [DdlType.modifyColumn, "ALTER TABLE t MODIFY id VARCHAR(9)", 1],
  ])("outlives %i %s", async (type, sql, count) => {
    const publish = await replica(KEYED, OLD);
    await publish(begin(), read([1, "a"]), ddl(type, sql));
    expect(await rowsOf()).toHaveLength(count);
    await publish(read([2, "b"]), end());
    expect([await rowsOf(), await leftovers()]).toEqual([["1 a", "2 b"], []]);
  });

  test.each([
    [DdlType.truncateTable, "TRUNCATE t", "t"],
    [DdlType.dropDatabase, "DROP DATABASE shop", ""],
  ])("is left with no load by %i %s", async (...statement) => {
    await (await replica(KEYED, OLD))(begin(), read([1, "a"]), ddl(...statement));
    expect(await leftovers()).toEqual([]);
  });
});

describe("foreign keys", () => {
  const family = (key) => `CREATE TABLE t (id INT PRIMARY KEY, v INT UNIQUE);
    CREATE TABLE kid (id INT, t INT, ${key} FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE)`;

  test("do not act on what a load replaces or removes", async () => {
    const publish = await replica(
      family(""),
      "INSERT INTO t VALUES (1, 1), (2, 2); INSERT INTO kid VALUES (10, 1), (20, 2)",
    );
    await publish(begin(), read([1, 5]), end());
    expect([await rowsOf(), await rowsOf("kid")]).toEqual([["1 5"], ["10 1", "20 2"]]);
  });

  test("act on the source's changes to a parent that is not loaded yet, or has an old row in its way", async () => {
    const publish = await replica(
      family(""),
      "INSERT INTO t VALUES (5, 0), (6, 1); SET foreign_key_checks = 0; INSERT INTO kid VALUES (10, 1), (20, 2)",
    );
    await publish(begin(), change([1, 1], [5, 1]), change([2, 2], undefined), end());
    expect([await rowsOf(), await rowsOf("kid")]).toEqual([["5 1"], ["10 5"]]);
  });

  test.each(["", "PRIMARY KEY (id, t),"])("act on a child that is being loaded: %s", async (key) => {
    const publish = await replica(family(key), "INSERT INTO t VALUES (1, 1); INSERT INTO kid VALUES (10, 1), (11, 1)");
    await publish(begin("kid"), read([10, 1], "kid"));
    await publish(change([1, 1], [5, 1]), read([12, 5], "kid"), end("kid"));
    expect(await rowsOf("kid")).toEqual(["10 5", "12 5"]);
  });
});

test("a table without a key shows no row twice, and ends with the load's rows and the changes to them", async () => {
  const publish = await replica(
    "CREATE TABLE t (v VARCHAR(9), twice VARCHAR(18) AS (CONCAT(v, v)) VIRTUAL)",
    "INSERT INTO t (v) VALUES ('a'), ('a'), ('b'), ('c')",
  );
  await publish(begin(), change(["a"], undefined), read(["a"]), read(["b"]), read(["b"]), change(["b"], ["d"]));
  expect(await rowsOf()).toEqual(["a aa", "c cc", "d dd"]);
  await publish(read(["e"]), end());
  expect([await rowsOf(), await leftovers()]).toEqual([["a aa", "b bb", "d dd", "e ee"], []]);
});

test("a load that will have no end shows its rows at once", async () => {
  const publish = await replica("CREATE TABLE t (v INT)", "INSERT INTO t VALUES (1)");
  await publish(begin(), read([2]), { ...begin(), endless: true }, read([3]));
  expect([await rowsOf(), await leftovers()]).toEqual([["1", "3"], []]);
});

test.each([
  ["an update", change([2, 2], [2, 5]), ["1 7", "2 5"], ["20 2"]],
  ["a key change", change([2, 2], [5, 2]), ["1 7", "5 2"], ["20 5"]],
  ["a delete", change([2, 2], undefined), ["1 7"], []],
])("%s of a row that an incremental snapshot has not brought yet is not lost", async (_, event, parents, kids) => {
  const publish = await replica(
    `CREATE TABLE t (id INT PRIMARY KEY, v INT);
     CREATE TABLE kid (id INT, t INT, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
    "INSERT INTO t VALUES (1, 1); SET foreign_key_checks = 0; INSERT INTO kid VALUES (20, 2)",
  );
  await publish(change([1, 1], [1, 7]), event);
  expect([await rowsOf(), await rowsOf("kid")]).toEqual([parents, kids]);
});

test.each(seeds(Number(process.env.TAILRACE_SEEDS ?? 2)))(
  "loads take effect once through lost connections, and again from the redo log, seed %i",
  async (seed) => {
    const random = seeded(seed);
    const schema = `CREATE TABLE t (id INT, v INT${seed % 2 ? ", PRIMARY KEY (id)" : ""})`;
    const old = `INSERT INTO t VALUES ${seeds(30).map((id) => `(${2 * id}, 0)`)}`;
    const redo = `file://${scratch()}`;
    const publish = await replica(schema, old, { uri: await flakyUri(server, () => random.chance(0.02)), redo });

    const source = new Map();
    const events = [];
    for (const load of [1, 2]) {
      source.clear();
      events.push(begin());
      for (const id of seeds(40).filter(() => random.chance(0.7))) {
        events.push(read(source.set(id, [id, load]).get(id)));
        const changed = random.pick([...source.keys()]);
        const after = random.pick([undefined, [changed, id + 10]]);
        if (random.chance(0.7)) continue;
        events.push(change(source.get(changed), after));
        if (after) source.set(changed, after);
        else source.delete(changed);
      }
      events.push(end());
    }
    while (events.length > 0) await publish(...events.splice(0, random.between(1, 30)));
    const expected = [[...source.values()].map((row) => row.join(" ")).sort(), []];
    expect([await rowsOf(), await leftovers()]).toEqual(expected);

    await empty();
    await replica(schema, old);
    await tailrace(["redo", "apply", "--storage", redo, "--sink-uri", server.uri]);
    expect([await rowsOf(), await leftovers()]).toEqual(expected);
  },
);
