/** Moves the catalog by a DDL, and says what sinks may know of it. */

import { Stop } from "../../base/errors.ts";
import type { Log } from "../../base/runtime.ts";
import type { DdlChange } from "../../model/change.ts";
import type { Rules } from "../../rules/rules.ts";
import type { Catalog, Entry } from "../../schema/catalog.ts";
import { createTableSql } from "../../schema/create-table.ts";
import { renamedColumns } from "../../schema/ddl/alter.ts";
import { type Effect, follow } from "../../schema/ddl/follow.ts";
import { parseScript } from "../../schema/ddl/parse.ts";
import { mayName } from "../../schema/ddl/reach.ts";
import type { Statement } from "../../schema/ddl/statement.ts";
import { namesIn } from "../../schema/ddl/syntax.ts";
import { DdlType, type TableDdl } from "../../schema/events.ts";
import { sqlOf } from "../../schema/sql-tokens.ts";
import { qualifiedName, quoteName, type Table, type TableName } from "../../schema/table.ts";
import { columnSteps, requireStillSecret, visibleSql } from "./text.ts";

export interface DdlContext {
  readonly catalog: Catalog;
  readonly rules: Rules;
  readonly log: Log;
}

export async function applyDdl(
  change: Pick<DdlChange, "database" | "table" | "sql" | "snapshot">,
  context: DdlContext,
): Promise<TableDdl[]> {
  const hint = { database: change.database, name: change.table };
  const events: TableDdl[] = [];
  for await (const statement of parseScript(change.sql, change.database)) {
    // A snapshot opens by "dropping" everything that it is about to describe.
    if (change.snapshot && statement.kind.startsWith("drop-")) continue;
    if (statement.kind === "unparsed") events.push(...unparsed(statement, hint, context));
    for (const effect of follow(context.catalog, statement, hint)) {
      const wanted = (event: TableDdl) =>
        !context.rules.ignoresDdl(effect.renamedFrom ?? effect.subject, event.type, statement.sql);
      events.push(...eventsOf(statement, effect, context).filter(wanted));
    }
  }
  return events;
}

function eventsOf(statement: Statement, effect: Effect, context: DdlContext): TableDdl[] {
  const { rules, log } = context;
  const { type, subject, renamedFrom } = effect;
  if (renamedFrom) return renameEvents(statement, effect, renamedFrom, context);
  if (!rules.includes(subject)) return [];
  if (statement.kind === "view" && mentionsSecret(statement, context)) {
    log.warn(`The definition of view ${qualifiedName(subject)} names a hidden or masked column, and is left out.`);
    return [];
  }
  const renamed = statement.kind === "alter-table" ? renamedColumns(statement.clauses) : {};
  for (const [from, to] of Object.entries(renamed)) requireStillSecret(rules, [subject, from], [subject, to]);
  const [before, after] = [formerlyVisible(effect.before, rules), visible(effect.after, rules)];
  const sql = visibleSql(statement, effect, { before, after }, rules);
  if (sql === undefined) return [];
  const shown = Object.entries(renamed).filter(([, to]) => rules.exposure(subject, to) !== "hidden");
  return [
    { type, subject, sql, before, after, ...(shown.length > 0 && { renamedColumns: Object.fromEntries(shown) }) },
  ];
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
    statement.kind === "rename" && statement.pairs.length === 1 && statement.database === subject.database;
  const sql = standsAlone
    ? sqlOf(statement.tokens)
    : `RENAME TABLE ${qualifiedName(from)} TO ${qualifiedName(subject)}`;
  const rename = { type, subject, sql, renamedFrom: from, before, after: before && { ...before, ...subject } };
  if (!rules.includes(subject)) return [rename];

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
  return [rename, { type: DdlType.multiChange, subject, sql: alter, before: rename.after, after }];
}

function unparsed(statement: Statement, hint: TableName, context: DdlContext): TableDdl[] {
  const { rules, log } = context;
  if (!rules.includes(hint) || rules.ignoresDdl(hint, DdlType.other, statement.sql)) return [];
  const covered = [hint, ...tablesNamedIn(statement, context.catalog)].find((table) => rules.covers(table));
  if (covered) {
    throw new Stop(
      "unparsed-ddl",
      `A DDL on ${qualifiedName(covered)} cannot be parsed, so it could give away a hidden or masked column.`,
      "Check that it renames no such column, leave it out with an `ignore-sql` filter, and resume.",
    );
  }
  const table = context.catalog.get(hint.database, hint.name);
  const place = hint.name === "" ? quoteName(hint.database) : qualifiedName(hint);
  log.warn(`A DDL on ${place} cannot be parsed. It is passed on as it is, and the catalog has not followed it.`);
  return [{ type: DdlType.other, subject: hint, sql: statement.sql, before: table, after: table }];
}

/** Any word could be a table that the catalog has not met. */
function tablesNamedIn(statement: Statement, catalog: Catalog): TableName[] {
  const { database, tokens } = statement;
  return [...catalog.tables().filter(mayName(statement)), ...namesIn(tokens).map((name) => ({ database, name }))];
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
