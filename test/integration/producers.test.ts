/** Real Debezium and Maxwell output, replayed by every way in, against the same statements run on a real MySQL. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { contentsOf, mysqlForTests } from "../support/databases.ts";
import { captured, capturedSql } from "../support/fixtures.ts";
import { rowVersions, without } from "../support/row-versions.ts";
import { brief, CSV, csvRows, run } from "../support/run.ts";
import { sample } from "../support/samples.ts";

const [source, replica] = [mysqlForTests(), mysqlForTests()];
const LOADED = "CREATE TABLE loaded (id INT PRIMARY KEY, name VARCHAR(20))";
const CAPTURES = {
  debezium: {},
  "debezium-other-modes": { config: '[source.debezium]\nbinary-handling = "hex"' },
  "debezium-schemaless": { config: '[source.debezium]\ndecimal-handling = "precise"' },
  maxwell: { schema: `USE lab; ${LOADED};`, config: '[filter]\nrules = ["lab.*"]' },
};
let expected;
let versions;

beforeAll(async () => {
  versions = await rowVersions(source.sql, "lab", capturedSql("workload"));
  expected = await contentsOf(source.sql, "lab");
});

const emptyReplica = () => replica.sql.query(`DROP DATABASE IF EXISTS lab; CREATE DATABASE lab; USE lab; ${LOADED}`);

describe.each(Object.keys(CAPTURES))("%s", (name) => {
  test("feeds a replica that equals SELECT * on the source, and its restart's resends are removed", async () => {
    await emptyReplica();
    const { code, stderr, counts } = await run(captured(name), {
      ...CAPTURES[name],
      sink: replica.uri,
      args: ["--shards", "3", "--threshold-ts", "0"],
    });
    expect(code, stderr).toBe(0);
    expect(counts.duplicates).toBeGreaterThan(1000);
    expect(await contentsOf(replica.sql, "lab")).toEqual(expected);
  });

  test("gives CSV that holds each version of each row, as MySQL showed it", async () => {
    const { textOf, written, removed, present } = versions;
    const rows = csvRows((await run(captured(name), CAPTURES[name])).files);
    const texts = (ops) => rows.flatMap(({ op, ts, ...row }) => (ops.includes(op) ? textOf(row) : []));
    // A producer loads a table as it then stands, so only the end of that table's story is certain.
    const isLoaded = (text) => text.startsWith('{"table":"loaded"');
    const streamed = (all) => all.filter((text) => !isLoaded(text)).sort();
    expect(streamed(texts("IU"))).toEqual(streamed(written));
    expect(without(texts("D"), removed)).toEqual([]);
    expect(streamed(without(removed, texts("D")))).toHaveLength(streamed(texts("U")).length);
    const latest = new Map(texts("IU").flatMap((text) => (isLoaded(text) ? [[JSON.parse(text).id, text]] : [])));
    expect([...latest.values()].sort()).toEqual(present.filter(isLoaded).sort());
  });
});

test.each([
  "csv",
  "canal-json",
  "debezium",
  "parquet",
  "parquet&compression=gzip",
  "csv&quote=&binary-encoding-method=hex&output-old-value=true",
])("every type survives a lake of %s and its consumer", async (protocol) => {
  await emptyReplica();
  const { lake } = await run(captured("debezium"), { options: `protocol=${protocol}` });
  const { code, stderr } = await tailrace([
    "consume",
    "--upstream-uri",
    `file://${lake}?protocol=${protocol}`,
    "--downstream-uri",
    replica.uri,
  ]);
  expect(code, stderr).toBe(0);
  expect(await contentsOf(replica.sql, "lab")).toEqual(expected);
});

test.each(["csv", "canal-json", "debezium", "parquet"])(
  "every type survives the latest-state view of a hive lake of %s",
  async (protocol) => {
    const { lake } = await run(captured("debezium"), { options: `protocol=${protocol}&layout=hive` });
    const { code, stdout, stderr } = await tailrace(["verify", "--lake", lake, "--source", source.uri]);
    expect(code, stdout + stderr).toBe(0);
    expect(stdout).toContain("lab.kinds: equal, 4 rows");
  },
);

test.each(["debezium", "canal-json&enable-tidb-extension=true&include-seq=true"])(
  "one Tailrace's %s output gives another the same lake",
  async (protocol) => {
    const first = await run(captured("debezium"), { sink: `stdout://?protocol=${protocol}` });
    const values = first.stdout
      .split("\n")
      .filter((line) => line.startsWith('{"topic"'))
      .map((line) => line.slice(line.indexOf(',"value":{') + 9, -1));
    const [direct, relayed] = await Promise.all([run(captured("debezium")), run(values)]);
    expect(relayed.files).toEqual(direct.files);
  },
);

test("without a schema or its mode, an encoded decimal is refused with the cure", async () => {
  const { code, stderr } = await run(
    captured("debezium-schemaless").filter((record) => record.includes('"op"') && record.includes('"money"')),
  );
  expect([code, stderr]).toEqual([3, expect.stringContaining("--schema")]);
});

describe("DMS", () => {
  const metadata = (operation, rest = {}) => ({
    "record-type": "data",
    operation,
    "schema-name": "shop",
    "table-name": "t",
    ...rest,
  });
  const control = (operation, body) =>
    JSON.stringify({ control: body, metadata: metadata(operation, { "record-type": "control" }) }, null, 2);
  const definition = {
    "table-def": {
      columns: { id: { type: "INT32", nullable: false }, v: { type: "STRING", length: 9, nullable: true } },
      "primary-key": ["id"],
    },
  };
  const start = [
    control("drop-table"),
    control("create-table", definition),
    JSON.stringify({
      data: { x: 1 },
      metadata: metadata("insert", { "schema-name": "", "table-name": "awsdms_status" }),
    }),
  ];

  test.each([
    [{ data: { id: 2, v: "a" }, before: { id: 1, v: "a" } }],
    [{ data: { id: 2, v: "a", BI_id: 1, BI_v: "a" } }],
  ])("splits a key change told as %j, and its start-up drops nothing", async (update) => {
    const records = [
      ...start,
      JSON.stringify({ data: { id: 1, v: "a" }, metadata: metadata("load") }),
      JSON.stringify({ ...update, metadata: metadata("update") }),
    ];
    const { files } = await run(records);
    expect(brief(files)).toEqual(["I 1 a", "D 1 a", "I 2 a"]);
    expect(Object.values(files).join()).not.toMatch(/DROP/i);
  });

  test("check says that without before images key changes cannot be seen, and what mends it", async () => {
    const { stdout } = await tailrace(["check", "-"], {
      input: JSON.stringify({ data: { id: 2 }, metadata: metadata("update") }),
    });
    expect(stdout).toMatch(/Producer: AWS DMS.*key changes cannot be seen.*BeforeImageSettings/s);
  });
});

test("check finds every guarantee in a well set-up Debezium, and a selector that would be refused", async () => {
  const { folder } = await run([], {
    config: '[[sink.column-selectors]]\nmatcher = ["lab.loaded"]\ncolumns = ["name"]',
  });
  const { code, stdout } = await tailrace(["check", "-", "--json", "--config", join(folder, "changefeed.toml")], {
    input: captured("debezium").join("\n"),
  });
  const { producers, stops } = JSON.parse(stdout);
  expect(producers).toMatchObject([{ producer: "Debezium", guarantees: Array(7).fill({ holds: true }) }]);
  expect([code, stops]).toEqual([1, [expect.stringContaining("leaves no usable key")]]);
});

test.for(["canal", "debezium", "dms", "maxwell"])(
  "the public samples of %s run through, also as Windows saves them",
  async (producer, { skip }) => {
    const folder = sample(`producers/${producer}`) ?? skip();
    for (const name of readdirSync(folder).filter((one) => !/SOURCE|\.key\./.test(one))) {
      const text = readFileSync(join(folder, name), "utf8");
      const [clean, saved] = await Promise.all(
        [text, `\ufeff${text.replaceAll("\n", "\r\n\r\n")}`].map((form) => run(Buffer.from(form), { options: CSV })),
      );
      expect(clean.counts, `${name}: ${clean.stderr}`).toMatchObject({ quarantined: 0, delivered: clean.counts.rows });
      expect(clean.counts.rows).toBeGreaterThan(0);
      expect(brief(saved.files)).toEqual(brief(clean.files));
    }
  },
);
