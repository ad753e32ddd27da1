import type { ColumnType } from "../model/column-type.ts";

export interface TableName {
  readonly database: string;
  readonly name: string;
}

/** Immutable, plain JSON data. The catalog hands out the same object until the table changes. */
export interface Table extends TableName {
  readonly columns: readonly Column[];
  /** Column names in key order, spelt as in `columns`; empty where there is none or none is known. */
  readonly primaryKey: readonly string[];
  /** Secondary indexes, in order of creation. */
  readonly indexes: readonly Index[];
  /** How much is known: everything from DDL, or only what rows and definitions have said. */
  readonly origin: "ddl" | "rows";
  readonly view?: boolean;
  readonly charset?: string;
  readonly collation?: string;
  readonly comment?: string;
}

export interface Column {
  readonly name: string;
  readonly type: ColumnType;
  readonly nullable: boolean;
  /** Left out for no default and for DEFAULT NULL. */
  readonly default?: ColumnDefault;
  readonly autoIncrement?: boolean;
  readonly onUpdateNow?: boolean;
  readonly generated?: "virtual" | "stored";
  /** MariaDB's AS ROW END, which tells a versioned table's current rows from its history. */
  readonly isRowEnd?: boolean;
  readonly charset?: string;
  readonly collation?: string;
  readonly comment?: string;
  /** The type was worked out from a wire type, and may be wider than the real one. */
  readonly inferred?: boolean;
}

export interface ColumnDefault {
  /** A `literal` is in its type's canonical text; `now` is CURRENT_TIMESTAMP and its synonyms. */
  readonly kind: "literal" | "now" | "expression";
  readonly text: string;
  /** The value as the statement wrote it, unquoted, where that differs from `text`. */
  readonly written?: string;
  /** The server may have made another value of it than `text`. */
  readonly unsure?: true;
}

export interface Index {
  readonly name: string;
  readonly unique: boolean;
  readonly columns: readonly string[];
  /** Some part is a prefix or an expression, so equal index entries need not mean equal columns. */
  readonly partial?: boolean;
  /** Left out for an ordinary index. The `columns` of one over expressions are those that they mention. */
  readonly kind?: "fulltext" | "spatial" | "vector" | "expression";
  /** The prefix length of each of `columns`, or 0; left out where none has one. */
  readonly prefixes?: readonly number[];
  /** MySQL made it for a foreign key, and drops it as soon as another index will serve. */
  readonly implicit?: boolean;
}

/** Looks up by name without regard to letter case, as MySQL does for columns, indexes and constraints. */
export function columnFinder<T extends { readonly name: string }>(all: readonly T[]): (name: string) => T | undefined {
  const byName = new Map(all.map((item) => [item.name.toLowerCase(), item]));
  return (name) => byName.get(name.toLowerCase());
}

/** A map key that no two tables share, whatever characters their names hold. */
export function tableId(database: string, name: string): string {
  return `${database.length}:${database}.${name}`;
}

export function idOf({ database, name }: TableName): string {
  return tableId(database, name);
}

export function tableOfId(id: string): TableName {
  const start = id.indexOf(":") + 1;
  const end = start + Number(id.slice(0, start - 1));
  return { database: id.slice(start, end), name: id.slice(end + 1) };
}

export function isSameName(a: TableName, b: TableName): boolean {
  return a.name === b.name && a.database === b.database;
}

/** The same table, on a server that ignores letter case. */
export function isAlike(a: TableName, b: TableName): boolean {
  return a.name.toLowerCase() === b.name.toLowerCase() && a.database.toLowerCase() === b.database.toLowerCase();
}

export function quoteName(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}

/** Fit for SQL and for messages. */
export function qualifiedName(table: TableName): string {
  return `${quoteName(table.database)}.${quoteName(table.name)}`;
}

/** The primary key, then every unique index over columns. */
export function uniqueKeys(table: Table): (readonly string[])[] {
  const unique = table.indexes.filter((index) => index.unique).map((index) => index.columns);
  return [table.primaryKey, ...unique].filter((key) => key.length > 0);
}

/** What identifies a row: the primary key, else the shortest unique key without NULLs, else nothing. */
export function rowKey(table: Table): readonly string[] {
  if (table.primaryKey.length > 0) return table.primaryKey;
  const required = new Set(table.columns.filter((column) => !column.nullable).map((column) => column.name));
  // An expression can be NULL although its columns are not.
  const indexes = table.indexes.filter((index) => index.kind !== "expression");
  const candidates = uniqueKeys({ ...table, indexes }).filter((key) => key.every((name) => required.has(name)));
  return candidates.sort((a, b) => a.length - b.length)[0] ?? [];
}
