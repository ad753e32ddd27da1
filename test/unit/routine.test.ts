/** Routine transactions pass admission by. It must have had nothing to say of them. */
import { afterEach, describe, expect, test, vi } from "vitest";
import { resume } from "../../lib/ops/control.ts";
import { Admission } from "../../lib/transform/admission.ts";
import { Continuity } from "../../lib/transform/continuity.ts";
import { Backlog } from "../../lib/transform/deferred/backlog.ts";
import { Routine } from "../../lib/transform/routine.ts";
import { changes, createTable, FORMS, tableName } from "../bench/inputs.ts";
import { writtenWorld } from "../simulation/written.ts";
import { deliver, history } from "../support/either-way.ts";
import { erasureSite } from "../support/erasure.ts";
import { captured } from "../support/fixtures.ts";
import { seeded, seeds } from "../support/random.ts";
import { canalDdl, canalRow, debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";

const OPTIONS = "protocol=csv&include-commit-ts=true&include-seq=true";
const FORM_NAMES = ["canal-json", "debezium-schemaless", "maxwell", "dms"];
const SEEDS = 8 * Number(process.env.TAILRACE_SEEDS ?? 1);

afterEach(() => vi.restoreAllMocks());

async function watched(records, options, settings, job) {
  const [admit, store] = [vi.spyOn(Admission.prototype, "transaction"), vi.spyOn(Continuity.prototype, "store")];
  const result = await deliver(records, options, settings, job);
  const seen = { admitted: admit.mock.calls.length, result: { ...result, stored: store.mock.results } };
  vi.restoreAllMocks();
  return seen;
}

/** Gives the result, and the share of its transactions that were routine. */
async function eitherWay(records, settings = {}, job = {}, options = OPTIONS) {
  const quick = await watched(records, options, settings, job);
  vi.spyOn(Routine.prototype, "take").mockImplementation((_, start) => start);
  const ordinary = await watched(records, options, settings, job);
  expect(quick.result).toEqual(ordinary.result);
  return { ...quick.result, share: 1 - quick.admitted / ordinary.admitted };
}

function orders(form, rows, tables) {
  const names = Array.from({ length: tables }, (_, number) => tableName(number));
  const definitions = names.map((table) => canalDdl(createTable(table), { table }));
  return [...definitions, ...Array.from(changes({ rows, tables }), FORMS[form])];
}

/** With records that are lost, sent again, and out of turn. */
function troubled(records, random) {
  const sent = records.flatMap((record) =>
    random.chance(0.004) ? [] : random.chance(0.01) ? [record, record] : record,
  );
  for (let at = 0; at < sent.length; at++)
    if (random.chance(0.005)) sent.splice(at + random.between(1, 400), 0, ...sent.splice(at, 1));
  return sent;
}

test.each(FORM_NAMES)("nearly all of a healthy %s stream is routine", async (form) => {
  const { counts, share } = await eitherWay(orders(form, 4000, 3));
  expect(counts.delivered).toBe(4000);
  expect(share).toBeGreaterThan(0.95);
});

test.each(FORM_NAMES)("a troubled %s stream gives the same rows, counts and marks", async (form) => {
  const results = [];
  for (const seed of seeds(SEEDS / 2)) {
    const records = troubled(orders(form, 1500, 1 + (seed % 2)), seeded(seed));
    results.push(await eitherWay(records, { "max-round-bytes": 40_000 }, { shards: 1 + (seed % 3) }));
  }
  expect(Math.max(...results.map(({ share }) => share))).toBeGreaterThan(0.1);
});

test.each([
  ["as they are", {}],
  ["in small rounds", { "max-round-bytes": 9000 }],
  ["filtered", { filter: { rules: ["*.*", "!*.b"] } }],
  [
    "merged",
    { sink: { dispatchers: [{ matcher: ["*.*"], "target-schema": "all", "target-table": "{table}", merge: true }] } },
  ],
])("random histories with DDL give the same, %s", async (_, settings) => {
  const shares = [];
  for (const seed of seeds(SEEDS))
    shares.push((await eitherWay(troubled(history(seed), seeded(seed)), settings)).share);
  expect(Math.max(...shares)).toBeGreaterThan(0.1);
});

test.each(["debezium-incremental", "debezium-online-changes", "debezium-schemaless", "maxwell"])(
  "a troubled capture of %s gives the same",
  async (name) => {
    for (const seed of seeds(SEEDS / 8))
      await eitherWay(troubled(captured(name), seeded(seed)), { "max-round-bytes": 200_000 });
  },
);

describe("amid routine transactions", () => {
  const TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int)";
  const inserts = (first) => Array.from({ length: 20 }, (_, at) => ({ after: { id: first + at, v: 0 } }));
  const sentAt = (sentUs, record) => JSON.stringify({ ...JSON.parse(record), ts_us: sentUs });

  /** Each change has a position of its own, unless it names one. */
  function amid(unusual, statements = [TABLE]) {
    const all = [...inserts(1), ...unusual, ...inserts(101)];
    return eitherWay([
      ...statements.map((sql, at) => debeziumDdl(sql, { table: sql.split(" ")[2], pos: 1 + at })),
      ...all.map(({ sentUs = 1, ...change }, at) => sentAt(sentUs, debeziumRow({ pos: 100 + at, ...change }))),
    ]);
  }

  test("a parent's delete marks its child", async () => {
    const child = "CREATE TABLE child (id int PRIMARY KEY, t int, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)";
    const changes = [{ table: "child", after: { id: 1, t: 1 } }, ...inserts(51), { before: { id: 1, v: 0 } }];
    expect((await amid(changes, [TABLE, child])).stale).toEqual(["shop.child cascade"]);
  });

  test("a compressed transaction is put in the order in which it was sent", async () => {
    const { files, stale, share } = await amid([
      { pos: 120, sentUs: 20, before: { id: 50, v: 1 }, after: { id: 50, v: 2 } },
      { pos: 120, sentUs: 10, after: { id: 50, v: 1 } },
    ]);
    const lines = Object.entries(files).flatMap(([path, text]) => (path.endsWith(".csv") ? text.split("\r\n") : []));
    expect([lines.flatMap((line) => line.match(/,50,\d$/) ?? []), stale]).toEqual([[",50,1", ",50,2"], []]);
    expect(share).toBeGreaterThan(0.9);
  });

  test("the halves of a key change are known as such, so that a replica can make an update of them", async () => {
    const add = vi.spyOn(Backlog.prototype, "add");
    // Alone in its transaction, it could be a compressed one.
    const halves = [{ before: { id: 1, v: 0 } }, { after: { id: 50, v: 0 } }].map((half) => ({ ...half, pos: 120 }));
    const transaction = [...halves, { before: { id: 2, v: 0 } }].map((change) => ({ ...change, gtid: "1:120" }));
    const records = [...inserts(1), ...transaction, ...inserts(101)].map((change, at) =>
      debeziumRow({ pos: 100 + at, gtid: `1:${100 + at}`, ...change }),
    );
    const admit = vi.spyOn(Admission.prototype, "transaction");
    await deliver([debeziumDdl(TABLE, { pos: 1 }), ...records], OPTIONS);
    expect(add.mock.calls.flatMap(([, , isSplit], at) => (isSplit ? at : []))).toEqual([20, 21]);
    expect(admit.mock.calls.every(([rows]) => rows.length === 1)).toBe(true);
  });

  test("the resend of an erased row stays out of a replay", async () => {
    const site = erasureSite("protocol=parquet&layout=hive");
    const records = inserts(1).map((change, at) => canalRow({ ...change, ms: START_MS + at }));
    await site.run(records, { shards: 1 });
    await site.erase("id = 10");
    await site.run([records[9]], { shards: 1 });
    await resume(site.storage, "default", { fromTs: 1n });
    await site.run([], { lake: "again", shards: 1 });
    expect(await site.rows("SELECT count(*), max(id = 10) FROM shop_t_latest", { lake: "again" })).toEqual([
      "19 false",
    ]);
  });

  test("a loaded row that directly follows changes without a position is still judged", async () => {
    const common = { database: "shop", table: "t", ts: START_MS / 1000, primary_key_columns: ["id"] };
    const record = (type, id, more) => JSON.stringify({ ...common, type, ...more, data: { id, v: 0 } });
    const streamed = [1, 2, 3].map((id) => record("insert", id, { xid: id, commit: true }));
    const loaded = Array(2).fill(record("bootstrap-insert", 4));
    const { counts } = await eitherWay([canalDdl(TABLE), ...streamed, ...loaded]);
    expect([counts.delivered, counts.duplicates]).toEqual([4, 1]);
  });

  test("a transaction that comes long after its END takes its mark back", async () => {
    const transaction = (pos) => {
      const id = `11111111-0000-0000-0000-111111111111:${pos}`;
      const row = JSON.parse(debeziumRow({ pos, gtid: id, after: { id: pos, v: 0 } }));
      const data_collections = [{ data_collection: "shop.t", event_count: 1 }];
      return [
        { ...row, transaction: { id, total_order: 1, data_collection_order: 1 } },
        { status: "END", id, event_count: 1, data_collections, ts_ms: START_MS },
      ].map((record) => JSON.stringify(record));
    };
    const world = writtenWorld({ sink: "iceberg" });
    const [row, end] = transaction(130);
    await world.settle(...transaction(100));
    await world.settle(end);
    world.nowMs += 60_000;
    expect((await world.settle()).stale.get("t")).toEqual(["incomplete"]);
    const { stale } = await world.settle(...transaction(110), ...transaction(120), row);
    expect(stale.size).toBe(0);
  });

  test("a transaction without its last row marks its table", async () => {
    const row = (id, end) => {
      const place = { position: `binlog.000001:${100 + id}`, xid: id, ts: START_MS / 1000 };
      return JSON.stringify({ database: "shop", table: "t", type: "insert", ...place, ...end, data: { id } });
    };
    const records = Array.from({ length: 40 }, (_, id) => row(id, id === 20 ? { xoffset: 0 } : { commit: true }));
    expect((await eitherWay(records)).stale).toEqual(["shop.t incomplete"]);
  });

  test("a table that was emptied and filled again is marked by a snapshot that brings no row of it", async () => {
    const [row, read] = [
      { id: 0, v: 0 },
      { pos: 900, ms: START_MS + 200_000, snapshot: true },
    ];
    const { stale } = await eitherWay([
      debeziumDdl(TABLE, { pos: 1 }),
      debeziumRow({ after: row, pos: 2, gtid: "1:1" }),
      debeziumRow({ before: row, pos: 3, gtid: "1:1" }),
      ...inserts(1).map((change, at) => debeziumRow({ ...change, pos: 100 + at, gtid: `1:${2 + at}` })),
      ...["DROP TABLE IF EXISTS shop.t", TABLE].map((sql) => debeziumDdl(sql, read)),
      debeziumRow({ ...read, table: "other", after: row, snapshot: "last" }),
    ]);
    expect(stale).toEqual(["shop.t load"]);
  });

  test("a change from DMS ends its table's load, after one that is merely out of turn", async () => {
    const record = (operation, id) => {
      const timestamp = new Date(START_MS + id * 1000).toISOString();
      const names = { "schema-name": "shop", "table-name": "t" };
      const metadata = { timestamp, "commit-timestamp": timestamp, "record-type": "data", operation, ...names };
      return JSON.stringify({ data: { id }, metadata });
    };
    const records = [
      ...[1, 2].map((id) => record("insert", id)),
      ...[100, 101].map((id) => record("load", id)),
      ...[3, 102, 103].map((id) => record("insert", id)),
    ];
    const { counts } = await eitherWay(records, {}, {}, "protocol=parquet&layout=hive");
    expect(counts.delivered).toBe(records.length);
  });
});
