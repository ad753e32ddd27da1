/** Every table's definition at one point in the source's history. */
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { requireFormat } from "../base/errors.ts";
import type { Shape } from "../model/change.ts";
import type { Position } from "../model/position.ts";
import type { Lists } from "./ddl/partition-lists.ts";
import { withDefinition, withShape } from "./learn.ts";
import type { Migration } from "./migration.ts";
import { columnFinder, isAlike, isSameName, type Table, type TableName, tableId } from "./table.ts";
import { TableMap } from "./table-map.ts";

const FORMAT = 1;

/** A member is left out where it is the default: the server's character set, or that character set's collation. */
export interface Encoding {
  readonly charset?: string;
  readonly collation?: string;
}

/** What a foreign key does to the child's rows. RESTRICT stands for all that leave them alone. */
export type Reaction = "CASCADE" | "SET NULL" | "RESTRICT";

/** Release 0.1 did not store these. */
export interface Reactions {
  readonly onDelete?: Reaction;
  readonly onUpdate?: Reaction;
}

/** Kept apart from the table, since sinks have no use for them and they may name hidden columns. */
export interface Constraint extends Reactions {
  /**
   * A `former-key` once identified the table's rows, and readers still match the changes of that time by it.
   * `inputs` has the columns from which a generated column is or was computed.
   */
  readonly kind: "foreign-key" | "check" | "partition" | "former-key" | "invisible" | "inputs";
  readonly name: string;
  readonly columns: readonly string[];
  readonly parent?: TableName & { readonly columns: readonly string[] };
  /** For a partitioning by LIST, where they are known. */
  readonly lists?: Lists | undefined;
}

export interface Entry {
  readonly table: Table;
  readonly constraints: readonly Constraint[];
}

export interface Reference {
  readonly child: Entry;
  readonly key: Constraint & Required<Pick<Constraint, "parent">>;
}

export interface EmptyTable extends TableName {
  /** Below this the binlog has no room for a row of it, not even one that the producer would leave out. */
  readonly certainBelow?: Position | undefined;
}

export interface StoredCatalog {
  readonly format: number;
  readonly entries: readonly Entry[];
  readonly databases: readonly (readonly [string, Encoding])[];
  readonly adopted?: string;
  readonly emptyTables?: readonly EmptyTable[];
  readonly migrations?: readonly Migration[];
}

export class Catalog {
  /** Rises with every change. It is not stored. */
  revision = 0;
  /** Those that have been created or truncated, and have had no row since. */
  readonly emptyTables: TableMap<EmptyTable>;
  /** The last online schema change of each table. */
  readonly migrations: TableMap<Migration>;
  private readonly entries = new Map<string, Entry>();
  /** By `parentId`, the tables that have or once had a foreign key to it. */
  private readonly children = new Map<string, Set<string>>();
  private readonly databases: Map<string, Encoding>;
  /** The digest of the catalog last adopted. */
  private adopted: string | undefined;

  private constructor({ entries, databases, adopted, emptyTables, migrations }: StoredCatalog) {
    for (const entry of entries) this.index(entry);
    this.emptyTables = new TableMap(emptyTables, () => this.revision++);
    this.migrations = new TableMap(migrations, () => this.revision++);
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
    return {
      format: FORMAT,
      entries: [...entries.values()],
      databases: [...databases],
      adopted,
      emptyTables: this.emptyTables.toJSON(),
      migrations: this.migrations.toJSON(),
    };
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

  /** The foreign keys that refer to a table. */
  referencesTo(parent: TableName): Reference[] {
    return [...(this.children.get(parentId(parent)) ?? [])].flatMap((id) => {
      const child = this.entries.get(id);
      const keys = child?.constraints.filter((key) => key.parent && this.isMeant(parent, key.parent)) ?? [];
      return keys.map((key) => ({ child, key }) as Reference);
    });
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
    const digest = createHash("sha256").update(JSON.stringify(other, withoutLaterMembers)).digest("base64");
    for (const entry of other.entries.values()) this.adoptReactions(entry);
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
    this.index(entry);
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

  private index(entry: Entry): void {
    const id = tableId(entry.table.database, entry.table.name);
    this.entries.set(id, entry);
    for (const { parent } of entry.constraints) {
      if (parent)
        this.children.set(parentId(parent), (this.children.get(parentId(parent)) ?? new Set<string>()).add(id));
    }
  }

  /** Another spelling means the same table, unless there is a table so spelt. */
  private isMeant(table: TableName, written: TableName): boolean {
    return isSameName(table, written) || (isAlike(table, written) && !this.entry(written));
  }

  private adoptReactions({ table, constraints }: Entry): void {
    const known = this.entry(table);
    if (!known?.constraints.some(({ parent, onDelete }) => parent && !onDelete)) return;
    const completed = known.constraints.map((key) => {
      const { onDelete, onUpdate } = columnFinder(constraints)(key.name) ?? {};
      return { onDelete, onUpdate, ...key };
    });
    this.put(known.table, completed);
  }
}

function parentId({ database, name }: TableName): string {
  return tableId(database, name).toLowerCase();
}

/** So that a dump has the digest that release 0.1 gave it. */
function withoutLaterMembers(key: string, value: unknown): unknown {
  if (key === "constraints")
    return (value as Constraint[]).filter(({ kind }) => kind !== "invisible" && kind !== "inputs");
  return ["onDelete", "onUpdate", "lists", "unsure"].includes(key) ? undefined : value;
}
