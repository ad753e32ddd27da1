/** Which tables a statement leaves stale, and which it leaves empty. An empty table has no rows to get wrong. */
import { comparePositions } from "../../model/position.ts";
import type { EmptyTable } from "../../schema/catalog.ts";
import { type Effect, truncates } from "../../schema/ddl/follow.ts";
import { dropsValues } from "../../schema/ddl/partition-lists.ts";
import type { Clause, Statement, TableAction } from "../../schema/ddl/statement.ts";
import { DdlType } from "../../schema/events.ts";
import { isSameName, qualifiedName, type TableName } from "../../schema/table.ts";
import type { DdlContext, Staleness } from "./context.ts";
import { LOGGED_AS_STATEMENT } from "./logged-writes.ts";
import { mayDropRows, remasked, rewrittenValues, takesFromRowKey } from "./rewritten-rows.ts";
import { reachesSinkWhole } from "./text.ts";

/** Asked before `followEmptiness`. */
export function stalenessAfter(statement: Statement, effect: Effect, context: DdlContext): Staleness[] {
  const { catalog, rules } = context;
  const { subject, renamedFrom } = effect;
  if (renamedFrom) {
    const renamed = `It was renamed from ${qualifiedName(renamedFrom)}`;
    const empty = catalog.emptyTables.get(renamedFrom);
    if (empty && !isCertain(empty, context)) {
      const reason = `${renamed}, of which no row had come. The producer may have left its rows out.`;
      return [{ table: subject, cause: "ddl", reason, ifFiltered: renamedFrom }];
    }
    if (empty) return [];
    if (rules.includes(renamedFrom)) return remaskedColumns(effect, renamedFrom, context);
    return [{ table: subject, cause: "ddl", reason: `${renamed}, whose rows were not delivered.` }];
  }
  if (statement.kind === "recover") {
    const reason = "It was recovered, with rows that no record shows.";
    return context.runsDdl ? [] : [{ table: subject, cause: "ddl", reason }];
  }
  // A binlog of rows has a plain CREATE TABLE in place of one with a query.
  if (statement.kind === "create-table" && statement.hasQuery && !effect.existed)
    return [{ table: subject, cause: "ddl", reason: LOGGED_AS_STATEMENT }];
  if (statement.kind !== "alter-table") return [];
  const repeats = (clause: Clause) => context.runsDdl === true && reachesSinkWhole(clause, statement, effect, rules);
  const moved = (effect.clauses ?? []).flatMap((clause) => movedRows(clause, effect, repeats(clause), context));
  if (catalog.emptyTables.get(subject)) return moved;
  const reasons = changedRows(statement, effect, repeats, context);
  return [...moved, ...reasons.map((reason) => ({ table: subject, cause: "ddl", reason }) as const)];
}

function remaskedColumns({ subject, before }: Effect, from: TableName, { rules }: DdlContext): Staleness[] {
  if (!before || before.table.view || !(rules.covers(from) || rules.covers(subject))) return [];
  return before.table.columns.flatMap(({ name, generated }) => {
    const exposure = rules.exposure(subject, name);
    if (exposure === "hidden" || generated === "virtual" || rules.looksAlike([from, name], [subject, name])) return [];
    return { table: subject, cause: "ddl", reason: remasked(name, rules.exposure(from, name) === exposure) };
  });
}

/** Asked right after `followEmptiness`, since a later part of the statement may give the name to an empty table. */
export function rowsLeftBehind({ subject, renamedFrom, before }: Effect, { catalog, rules }: DdlContext): Staleness[] {
  if (!renamedFrom || before?.table.view || catalog.emptyTables.get(subject)) return [];
  const [wasShard, isShard] = [rules.isMerged(renamedFrom), rules.isMerged(subject)];
  if (wasShard === isShard && (!isShard || isSameName(rules.targetOf(renamedFrom), rules.targetOf(subject)))) return [];
  const reason = `It was renamed from ${qualifiedName(renamedFrom)}, whose rows cannot follow it into or out of a merged table.`;
  return [{ table: subject, cause: "ddl", reason }];
}

/** Whether a replica has both tables of an exchange, and with the same columns. */
export function canExchange(table: TableName, other: TableName, { catalog, rules }: DdlContext): boolean {
  const columns = [table, other].flatMap((one) => catalog.entry(one)?.table.columns ?? []);
  const looksAlike = columns.every(({ name }) => rules.looksAlike([table, name], [other, name]));
  return looksAlike && [table, other].every((one) => rules.includes(one) && !rules.isMerged(one));
}

function movedRows(clause: Clause, effect: Effect, repeats: boolean, context: DdlContext): Staleness[] {
  const { subject: table, before } = effect;
  const isEmpty = (one: TableName) => context.catalog.emptyTables.get(one) !== undefined;
  if ("replacesData" in clause && clause.replacesData) {
    return [{ table, cause: "ddl", reason: "Its tablespace or engine was changed, and its rows with it." }];
  }
  if (clause.kind !== "partition") return [];
  if (clause.exchange) {
    const both = [table, clause.exchange];
    if (both.every(isEmpty) || (repeats && canExchange(table, clause.exchange, context))) return [];
    const reason = `A partition of ${qualifiedName(table)} was exchanged with ${qualifiedName(clause.exchange)}, and no record shows which rows moved.`;
    return both.map((one) => ({ table: one, cause: "partition", reason }));
  }
  const { lists } = before?.constraints.find(({ kind }) => kind === "partition") ?? {};
  const verb = {
    [DdlType.dropPartition]: "dropped",
    [DdlType.truncatePartition]: "truncated",
    [DdlType.reorganizePartition]:
      dropsValues(lists, clause.lists) && "reorganized, perhaps without some of its values",
  }[clause.type as number];
  if (!verb || repeats || isEmpty(table) || (clause.truncatesAll && !context.runsDdl)) return [];
  return [{ table, cause: "partition", reason: `A partition was ${verb}, and no record shows which rows it held.` }];
}

function changedRows(
  statement: Statement & TableAction,
  effect: Effect,
  repeats: (clause: Clause) => boolean,
  { rules, runsDdl }: DdlContext,
): string[] {
  const clauses = effect.clauses ?? [];
  const repeatsColumn = (name: string | undefined) =>
    runsDdl && clauses.every((clause) => clause.kind !== "column" || clause.name !== name || repeats(clause));
  const reasons = rewrittenValues(effect, rules)
    .filter(({ repeatable, column }) => !(repeatable && repeatsColumn(column)))
    .map(({ reason }) => reason);
  if (statement.ignoresErrors && mayDropRows(effect) && !clauses.every(repeats)) {
    reasons.push("It was given a key or a constraint in a way that drops the rows that break it.");
  }
  if (!runsDdl && takesFromRowKey(effect, "drop"))
    reasons.push("A column was dropped by which, as part of its key, older changes were matched.");
  // A merged table renames no column: it moves the shard's values out of one.
  if (rules.isMerged(effect.subject) && takesFromRowKey(effect, "rename"))
    reasons.push("A column was renamed by which, as part of its key, the merged table matched older changes.");
  return reasons;
}

/** `isCurrent` is false where the sink may have rows that the statement did not see, or it only describes a table. */
export function followEmptiness(statement: Statement, effect: Effect, isCurrent: boolean, context: DdlContext) {
  const { emptyTables } = context.catalog;
  const { type, renamedFrom, clauses = [] } = effect;
  const subject = { database: effect.subject.database, name: effect.subject.name };
  const known = emptyTables.get(renamedFrom ?? subject);
  const set = (isEmpty: boolean, isSure = true) =>
    isEmpty && isCurrent
      ? emptyTables.put({ ...subject, ...(isSure && { certainBelow: context.place?.noRowBelow }) })
      : emptyTables.remove(subject);
  if (renamedFrom) {
    emptyTables.remove(renamedFrom);
    set(known !== undefined, known && isCertain(known, context));
  } else if (type === DdlType.createTable) {
    const isFilled = statement.kind === "create-table" && statement.hasQuery;
    if (!effect.existed) set(!isFilled);
  } else if (truncates(effect)) set(true);
  else if (type === DdlType.dropTable || type === DdlType.dropDatabase || type === DdlType.recoverTable) set(false);
  else if (known && isCurrent && isCertain(known, context)) set(true);

  for (const clause of clauses) {
    const both = clause.kind === "partition" && clause.exchange ? [subject, clause.exchange] : [];
    if (!both.every((table) => emptyTables.get(table))) for (const table of both) emptyTables.remove(table);
    if ("replacesData" in clause && clause.replacesData) set(false);
  }
}

/** Without a binlog's positions there is nothing to doubt it by. */
function isCertain({ certainBelow }: EmptyTable, { place }: DdlContext): boolean {
  return !place || (certainBelow !== undefined && comparePositions(place.position, certainBelow) < 0);
}
