import { createHmac } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compileRules, DEFAULT_RULES } from "../../lib/rules/compile.ts";
import { tailrace } from "../support/cli.ts";
import { mysqlForTests } from "../support/databases.ts";
import { awkwardText, holds } from "../support/property.ts";
import { canalDdl, canalRow } from "../support/records.ts";
import { csvRows, run, schemaFiles } from "../support/run.ts";

const hashed = (text) => createHmac("sha256", "key").update(text).digest("hex");
const masking = (columns, method = "redact", matcher = "shop.*") =>
  `[[sink.column-masks]]\nmatcher = ["${matcher}"]\ncolumns = ${JSON.stringify(columns)}\nmethod = "${method}"\n`;
const env = { TAILRACE_MASK_KEY: "key" };
const tableOf = (name, columns, type = "json") => ({
  database: "shop",
  name,
  columns: columns.map((column) => ({ name: column, type: { name: type }, nullable: true })),
  primaryKey: [],
  indexes: [],
});

async function rulesOf(...masks) {
  const warnings = [];
  const config = masks.map((mask) => ({ matcher: ["shop.*"], method: "redact", key: { env: "" }, ...mask }));
  const log = { info() {}, warn: (message) => warnings.push(message) };
  return { warnings, ...(await compileRules({ ...DEFAULT_RULES, masks: config }, { log, readVariable: () => "key" })) };
}

async function masked(value, masks, type = "json") {
  const mask = (await rulesOf(...masks)).select(tableOf("t", ["p"], type)).masks.get("p");
  return mask ? mask(value) : value;
}

describe("a path", () => {
  test.each([
    [
      '{"n":18446744073709551615123,"email":"a","d":1.10,"__proto__":{"email":1},"é":-0.0}',
      ["p.$.email"],
      '{"d": 1.10, "n": 18446744073709551615123, "é": -0.0, "email": "[redacted]", "__proto__": {"email": 1}}',
    ],
    ['{"email":"a","\\u0065mail":"b"}', ["P.$.email"], '{"email": "[redacted]"}'],
    ['{"email":null}', ["p.$.email"], '{"email": null}'],
    ['{"email":"a"}', ["*.$.email", "!p"], '{"email":"a"}'],
    ['{"email":"a"}', ["p", "p.$.email"], "[redacted]"],
    ["12", ["p.$.email"], "12"],
    ['"12"', ["p.$.email"], '"12"'],
  ])("makes of %s, by %j, %s", async (value, columns, expected) => {
    expect(await masked(value, [{ columns }])).toBe(expected);
  });

  test("is hashed as a column with that text would be, beside another mask's paths", async () => {
    const masks = [{ columns: ["p.$.a", "p.$.b", "p.$.c"], method: "hash" }, { columns: ["p.$.c.x", "p.$.d"] }];
    expect(JSON.parse(await masked('{"a":"é\\n","b":1.50,"c":{"x":[1,2]},"d":1}', masks))).toEqual({
      a: hashed("é\n"),
      b: hashed("1.50"),
      c: hashed('{"x": [1, 2]}'),
      d: "[redacted]",
    });
  });

  test.each([
    ["text", '{"email":"hush"'],
    ["text", "{'email':'hush'}"],
    ["text", ""],
    ["text", "4111111111111111"],
    ["unknown", '"hush"'],
    ["blob", '{"a":"\xff"}'],
    ["json", JSON.stringify('{"email":"hush"}')],
    ["json", JSON.stringify(JSON.stringify(' [{"email":"hush"}]'))],
    ["json", `${"[".repeat(101)}"hush"${"]".repeat(101)}`],
    ["json", `${"[".repeat(50_000)}${"]".repeat(50_000)}`],
  ])("masks all of a %s value that is no document (%#)", async (type, value) => {
    expect(await masked(value, [{ columns: ["p.$.email"] }], type)).toBe('"[redacted]"');
  });

  test.each([
    ["p.email", "write p.$.email"],
    ["p.$.e-mail", '"-mail"'],
    ["p.$.", "cannot be read"],
    ["p.$**", "cannot be read"],
    ["p.$[2 to 1]", "is empty"],
    ["!p.$.email", "cannot be excluded"],
  ])("%s is refused", async (rule, reason) => {
    await expect(rulesOf({ columns: [rule] })).rejects.toThrow(reason);
  });
});

test("a mask over many tables is heard of once, and only for what matches nothing in any", async () => {
  const rules = await rulesOf(
    { columns: ["email", "phoen", "p.$.a", "p.$.B"] },
    { matcher: ["shp.*"], columns: ["x"] },
  );
  rules.select(tableOf("a", ["phone"]));
  rules.select(tableOf("b", ["p"])).masks.get("p")('{"a":1,"b":2}');
  for (const _ of [1, 2]) rules.warnOfIdleRules([tableOf("c", ["email"])]);
  expect(rules.warnings).toEqual([
    'The mask rule "phoen" matches no column of the 3 tables that it has met. Did you mean "phone"?',
    'The mask rule "p.$.B" has matched no JSON value so far. Letter case counts.',
    'The mask of ["shp.*"] has met no table so far.',
  ]);
});

test("run warns of a mask at its end", async () => {
  const records = ["a", "b", "c"].map((table) => canalRow({ table, after: { id: 1, [table]: "x" } }));
  const { stderr } = await run(records, { config: masking(["c", "nowhere"]), args: ["--batch-size", "1"] });
  expect(stderr.match(/Warning.*mask.*/g)).toEqual([expect.stringContaining('"nowhere" matches no column of the 3')]);
});

test.each([
  ["RENAME COLUMN p TO q", ["p.$.email"]],
  ["RENAME COLUMN p TO q", ["p.$.email", "q.$.phone"]],
  ["CHANGE p q JSON", ["p", "q.$.email"]],
])("%s stops a changefeed that masks %j", async (clause, columns) => {
  const records = [canalDdl("CREATE TABLE t (id INT PRIMARY KEY, p JSON)"), canalDdl(`ALTER TABLE t ${clause}`)];
  expect(await run(records, { config: masking(columns) })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("into view"),
  });
});

describe("against MySQL", () => {
  const server = mysqlForTests();

  test("a path masks what JSON_EXTRACT selects, and the text is MySQL's own", () => {
    const name = fc.constantFrom("a", "b", "ab", "é", "a b");
    const { document } = fc.letrec((tie) => ({
      document: fc.oneof(
        { maxDepth: 3 },
        fc.oneof(fc.integer(), fc.boolean(), awkwardText),
        fc.array(tie("document"), { maxLength: 3 }),
        fc.dictionary(name, tie("document"), { maxKeys: 4 }),
      ),
    }));
    const legs = [".a", ".é", '."a b"', ".*", "[*]", "[0]", "[1]", "[last]", "[last - 1]", "[1 to last]", "[0 to 1]"];
    const leg = fc.constantFrom(...legs, "**.a", "**.*", "**[*]", "**[1]", "**[0]");
    return holds([document, fc.array(leg, { maxLength: 3 })], async (value, steps) => {
      const [text, path] = [JSON.stringify(value), `$${steps.join("")}`];
      const result = await masked(text, [{ columns: [`p.${path}`], method: "hash" }]);
      // With two paths, the matches always come as an array.
      const [[mysql]] = await server.sql.query(
        "SELECT CAST(? AS JSON) AS printed, JSON_EXTRACT(?, ?, '$.none') AS selected",
        [result, text, path],
      );
      expect(result).toBe(mysql.printed);
      const selected = JSON.parse(mysql.selected ?? "[]");
      const isSelected = (node) => selected.some((one) => isDeepStrictEqual(one, node));
      const gone = [];
      (function compare(before, after) {
        if (typeof after === "string" && after !== before) gone.push(before);
        else if (typeof before === "object") for (const key in before) compare(before[key], after[key]);
        else expect(after).toBe(before);
      })(JSON.parse(text), JSON.parse(result));
      const within = (node) => [node, ...(typeof node === "object" ? Object.values(node).flatMap(within) : [])];
      expect(gone.filter((node) => !isSelected(node))).toEqual([]);
      expect(gone.flatMap(within)).toEqual(expect.arrayContaining(selected));
    });
  });

  test("DDL gives nothing away, a replica takes it, and verify masks the source alike", async () => {
    const statements = [
      `CREATE TABLE t (id INT PRIMARY KEY, p JSON DEFAULT ('{"email": "hush"}') COMMENT 'hush',
         mail VARCHAR(40) AS (p->>'$.hush'), KEY by_mail ((CAST(p->>'$.hush' AS CHAR(40)))), CHECK (p->>'$.email' <> 'hush'))`,
      `ALTER TABLE t MODIFY p JSON DEFAULT ('{"email": "hush"}')`,
      "ALTER TABLE t RENAME COLUMN id TO n",
    ];
    const p = '{"n": 9007199254740993, "email": "hush2"}';
    await server.sql.query("CREATE DATABASE shop; USE shop");
    await server.sql.query(`${statements.join(";")}; INSERT INTO t (n, p) VALUES (1, ?)`, [p]);
    const records = [
      ...statements.map((sql) => canalDdl(sql)),
      canalRow({ after: { n: 1, p }, types: { n: "int", p: "json" }, pkNames: ["n"] }),
    ];
    const config = masking(["p.$.email"], "hash");
    const expected = `{"n": 9007199254740993, "email": "${hashed("hush2")}"}`;

    const { files, folder, lake } = await run(records, { config, env });
    expect(csvRows(files)).toMatchObject([{ p: expected }]);
    expect(JSON.stringify([files, schemaFiles(files)])).not.toContain("hush");
    const verify = ["verify", "--lake", lake, "--source", server.uri, "--config", "changefeed.toml"];
    expect(await tailrace(verify, { cwd: folder, env })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("equal, 1 row"),
    });
    await server.sql.query("UPDATE t SET p = JSON_SET(p, '$.email', 'other')");
    expect(await tailrace(verify, { cwd: folder, env })).toMatchObject({ code: 1 });

    await server.sql.query("DROP TABLE t");
    expect(await run(records, { config, env, sink: server.uri })).toMatchObject({ code: 0 });
    expect((await server.sql.query("SELECT p FROM t"))[0]).toEqual([{ p: expected }]);
  });
});
