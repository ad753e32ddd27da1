import { readFileSync } from "node:fs";
import { join } from "node:path";
import { crc32, gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { canalDdl, canalRow, START_MS, tsoAt } from "../support/records.ts";
import { brief, CSV, csvRows, exactJson, run, schemaFiles } from "../support/run.ts";
import { sample } from "../support/samples.ts";

const at = (seconds) => START_MS + seconds * 1000;
const row = (id, v) => ({ id, v });
const dataOf = (files, extension = ".csv") =>
  Object.entries(files).flatMap(([path, text]) => (/CDC\d/.test(path) && path.endsWith(extension) ? text : []));

describe("TiCDC's layout", () => {
  test("has schema files with TiCDC's checksums, numbered files, an index and a checkpoint", async () => {
    const { files } = await run(
      [
        canalDdl("CREATE DATABASE shop", { table: "", ms: at(1) }),
        canalDdl("CREATE TABLE orders (id BIGINT PRIMARY KEY, Note VARCHAR(40) DEFAULT 'a<b')", {
          table: "orders",
          ms: at(2),
        }),
        canalRow({ table: "orders", after: { id: 7, Note: "x" }, ms: at(3) }),
      ],
      { options: "protocol=csv" },
    );
    const folder = `shop/orders/${tsoAt(at(2))}/${new Date().toISOString().slice(0, 10)}`;
    expect(files).toEqual({
      metadata: `{"checkpoint-ts":${tsoAt(at(3))}}`,
      [`shop/meta/schema_${tsoAt(at(1))}_2805160324.json`]: expect.stringContaining('"Type": 1'),
      [`shop/orders/meta/schema_${tsoAt(at(2))}_0311299601.json`]: expect.stringContaining(
        `"TableVersion": ${tsoAt(at(2))},`,
      ),
      [`${folder}/CDC00000000000000000001.csv`]: '"I","orders","shop",7,"x"\r\n',
      [`${folder}/meta/CDC.index`]: "CDC00000000000000000001.csv\n",
    });
  });

  test("starts a new file at file-size, between transactions, each with its header", async () => {
    const records = Array.from({ length: 60 }, (_, id) =>
      canalRow({ after: row(id, "x".repeat(40)), ms: at(Math.floor(id / 20)) }),
    );
    const { files } = await run(records, { options: `${CSV}&file-size=1024&file-index-digit=6` });
    expect(dataOf(files).map((text) => text.trim().split("\r\n").length)).toEqual([21, 21, 21]);
    expect(Object.values(files)).toContain("CDC000003.csv\n");
  });

  test("keeps odd table names inside the prefix", async () => {
    const names = ["../../up", "a/b", "..", "sp ace%2F", "metadata"];
    const { files, folder } = await run(
      names.map((name) => canalRow({ database: name, table: name, after: row(1, "x") })),
    );
    expect(
      csvRows(files)
        .map(({ table }) => table)
        .sort(),
    ).toEqual(names.sort());
    for (const path of Object.keys(files).filter((one) => one.endsWith(".csv")))
      expect(path.split("/")).toHaveLength(4);
    expect(readFileSync(join(folder, "lake/metadata"), "utf8")).toContain("checkpoint-ts");
  });

  test("rows that flap between two shapes make two files at most", async () => {
    const { files } = await run(
      Array.from({ length: 20 }, (_, id) => canalRow({ after: id % 2 ? { id, v: "a", w: "b" } : row(id, "a") })),
    );
    expect(dataOf(files)).toHaveLength(2);
    expect(csvRows(files)).toHaveLength(20);
  });

  test("refuses to overwrite what another run wrote", async () => {
    const { folder, files } = await run([canalRow({ after: row(1, "first") })]);
    const second = await run([canalRow({ after: row(1, "second") })], { folder });
    expect(second).toMatchObject({ code: 1, files, stderr: expect.stringContaining("sink-conflict") });
  });
});

describe("CSV", () => {
  const update = canalRow({
    before: { id: 7, v: 'a|"b"', b: "\u0000A\u00ff" },
    after: { id: 7, v: null, b: "" },
    ms: at(1),
    types: { id: "int", v: "varchar", b: "blob" },
  });
  const csvWith = async (settings, sink = "") =>
    dataOf(
      (await run([update], { options: "protocol=csv", config: `[sink]\n${sink}\n[sink.csv]\n${settings}` })).files,
    )[0];

  test.each([
    ["", '"U","t","shop",7,\\N,""\r\n'],
    ["output-old-value = true", '"D","t","shop",true,7,"a|""b""","AEH/"\r\n"I","t","shop",true,7,\\N,""\r\n'],
    [
      'output-old-value = true\ndelimiter = "|"\nquote = ""\nnull = "NULL"\nbinary-encoding-method = "hex"',
      'D|t|shop|true|7|a\\|"b"|0041ff\r\nI|t|shop|true|7|NULL|\r\n',
    ],
    ['include-commit-ts = true\ninclude-seq = true\nquote = "\'"', `'U','t','shop',${tsoAt(at(1))},0,7,\\N,''\r\n`],
  ])("with %j", async (settings, expected) => {
    expect(await csvWith(settings)).toBe(expected);
  });

  test("ends records with the terminator", async () => {
    expect(await csvWith("", 'terminator = "\\n"')).toBe('"U","t","shop",7,\\N,""\n');
  });

  test("keeps a line break, NULL, the empty string and the text \\N apart", async () => {
    const values = ["a\nb", null, "", "\\N"];
    const { files } = await run(values.map((v, id) => canalRow({ after: row(id, v) })));
    expect(csvRows(files).map(({ v }) => v)).toEqual(values);
  });

  test("gzip holds the same bytes", async () => {
    const records = Array.from({ length: 30_000 }, (_, id) => canalRow({ after: row(id, "x".repeat(40)) }));
    const [plain, packed] = await Promise.all([run(records), run(records, { options: `${CSV}&compression=gzip` })]);
    const path = Object.keys(packed.files).find((one) => one.endsWith(".csv.gz"));
    expect(crc32(gunzipSync(readFileSync(join(packed.lake, path))))).toBe(crc32(dataOf(plain.files)[0]));
  });
});

test("canal-json has TiCDC's fields in TiCDC's order, and exact 64-bit numbers", async () => {
  const types = { id: "bigint unsigned", v: "varchar" };
  const id = "18446744073709551615";
  const { files } = await run([canalRow({ before: row(id, "a"), after: row(id, null), ms: at(1), types })], {
    options: "protocol=canal-json&enable-tidb-extension=true",
  });
  expect(dataOf(files, ".json")[0].replace(/"ts":\d+/, '"ts":0')).toBe(
    `{"id":0,"database":"shop","table":"t","pkNames":["id"],"isDdl":false,"type":"UPDATE","es":${at(1)},"ts":0,"sql":"",` +
      `"sqlType":{"id":3,"v":12},"mysqlType":{"id":"bigint unsigned","v":"varchar"},"old":[{"id":"${id}","v":"a"}],` +
      `"data":[{"id":"${id}","v":null}],"_tidb":{"commitTs":${tsoAt(at(1))}}}\r\n`,
  );
});

test("debezium writes a value on each line, and each DDL's message beside its schema file", async () => {
  const { files } = await run(
    [
      canalDdl("CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", { ms: at(1) }),
      canalRow({ after: row(1, "a"), ms: at(2) }),
    ],
    { options: "protocol=debezium" },
  );
  expect(exactJson(dataOf(files, ".json")[0]).payload).toMatchObject({ op: "c", after: { id: 1, v: "a" } });
  expect(exactJson(files[`shop/t/meta/ddl_${tsoAt(at(1))}.json`]).payload.tableChanges[0].type).toBe("CREATE");
  expect(schemaFiles(files)).toHaveLength(1);
});

describe("splitting", () => {
  const chain = [
    canalRow({ before: row(1, "a"), after: row(2, "a"), ms: at(1) }),
    canalRow({ before: row(2, "b"), after: row(3, "b"), ms: at(1) }),
  ];
  const plain = [1, 2].map((second) => canalRow({ before: row(second, "a"), after: row(second, "b"), ms: at(second) }));

  test("puts a TiDB transaction's deletes first, across batches and shards", async () => {
    const { files } = await run(chain, { args: ["--shards", "2", "--batch-size", "1"] });
    expect(brief(files)).toEqual(["D 1 a", "D 2 b", "I 2 a", "I 3 b"]);
  });

  test.each([
    ["", ["U 1 b", "U 2 b"]],
    ["&split-before-threshold=true", ["D 1 a", "I 1 b", "U 2 b"]],
    ["&safe-mode=true", ["D 1 a", "I 1 b", "D 2 a", "I 2 b"]],
  ])("other updates, with the threshold at the second, under %j", async (option, expected) => {
    const { files } = await run(plain, { options: CSV + option, args: ["--threshold-ts", String(tsoAt(at(2)))] });
    expect(brief(files)).toEqual(expected);
  });

  test("splits nothing under output-raw-change-event", async () => {
    expect(brief((await run(chain, { options: `${CSV}&output-raw-change-event=true` })).files)).toEqual([
      "U 2 a",
      "U 3 b",
    ]);
  });

  test("splits a change to a unique key that only the schema dump tells of", async () => {
    const { files } = await run([plain[0]], {
      schema: "USE shop; CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(40) UNIQUE);",
    });
    expect(brief(files)).toEqual(["D 1 a", "I 1 b"]);
  });
});

test("Canal's public sample gives the same rows as CSV and as JSON", async ({ skip }) => {
  const path = sample("producers/canal/canal-data.txt") ?? skip();
  const sent = readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const expected = sent.flatMap(({ type, data }) =>
    (data ?? []).map((values) => ({ op: type[0], ...values, weight: Number(values.weight) })),
  );
  const asNumber = (rows) => rows.map((values) => ({ ...values, weight: Number(values.weight) }));
  const [csv, json] = await Promise.all([run(path), run(path, { options: "protocol=canal-json" })]);
  expect(asNumber(csvRows(csv.files))).toMatchObject(expected);
  const messages = dataOf(json.files, ".json")[0]
    .trim()
    .split("\r\n")
    .map((line) => JSON.parse(line));
  expect(asNumber(messages.map(({ type, data }) => ({ op: type[0], ...data[0] })))).toEqual(expected);
});
