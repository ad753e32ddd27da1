/** A statement that cannot be parsed is passed on as it is, unless it could give a secret away. */
import { Stop } from "../../base/errors.ts";
import type { Catalog } from "../../schema/catalog.ts";
import { mayName } from "../../schema/ddl/reach.ts";
import type { Statement } from "../../schema/ddl/statement.ts";
import { namesIn } from "../../schema/ddl/syntax.ts";
import { DdlType, type TableDdl } from "../../schema/events.ts";
import { isSameName, qualifiedName, quoteName, type TableName } from "../../schema/table.ts";
import type { DdlContext, Staleness } from "./context.ts";

export function passUnparsed(statement: Statement, hint: TableName, context: DdlContext): (TableDdl | Staleness)[] {
  const { catalog, rules, runsDdl } = context;
  if (rules.ignoresDdl(hint, DdlType.other, statement.sql)) return [];
  const events = rules.includes(hint) ? [eventOf(statement, hint, context)] : [];

  const isNamed = mayName(statement);
  const named = catalog.tables().filter((table) => !table.view && (isNamed(table) || isSameName(table, hint)));
  if (named.every((table) => catalog.emptyTables.get(table))) return events;
  for (const table of named) catalog.emptyTables.remove(table);
  if (runsDdl && events.length > 0 && named.every(rules.includes)) return events;
  const reason = "A statement that may have changed it could not be parsed.";
  return [...events, ...named.map((table) => ({ table, cause: "ddl", reason }) as const)];
}

function eventOf(statement: Statement, hint: TableName, { catalog, rules, log }: DdlContext): TableDdl {
  const covered = [hint, ...tablesNamedIn(statement, catalog)].find((table) => rules.covers(table));
  if (covered) {
    throw new Stop(
      "unparsed-ddl",
      `A DDL on ${qualifiedName(covered)} cannot be parsed, so it could give away a hidden or masked column.`,
      "Check that it renames no such column, leave it out with an `ignore-sql` filter, and resume.",
    );
  }
  const table = catalog.get(hint.database, hint.name);
  const place = hint.name === "" ? quoteName(hint.database) : qualifiedName(hint);
  log.warn(`A DDL on ${place} cannot be parsed. It is passed on as it is, and the catalog has not followed it.`);
  return { type: DdlType.other, subject: hint, sql: statement.sql, before: table, after: table };
}

/** Any word could be a table that the catalog has not met. */
export function tablesNamedIn(statement: Statement, catalog: Catalog): TableName[] {
  const { database, tokens } = statement;
  return [...catalog.tables().filter(mayName(statement)), ...namesIn(tokens).map((name) => ({ database, name }))];
}
