/** Moves the catalog by one statement, and says what that did to each table. */
import type { Catalog, Entry } from "../catalog.ts";
import { DdlType } from "../events.ts";
import { columnFinder, isAlike, isSameName, type TableName } from "../table.ts";
import { alterTable, renamedColumns } from "./alter.ts";
import { encodingOf } from "./columns.ts";
import { effectiveClauses } from "./conditions.ts";
import { replacedKey } from "./keys.ts";
import type { Clause, Statement, TableAction } from "./statement.ts";
import { keysOf, saysIfExists } from "./syntax.ts";

/** The server's own default is kept under a name that no database can have. */
const SERVER = "";

/** Definitions here are whole, hidden columns included, and are left out where the table is absent or unknown. */
export interface Effect {
  readonly type: DdlType;
  readonly subject: TableName;
  readonly before?: Entry;
  readonly after?: Entry;
  readonly renamedFrom?: TableName;
  /** CREATE TABLE IF NOT EXISTS met a table that is known. */
  readonly existed?: boolean;
  /** Those of an ALTER that did something. */
  readonly clauses?: readonly Clause[];
}

/** `hint` is the producer's spelling of the table's name, which wins on servers that ignore letter case. */
export function follow(catalog: Catalog, statement: Statement, hint?: TableName): Effect[] {
  const known = (table: TableName) => knownName(catalog, table, hint);
  const put = (type: DdlType, subject: TableName, entry: Entry | undefined): Effect => {
    const before = catalog.entry(subject);
    const existed = before !== undefined && hasIfNotExists(statement);
    const yields = existed && !describes(entry, before);
    if (!entry) catalog.remove(subject);
    else if (!yields) catalog.put({ ...entry.table, ...subject }, entry.constraints);
    return { type, subject, before: entry && !yields ? undefined : before, after: catalog.entry(subject), existed };
  };

  switch (statement.kind) {
    case "create-database":
    case "alter-database": {
      const isNew = statement.kind === "create-database";
      const current = catalog.database(statement.name);
      if (!(current && hasIfNotExists(statement))) {
        catalog.putDatabase(statement.name, encodingOf(statement.options, isNew ? catalog.database(SERVER) : current));
      }
      const type = isNew ? DdlType.createDatabase : DdlType.databaseCharset;
      return [{ type, subject: { database: statement.name, name: "" } }];
    }
    case "drop-database":
      catalog.removeDatabase(statement.name);
      return [{ type: DdlType.dropDatabase, subject: { database: statement.name, name: "" } }];
    case "create-table": {
      const subject = hinted(statement.table, hint);
      const database = catalog.database(subject.database) ?? catalog.database(SERVER);
      const empty = emptyTable(subject, { ...database, origin: statement.hasQuery ? "rows" : "ddl" });
      return [put(DdlType.createTable, subject, alterTable(empty, statement.clauses, database))];
    }
    case "create-like": {
      const model = catalog.entry(known(statement.like));
      const subject = hinted(statement.table, hint);
      if (!model) return [{ type: DdlType.createTable, subject, existed: hasIfNotExists(statement) }];
      const { constraints, table } = renamed(model, subject);
      const copy = {
        table,
        constraints: constraints.filter(({ kind }) => kind !== "foreign-key" && kind !== "former-key"),
      };
      return [put(DdlType.createTable, subject, copy)];
    }
    case "view":
      return [put(DdlType.createView, hinted(statement.table, hint), emptyTable(statement.table, { view: true }))];
    case "alter-table":
      return alter(catalog, statement, known(statement.table), hint);
    case "rename":
      return statement.pairs.flatMap(([from, to]) =>
        isIdleRename(catalog, statement, known(from), to) ? [] : rename(catalog, known(from), hinted(to, hint)),
      );
    case "drop-table":
    case "drop-view": {
      const type = statement.kind === "drop-table" ? DdlType.dropTable : DdlType.dropView;
      return statement.tables.map((table) => put(type, hinted(table, hint), undefined));
    }
    case "truncate":
    case "recover": {
      const subject = known(statement.table);
      const type = statement.kind === "truncate" ? DdlType.truncateTable : DdlType.recoverTable;
      return [{ type, subject, before: catalog.entry(subject), after: catalog.entry(subject) }];
    }
    default: {
      // Debezium opens with this.
      const isSetting = keysOf(statement.tokens.slice(0, 3)) === "SET CHARACTER_SET_SERVER =";
      const charset = isSetting && statement.tokens[3]?.kind === "word" && statement.tokens[3].text;
      if (charset) catalog.putDatabase(SERVER, { charset: charset === "utf8" ? "utf8mb3" : charset });
      return [];
    }
  }
}

export function truncates({ type, clauses = [] }: Effect): boolean {
  return type === DdlType.truncateTable || clauses.some((clause) => clause.kind === "partition" && clause.truncatesAll);
}

/** The kind of an ALTER with these clauses. */
export function alterType(clauses: readonly Clause[]): DdlType {
  const changes = clauses.filter(({ kind }) => kind !== "manner" && kind !== "rename-table");
  const [first, second] = changes;
  const isOneChange = !second || changes.every(({ type }) => type === DdlType.tableCharset);
  return isOneChange ? (first?.type ?? DdlType.other) : DdlType.multiChange;
}

/** An ALTER that also renames is two effects, since readers of TiCDC's formats expect a rename to stand alone. */
function alter(catalog: Catalog, statement: Statement & TableAction, subject: TableName, hint?: TableName): Effect[] {
  const before = catalog.entry(subject);
  const clauses = effectiveClauses(statement.clauses, before);
  const renamed = renamedColumns(clauses);
  if (before) {
    const { table, constraints } = alterTable(before, clauses, catalog.database(subject.database));
    const replaced = catalog.emptyTables.get(subject) ? [] : replacedKey(before.table, table, renamed);
    catalog.put(table, [...constraints, ...replaced]);
  }
  if (Object.keys(renamed).length > 0) repoint(catalog, subject, subject, renamed);
  const altered = { type: alterType(statement.clauses), subject, before, after: catalog.entry(subject), clauses };
  const target = clauses.findLast((clause) => clause.kind === "rename-table")?.table;
  if (!target || isSameName(target, subject)) return [altered];
  if (isIdleRename(catalog, statement, subject, target)) return [];
  const renaming = rename(catalog, subject, hinted(target, hint));
  return clauses.every(({ kind }) => kind === "rename-table" || kind === "manner") ? [renaming] : [altered, renaming];
}

function rename(catalog: Catalog, from: TableName, subject: TableName): Effect {
  const before = catalog.entry(from);
  catalog.remove(from);
  if (before) {
    const { table, constraints } = renamed(before, subject);
    catalog.put(table, constraints);
  }
  repoint(catalog, from, subject, {});
  return { type: DdlType.renameTable, subject, renamedFrom: from, before, after: catalog.entry(subject) };
}

/** No table can take a name that is in use, so the one to be renamed IF EXISTS did not. */
function isIdleRename(catalog: Catalog, { tokens }: Statement, from: TableName, to: TableName): boolean {
  return saysIfExists(tokens.slice(0, 6)) && !catalog.entry(from) && catalog.entry(to) !== undefined;
}

/** Foreign keys follow their parent and its columns to new names. */
function repoint(
  catalog: Catalog,
  from: TableName,
  { database, name }: TableName,
  renamed: Record<string, string>,
): void {
  const newNames = new Map(Object.entries(renamed).map(([old, to]) => [old.toLowerCase(), to]));
  for (const { child, key } of catalog.referencesTo(from)) {
    const parent = { database, name, columns: key.parent.columns.map((old) => newNames.get(old.toLowerCase()) ?? old) };
    const { constraints } = catalog.entry(child.table) as Entry;
    catalog.put(
      child.table,
      constraints.map((other) => (other.name === key.name && other.parent ? { ...other, parent } : other)),
    );
  }
}

/** Constraints that are named after the table are renamed with it. */
function renamed({ table, constraints }: Entry, to: TableName): Entry {
  const isGenerated = (name: string) => ["ibfk", "chk"].some((kind) => name.startsWith(`${table.name}_${kind}_`));
  return {
    table: { ...table, ...to },
    constraints: constraints.map((constraint) =>
      isGenerated(constraint.name)
        ? { ...constraint, name: to.name + constraint.name.slice(table.name.length) }
        : constraint,
    ),
  };
}

function emptyTable({ database, name }: TableName, details: Partial<Entry["table"]>): Entry {
  const table = { database, name, columns: [], primaryKey: [], indexes: [], origin: "ddl", ...details } as const;
  return { table, constraints: [] };
}

/** IF NOT EXISTS leaves a table as it is. But of one that only rows have told of, it may well be the definition. */
function describes(declared: Entry | undefined, { table: known }: Entry): boolean {
  if (known.origin === "ddl" || !declared) return false;
  const isDeclared = columnFinder(declared.table.columns);
  const key = declared.table.primaryKey.map((name) => name.toLowerCase());
  return (
    known.columns.every(({ name }) => isDeclared(name)) &&
    known.primaryKey.every((name) => key.includes(name.toLowerCase()))
  );
}

function hasIfNotExists({ tokens }: Statement): boolean {
  return keysOf(tokens.slice(0, 5)).endsWith("IF NOT EXISTS");
}

function hinted({ database, name }: TableName, hint: TableName | undefined): TableName {
  return hint && isAlike(hint, { database, name }) ? hint : { database, name };
}

/** A statement that succeeded on a table unknown in this spelling came from a server that ignores letter case. */
function knownName(catalog: Catalog, written: TableName, hint: TableName | undefined): TableName {
  const table = hinted(written, hint);
  const { database, name } =
    catalog.entry(table)?.table ?? catalog.tables().find((other) => isAlike(other, table)) ?? table;
  return { database, name };
}
