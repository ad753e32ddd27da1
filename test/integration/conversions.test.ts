/** For every pair of types, the verdict on an ALTER is held against what MySQL does and what the lake then shows. */
import { expect, test } from "vitest";
import { familyOf } from "../../lib/model/column-type.ts";
import { addedValue } from "../../lib/schema/added-value.ts";
import { keepsValues } from "../../lib/schema/conversions.ts";
import { loadSchemaDump } from "../../lib/schema/dump.ts";
import { mysqlForTests } from "../support/databases.ts";
import { canalDdl, canalRow } from "../support/records.ts";
import { query, run } from "../support/run.ts";

const server = mysqlForTests(["--skip-log-bin"]);

/** Outside strict mode, MySQL makes each of these the nearest value that the type holds. */
const NUMBERS = ["-1e30", "1e30", "0.123456789012", "16777217"];
const TEXTS = ["REPEAT('é', 300)", "REPEAT('😀', 300)", "'a '", "REPEAT('Ж', 300)"];
const BYTES = ["REPEAT(x'ff', 300)", "''", "x'00'", "'a '"];
const TIMES = ["'2038-01-19 03:14:07.123456'", "'9999-12-31 23:59:59'", "'0000-00-00'", "'1000-01-01'"];
const LABELS = ["1", "2", "3", "0"];
const TYPES = [
  [NUMBERS, "TINYINT; TINYINT UNSIGNED; SMALLINT; MEDIUMINT UNSIGNED; INT; INT UNSIGNED; BIGINT; BIGINT UNSIGNED"],
  [
    NUMBERS,
    "INT(12) ZEROFILL; DECIMAL(2); DECIMAL(2,2); DECIMAL(5,2); DECIMAL(5,2) UNSIGNED; DECIMAL(7,4); DECIMAL(20)",
  ],
  [NUMBERS, "DECIMAL(40,2); DECIMAL(50,2); DECIMAL(50,4); FLOAT; DOUBLE; DOUBLE(6,2); DOUBLE(9,2)"],
  [["0", "1", "255", "~0"], "BIT; BIT(8); BIT(64)"],
  [["0", "1901", "2155", "1999"], "YEAR"],
  [TIMES, "DATE; DATETIME; DATETIME(3); TIMESTAMP; TIMESTAMP(6)"],
  [["'-838:59:59'", "'1:02:03.456'", "0", "'838:59:59'"], "TIME; TIME(3)"],
  [TEXTS, "CHAR(4); CHAR(60); VARCHAR(4); VARCHAR(11); VARCHAR(64); VARCHAR(255); TINYTEXT; TEXT; LONGTEXT"],
  [TEXTS, "VARCHAR(4) CHARSET latin1; VARCHAR(4) CHARSET ascii; VARCHAR(4) CHARSET utf8mb3; TINYTEXT CHARSET latin1"],
  [TEXTS, "VARCHAR(4) CHARSET utf16; VARCHAR(4) CHARSET cp1251; VARCHAR(4) COLLATE utf8mb4_bin"],
  [BYTES, "BINARY(4); BINARY(8); VARBINARY(4); VARBINARY(16); TINYBLOB; BLOB"],
  [
    LABELS,
    "ENUM('a','b'); ENUM('b','a','c'); ENUM('A','b'); ENUM('a','é'); SET('a','b'); SET('a','c','b'); SET('b','a')",
  ],
  [["'[1,2]'", `'{"a":"é"}'`, "'null'", `'"x"'`], "JSON"],
].flatMap(([values, types]) => types.split("; ").map((sql) => ({ sql, values })));

const declared = (list) => list.map((sql, at) => `c${at} ${sql}`);
async function columnsOf(list) {
  const catalog = await loadSchemaDump(`CREATE TABLE d.t (${declared(list)})`);
  return catalog.get("d", "t").columns;
}

/** As TiCDC sends them: bytes in Latin-1, and numbers without padding. */
async function rowsOf(table, columns, firstId = 0) {
  const values = columns.map(({ name, type }) => {
    if (familyOf(type) === "binary") return `HEX(${name}) AS ${name}`;
    return `CAST(${type.zerofill || ["bit", "year", "float"].includes(type.name) ? `${name} + 0` : name} AS CHAR) AS ${name}`;
  });
  const [rows] = await server.sql.query(`SELECT id + ${firstId} AS id, ${values} FROM ${table} ORDER BY id`);
  const bytes = columns.filter(({ type }) => familyOf(type) === "binary");
  for (const row of rows) for (const { name } of bytes) row[name] &&= Buffer.from(row[name], "hex").toString("latin1");
  return rows;
}

const sent = (table, columns, rows) => {
  const types = Object.fromEntries([
    ["id", "int"],
    ...columns.map(({ name, type }) => [name, type.name + (type.unsigned ? " unsigned" : "")]),
  ]);
  return rows.map((after) => canalRow({ table, after, types }));
};

/** Each row is sent before the ALTER, and again with its id plus 100 as MySQL has it afterwards. */
async function differences(records, tables, options) {
  const { lake, counts, stderr } = await run(records, { options: `${options}&layout=hive` });
  expect(counts, stderr).toMatchObject({ quarantined: 0, stale: [] });
  const selects = tables.map(({ table, labels }) => {
    const tests = labels.map((_, at) => `a.c${at} IS NOT DISTINCT FROM b.c${at}`);
    return `SELECT '${table}' AS name, to_json([${tests}])::text AS same FROM shop_${table}_latest a JOIN shop_${table}_latest b ON b.id = a.id + 100`;
  });
  const rows = await query(lake, selects.join(" UNION ALL "));
  expect(rows.length).toBeGreaterThanOrEqual(tables.length);
  const labelsOf = (name) => tables.find(({ table }) => table === name).labels;
  return [...new Set(rows.flatMap(({ name, same }) => labelsOf(name).filter((_, at) => !JSON.parse(same)[at])))];
}

async function filled(table, { sql, values }, count) {
  const create = `CREATE TABLE ${table} (id INT PRIMARY KEY, ${declared(Array(count).fill(sql))})`;
  const rows = values.map((value, id) => `(${id}, ${Array(count).fill(value)})`);
  await server.sql.query(
    `SET sql_mode = ''; CREATE DATABASE IF NOT EXISTS shop; USE shop; ${create}; INSERT INTO ${table} VALUES ${rows}`,
  );
  return create;
}

const modify = (table, targets) => `ALTER TABLE ${table} ${declared(targets).map((column) => `MODIFY ${column}`)}`;

test("a conversion that is said to keep values does, in MySQL and in the lake's view", async () => {
  const columns = await columnsOf(TYPES.map(({ sql }) => sql));
  const [records, tables] = [[], []];
  for (const [at, from] of TYPES.entries()) {
    const targets = TYPES.filter((_, to) => keepsValues(columns[at], columns[to])).map(({ sql }) => sql);
    expect(targets).toContain(from.sql);
    const table = `t${at}`;
    const [old, next] = [await columnsOf(targets.map(() => from.sql)), await columnsOf(targets)];
    records.push(canalDdl(await filled(table, from, targets.length), { table }));
    records.push(...sent(table, old, await rowsOf(table, old)), canalDdl(modify(table, targets), { table }));
    await server.sql.query(modify(table, targets));
    records.push(...sent(table, next, await rowsOf(table, next, 100)));
    tables.push({ table, labels: targets.map((sql) => `${from.sql} to ${sql}`) });
  }
  expect(await differences(records, tables, "protocol=parquet")).toEqual([]);
});

test("within a family, a conversion that is said to change values can", async () => {
  const columns = await columnsOf(TYPES.map(({ sql }) => sql));
  const needless = [];
  for (const [at, from] of TYPES.entries()) {
    const family = familyOf(columns[at].type);
    // These values do not fill the larger types, and MySQL's session has one time zone.
    if (/^(?:LONG)?TEXT|^BLOB|^TIMESTAMP|^DECIMAL\([45]/.test(from.sql)) continue;
    const targets = TYPES.filter(
      (_, to) => familyOf(columns[to].type) === family && !keepsValues(columns[at], columns[to]),
    ).map(({ sql }) => sql);
    if (targets.length === 0) continue;
    await filled(`u${at}`, from, targets.length);
    const before = await rowsOf(`u${at}`, await columnsOf(targets.map(() => from.sql)));
    await server.sql.query(`${modify(`u${at}`, targets)}, ALGORITHM = COPY`);
    const after = await rowsOf(`u${at}`, await columnsOf(targets));
    const kept = targets.filter((_, cell) => before.every((row, id) => row[`c${cell}`] === after[id][`c${cell}`]));
    needless.push(...kept.map((sql) => `${from.sql} to ${sql}`));
  }
  // The view would spell the first two otherwise. MySQL 8.4 leaves a DOUBLE beyond its new range as it is, but does not promise to.
  expect(needless).toEqual([
    "DECIMAL(2,2) to DECIMAL(40,2)",
    "DECIMAL(2,2) to DECIMAL(50,2)",
    "DOUBLE(9,2) to DOUBLE(6,2)",
  ]);
});

test("an added column whose value is said to be known has it in the lake's view", async () => {
  const unsure = [
    ...["1e3", "007", ".5", "_latin1'é'"].map((value) => `VARCHAR(9) DEFAULT ${value}`),
    ...["'2020-01-01 00:00:00+02:00'", "'2020-01-01 23:59:59.9'"].map((value) => `DATETIME DEFAULT ${value}`),
    "VARCHAR(9) CHARSET latin1 DEFAULT 0xE9",
    "VARCHAR(9) CHARSET utf16 DEFAULT 0x0041",
    "ENUM('x','é') DEFAULT 'e'",
    "SET('x','é') DEFAULT 'e'",
    "INT DEFAULT 2.5e0",
    "INT DEFAULT (-'1')",
    "FLOAT(5,2) DEFAULT 1.005",
    "YEAR DEFAULT 1.6",
  ];
  const candidates = [
    ...TYPES.flatMap(({ sql }) => [sql, `${sql} NOT NULL`]),
    ...[
      "INT DEFAULT (-1)",
      "DECIMAL(5,2) DEFAULT 1.005",
      "BIT(8) DEFAULT b'101'",
      "BINARY(3) DEFAULT 'a'",
      "YEAR DEFAULT 99",
    ],
    ...[
      "TEXT DEFAULT ('a')",
      "BLOB DEFAULT (x'ff')",
      "JSON DEFAULT (JSON_ARRAY())",
      "JSON DEFAULT ('{}')",
      "INT DEFAULT (NULL)",
    ],
    ...[
      "DATETIME(3) DEFAULT '2020-1-2'",
      "TIME DEFAULT 5",
      "SET('a','b') DEFAULT 'b,a'",
      "FLOAT DEFAULT 1.1",
      "BOOL DEFAULT TRUE",
    ],
    ...["0", "-1.50", "0xC3A9", "_utf8mb4'é'", "_latin1'a'", "'ab      '"].map(
      (value) => `VARCHAR(5) DEFAULT ${value}`,
    ),
    ...["0", "'0'", "0.00", "TRUE", "b'0'"].flatMap((value) =>
      ["INT", "DECIMAL(5,2)", "DOUBLE", "VARCHAR(5)"].map((type) => `${type} DEFAULT ${value}`),
    ),
    ...["DATETIME DEFAULT '0000-00-00 00:00:00'", "ENUM('x','y') DEFAULT 'y'", "SET('0','1') DEFAULT 0"],
    String.raw`VARCHAR(9) DEFAULT 'a\0%00''\0'`,
    ...["SET('a') DEFAULT ''", "INT DEFAULT 1e3", "FLOAT(5,2) DEFAULT 1.5"],
    ...unsure,
  ];
  const known = await columnsOf(candidates);
  const labels = candidates.filter((_, at) => addedValue(known[at]) !== undefined);
  expect(candidates.filter((sql) => !labels.includes(sql))).toEqual([
    "TIMESTAMP NOT NULL",
    "TIMESTAMP(6) NOT NULL",
    "JSON NOT NULL",
    ...unsure,
  ]);

  const [create, alter] = ["CREATE TABLE added (id INT PRIMARY KEY)", `ALTER TABLE added ADD (${declared(labels)})`];
  await server.sql.query(
    `SET sql_mode = ''; CREATE DATABASE IF NOT EXISTS shop; USE shop; ${create}; INSERT INTO added VALUES (1); ${alter}`,
  );
  const columns = await columnsOf(labels);
  const records = [
    canalDdl(create, { table: "added" }),
    ...sent("added", [], [{ id: 1 }]),
    canalDdl(alter, { table: "added" }),
    ...sent("added", columns, await rowsOf("added", columns, 100)),
  ];
  expect(await differences(records, [{ table: "added", labels }], "protocol=parquet")).toEqual([]);
});
