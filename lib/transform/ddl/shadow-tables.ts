/** Tells the tables of gh-ost and pt-online-schema-change from a user's own. */
import type { Catalog, Entry } from "../../schema/catalog.ts";
import type { Statement, TableAction } from "../../schema/ddl/statement.ts";
import { isHelperName, type Migration, mayBeCut, realNamesFor } from "../../schema/migration.ts";
import { sqlOf } from "../../schema/sql-tokens.ts";
import { columnFinder, qualifiedName, quoteName, type Table, type TableName } from "../../schema/table.ts";
import type { DdlContext } from "./context.ts";

export function isHelperTable(catalog: Catalog, table: TableName): boolean {
  return helpedBy(catalog, table) !== undefined;
}

export function helpedBy(catalog: Catalog, { database, name }: TableName): Migration | undefined {
  if (!name.startsWith("_")) return undefined;
  return catalog.migrations.values().find((one) => one.database === database && one.helpers.includes(name));
}

/** The migration that a statement begins, if it creates a shadow table. */
export function migrationBegunBy(statement: Statement, { catalog, rules }: DdlContext): Migration | undefined {
  if (statement.kind !== "create-like" && statement.kind !== "create-table") return undefined;
  const { database, name: shadow } = statement.table;
  const begun = (name: string, details: Partial<Migration>): Migration => {
    const helpers = [...new Set([...(catalog.migrations.get({ database, name })?.helpers ?? []), shadow])];
    return { database, name, shadow, helpers, alters: [], ...details };
  };
  if (statement.kind === "create-like" && isHelperName(shadow, statement.like.name, "gho")) {
    return begun(statement.like.name, {});
  }

  const known = mayBeCut(shadow) ? catalog.tables().filter((table) => table.database === database) : [];
  const names = [...realNamesFor(shadow), ...known.map(({ name }) => name)].filter((name) =>
    isHelperName(shadow, name, "new"),
  );
  const name = names.find((candidate) => catalog.get(database, candidate)) ?? names[0];
  if (name === undefined) return undefined;
  const real = catalog.entry({ database, name });
  if (real && statement.kind === "create-table" && isPerconaCopy(statement, real.table)) {
    return begun(name, { alters: renamedForeignKeys(statement, real) });
  }
  // People give such names to tables of their own. Delivered as any other, the table is right whoever made it.
  const isDeliverable = rules.includes({ database, name }) === rules.includes(statement.table);
  const isCopy = statement.kind === "create-like" ? statement.like.name === name : !real && isAsShown(statement);
  return isCopy && !isDeliverable ? begun(name, { doubtful: true }) : undefined;
}

/** The tool runs what SHOW CREATE TABLE gave it, under a name that is qualified and quoted. */
function isAsShown({ table, tokens, hasQuery }: Statement & TableAction): boolean {
  return !hasQuery && tokens.slice(table.from, table.to).filter(({ kind }) => kind === "name").length === 2;
}

function isPerconaCopy(statement: Statement & TableAction, real: Table): boolean {
  const columns = statement.clauses.filter((clause) => clause.kind === "column");
  const isDeclared = columnFinder(columns);
  const hasNoMore = real.origin === "rows" || columns.length === real.columns.length;
  return isAsShown(statement) && hasNoMore && real.columns.every(({ name }) => isDeclared(name));
}

/** The copy's foreign keys have names of their own, by which later statements know them. */
function renamedForeignKeys({ clauses, tokens, database }: Statement & TableAction, { table, constraints }: Entry) {
  const bare = (name = "") => name.replace(/^_+/, "");
  const steps = clauses.flatMap((clause) => {
    if (clause.kind !== "foreign-key") return [];
    const old = constraints.find(({ parent, name }) => parent && bare(name) === bare(clause.name));
    if (!old || old.name === clause.name) return [];
    return `DROP FOREIGN KEY ${quoteName(old.name)}, ADD ${sqlOf(tokens.slice(clause.from, clause.to))}`;
  });
  return steps.length > 0 ? [{ sql: `ALTER TABLE ${qualifiedName(table)} ${steps.join(", ")}`, database }] : [];
}
