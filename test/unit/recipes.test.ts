/** The kernel logs whole batches by recipes. Each record by itself goes through its plan, and the two must agree. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { brotliDecompressSync } from "node:zlib";
import { afterEach, expect, test, vi } from "vitest";
import { BatchEncoder } from "../../lib/delivery/batch-encoder.ts";
import { SegmentWriter } from "../../lib/log/segment-writer.ts";
import { DEFAULT_SOURCE } from "../../lib/setup/load.ts";
import { packAggregates } from "../../lib/sources/kpl.ts";
import { batchOf } from "../../lib/stores/record-batch.ts";
import { changes, FORMS } from "../bench/inputs.ts";
import { seeded, seeds } from "../support/random.ts";

const UUID = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
const NUMBERS = ["0", "1", "2", "7", "4294967299", "1767225590000", "463267585064960001"];
const ODD = ["null", '"7"', "7.0", "-1", "9007199254740992", "18446744073709551615", '""', "true", "[]", "{}"];
const GTIDS = [`"${UUID}:5"`, `"${UUID}:t:6"`, `"${UUID}:1-5"`, `"${UUID}:137438953472"`, '"0-1-9"', '"x"', '""'];
const PLACES = ['"b.000002:40"', '"b.1:4294967295"', '"b.1:"', '"b:4"', '".:"'];
const TIMES = ['"2026-01-01T00:00:00.123456Z"', '"2026-01-02T00:00:00Z"', '"1960-01-01T00:00:00Z"', '"soon"'];
const ROWS = ['{"id":1,"v":"a"}', '{"v":null,"id":2}', '{"id":3}', '{"v":"\\"é"}', '{"id":4,"w":{"a":[1]}}'];
const MORE_ROWS = ['{"id":5,"BI_id":6,"v":"b"}', '{"id":1,"ID":2}', "{}"];

/** Each makes a record from `one`, which mostly picks a usual value, and `maybe`, which often leaves a member out. */
const MAKERS = {
  maxwell: ({ one, maybe, rows }) => ({
    ...{ database: '"d"', table: one(['"t"', '"u"']), type: one(['"insert"', '"update"', '"delete"'], []) },
    ...{ ts: one(NUMBERS.slice(0, 4)), ...maybe("xid", NUMBERS), ...maybe("xoffset", NUMBERS) },
    ...{ ...maybe("commit", ["true"]), ...maybe("gtid", GTIDS), ...maybe("position", PLACES), server_id: "4294967295" },
    ...{ data: one(rows), ...maybe("old", rows) },
  }),
  canal: ({ one, maybe, lists }) => ({
    ...{ database: '"d"', table: one(['"t"', '"\\u0074"', '"u"']), isDdl: "false", es: one(NUMBERS) },
    ...{ type: one(['"INSERT"', '"UPDATE"', '"DELETE"'], ['"INIT"']), ...maybe("gtid", GTIDS) },
    ...maybe("mysqlType", ['{"id":"int","v":"text"}', '{"v":"text","id":"int"}', '{"id":"bigint"}']),
    ...{ data: one(lists), ...maybe("old", lists), ...maybe("_seq", NUMBERS) },
    ...maybe("_tidb", [object({ commitTs: one(NUMBERS), ...maybe("claimCheckLocation", ["null", "null", '"s3:"']) })]),
  }),
  dms: ({ one, maybe, rows }) => ({
    ...{ data: one(rows), ...maybe("before", rows, 0.2), ...maybe("image", rows, 0.2) },
    metadata: object({
      ...{ "record-type": '"data"', "schema-name": '"d"', "table-name": '"t"' },
      operation: one(['"insert"', '"update"', '"update"', '"delete"'], ['"load"']),
      ...{ ...maybe("transaction-id", ["4294967299"]), ...maybe("transaction-record-id", ["1", "2", "3"]) },
      ...{ ...maybe("prev-transaction-id", ["4294967299", "1"]), ...maybe("prev-transaction-record-id", ["1", "2"]) },
      ...maybe("commit-timestamp", TIMES),
    }),
  }),
  debezium: ({ one, maybe, rows }) => ({
    ...{ before: one([...rows, "null"]), after: one(rows), op: one(['"c"', '"u"', '"d"'], ['"r"']) },
    source: object({
      ...{ connector: one(['"mysql"', '"mysql"', '"TiCDC"', '"tailrace"'], []), db: '"d"', table: '"t"' },
      ...{ ts_ms: one(NUMBERS.slice(0, 6)), ...maybe("file", ['"b.000007"']), ...maybe("pos", NUMBERS.slice(0, 5)) },
      ...{ ...maybe("row", NUMBERS.slice(0, 4)), ...maybe("gtid", GTIDS), ...maybe("commit_ts", NUMBERS) },
    }),
    ...maybe("transaction", [
      object({ id: one(GTIDS), total_order: one(NUMBERS.slice(0, 4)), ...maybe("data_collection_order", NUMBERS) }),
    ]),
    ...{ ...maybe("ts_us", NUMBERS.slice(0, 6)), ...maybe("ts_ms", NUMBERS.slice(0, 6)) },
  }),
};

function object(members) {
  return `{${Object.entries(members).map(([name, value]) => `"${name}":${value}`)}}`;
}

function generated(make, random) {
  const one = (usual, odd = ODD) => random.pick(odd.length > 0 && random.chance(0.02) ? odd : usual);
  const maybe = (name, usual, chance = 0.7) => (random.chance(chance) ? { [name]: one(usual) } : {});
  return Array.from({ length: 1500 }, () => {
    const rows = [random.pick(ROWS), random.pick(ROWS), random.pick([...ROWS, ...MORE_ROWS])];
    const length = random.between(1, 3);
    const lists = [0, 1].map(() => `[${Array.from({ length }, () => random.pick(rows))}]`);
    const text = object(make({ one, maybe, rows, lists }));
    return random.chance(0.01) ? random.pick([text.slice(0, -9), ` ${text}\n`, `${text}x`, "null"]) : text;
  });
}

/** Returns the share of the entries that the kernel has made. */
function expectAgreement(payloads, sequenceOf = (at) => at + 1) {
  const records = payloads.map((data, at) => ({ data: Buffer.from(data), line: 120 + at, arrivalMs: at / 8 }));
  const [writer, plain] = [new SegmentWriter(), new BatchEncoder(DEFAULT_SOURCE)];
  const added = vi.spyOn(SegmentWriter.prototype, "addLogged").mockImplementation(() => expect.unreachable());
  vi.spyOn(plain.decoder, "express").mockReturnValue((index) => index);
  for (const [at, { data, ...arrival }] of records.entries())
    plain.addRecord(writer, data, { ...arrival, sequence: sequenceOf(at), part: 0 });
  added.mockReset();

  const batch = { ...batchOf(records), sequences: records.map((_, at) => sequenceOf(at)) };
  const [expected, { pieces, contents }] = [writer.finish(), new BatchEncoder(DEFAULT_SOURCE).encode(batch, 0)];
  expect(contents).toEqual(expected.contents);
  expect(Buffer.concat(pieces).equals(Buffer.concat(expected.pieces))).toBe(true);
  return added.mock.calls.reduce((bytes, [{ entries }]) => bytes + entries.length, 0) / pieces[1].length;
}

afterEach(() => vi.restoreAllMocks());

test.each(Object.keys(MAKERS))("%s records of all forms give the same segment either way", (producer) => {
  for (const seed of seeds(3 * Number(process.env.TAILRACE_SEEDS ?? 1))) {
    const records = generated(MAKERS[producer], seeded(seed));
    const sequenceOf = seed % 2 === 0 ? (at) => 2 ** 40 + at : (at) => String(10n ** 55n + BigInt(at));
    // A form's first record is decoded by its plan.
    expect(expectAgreement([...records, ...records], sequenceOf), `seed ${seed}`).toBeGreaterThan(0.1);
  }
});

test.each(["debezium", "debezium-schemaless", "debezium-quirks", "debezium-other-modes", "maxwell"])(
  "so do the real records in %s",
  (name) => {
    const text = brotliDecompressSync(readFileSync(join(import.meta.dirname, `../fixtures/${name}.jsonl.br`)));
    const records = String(text).split("\n");
    expect(expectAgreement([...records, ...records])).toBeGreaterThan(0);
  },
);

test.each(Object.keys(FORMS))("nearly all usual %s rows go by recipes, in aggregates too", (form) => {
  const records = Array.from(changes({ rows: 3000, tables: 3 }), (change) => Buffer.from(FORMS[form](change)));
  expect(expectAgreement(records)).toBeGreaterThan(0.98);
  expect(expectAgreement(packAggregates(records, { partitionKey: "k" }))).toBeGreaterThan(0.98);
});

test("records around the sizes of the kernel's areas are logged whole", () => {
  const canal = (rows, old = "null") =>
    `{"database":"d","table":"t","isDdl":false,"type":"UPDATE","data":[${rows}],"old":${old}}`;
  const long = (bytes) => canal([`{"id":1,"v":"${"x".repeat(bytes)}"}`], '[{"id":2}]');
  const many = (count) => canal(Array(count).fill('{"id":1}'));
  const sizes = [10, 65_400, 65_600, 2 ** 20 - 120, 2 ** 20, 3 << 20];
  const records = [...sizes.map(long), ...[16_383, 16_384, 16_385, 100_000].map(many)].flatMap((one) => [long(1), one]);
  expect(expectAgreement([...records, ...Array(3000).fill(many(9))])).toBeGreaterThan(0.1);
});
