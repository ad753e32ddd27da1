/** However statements that reuse names change places, a table equals its source or is marked. TAILRACE_SEEDS runs more. */
import { expect, test } from "vitest";
import { seeded, seeds } from "../support/random.ts";
import { debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";
import { lines } from "../support/workload.ts";
import { tablesIn } from "./replay.ts";
import { reusedNames } from "./reused-names.ts";
import { writtenWorld } from "./written.ts";

const SEEDS = seeds(100 * Number(process.env.TAILRACE_SEEDS ?? 1));
const APART_MS = 1100;

function debezium({ table, sql, load, before, after }, pos, ms) {
  if (!load) return [sql ? debeziumDdl(sql, { table, pos, ms }) : debeziumRow({ table, before, after, pos, ms })];
  const at = { table, pos, ms, server: 0 };
  const columns = ["id INT PRIMARY KEY", ...(load.columns ?? []).map((column) => `${column} INT`)];
  const statements = load.columns ? [`DROP TABLE IF EXISTS shop.${table}`, `CREATE TABLE ${table} (${columns})`] : [];
  const placeOf = (number) => (number === load.rows.length - 1 ? "last" : number > 0 || "first");
  return [
    ...statements.map((statement) => debeziumDdl(statement, { ...at, snapshot: true })),
    ...load.rows.map((row, number) => debeziumRow({ ...at, after: row, snapshot: placeOf(number) })),
  ];
}

function maxwell({ table, sql, load, before, after }, pos, ms) {
  const record = (type, more) => JSON.stringify({ database: "shop", table, type, ts: Math.floor(ms / 1000), ...more });
  const bootstrap = (part, data = {}) => record(`bootstrap-${part}`, { data });
  if (load) return [bootstrap("start"), ...load.rows.map((row) => bootstrap("insert", row)), bootstrap("complete")];
  const position = `binlog.000001:${pos}`;
  if (sql) return [record("table-alter", { ts: ms, sql, position })];
  const old = before && after && Object.fromEntries(Object.entries(before).filter(([key, was]) => after[key] !== was));
  const type = before ? (after ? "update" : "delete") : "insert";
  return [record(type, { position, xid: pos, commit: true, data: after ?? before, old })];
}

function inOrderOfArrival(entries, producer, delayOf) {
  const arrivals = entries.map((entry, at) => {
    const ms = START_MS + at * APART_MS;
    return { records: producer(entry, 1000 + at * 100, ms), ms: ms + delayOf(entry, at) };
  });
  return arrivals.sort((a, b) => a.ms - b.ms);
}

/** Gives how many tables it has compared. */
async function expectEqualOrMarked(world, { stale }, { names, tables }, seed) {
  const found = await tablesIn(world.watched);
  const unmarked = names.filter((name) => !stale.has(name));
  for (const name of unmarked)
    expect(lines(found.get(name) ?? []), `${name} of seed ${seed}`).toEqual(lines(tables.get(name)?.rows ?? []));
  return unmarked.filter((name) => tables.get(name)?.rows.length > 0).length;
}

test.each([false, true])("beyond settle, and after a load of every table (a load among them: %s)", async (withLoad) => {
  let compared = 0;
  for (const seed of SEEDS) {
    const random = seeded(seed);
    const [producer, source] = [random.pick([debezium, maxwell]), reusedNames(random, { withLoad })];
    const world = writtenWorld({ sink: "iceberg" });
    const delayOf = (_, at) => (at > 1 && random.chance(0.4) ? random.below(7000) : 0);
    for (const { records } of inOrderOfArrival(source.entries, producer, delayOf)) {
      await world.arrive(...records);
      if (random.chance(0.8)) await world.drain();
    }
    let ending = await world.drain();
    if (ending.stop?.code === "late-truncate") continue;
    expect(ending.stop, `seed ${seed}`).toBeUndefined();
    compared += await expectEqualOrMarked(world, ending, source, seed);

    for (const [at, [table, { rows }]] of [...source.tables].entries()) {
      if (rows.length === 0) continue;
      world.nowMs += 200_000;
      ending = await world.settle(...producer({ table, load: { rows } }, 9000 + at * 100, world.nowMs));
    }
    compared += await expectEqualOrMarked(world, ending, source, seed);
  }
  expect(compared).toBeGreaterThan(SEEDS.length / 2);
});

test("within settle, with a load among them, where marks are rare but for a bootstrap", async () => {
  let marked = 0;
  for (const seed of SEEDS) {
    const random = seeded(seed);
    const [producer, source] = [random.pick([debezium, maxwell]), reusedNames(random, { withLoad: true })];
    const world = writtenWorld({ sink: "iceberg" });
    const delayOf = ({ load }) => (load ? 0 : random.below(4000));
    for (const { records, ms } of inOrderOfArrival(source.entries, producer, delayOf)) {
      world.nowMs = Math.max(world.nowMs, ms);
      await world.arrive(...records);
      if (random.chance(0.5)) await world.deliver();
    }
    for (let second = 0; second < 6; second++) {
      world.nowMs += 1000;
      await world.deliver();
    }
    const ending = await world.drain();
    expect(ending.stop, `seed ${seed}`).toBeUndefined();
    if (producer === debezium) marked += ending.stale.size;
    await expectEqualOrMarked(world, ending, source, seed);
  }
  expect(marked).toBeLessThan(SEEDS.length / 50);
});
