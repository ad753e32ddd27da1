/** Records that give a column another type, with no DDL between them. */
import { expect, test } from "vitest";
import { canalRow, debeziumRow, START_MS } from "../support/records.ts";
import { csvRows, run } from "../support/run.ts";

const logical = (type, name, parameters = {}) => ({ type, name: `io.debezium.${name}`, parameters });
const decimal = (scale) => ({ type: "bytes", name: "org.apache.kafka.connect.data.Decimal", parameters: { scale } });

/** A schema, a value as it is sent, and what it stands for. */
const ENCODED = [
  [decimal("2"), "MDk=", "123.45"],
  [decimal("3"), "MDk=", "12.345"],
  [logical("int32", "time.Date"), 19_000, "2022-01-08"],
  [logical("int64", "time.Timestamp"), 1_700_000_000_123, "2023-11-14 22:13:20.123"],
  [logical("int64", "time.MicroTime"), 1_000_000, "00:00:01"],
  [logical("bytes", "data.Bits", { length: "16" }), "AQE=", "257"],
  [{ type: "int32" }, 1234, "1234"],
  [{ type: "double" }, 1.5, "1.5"],
  [logical("int32", "time.Year"), 2020, "2020"],
  [logical("string", "data.Enum", { allowed: "paid,café" }), "paid", "paid"],
  [logical("string", "data.EnumSet", { allowed: "paid,café" }), "paid,café", "paid,café"],
  [logical("string", "data.Json"), "true", "true"],
  [logical("string", "data.Json"), '"日本"', '"日本"'],
];

function record(column, v, id) {
  const fields = [
    { type: "int32", field: "id" },
    { ...column, field: "v" },
  ];
  const schema = JSON.stringify({ type: "struct", fields: [{ type: "struct", fields, field: "after" }] });
  return `{"schema":${schema},"payload":${debeziumRow({ after: { id, v }, ms: START_MS + id, pos: 100 + id })}}`;
}

test.each([
  ["string", (text) => text],
  ["bytes", (text) => Buffer.from(text).toString("base64")],
])("a column that was %s has its later values decoded by their own schema", async (type, shown) => {
  // Twice each, since a form's first record is read in another way than the rest.
  const rows = [[{ type }, shown("a"), "a"], ...ENCODED].flatMap((row) => [row, row]);
  const { code, files } = await run(rows.map(([column, sent], id) => record(column, sent, id)));
  expect([code, csvRows(files).map(({ v }) => v)]).toEqual([0, rows.map(([, , text]) => shown(text))]);
});

test("a column that was text has the labels of a later ENUM or SET, and not their numbers", async () => {
  const records = ["varchar(9)", "enum('a','b')", "set('x','y')"].map((type, id) =>
    canalRow({ after: { id, v: "2" }, types: { id: "int", v: type }, ms: START_MS + id }),
  );
  expect(csvRows((await run(records)).files).map(({ v }) => v)).toEqual(["2", "b", "y"]);
});
