/** Moves the catalog by a DDL, and says what sinks may know of it and which tables it leaves stale. */

import type { DdlChange } from "../../model/change.ts";
import type { Catalog } from "../../schema/catalog.ts";
import { type Effect, follow, truncates } from "../../schema/ddl/follow.ts";
import { withOtherTableFound } from "../../schema/ddl/other-table.ts";
import { parseScript } from "../../schema/ddl/parse.ts";
import type { Clause, Statement } from "../../schema/ddl/statement.ts";
import { DdlType, type TableDdl } from "../../schema/events.ts";
import { withoutComments } from "../../schema/sql-tokens.ts";
import { columnFinder, type TableName } from "../../schema/table.ts";
import type { DdlContext, Staleness } from "./context.ts";
import { eventsOf } from "./events.ts";
import { stalenessAfterWrite } from "./logged-writes.ts";
import { throughMigrations } from "./online.ts";
import { isHelperTable } from "./shadow-tables.ts";
import { followEmptiness, rowsLeftBehind, stalenessAfter } from "./staleness.ts";
import { passUnparsed } from "./unparsed.ts";

export interface Ddl extends Pick<DdlChange, "database" | "table" | "sql" | "snapshot"> {
  /** The rows around it have been seen, and in their order. False for one that is late, or before `start-ts`. */
  readonly inOrder?: boolean;
  /** For a snapshot's: the sink may have the table as it was after the snapshot. */
  hasMovedOn?(table: TableName): boolean;
}

/** In order, since an event can clear or move the marks before it. */
export type Outcome = TableDdl | Staleness;

export async function applyDdl(ddl: Ddl, given: DdlContext): Promise<Outcome[]> {
  const { catalog } = given;
  const includes = (table: TableName) => given.rules.includes(table) && !isHelperTable(catalog, table);
  const context = { ...given, rules: { ...given.rules, includes }, runsDdl: given.runsDdl && ddl.inOrder !== false };
  const outcomes: Outcome[] = [];
  for await (const statement of parseScript(ddl.sql, ddl.database)) {
    // A snapshot opens by "dropping" everything that it is about to describe.
    if (ddl.snapshot && statement.kind.startsWith("drop-")) continue;
    if (ddl.snapshot && isOutdated(statement, ddl, catalog)) continue;
    const steps = given.rules.followsMigrations && !ddl.snapshot ? throughMigrations(statement, given) : [statement];
    for await (const step of steps) {
      const found = "cause" in step ? [step] : apply(withOtherTableFound(step, catalog), ddl, context);
      outcomes.push(...found.filter((outcome) => !("cause" in outcome) || includes(outcome.table)));
    }
  }
  // A comment on any table could name a hidden column of another, or its value.
  if (!given.rules.hasSecrets) return outcomes;
  return outcomes.map((outcome) => ("sql" in outcome ? { ...outcome, sql: withoutComments(outcome.sql) } : outcome));
}

function apply(statement: Statement, ddl: Ddl, context: DdlContext): Outcome[] {
  const { catalog, rules } = context;
  const hint = { database: ddl.database, name: ddl.table };
  if (statement.kind === "unparsed") return passUnparsed(statement, hint, context);
  if (statement.kind === "irrelevant" && statement.writesRows) return stalenessAfterWrite(statement, context);
  const due = ddl.inOrder === false ? withoutGoneColumns(statement, catalog) : statement;
  const outcomes = follow(catalog, due, hint).flatMap((effect): Outcome[] => {
    const ignores = (type: DdlType) =>
      [statement.sql, statement.written].some((sql) =>
        rules.ignoresDdl(effect.renamedFrom ?? effect.subject, type, sql),
      );
    const events = eventsOf(statement, effect, context).filter(({ type }) => !ignores(type));
    // Whoever leaves a statement out wants the sink to differ.
    const isWanted = events.length > 0 || !ignores(effect.type);
    // No sink runs a shard's own statement.
    const runsDdl = context.runsDdl && !rules.isMerged(effect.subject);
    const marks = isWanted && !ddl.snapshot ? stalenessAfter(statement, effect, { ...context, runsDdl }) : [];
    followEmptiness(statement, effect, isWanted && !ddl.snapshot && ddl.inOrder !== false, context);
    const leftBehind = events.some(({ renamedFrom }) => renamedFrom) ? rowsLeftBehind(effect, context) : [];
    return [...events.map((event) => asTruncation(event, effect)), ...leftBehind, ...marks];
  });
  const renames = outcomes.filter((outcome) => "sql" in outcome && outcome.renamedFrom);
  const unfinished = new Set(renames.slice(0, -1));
  return outcomes.map((outcome) => (unfinished.has(outcome) ? { ...outcome, hasMoreRenames: true } : outcome));
}

/** A late description must not undo what the stream has done since. It may still complete what rows have taught. */
function isOutdated(statement: Statement, { hasMovedOn }: Ddl, catalog: Catalog): boolean {
  if (statement.kind !== "create-table") return false;
  const known = catalog.entry(statement.table)?.table;
  if (!known || !hasMovedOn?.(known)) return false;
  const described = columnFinder(statement.clauses.filter((clause) => clause.kind === "column"));
  return known.origin === "ddl" || known.columns.some(({ name }) => !described(name));
}

/** A CHANGE or MODIFY that comes after the statement that dropped its column must not bring the column back. */
function withoutGoneColumns(statement: Statement, catalog: Catalog): Statement {
  if (statement.kind !== "alter-table") return statement;
  const table = catalog.entry(statement.table)?.table;
  if (table?.origin !== "ddl") return statement;
  const find = columnFinder(table.columns);
  const isGone = (clause: Clause) =>
    clause.kind === "column" && clause.replaces !== undefined && !find(clause.replaces) && !find(clause.name);
  return { ...statement, clauses: statement.clauses.filter((clause) => !isGone(clause)) };
}

/** Sinks need not know of partitions to follow TRUNCATE PARTITION ALL. */
function asTruncation(event: TableDdl, effect: Effect): TableDdl {
  return truncates(effect) ? { ...event, type: DdlType.truncateTable } : event;
}
