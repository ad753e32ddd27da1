/** The kernel projects whole transactions for MySQL. Row by row, a replica must get the very same, and the same marks. */
import { afterEach, expect, test, vi } from "vitest";
import { openDeferral } from "../../lib/delivery/lanes/hand-out.ts";
import { staleTablesOf } from "../../lib/ops/stale.ts";
import { changefeedFromOptions } from "../../lib/setup/load.ts";
import { Rows } from "../../lib/transform/rows.ts";
import { changes, createTable, FORMS, tableName } from "../bench/inputs.ts";
import { history } from "../support/either-way.ts";
import { captured } from "../support/fixtures.ts";
import { memoryStorage, runHere } from "../support/job.ts";
import { seeds } from "../support/random.ts";
import { canalDdl, debeziumDdl, debeziumRow, START_MS } from "../support/records.ts";

const applied = vi.hoisted(() => []);
vi.mock("../../lib/sinks/mysql/replica.ts", () => {
  const text = (row) => row?.bytes.toString("latin1", row.start, row.end);
  const shown = (row) => ({ ...row, table: row.table.table, before: text(row.before), after: text(row.after) });
  class Replica {
    marks = new Map();
    async apply(feed) {
      for await (const steps of feed.steps(this.marks)) {
        for (const step of steps) {
          applied.push({ ...step, rows: step.rows?.map(shown) });
          this.marks = step.marks ?? this.marks;
        }
      }
      return { outcome: "flushed" };
    }
    close() {}
  }
  return { Replica };
});
vi.mock("../../lib/delivery/lanes/hand-out.ts", { spy: true });

const routed = (more) => ({ sink: { dispatchers: [{ matcher: ["*.*"], ...more }] } });
const SETTINGS = [
  {},
  { "max-round-bytes": 9000, "safe-mode": true },
  { sink: { "column-selectors": [{ matcher: ["*.a", "*.b"], columns: ["*", "!note", "!v"] }] } },
  routed({ "target-schema": "all", "target-table": "{table}", merge: true }),
];

async function apply(records, settings) {
  const storage = memoryStorage();
  storage.runtime = { ...storage.runtime, nowMs: () => START_MS, log: { info() {}, warn() {} } };
  const deliver = vi.spyOn(Rows.prototype, "deliver").mockClear();
  const changefeed = changefeedFromOptions("feed", "mysql://root@127.0.0.1:1/", settings);
  const { outcome, state } = await runHere(records, changefeed, storage);
  const stale = (await staleTablesOf(storage, state)).map(({ table, causes }) => `${table} ${causes.toSorted()}`);
  const result = { outcome, stop: state.stop?.code, counts: state.counts, stale, steps: applied.splice(0) };
  return { result, oneByOne: deliver.mock.calls.length };
}

/** Compares with a run in which no row waits. Gives the result, and the share of its rows that the kernel took. */
async function eitherWay(records, settings = {}) {
  vi.mocked(openDeferral).mockReturnValue(undefined);
  const expected = await apply(records, settings);
  vi.mocked(openDeferral).mockReset();
  const { result, oneByOne } = await apply(records, settings);
  expect(result).toEqual(expected.result);
  return { ...result, share: 1 - oneByOne / expected.oneByOne };
}

afterEach(() => vi.restoreAllMocks());

test.each([...SETTINGS.entries()])("random histories give the same steps with settings %i", async (at, settings) => {
  const shares = [];
  for (const seed of seeds(8 * Number(process.env.TAILRACE_SEEDS ?? 1), 100 * at))
    shares.push((await eitherWay(history(seed), settings)).share);
  expect(shares.some((share) => share > 0)).toBe(true);
});

test.each(["debezium", "maxwell"])("so does what the real %s wrote", async (producer) => {
  expect((await eitherWay(captured(producer))).share).toBeGreaterThan(0);
});

test("usual rows all go express, over many blocks", async () => {
  const tables = [0, 1, 2].map((number) => canalDdl(createTable(tableName(number)), { table: tableName(number) }));
  const records = [...tables, ...Array.from(changes({ rows: 30_000, tables: 3 }), FORMS["canal-json"])];
  expect(await eitherWay(records)).toMatchObject({ counts: { delivered: 30_000 }, share: 1 });
});

test("a parent's delete that the replica repeats marks no child, though the rows before it have waited", async () => {
  const row = (table, pos, images) => debeziumRow({ table, pos, ...images });
  const records = [
    debeziumDdl("CREATE TABLE p (id int PRIMARY KEY)", { table: "p", pos: 10 }),
    debeziumDdl("CREATE TABLE c (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE)", {
      table: "c",
      pos: 20,
    }),
    row("p", 30, { after: { id: 1 } }),
    row("c", 40, { after: { id: 1 } }),
    row("p", 50, { before: { id: 1 } }),
    row("p", 60, { after: { id: 2 } }),
  ];
  expect(await eitherWay(records)).toMatchObject({ counts: { delivered: 4 }, stale: [], share: 0.5 });
});
