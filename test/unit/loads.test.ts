import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { resume } from "../../lib/ops/control.ts";
import { modelWorld } from "../support/model-sink.ts";
import { holds } from "../support/property.ts";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";

const KEYED = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9))";
const KEYLESS = "CREATE TABLE t (id INT, v VARCHAR(9))";
const image = (text) => text && { id: Number(text.split(" ")[0]), v: text.split(" ")[1] };
const names = { database: "shop", table: "t" };
/** Source time goes with position, ten units to a second, and is well before any arrival. */
const msAt = (pos) => START_MS - 3_600_000 + pos * 100;

const debezium = {
  ddl: (pos, sql) => debeziumDdl(sql, { pos, ms: msAt(pos) }),
  change: (pos, before, after, more) =>
    debeziumRow({ pos, ms: msAt(pos), before: image(before), after: image(after), ...more }),
  load: (pos, rows, more) =>
    rows.map((row, at) => {
      const snapshot = at === rows.length - 1 ? "last" : at === 0 ? "first" : "true";
      return debeziumRow({ pos, ms: msAt(pos), after: image(row), server: 0, snapshot, ...more });
    }),
};

const maxwellRecord = (pos, type, rest) =>
  JSON.stringify({ ...names, type, ts: Math.floor(msAt(pos) / 1000), ...rest });
const maxwell = {
  ddl: (pos, sql) => JSON.stringify({ ...names, type: "table-create", ts: msAt(pos), position: `b.1:${pos}`, sql }),
  change: (pos, before, after) =>
    maxwellRecord(pos, before ? (after ? "update" : "delete") : "insert", {
      ...{ position: `b.1:${pos}`, xid: pos, commit: true, data: image(after ?? before) },
      ...(before && after && { old: image(before) }),
    }),
  load: (pos, rows) => [
    maxwellRecord(pos, "bootstrap-start", { data: {} }),
    ...rows.map((row) => maxwellRecord(pos, "bootstrap-insert", { data: image(row) })),
    maxwellRecord(pos, "bootstrap-complete", { data: {} }),
  ],
};

function dmsRecord(pos, operation, rest, streamed) {
  const time = new Date(msAt(pos)).toISOString();
  const place = streamed && { "transaction-id": 2 ** 32 + pos, "transaction-record-id": 1, "commit-timestamp": time };
  const kind = { "record-type": rest.data ? "data" : "control", operation };
  return JSON.stringify({
    ...rest,
    metadata: { timestamp: time, ...kind, "schema-name": "shop", "table-name": "t", ...place },
  });
}
const dms = {
  change: (pos, after) => dmsRecord(pos, "insert", { data: image(after) }, true),
  load: (pos, rows) => [
    dmsRecord(pos, "drop-table", {}),
    dmsRecord(pos, "create-table", {}),
    ...rows.map((row) => dmsRecord(pos, "load", { data: image(row) })),
  ],
};

describe.each(Object.entries({ debezium, maxwell }))("a load from %s", (_, { ddl, change, load }) => {
  const streamed = [ddl(10, KEYED), change(100, null, "1 old"), change(110, null, "2 gone")];

  test.each([
    ["after a pause", (...parts) => parts],
    ["in one round", (...parts) => [parts.flat()]],
  ])("mends lost changes, and keeps those that follow it, %s", async (_, cut) => {
    const parts = cut(streamed, load(900, ["1 new", "3 c"]), [change(950, "3 c", "3 d")]);
    const world = await modelWorld().play(...parts);
    expect([world.rows(), world.stale, world.counts.quarantined]).toEqual([["1 new", "3 d"], [], 0]);
  });

  test("that comes after another table has taken its name leaves that one's rows", async () => {
    const other = debeziumRow({ table: "u", pos: 120, ms: msAt(120), after: image("7 x") });
    const statements = ["DROP TABLE t", "RENAME TABLE u TO t"].map((sql, at) => debezium.ddl(2000 + at * 100, sql));
    const first = [debezium.ddl(10, KEYED), debezium.ddl(20, "CREATE TABLE u LIKE t"), other];
    const world = await modelWorld().play(first, statements, load(900, ["1 a", "2 b"]));
    expect(world.rows()).toEqual(["7 x"]);
  });

  test("is no duplicate of an earlier load", async () => {
    const world = await modelWorld().play([ddl(10, KEYED)], load(100, ["1 a"]), load(200, ["1 b"]), load(300, ["1 a"]));
    expect([world.rows(), world.counts.duplicates]).toEqual([["1 a"], 0]);
  });

  test("replaces a table without a key, equal rows and all", async () => {
    const rows = ["1 a", "1 a", "2 b"];
    const world = await modelWorld().play([ddl(10, KEYLESS)], load(100, [...rows, "3 c"]), load(900, rows));
    expect([world.rows(), world.stale]).toEqual([rows, []]);
  });

  test.each([KEYED, KEYLESS])("that is sent again changes nothing: %s", async (sql) => {
    const loaded = load(100, ["1 a", "2 b", "3 c"]);
    const ends = [loaded[0], loaded.at(-1)];
    const world = await modelWorld().play([ddl(10, sql)], loaded, [change(200, "2 b", null)], loaded, ends);
    expect([world.rows(), world.stale]).toEqual([["1 a", "3 c"], []]);
  });

  test("is delivered although an equal one was filtered out", async () => {
    const world = modelWorld({ options: { filter: { rules: ["shop.other"] } } });
    await world.play([ddl(10, KEYED)], load(100, ["1 a", "2 b"]));
    world.options = {};
    await world.play(load(100, ["1 a", "2 b"]));
    expect(world.rows()).toEqual(["1 a", "2 b"]);
  });

  test("leaves old rows, and a mark, until it ends", async () => {
    const loaded = load(900, ["1 new", "3 c"]);
    const world = await modelWorld().play(streamed, loaded.slice(0, -1));
    expect([world.rows(), world.stale]).toEqual([expect.arrayContaining(["1 new", "2 gone"]), ["shop.t load"]]);
    await world.play(loaded.slice(-1));
    expect([world.rows(), world.stale, world.toldStale]).toEqual([["1 new", "3 c"], [], []]);
  });

  test("that starts again after a crash forgets its first try", async () => {
    const first = load(500, ["1 a", "2 b", "3 c"]).slice(0, -1);
    const world = await modelWorld().play([ddl(10, KEYLESS)], first, load(900, ["1 a", "3 c"]));
    expect([world.rows(), world.stale]).toEqual([["1 a", "3 c"], []]);
  });

  test("removes nothing if a change that follows it went out first", async () => {
    const world = await modelWorld().play([...streamed, change(950, null, "4 later")], load(900, ["1 new"]));
    expect([world.rows(), world.stale]).toEqual([["1 new", "2 gone", "4 later"], ["shop.t load"]]);
  });

  test("removes nothing with partial-loads", async () => {
    const world = await modelWorld({ source: { partialLoads: true } }).play(streamed, load(900, ["1 new", "3 c"]));
    expect([world.rows(), world.stale, world.boundaries]).toEqual([["1 new", "2 gone", "3 c"], [], []]);
  });

  test("waits for the changes before it that are still held", async () => {
    const world = modelWorld();
    await world.send([...streamed, ...load(900, ["1 new"])]);
    await world.deliver(10);
    expect([world.rows(), world.delivery.outcome]).toEqual([[], "waiting"]);
    await world.deliver();
    expect([world.rows(), world.counts.duplicates]).toEqual([["1 new"], 0]);
  });

  test("clears the mark of a quarantined row, unless one of its own rows is refused", async () => {
    const bad = (record) => record.replace('"id":7', '"id":"x"');
    const world = await modelWorld().play([...streamed, bad(change(120, null, "7 a"))]);
    expect(world.stale).toEqual(["shop.t quarantine"]);
    expect((await world.play(load(500, ["1 a", "7 a", "8 a"]).map(bad))).stale).toEqual(["shop.t quarantine"]);
    expect((await world.play(load(900, ["1 a", "7 a"]))).stale).toEqual([]);
  });

  test("is right in any order of arrival within settle, and with any cut into rounds", () => {
    const rows = ["1 new", "3 c", "4 d", "5 e"];
    const records = [
      change(120, null, "6 gone"),
      ...load(9000, rows),
      change(9100, "3 c", null),
      change(9200, null, "7 g"),
    ];
    const delays = fc.array(fc.tuple(fc.nat(2000), fc.boolean()), { minLength: 9, maxLength: 9 });
    return holds(
      [delays],
      async (draws) => {
        const world = await modelWorld().play(streamed);
        // The change before the load is never behind it by more than a load without positions can see.
        const timed = records.map((record, at) => ({
          record,
          ms: at === 0 ? 0 : 1 + draws[at][0],
          cuts: draws[at][1],
        }));
        const startMs = world.nowMs;
        for (const [at, { record, ms, cuts }] of timed.sort((a, b) => a.ms - b.ms).entries()) {
          world.nowMs = Math.max(world.nowMs, startMs + ms);
          await world.send([record], `shard${at % 3}`);
          if (cuts) await world.deliver(0);
        }
        for (let step = 0; step < 8; step++) await world.deliver(900);
        expect([world.rows(), world.stale]).toEqual([["1 new", "4 d", "5 e", "7 g"], []]);
      },
      60,
    );
  });
});

describe("Debezium", () => {
  const { ddl, change, load } = debezium;

  test("changes that follow a blocking snapshot, but lie below it, are in it already", async () => {
    const world = await modelWorld().play([ddl(10, KEYLESS), change(100, null, "1 a")], load(300, ["1 a", "2 b"]), [
      change(200, null, "2 b"),
      change(300, null, "3 c"),
    ]);
    expect([world.rows(), world.counts.duplicates]).toEqual([["1 a", "2 b", "3 c"], 1]);
  });

  test("a TRUNCATE below a blocking snapshot is replayed with what followed it", async () => {
    const world = await modelWorld().play([ddl(10, KEYED), change(100, null, "1 a")], load(300, ["2 b"]), [
      ddl(150, "TRUNCATE t"),
      change(200, null, "2 b"),
    ]);
    expect([world.rows(), world.stale]).toEqual([["2 b"], []]);
  });

  test.each([
    ["a position", (pos) => pos],
    ["none", () => 0],
  ])("an incremental snapshot with %s mends rows, and removes none", async (_, placed) => {
    const chunk = (pos, rows) => load(pos, rows, { snapshot: "incremental", pos: placed(pos) });
    const world = await modelWorld().play(
      [ddl(10, KEYED), change(100, null, "1 old"), change(110, null, "2 kept")],
      chunk(200, ["1 a"]),
      chunk(300, ["1 b"]),
      [...chunk(400, ["1 a", "3 c"]), change(410, "3 c", "3 d")],
      chunk(300, ["1 b"]),
    );
    expect([world.rows(), world.stale]).toEqual([["1 a", "2 kept", "3 d"], []]);
  });

  test("a resent row of a table without a key is told from an equal row by its ts_us", async () => {
    const [first, twin, last] = load(100, ["1 a", "1 a", "2 b"]).map((record, at) =>
      record.replace('"op":', `"ts_us":${START_MS * 1000 + 7 + at},"op":`),
    );
    const world = await modelWorld().play([ddl(10, KEYLESS), first, twin, first], [twin, last]);
    expect([world.rows(), world.stale, world.counts.duplicates]).toEqual([["1 a", "1 a", "2 b"], [], 2]);
  });

  test("the last row of a snapshot ends every table's load", async () => {
    const other = (pos, rows) => load(pos, rows, { table: "u", snapshot: "true" });
    const world = await modelWorld().play(
      [ddl(10, KEYED), ddl(20, KEYED.replace(" t ", " u ")), change(100, null, "9 gone", { table: "u" })],
      [...other(900, ["1 a"]), ...load(900, ["1 a"])],
    );
    expect([world.rows("u"), world.stale]).toEqual([["1 a"], []]);
  });

  test("the tail of a snapshot that began before the changefeed removes nothing", async () => {
    const world = await modelWorld().play(load(900, ["1 a", "2 b", "3 c"]).slice(1));
    expect([world.boundaries, world.stale]).toEqual([["begin t"], []]);
  });

  test("a new epoch marks every table but those that the new server has loaded", async () => {
    const onNewServer = { file: 1, server: 2, ms: msAt(5000) };
    const world = await modelWorld().play(
      [ddl(10, KEYED), ddl(20, KEYED.replace(" t ", " u ")), change(900, null, "1 old"), change(910, null, "2 gone")],
      load(50, ["1 new", "3 c"], onNewServer),
      [change(60, null, "4 d", onNewServer)],
    );
    expect(world.delivery.state.stop.code).toBe("position-reset");
    await resume(world.storage, "f", { newEpoch: true });
    await world.deliver();
    expect([world.rows(), world.stale]).toEqual([["1 new", "3 c", "4 d"], ["shop.u epoch"]]);
  });
});

describe("Maxwell", () => {
  const { ddl, change, load } = maxwell;

  test("a bootstrap of an empty table empties it", async () => {
    expect((await modelWorld().play([ddl(10, KEYED), change(100, null, "1 a")], load(900, []))).rows()).toEqual([]);
  });

  test("a table without a key that changes during its bootstrap is marked", async () => {
    const world = await modelWorld().play([ddl(10, KEYLESS)], load(900, ["1 a"]), [change(890, null, "1 a")]);
    expect(world.stale).toEqual(["shop.t gap"]);
  });
});

describe("DMS", () => {
  const { change, load } = dms;
  const start = () => modelWorld({ source: { schemaSql: `USE shop; ${KEYED}` } });

  test("a full load ends at the table's next change", async () => {
    const world = await start().play(load(100, ["1 a", "2 gone"]), [change(200, "3 gone")]);
    expect(world.stale).toEqual([]);
    await world.play(load(9000, ["1 b"]));
    expect([world.rows(), world.stale]).toEqual([["1 b", "2 gone", "3 gone"], ["shop.t load"]]);
    await world.play([change(9100, "4 d")]);
    expect([world.rows(), world.stale]).toEqual([["1 b", "4 d"], []]);
  });

  test("a task that starts without a load removes nothing", async () => {
    const world = await start().play(load(100, ["1 a"]), [change(200, "2 b")], load(300, []), [change(400, "3 c")]);
    expect([world.rows(), world.stale]).toEqual([["1 a", "2 b", "3 c"], []]);
  });

  test("a row that comes after the task has started again marks its table", async () => {
    const loaded = load(100, ["1 a", "2 b"]);
    const world = await start().play(loaded.slice(0, -1), load(300, []), loaded.slice(-1), [change(400, "3 c")]);
    expect(world.stale).toEqual(["shop.t gap"]);
  });

  test("a quiet table is marked if the rows of its next load overtake their create-table", async () => {
    const again = [dmsRecord(9001, "load", { data: image("1 b") }), ...load(9000, [])];
    const world = await start().play(load(100, ["1 a", "2 gone"]), again, [change(9100, "4 d")]);
    expect(world.stale).toEqual(["shop.t gap"]);
    await world.play(load(20_000, ["1 b", "4 d"]), [change(20_100, "5 e")]);
    expect([world.rows(), world.stale]).toEqual([["1 b", "4 d", "5 e"], []]);
  });

  test("a renamed table is marked, since its rows stay behind", async () => {
    const world = await start().play(load(100, ["1 a"]), [dmsRecord(200, "rename-table", {})]);
    expect(world.stale).toEqual(["shop.t quarantine"]);
  });

  test.each([
    ["add-column", ["id", "v", "w"], ["shop.t ddl"]],
    ["rename-column", ["id", "w"], ["shop.t ddl"]],
    ["drop-column", ["id"], []],
  ])("without a dump, %s to %j leaves the marks %j", async (operation, names, stale) => {
    const defining = (pos, kind, columns) => {
      const definition = { columns: Object.fromEntries(columns.map((name) => [name, { type: "STRING" }])) };
      return dmsRecord(pos, kind, { control: { "table-def": { ...definition, "primary-key": ["id"] } } });
    };
    const loaded = [defining(100, "create-table", ["id", "v"]), dmsRecord(101, "load", { data: image("1 a") })];
    const world = await modelWorld().play(loaded, [defining(200, operation, names)]);
    expect(world.stale).toEqual(stale);
  });
});
