/** Every table's definition at one point in the source's history. */
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { requireFormat } from "../base/errors.ts";
import type { Shape } from "../model/change.ts";
import { withDefinition, withShape } from "./learn.ts";
import { type Table, type TableName, tableId } from "./table.ts";

const FORMAT = 1;

/** A member is left out where it is the default: the server's character set, or that character set's collation. */
export interface Encoding {
  readonly charset?: string;
  readonly collation?: string;
}

/** Kept apart from the table, since sinks have no use for them and they may name hidden columns. */
export interface Constraint {
  readonly kind: "foreign-key" | "check" | "partition";
  readonly name: string;
  readonly columns: readonly string[];
  readonly parent?: TableName & { readonly columns: readonly string[] };
}

export interface Entry {
  readonly table: Table;
  readonly constraints: readonly Constraint[];
}

export interface StoredCatalog {
  readonly format: number;
  readonly entries: readonly Entry[];
  readonly databases: readonly (readonly [string, Encoding])[];
  readonly adopted?: string;
}

export class Catalog {
  /** Rises with every change. It is not stored. */
  revision = 0;
  private readonly entries: Map<string, Entry>;
  private readonly databases: Map<string, Encoding>;
  /** The digest of the catalog last adopted. */
  private adopted: string | undefined;

  private constructor({ entries, databases, adopted }: StoredCatalog) {
    this.entries = new Map(entries.map((entry) => [tableId(entry.table.database, entry.table.name), entry]));
    this.databases = new Map(databases);
    this.adopted = adopted;
  }

  static empty(): Catalog {
    return new Catalog({ format: FORMAT, entries: [], databases: [] });
  }

  static restore(stored: StoredCatalog): Catalog {
    requireFormat("The stored catalog", stored.format, FORMAT);
    return new Catalog(stored);
  }

  toJSON(): StoredCatalog {
    const { entries, databases, adopted } = this;
    return { format: FORMAT, entries: [...entries.values()], databases: [...databases], adopted };
  }

  get(database: string, name: string): Table | undefined {
    return this.entry({ database, name })?.table;
  }

  entry({ database, name }: TableName): Entry | undefined {
    return this.entries.get(tableId(database, name));
  }

  /** Views too. */
  tables(): Table[] {
    return [...this.entries.values()].map(({ table }) => table);
  }

  /** Takes in what a row says of its table. Returns the same object as before when that is nothing new. */
  learn(shape: Shape): Table {
    return this.put(withShape(this.get(shape.database, shape.table), shape));
  }

  /** Takes in a complete list of a table's columns. Returns the same object as before when that is nothing new. */
  define(shape: Shape): Table {
    return this.put(withDefinition(this.get(shape.database, shape.table), shape));
  }

  /**
   * Takes from a schema dump whatever DDL has not already told. Adopting the same dump again does nothing,
   * so that it cannot bring back a table that has been dropped since.
   */
  adopt(other: Catalog): void {
    const digest = createHash("sha256").update(JSON.stringify(other)).digest("base64");
    if (digest === this.adopted) return;
    this.adopted = digest;
    this.revision++;
    for (const [name, encoding] of other.databases) if (!this.databases.has(name)) this.putDatabase(name, encoding);
    for (const { table, constraints } of other.entries.values()) {
      if (this.entry(table)?.table.origin !== "ddl") this.put(table, constraints);
    }
  }

  put(table: Table, constraints = this.entry(table)?.constraints ?? []): Table {
    // As it will be once stored and restored, so that a restart changes nothing.
    const entry: Entry = JSON.parse(JSON.stringify({ table, constraints }));
    const known = this.entry(table);
    if (known && isDeepStrictEqual(known, entry)) return known.table;
    this.entries.set(tableId(table.database, table.name), entry);
    this.revision++;
    return entry.table;
  }

  remove({ database, name }: TableName): void {
    if (this.entries.delete(tableId(database, name))) this.revision++;
  }

  database(name: string): Encoding | undefined {
    return this.databases.get(name);
  }

  putDatabase(name: string, encoding: Encoding): void {
    this.databases.set(name, encoding);
    this.revision++;
  }

  removeDatabase(name: string): void {
    if (this.databases.delete(name)) this.revision++;
    for (const table of this.tables()) if (table.database === name) this.remove(table);
  }
}
