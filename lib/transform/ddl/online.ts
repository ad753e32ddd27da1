/**
 * Turns an online schema change into the ALTER that it stands for. The tool alters a shadow table, copies the rows,
 * and swaps the two. Its tables are kept from the sink, and at the swap the real table gets what the shadow one got.
 */
import { parseScript } from "../../schema/ddl/parse.ts";
import { mayName } from "../../schema/ddl/reach.ts";
import type { Statement, TableAction } from "../../schema/ddl/statement.ts";
import { DdlType } from "../../schema/events.ts";
import { isHelperName, type Migration } from "../../schema/migration.ts";
import { sqlOf } from "../../schema/sql-tokens.ts";
import { qualifiedName, type TableName } from "../../schema/table.ts";
import type { DdlContext, Staleness } from "./context.ts";
import { helpedBy, migrationBegunBy } from "./shadow-tables.ts";

type Steps = AsyncGenerator<Statement | Staleness>;

/** What to apply in the statement's place. Each must be applied before the next is asked for. */
export async function* throughMigrations(statement: Statement, context: DdlContext): Steps {
  const { catalog } = context;
  const isInvolved = (table: TableName) => catalog.migrations.get(table)?.alters || helpedBy(catalog, table);
  const begun = migrationBegunBy(statement, context);
  const renames = renamesIn(statement);
  if (begun) {
    catalog.migrations.put(begun);
    yield statement;
  } else if (renames.flat().some(isInvolved)) {
    for (const [from, to] of renames) yield* rename(from, to, context);
  } else if (statement.kind === "drop-table" && statement.tables.some(isInvolved)) {
    for (const table of statement.tables) yield* drop(table, context);
  } else {
    if (statement.kind === "drop-database") catalog.migrations.remove({ database: statement.name, name: "" });
    if (statement.kind === "unparsed") doubtNamed(statement, context);
    if ("table" in statement && isInvolved(statement.table)) yield* observe(statement, statement.table, context);
    else if ("table" in statement) noteSentry(statement.table, context);
    yield statement;
  }
}

/** Producers may send the swap as two statements, and gh-ost may run it so. */
async function* rename(from: TableName, to: TableName, context: DdlContext): Steps {
  const { catalog } = context;
  const [leaving, arriving] = [catalog.migrations.get(from), catalog.migrations.get(to)];
  const isBeside = from.database === to.database;
  if (leaving?.alters && isBeside && isHelperName(to.name, from.name, "del", "old")) {
    const real = catalog.get(from.database, from.name);
    if (real) catalog.put({ ...real, name: to.name }, []);
    catalog.migrations.put({ ...withHelper(leaving, to.name), parkedAs: to.name });
  } else if (isBeside && arriving?.parkedAs === from.name) {
    catalog.remove(from);
    catalog.migrations.put({ ...arriving, parkedAs: undefined });
  } else if (isBeside && arriving?.parkedAs !== undefined && arriving.shadow === from.name) {
    yield* swap(arriving, context);
  } else {
    for (const table of [from, to]) yield* abandon(table, context);
    release(to, context);
    yield* parseScript(`RENAME TABLE ${qualifiedName(from)} TO ${qualifiedName(to)}`, to.database);
  }
}

async function* swap(migration: Migration, { catalog }: DdlContext): Steps {
  const { database, name, shadow, helpers, alters = [], doubtful } = migration;
  catalog.remove({ database, name: shadow });
  catalog.emptyTables.remove({ database, name: shadow });
  catalog.migrations.put({ database, name, shadow, helpers });
  for (const alter of alters) {
    // Both tools copy with INSERT IGNORE.
    for await (const statement of parseScript(alter.sql, alter.database)) {
      yield statement.kind === "alter-table" ? { ...statement, ignoresErrors: true } : statement;
    }
  }
  if (!doubtful && alters.length > 0) return;
  catalog.emptyTables.remove(migration);
  const reason = "It was swapped for a shadow table that may not have been a plain copy of it.";
  yield { table: { database, name }, cause: "ddl", reason };
}

async function* drop(table: TableName, context: DdlContext): Steps {
  const { catalog } = context;
  const migration = catalog.migrations.get(table);
  // pt-online-schema-change's drop_swap, for a table that others refer to.
  if (
    migration?.alters &&
    isHelperName(migration.shadow, table.name, "new") &&
    catalog.referencesTo(table).length > 0
  ) {
    catalog.migrations.put({ ...migration, parkedAs: "" });
    return;
  }
  yield* abandon(table, context);
  yield* parseScript(`DROP TABLE IF EXISTS ${qualifiedName(table)}`, table.database);
  // Late rows of a shadow table may still come.
  if (helpedBy(catalog, table)?.shadow !== table.name) release(table, context);
}

/** A statement on one of a migration's tables that neither renames nor drops it. */
async function* observe(statement: Statement, table: TableName, context: DdlContext): Steps {
  const { catalog } = context;
  const migration = catalog.migrations.get(table) ?? (helpedBy(catalog, table) as Migration);
  const isCreation = statement.kind === "create-table" || statement.kind === "create-like";
  if (!migration.alters) {
    if (isCreation) release(table, context);
  } else if (table.name === migration.shadow && statement.kind === "alter-table") {
    catalog.migrations.put({ ...migration, alters: [...migration.alters, ...alterOf(migration, statement)] });
  } else if (migration.parkedAs !== undefined) {
    if (isCreation) yield* abandon(table, context);
  } else if (table.name === migration.shadow || table.name === migration.name) {
    // What is done to one table alone makes the two differ.
    catalog.migrations.put({ ...migration, doubtful: true });
  }
}

function alterOf(migration: Migration, { clauses, tokens, table, database }: Statement & TableAction) {
  // gh-ost copies the counter by a statement of its own.
  if (migration.alters?.length && clauses.every(({ type }) => type === DdlType.rebaseAutoId)) return [];
  const parts = [sqlOf(tokens.slice(0, table.from)), qualifiedName(migration), sqlOf(tokens.slice(table.to))];
  return [{ sql: parts.join(" "), database }];
}

/** gh-ost holds the old table's name with one of its own, until the swap. */
function noteSentry(table: TableName, { catalog }: DdlContext): void {
  if (!table.name.endsWith("_del")) return;
  for (const migration of catalog.migrations.values()) {
    if (migration.alters && migration.database === table.database && isHelperName(table.name, migration.name, "del")) {
      catalog.migrations.put(withHelper(migration, table.name));
    }
  }
}

function doubtNamed(statement: Statement, { catalog }: DdlContext): void {
  const isNamed = mayName(statement);
  for (const migration of catalog.migrations.values()) {
    if (migration.alters && (isNamed(migration) || isNamed({ ...migration, name: migration.shadow }))) {
      catalog.migrations.put({ ...migration, doubtful: true });
    }
  }
}

/** Ends the migration that cannot do without this table. If the real one had made way, it is gone after all. */
async function* abandon(table: TableName, { catalog }: DdlContext): Steps {
  const migration = catalog.migrations.get(table) ?? helpedBy(catalog, table);
  if (!migration?.alters || ![migration.name, migration.shadow, migration.parkedAs].includes(table.name)) return;
  const { database, name, shadow, helpers, parkedAs } = migration;
  catalog.migrations.put({ database, name, shadow, helpers });
  if (parkedAs !== undefined) yield* parseScript(`DROP TABLE IF EXISTS ${qualifiedName(migration)}`, database);
}

/** The name is free for a table of the user's. */
function release(table: TableName, { catalog }: DdlContext): void {
  const migration = helpedBy(catalog, table);
  if (migration)
    catalog.migrations.put({ ...migration, helpers: migration.helpers.filter((name) => name !== table.name) });
}

function withHelper(migration: Migration, name: string): Migration {
  return { ...migration, helpers: [...new Set([...migration.helpers, name])] };
}

function renamesIn(statement: Statement): readonly (readonly [TableName, TableName])[] {
  if (statement.kind === "rename") return statement.pairs;
  if (statement.kind !== "alter-table") return [];
  const [clause, other] = statement.clauses;
  return clause?.kind === "rename-table" && !other ? [[statement.table, clause.table]] : [];
}
