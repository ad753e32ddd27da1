/** Histories in which statements arrive in each other's place. Each step is delivered before the next. */
import { describe, expect, test } from "vitest";
import { cureFor } from "../../lib/model/stale.ts";
import { staleTablesOf } from "../../lib/ops/stale.ts";
import { debeziumDdl, debeziumRow } from "../support/records.ts";
import { writtenWorld } from "./written.ts";

const insert = (pos, after, table = "t") => debeziumRow({ pos, after, table });
const ddl = (pos, sql, table = "t") => debeziumDdl(sql, { pos, table });
const rename = (pos, from, to) => ddl(pos, `RENAME TABLE ${from} TO ${to}`, to);
const load = (table = "t") =>
  ["first", "last"].map((snapshot, id) => debeziumRow({ pos: 9000, table, after: { id, v: 0 }, server: 0, snapshot }));

/** Table `t` has a row at first. */
async function worldAfter(steps, sink = "files") {
  const world = writtenWorld({ sink });
  let ending = await world.settle(insert(100, { id: 1, v: 0 }));
  for (const step of steps) ending = await world.settle(...[step].flat());
  expect(ending.stop).toBeUndefined();
  return { world, stale: Object.fromEntries(ending.stale) };
}
const staleAfter = async (...steps) => (await worldAfter(steps)).stale;

describe("a table that lacks its rows is marked, though the catalog does not have it,", () => {
  const renames = [rename(200, "t", "u"), rename(300, "u", "w"), rename(400, "w", "x")];

  test.each(["021", "102", "120", "201", "210"])("when its three RENAMEs arrive in the order %s", async (order) => {
    expect(await staleAfter(...[...order].map((at) => renames[at]))).toHaveProperty("x");
  });

  test("when two late RENAMEs share a round", async () => {
    expect(await staleAfter(renames[2], [renames[1], renames[0]])).toHaveProperty("x");
  });

  test("when a late DROP DATABASE takes a table that has since been moved into it", async () => {
    const moved = debeziumDdl("RENAME TABLE shop.t TO old.t", { pos: 300, database: "old" });
    expect(await staleAfter(moved, ddl(200, "DROP DATABASE old", ""))).toEqual({ "old.t": ["gap"] });
  });

  test("until it is loaded", async () => {
    expect(await staleAfter(renames[1], renames[0], load("w"))).not.toHaveProperty("w");
  });

  test("but not if it has been dropped since", async () => {
    expect(await staleAfter([renames[1], ddl(400, "DROP TABLE w", "w")], renames[0])).not.toHaveProperty("w");
  });
});

describe("a mark for columns or keys that may be wrong", () => {
  const swapped = [ddl(300, "ALTER TABLE t DROP c"), ddl(200, "ALTER TABLE t ADD c INT")];

  test.each([
    ["ADD c INT", "DROP c"],
    ["ADD c INT", "RENAME COLUMN c TO d"],
    ["DROP v", "ADD v INT"],
    ["MODIFY v BIGINT", "MODIFY v TEXT"],
    ["DROP PRIMARY KEY, ADD PRIMARY KEY (v)", "DROP PRIMARY KEY, ADD PRIMARY KEY (id, v)"],
  ])("outlasts a load and a TRUNCATE, where %s came after %s", async (older, newer) => {
    const steps = [ddl(300, `ALTER TABLE t ${newer}`), ddl(200, `ALTER TABLE t ${older}`)];
    expect(await staleAfter(...steps, load(), ddl(9100, "TRUNCATE t"))).toEqual({ t: ["definition"] });
  });

  test("is not made by statements on different columns", async () => {
    const steps = [ddl(300, "ALTER TABLE t ADD d INT"), ddl(200, "ALTER TABLE t ADD c INT")];
    expect(await staleAfter(...steps, ddl(400, "TRUNCATE t"))).toEqual({});
  });

  test("is made where an ALTER and a RENAME change places", async () => {
    const lostAlter = [rename(300, "t", "u"), ddl(200, "ALTER TABLE t DROP v")];
    const earlyAlter = [ddl(300, "ALTER TABLE u DROP v", "u"), rename(200, "t", "u")];
    for (const steps of [lostAlter, earlyAlter])
      expect(await staleAfter(...steps, ddl(400, "TRUNCATE u", "u"))).toEqual({ u: ["definition"] });
  });

  test("is made for a copy that changed places with an ALTER of its model, and not for the model", async () => {
    const [copy, alter] = [(pos) => ddl(pos, "CREATE TABLE u LIKE t", "u"), (pos) => ddl(pos, "ALTER TABLE t DROP v")];
    expect(await staleAfter(copy(300), alter(200))).toEqual({ u: ["gap", "definition"] });
    expect(await staleAfter(alter(300), copy(200))).toEqual({ u: ["gap", "definition"] });
  });

  test("passes to a later copy", async () => {
    expect((await staleAfter(...swapped, ddl(400, "CREATE TABLE u LIKE t", "u"))).u).toEqual(["definition"]);
  });

  test("keeps its cure when another cause follows", async () => {
    const { world } = await worldAfter([...swapped, ddl(400, "ALTER TABLE t ADD d INT DEFAULT (RAND())")]);
    const [{ causes, cure }] = await staleTablesOf(world.storage, await world.drain());
    expect([causes, cure]).toEqual([["gap", "definition", "ddl"], cureFor({ cause: "definition" })]);
  });

  test("stays when a table that the catalog has lost is renamed onto it", async () => {
    const created = ddl(150, "CREATE TABLE w (id INT PRIMARY KEY, b INT)", "w");
    const steps = [rename(300, "w", "t"), ddl(200, "RENAME TABLE w TO u, t TO w", "w"), rename(400, "t", "w")];
    expect((await staleAfter(created, ...steps)).w).toContain("definition");
  });

  test("goes with its table", async () => {
    expect(await staleAfter(...swapped, ddl(400, "DROP TABLE t"))).toEqual({});
  });

  test.each(["hive csv", "iceberg"])("goes with a snapshot that describes the table, in %s", async (sink) => {
    const create = debeziumDdl("CREATE TABLE t (id INT PRIMARY KEY, v INT)", { pos: 9000, server: 0, snapshot: true });
    const { world, stale } = await worldAfter([...swapped, [create, ...load()]], sink);
    expect([await world.rowsOf(), stale]).toEqual([["0 0", "1 0"], {}]);
  });
});
