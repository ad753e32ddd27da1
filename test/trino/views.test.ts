/** Athena is built on Trino. Here a real one reads the lake's own files, through the tables and views in Glue. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { captured } from "../support/fixtures.ts";
import { startMoto } from "../support/moto.ts";
import { query, run } from "../support/run.ts";
import { VIEW_HISTORIES } from "../support/view-histories.ts";
import { startTrino } from "./trino.ts";

let moto;
let trino;
let lakes = 0;
beforeAll(async () => {
  moto = await startMoto();
  trino = startTrino(moto.endpoint);
});
afterAll(() => Promise.all([trino.stop(), moto.stop()]));

/** In one form, whichever engine wrote the value. Athena shows no more than milliseconds. */
function comparable(rows) {
  const plain = (value) =>
    value?.replace(/^([\d-]{10} [\d:]{8})(?:\.(\d{1,3})\d*)?$/, (_, time, ms = "") => `${time}.${ms.padEnd(3, "0")}`);
  return rows.map((row) => JSON.stringify(row.map(plain))).sort();
}

async function latest(view) {
  const columns = await trino.ask(`DESCRIBE ${view}`);
  const texts = columns.map(([name, type]) =>
    type === "varbinary" ? `to_hex("${name}")` : `CAST("${name}" AS varchar)`,
  );
  return { columns, rows: await trino.ask(`SELECT ${texts} FROM ${view}`) };
}

describe.each(["csv", "canal-json", "debezium", "parquet"])("%s", (protocol) => {
  async function written(records) {
    const [lake, database] = [`s3://${await moto.createBucket()}/cdc`, `lake_${++lakes}`];
    const { code, stderr } = await run(records, {
      sink: `${lake}?protocol=${protocol}&layout=hive&glue-database=${database}`,
    });
    expect(code, stderr).toBe(0);
    return { lake, database };
  }

  test("keys stay apart, and every change of type is followed", async () => {
    const { database } = await written(VIEW_HISTORIES.flatMap(({ records }) => records));
    for (const { table, rows } of VIEW_HISTORIES)
      expect.soft(comparable((await latest(`${database}.shop_${table}_latest`)).rows), table).toEqual(comparable(rows));
  });

  test("every type of a real Debezium's capture reads as it does in DuckDB", async () => {
    const { lake, database } = await written(captured("debezium"));
    const views = (await trino.ask(`SHOW TABLES FROM ${database}`)).flat().filter((name) => name.endsWith("_latest"));
    expect(views).toContain("lab_kinds_latest");
    for (const view of views) {
      const { columns, rows } = await latest(`${database}.${view}`);
      const texts = columns.map(([name, type]) => (type === "varbinary" ? `hex("${name}")` : `"${name}"::varchar`));
      const theirs = (await query(lake, `SELECT ${texts} FROM ${view}`)).map(Object.values);
      // Trino rounds Parquet's times as it reads them, and the last moment that MySQL holds is the one where it shows.
      if (protocol === "parquet")
        for (const row of theirs)
          for (const [at, text] of row.entries())
            if (text === "9999-12-31 23:59:59.999999") row[at] = "+10000-01-01 00:00:00.000";
      const number = { real: (text) => Math.fround(text), double: Number };
      const alike = (row) => row.map((text, at) => text && String(number[columns[at][1]]?.(text) ?? text));
      expect.soft(comparable(rows.map(alike)), view).toEqual(comparable(theirs.map(alike)));
    }
  });
});
