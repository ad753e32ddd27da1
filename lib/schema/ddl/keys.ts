/** Keys and constraints after a statement, with the names and the extra indexes that MySQL gives them. */
import type { Constraint, Entry } from "../catalog.ts";
import { DdlType } from "../events.ts";
import { type Column, columnFinder, type Index, rowKey, type Table } from "../table.ts";
import { changedLists } from "./partition-lists.ts";
import { type Check, type Clause, type ForeignKey, type Key, PRIMARY } from "./statement.ts";

type NewName = (column: string) => string | undefined;
/** Those of the names that the table has, as it spells them. */
type Spelt = (names: readonly string[]) => string[];

/** `table` has its new columns and its old keys. `newName` gives `undefined` for a dropped column. */
export function alterKeys({ table, constraints }: Entry, clauses: readonly Clause[], newName: NewName): Entry {
  const find = columnFinder(table.columns);
  const spelt = (names: readonly (string | undefined)[]) => [
    ...new Set(names.flatMap((name) => (name === undefined ? [] : (find(name)?.name ?? [])))),
  ];
  const named = (kind: Clause["kind"]) =>
    columnFinder(clauses.filter((clause) => clause.kind === kind) as (Clause & { name: string; newName?: string })[]);
  const [dropsIndex, renamesIndex] = [named("drop-index"), named("rename-index")];
  const isDropped = (kind: Constraint["kind"] | "unique", name: string) =>
    clauses.some((clause) => dropsConstraint(clause, kind, name, constraints));

  const primary: Index = { name: PRIMARY, unique: true, columns: table.primaryKey };
  const survivors = [primary, ...table.indexes]
    .filter(({ name, unique }) => !dropsIndex(name) && !(unique && isDropped("unique", name)))
    .map((index) => {
      const name = renamesIndex(index.name)?.newName;
      const prefixes = index.prefixes?.filter((_, at) => newName(index.columns[at] as string) !== undefined);
      const columns = spelt(index.columns.map(newName));
      return { ...index, ...(name && { name, implicit: undefined }), columns, prefixes };
    });
  const declared = declarations(clauses);
  const added = declared.flatMap((item) => indexFor(item, spelt));
  const indexes = withNames(withoutRedundant([...survivors, ...added].filter(({ columns }) => columns.length > 0)));

  const primaryKey = indexes.findLast(({ name }) => name === PRIMARY)?.columns ?? [];
  const partitioning = clauses.find(({ type }) => type === DdlType.partitionBy || type === DdlType.removePartitioning);
  const kept = constraints
    .filter(({ kind, name }) => (kind === "partition" ? !partitioning : !isDropped(kind, name)))
    .map((constraint) => ({ ...constraint, columns: spelt(constraint.columns.map(newName)) }))
    .filter(({ columns }) => columns.length > 0);
  for (const item of declared) {
    if (item.kind === "key") continue;
    const { parent, onDelete, onUpdate }: Partial<ForeignKey> = item.kind === "foreign-key" ? item : {};
    const name = item.name ?? generatedName(`${table.name}_${parent ? "ibfk" : "chk"}_`, [...constraints, ...kept]);
    kept.push({ kind: item.kind, name, columns: spelt(item.columns), parent, onDelete, onUpdate });
  }
  for (const { columns, parent, onDelete, onUpdate } of inlineCascades(clauses)) {
    const name = `${table.name}_ibfk_of_${columns[0]}`;
    kept.push({ kind: "foreign-key", name, columns: spelt(columns), parent, onDelete, onUpdate });
  }
  if (partitioning?.kind === "partition")
    kept.push({ kind: "partition", name: "", columns: spelt(partitioning.mentions) });

  return {
    table: {
      ...table,
      columns: table.columns.map((column) =>
        primaryKey.includes(column.name) ? { ...column, nullable: false } : column,
      ),
      primaryKey,
      indexes: indexes.filter(({ name }) => name !== PRIMARY).map((index) => withRealPrefixes(index, table)),
    },
    constraints: withColumnSets(withLists(kept, clauses), clauses, spelt),
  };
}

/** The columns that identified a row before an ALTER and no longer do. */
export function replacedKey(before: Table, after: Table, renamed: Record<string, string>): Constraint[] {
  const newName = columnFinder(Object.entries(renamed).map(([name, to]) => ({ name, to })));
  const [find, key] = [columnFinder(after.columns), rowKey(after)];
  const remaining = rowKey(before).flatMap((name) => find(newName(name)?.to ?? name)?.name ?? []);
  const columns = remaining.filter((name) => !key.includes(name));
  return columns.length > 0 ? [{ kind: "former-key", name: "", columns }] : [];
}

/**
 * MySQL 8 ignores a REFERENCES that is part of a column's definition, but MySQL 9 and MariaDB obey it. The stream does not
 * say which it is, so such a key is kept for its cascades alone. It makes no index, and takes no other key's number.
 */
function inlineCascades(clauses: readonly Clause[]): ForeignKey[] {
  return clauses
    .flatMap((clause) => (clause.kind === "column" ? clause.attributes : []))
    .flatMap(({ declares }) => (declares?.kind === "foreign-key" ? declares : []))
    .filter(({ onDelete, onUpdate }) => [onDelete, onUpdate].some((reaction = "RESTRICT") => reaction !== "RESTRICT"));
}

function declarations(clauses: readonly Clause[]): (Key | ForeignKey | Check)[] {
  return clauses.flatMap((clause) => {
    if (clause.kind === "key" || clause.kind === "foreign-key" || clause.kind === "check") return clause;
    if (clause.kind !== "column") return [];
    const inline = clause.attributes.flatMap(({ declares }) => declares ?? []);
    const unique = inline.filter(({ kind, name }) => kind === "key" && name !== PRIMARY);
    return inline.filter((item) => item.kind !== "foreign-key" && unique.indexOf(item) <= 0);
  });
}

function indexFor(item: Key | ForeignKey | Check, spelt: Spelt): Index[] {
  if (item.kind === "check") return [];
  if (item.kind === "foreign-key") {
    return [{ name: item.name ?? item.indexName ?? "", unique: false, columns: spelt(item.columns), implicit: true }];
  }
  const { name = "", unique, indexKind: kind, parts } = item;
  const prefixes = kind ? undefined : parts.map(({ prefix }) => prefix?.length ?? 0);
  return [{ name, unique, columns: spelt(parts.flatMap(({ columns }) => columns)), kind, prefixes }];
}

function withoutRedundant(indexes: readonly Index[]): Index[] {
  const serves = (other: Index, { columns }: Index) =>
    !other.kind && columns.every((name, at) => other.columns[at] === name && !other.prefixes?.[at]);
  // Of two equal implicit indexes, the later stays.
  const yields = (index: Index, at: number) => (other: Index, place: number) =>
    serves(other, index) && (!other.implicit || other.columns.length > index.columns.length || place > at);
  return indexes.filter((index, at) => !index.implicit || !indexes.some(yields(index, at)));
}

function withNames(indexes: readonly Index[]): Index[] {
  const byName = new Map<string, Index>();
  for (const index of indexes) {
    const stem = index.kind === "expression" ? "functional_index" : (index.columns[0] as string);
    const isTaken = (name: string) => byName.has(name.toLowerCase()) || name.toUpperCase() === PRIMARY;
    let name = index.name || stem;
    for (let suffix = 2; index.name === "" && isTaken(name); suffix++) name = `${stem}_${suffix}`;
    byName.set(name.toLowerCase(), { ...index, name });
  }
  return [...byName.values()];
}

/** A prefix as long as its column is none, and only strings have them. */
function withRealPrefixes(index: Index, table: Table): Index {
  const prefixes = index.prefixes?.slice(0, index.columns.length).map((prefix, at) => {
    const { name, length = 1 } = (table.columns.find((column) => column.name === index.columns[at]) as Column).type;
    return /text|blob/.test(name) || (/char|binary/.test(name) && prefix < length) ? prefix : 0;
  });
  const hasPrefix = prefixes?.some((prefix) => prefix > 0);
  return {
    ...index,
    prefixes: hasPrefix ? prefixes : undefined,
    partial: hasPrefix || index.kind === "expression" || undefined,
  };
}

function generatedName(stem: string, constraints: readonly Constraint[]): string {
  const numbers = constraints.map(({ name }) => (name.startsWith(stem) && Number(name.slice(stem.length))) || 0);
  return `${stem}${Math.max(0, ...numbers) + 1}`;
}

function withLists(constraints: readonly Constraint[], clauses: readonly Clause[]): Constraint[] {
  const change = clauses.find((clause) => clause.kind === "partition")?.lists;
  return constraints.map((constraint) => {
    const lists = change && constraint.kind === "partition" && changedLists(constraint.lists ?? [], change);
    return lists ? { ...constraint, lists: lists.length > 0 ? lists : undefined } : constraint;
  });
}

/** DROP CONSTRAINT takes a unique key too. It is refused for a name that two kinds share, and a statement then says which it means. */
function dropsConstraint(
  clause: Clause,
  kind: Constraint["kind"] | "unique",
  name: string,
  all: readonly Constraint[],
): boolean {
  if (clause.kind !== "drop-constraint" || !isSameWord(clause.name, name)) return false;
  const isShared = all.some((other) => other.kind !== kind && isSameWord(other.name, name));
  const saysForeignKey = clause.type === DdlType.dropForeignKey;
  if (kind === "unique") return !isShared && !saysForeignKey;
  return !isShared || saysForeignKey === (kind === "foreign-key");
}

function isSameWord(name: string, other: string): boolean {
  return name.toLowerCase() === other.toLowerCase();
}

/** The columns that generated ones are computed from. */
function inputColumns(old: readonly string[], clauses: readonly Clause[], spelt: Spelt): string[] {
  const named = clauses
    .flatMap((clause) => (clause.kind === "column" ? clause.attributes : []))
    .flatMap(({ sets, mentions }) => (sets?.generated ? mentions : []));
  return spelt([...old, ...named]).sort();
}

/** The columns that `SELECT *` leaves out. */
function invisibleColumns(old: readonly string[], clauses: readonly Clause[], spelt: Spelt): string[] {
  const columns = new Set(old);
  for (const clause of clauses) {
    if (!("invisible" in clause)) continue;
    for (const name of spelt([clause.name])) clause.invisible ? columns.add(name) : columns.delete(name);
  }
  return [...columns];
}

/** Each of these kinds is one list of columns. `constraints` has the old ones under their new names. */
function withColumnSets(constraints: readonly Constraint[], clauses: readonly Clause[], spelt: Spelt): Constraint[] {
  const sets = (
    [
      ["invisible", invisibleColumns],
      ["inputs", inputColumns],
    ] as const
  ).map(([kind, changed]) => {
    const old = constraints.find((other) => other.kind === kind)?.columns ?? [];
    return { kind, name: "", columns: changed(old, clauses, spelt) };
  });
  const others = constraints.filter(({ kind }) => !sets.some((set) => set.kind === kind));
  return [...others, ...sets.filter(({ columns }) => columns.length > 0)];
}
