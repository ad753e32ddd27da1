/** The descriptions of a hive lake's tables, as one round changes them. */
import { isDeepStrictEqual } from "node:util";
import type { TableName } from "../../schema/table.ts";
import { FORMAT, type LakeTable } from "../lake/history.ts";
import { MICROS_SUFFIX, VIEW_SUFFIX } from "../lake/latest-sql.ts";
import { hiveFolder } from "../lake/layout.ts";

/** Glue's 255 characters for a name, less a number and a suffix. */
const MAX_STEM_LENGTH = 240;

const namesOf = (alias: string) => [alias, alias + VIEW_SUFFIX, alias + MICROS_SUFFIX];

export class HiveTables {
  private readonly tables: Map<string, LakeTable>;
  private readonly published: Map<string, LakeTable>;
  private readonly aliases: Set<string>;
  private readonly changed: Set<string>;

  constructor(tables: readonly LakeTable[], republishes: boolean) {
    this.tables = new Map(tables.map((table) => [hiveFolder(table), table]));
    this.published = new Map(this.tables);
    this.aliases = new Set(tables.flatMap(({ alias }) => namesOf(alias)));
    this.changed = new Set(republishes ? this.tables.keys() : []);
  }

  all(): LakeTable[] {
    return [...this.tables.values()];
  }

  get(table: TableName): LakeTable | undefined {
    return this.tables.get(hiveFolder(table));
  }

  /** A description with an alias of its own, for `put`. */
  blank({ database, name }: TableName, start: Pick<LakeTable, "protocol" | "firstDate" | "version">): LakeTable {
    const stem = `${database}_${name}`
      .toLowerCase()
      .replace(/[^a-z0-9_]/g, "_")
      .slice(0, MAX_STEM_LENGTH);
    let alias = stem;
    for (let count = 2; namesOf(alias).some((taken) => this.aliases.has(taken)); count++) alias = `${stem}_${count}`;
    for (const taken of namesOf(alias)) this.aliases.add(taken);
    return { format: FORMAT, database, name, alias, ...start, fields: [] };
  }

  put(table: LakeTable): LakeTable {
    const folder = hiveFolder(table);
    const known = this.tables.get(folder);
    // A description replaces only a lower version, and not every change brings a higher commit-ts.
    const lowest = BigInt(this.published.get(folder)?.version ?? -1) + 1n;
    const version = BigInt(table.version) < lowest ? String(lowest) : table.version;
    // As it will be once stored and restored.
    const next: LakeTable = JSON.parse(JSON.stringify({ ...table, version }));
    if (known && isDeepStrictEqual(known, { ...next, version: known.version })) return known;
    this.tables.set(folder, next);
    this.changed.add(folder);
    return next;
  }

  /** Those that have changed since it was last called, which are now taken to be published. */
  takeChanged(): LakeTable[] {
    const changed = [...this.changed].map((folder) => this.tables.get(folder) as LakeTable);
    for (const table of changed) this.published.set(hiveFolder(table), table);
    this.changed.clear();
    return changed;
  }
}
