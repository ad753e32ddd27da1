/** The WebAssembly scanner, and the batches that it reads in place. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { BatchEncoder } from "../../lib/delivery/batch-encoder.ts";
import { SegmentWriter } from "../../lib/log/segment-writer.ts";
import { unpackRow } from "../../lib/model/row.ts";
import { DEFAULT_SOURCE } from "../../lib/setup/load.ts";
import { createDecoder } from "../../lib/sources/decode.ts";
import { knowledge } from "../../lib/sources/json/knowledge.ts";
import { MAX_RECORD_BYTES } from "../../lib/sources/json/scanner.ts";
import { packAggregates } from "../../lib/sources/kpl.ts";
import { batchOf, dataOf, joinRecords, RecordGatherer } from "../../lib/stores/record-batch.ts";
import { changes, FORMS } from "../bench/inputs.ts";
import { holds, orRefused, textOf } from "../support/property.ts";

const maxwell = (data, more = "") => Buffer.from(`{"database":"d","table":"t","type":"insert",${more}"data":${data}}`);
const canal = (data) => Buffer.from(`{"database":"d","table":"t","isDdl":false,"type":"INSERT","data":${data}}`);
const parsed = (json) => orRefused(() => [JSON.parse(json)], "SyntaxError");

const ESCAPES = String.raw`\n \b \/ \" \\ \x \u0000 \u0022 \u00e9 \u07FF \u0800 \ud83d\ude00 \udbff \udc00 \u00g0 \u1`;
const TOKENS = ["null", "nul", "true", "false", "fals", '"a"', '"a":', "1234567890123456", ..."{}[],: \n01-+.eE"];

test("a string is read as JSON.parse reads it, wherever its escapes fall", () => {
  const decode = createDecoder(DEFAULT_SOURCE);
  const pieces = [...ESCAPES.split(" "), "a", "é", "😀", "\t", "\x7f", "x".repeat(15), "y".repeat(4100)];
  return holds(
    [textOf(pieces, 5)],
    (text) => {
      const expected = parsed(`"${text}"`);
      const row = orRefused(() => unpackRow(decode(maxwell(`{"v":"${text}"}`))[0].after));
      expect(row).toEqual(expected !== "SyntaxError" && expected[0].isWellFormed() ? expected : "Refusal");
    },
    2000,
  );
});

test("a value is taken if JSON.parse takes it, and only then", () => {
  const decode = createDecoder(DEFAULT_SOURCE);
  return holds(
    [textOf(TOKENS, 5)],
    (text) => {
      const record = maxwell(`{"v":[${text}]}`);
      expect(orRefused(() => decode(record)) === "Refusal").toBe(parsed(record.toString()) === "SyntaxError");
    },
    3000,
  );
});

test("a whole number is exact, or is refused", () => {
  const decode = createDecoder(DEFAULT_SOURCE);
  const near = fc.tuple(fc.constantFrom(0n, 2n ** 32n, 2n ** 53n, 10n ** 19n, 2n ** 64n), fc.bigInt(-3n, 3n));
  return holds([fc.oneof(near, fc.tuple(fc.bigInt(0n, 2n ** 54n), fc.constant(0n)))], ([base, offset]) => {
    const xid = base + offset;
    const read = orRefused(() => decode(maxwell('{"v":1}', `"xid":${xid},`))[0].transaction);
    expect(read).toBe(xid >= 0n && xid < 2n ** 53n ? Number(xid) : "Refusal");
  });
});

const whole = Object.values(FORMS).flatMap((form) =>
  Array.from(changes({ rows: 6, tables: 2 }), form).map((text) => Buffer.from(text)),
);
const records = fc.array(
  fc.oneof(
    fc.constantFrom(...whole).map((data) => [data]),
    fc.tuple(fc.constantFrom(...whole), fc.nat(600)).map(([data, at]) => [data.subarray(0, at), data.subarray(at)]),
    fc.constantFrom(
      [Buffer.alloc(0)],
      [Buffer.from("null"), Buffer.from(`\ufeff${whole[0]}`)],
      // Together these two are UTF-8, and apart neither is.
      [Buffer.from([...maxwell('{"v":1}'), 0xc3]), Buffer.from([0xa9, ...maxwell('{"v":2}')])],
      [maxwell(`{"v":"${"é".repeat(40_000)}"}`)],
      packAggregates(whole.slice(0, 3), { partitionKey: "k" }),
    ),
  ),
  { minLength: 1 },
);

test("a batch gives the segment that its records give one at a time", () => {
  const encoder = new BatchEncoder(DEFAULT_SOURCE);
  return holds(
    [records, fc.constantFrom(1, 95, 2 ** 31 - 4, 2 ** 50)],
    (groups, first) => {
      const list = groups.flat().map((data, at) => ({ data, sequence: String(first + at), arrivalMs: at, line: at }));
      const writer = new SegmentWriter();
      for (const { data, ...arrival } of list) encoder.addRecord(writer, data, { ...arrival, part: 0 });
      const { pieces } = encoder.encode({ ...batchOf(list), sequences: list.map((_, at) => first + at) }, 0);
      expect(Buffer.concat(pieces).equals(Buffer.concat(writer.finish().pieces))).toBe(true);
    },
    300,
  );
});

test.each([
  ["canal-json", canal('[{"v":"a"}]')],
  ["Maxwell", maxwell('{"v":"a"}')],
])("each %s row keeps its own table, among tables that are otherwise alike", (_, record) => {
  const decode = createDecoder(DEFAULT_SOURCE);
  const tableOf = (json) => decode(Buffer.from(String(record).replace('"t"', () => json)))[0].shape.table;
  for (const json of ["null", '""']) expect(() => tableOf(json)).toThrow('has no "table"');
  for (const json of ["1", '["t"]']) expect(() => tableOf(json)).toThrow('"table" is not text');
  return holds([textOf(["t", "1", "é", '\\"', "\\\\", "\\u0074", "x".repeat(15)], 4)], (name) => {
    expect(tableOf(`"t${name}"`)).toBe(JSON.parse(`"t${name}"`));
  });
});

test("gathered records keep their bytes and lines, without the long gaps between them", () => {
  const gatherer = new RecordGatherer();
  return holds([fc.array(fc.array(fc.tuple(fc.string(), fc.constantFrom(0, 2, 5000))))], (runs) => {
    for (const run of runs) {
      const all = joinRecords(run.flatMap(([text, gap]) => [{ data: Buffer.from(text) }, { data: Buffer.alloc(gap) }]));
      const [starts, ends] = [all.starts, all.ends].map((places) => places.filter((_, at) => at % 2 === 0));
      gatherer.add({ bytes: all.bytes, starts, ends, lines: Uint32Array.from(run, ([, gap]) => gap) }, 0, run.length);
    }
    const taken = gatherer.take();
    expect(Array.from(taken.lines, (line, at) => [dataOf(taken, at).toString(), line])).toEqual(runs.flat());
    expect(taken.bytes.length).toBeLessThan(5000);
  });
});

test("the largest records, of one value or of empty rows, spoil nothing that has been learned", () => {
  const decode = createDecoder(DEFAULT_SOURCE);
  const value = "x".repeat(MAX_RECORD_BYTES - maxwell('{"v":""}').length);
  expect(unpackRow(decode(maxwell(`{"v":"${value}"}`))[0].after)[0] === value).toBe(true);
  expect(() => decode(maxwell(`{"v":"${value}x"}`))).toThrow("over the limit");
  expect(() => decode(maxwell(`[${"{},".repeat(MAX_RECORD_BYTES / 3 - 30)}{}]`))).toThrow("is not one row");
  expect(unpackRow(decode(maxwell('{"v":"a"}'))[0].after)).toEqual(["a"]);
});

test("a record with too many names is refused, and every decoder then learns again", () => {
  const [first, second] = [createDecoder(DEFAULT_SOURCE), createDecoder(DEFAULT_SOURCE)];
  const [kept] = second(maxwell('{"v":"a"}'));
  const before = knowledge();
  // Names of only zeros and ones branch the most, and so take the most memory.
  const rows = Array.from({ length: 2 ** 17 }, (_, at) => `{"${at.toString(2).padStart(17, "0")}":1}`);
  expect(() => first(canal(`[${rows}]`))).toThrow("too many different names");
  for (const decode of [first, second]) expect(unpackRow(decode(maxwell('{"v":"b"}'))[0].after)).toEqual(["b"]);
  expect(knowledge()).not.toBe(before);
  expect(unpackRow(kept.after)).toEqual(["a"]);
});
