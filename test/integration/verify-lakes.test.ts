/** `verify --repair` on lakes that a real source has filled. */
import { expect, test } from "vitest";
import { tailrace } from "../support/cli.ts";
import { mysqlForTests } from "../support/databases.ts";
import { sourceSite } from "../support/source-site.ts";

const source = mysqlForTests();

/** Each table is delivered, then changed behind the binlog's back, and then given its logged statement. */
async function repaired(sink, tables, more = "") {
  const site = await sourceSite(source, undefined);
  site.configure({ more });
  const each = (sqlOf) =>
    site.sql(
      Object.entries(tables)
        .map(([name, own]) => sqlOf(own).replaceAll("$", name))
        .join(";"),
    );
  await each(
    () => `CREATE TABLE $ (id INT PRIMARY KEY, d DECIMAL(10,4), s TEXT, at DATETIME);
      INSERT $ VALUES (1, 1.2345, 'abc', '2024-01-01 10:00:00')`,
  );
  await site.run(sink);
  await each(([unlogged, logged = "DO 0"]) => `SET sql_log_bin = 0; ${unlogged}; SET sql_log_bin = 1; ${logged}`);
  await site.run(sink);
  const sides = ["--lake", site.sinks[sink], "--source", site.uri, "--config", `${site.folder}/config.toml`];
  const verify = () => tailrace(["verify", ...sides, "--wait", "0", "--repair", "--state", site.state(sink)]);
  const { stdout } = await verify();
  await site.run(sink);
  expect(await verify()).toMatchObject({ code: 0 });
  return stdout
    .replaceAll(`${site.database}.`, "")
    .split("\n")
    .filter((line) => /^\w/.test(line));
}

test.each(["lake", "iceberg"])(
  "%s: a value is not rounded, cut or made NULL to fit the source's type",
  async (sink) => {
    const verdicts = await repaired(sink, {
      cut: ["ALTER TABLE $ MODIFY at DATE"],
      emptied: ["UPDATE $ SET s = NULL; ALTER TABLE $ MODIFY s INT"],
      rounded: ["ALTER TABLE $ MODIFY d DECIMAL(10,2)"],
      widened: ["ALTER TABLE $ MODIFY d DECIMAL(20,6), MODIFY id BIGINT"],
    });
    expect(verdicts).toEqual([
      "cut: column at has another type in the lake, and other values",
      "emptied: column s has another type in the lake, and other values",
      "rounded: column d has another type in the lake, and other values",
      "widened: equal, 1 row",
    ]);
  },
);

test("a statement that leaves no trace in an Iceberg table is not waited for", async () => {
  const statements = [
    "ALTER TABLE $ ADD INDEX (d), COMMENT 'x', ENGINE = InnoDB /*T! , DROP d */",
    "CREATE TABLE IF NOT EXISTS $ (id INT)",
    "TRUNCATE $",
  ];
  const tables = Object.fromEntries(statements.map((sql, at) => [`t${at}`, ["UPDATE $ SET s = 'x'", sql]]));
  const filter = '[[filter.event-filters]]\nmatcher = ["*.*"]\nignore-event = ["truncate table"]';
  expect(await repaired("iceberg", tables, filter)).toEqual([
    "t0: 1 of 1 row differ",
    "t1: 1 of 1 row differ",
    "t2: 1 of 0 rows differ",
  ]);
});
