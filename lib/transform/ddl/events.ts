/** What sinks may know of a statement's effect on one table. */
import { Stop } from "../../base/errors.ts";
import type { Rules } from "../../rules/rules.ts";
import type { Entry } from "../../schema/catalog.ts";
import { createTableSql } from "../../schema/create-table.ts";
import { renamedColumns } from "../../schema/ddl/alter.ts";
import type { Effect } from "../../schema/ddl/follow.ts";
import { resolvesIn } from "../../schema/ddl/other-table.ts";
import type { Statement } from "../../schema/ddl/statement.ts";
import { namesIn } from "../../schema/ddl/syntax.ts";
import { DdlType, type TableDdl } from "../../schema/events.ts";
import { sqlOf } from "../../schema/sql-tokens.ts";
import { columnFinder, qualifiedName, quoteName, type Table, type TableName } from "../../schema/table.ts";
import type { DdlContext } from "./context.ts";
import { canExchange } from "./staleness.ts";
import { columnSteps, requireStillSecret, visibleSql } from "./text.ts";
import { tablesNamedIn } from "./unparsed.ts";

export function eventsOf(statement: Statement, effect: Effect, context: DdlContext): TableDdl[] {
  const { rules, log } = context;
  const { type, subject, renamedFrom } = effect;
  if (renamedFrom) return renameEvents(statement, effect, renamedFrom, context);
  const clauses = effect.clauses ?? [];
  const renamed = renamedColumns(clauses);
  if (rules.includes(subject) || context.leftOut?.get(subject))
    for (const [from, to] of Object.entries(renamed)) requireStillSecret(rules, [subject, from], [subject, to]);
  if (!rules.includes(subject)) return [];
  if (isOnlyQuery(statement, effect) && mentionsSecret(statement, context)) {
    const what = `${statement.kind === "view" ? "view" : "table"} ${qualifiedName(subject)}`;
    log.warn(`The definition of ${what} names a hidden or masked column, and is left out.`);
    return [];
  }
  const exchanged = clauses.find((clause) => clause.kind === "partition")?.exchange;
  if (exchanged && context.runsDdl && !canExchange(subject, exchanged, context)) return [];
  const [before, after] = [formerlyVisible(effect.before, rules), visible(effect.after, rules)];
  const hasOldModel = statement.kind === "create-like" && context.isBehind?.(statement.like);
  const sql = hasOldModel && after ? createTableSql(after) : visibleSql(statement, effect, { before, after }, rules);
  if (sql === undefined) return [];
  // One that comes under a mask is dropped and added, so that its plain values do not pass for masked ones.
  const shown = Object.entries(renamed).filter(([from, to]) => {
    const exposure = rules.exposure(subject, to);
    return exposure !== "hidden" && exposure === rules.exposure(subject, from);
  });
  const remains = columnFinder(after?.columns ?? []);
  const reused = clauses.flatMap((clause) =>
    clause.kind === "drop-column" && remains(clause.name) ? clause.name : [],
  );
  const columns = {
    ...(shown.length > 0 && { renamedColumns: Object.fromEntries(shown) }),
    ...(reused.length > 0 && { replacedColumns: reused }),
  };
  return [{ type, subject, sql, before, after, ...columns }];
}

export function dropOf(subject: TableName): TableDdl {
  return { type: DdlType.dropTable, subject, sql: `DROP TABLE IF EXISTS ${quoteName(subject.name)}` };
}

function renameEvents(statement: Statement, effect: Effect, from: TableName, { rules, log }: DdlContext): TableDdl[] {
  const { type, subject } = effect;
  if (!rules.includes(from)) {
    if (!rules.includes(subject)) return [];
    log.warn(`${qualifiedName(subject)} was renamed into the table filter. The rows that it had are not delivered.`);
    const after = visible(effect.after, rules);
    return after ? [{ type: DdlType.createTable, subject, sql: createTableSql(after), after }] : [];
  }
  const before = formerlyVisible(effect.before, rules);
  const standsAlone =
    statement.kind === "rename" &&
    statement.pairs.length === 1 &&
    statement.database === subject.database &&
    statement.pairs.flat().every((table) => resolvesIn(subject.database, table));
  const sql = standsAlone
    ? sqlOf(statement.tokens)
    : `RENAME TABLE ${qualifiedName(from)} TO ${qualifiedName(subject)}`;
  const rename = { type, subject, sql, renamedFrom: from, before, after: before && { ...before, ...subject } };
  if (!rules.includes(subject)) return [{ ...rename, leavesFilter: true }];

  for (const { name } of effect.before?.table.columns ?? []) requireStillSecret(rules, [from, name], [subject, name]);
  const after = visible(effect.after, rules);
  const newlySecret = (before?.columns ?? []).filter(
    ({ name }) => rules.exposure(from, name) !== rules.exposure(subject, name),
  );
  if (newlySecret.length === 0) return [{ ...rename, after }];
  const steps = newlySecret.flatMap(({ name }) => [
    `DROP COLUMN ${quoteName(name)}`,
    ...columnSteps("ADD COLUMN", name, after),
  ]);
  const alter = `ALTER TABLE ${quoteName(subject.name)} ${steps.join(", ")}`;
  const replacedColumns = newlySecret.flatMap(({ name }) => (rules.exposure(subject, name) === "hidden" ? [] : name));
  return [rename, { type: DdlType.multiChange, subject, sql: alter, before: rename.after, after, replacedColumns }];
}

/** Its text cannot be written anew from its columns. */
function isOnlyQuery(statement: Statement, { after }: Effect): boolean {
  if (statement.kind !== "create-table") return statement.kind === "view";
  return statement.hasQuery === true && !after?.table.columns.length;
}

function mentionsSecret(statement: Statement, { catalog, rules }: DdlContext): boolean {
  const names = new Set(namesIn(statement.tokens).map((name) => name.toLowerCase()));
  return tablesNamedIn(statement, catalog).some((table) => {
    if (!rules.covers(table)) return false;
    const columns = catalog.entry(table)?.table.columns.map(({ name }) => name.toLowerCase()) ?? [...names];
    return columns.some((name) => names.has(name) && rules.exposure(table, name) !== "visible");
  });
}

/** Checks the selector against the new definition, and throws a `Stop` if it is refused. */
function visible(entry: Entry | undefined, rules: Rules): Table | undefined {
  return entry?.table.view ? entry.table : entry && rules.select(entry.table).table;
}

/** The statement may be the very one that mends a refused table, or drops it. */
function formerlyVisible(entry: Entry | undefined, rules: Rules): Table | undefined {
  try {
    return visible(entry, rules);
  } catch (error) {
    if (error instanceof Stop) return undefined;
    throw error;
  }
}
