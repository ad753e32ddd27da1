/** The text of a DDL as sinks get it: for one table, able to run by itself, and without hidden columns. */
import { Stop } from "../../base/errors.ts";
import type { Rules } from "../../rules/rules.ts";
import { columnSql, createTableSql } from "../../schema/create-table.ts";
import type { Effect } from "../../schema/ddl/follow.ts";
import { resolvesIn } from "../../schema/ddl/other-table.ts";
import {
  type Clause,
  type ColumnAction,
  PRIMARY,
  type Statement,
  type TableAction,
} from "../../schema/ddl/statement.ts";
import { DdlType } from "../../schema/events.ts";
import { sqlOf } from "../../schema/sql-tokens.ts";
import { columnFinder, qualifiedName, quoteName, type Table, type TableName } from "../../schema/table.ts";

interface Visible {
  readonly before: Table | undefined;
  readonly after: Table | undefined;
}

interface Rewriting extends Visible {
  readonly statement: Statement & TableAction;
  readonly effect: Effect;
  readonly rules: Rules;
}

/** A rename must not carry a column out from under its selector or mask. */
export function requireStillSecret(rules: Rules, from: [TableName, string], to: [TableName, string]): void {
  if (!rules.reveals(from, to)) return;
  throw new Stop(
    "selector",
    `A rename would bring a ${rules.exposure(...from)} column of ${qualifiedName(from[0])} into view, ` +
      `as ${quoteName(to[1])} of ${qualifiedName(to[0])}.`,
    "Cover the new name too, or take the old one out of the rules to let it be seen, and resume.",
  );
}

/** `undefined` where nothing of the statement concerns what is visible. */
export function visibleSql(statement: Statement, effect: Effect, visible: Visible, rules: Rules): string | undefined {
  const { subject } = effect;
  switch (statement.kind) {
    case "drop-table":
    case "drop-view":
      // A view that names a hidden column was never created downstream.
      if (statement.kind === "drop-view") return `DROP VIEW IF EXISTS ${qualifiedName(subject)}`;
      return statement.tables.length > 1 ? `DROP TABLE IF EXISTS ${qualifiedName(subject)}` : statement.sql;
    case "create-like": {
      const isPlain =
        rules.includes(statement.like) &&
        !rules.isMerged(statement.like) &&
        !rules.covers(statement.like) &&
        !rules.covers(subject);
      if (!isPlain && visible.after) return createTableSql(visible.after);
      if (statement.database === subject.database && resolvesIn(subject.database, statement.like)) return statement.sql;
      return `CREATE TABLE ${qualifiedName(subject)} LIKE ${qualifiedName(statement.like)}`;
    }
    case "create-table":
    case "alter-table":
      return tableSql({ statement, effect, rules, ...visible });
    default:
      return statement.sql;
  }
}

/** Declares a column as sinks see it, in its place; nothing where it is hidden or unknown. */
export function columnSteps(verb: string, name: string, table: Table | undefined): string[] {
  const column = table && columnFinder(table.columns)(name);
  if (!column) return [];
  const previous = table.columns[table.columns.indexOf(column) - 1];
  // Its expression is gone, and rows carry no value for a virtual column.
  const sql = columnSql(column.generated === "virtual" ? { ...column, nullable: true } : column, table);
  return [verb === "" ? sql : `${verb} ${sql} ${previous ? `AFTER ${quoteName(previous.name)}` : "FIRST"}`];
}

function tableSql(rewriting: Rewriting): string | undefined {
  const { statement, effect, rules, after } = rewriting;
  const { clauses, tokens } = statement;
  if (statement.hasQuery && after?.columns.length) return createTableSql(after);
  const parts = clauses.map((clause) => ({ clause, sql: rewritten(clause, rewriting) }));
  if (parts.every(({ sql }) => sql === "unchanged"))
    return rules.covers(effect.subject) ? sqlOf(tokens) : statement.sql;

  const textOf = (wanted: (clause: Clause) => boolean) =>
    parts
      .filter(({ clause }) => wanted(clause))
      .flatMap(({ clause, sql }) => (sql === "unchanged" ? sqlOf(tokens.slice(clause.from, clause.to)) : sql));
  const opening = sqlOf(tokens.slice(0, statement.table.to));
  const partitioning = textOf(({ kind }) => kind === "partition");
  if (statement.kind === "create-table") {
    const definitions = textOf(({ kind }) => kind !== "options" && kind !== "partition");
    const options = textOf(({ kind }) => kind === "options");
    return [`${opening} (\n  ${definitions.join(",\n  ")}\n)`, ...options, ...partitioning].join(" ");
  }
  const changes = textOf(({ kind }) => kind !== "manner" && kind !== "partition");
  if (changes.length + partitioning.length === 0) return undefined;
  return [opening, changes.join(", "), ...partitioning].join(" ");
}

/** Whether a replica is given all that the clause says about values, though perhaps in other words. */
export function reachesSinkWhole(
  clause: Clause,
  statement: Statement & TableAction,
  effect: Effect,
  rules: Rules,
): boolean {
  const rewriting = { statement, effect, rules, before: effect.before?.table, after: effect.after?.table };
  const sql = rewritten(clause, rewriting);
  if (sql === "unchanged" || clause.kind === "rename-table") return true;
  if (clause.kind !== "column") return sql.length > 0;
  // A column that is written out anew loses its expression.
  const column = columnFinder(rewriting.after?.columns ?? [])(clause.name);
  return sql.length > 0 && !column?.generated && column?.default?.kind !== "expression";
}

function rewritten(clause: Clause, rewriting: Rewriting): "unchanged" | string[] {
  const { statement, effect, rules, before } = rewriting;
  const { subject } = effect;
  const isIdle =
    clause.conditional && !effect.clauses?.some(({ kind, from }) => kind === clause.kind && from === clause.from);
  if (isIdle && rules.covers(subject)) return [];
  const hidden = (name: string) => rules.exposure(subject, name) === "hidden";
  const secret = (name: string) => isSecret(name, rewriting);
  const unless = (gone: boolean | undefined) => (gone ? [] : "unchanged");
  switch (clause.kind) {
    case "column":
      return rewrittenColumn(clause, rewriting);
    case "rename-column":
      return moved(clause.name, clause.newName, rewriting) ?? "unchanged";
    case "drop-column":
    case "column-visibility":
      return unless(hidden(clause.name));
    case "set-default":
      return unless(
        secret(clause.name) ||
          clause.value.some(({ kind, text }) => kind !== "string" && secret(text.replaceAll("`", ""))),
      );
    case "key": {
      const needsClearValue = (part: (typeof clause.parts)[number]) => part.prefix ?? clause.indexKind;
      return unless(clause.parts.some((part) => part.columns.some(needsClearValue(part) ? secret : hidden)));
    }
    case "foreign-key": {
      const { parent } = clause;
      return unless(
        rules.isMerged(parent) ||
          clause.columns.some(secret) ||
          parent.columns.some((name) => rules.exposure(parent, name) !== "visible"),
      );
    }
    case "check":
      return unless(clause.columns.some(secret));
    case "drop-index":
    case "rename-index":
    case "index-visibility": {
      const whole = effect.before?.table;
      const isPrimary = clause.name.toUpperCase() === PRIMARY;
      const columns = isPrimary ? whole?.primaryKey : whole && columnFinder(whole.indexes)(clause.name)?.columns;
      // MySQL names an index after its first column.
      return unless(columns ? columns.some(hidden) : !before && hidden(clause.name));
    }
    case "drop-constraint":
    case "alter-constraint": {
      const { columns, parent } = columnFinder(effect.before?.constraints ?? [])(clause.name) ?? {};
      return unless(columns?.some(secret) || (parent && rules.isMerged(parent)));
    }
    case "options":
      return unless(clause.mentions.some(secret));
    case "partition": {
      const current = clause.type === DdlType.partitionBy ? undefined : effect.before?.constraints;
      const columns = [...clause.mentions, ...(current?.find(({ kind }) => kind === "partition")?.columns ?? [])];
      if (columns.some(secret)) return [];
      const { exchange } = clause;
      if (!exchange || resolvesIn(subject.database, exchange)) return "unchanged";
      const around = (from: number, to: number) => sqlOf(statement.tokens.slice(from, to));
      return [
        `${around(clause.from, exchange.from)} ${qualifiedName(exchange)} ${around(exchange.to, clause.to)}`.trim(),
      ];
    }
    // The rename is an event of its own.
    case "rename-table":
      return [];
    default:
      return "unchanged";
  }
}

function rewrittenColumn(clause: ColumnAction, rewriting: Rewriting): "unchanged" | string[] {
  const { statement, effect, rules, after } = rewriting;
  const { name, replaces, attributes, place } = clause;
  const crossing = moved(replaces ?? name, name, rewriting);
  if (crossing) return crossing;
  const mentions = attributes.flatMap(({ mentions, declares }) => [
    ...mentions,
    ...(declares?.kind === "check" ? declares.columns : []),
  ]);
  const followsHidden = place?.after !== undefined && rules.exposure(effect.subject, place.after) === "hidden";
  if (!followsHidden && ![name, ...mentions].some((other) => isSecret(other, rewriting))) return "unchanged";

  const adds = statement.kind === "create-table" ? "" : "ADD ";
  const verb = replaces === undefined ? adds && "ADD COLUMN" : `CHANGE COLUMN ${quoteName(replaces)}`;
  const keys = attributes.flatMap(({ declares }) =>
    declares?.kind === "key"
      ? `${adds}${declares.name === PRIMARY ? "PRIMARY" : "UNIQUE"} KEY (${quoteName(name)})`
      : [],
  );
  const steps = columnSteps(verb, name, after);
  return steps.length > 0 ? [...steps, ...keys] : [];
}

/** What becomes of a column that is hidden, or that a rename hides or masks. */
function moved(from: string, to: string, { effect, rules, after }: Rewriting): string[] | undefined {
  const [was, is] = [rules.exposure(effect.subject, from), rules.exposure(effect.subject, to)];
  if (was === "hidden") return [];
  return was === is ? undefined : [`DROP COLUMN ${quoteName(from)}`, ...columnSteps("ADD COLUMN", to, after)];
}

/** Expressions yield keywords too, which a selector that lists its columns would count as hidden. */
function isSecret(name: string, { effect, rules }: Rewriting): boolean {
  if (rules.exposure(effect.subject, name) === "visible") return false;
  const known = [effect.before, effect.after].flatMap((entry) => entry?.table ?? []);
  return (
    known.length === 0 ||
    known.some(({ columns }) => columns.some((column) => column.name.toLowerCase() === name.toLowerCase()))
  );
}
