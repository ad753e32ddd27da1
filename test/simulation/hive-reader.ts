/** A hive lake, whose tables are read by DuckDB through the views that a user queries. */
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Warehouse } from "../../lib/ops/readers/warehouse.ts";
import { watchedStore } from "./readers.ts";

const folder = mkdtempSync(join(tmpdir(), "tailrace-simulation-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
let warehouse;

export function watchedHiveLake() {
  const files = new Map();
  const store = watchedStore((key, body) => {
    assert(!key.includes("/dt=") || (files.get(key) ?? body).equals(body), `${key} changed`);
    files.set(key, body);
  });
  return {
    store,
    texts: () => [...files].flatMap(([key, body]) => [key, body.toString()]),
    async tables() {
      const root = join(folder, "lake");
      rmSync(root, { recursive: true, force: true });
      for (const [key, body] of files) {
        mkdirSync(dirname(join(root, key)), { recursive: true });
        writeFileSync(join(root, key), body);
      }
      warehouse ??= await Warehouse.open(folder);
      await warehouse.connection.run("SET threads = 1; DROP SCHEMA IF EXISTS lake CASCADE");
      const tables = new Map();
      for (const { name, alias, current } of await warehouse.attachFolder(root, "lake")) {
        if (!current) continue;
        tables.set(name, (await warehouse.connection.runAndReadAll(`FROM lake.${alias}_latest`)).getRowObjects());
      }
      return tables;
    },
  };
}
