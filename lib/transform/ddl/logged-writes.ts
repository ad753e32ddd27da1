/** A session with `binlog_format=STATEMENT` logs its writes as SQL, which some producers pass on like DDL. No rows follow. */
import { mayName } from "../../schema/ddl/reach.ts";
import type { Statement } from "../../schema/ddl/statement.ts";
import { DdlType } from "../../schema/events.ts";
import type { DdlContext, Staleness } from "./context.ts";

export const LOGGED_AS_STATEMENT =
  "A write to it was logged as a statement, with no rows. Set binlog_format=ROW in every session.";
/** The tables that are written are named before the first of these. */
const AFTER_TARGETS = new Set(["(", "VALUES", "VALUE", "SELECT", "SET", "WHERE"]);

export function stalenessAfterWrite(statement: Statement, { catalog, rules }: DdlContext): Staleness[] {
  const end = statement.tokens.findIndex(({ key }) => AFTER_TARGETS.has(key));
  const isTarget = mayName({ ...statement, tokens: end < 0 ? statement.tokens : statement.tokens.slice(0, end) });
  const targets = catalog.tables().filter((table) => !table.view && isTarget(table));
  for (const table of targets) catalog.emptyTables.remove(table);
  const wanted = targets.filter((table) => !rules.ignoresDdl(table, DdlType.other, statement.sql));
  return wanted.map((table) => ({ table, cause: "ddl", reason: LOGGED_AS_STATEMENT }));
}
