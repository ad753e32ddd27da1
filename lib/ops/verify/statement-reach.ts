/** Which tables' rows or columns a logged statement may change in a sink. It need not record any other, so none is waited for. */
import type { Rules } from "../../rules/rules.ts";
import { Catalog } from "../../schema/catalog.ts";
import { follow } from "../../schema/ddl/follow.ts";
import { mayName } from "../../schema/ddl/reach.ts";
import { type Clause, PRIMARY, type Statement } from "../../schema/ddl/statement.ts";
import { keysOf } from "../../schema/ddl/syntax.ts";
import { DdlType } from "../../schema/events.ts";
import { isAlike, type TableName } from "../../schema/table.ts";
import type { QueryEvent, StatementLoadEvent } from "../../sources/mysql/binlog/events.ts";
import type { Server } from "../../sources/mysql/server.ts";
import { statementsOf } from "../../sources/mysql/statement-text.ts";

const HARMLESS = /^(?:BEGIN|COMMIT|ROLLBACK|SAVEPOINT|XA|ANALYZE|OPTIMIZE|FLUSH|GRANT|REVOKE)\b/i;
const DEFINING = new Set(["CREATE", "ALTER", "DROP"]);
const WITHOUT_BEARING = new Set<Clause["kind"]>([
  "check",
  "drop-index",
  "foreign-key",
  "index-visibility",
  "manner",
  "rename-index",
  "set-default",
]);

export interface Candidate {
  readonly name: TableName;
  /** It is known to have been there before the statement. */
  readonly exists: boolean;
}

export async function changedBy<Item extends Candidate>(
  event: QueryEvent | StatementLoadEvent,
  items: readonly Item[],
  server: Server,
  rules: Rules,
): Promise<Item[]> {
  if (HARMLESS.test(event.sql)) return [];
  const named = items.filter(({ name }) => isNamedIn(event.sql, name));
  if (named.length === 0 || event.type === "statement-load") return named;
  const tests = (await statementsOf(event, server)).statements.map((statement) => testOf(statement, rules));
  return named.filter((item) => tests.some((changes) => changes(item)));
}

function testOf(statement: Statement, rules: Rules): (item: Candidate) => boolean {
  if (statement.kind === "unparsed" || mayWrite(statement)) {
    const isNamed = mayName(statement);
    return ({ name }) => isNamed(name);
  }
  const clauses = statement.kind === "alter-table" ? statement.clauses : [];
  if (statement.kind === "alter-table" && !statement.ignoresErrors && clauses.every(leavesRows)) return () => false;

  const exchanged = clauses.flatMap((clause) => (clause.kind === "partition" && clause.exchange) || []);
  const effects = follow(Catalog.empty(), statement).filter(({ type, subject, renamedFrom = subject }) => {
    const isIgnored = (one: DdlType) =>
      [statement.sql, statement.written].some((sql) => rules.ignoresDdl(renamedFrom, one, sql));
    return !isIgnored(type) || !clauses.every((clause) => isIgnored(clause.type));
  });
  const isConditional = keysOf(statement.tokens.slice(0, 5)) === "CREATE TABLE IF NOT EXISTS";
  return ({ name, exists }) =>
    !(isConditional && exists) &&
    effects.some(({ type, subject, renamedFrom = subject }) =>
      type === DdlType.dropDatabase
        ? isAlike({ ...name, name: "" }, subject)
        : [subject, renamedFrom, ...exchanged].some((other) => isAlike(name, other)),
    );
}

/** A primary key can turn NULL into a value. A dropped constraint is not among them: it may have cascaded until then. */
function leavesRows(clause: Clause): boolean {
  if (clause.kind === "key") return clause.name !== PRIMARY;
  return clause.kind === "options" ? !clause.replacesData : WITHOUT_BEARING.has(clause.kind);
}

/** Defining a trigger or a routine changes no row. */
function mayWrite({ kind, tokens }: Statement): boolean {
  return kind === "irrelevant" && !DEFINING.has(tokens[0]?.key ?? "");
}

/** A first sieve, which spares parsing most statements. */
function isNamedIn(sql: string, { database, name }: TableName): boolean {
  const word = /\bDROP\s+(?:DATABASE|SCHEMA)\b/i.test(sql)
    ? `${literally(database)}|${literally(name)}`
    : literally(name);
  return new RegExp(`(?<![\\w$])(?:${word})(?![\\w$])`, "i").test(sql);
}

/** A quote in a name is doubled where the name is quoted. */
function literally(name: string): string {
  return name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/[`"]/g, "$&+");
}
