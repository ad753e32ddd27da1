import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { captured } from "../support/fixtures.ts";
import { canalDdl, canalRow } from "../support/records.ts";
import { exactJson, run } from "../support/run.ts";
import { sample } from "../support/samples.ts";

const SINK = "stdout://?protocol=debezium";

/** The paths at which two messages differ, with list entries that have names going by those. */
function differences(theirs, ours, path = "") {
  if (!theirs || !ours || typeof theirs !== "object" || typeof ours !== "object")
    return theirs === ours ? [] : [path.slice(1)];
  const named = (value) =>
    (value[0]?.field ?? value[0]?.name)
      ? Object.fromEntries(value.map((item, at) => [item.field ?? item.name, { ...item, at }]))
      : value;
  const [a, b] = [named(theirs), named(ours)];
  return [...new Set([...Object.keys(a), ...Object.keys(b)])].flatMap((key) =>
    differences(a[key], b[key], `${path}.${key}`),
  );
}

test("reproduces TiCDC's golden row, apart from source and ts_ms", async ({ skip }) => {
  const [value, key, ddl] = ["dbz.json", "dbz.key.json", "ddl.sql"].map((name) =>
    readFileSync(sample(`ticdc-debezium-golden/datatype.${name}`) ?? skip(), "utf8"),
  );
  const sink = `${SINK}&decimal-handling=double&cluster-id=${JSON.parse(value).payload.source.name}`;
  const { messages, stderr } = await run(Buffer.from(value), { sink, schema: `USE test; ${ddl}` });
  expect(messages, stderr).toHaveLength(1);
  const without = ({ schema, payload: { source, ts_ms, ...payload } }) => ({ schema, payload });
  expect(differences(without(exactJson(value)), without(messages[0].value))).toEqual([]);
  expect(messages[0].key).toEqual(exactJson(key));
});

/** Each is explained in docs/debezium.md. */
const DELIBERATE = {
  "the envelope is that of Debezium 2.4":
    /(?:^|\.)(?:source|ts_[mun]s|transaction)(?:\.|$)|^schema\.version$|\.i8\.type$|\.op\.at$/,
  "BOOLEAN is a TINYINT": /\.(?:flag|d)(?:\.type)?$/,
  "REAL is a DOUBLE": /fields\.c\.type$/,
  "virtual columns are not in rows": /(?:after|fields)\.k$|fields\.(?:before|after)\.fields\.[l-q]\.at$/,
  "JSON is as MySQL prints it": /(?:before|after)\.j$/,
  "comments are kept": /\.comment$/,
  "a new index is a change, and a rename has both names": /^payload\.tableChanges\.0(?:\.id)?$/,
};

test.each(["debezium", "debezium-schema-changes"])(
  "every field that differs from the real Debezium's in %s is meant to",
  async (name) => {
    const records = captured(name).filter((record) => !/"table":"bulk"/.test(record));
    const { messages } = await run(records, { sink: `${SINK}&output-raw-change-event=true` });
    const isCompared = (message) =>
      message?.payload?.source && !/^(?:SET|USE|DROP \w+ IF EXISTS)/.test(message.payload.ddl ?? "");
    const theirs = records.map(exactJson).filter(isCompared);
    expect(messages).toHaveLength(theirs.length);
    const found = new Set(theirs.flatMap((message, at) => differences(message, messages[at].value)));
    expect([...found].filter((path) => !Object.values(DELIBERATE).some((pattern) => pattern.test(path)))).toEqual([]);
  },
);

test.each([
  ["precise", "/2o=", "AP//////////"],
  ["string", "-1.50", "18446744073709551615"],
  ["double", -1.5, -1],
])("decimal-handling=%s, and NULL stays NULL beside a default", async (mode, price, big) => {
  const records = [
    canalDdl("CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, price DECIMAL(6,2), n INT DEFAULT 7)"),
    canalRow({
      after: { id: "18446744073709551615", price: "-1.50", n: null },
      types: { id: "bigint unsigned", price: "decimal", n: "int" },
    }),
  ];
  const [, { key, value }] = (
    await run(records, { sink: `${SINK}&decimal-handling=${mode}&debezium-disable-schema=true` })
  ).messages;
  expect([key, value.payload.after, value.schema]).toEqual([
    { payload: { id: big } },
    { id: big, price, n: null },
    undefined,
  ]);
});

test("DDL that Debezium passes over, or that only TiDB takes, has a message too", async () => {
  const statements = [
    "CREATE TABLE t (id INT PRIMARY KEY, at DATE)",
    "ALTER TABLE t TTL = at + INTERVAL 1 DAY",
    "TRUNCATE t",
    "CREATE VIEW w AS SELECT 1",
    "DROP VIEW w",
    "DROP DATABASE shop",
  ];
  const { messages } = await run(
    statements.map((sql) => canalDdl(sql)),
    { sink: SINK },
  );
  expect(messages.map(({ value }) => value.payload.tableChanges[0]?.type)).toEqual([
    "CREATE",
    "ALTER",
    undefined,
    "CREATE",
    "DROP",
    undefined,
  ]);
});

test("describes columns as docs/debezium.md says where TiCDC and Debezium disagree", async () => {
  const cases = {
    INT: { length: null },
    "INT(11)": { length: 11 },
    "NUMERIC(5,1)": { typeName: "NUMERIC", jdbcType: 2 },
    INTEGER: { typeName: "INTEGER", jdbcType: 4 },
    REAL: { typeName: "REAL", jdbcType: 7 },
    BOOLEAN: { typeName: "BOOLEAN", jdbcType: 16 },
    "INT AS (c0 + 1) VIRTUAL": { typeName: "INT" },
    "TEXT DEFAULT ('x')": { defaultValueExpression: null },
    "BIT(10) DEFAULT b'101'": { defaultValueExpression: "101" },
    "FLOAT(10)": { length: 10 },
    "VARCHAR(5) COLLATE latin1_bin": { length: 5, charsetName: "latin1" },
    "ENUM('g,''h')": { enumValues: ["'g,''h'"] },
    "DATE DEFAULT '1000-00-00 01:00:00.000'": { defaultValueExpression: "1000-00-00 01:00:00.000" },
  };
  const columns = Object.keys(cases).map((type, at) => `c${at} ${type}`);
  const records = [
    canalDdl(`CREATE TABLE t (${columns}, f FLOAT(7,2), at TIME)`),
    canalRow({ after: { f: "5.61", at: "-838:59:59" }, types: { f: "float", at: "time" }, pkNames: [] }),
  ];
  const [ddl, row] = (await run(records, { sink: SINK })).messages.map(({ value }) => value.payload);
  expect(ddl.tableChanges[0].table.columns.slice(0, -2)).toMatchObject(Object.values(cases));
  expect(row.after).toMatchObject({ f: 5.610000133514404, at: -3020399000000 });
  expect(row.after).not.toHaveProperty("c6");
});
